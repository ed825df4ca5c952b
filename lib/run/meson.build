lib_sources += files('choose.c', 'dataset.c', 'filter.c', 'folder.c', 'logs.c', 'resume.c', 'run.c')
