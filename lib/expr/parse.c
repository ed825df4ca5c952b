/* Recursive descent, from the loosest binding to the tightest:
 * or, and, not, comparisons, + and -, * and /, a sign, ^, a lag. */
#include "expr/parse.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#define DIGITS "0123456789"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

typedef struct parser {
    phorl_scope *scope;
    phorl_graph *graph;
    const char *at; /* the next token; after a failure, its cause */
    phorl_error *error;
} parser;

typedef struct function {
    const char *name;
    phorl_op op;
    int fewest, most;
} function;

static const function functions[] = {
    {"abs", PHORL_OP_ABS, 1, 1},
    {"sign", PHORL_OP_SIGN, 1, 1},
    {"sqrt", PHORL_OP_SQRT, 1, 1},
    {"exp", PHORL_OP_EXP, 1, 1},
    {"log", PHORL_OP_LOG, 1, 1},
    {"sin", PHORL_OP_SIN, 1, 1},
    {"cos", PHORL_OP_COS, 1, 1},
    {"tanh", PHORL_OP_TANH, 1, 1},
    {"min", PHORL_OP_MIN, 2, PHORL_MAX_OPERANDS},
    {"max", PHORL_OP_MAX, 2, PHORL_MAX_OPERANDS},
    {"clamp", PHORL_OP_MAX, 3, 3},
    {"if", PHORL_OP_IF, 3, 3},
};

static const function *find_function(const char *name)
{
    for (int i = 0; i < PHORL_COUNT(functions); i++)
        if (strcmp(name, functions[i].name) == 0)
            return &functions[i];
    return NULL;
}

static size_t name_length(const char *text)
{
    return strspn(text, DIGITS) ? 0 : strspn(text, NAME_LETTERS);
}

bool phorl_is_name(const char *text)
{
    size_t length = name_length(text);
    return length > 0 && length <= PHORL_MAX_NAME && text[length] == '\0';
}

bool phorl_is_built_in(const char *name)
{
    return find_function(name) || strcmp(name, "pi") == 0 || strcmp(name, "and") == 0 ||
           strcmp(name, "or") == 0 || strcmp(name, "not") == 0;
}

void phorl_suggest_built_ins(phorl_suggestion *suggestion)
{
    for (int i = 0; i < PHORL_COUNT(functions); i++)
        phorl_suggestion_offer(suggestion, functions[i].name);
}

static void advance(parser *p, size_t length)
{
    p->at += length;
    p->at += strspn(p->at, " \t\r\n");
}

static bool accept(parser *p, const char *token)
{
    size_t length = strlen(token);
    if (strncmp(p->at, token, length) != 0 || (name_length(token) && name_length(p->at) != length))
        return false;
    advance(p, length);
    return true;
}

static phorl_status unexpected(parser *p, const char *wanted)
{
    if (*p->at == '\0')
        return PHORL_REFUSE(p->error, "expected %s, but the expression ends here", wanted);
    if (*p->at == '=')
        return PHORL_REFUSE(p->error, "expected %s, but found '='; to compare, write '=='", wanted);
    if (!isascii(*p->at))
        return PHORL_REFUSE(p->error,
                            "expected %s, but found a character outside ASCII; if it looks "
                            "like a sign or a space, type it again",
                            wanted);
    int length = 1;
    while (length < 40 && isascii(p->at[length]) && isgraph(p->at[length]))
        length++;
    return PHORL_REFUSE(p->error, "expected %s, but found '%.*s'", wanted, length, p->at);
}

static phorl_status parse_or(parser *p, phorl_expr *expr);

static phorl_status parse_number(parser *p, phorl_expr *expr)
{
    const char *end = NULL;
    double value = phorl_scan_number(p->at, &end);
    if (end == p->at || !isfinite(value))
        return unexpected(p, "a finite number");
    advance(p, (size_t)(end - p->at));
    *expr = phorl_constant(p->graph, value);
    return PHORL_OK;
}

static phorl_status parse_text(parser *p, phorl_mention *mention)
{
    const char *end = strchr(p->at + 1, *p->at);
    if (!end)
        return PHORL_REFUSE(p->error, "this quote is not closed");
    if (mention->text)
        return PHORL_REFUSE(p->error, "a function takes at most one quoted text");
    mention->text = p->at + 1;
    mention->text_length = (int)(end - mention->text);
    advance(p, (size_t)mention->text_length + 2);
    return PHORL_OK;
}

