/* Chooses how many past samples the residual sees, by the held-out error of linear fits. They are
 * instant, and a dead time or a lag shows in them whatever else is nonlinear. */
#include "model/fitting.h"

#include <math.h>

enum { LONGEST_STATES = 8, LONGEST_MOVES = 32, MAX_FEATURES = 600, MAX_ROWS = 16384 };

static const int lengths[] = {0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, LONGEST_MOVES};

typedef struct search {
    const phorl_model *trial; /* with the longest history */
    phorl_gram train;         /* the training rows that have all of that history */
    phorl_gram rest;          /* the held-out rows, and the first rows of every episode */
    phorl_regression regression;
} search;

static bool within(const phorl_plant *plant, const phorl_feature *feature, phorl_history history)
{
    int lag = -PHORL_MIN(feature->shift, feature->minus_shift);
    return lag <= (feature->column < plant->states.count ? history.states : history.moves);
}

/* The training rows count too, by generalised cross-validation, which steadies a short log's
 * choice. */
static double error_of(const search *s, int target)
{
    int first = s->trial->features.count;
    double train = phorl_gram_rows(&s->train), rest = phorl_gram_rows(&s->rest);
    double optimism = pow(1 - fmin(s->regression.count / train, 0.9), 2);
    return (train * phorl_regression_error(&s->regression, &s->train, first, target) / optimism +
            rest * phorl_regression_error(&s->regression, &s->rest, first, target)) /
           (train + rest);
}

static void regress(search *s, phorl_history history, const phorl_gram *gram)
{
    const phorl_features *features = &s->trial->features;
    s->regression.count = 0;
    phorl_regression_choose(&s->regression, s->train.order - 1, 0);
    for (int i = 0; i < features->count; i++)
        if (within(s->trial->plant, &features->at[i], history))
            phorl_regression_choose(&s->regression, i, 1e-6 * phorl_gram_rows(&s->train));
    phorl_regression_solve(&s->regression, gram, features->count, s->trial->targets);
}

/* The sum over the targets of the logarithm of the held-out error. */
static double score(search *s, phorl_history history)
{
    regress(s, history, &s->train);
    double sum = 0;
    for (int target = 0; target < s->trial->targets; target++) {
        /* An error of a hundredth of a step is not worth a longer history. */
        double floor = 0.01 * s->trial->typical[target] / s->trial->scale[target];
        sum += log(error_of(s, target) + floor * floor);
    }
    return sum;
}

/* A longer history must win by more than chance would let it. */
double phorl_history_margin(const phorl_model *model, double rows)
{
    return sqrt(model->targets) * (0.015 + 8 / rows);
}

static void tune(search *s, phorl_history *history, int *length, int longest)
{
    double margin = phorl_history_margin(s->trial, phorl_gram_rows(&s->train));
    double best = INFINITY;
    int chosen = 0;
    for (int i = 0; i < PHORL_COUNT(lengths) && lengths[i] <= longest; i++) {
        *length = lengths[i];
        double value = score(s, *history);
        if (value < best - margin) {
            best = value;
            chosen = lengths[i];
        }
    }
    *length = chosen;
}

/* An episode's first rows often show the plant where nothing else does. They are learned from,
 * with their made-up history, if that costs the other rows little. Spoils the rest's sums. */
static bool first_rows_fit(search *s, phorl_history history)
{
    int first = s->trial->features.count, targets = s->trial->targets;
    double without[PHORL_MAX_VARIABLES];
    regress(s, history, &s->train);
    for (int target = 0; target < targets; target++)
        without[target] = phorl_regression_error(&s->regression, &s->train, first, target);
    for (int i = 0; i < s->train.order * s->train.order; i++)
        s->rest.sums[i] += s->train.sums[i];
    regress(s, history, &s->rest);
    for (int target = 0; target < targets; target++)
        if (phorl_regression_error(&s->regression, &s->train, first, target) >
            1.2 * without[target])
            return false;
    return true;
}

