lib_sources += files('qp.c', 'runtime.c')
