/* log.keep: a condition on a log's variables and on any other column of its files. */
#ifndef PHORL_DATA_KEEP_H
#define PHORL_DATA_KEEP_H

#include "data/log.h"
#include "expr/program.h"

enum { PHORL_MOST_KEEP_TERMS = 64 };

typedef struct phorl_keep {
    const phorl_log_schema *plain;
    phorl_log_schema schema; /* the plain one's columns, then those that only the condition reads */
    int count, columns[PHORL_MOST_KEEP_TERMS]; /* that it reads */
    phorl_program program;
    phorl_frame frame;
    double *lanes; /* [count][PHORL_TILE] the values last tried */
} phorl_keep;

/* `*keep` is NULL if the schema has no condition. On failure, `*fault` is the offset of the cause
 * in its text. */
phorl_status phorl_keep_compile(const phorl_log_schema *schema, phorl_arena *arena,
                                phorl_keep **keep, size_t *fault, phorl_error *error);

typedef enum phorl_keeping {
    PHORL_KEEP,
    PHORL_LEAVE,
    PHORL_UNDECIDED /* a value that the condition reads is bad */
} phorl_keeping;

phorl_keeping phorl_keep_try(phorl_keep *keep, const double *row /* [schema.width] */);

#endif
