lib_sources += files(
  'arena.c',
  'error.c',
  'file.c',
  'init.c',
  'parallel.c',
  'random.c',
  'settings.c',
  'statistics.c',
  'text.c',
)