static phorl_status parse_arguments(parser *p, phorl_mention *mention)
{
    if (accept(p, ")"))
        return PHORL_OK;
    do {
        if (*p->at == '"' || *p->at == '\'') {
            PHORL_TRY(parse_text(p, mention));
        } else if (mention->count == PHORL_MAX_OPERANDS) {
            return PHORL_REFUSE(p->error, "a function takes at most %d arguments",
                                PHORL_MAX_OPERANDS);
        } else {
            PHORL_TRY(parse_or(p, &mention->arguments[mention->count++]));
        }
    } while (accept(p, ","));
    return accept(p, ")") ? PHORL_OK : unexpected(p, "',' or ')'");
}

static phorl_status apply_function(parser *p, const function *f, const phorl_mention *mention,
                                   phorl_expr *expr)
{
    const phorl_expr *argument = mention->arguments;
    if (mention->text || mention->count < f->fewest || mention->count > f->most)
        return PHORL_REFUSE(p->error, "%s(...) takes %d%s argument%s", f->name, f->fewest,
                            f->most > f->fewest ? " or more" : "", f->fewest > 1 ? "s" : "");
    if (f->most == 1) {
        *expr = phorl_unary(p->graph, f->op, argument[0]);
    } else if (f->op == PHORL_OP_IF) {
        *expr = phorl_select(p->graph, argument[0], argument[1], argument[2]);
    } else if (strcmp(f->name, "clamp") == 0) {
        *expr = phorl_binary(p->graph, PHORL_OP_MAX, argument[0], argument[1]);
        *expr = phorl_binary(p->graph, PHORL_OP_MIN, *expr, argument[2]);
    } else {
        *expr = argument[0];
        for (int i = 1; i < mention->count; i++)
            *expr = phorl_binary(p->graph, f->op, *expr, argument[i]);
    }
    return PHORL_OK;
}

static phorl_status parse_mention(parser *p, phorl_expr *expr)
{
    const char *start = p->at;
    size_t length = name_length(start);
    if (length > PHORL_MAX_NAME)
        return PHORL_REFUSE(p->error, "a name has at most %d letters", PHORL_MAX_NAME);
    char name[PHORL_MAX_NAME + 1] = "";
    memcpy(name, start, length);
    advance(p, length);
    phorl_mention mention = {.name = name, .called = accept(p, "(")};
    if (mention.called)
        PHORL_TRY(parse_arguments(p, &mention));
    const function *built_in = find_function(name);
    phorl_status status = built_in ? apply_function(p, built_in, &mention, expr)
                                   : p->scope->resolve(p->scope->context, &mention, expr, p->error);
    if (status != PHORL_OK)
        p->at = start;
    return status;
}

static phorl_status parse_atom(parser *p, phorl_expr *expr)
{
    if (accept(p, "(")) {
        PHORL_TRY(parse_or(p, expr));
        return accept(p, ")") ? PHORL_OK : unexpected(p, "an operator or ')'");
    }
    if (accept(p, "pi")) {
        *expr = phorl_constant(p->graph, M_PI);
        return PHORL_OK;
    }
    if (p->scope->has_texts && (*p->at == '"' || *p->at == '\'')) {
        phorl_mention mention = {.name = ""};
        PHORL_TRY(parse_text(p, &mention));
        return p->scope->resolve(p->scope->context, &mention, expr, p->error);
    }
    if (strspn(p->at, DIGITS "."))
        return parse_number(p, expr);
    return name_length(p->at) ? parse_mention(p, expr) : unexpected(p, "a number, a name or '('");
}

static phorl_status parse_lagged(parser *p, phorl_expr *expr)
{
    PHORL_TRY(parse_atom(p, expr));
    const char *bracket = p->at;
    if (!accept(p, "["))
        return PHORL_OK;
    phorl_expr shift = PHORL_ZERO;
    PHORL_TRY(parse_or(p, &shift));
    if (!accept(p, "]"))
        return unexpected(p, "']'");
    const char *after = p->at;
    p->at = bracket;
    double samples = phorl_is_constant(p->graph, shift) ? -p->graph->nodes[shift].value : NAN;
    if (!(samples >= 0 && samples <= PHORL_MAX_LAG && samples == floor(samples)))
        return PHORL_REFUSE(p->error, "a lag is a whole number from -%d to 0, as in x[-2]",
                            PHORL_MAX_LAG);
    PHORL_TRY(p->scope->delay(p->scope->context, (int)samples, expr, p->error));
    p->at = after;
    return PHORL_OK;
}

typedef phorl_status rule(parser *p, phorl_expr *expr);

/* Every recursion passes through here, which bounds the stack. */
static phorl_status nested(parser *p, rule *inner, phorl_expr *expr)
{
    if (p->scope->nesting == PHORL_MAX_NESTING)
        return PHORL_REFUSE(p->error, "expressions nest deeper than the limit of %d",
                            PHORL_MAX_NESTING);
    p->scope->nesting++;
    phorl_status status = inner(p, expr);
    p->scope->nesting--;
    /* A failed graph gives zeros, which would soon look like some other mistake. */
    return status == PHORL_OK ? phorl_graph_status(p->graph, p->error) : status;
}

