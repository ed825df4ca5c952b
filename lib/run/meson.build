lib_sources += files('choose.c', 'filter.c', 'folder.c', 'logs.c', 'run.c')
