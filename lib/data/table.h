/* The rows of one source on their way into a log. A reader for each format fills a table; the
 * sample grid, the segments and the account are then made in the same way for all of them. */
#ifndef PHORL_DATA_TABLE_H
#define PHORL_DATA_TABLE_H

#include "data/dates.h"
#include "data/flaw.h"
#include "data/keep.h"
#include "data/series.h"

typedef enum phorl_loss_kind {
    PHORL_LOSS_NO_DATA,
    PHORL_LOSS_DAMAGED,
    PHORL_LOSS_TIME,
    PHORL_LOSS_EPISODE,
    PHORL_LOSS_OTHER_TAG,
    PHORL_LOSS_UNWANTED,
    PHORL_LOSS_REPEATED,
    PHORL_LOSS_BETWEEN,
    PHORL_LOSS_GAP,
    PHORL_LOSS_BACKWARDS,
    PHORL_LOSS_NO_NEXT,
    PHORL_LOSS_BREAK,
    PHORL_LOSS_ALONE,
    PHORL_LOSS_CELL /* and on, for each column and flaw */
} phorl_loss_kind;

typedef struct phorl_loss {
    size_t count, line; /* how often it happened, and where first */
    size_t rows;        /* that it cost; no row is counted twice */
    phorl_excerpt cell; /* the first bad one, if the reader saw its text */
} phorl_loss;

/* What the files of one record share, when they are joined. Its lines run on from file to file. */
typedef struct phorl_record {
    const char *const *paths;
    int count;           /* of the files read so far */
    size_t *first_lines; /* [count + 1] the lines before each */
    json_t *episodes;    /* the number of each label */
    phorl_dates dates;
} phorl_record;

typedef struct phorl_table {
    const phorl_log_schema *schema; /* with the columns of log.keep, until the rows are samples */
    const phorl_log_schema *plain;  /* without them */
    phorl_keep *keep;               /* NULL if there is no condition left to apply */
    const char *path;
    phorl_record *record; /* NULL unless files are joined */
    int threads;
    phorl_arena arena;

    /* What the reader found. */
    bool *present;           /* [width] */
    bool has_headers;        /* columns go by their headers, not by their variables' names */
    const char *time_header; /* NULL if the rows are consecutive samples */
    bool numeric_time;
    bool bare_time;  /* it is a number, and nothing gives its unit */
    bool has_labels; /* of episodes */
    bool is_dataset; /* the reader counted the samples itself */
    bool is_clean;   /* phorl wrote it, so its columns are shifted already */
    size_t lines;

    /* The source's rows or, if `in_series`, each column's readings; later, the samples. */
    size_t rows, capacity;
    double *values;      /* [capacity][width] */
    phorl_stamp *stamps; /* [capacity] */
    bool in_series;
    phorl_series *series; /* [width] */

    /* For the account. Rows that were read or added are kept, merged or lost. */
    size_t rows_read, rows_added, rows_merged;
    double spacing;      /* the usual seconds between rows, once the grid has measured it */
    double longest_hold; /* in seconds; 0 unless values were held */
    phorl_loss *losses;  /* [phorl_loss_of(width, 0)] */
} phorl_table;

/* Free the table even after a failure. */
phorl_status phorl_table_start(phorl_table *table, const phorl_log_schema *schema, const char *path,
                               int threads, phorl_error *error);
void phorl_table_free(phorl_table *table);
void phorl_table_clear(phorl_table *table);

/* Makes room for so many rows in all. False if memory runs out. */
bool phorl_table_reserve(phorl_table *table, size_t rows);

/* Adds a row with NaN in the present columns and 0 in the others. NULL if memory runs out. */
double *phorl_table_add(phorl_table *table, phorl_stamp stamp);

static inline double *phorl_table_row(const phorl_table *table, size_t row)
{
    return table->values + row * (size_t)table->schema->width;
}

static inline void phorl_table_move_row(phorl_table *table, size_t from, size_t to)
{
    if (from == to)
        return;
    table->stamps[to] = table->stamps[from];
    memcpy(phorl_table_row(table, to), phorl_table_row(table, from),
           (size_t)table->schema->width * sizeof(double));
}

static inline phorl_stamps phorl_table_stamps(const phorl_table *table)
{
    return (phorl_stamps){table->stamps, table->rows, sizeof(phorl_stamp)};
}

/* Whether the column is there, and should have a value at every sample. */
static inline bool phorl_table_is_dense(const phorl_table *table, int column)
{
    return table->present[column] && !phorl_column_is_sparse(&table->schema->columns[column]);
}

/* An empty cell and one with text are one kind of loss. */
static inline int phorl_loss_of(int column, phorl_flaw flaw)
{
    return PHORL_LOSS_CELL + column * PHORL_FLAWS + (flaw == PHORL_FLAW_EMPTY ? 0 : (int)flaw);
}

static inline void phorl_table_lose(phorl_table *table, int kind, size_t line)
{
    phorl_loss *loss = &table->losses[kind];
    if (loss->count++ == 0 || line < loss->line)
        loss->line = line;
}

/* The same for a loss that costs the row, unless that is adrift and so counted already. */
static inline void phorl_table_drop(phorl_table *table, int kind, phorl_stamp stamp)
{
    phorl_table_lose(table, kind, stamp.line);
    table->losses[kind].rows += !stamp.adrift;
}

/* Accounts for the rows that the table has now, after they were made from other rows or readings.
 */
void phorl_table_balance(phorl_table *table);

/* The file that a line of the table is in. The line becomes that of the file. */
const char *phorl_table_locate(const phorl_table *table, size_t *line);

/* The readers, which leave the rows as the source has them. */
phorl_status phorl_table_read_csv(phorl_table *table, phorl_error *error);
phorl_status phorl_table_read_hdf5(phorl_table *table, phorl_error *error);

/* Adds a file's table to that of the whole record. */
phorl_status phorl_table_join(phorl_table *whole, phorl_table *part, phorl_error *error);

/* Makes a reader's rows into samples. */
phorl_status phorl_table_to_samples(phorl_table *table, phorl_error *error);

/* Moves a table of samples to the end of a log. */
phorl_status phorl_log_append(phorl_log *log, phorl_table *table, phorl_error *error);

/* Adds the table to the log's account, once the log has its segments but not yet its rows. */
phorl_status phorl_log_account_for(phorl_log *log, const phorl_table *table, phorl_error *error);

/* The longest time that a sensor stayed at one value. */
typedef struct phorl_freeze {
    size_t first, rows;
} phorl_freeze;

/* Writes freezes [width], with no rows for a column whose freezes are nothing unusual. */
phorl_status phorl_table_find_stuck(const phorl_table *table, phorl_freeze *freezes,
                                    phorl_error *error);

#endif
