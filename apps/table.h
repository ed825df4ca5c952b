/* Rows on standard output: CSV as they come, or one JSON object of columns at the end. */
#ifndef PHORL_APPS_TABLE_H
#define PHORL_APPS_TABLE_H

#include "cli.h"

typedef struct table {
    json_t *object, *columns; /* NULL for CSV */
    size_t column;            /* of the next cell */
} table;

table table_start(bool json);

/* The first row is the headings. */
void table_heading(table *t, const char *name, const char *suffix);
void table_number(table *t, double value);
void table_text(table *t, const char *text);
void table_end_row(table *t);

/* Whole rows of numbers: the cell in a row and column is columns[column][row * stride]. */
typedef struct table_block {
    const double **columns; /* [count] */
    size_t count, rows, stride;
} table_block;

/* In CSV these have ten significant digits. */
phorl_status table_estimates(table *t, session *s, const table_block *block);

phorl_status table_finish(table *t, session *s, phorl_status status);

#endif
