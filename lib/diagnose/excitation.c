/* An action is regressed on the measurements, bent and multiplied, and on the last few rows. Its
 * own past is among them, which turns integral and derivative action into a linear rule. */
#include "diagnose/excitation.h"

#include "diagnose/findings.h"
#include "diagnose/tree.h"

enum {
    LAGS = 8,
    MOST_TERMS = 400,
    ROWS_PER_TERM = 4,
    FEWEST_FREE = 64,
    MOST_FREE = 4096,
    MOST_OTHERS = 1024
};

/* The least share of its spread that must be left, and the least spread as a share of its range. */
static const double LEAST_SHARE = 0.05, LEAST_SPREAD = 1e-3;

/* Where a value may bend, in standard deviations from its mean. */
static const double knots[] = {0, -1, 1, -0.4, 0.4, -1.8, 1.8};

/* What a regression may not see. */
enum { BLIND_TO_SETPOINTS = 1, BLIND_TO_ACTIONS = 2 };

typedef struct term {
    enum { PLAIN, BENT, PRODUCT } kind;
    int column, lag, other; /* `other` is a second column, or the same */
    double knot;
} term;

/* A fair sample of the rows that it is offered. */
typedef struct reservoir {
    size_t room, count, offered;
    size_t *rows;
} reservoir;

typedef struct study {
    const phorl_plant *plant;
    const phorl_log *log;
    int action, lags;
    phorl_arena arena;
    double low, high;
    reservoir sample;
    phorl_tally *levels;         /* [width] over the sample */
    int term_count, first_order; /* the first terms are the current values and the last move */
    term terms[MOST_TERMS];
    phorl_examples examples;
    phorl_gram gram;
    phorl_regression regression;
} study;

static double action_at(const study *s, size_t row)
{
    return phorl_log_row(s->log, row)[s->action];
}

static void find_ends(study *s)
{
    s->low = INFINITY;
    s->high = -INFINITY;
    for (size_t i = 0; i < s->log->segment_count; i++) {
        phorl_segment segment = s->log->segments[i];
        for (size_t row = segment.first; row + 1 < segment.first + segment.rows; row++) {
            s->low = PHORL_MIN(s->low, action_at(s, row));
            s->high = PHORL_MAX(s->high, action_at(s, row));
        }
    }
}

static void offer(reservoir *sample, size_t row, phorl_random *random)
{
    size_t at = ++sample->offered <= sample->room ? sample->count++
                                                  : phorl_random_below(random, sample->offered);
    if (at < sample->room)
        sample->rows[at] = row;
}

/* A rule shows itself only in moves that no limit cut short. */
static bool is_free(const study *s, double before, double now)
{
    return PHORL_MIN(before, now) > s->low && PHORL_MAX(before, now) < s->high &&
           fabs(now - before) < 0.999 * s->plant->quantities[s->action].max_change;
}

/* Moves are sampled apart from holds, so that a few step tests in a long log are not lost. Returns
 * whether there was a move. */
static bool draw_sample(study *s)
{
    size_t *rows = PHORL_NEW(&s->arena, size_t, MOST_FREE + 2 * MOST_OTHERS);
    reservoir unlimited = {MOST_FREE, .rows = rows},
              moves = {MOST_OTHERS, .rows = rows + MOST_FREE},
              holds = {MOST_OTHERS, .rows = rows + MOST_FREE + MOST_OTHERS};
    phorl_random random = phorl_random_stream(0, "excitation", 0);
    for (size_t i = 0; i < s->log->segment_count && rows; i++) {
        phorl_segment segment = s->log->segments[i];
        for (size_t row = segment.first + (size_t)s->lags; row + 1 < segment.first + segment.rows;
             row++) {
            double now = action_at(s, row),
                   before = s->lags ? action_at(s, row - 1) : (s->low + s->high) / 2;
            offer(now == before ? &holds : &moves, row, &random);
            if (now != before && is_free(s, before, now))
                offer(&unlimited, row, &random);
        }
    }
    bool moved = moves.count > 0;
    for (size_t i = 0; i < holds.count; i++)
        moves.rows[moves.count++] = holds.rows[i];
    s->sample = unlimited.count < FEWEST_FREE ? moves : unlimited;
    return moved;
}

static bool is_seen(const study *s, int column, int lag)
{
    return (column != s->action || lag > 0) && s->levels[column].high > s->levels[column].low &&
           !s->plant->quantities[column].hidden;
}

