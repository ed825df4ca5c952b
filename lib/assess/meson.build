lib_sources += files('best.c', 'closed_loop.c', 'collect.c', 'trial.c')
