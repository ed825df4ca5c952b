foreach suite : ['archive', 'cells', 'csv', 'd4rl', 'grid', 'split']
  suites += {'data-' + suite: files(suite + '.c', 'logs.c')}
endforeach
