check = dependency('check', include_type: 'system', required: false, disabler: true)

# Each suite is one program, run from the repository's root.
suites = {}
subdir('base')
subdir('kernels')
subdir('expr')
subdir('nn')
subdir('optim')
subdir('data')
subdir('plant')
subdir('runtime')
subdir('model')
subdir('diagnose')
subdir('control')
subdir('assess')
subdir('run')

support = static_library(
  'test-support',
  'support/runs.c',
  'support/support.c',
  dependencies: [check, internals_dependency],
)
foreach name, sources : suites
  test(
    name,
    executable(
      'test-' + name,
      sources,
      link_with: support,
      dependencies: [check, internals_dependency],
    ),
    workdir: meson.project_source_root(),
    timeout: 600,
  )
endforeach

# These test what is installed: the program and the shared library.
subdir('apps')

subdir('fuzz')
