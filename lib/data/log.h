/* A log in memory: rows on the sample grid, in plant units.
 *
 * Row k holds the measurements at time k and the action held from k to k + 1. */
#ifndef PHORL_DATA_LOG_H
#define PHORL_DATA_LOG_H

#include "base/settings.h"
#include "data/column.h"

#include <jansson.h>

typedef enum phorl_decimal {
    PHORL_DECIMAL_AUTO,
    PHORL_DECIMAL_POINT,
    PHORL_DECIMAL_COMMA
} phorl_decimal;

typedef enum phorl_date_order {
    PHORL_DATE_AUTO,
    PHORL_DATE_DMY,
    PHORL_DATE_MDY,
    PHORL_DATE_YMD
} phorl_date_order;

typedef enum phorl_files { PHORL_FILES_SEPARATE, PHORL_FILES_JOINED } phorl_files;

/* As the name of a column, this says to use none. */
#define PHORL_NO_COLUMN "none"

/* The plant file's `log` section. Zeroed, it holds the defaults. */
typedef struct phorl_log_settings {
    /* NULL unless given. The schema holds what `bad` and `max_gap` mean. */
    const char *time, *episode, *time_unit, *encoding, *date, *tag, *value, *keep, *bad, *max_gap;
    int decimal;    /* phorl_decimal */
    int date_order; /* phorl_date_order */
    int files;      /* phorl_files */
} phorl_log_settings;

extern const phorl_setting phorl_log_setting_table[];

/* Seconds in one unit of a numeric time column. */
phorl_status phorl_log_time_unit(const phorl_log_settings *settings, double *seconds,
                                 phorl_error *error);

/* What a plant wants from its logs. */
typedef struct phorl_log_schema {
    int width;
    const phorl_column *columns; /* [width] */
    double sample_seconds;       /* 0 if the plant file gives no sample time: rows are samples */
    double dt;                   /* the sample time in the plant's time unit */
    phorl_log_settings settings;
    phorl_codes codes; /* that are bad in any column */
    double max_gap;    /* in seconds; 0 unless the log records only changes */
} phorl_log_schema;

/* An unbroken stretch of sound rows. Each row but the last starts a transition. The last row's
 * action and reward are never needed; if they are missing or bad, they repeat the row before, or
 * stay NaN in a segment of one row. */
typedef struct phorl_segment {
    size_t first, rows;
    size_t episode; /* counted from 0 over all files; segments of one episode are adjacent */
    bool terminal;  /* the last row is a true end, and not a timeout */
    size_t start;   /* samples from the beginning of the episode to the first row, gaps counted */
} phorl_segment;

typedef struct phorl_log {
    phorl_arena arena; /* owns the log itself too */
    void *storage;     /* values that grew while they were read, which an arena cannot hold */
    int width;
    size_t rows;
    double *values; /* [rows][width]; NaN in a bad cell, 0 in a column that is not present */
    bool *present;  /* [width] whether the files held the column */
    size_t segment_count;
    phorl_segment *segments; /* in order; a row with a bad measurement is in none */
    /* A model adds these two, where they differ from the values. */
    double *estimates; /* [rows][width] with the sensors' noise filtered out of the states */
    double *readings;  /* [rows][states] as the files had them */
    json_t *account;   /* the rows read, the transitions kept, and what was dropped and why */
} phorl_log;

/* Asks for huge pages under the large block at `start`. They take far fewer faults to fill. */
void phorl_prefer_huge_pages(void *start, size_t size);

/* reallocarray, with such pages. */
void *phorl_enlarge(void *block, size_t count, size_t size);

/* Zeroed values, no column present, and segments for the caller to fill in. */
phorl_status phorl_log_allocate(int width, size_t rows, size_t segments, phorl_log **log,
                                phorl_error *error);
phorl_status phorl_log_copy(const phorl_log *log, phorl_log **copy, phorl_error *error);
void phorl_log_destroy(phorl_log *log);

static inline double *phorl_log_row(const phorl_log *log, size_t row)
{
    return log->values + row * (size_t)log->width;
}

size_t phorl_log_transitions(const phorl_log *log);

/* Whether the path is an HDF5 file, or the folder of a Minari dataset. */
bool phorl_is_dataset(const char *path);

/* Reads CSV and HDF5 files, told apart by content. Each file starts a new episode, unless they are
 * joined. */
phorl_status phorl_log_read_files(const phorl_log_schema *schema, const char *const *paths,
                                  int count, int threads, phorl_log **log, phorl_error *error);

/* From consecutive samples in memory. columns [width] point to `rows` values each, or are NULL
 * where the log lacks the column. A change in episodes [rows], if given, starts a new episode. */
phorl_status phorl_log_from_columns(const phorl_log_schema *schema, const double *const *columns,
                                    const double *episodes, size_t rows, phorl_log **log,
                                    phorl_error *error);

/* D4RL's flat layout, a row per transition. Observations are the states that are always measured,
 * then the inputs, then the set points. Rewards come from rewards [rows] or, if that is NULL, from
 * the reward column. */
phorl_status phorl_log_write_hdf5(const phorl_log_schema *schema, const phorl_log *log,
                                  const double *rewards, const char *path, int threads,
                                  phorl_error *error);

/* The episode, the time and each present column, such that reading the file gives the same log. */
phorl_status phorl_log_write_csv(const phorl_log_schema *schema, const phorl_log *log,
                                 const char *path, phorl_error *error);

#endif
