suites += {
  'batch': files('batch.c'),
  'controller': files('controller.c'),
  'experience': files('experience.c'),
  'limits': files('limits.c'),
  'offset': files('offset.c'),
  'planner': files('planner.c'),
  'rollout': files('rollout.c'),
  'shaping': files('shaping.c'),
  'train': files('train.c'),
  'updates': files('updates.c'),
}
