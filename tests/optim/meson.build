suites += {
  'adam': files('adam.c') + kernel_test_sources,
  'dual': files('dual.c'),
}
