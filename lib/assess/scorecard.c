#include "assess/scorecard.h"

#include "base/json.h"

#include <gsl/gsl_cdf.h>

static const char *const driver_names[] = {"logged", "operator", "policy", "best"};

phorl_scorecard phorl_scorecard_create(const phorl_plant *process, phorl_arena *arena)
{
    phorl_scorecard card = {process, .targets = phorl_targets_create(process, arena)};
    for (phorl_record *r = card.records; r < card.records + PHORL_DRIVERS; r++)
        *r = (phorl_record){
            .returns = PHORL_NEW(arena, double, process->evaluate.episodes),
            .lost = PHORL_NEW(arena, double, process->evaluate.episodes),
            .errors = PHORL_NEW(arena, phorl_tally, process->states.count),
            .retreats = PHORL_NEW(arena, double, process->states.count),
            .excesses = PHORL_NEW(arena, phorl_tally, process->limit_count),
            .travel = PHORL_NEW(arena, double, process->actions.count),
        };
    return card;
}

static void enter_motion(const phorl_scorecard *card, const double *now, int lane, phorl_record *r)
{
    const phorl_plant *process = card->process;
    ptrdiff_t row = phorl_offset(process->width, 0, 1);
    PHORL_FOR_SPAN (state, process->states) {
        int at = state * PHORL_TILE + lane;
        double target = card->targets.values[at], next = now[at + row];
        if (isnan(target))
            continue;
        phorl_tally_add(&r->errors[state], next - target);
        r->retreats[state] += next != target && (next - now[at]) * (target - now[at]) < 0;
    }
    for (int action = 0; action < process->actions.count; action++) {
        int at = (process->actions.first + action) * PHORL_TILE + lane;
        r->travel[action] += fabs(now[at] - now[at - row]);
    }
}

void phorl_scorecard_enter(phorl_scorecard *card, phorl_driver who, const phorl_trial *trial,
                           const double *const *task, size_t first_episode)
{
    phorl_record *r = &card->records[who];
    const double *now = phorl_track_at(&trial->truth, 0, 0);
    int left = card->process->process->steps - trial->time - 1;
    phorl_targets_find(&card->targets, now, trial->running);
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        if (!trial->running[lane])
            continue;
        bool trips = task[PHORL_TASK_STOP][lane] > 0;
        r->returns[first_episode + (size_t)lane] += task[PHORL_TASK_REWARD][lane];
        r->lost[first_episode + (size_t)lane] = trips ? left : 0;
        r->trips += trips;
        r->steps++;
        card->worst_reward = fmin(card->worst_reward, task[PHORL_TASK_REWARD][lane]);
        for (int limit = 0; limit < card->process->limit_count; limit++)
            if (task[PHORL_TASK_LIMITS + limit][lane] > 0)
                phorl_tally_add(&r->excesses[limit], task[PHORL_TASK_LIMITS + limit][lane]);
        enter_motion(card, now, lane, r);
    }
}

/* The steps that a trip cuts off earn the worst reward that anyone met, so it is never a gain. */
static double return_of(const phorl_scorecard *card, phorl_driver who, int episode)
{
    const phorl_record *r = &card->records[who];
    return r->returns[episode] + r->lost[episode] * card->worst_reward;
}

/* A weighted sum of the drivers' returns, episode by episode, so that shared luck cancels. */
static phorl_tally contrast(const phorl_scorecard *card, const double *weights)
{
    phorl_tally sums = {0};
    for (int episode = 0; episode < card->process->evaluate.episodes; episode++) {
        double sum = 0;
        for (phorl_driver who = 0; who < PHORL_DRIVERS; who++)
            sum += weights[who] * return_of(card, who, episode);
        phorl_tally_add(&sums, sum);
    }
    return sums;
}

static phorl_tally gain_of(const phorl_scorecard *card, phorl_driver who, phorl_driver over)
{
    double weights[PHORL_DRIVERS] = {0};
    weights[who] = 1;
    weights[over] = -1;
    return contrast(card, weights);
}

/* Half of the mean's 90% interval. */
static double reach_of(phorl_tally tally)
{
    return gsl_cdf_tdist_Pinv(0.95, tally.count - 1) * phorl_tally_sd(&tally) / sqrt(tally.count);
}

static void set_ends(json_t *interval, double middle, double reach)
{
    phorl_json_set(interval, "low", middle - reach);
    phorl_json_set(interval, "high", middle + reach);
}

