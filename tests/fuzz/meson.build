# Each target's sources, and any function of the library that it stands in for.
targets = {
  'plant': [files('plant.c'), '-Wl,--wrap=phorl_csv_read_pairs'],
  'log': [files('log.c'), []],
  'run': [files('run.c', 'edits.c'), '-Wl,--wrap=phorl_run_fingerprint'],
}

foreach name, target : targets
  if get_option('fuzzers')
    executable(
      'fuzz-' + name,
      target[0],
      'target.c',
      link_args: [target[1], '-fsanitize=fuzzer'],
      link_with: internals, # without the emulated kernels, which Clang takes minutes to sanitise
      include_directories: private_headers,
      dependencies: lib_dependencies,
    )
  endif
  test(
    'seeds-' + name,
    executable(
      'test-seeds-' + name,
      target[0],
      'target.c',
      'replay.c',
      c_args: '-DSEEDS="tests/fuzz/seeds/@0@"'.format(name),
      link_args: target[1],
      link_with: support,
      dependencies: [check, internals_dependency],
    ),
    workdir: meson.project_source_root(),
    timeout: 600,
  )
endforeach
