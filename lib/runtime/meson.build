lib_sources += files('drift.c', 'fence.c', 'guard.c', 'qp.c', 'runtime.c')