phorl_history phorl_longest_history(const phorl_fitting *fitting)
{
    const phorl_plant *plant = fitting->model->plant;
    const phorl_split *split = &fitting->split;
    size_t train = phorl_count_places(fitting->log, split->train, split->train_count, plant->depth);
    size_t held = phorl_count_places(fitting->log, split->held, split->held_count, plant->depth);
    phorl_history longest = {0};
    for (int i = 1; i < PHORL_COUNT(lengths); i++) {
        phorl_history longer = {PHORL_MIN(lengths[i], LONGEST_STATES), lengths[i], 0};
        phorl_features counted = {0};
        phorl_features_add_history(&counted, plant, longer);
        if (counted.count > MAX_FEATURES || 4 * (size_t)counted.count > train ||
            phorl_count_places(fitting->log, split->train, split->train_count, lengths[i]) <
                0.7 * train ||
            phorl_count_places(fitting->log, split->held, split->held_count, lengths[i]) <
                0.5 * held)
            break;
        longest = longer;
    }
    return longest;
}

static phorl_status gram_of(const phorl_fitting *fitting, phorl_model *trial, phorl_places places,
                            phorl_gram *gram)
{
    phorl_examples examples;
    PHORL_TRY(phorl_gather_examples(fitting, trial, 0, places, PHORL_STEP_TARGETS, &trial->arena,
                                    &examples));
    *gram = phorl_gram_create(&examples, NULL, examples.count, &trial->arena);
    return PHORL_OK;
}

/* A history is judged as it will be used: on an episode's first rows too, where it is made up. */
static phorl_status sum_rows(const phorl_fitting *fitting, phorl_model *trial, search *s)
{
    const phorl_split *split = &fitting->split;
    int depth = trial->plant->depth;
    phorl_places train = phorl_list_places(fitting->log, split->train, split->train_count, depth,
                                           MAX_ROWS, &trial->arena);
    phorl_places held = phorl_list_places(fitting->log, split->held, split->held_count, depth,
                                          MAX_ROWS / 4, &trial->arena);
    phorl_places rest = {0, PHORL_NEW(&trial->arena, phorl_place, train.count + held.count)},
                 deep = {0, train.at};
    PHORL_CHECK_MEMORY(&trial->arena, fitting->error);
    for (size_t i = 0; i < train.count + held.count; i++) {
        phorl_place place = i < train.count ? train.at[i] : held.at[i - train.count];
        phorl_places *to =
            i < train.count && place.row >= place.first + (size_t)trial->depth ? &deep : &rest;
        to->at[to->count++] = place;
    }
    PHORL_TRY(gram_of(fitting, trial, deep, &s->train));
    return gram_of(fitting, trial, rest, &s->rest);
}

static phorl_status search_with(phorl_fitting *fitting, phorl_model *trial, phorl_history *history)
{
    phorl_history longest = phorl_longest_history(fitting);
    search s = {.trial = trial};
    PHORL_TRY(phorl_model_shape(trial, longest, fitting->error));
    PHORL_TRY(phorl_standardise(fitting, trial));
    PHORL_TRY(sum_rows(fitting, trial, &s));
    s.regression = phorl_regression_create(s.train.order, trial->targets, &trial->arena);
    PHORL_CHECK_MEMORY(&trial->arena, fitting->error);
    *history = (phorl_history){0};
    for (int pass = 0; pass < 2; pass++) {
        tune(&s, history, &history->moves, longest.moves);
        tune(&s, history, &history->states, longest.states);
    }
    fitting->pads_history = first_rows_fit(&s, *history);
    return PHORL_OK;
}

phorl_status phorl_choose_history(phorl_fitting *fitting, phorl_history *history)
{
    const phorl_model_settings *settings = &fitting->model->plant->model;
    if (settings->history != PHORL_AUTO || settings->epochs != PHORL_AUTO) {
        int length = PHORL_MAX(settings->history, 0);
        *history = (phorl_history){length, length, 0};
        return PHORL_OK;
    }
    phorl_model trial = *fitting->model;
    trial.arena = (phorl_arena){0};
    phorl_status status = search_with(fitting, &trial, history);
    phorl_arena_free(&trial.arena);
    return status;
}
