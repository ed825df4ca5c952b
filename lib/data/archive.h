/* The HDF5 files of a run folder: named arrays and texts, under a kind and a format version.
 *
 * Saving and loading go through the same calls, so each stored object lists its fields once. The
 * first failure sticks: later calls do nothing, and phorl_archive_close returns it. */
#ifndef PHORL_DATA_ARCHIVE_H
#define PHORL_DATA_ARCHIVE_H

#include "data/log.h"

#include <stdint.h>

typedef struct phorl_archive phorl_archive;

typedef enum phorl_element {
    PHORL_ELEMENT_FLOAT,
    PHORL_ELEMENT_DOUBLE,
    PHORL_ELEMENT_INT,
    PHORL_ELEMENT_UINT64
} phorl_element;

/* Nothing reaches `path` until the archive is closed without a failure. */
phorl_status phorl_archive_create(const char *path, const char *kind, int version,
                                  phorl_archive **archive, phorl_error *error);

/* Refuses another kind of file, or a format version above `version`. */
phorl_status phorl_archive_open(const char *path, const char *kind, int version,
                                phorl_archive **archive, phorl_error *error);

phorl_status phorl_archive_close(phorl_archive *archive, phorl_error *error);

bool phorl_archive_failed(const phorl_archive *archive);
bool phorl_archive_saving(const phorl_archive *archive);

/* The file's own format version. A field that came later keeps its default in an older file. */
int phorl_archive_version(const phorl_archive *archive);

/* Records that what was loaded makes no sense; `what` names it. */
void phorl_archive_reject(phorl_archive *archive, const char *what);

/* The number of values in an array that is to be loaded; 0 after a failure. */
size_t phorl_archive_count(phorl_archive *archive, const char *name);

/* Saves or loads exactly `count` values. A name may hold '/'. NaN fails in either direction. */
void phorl_archive_array(phorl_archive *archive, const char *name, phorl_element element,
                         size_t count, void *values);

/* One integer, which must lie from `low` to `high`. After a failure to load, it is `low`. */
void phorl_archive_integer(phorl_archive *archive, const char *name, int low, int high, int *value);

/* A loaded text is allocated in the arena. After a failure to load, it is "". */
void phorl_archive_text(phorl_archive *archive, const char *name, phorl_arena *arena,
                        const char **text);

/* A whole log, bad cells included. Loading creates it, and checks its width and segments. After
 * a failure to load, it is NULL. */
void phorl_archive_log(phorl_archive *archive, const char *name, int width, phorl_log **log);

#endif
