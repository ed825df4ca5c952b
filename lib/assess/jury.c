#include "assess/evidence.h"

#include "base/parallel.h"
#include "base/progress.h"
#include "control/planner.h"

#include <gsl/gsl_cdf.h>

enum { JURORS = 10, MOST_PANELS = JURORS / 2 };

typedef enum driver { LOGGED, POLICY, CLONE, IMITATION, DRIVERS } driver;

typedef struct jury {
    const phorl_inquiry *inquiry;
    phorl_case hearing;
    int count;
    phorl_model *panels[MOST_PANELS]; /* ensembles, whose members are the jurors */
    phorl_record (*records)[DRIVERS]; /* [count] */
    bool *held;                       /* [units] */
    bool *failed;                     /* [count] */
} jury;

/* A planner is heard as it is deployed, and so on only as many steps as there is time for. */
static size_t affordable_steps(const phorl_inquiry *q)
{
    static const double most_work = 1.2e9, fewest = 80;
    return q->policy->strategy
               ? (size_t)fmax(most_work / phorl_planner_work(q->model, q->policy), fewest)
               : SIZE_MAX;
}

/* The pilots keep to the model that they were trained on. False if memory runs out. */
static bool open_pilots(const jury *j, phorl_controller **pilots)
{
    const phorl_inquiry *q = j->inquiry;
    for (size_t i = 0; q->policy->strategy && i < PHORL_MIN(j->hearing.windows.count, PHORL_TILE);
         i++)
        if (phorl_controller_open(q->model, q->policy, &pilots[i], NULL) != PHORL_OK)
            return false;
    return true;
}

static void hear_juror(void *context, size_t juror, int worker)
{
    (void)worker;
    const jury *j = context;
    const phorl_inquiry *q = j->inquiry;
    phorl_controller *pilots[PHORL_TILE] = {0};
    const phorl_conduct drivers[DRIVERS] = {
        [POLICY] = {q->policy, .pilots = q->policy->strategy ? pilots : NULL},
        [CLONE] = {.policy = q->clone},
        [IMITATION] = {.policy = q->clone, .imitates = true}};
    int members = q->model->members;
    phorl_arena arena = {0};
    phorl_replayer replayer =
        phorl_replayer_create(&j->hearing, j->panels[(int)juror / members], (int)juror % members,
                              PHORL_MAX(q->policy->depth, q->clone->depth), &arena);
    phorl_actor actors[] = {phorl_actor_create(q->policy, &arena),
                            phorl_actor_create(q->clone, &arena)};
    j->failed[juror] = arena.failed || !open_pilots(j, pilots);
    for (size_t tile = 0; tile < phorl_tile_count(j->hearing.windows.count) && !j->failed[juror];
         tile++) {
        phorl_replayer_load(&replayer, tile);
        for (driver who = LOGGED; who < DRIVERS; who++)
            phorl_replay(&replayer, &drivers[who], &actors[who > POLICY], &j->records[juror][who]);
    }
    for (int lane = 0; lane < PHORL_TILE; lane++)
        phorl_controller_free(pilots[lane]);
    phorl_arena_free(&arena);
}

static double difference(const jury *j, int juror, driver who, driver other, size_t unit)
{
    return j->records[juror][who].rewards[unit] - j->records[juror][other].rewards[unit];
}

/* The interval has three parts: how the jurors differ, how the units differ, and an allowance for
 * the errors that all jurors share, which grows with the time spent outside the data and as the log
 * shrinks. */
static phorl_gain compare(const jury *j, driver who, driver other, bool held_only, double allowance)
{
    const double *steps = j->records[0][LOGGED].steps;
    double total = 0, units = 0, squares = 0;
    for (size_t unit = 0; unit < j->hearing.units; unit++) {
        total += !held_only || j->held[unit] ? steps[unit] : 0;
        units += (!held_only || j->held[unit]) && steps[unit] > 0;
    }
    phorl_tally gains = {0};
    for (int juror = 0; juror < j->count; juror++) {
        double sum = 0;
        for (size_t unit = 0; unit < j->hearing.units; unit++)
            sum += !held_only || j->held[unit] ? difference(j, juror, who, other, unit) : 0;
        phorl_tally_add(&gains, sum / total);
    }
    for (size_t unit = 0; unit < j->hearing.units; unit++) {
        double surplus = -gains.mean * steps[unit];
        for (int juror = 0; juror < j->count; juror++)
            surplus += difference(j, juror, who, other, unit) / j->count;
        squares += !held_only || j->held[unit] ? surplus * surplus : 0;
    }
    double by_jurors =
        gsl_cdf_tdist_Pinv(0.95, j->count - 1) * phorl_tally_sd(&gains) * sqrt(1 + 1.0 / j->count);
    double by_units = units > 1 ? gsl_cdf_tdist_Pinv(0.95, units - 1) *
                                      sqrt(squares * units / (units - 1)) / total
                                : INFINITY;
    double reach = hypot(hypot(by_jurors, by_units), allowance * gains.mean);
    return (phorl_gain){gains.mean, gains.mean - reach, gains.mean + reach};
}