static phorl_status parse_signed(parser *p, phorl_expr *expr)
{
    bool negated = accept(p, "-");
    if (negated || accept(p, "+")) {
        PHORL_TRY(nested(p, parse_signed, expr));
        *expr = negated ? phorl_unary(p->graph, PHORL_OP_NEGATE, *expr) : *expr;
        return PHORL_OK;
    }
    PHORL_TRY(nested(p, parse_lagged, expr));
    if (accept(p, "^") || accept(p, "**")) {
        phorl_expr exponent = PHORL_ONE;
        PHORL_TRY(nested(p, parse_signed, &exponent));
        *expr = phorl_binary(p->graph, PHORL_OP_POWER, *expr, exponent);
    }
    return PHORL_OK;
}

typedef struct infix {
    const char *token;
    phorl_op op;
    bool swapped, negated;
} infix;

/* `operators` ends with an empty row. */
static const infix *accept_any(parser *p, const infix *operators)
{
    for (; operators->token; operators++)
        if (accept(p, operators->token))
            return operators;
    return NULL;
}

static phorl_status parse_series(parser *p, rule *operand, const infix *operators, phorl_expr *expr)
{
    PHORL_TRY(operand(p, expr));
    for (const infix *found; (found = accept_any(p, operators));) {
        phorl_expr right = PHORL_ZERO;
        PHORL_TRY(operand(p, &right));
        *expr = phorl_binary(p->graph, found->op, *expr, right);
    }
    return PHORL_OK;
}

static phorl_status parse_product(parser *p, phorl_expr *expr)
{
    static const infix operators[] = {
        {"*", .op = PHORL_OP_MULTIPLY}, {"/", .op = PHORL_OP_DIVIDE}, {0}};
    return parse_series(p, parse_signed, operators, expr);
}

static phorl_status parse_sum(parser *p, phorl_expr *expr)
{
    static const infix operators[] = {
        {"+", .op = PHORL_OP_ADD}, {"-", .op = PHORL_OP_SUBTRACT}, {0}};
    return parse_series(p, parse_product, operators, expr);
}

static phorl_status parse_comparison(parser *p, phorl_expr *expr)
{
    static const infix operators[] = {
        {"<=", .op = PHORL_OP_LESS_EQUAL},
        {">=", PHORL_OP_LESS_EQUAL, .swapped = true},
        {"<", .op = PHORL_OP_LESS},
        {">", PHORL_OP_LESS, .swapped = true},
        {"==", .op = PHORL_OP_EQUAL},
        {"!=", PHORL_OP_EQUAL, .negated = true},
        {0},
    };
    PHORL_TRY(parse_sum(p, expr));
    phorl_expr left = *expr, right = PHORL_ZERO;
    bool first = true;
    for (const infix *found; (found = accept_any(p, operators)); left = right, first = false) {
        PHORL_TRY(parse_sum(p, &right));
        phorl_expr holds = found->swapped ? phorl_binary(p->graph, found->op, right, left)
                                          : phorl_binary(p->graph, found->op, left, right);
        if (found->negated)
            holds = phorl_unary(p->graph, PHORL_OP_NOT, holds);
        *expr = first ? holds : phorl_binary(p->graph, PHORL_OP_AND, *expr, holds);
    }
    return PHORL_OK;
}

static phorl_status parse_not(parser *p, phorl_expr *expr)
{
    if (!accept(p, "not"))
        return parse_comparison(p, expr);
    PHORL_TRY(nested(p, parse_not, expr));
    *expr = phorl_unary(p->graph, PHORL_OP_NOT, *expr);
    return PHORL_OK;
}

static phorl_status parse_and(parser *p, phorl_expr *expr)
{
    static const infix operators[] = {{"and", .op = PHORL_OP_AND}, {0}};
    return parse_series(p, parse_not, operators, expr);
}

static phorl_status parse_or(parser *p, phorl_expr *expr)
{
    static const infix operators[] = {{"or", .op = PHORL_OP_OR}, {0}};
    return parse_series(p, parse_and, operators, expr);
}

phorl_status phorl_parse(phorl_scope *scope, const char *text, phorl_expr *expr, size_t *fault,
                         phorl_error *error)
{
    parser p = {scope, scope->graph, text, error};
    advance(&p, 0);
    phorl_status status = parse_or(&p, expr);
    if (status == PHORL_OK && *p.at != '\0')
        status = unexpected(&p, "an operator");
    *fault = (size_t)(p.at - text);
    return status == PHORL_OK ? phorl_graph_status(p.graph, error) : status;
}
