public_headers = include_directories('include')
private_headers = include_directories('.', 'include')

libm = cc.find_library('m')
jansson = dependency('jansson', include_type: 'system')

# GSL's pkg-config file would add its slow reference CBLAS, so GSL is linked by name.
lib_dependencies = [
  dependency('openblas', include_type: 'system'),
  cc.find_library('gsl', has_headers: 'gsl/gsl_version.h'),
  dependency('hdf5', language: 'c', method: 'pkg-config', include_type: 'system'),
  dependency('yaml-0.1', include_type: 'system'),
  dependency('openmp'),
  jansson,
  libm,
]

lib_sources = []
kernel_libraries = []

# A module includes only those listed before it.
subdir('runtime')
subdir('base')
subdir('kernels')
subdir('expr')
subdir('nn')
subdir('optim')
subdir('data')
subdir('plant')
subdir('model')
subdir('diagnose')
subdir('control')
subdir('assess')
subdir('run')

# The program and the tests link this archive, to reach what the shared library hides.
internals = static_library(
  'phorl-internals',
  lib_sources,
  c_args: '-DPHORL_VERSION="@0@"'.format(meson.project_version()),
  include_directories: private_headers,
  dependencies: lib_dependencies,
  link_whole: kernel_libraries,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
internals_dependency = declare_dependency(
  link_with: internals,
  include_directories: private_headers,
  dependencies: lib_dependencies,
)

libphorl = shared_library(
  'phorl',
  link_whole: internals,
  dependencies: lib_dependencies,
  version: meson.project_version(),
  install: true,
)
install_headers('include/phorl/phorl.h', 'include/phorl/status.h', subdir: 'phorl')
phorl_dependency = declare_dependency(link_with: libphorl, include_directories: public_headers)
