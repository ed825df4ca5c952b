# The AVX-512 set's width and blocking, in whatever instructions this processor has by default.
emulated_kernels = []
foreach bits, sources : kernel_sources
  emulated_kernels += static_library(
    'kernels-emulated-f' + bits,
    sources + fused_product,
    c_args: [
      kernel_arguments,
      '-DPHORL_SET=emulated',
      '-DPHORL_VECTOR_BYTES=64',
      '-DPHORL_REAL_BITS=' + bits,
      '-Wno-psabi',
    ],
    include_directories: private_headers,
    override_options: 'optimization=1', # higher levels take long to compile
  )
endforeach
internals_dependency = declare_dependency(
  dependencies: internals_dependency,
  link_with: emulated_kernels,
)
kernel_test_sources = files('sets.c')

suites += {
  'dense-f32': files('dense_f32.c') + kernel_test_sources,
  'dense-f64': files('dense_f64.c') + kernel_test_sources,
  'lanes': files('lanes.c') + kernel_test_sources,
}
