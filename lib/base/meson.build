lib_sources += files(
  'arena.c',
  'bundle.c',
  'checkpoint.c',
  'error.c',
  'file.c',
  'init.c',
  'parallel.c',
  'random.c',
  'settings.c',
  'snapshot.c',
  'statistics.c',
  'text.c',
)
