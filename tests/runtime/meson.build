suites += {
  'drift': files('drift.c'),
  'fence': files('fence.c'),
  'guard': files('guard.c'),
  'qp': files('qp.c'),
  'runtime': files('runtime.c'),
}
