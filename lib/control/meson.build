lib_sources += files(
  'actor.c',
  'controller.c',
  'descent.c',
  'finish.c',
  'gradient.c',
  'horizon.c',
  'imagination.c',
  'pessimism.c',
  'policy.c',
  'rollout.c',
  'study.c',
  'train.c',
)
