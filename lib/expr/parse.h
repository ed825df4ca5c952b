/* The expression language. What a name means is left to the caller's scope. */
#ifndef PHORL_EXPR_PARSE_H
#define PHORL_EXPR_PARSE_H

#include "base/text.h"
#include "expr/graph.h"

enum { PHORL_MAX_NAME = 64, PHORL_MAX_NESTING = 200, PHORL_MAX_LAG = 1000 };

/* A name as it was written: alone, or called with arguments and perhaps one quoted text. */
typedef struct phorl_mention {
    const char *name;
    bool called;
    int count;
    phorl_expr arguments[PHORL_MAX_OPERANDS];
    const char *text; /* [text_length] without the quotes, or NULL */
    int text_length;
} phorl_mention;

typedef struct phorl_scope {
    phorl_graph *graph;
    void *context;
    phorl_status (*resolve)(void *context, const phorl_mention *mention, phorl_expr *expr,
                            phorl_error *error);
    /* Turns `expr` into expr[-samples]. */
    phorl_status (*delay)(void *context, int samples, phorl_expr *expr, phorl_error *error);
    int nesting;    /* counted here, since resolving a name may parse its definition */
    bool has_texts; /* a quoted text may stand alone, as a mention with an empty name */
} phorl_scope;

/* On failure, `*fault` is the offset in `text` of the cause. */
phorl_status phorl_parse(phorl_scope *scope, const char *text, phorl_expr *expr, size_t *fault,
                         phorl_error *error);

/* Letters, digits and '_', not starting with a digit. */
bool phorl_is_name(const char *text);
bool phorl_is_built_in(const char *name);
void phorl_suggest_built_ins(phorl_suggestion *suggestion);

#endif
