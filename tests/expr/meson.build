suites += {'expr': files('expr.c')}