static void add_term(study *s, term t)
{
    if (is_seen(s, t.column, t.lag) && is_seen(s, t.other, t.lag) && s->term_count < MOST_TERMS &&
        (size_t)(s->term_count + 1) * ROWS_PER_TERM <= s->sample.count)
        s->terms[s->term_count++] = t;
}

static void add_row_of_terms(study *s, term t)
{
    for (t.column = t.other = 0; t.column < s->plant->elapsed; t.other = ++t.column)
        if (t.lag <= s->lags && (t.column != s->action || t.lag != 1))
            add_term(s, t);
}

/* The likeliest come first, since a short log has room for only a few. */
static void list_terms(study *s)
{
    add_term(s, (term){PLAIN, s->action, s->lags > 0, s->action, 0});
    add_row_of_terms(s, (term){.kind = PLAIN});
    s->first_order = s->term_count;
    add_row_of_terms(s, (term){PLAIN, .lag = 1});
    add_row_of_terms(s, (term){PLAIN, .lag = 2});
    for (int k = 0; k < PHORL_COUNT(knots); k++)
        add_row_of_terms(s, (term){BENT, .knot = knots[k]});
    for (int column = 0; column < s->plant->elapsed; column++)
        for (int other = 0; other <= column; other++)
            add_term(s, (term){PRODUCT, column, 0, other, 0});
    for (int lag = 3; lag <= LAGS; lag++)
        add_row_of_terms(s, (term){PLAIN, .lag = lag});
}

static void fill_row(const study *s, size_t row, const double *gains, float *values)
{
    for (int i = 0; i <= s->term_count; i++) {
        term t = i < s->term_count ? s->terms[i] : (term){PLAIN, s->action, 0, s->action, 0};
        const double *logged = phorl_log_row(s->log, row - (size_t)t.lag);
        double first = (logged[t.column] - s->levels[t.column].mean) * gains[t.column];
        double second = (logged[t.other] - s->levels[t.other].mean) * gains[t.other];
        values[i] = (float)(t.kind == PRODUCT ? first * second
                            : t.kind == BENT  ? fabs(first - t.knot)
                                              : first);
    }
}

static phorl_status tabulate(study *s, phorl_error *error)
{
    double gains[PHORL_MAX_VARIABLES];
    for (int column = 0; column < s->plant->elapsed; column++)
        gains[column] = 1 / phorl_tally_sd(&s->levels[column]);
    list_terms(s);
    int width = s->term_count + 1;
    s->examples = (phorl_examples){s->sample.count, width,
                                   PHORL_NEW_GRID(&s->arena, float, s->sample.count, width)};
    PHORL_CHECK_MEMORY(&s->arena, error);
    for (size_t i = 0; i < s->sample.count; i++)
        fill_row(s, s->sample.rows[i], gains, s->examples.rows + i * (size_t)width);
    s->gram = phorl_gram_create(&s->examples, NULL, s->sample.count, &s->arena);
    s->regression = phorl_regression_create(s->gram.order, 1, &s->arena);
    PHORL_CHECK_MEMORY(&s->arena, error);
    return PHORL_OK;
}

static bool is_hidden_by(const study *s, int column, int lag, int blind, int except)
{
    phorl_column_role role = s->plant->schema.columns[column].role;
    return column != except &&
           ((blind & BLIND_TO_SETPOINTS && role == PHORL_COLUMN_SETPOINT) ||
            (blind & BLIND_TO_ACTIONS && role == PHORL_COLUMN_ACTION && lag == 0));
}

/* The share of the action's spread that is left. The column `except` is seen in any case. */
static double left_by_regression(study *s, int blind, int except)
{
    double rows = phorl_gram_rows(&s->gram);
    s->regression.count = 0;
    phorl_regression_choose(&s->regression, s->gram.order - 1, 0);
    for (int i = 0; i < s->term_count; i++) {
        term t = s->terms[i];
        if (!is_hidden_by(s, t.column, t.lag, blind, except) &&
            !is_hidden_by(s, t.other, t.lag, blind, except))
            phorl_regression_choose(&s->regression, i, 1e-9 * rows);
    }
    phorl_regression_solve(&s->regression, &s->gram, s->term_count, 1);
    double error = phorl_regression_error(&s->regression, &s->gram, s->term_count, 0);
    return fmin(sqrt(error * rows / (rows - s->regression.count)), 1);
}

