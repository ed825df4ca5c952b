plant_test_sources = files('plants.c')
suites += {
  'plant-file': files('file.c') + plant_test_sources,
  'plant-mistakes': files('mistakes.c') + plant_test_sources,
  'physics': files('physics.c') + plant_test_sources,
  'substeps': files('substeps.c') + plant_test_sources,
  'pcgym': files('pcgym.c') + plant_test_sources,
  'simulator': files('simulator.c') + plant_test_sources,
}
