/* A first look at a CSV file whose columns are not known: its header, and what lies below it. */
#ifndef PHORL_DATA_GLANCE_H
#define PHORL_DATA_GLANCE_H

#include "data/csv.h"
#include "data/lines.h"

typedef enum phorl_cell_kind {
    PHORL_CELL_EMPTY,
    PHORL_CELL_TEXT,
    PHORL_CELL_NUMBER,
    PHORL_CELL_DATE,
    PHORL_CELL_CLOCK,
    PHORL_CELL_MOMENT, /* a date with its time of day */
    PHORL_CELL_KINDS
} phorl_cell_kind;

typedef struct phorl_glanced {
    const char *header, *unit;
    int kinds[PHORL_CELL_KINDS]; /* how many of its cells are of each */
    double latest;               /* number */
    int rises, falls;
} phorl_glanced;

typedef struct phorl_glance {
    const char *header_line;
    size_t header_number;
    char separator;
    int count;
    phorl_glanced *columns;
} phorl_glance;

/* Reads the first lines. `csv` is used to split them. */
phorl_status phorl_glance_at(phorl_lines *lines, phorl_csv *csv, phorl_arena *arena,
                             phorl_glance *glance, phorl_error *error);

/* The commonest kind, leaving empty cells aside. */
phorl_cell_kind phorl_glanced_kind(const phorl_glanced *column);

#endif
