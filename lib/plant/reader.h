/* What the parts of the plant file's reader share. Nothing outside lib/plant includes this. */
#ifndef PHORL_PLANT_READER_H
#define PHORL_PLANT_READER_H

#include "expr/parse.h"
#include "plant/document.h"
#include "plant/plant.h"

typedef enum phorl_symbol_kind {
    PHORL_SYMBOL_DEFINITION, /* a named expression, parsed when it is first needed */
    PHORL_SYMBOL_VALUE,      /* a variable, a parameter, or a definition once parsed */
    PHORL_SYMBOL_LEARNED
} phorl_symbol_kind;

typedef struct phorl_symbol {
    const char *name;
    phorl_symbol_kind kind;
    const phorl_item *item; /* what defines it */
    int line;               /* of its declaration, from 1 */
    bool resolving;         /* to catch a definition that needs itself */
    bool mentioned;
    phorl_expr expr;
    int learned;
} phorl_symbol;

typedef struct phorl_reader {
    phorl_plant *plant;
    phorl_graph *graph;
    phorl_arena *scratch; /* freed when the reading ends */
    phorl_item *root;
    phorl_error *error;
    bool located; /* the error has its place already */
    phorl_scope scope;
    int symbol_count;
    phorl_symbol *symbols;  /* in the order of their declarations */
    phorl_symbol **buckets; /* the same, by the hash of the name */
    phorl_expr *rates;      /* [states] at the state that is being advanced */
    int table_rows;
    bool in_law;
    const phorl_expr *limit_excesses; /* [limits] */
} phorl_reader;

/* How far a search through dependencies has come; to meet an entered one again is a cycle. */
typedef enum phorl_visit { PHORL_UNVISITED, PHORL_ENTERED, PHORL_FINISHED } phorl_visit;

#define PHORL_MISTAKE(reader, item, ...)                                                           \
    ((reader)->located = true, PHORL_REFUSE_AT(item, (reader)->error, __VA_ARGS__))

/* read_names.c: what names mean */
phorl_status phorl_reader_open_scope(phorl_reader *reader);
phorl_status phorl_declare(phorl_reader *reader, const phorl_item *key, phorl_symbol symbol);
void phorl_declare_time(phorl_reader *reader); /* `dt` and `elapsed` */
phorl_status phorl_resolve_all(phorl_reader *reader);
/* Refuses a name that an override added and nothing uses, since it is likely a misspelling. */
phorl_status phorl_check_overrides(phorl_reader *reader, const char *section);
phorl_status phorl_read_expression(phorl_reader *reader, const phorl_item *item, phorl_expr *expr);
phorl_status phorl_read_learned_arguments(phorl_reader *reader, const phorl_item *term,
                                          phorl_expr *arguments);
/* The network's output, bent to stay within the term's bounds. */
phorl_expr phorl_learned_value(phorl_reader *reader, int index, const phorl_expr *arguments);
/* The column that `name` stands for, which must be in `span`; `wanted` describes the span. */
phorl_status phorl_read_column(phorl_reader *reader, const phorl_item *item, const char *name,
                               phorl_span span, const char *wanted, int *column);

/* read_values.c: the small forms that every section uses. A NULL item leaves the value alone. */
phorl_status phorl_read_text(phorl_reader *reader, const phorl_item *item, const char **text);
phorl_status phorl_read_flag(phorl_reader *reader, const phorl_item *item, bool *flag);
phorl_status phorl_read_number(phorl_reader *reader, const phorl_item *item, double low,
                               double *number);
phorl_status phorl_read_count(phorl_reader *reader, const phorl_item *item, int *count);
phorl_status phorl_read_pair(phorl_reader *reader, const phorl_item *item, double *a, double *b);
phorl_status phorl_read_range(phorl_reader *reader, const phorl_item *item, double *low,
                              double *high);
phorl_status phorl_read_table(phorl_reader *reader, const char *file, int *table);
/* The item must be a map. `keys` lists the allowed ones with spaces between, or is NULL for any. */
phorl_status phorl_check_map(phorl_reader *reader, const phorl_item *item, const char *keys);
/* If the key reads "function(name)", the name; otherwise NULL. */
const char *phorl_key_argument(phorl_reader *reader, const phorl_item *key, const char *function);
const char *phorl_place_of(phorl_reader *reader, const phorl_item *item);

/* The sections, in the order in which they are read. */
phorl_status phorl_read_variables(phorl_reader *reader);
phorl_status phorl_read_equations(phorl_reader *reader);
phorl_status phorl_read_laws(phorl_reader *reader);
phorl_status phorl_read_shaping(phorl_reader *reader);
phorl_status phorl_read_process(phorl_reader *reader);

/* read_variables.c: splits "26/60 min" into a number and a unit, whose seconds are 0 if it has
 * none. */
phorl_status phorl_read_duration(phorl_reader *reader, const phorl_item *item, double low,
                                 double *number, double *unit_seconds);

/* read_logging.c: the keys of any logged variable, and the `log` settings that are more than text.
 */
#define PHORL_LOGGING_KEYS "column bad valid shift resample max_gap"
phorl_status phorl_read_logging(phorl_reader *reader, const phorl_item *entry,
                                phorl_column *column);
phorl_status phorl_read_log_rules(phorl_reader *reader);

/* read_batch.c: completes the task's outputs, given its reward and its stop. */
phorl_status phorl_read_batch(phorl_reader *reader, phorl_expr *task);

/* read_outputs.c: gives the outputs their equations [states], and puts their functions in the rest.
 */
phorl_status phorl_read_outputs(phorl_reader *reader, phorl_expr *equations);

/* read_limits.c: follows the shaping. */
phorl_status phorl_split_limits(phorl_reader *reader);

/* rosenbrock.c */
phorl_status phorl_compile_implicit(phorl_reader *reader);

/* plant.c */
phorl_status phorl_read_setting(phorl_reader *reader, const phorl_item *entry,
                                const phorl_setting *table, void *settings);

/* read_laws.c */
phorl_status phorl_resolve_slope(phorl_reader *reader, const phorl_mention *mention,
                                 phorl_expr *expr);

/* read_equations.c: makes each state in the expression the one a sample later. */
void phorl_lead_states(phorl_reader *reader, phorl_expr *expr);

/* Reads an expression in which a state means the one that the move leads to. */
phorl_status phorl_read_outcome(phorl_reader *reader, const phorl_item *item, phorl_expr *expr);

/* If the node compares a variable with a number, notes that in its quantity. */
void phorl_note_bound(phorl_reader *reader, phorl_expr comparison, bool of_law, double tolerance);

/* Reports a graph that has run out of room, at the item. */
phorl_status phorl_check_graph(phorl_reader *reader, const phorl_item *item);

/* Compiles a formula of the plant, and notes its lags in the plant's depth. */
phorl_formula phorl_reader_compile(phorl_reader *reader, const phorl_expr *outputs, int count);

/* Refuses an expression that uses a column at a time that is not allowed, quoting the rule. */
phorl_status phorl_check_uses(phorl_reader *reader, const phorl_item *item, phorl_expr expr,
                              bool (*allowed)(const phorl_plant *, phorl_reference),
                              const char *rule);

#endif
