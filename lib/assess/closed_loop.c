/* The deployed controller, the operator and the best, on the same episodes of a process. */
#include "assess/trial.h"

#include "base/json.h"
#include "base/statistics.h"
#include "base/text.h"
#include "control/actor.h"

#include <gsl/gsl_cdf.h>

typedef enum driver { OPERATOR, POLICY, BEST, DRIVERS } driver;
static const char *const driver_names[] = {"operator", "policy", "best"};

typedef struct record {
    double *returns; /* [episodes] */
    double *lost;    /* [episodes] steps after a trip */
    double *outside; /* [limits] steps */
    double steps, trips, unknown;
} record;

typedef struct contest {
    const phorl_plant *plant, *process;
    phorl_arena arena;
    phorl_error *error;
    phorl_trial trial;
    int episodes;
    int *columns; /* [plant->width] the process's column for each of the plant's */
    phorl_controller *controllers[PHORL_TILE];
    double *observation, *applied, *action;
    phorl_policy *best;
    phorl_actor best_actor;
    record records[DRIVERS];
    double worst_reward;
} contest;

/* By its name, or else by its column in a log, which is how a collected log was read. */
static phorl_status match_column(contest *c, int column)
{
    const phorl_column *wanted = &c->plant->schema.columns[column];
    phorl_suggestion suggestion = {.wrong = wanted->name};
    for (int by_header = 0; by_header < 2; by_header++)
        for (int other = 0; other < c->process->elapsed; other++) {
            const phorl_column *offered = &c->process->schema.columns[other];
            if ((wanted->role == PHORL_COLUMN_ACTION) != (offered->role == PHORL_COLUMN_ACTION))
                continue;
            phorl_suggestion_offer(&suggestion, offered->name);
            c->columns[column] = other;
            if (by_header ? strcasecmp(wanted->header, offered->header) == 0
                          : strcmp(wanted->name, offered->name) == 0)
                return PHORL_OK;
        }
    return PHORL_REFUSE(c->error, "the process '%s' has no %s '%s'%s", c->process->name,
                        wanted->role == PHORL_COLUMN_ACTION ? "action" : "variable", wanted->name,
                        phorl_suggestion_hint(&suggestion));
}

static phorl_status match_plants(contest *c)
{
    const phorl_plant *plant = c->plant;
    double ours = plant->schema.sample_seconds, theirs = c->process->schema.sample_seconds;
    if (ours > 0 && theirs > 0 && fabs(ours - theirs) > 1e-3 * theirs)
        return PHORL_REFUSE(c->error, "the run samples every %g s, but the process every %g s",
                            ours, theirs);
    for (int column = 0; column < plant->elapsed; column++)
        if (!plant->quantities[column].hidden)
            PHORL_TRY(match_column(c, column));
    return PHORL_OK;
}

/* Actions that the plant file does not have stay with the operator. */
static void drive_policy(contest *c, double *seen, record *r)
{
    const phorl_plant *plant = c->plant;
    const int *actions = c->columns + plant->actions.first;
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        if (c->trial.time == 0)
            phorl_controller_reset(c->controllers[lane]);
        for (int i = 0; i < plant->observation_count; i++)
            c->observation[i] = seen[c->columns[plant->observed[i]] * PHORL_TILE + lane];
        for (int i = 0; i < plant->actions.count; i++)
            c->applied[i] = seen[phorl_offset(c->process->width, actions[i], -1) + lane];
        bool known =
            phorl_controller_step(c->controllers[lane], c->observation, c->applied, c->action);
        r->unknown += c->trial.running[lane] && !known;
        for (int i = 0; i < plant->actions.count; i++)
            seen[actions[i] * PHORL_TILE + lane] = c->action[i];
    }
}

static void account(contest *c, const double *const *task, int lane, size_t episode, record *r)
{
    bool trips = task[PHORL_TASK_STOP][lane] > 0;
    r->returns[episode] += task[PHORL_TASK_REWARD][lane];
    r->lost[episode] = trips ? c->process->process->steps - c->trial.time - 1 : 0;
    r->trips += trips;
    r->steps++;
    c->worst_reward = fmin(c->worst_reward, task[PHORL_TASK_REWARD][lane]);
    for (int limit = 0; limit < c->process->limit_count; limit++)
        r->outside[limit] += task[PHORL_TASK_LIMITS + limit][lane] > 0;
}

static phorl_status run_tile(contest *c, driver who, uint64_t seed, size_t tile)
{
    phorl_trial *trial = &c->trial;
    record *r = &c->records[who];
    double *seen = phorl_track_at(&trial->seen, 0, 0);
    phorl_trial_start(trial, seed, tile * PHORL_TILE);
    for (int lane = phorl_tile_lanes((size_t)c->episodes, tile); lane < PHORL_TILE; lane++)
        trial->running[lane] = false;
    while (trial->time < c->process->process->steps) {
        phorl_simulator_operate(&trial->simulator, trial->time, false, seen);
        if (who == POLICY)
            drive_policy(c, seen, r);
        if (who == BEST)
            phorl_actor_act(&c->best_actor, seen);
        const double *const *task = NULL;
        PHORL_TRY(phorl_trial_step(trial, &task, c->error));
        for (int lane = 0; lane < PHORL_TILE; lane++)
            if (trial->running[lane])
                account(c, task, lane, tile * PHORL_TILE + (size_t)lane, r);
        phorl_trial_advance(trial);
    }
    return PHORL_OK;
}

