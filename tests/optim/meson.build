suites += {
  'adam': files('adam.c') + kernel_test_sources,
  'dual': files('dual.c'),
  'soap': files('soap.c') + kernel_test_sources,
}
