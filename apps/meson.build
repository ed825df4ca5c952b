phorl = executable(
  'phorl',
  files('act.c', 'arguments.c', 'commands.c', 'help.c', 'interrupt.c', 'main.c', 'predict.c', 'progress.c', 'show.c', 'show_diagnosis.c', 'show_verdict.c', 'table.c'),
  dependencies: internals_dependency,
  install: true,
)