static double left_by_tree(study *s)
{
    phorl_examples some = s->examples;
    some.count = PHORL_MIN(some.count, 2 * MOST_OTHERS);
    return sqrt(phorl_tree_error(&some, s->first_order, &s->arena));
}

static void find_partners(study *s, double alone, bool *partners)
{
    double enough = 1 - 0.5 / (s->plant->actions.count - 1);
    PHORL_FOR_SPAN (other, s->plant->actions)
        partners[other] = other != s->action &&
                          pow(left_by_regression(s, BLIND_TO_ACTIONS, other) / alone, 2) < enough;
}

static phorl_mover find_mover(study *s, phorl_excitation *found)
{
    found->share = left_by_regression(s, 0, -1);
    if (found->share >= LEAST_SHARE) {
        double by_tree = left_by_tree(s);
        found->share = by_tree < LEAST_SHARE ? by_tree : found->share;
        return by_tree < LEAST_SHARE ? PHORL_MOVES_WITH_STATE : PHORL_MOVES_FREELY;
    }
    if (left_by_regression(s, BLIND_TO_SETPOINTS, -1) >= LEAST_SHARE)
        return PHORL_MOVES_WITH_SETPOINTS;
    double alone = left_by_regression(s, BLIND_TO_ACTIONS | BLIND_TO_SETPOINTS, -1);
    if (alone < LEAST_SHARE)
        return PHORL_MOVES_WITH_STATE;
    find_partners(s, alone, found->partners);
    return PHORL_MOVES_WITH_ACTIONS;
}

static phorl_status measure(study *s, phorl_excitation *found, phorl_error *error)
{
    const phorl_log *log = s->log;
    while (s->lags > 0 && 2 * phorl_count_places(log, log->segments, log->segment_count, s->lags) <
                              phorl_log_transitions(log))
        s->lags--;
    find_ends(s);
    /* Where it differs only between episodes, its own past would explain it away. */
    if (!draw_sample(s)) {
        s->lags = 0;
        draw_sample(s);
    }
    s->levels = PHORL_NEW(&s->arena, phorl_tally, log->width);
    PHORL_CHECK_MEMORY(&s->arena, error);
    for (size_t i = 0; i < s->sample.count; i++)
        for (int column = 0; column < s->plant->elapsed; column++)
            phorl_tally_add(&s->levels[column], phorl_log_row(log, s->sample.rows[i])[column]);
    const phorl_quantity *quantity = &s->plant->quantities[s->action];
    double spread = phorl_tally_sd(&s->levels[s->action]);
    if (spread <=
        LEAST_SPREAD * (quantity->has_range ? quantity->high - quantity->low : s->high - s->low))
        return PHORL_OK;
    PHORL_TRY(tabulate(s, error));
    found->mover = find_mover(s, found);
    found->identifiable = found->mover <= PHORL_MOVES_WITH_SETPOINTS;
    found->spread = found->share * spread;
    PHORL_CHECK_MEMORY(&s->arena, error);
    return PHORL_OK;
}

phorl_status phorl_measure_excitation(const phorl_plant *plant, const phorl_log *log, int action,
                                      phorl_excitation *excitation, phorl_error *error)
{
    study s = {plant, log, action, .lags = LAGS};
    *excitation = (phorl_excitation){.mover = PHORL_MOVES_NEVER};
    phorl_status status = measure(&s, excitation, error);
    phorl_arena_free(&s.arena);
    return status;
}

phorl_status phorl_report_actions(const phorl_fitting *fitting, const phorl_log *log,
                                  json_t *report)
{
    static const char *const movers[] = {"free", "setpoints", "lockstep", "feedback", "constant"};
    const phorl_plant *plant = fitting->model->plant;
    PHORL_FOR_SPAN (action, plant->actions) {
        phorl_excitation found;
        PHORL_TRY(phorl_measure_excitation(plant, log, action, &found, fitting->error));
        json_t *partners = json_array();
        PHORL_FOR_SPAN (other, plant->actions)
            if (found.partners[other])
                json_array_append_new(partners, json_string(plant->quantities[other].name));
        json_object_set_new(
            phorl_json_enter(report, "actions"), plant->quantities[action].name,
            json_pack("{so so sb ss so}", "excitation", phorl_json_number(found.share), "spread",
                      phorl_json_number(found.spread), "identifiable", found.identifiable, "moves",
                      movers[found.mover], "partners", partners));
    }
    return PHORL_OK;
}
