/* Edits to the arrays of a run's HDF5 files, one in each line of text:
 *
 *     FILE ARRAY set INDEX VALUE
 *     FILE ARRAY fill VALUE
 *     FILE ARRAY resize COUNT
 *     FILE ARRAY replace OLD NEW      the first match, in a text
 *     FILE ARRAY remove
 *
 * The file is sealed again, so that it reaches the checks of its contents. */
#ifndef PHORL_TESTS_FUZZ_EDITS_H
#define PHORL_TESTS_FUZZ_EDITS_H

#include "base/random.h"

#include <stdbool.h>

/* False if the line is no edit of an array that is there. */
bool apply_edit(const char *folder, const char *line);

/* A line that edits some array of the file. */
const char *invent_edit(const char *folder, const char *file, phorl_random *random);

#endif
