/* Lines of CSV in batches, whose plain rows are parsed ahead, in parallel.
 *
 * A row is plain if it has the header's cells, none in quotes, and each of its values is a number
 * of a kind that earlier rows have settled. Reading those values teaches nothing and loses nothing,
 * so the order does not matter. Times, labels and all other lines are left to be read in turn. */
#ifndef PHORL_DATA_BATCH_H
#define PHORL_DATA_BATCH_H

#include "data/csv.h"
#include "data/lines.h"

typedef struct phorl_batch phorl_batch;

/* NULL if memory runs out. `csv` must outlive the batch. */
phorl_batch *phorl_batch_create(phorl_csv *csv, int threads, phorl_arena *arena);

/* Drops the lines that are still to come, before a file is read again. */
void phorl_batch_clear(phorl_batch *batch);

/* Drops what was parsed ahead, after the header has changed. */
void phorl_batch_forget(phorl_batch *batch);

/* As phorl_lines_next. */
phorl_status phorl_batch_next(phorl_batch *batch, phorl_lines *lines, phorl_line *line,
                              phorl_error *error);

/* NULL unless the line last given is a plain row. If it is, returns its values [width], with 0 in
 * absent columns, and stands in for phorl_csv_split: but of the cells, only the first and those of
 * the time, date, episode and end may then be read. */
const double *phorl_batch_split(phorl_batch *batch);

#endif
