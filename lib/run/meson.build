lib_sources += files('advice.c', 'choose.c', 'dataset.c', 'filter.c', 'folder.c', 'logs.c', 'resume.c', 'run.c')
