lib_sources += files(
  'best.c',
  'closed_loop.c',
  'collect.c',
  'effects.c',
  'fitted_q.c',
  'jury.c',
  'plant_test.c',
  'replay.c',
  'scorecard.c',
  'targets.c',
  'trial.c',
  'verdict.c',
)