static void sum_up(const jury *j, phorl_findings *found)
{
    const phorl_plant *plant = j->inquiry->model->plant;
    double steps = 0, windows = (double)j->hearing.windows.count;
    for (size_t unit = 0; unit < j->hearing.units; unit++) {
        steps += j->records[0][LOGGED].steps[unit];
        found->logged_reward += j->records[0][LOGGED].rewards[unit];
    }
    found->logged_reward /= steps;
    for (int juror = 0; juror < j->count; juror++) {
        const phorl_record *ours = &j->records[juror][POLICY], *logged = &j->records[juror][LOGGED];
        found->unknown += ours->unknown / (steps * j->count);
        found->trips += ours->trips / (windows * j->count);
        found->logged_trips += logged->trips / (windows * j->count);
        for (int limit = 0; limit < plant->limit_count; limit++) {
            found->violations[limit] += ours->violations[limit] / (steps * j->count);
            found->unavoidable[limit] += ours->inherited[limit] / (steps * j->count);
            found->logged_violations[limit] += logged->violations[limit] / (steps * j->count);
        }
    }
    double allowance = hypot(0.05 + 0.4 * found->unknown,
                             5 / sqrt((double)phorl_log_transitions(j->inquiry->log)));
    found->over_log = compare(j, POLICY, LOGGED, false, allowance);
    found->over_clone = compare(j, POLICY, CLONE, false, allowance);
    /* The log is not replayed, so the model's errors cost the policy alone. The clone pays for them
     * too, and without its noise the logged operation should earn no less. */
    if (j->inquiry->policy != j->inquiry->clone)
        found->over_log.high = fmax(found->over_log.high, found->over_clone.high);
    /* A clone keeps a little of the noise, so a sliver of what it wins is still there to be won. */
    double sliver = 0.05 * fabs(found->over_log.estimate - found->over_clone.estimate);
    found->over_clone.low -= j->inquiry->policy != j->inquiry->clone ? sliver : 0;
    found->held_out = compare(j, POLICY, LOGGED, true, allowance);
    found->misfit = compare(j, IMITATION, LOGGED, false, 0);
}

/* A unit counts as held out if its middle row is. */
static phorl_status mark_held_units(jury *j)
{
    const phorl_inquiry *q = j->inquiry;
    phorl_split split;
    PHORL_TRY(phorl_log_split(q->log, q->model->plant->model.held_out, q->model->seed, q->arena,
                              &split, q->error));
    size_t parts = (size_t)j->hearing.parts, piece = 0;
    for (size_t unit = 0; unit < j->hearing.units; unit++) {
        phorl_segment window = j->hearing.windows.at[unit / parts];
        size_t middle = window.first + (window.rows - 1) * (2 * (unit % parts) + 1) / (2 * parts);
        while (piece + 1 < split.held_count && split.held[piece + 1].first <= middle)
            piece++;
        j->held[unit] = middle >= split.held[piece].first &&
                        middle + 1 < split.held[piece].first + split.held[piece].rows;
    }
    return PHORL_OK;
}

static phorl_status deliberate(jury *j, phorl_findings *found)
{
    const phorl_inquiry *q = j->inquiry;
    const phorl_plant *plant = q->model->plant;
    phorl_options reseeded = *q->options;
    reseeded.notice = NULL;
    for (int panel = 0; j->count < JURORS; panel++, j->count += q->model->members) {
        reseeded.seed = phorl_random_stream(q->options->seed, "jury", (uint64_t)panel).state;
        PHORL_TRY(phorl_model_refit(q->model, q->log, &reseeded, &j->panels[panel], q->error));
    }
    PHORL_TRY(phorl_report_progress(q->options, "judging", 0, q->error));
    j->hearing = phorl_case_create(q->model, q->log, affordable_steps(q), q->arena);
    j->records = phorl_arena_take(q->arena, (size_t)j->count, sizeof *j->records);
    j->held = PHORL_NEW(q->arena, bool, j->hearing.units);
    j->failed = PHORL_NEW(q->arena, bool, j->count);
    *found =
        (phorl_findings){j->count, .violations = PHORL_NEW(q->arena, double, plant->limit_count),
                         .unavoidable = PHORL_NEW(q->arena, double, plant->limit_count),
                         .logged_violations = PHORL_NEW(q->arena, double, plant->limit_count)};
    for (int i = 0; i < j->count * DRIVERS && !q->arena->failed; i++)
        j->records[i / DRIVERS][i % DRIVERS] = phorl_record_create(&j->hearing, plant, q->arena);
    PHORL_CHECK_MEMORY(q->arena, q->error);
    PHORL_TRY(mark_held_units(j));
    phorl_parallel_for(phorl_worker_count(q->options->threads, (size_t)j->count), (size_t)j->count,
                       hear_juror, j);
    for (int juror = 0; juror < j->count; juror++)
        if (j->failed[juror])
            return PHORL_OUT_OF_MEMORY(q->error);
    sum_up(j, found);
    return PHORL_OK;
}

phorl_status phorl_hear_jury(const phorl_inquiry *inquiry, phorl_findings *findings)
{
    jury j = {.inquiry = inquiry};
    phorl_status status = deliberate(&j, findings);
    for (int panel = 0; panel < MOST_PANELS; panel++)
        phorl_model_destroy(j.panels[panel]);
    return status;
}
