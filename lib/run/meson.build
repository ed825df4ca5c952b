lib_sources += files('filter.c', 'folder.c', 'logs.c', 'run.c')
