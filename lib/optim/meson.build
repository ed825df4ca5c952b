lib_sources += files('adam.c', 'dual.c')
