suites += {
  'forecaster': files('forecaster.c'),
  'fit': files('fit.c'),
  'fit-faults': files('faults.c'),
  'physics-in-c': files('physics_in_c.c'),
}