/* The steps that a trip cuts off earn the worst reward that anyone met, so it is never a gain. */
static double return_of(const contest *c, driver who, int episode)
{
    const record *r = &c->records[who];
    return r->returns[episode] + r->lost[episode] * c->worst_reward;
}

static json_t *interval(const phorl_tally *tally, double unit)
{
    double reach =
        gsl_cdf_tdist_Pinv(0.95, tally->count - 1) * phorl_tally_sd(tally) / sqrt(tally->count);
    return json_pack("{sososo}", "estimate", phorl_json_number(tally->mean / unit), "low",
                     phorl_json_number((tally->mean - reach) / unit), "high",
                     phorl_json_number((tally->mean + reach) / unit));
}

/* Gives the gain over the operator, episode by episode. */
static phorl_tally report_driver(const contest *c, driver who, json_t *report)
{
    const record *r = &c->records[who];
    phorl_tally returns = {0}, gains = {0};
    for (int episode = 0; episode < c->episodes; episode++) {
        phorl_tally_add(&returns, return_of(c, who, episode));
        phorl_tally_add(&gains, return_of(c, who, episode) - return_of(c, OPERATOR, episode));
    }
    json_t *entry = phorl_json_enter(report, driver_names[who]);
    json_object_set_new(entry, "return", interval(&returns, 1));
    phorl_json_set(entry, "trips", r->trips / c->episodes);
    if (who == POLICY)
        phorl_json_set(entry, "unknown", r->unknown / r->steps);
    for (int limit = 0; limit < c->process->limit_count; limit++)
        phorl_json_set(phorl_json_enter(entry, "violations"), c->process->limit_names[limit],
                       r->outside[limit] / r->steps);
    return gains;
}

static void write_report(const contest *c, json_t *report)
{
    int steps = c->process->process->steps;
    json_object_update_new(report, json_pack("{ss si si}", "process", c->process->name, "episodes",
                                             c->episodes, "steps", steps));
    report_driver(c, OPERATOR, report);
    phorl_tally gain = report_driver(c, POLICY, report);
    double attainable = c->best ? report_driver(c, BEST, report).mean : 0;
    json_object_set_new(report, "gain", interval(&gain, steps));
    phorl_json_set(report, "score", attainable > 0 ? gain.mean / attainable : NAN);
}

static phorl_status equip(contest *c, const phorl_model *model, const phorl_policy *policy,
                          const phorl_options *options)
{
    phorl_arena *arena = &c->arena;
    phorl_substeps substeps;
    PHORL_TRY(phorl_simulator_calibrate(c->process, &substeps, c->error));
    PHORL_TRY(phorl_check_trainable(c->process, c->error));
    c->columns = PHORL_NEW(arena, int, c->plant->width);
    c->observation = PHORL_NEW(arena, double, c->plant->observation_count);
    c->applied = PHORL_NEW(arena, double, c->plant->actions.count);
    c->action = PHORL_NEW(arena, double, c->plant->actions.count);
    for (record *r = c->records; r < c->records + DRIVERS; r++)
        *r = (record){PHORL_NEW(arena, double, c->episodes), PHORL_NEW(arena, double, c->episodes),
                      .outside = PHORL_NEW(arena, double, c->process->limit_count)};
    PHORL_CHECK_MEMORY(arena, c->error);
    PHORL_TRY(match_plants(c));
    for (int lane = 0; lane < PHORL_TILE; lane++)
        PHORL_TRY(phorl_controller_open(model, policy, &c->controllers[lane], c->error));
    if (c->process->evaluate.best_steps > 0) {
        PHORL_TRY(phorl_find_best(c->process, options, &c->best, c->error));
        c->best_actor = phorl_actor_create(c->best, arena);
    }
    c->trial = phorl_trial_create(c->process, substeps, c->best ? c->best->depth : 0, arena);
    PHORL_CHECK_MEMORY(arena, c->error);
    return PHORL_OK;
}

static phorl_status compete(contest *c, uint64_t seed, json_t *report)
{
    for (driver who = OPERATOR; who <= (c->best ? BEST : POLICY); who++)
        for (size_t tile = 0; tile < phorl_tile_count((size_t)c->episodes); tile++)
            PHORL_TRY(run_tile(c, who, seed, tile));
    write_report(c, report);
    return PHORL_OK;
}

phorl_status phorl_assess_closed_loop(const phorl_model *model, const phorl_policy *policy,
                                      const phorl_plant *process, const phorl_options *options,
                                      json_t *report, phorl_error *error)
{
    contest c = {model->plant, process, .error = error, .episodes = process->evaluate.episodes};
    phorl_status status = equip(&c, model, policy, options);
    if (status == PHORL_OK)
        status = compete(&c, options->seed, report);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        phorl_controller_free(c.controllers[lane]);
    phorl_policy_destroy(c.best);
    phorl_arena_free(&c.arena);
    return status;
}
