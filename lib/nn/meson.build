lib_sources += files('gaussian.c', 'net.c')

foreach bits : ['32', '64']
  kernel_libraries += static_library(
    'passes-f' + bits,
    'passes.c',
    c_args: '-DPHORL_REAL_BITS=' + bits,
    include_directories: private_headers,
    gnu_symbol_visibility: 'hidden',
    pic: true,
  )
endforeach
