suites += {
  'assess': files('assess.c'),
  'processes': files('processes.c') + plant_test_sources,
  'targets': files('targets.c'),
}
suites += {'verdict': files('verdict.c')}
