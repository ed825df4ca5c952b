foreach name : ['program', 'released']
  test(
    name,
    executable(
      'test-' + name,
      name + '.c',
      'shell.c',
      link_with: support,
      dependencies: [check, internals_dependency],
    ),
    env: {'PHORL_PROGRAM': phorl.full_path()},
    depends: phorl,
    workdir: meson.project_source_root(),
    timeout: 600,
  )
endforeach

test(
  'shared-library',
  executable('test-shared-library', 'shared_library.c', dependencies: [check, phorl_dependency]),
  env: {'PHORL_LIBRARY': libphorl.full_path()},
  workdir: meson.project_source_root(),
  timeout: 600,
)
