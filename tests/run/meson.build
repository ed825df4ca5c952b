suites += {
  'filter': files('filter.c'),
  'folder': files('folder.c'),
  'resume': files('resume.c'),
  'logs': files('logs.c'),
}
