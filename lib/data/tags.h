/* The long form of CSV, in which each line holds a tag, a time and one value. */
#ifndef PHORL_DATA_TAGS_H
#define PHORL_DATA_TAGS_H

#include "data/csv.h"
#include "data/table.h"

typedef struct phorl_tags {
    phorl_table *table;
    phorl_csv *csv;
    json_t *columns; /* for each tag met so far, those of the schema that it fills */
    bool *exact;     /* [width] whether a tag has had the column's very name */
    double *row;     /* [width] scratch for log.keep */
    bool selects;    /* log.keep reads the file's own columns, and not its tags */
    int latest;      /* the column of the last reading */
} phorl_tags;

/* Starts, or starts again, once the header is read. A zeroed `tags` is the first start. */
phorl_status phorl_tags_start(phorl_tags *tags, phorl_table *table, phorl_csv *csv,
                              phorl_error *error);

/* Adds the reading on the line last split to its series. */
phorl_status phorl_tags_add(phorl_tags *tags, phorl_stamp stamp, phorl_error *error);
phorl_status phorl_tags_add_damage(phorl_tags *tags, phorl_stamp stamp, phorl_error *error);

enum { PHORL_UNUSED_TAG = -1, PHORL_UNSETTLED_TAG = -2 };

/* The one column of numbers that a tag has for good, or else one of those two. It changes nothing.
 */
int phorl_tags_column(const phorl_tags *tags, const char *tag, size_t length);

/* Adds a reading that was parsed ahead. `row` has the values that log.keep reads. */
phorl_status phorl_tags_add_parsed(phorl_tags *tags, int column, phorl_stamp stamp, double value,
                                   const double *row, phorl_error *error);

/* Refuses a file that lacks a tag. */
phorl_status phorl_tags_finish(phorl_tags *tags, phorl_error *error);
void phorl_tags_free(phorl_tags *tags);

#endif
