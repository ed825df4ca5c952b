/* Plain lines of CSV, which can be parsed in any order.
 *
 * A line is plain if it has the header's cells, each value is of a kind that earlier rows have
 * settled, and it has the episode and the hour of the line before it. Reading such a line teaches
 * nothing and loses nothing. */
#ifndef PHORL_DATA_PLAIN_H
#define PHORL_DATA_PLAIN_H

#include "data/lines.h"
#include "data/tags.h"

typedef struct phorl_plain_cell {
    enum {
        PHORL_PLAIN_UNUSED,
        PHORL_PLAIN_NUMBER,
        PHORL_PLAIN_WORD,  /* that log.keep compares */
        PHORL_PLAIN_TIME,  /* as a number */
        PHORL_PLAIN_CLOCK, /* as a time of day, perhaps after a date */
        PHORL_PLAIN_LABEL, /* a date or an episode */
        PHORL_PLAIN_TAG,
        PHORL_PLAIN_BLANK
    } kind;
    int place; /* its column in the schema, or its number among the labels */
    bool may_be_empty;
} phorl_plain_cell;

/* A line of the long form has these among its values, beside those for log.keep. */
enum { PHORL_PLAIN_READING, PHORL_PLAIN_COLUMN };

typedef struct phorl_plain {
    const phorl_csv *csv;
    const phorl_tags *tags;
    phorl_plain_cell *cells; /* [PHORL_MOST_CELLS] */
    int fewest_cells;
    char mark;       /* the decimal one, outside quotes */
    bool expects[2]; /* numbers with that mark: those that are clear, and those like 1.234 */
    bool expects_either;
} phorl_plain;

/* Follows what the reader knows by now. False if no line of the file can be plain. */
bool phorl_plain_prepare(phorl_plain *plain, const phorl_table *table);

typedef struct phorl_piece {
    const char *start, *end;
} phorl_piece;

/* What a plain line shares with the one before: its labels, and its time but for the minutes and
 * seconds. Zeroed, it matches no line. */
typedef struct phorl_context {
    bool known;
    phorl_piece pieces[4];
} phorl_context;

/* Parses the line that starts at `*line` and ends in LF, and moves to the next. It may look at
 * PHORL_PADDING bytes after that. A time of day gives the seconds within its hour. */
bool phorl_plain_parse(const phorl_plain *plain, const char **line, phorl_context *context,
                       double *values, double *time);

#endif
