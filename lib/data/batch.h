/* Parsing ahead. The plain lines of a stretch of CSV are parsed in parallel, straight into the rows
 * of the table that they will have if every line is a row. The reader takes the others in turn. */
#ifndef PHORL_DATA_BATCH_H
#define PHORL_DATA_BATCH_H

#include "data/lines.h"
#include "data/plain.h"

typedef struct phorl_batch phorl_batch;

/* NULL if memory runs out. The four must outlive the batch. */
phorl_batch *phorl_batch_create(phorl_table *table, phorl_csv *csv, phorl_lines *lines,
                                phorl_tags *tags);

/* Drops what was parsed ahead, after a header. */
void phorl_batch_forget(phorl_batch *batch);

/* Adds the plain lines that come next to the table, and passes over them. `latest` is the stamp of
 * the last row, which it keeps up to date. */
phorl_status phorl_batch_add_rows(phorl_batch *batch, phorl_stamp *latest, size_t *added,
                                  phorl_error *error);

#endif
