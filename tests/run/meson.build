suites += {
  'filter': files('filter.c'),
  'folder': files('folder.c'),
  'logs': files('logs.c'),
  'mishaps': files('mishaps.c'),
  'resume': files('resume.c'),
}
