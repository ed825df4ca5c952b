lib_sources += files('choose.c', 'filter.c', 'folder.c', 'logs.c', 'resume.c', 'run.c')
