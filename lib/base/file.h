/* Whole files. A written file appears complete under its name, or not at all. */
#ifndef PHORL_BASE_FILE_H
#define PHORL_BASE_FILE_H

#include "base/arena.h"

#include <limits.h>
#include <stdio.h>

typedef struct phorl_path {
    char text[PATH_MAX + 64]; /* a path that is cut short is still too long to open */
} phorl_path;

phorl_path phorl_path_in(const char *folder, const char *name);

/* A failure shows when the path is used. */
void phorl_make_parents(char *path);

/* Visits the entries of an open folder while `visit` returns true, and closes it. False, with errno
 * set, if any was not visited. */
typedef bool phorl_visitor(int folder, const char *name, const void *context);
bool phorl_folder_visit(int folder, phorl_visitor *visit, const void *context);

/* The text ends with an extra NUL. A file over `limit` bytes is refused. */
phorl_status phorl_file_read(const char *path, size_t limit, phorl_arena *arena, char **text,
                             size_t *size, phorl_error *error);

/* A file being written under a temporary name beside its final one. */
typedef struct phorl_draft {
    FILE *stream;
    const char *path;
    char temporary[PATH_MAX];
} phorl_draft;

/* Creates missing parent folders, and removes the drafts of `path` that killed jobs have left. */
phorl_status phorl_draft_open(phorl_draft *draft, const char *path, phorl_error *error);

/* Closes the draft. If `status` is PHORL_OK and every write succeeded, the draft takes its final
 * name; otherwise it is removed. Returns the first failure. */
phorl_status phorl_draft_finish(phorl_draft *draft, phorl_status status, phorl_error *error);

phorl_status phorl_file_write(const char *path, const void *bytes, size_t size, phorl_error *error);

#endif
