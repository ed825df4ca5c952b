lib_sources += files('adam.c')
