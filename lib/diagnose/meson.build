lib_sources += files(
  'diagnose.c',
  'envelope.c',
  'excitation.c',
  'hints.c',
  'recommend.c',
  'skill.c',
  'suspects.c',
  'tree.c',
)
