foreach suite : ['archive', 'cells', 'csv', 'd4rl', 'forms', 'grid', 'hold', 'split']
  suites += {'data-' + suite: files(suite + '.c', 'logs.c')}
endforeach
