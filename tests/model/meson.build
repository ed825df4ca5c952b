suites += {
  'doubt': files('doubt.c'),
  'noise': files('noise.c'),
  'forecaster': files('forecaster.c'),
  'fit': files('fit.c'),
  'fit-faults': files('faults.c'),
  'sensors': files('sensors.c'),
  'measured': files('measured.c'),
  'laws': files('laws.c'),
  'physics-in-c': files('physics_in_c.c'),
}
