suites += {'qp': files('qp.c'), 'runtime': files('runtime.c')}
