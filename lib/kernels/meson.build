lib_sources += files('kernels.c')

# These are compiled once for each instruction set, in the precisions that list them.
kernel_sources = {
  '32': files('dense.c', 'set.c', 'training.c'),
  '64': files('dense.c', 'lanes.c'),
}
fused_product = files('product_fused.c')
kernel_arguments = ['-ffp-contract=off']

# Vectors stay in registers only if loops unroll, so even debug builds optimise the kernels.
kernel_optimization = 'optimization=3'
if get_option('b_sanitize') != 'none'
  # Together these halve a sanitized kernel's time to run, and cut more from its time to compile.
  kernel_optimization = 'optimization=2'
  kernel_arguments += '-fno-sanitize-address-use-after-scope'
endif
if get_option('fuzzers')
  kernel_arguments += '-fno-sanitize=fuzzer-no-link' # counting in these loops would only be slow
endif

kernel_sets = {'portable': {'bytes': 16, 'product': files('product_blas.c'), 'flags': []}}
if host_machine.cpu_family() == 'x86_64'
  kernel_sets += {
    'avx2': {
      'bytes': 32,
      'product': fused_product,
      'flags': ['-mavx2', '-mfma'],
      'libmvec': '_ZGVdN4',
    },
    'avx512': {
      'bytes': 64,
      'product': fused_product,
      'flags': ['-mavx512f', '-mavx512dq', '-mfma'],
      'libmvec': '_ZGVeN8',
    },
  }
endif

# glibc's vector library has had every function that lanes.c needs since 2.35.
libmvec = cc.find_library('mvec', required: false)
has_libmvec = libmvec.found() and cc.has_function('_ZGVdN4v_tanh', dependencies: libmvec)
if has_libmvec
  lib_dependencies += libmvec
endif

foreach name, set : kernel_sets
  arguments = ['-DPHORL_SET=' + name, '-DPHORL_VECTOR_BYTES=@0@'.format(set['bytes'])]
  if has_libmvec and 'libmvec' in set
    arguments += '-DPHORL_LIBMVEC="@0@"'.format(set['libmvec'])
  endif
  foreach bits, sources : kernel_sources
    kernel_libraries += static_library(
      'kernels-@0@-f@1@'.format(name, bits),
      sources + set['product'],
      c_args: [kernel_arguments, arguments, set['flags'], '-DPHORL_REAL_BITS=' + bits],
      include_directories: private_headers,
      dependencies: lib_dependencies,
      gnu_symbol_visibility: 'hidden',
      override_options: kernel_optimization,
      pic: true,
    )
  endforeach
endforeach
