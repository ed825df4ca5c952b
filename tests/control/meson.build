suites += {
  'batch': files('batch.c'),
  'controller': files('controller.c'),
  'rollout': files('rollout.c'),
  'shaping': files('shaping.c'),
  'train': files('train.c'),
}
