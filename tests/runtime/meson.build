suites += {'runtime': files('runtime.c')}
