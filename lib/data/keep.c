/* A text becomes its place in a list, and so does a cell of a column that is compared with one. The
 * condition is then an ordinary expression. */
#include "data/keep.h"

#include "expr/parse.h"

#include <math.h>
#include <string.h>

/* The graph's variables are the names that are mentioned, and from here on the texts. */
enum { FIRST_TEXT = PHORL_MOST_KEEP_TERMS };

typedef struct compiler {
    phorl_keep *keep;
    phorl_arena *arena;
    phorl_graph graph;
    const char **names, **texts; /* [PHORL_MOST_KEEP_TERMS + 1], ending with NULL */
    bool textual[PHORL_MOST_KEEP_TERMS];
} compiler;

static phorl_status enlist(compiler *c, const char **list, const char *word, int *place,
                           phorl_error *error)
{
    PHORL_CHECK_MEMORY(c->arena, error);
    for (*place = 0; list[*place]; ++*place)
        if ((list == c->texts ? strcasecmp : strcmp)(list[*place], word) == 0)
            return PHORL_OK;
    if (*place == PHORL_MOST_KEEP_TERMS)
        return PHORL_REFUSE(error, "log.keep may hold at most %d columns and as many texts",
                            PHORL_MOST_KEEP_TERMS);
    list[*place] = word;
    return PHORL_OK;
}

static phorl_status resolve(void *context, const phorl_mention *mention, phorl_expr *expr,
                            phorl_error *error)
{
    compiler *c = context;
    bool is_text = !*mention->name;
    if (mention->called && (strcmp(mention->name, "column") != 0 || !mention->text))
        return PHORL_REFUSE(
            error, "log.keep has no function '%s'; name a column as in column(\"FIC-1.PV\")",
            mention->name);
    const char *word = mention->text
                           ? phorl_arena_text(c->arena, "%.*s", mention->text_length, mention->text)
                           : phorl_arena_text(c->arena, "%s", mention->name);
    int place = 0;
    PHORL_TRY(enlist(c, is_text ? c->texts : c->names, word, &place, error));
    *expr = phorl_variable(&c->graph, place + (is_text ? FIRST_TEXT : 0), 0);
    return PHORL_OK;
}

static phorl_status refuse_lag(void *context, int samples,
                               phorl_expr *expr, // NOLINT: the scope fixes the signature
                               phorl_error *error)
{
    (void)context, (void)samples, (void)expr;
    return PHORL_REFUSE(error, "log.keep sees one row at a time, so it has no lags");
}

static int variable_at(const compiler *c, phorl_expr expr)
{
    const phorl_node *node = &c->graph.nodes[expr];
    return node->kind == PHORL_NODE_VARIABLE ? node->reference.variable : -1;
}

/* The name that the node compares with a text, or -1. */
static int compared_name(const compiler *c, const phorl_node *node)
{
    if (node->kind != PHORL_NODE_OPERATION || node->op != PHORL_OP_EQUAL)
        return -1;
    int a = variable_at(c, node->operand[0]), b = variable_at(c, node->operand[1]);
    return PHORL_MAX(a, b) >= FIRST_TEXT && PHORL_MIN(a, b) < FIRST_TEXT ? PHORL_MIN(a, b) : -1;
}

static bool is_textual(const compiler *c, phorl_expr expr)
{
    int variable = variable_at(c, expr);
    return variable >= FIRST_TEXT || (variable >= 0 && c->textual[variable]);
}

static phorl_status find_textual_names(compiler *c, phorl_expr root, phorl_error *error)
{
    phorl_walk walk = phorl_graph_walk(&c->graph, &root, 1, c->arena);
    for (int i = 0; i < walk.count; i++) {
        int name = compared_name(c, &c->graph.nodes[walk.nodes[i]]);
        if (name >= 0)
            c->textual[name] = true;
    }
    bool misused = is_textual(c, root);
    for (int i = 0; i < walk.count; i++) {
        const phorl_node *node = &c->graph.nodes[walk.nodes[i]];
        for (int k = 0; k < node->count && compared_name(c, node) < 0; k++)
            misused |= is_textual(c, node->operand[k]);
    }
    if (misused)
        return PHORL_REFUSE(error, "in log.keep, text is only compared by == or !=, as in "
                                   "column(\"Unit mode\") == \"RUN\"");
    return PHORL_OK;
}

