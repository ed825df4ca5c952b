lib_sources += files('derive.c', 'formula.c', 'graph.c', 'parse.c', 'program.c')
