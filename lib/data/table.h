/* The rows of one source on their way into a log. A reader for each format fills a table; the
 * sample grid, the segments and the account are then made in the same way for all of them. */
#ifndef PHORL_DATA_TABLE_H
#define PHORL_DATA_TABLE_H

#include "data/excerpt.h"
#include "data/log.h"

#include <stdint.h>

/* Where a row stands. */
typedef struct phorl_stamp {
    double time;           /* seconds, or NaN; on the grid, samples since the episode began */
    uint32_t line;         /* in the source, from 1 */
    unsigned episode : 29; /* only its changes matter */
    unsigned adrift : 1;   /* its time or episode is unknown, so it joins no segment */
    unsigned last : 1;     /* no transition starts here */
    unsigned terminal : 1;
} phorl_stamp;

typedef enum phorl_loss_kind {
    PHORL_LOSS_NO_DATA,
    PHORL_LOSS_DAMAGED,
    PHORL_LOSS_TIME,
    PHORL_LOSS_EPISODE,
    PHORL_LOSS_REPEATED,
    PHORL_LOSS_BETWEEN,
    PHORL_LOSS_GAP,
    PHORL_LOSS_BACKWARDS,
    PHORL_LOSS_NO_NEXT,
    PHORL_LOSS_BREAK,
    PHORL_LOSS_CELL /* plus the column's index */
} phorl_loss_kind;

typedef struct phorl_loss {
    size_t count, line;
    phorl_excerpt cell; /* the first bad one, if the reader saw its text */
} phorl_loss;

typedef struct phorl_table {
    const phorl_log_schema *schema;
    const char *path;
    phorl_arena arena;
    bool *present;           /* [width] */
    bool has_headers;        /* columns go by their headers, not by their variables' names */
    const char *time_header; /* NULL if the reader counts samples itself */
    bool numeric_time;
    double spacing; /* the usual seconds between rows, once the grid has measured it */
    size_t rows_read, rows, capacity;
    double *values;      /* [capacity][width] */
    phorl_stamp *stamps; /* [capacity] */
    phorl_loss *losses;  /* [PHORL_LOSS_CELL + width] */
} phorl_table;

/* Free the table even after a failure. */
phorl_status phorl_table_start(phorl_table *table, const phorl_log_schema *schema, const char *path,
                               phorl_error *error);
void phorl_table_free(phorl_table *table);
void phorl_table_clear(phorl_table *table);

/* Adds a row with NaN in the present columns and 0 in the others. NULL if memory runs out. */
double *phorl_table_add(phorl_table *table, phorl_stamp stamp);

static inline double *phorl_table_row(const phorl_table *table, size_t row)
{
    return table->values + row * (size_t)table->schema->width;
}

static inline void phorl_table_lose(phorl_table *table, int kind, size_t line)
{
    phorl_loss *loss = &table->losses[kind];
    if (loss->count++ == 0 || line < loss->line)
        loss->line = line;
}

/* The readers. Each leaves the table on the grid. */
phorl_status phorl_table_read_csv(phorl_table *table, int threads, phorl_error *error);
phorl_status phorl_table_read_hdf5(phorl_table *table, phorl_error *error);

/* Takes the rows as consecutive samples. */
void phorl_table_count_samples(phorl_table *table);

/* Puts rows that have times in seconds on the sample grid. */
phorl_status phorl_table_resample(phorl_table *table, phorl_error *error);

/* Moves a table that is on the grid to the end of a log. */
phorl_status phorl_log_append(phorl_log *log, phorl_table *table, phorl_error *error);

/* Adds the table's rows and losses to the log's account, and brings its totals up to date. */
phorl_status phorl_log_account_for(phorl_log *log, const phorl_table *table, phorl_error *error);

#endif