static phorl_expr number_texts(void *context, phorl_graph *graph, phorl_reference reference)
{
    (void)context;
    return reference.variable >= FIRST_TEXT
               ? phorl_constant(graph, reference.variable - FIRST_TEXT + 1)
               : phorl_variable(graph, reference.variable, 0);
}

/* A name is a variable's, or else a header. */
static int place_column(compiler *c, int name, phorl_column *columns)
{
    phorl_log_schema *schema = &c->keep->schema;
    phorl_column added = {.name = c->names[name],
                          .role = PHORL_COLUMN_CONDITION,
                          .texts = c->textual[name] ? c->texts : NULL};
    for (int i = 0; i < c->keep->plain->width; i++) {
        if (strcmp(columns[i].name, added.name) != 0 || !phorl_column_is_read(&columns[i]))
            continue;
        if (!added.texts && columns[i].need == PHORL_COLUMN_REQUIRED)
            return i;
        added.header = columns[i].header;
        added.aliases = columns[i].aliases;
    }
    columns[schema->width] = added;
    return schema->width++;
}

static phorl_status build(compiler *c, phorl_expr root, phorl_error *error)
{
    phorl_keep *keep = c->keep;
    phorl_expr inputs[PHORL_MOST_KEEP_TERMS];
    phorl_column *columns =
        PHORL_NEW(c->arena, phorl_column, (size_t)keep->plain->width + PHORL_MOST_KEEP_TERMS);
    keep->lanes = PHORL_NEW_GRID(c->arena, double, PHORL_MOST_KEEP_TERMS, PHORL_TILE);
    PHORL_CHECK_MEMORY(c->arena, error);
    keep->schema.columns =
        memcpy(columns, keep->plain->columns, (size_t)keep->plain->width * sizeof *columns);
    for (; c->names[keep->count]; keep->count++) {
        keep->columns[keep->count] = place_column(c, keep->count, columns);
        inputs[keep->count] = phorl_variable(&c->graph, keep->count, 0);
    }
    phorl_graph_rewrite(&c->graph, &root, 1, number_texts, NULL);
    keep->program = phorl_compile(&c->graph, inputs, keep->count, &root, 1);
    PHORL_TRY(phorl_graph_status(&c->graph, error));
    keep->frame = phorl_frame_create(&keep->program, c->arena);
    PHORL_CHECK_MEMORY(c->arena, error);
    for (int i = 0; i < keep->count; i++)
        keep->frame.input[i] = keep->lanes + i * PHORL_TILE;
    phorl_frame_run(&keep->frame, NULL, 1);
    return PHORL_OK;
}

phorl_status phorl_keep_compile(const phorl_log_schema *schema, phorl_arena *arena,
                                phorl_keep **keep, size_t *fault, phorl_error *error)
{
    *keep = NULL;
    if (!schema->settings.keep)
        return PHORL_OK;
    compiler c = {.keep = PHORL_NEW(arena, phorl_keep, 1),
                  .arena = arena,
                  .names = PHORL_NEW(arena, const char *, PHORL_MOST_KEEP_TERMS + 1),
                  .texts = PHORL_NEW(arena, const char *, PHORL_MOST_KEEP_TERMS + 1)};
    PHORL_CHECK_MEMORY(arena, error);
    PHORL_TRY(phorl_graph_init(&c.graph, arena, error));
    *c.keep = (phorl_keep){.plain = schema, .schema = *schema};
    phorl_scope scope = {&c.graph, &c, resolve, refuse_lag, .has_texts = true};
    phorl_expr root = PHORL_ZERO;
    PHORL_TRY(phorl_parse(&scope, schema->settings.keep, &root, fault, error));
    *fault = 0;
    PHORL_TRY(find_textual_names(&c, root, error));
    *keep = c.keep;
    return build(&c, root, error);
}

/* A mode seldom changes, so the last answer usually stands. */
phorl_keeping phorl_keep_try(phorl_keep *keep, const double *row)
{
    bool changed = false;
    for (int i = 0; i < keep->count; i++)
        if (isnan(row[keep->columns[i]]))
            return PHORL_UNDECIDED;
    for (int i = 0; i < keep->count; i++) {
        changed |= keep->lanes[i * PHORL_TILE] != row[keep->columns[i]];
        keep->lanes[i * PHORL_TILE] = row[keep->columns[i]];
    }
    if (changed)
        phorl_frame_run(&keep->frame, NULL, 1);
    return fabs(*keep->frame.output[0]) > 0 ? PHORL_KEEP : PHORL_LEAVE;
}
