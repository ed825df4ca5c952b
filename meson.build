project(
  'phorl',
  'c',
  version: '0.2.0',
  license: 'GPL-3.0-or-later',
  meson_version: '>= 1.0.0',
  default_options: ['c_std=c11', 'buildtype=release', 'warning_level=2'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-fno-math-errno',
  '-fno-trapping-math',
  '-Wshadow',
  '-Wmissing-prototypes',
  '-Wvla',
  language: 'c',
)

if get_option('fuzzers')
  add_project_arguments(
    '-DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION',
    '-fsanitize=fuzzer-no-link',
    '-fno-sanitize-coverage=stack-depth',
    language: 'c',
  )
endif

subdir('lib')
subdir('apps')
subdir('scripts')
subdir('tests')