static void report_mean(json_t *interval, phorl_tally tally, double unit)
{
    phorl_json_set(interval, "estimate", tally.mean / unit);
    set_ends(interval, tally.mean / unit, reach_of(tally) / unit);
}

/* The interval is the delta method's, which says nothing unless the best surely gains. */
static void report_score(const phorl_scorecard *card, json_t *report)
{
    phorl_tally attainable = gain_of(card, PHORL_BY_BEST, PHORL_BY_OPERATOR);
    bool exists = card->records[PHORL_BY_BEST].steps > 0 && attainable.mean > 0;
    double score =
        exists ? gain_of(card, PHORL_BY_POLICY, PHORL_BY_OPERATOR).mean / attainable.mean : NAN;
    double weights[PHORL_DRIVERS] = {
        [PHORL_BY_OPERATOR] = score - 1, [PHORL_BY_POLICY] = 1, [PHORL_BY_BEST] = -score};
    double reach = reach_of(contrast(card, weights)) / attainable.mean;
    phorl_json_set(report, "score", score);
    set_ends(phorl_json_enter(report, "score_interval"), score,
             attainable.mean > reach_of(attainable) ? reach : NAN);
}

static void report_returns(const phorl_scorecard *card, phorl_driver who, json_t *entry)
{
    phorl_tally returns = {0};
    json_t *each = json_array();
    for (int episode = 0; episode < card->process->evaluate.episodes; episode++) {
        phorl_tally_add(&returns, return_of(card, who, episode));
        json_array_append_new(each, phorl_json_number(return_of(card, who, episode)));
    }
    report_mean(phorl_json_enter(entry, "return"), returns, 1);
    json_object_set_new(entry, "returns", each);
}

static void report_tracking(const phorl_scorecard *card, const phorl_record *r, json_t *entry)
{
    PHORL_FOR_SPAN (state, card->process->states) {
        if (!phorl_is_tracked(&card->targets, state))
            continue;
        const phorl_tally *errors = &r->errors[state];
        json_t *tracking = phorl_json_enter(phorl_json_enter(entry, "tracking"),
                                            card->process->quantities[state].name);
        phorl_json_set(tracking, "rmse", errors->count > 0 ? phorl_tally_rms(errors) : NAN);
        phorl_json_set(tracking, "direction", 1 - r->retreats[state] / errors->count);
    }
}

static void report_limits(const phorl_plant *process, const phorl_record *r, json_t *entry)
{
    for (int limit = 0; limit < process->limit_count; limit++) {
        const phorl_tally *outside = &r->excesses[limit];
        const char *name = process->limit_names[limit];
        phorl_json_set(phorl_json_enter(entry, "violations"), name, outside->count / r->steps);
        json_t *excess = phorl_json_enter(phorl_json_enter(entry, "excess"), name);
        phorl_json_set(excess, "mean", outside->mean);
        phorl_json_set(excess, "worst", outside->high);
    }
}

static void report_driver(const phorl_scorecard *card, phorl_driver who, json_t *entry)
{
    const phorl_plant *process = card->process;
    const phorl_record *r = &card->records[who];
    report_returns(card, who, entry);
    phorl_json_set(entry, "trips", r->trips / process->evaluate.episodes);
    if (who == PHORL_BY_POLICY)
        phorl_json_set(entry, "unknown", r->unknown / r->steps);
    report_tracking(card, r, entry);
    report_limits(process, r, entry);
    PHORL_FOR_SPAN (column, process->actions)
        phorl_json_set(phorl_json_enter(entry, "travel"), process->quantities[column].name,
                       r->travel[column - process->actions.first] / r->steps);
}

void phorl_scorecard_report(const phorl_scorecard *card, json_t *report)
{
    const phorl_plant *process = card->process;
    int steps = process->process->steps;
    json_object_update_new(report, json_pack("{ss si si}", "process", process->name, "episodes",
                                             process->evaluate.episodes, "steps", steps));
    for (phorl_driver who = 0; who < PHORL_DRIVERS; who++)
        if (card->records[who].steps > 0)
            report_driver(card, who, phorl_json_enter(report, driver_names[who]));
    report_mean(phorl_json_enter(report, "gain"), gain_of(card, PHORL_BY_POLICY, PHORL_BY_OPERATOR),
                steps);
    report_mean(phorl_json_enter(report, "gain_over_logged"),
                gain_of(card, PHORL_BY_POLICY, PHORL_BY_LOGGED), steps);
    report_score(card, report);
}
