lib_sources += files('runtime.c')
