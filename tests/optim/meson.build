suites += {'dual': files('dual.c')}
