suites += {'assess': files('assess.c')}
