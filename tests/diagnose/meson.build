suites += {
  'diagnose': files('diagnose.c', 'cases.c'),
  'hints': files('hints.c', 'cases.c'),
  'excitation': files('excitation.c', 'cases.c'),
}
