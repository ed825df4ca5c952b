/* Files of one folder that are replaced together: a reader finds all the old ones or all the new.
 *
 * They are written in a hidden folder inside it. One rename of that folder makes them count, and
 * then they move to their places. If that is cut short, readers find the rest where they wait, and
 * the next writer moves them. Other files in the folder are left alone. */
#ifndef PHORL_BASE_BUNDLE_H
#define PHORL_BASE_BUNDLE_H

#include "base/file.h"

typedef struct phorl_bundle {
    const char *folder;
    phorl_path draft; /* the folder to write in; an empty file there removes its namesake */
    int lock;         /* the open folder */
    bool is_new;
} phorl_bundle;

/* Creates the folder if need be, and waits for any other writer. */
phorl_status phorl_bundle_begin(phorl_bundle *bundle, const char *folder, phorl_error *error);

/* The files count if `status` is PHORL_OK, and are otherwise removed. Returns the first failure. */
phorl_status phorl_bundle_finish(phorl_bundle *bundle, phorl_status status, phorl_error *error);

bool phorl_bundle_has(const char *folder, const char *name);
phorl_path phorl_bundle_find(const char *folder, const char *name);

#endif
