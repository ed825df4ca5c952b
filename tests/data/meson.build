foreach suite : ['archive', 'cells', 'csv', 'd4rl', 'episodes', 'forms', 'grid', 'hold', 'split', 'starter']
  suites += {'data-' + suite: files(suite + '.c', 'foreign.c', 'logs.c')}
endforeach
