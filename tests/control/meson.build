suites += {
  'batch': files('batch.c'),
  'controller': files('controller.c'),
  'rollout': files('rollout.c'),
  'train': files('train.c'),
}
