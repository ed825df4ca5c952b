lib_sources += files('dual.c')
