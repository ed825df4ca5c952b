lib_sources += files('best.c', 'closed_loop.c', 'collect.c', 'scorecard.c', 'targets.c', 'trial.c')
