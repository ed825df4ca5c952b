suites += {
  'gaussian': files('gaussian.c') + kernel_test_sources,
  'net': files('net.c') + kernel_test_sources,
}
