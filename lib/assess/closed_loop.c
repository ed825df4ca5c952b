/* The deployed controller, the operator and the best, on the same episodes of a process. */
#include "assess/scorecard.h"

#include "base/parallel.h"
#include "base/text.h"
#include "control/actor.h"

#include <math.h>

typedef struct contest {
    const phorl_plant *plant, *process;
    phorl_arena arena;
    phorl_error *error;
    phorl_trial trial;
    int episodes, workers;
    int *columns; /* [plant->width] the process's column for each of the plant's */
    phorl_controller *controllers[PHORL_TILE];
    bool known[PHORL_TILE];
    phorl_policy *best;
    phorl_actor best_actor;
    phorl_scorecard card;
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
static void drive_lane(void *context, size_t lane, int worker)
{
    (void)worker;
    contest *c = context;
    if (c->trial.running[lane])
        c->known[lane] =
            phorl_controller_drive(c->controllers[lane], c->trial.time == 0, c->columns,
                                   c->process->width, phorl_track_at(&c->trial.seen, 0, 0) + lane);
}

static void drive_policy(contest *c)
{
    phorl_parallel_for(c->workers, PHORL_TILE, drive_lane, c);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        c->card.records[PHORL_BY_POLICY].unknown += c->trial.running[lane] && !c->known[lane];
}

static phorl_status run_tile(contest *c, phorl_driver who, uint64_t seed, size_t tile)
{
    phorl_trial *trial = &c->trial;
    double *seen = phorl_track_at(&trial->seen, 0, 0);
    phorl_trial_start(trial, seed, tile * PHORL_TILE);
    for (int lane = phorl_tile_lanes((size_t)c->episodes, tile); lane < PHORL_TILE; lane++)
        trial->running[lane] = false;
    while (trial->time < c->process->process->steps) {
        phorl_simulator_operate(&trial->simulator, trial->time, who == PHORL_BY_LOGGED, seen);
        if (who == PHORL_BY_POLICY)
            drive_policy(c);
        if (who == PHORL_BY_BEST)
            phorl_actor_act(&c->best_actor, seen);
        const double *const *task = NULL;
        PHORL_TRY(phorl_trial_step(trial, &task, c->error));
        phorl_scorecard_enter(&c->card, who, trial, task, tile * PHORL_TILE);
        phorl_trial_advance(trial);
    }
    return PHORL_OK;
}

static phorl_status equip(contest *c, const phorl_model *model, const phorl_policy *policy,
                          const phorl_options *options)
{
    phorl_arena *arena = &c->arena;
    phorl_substeps substeps;
    PHORL_TRY(phorl_simulator_calibrate(c->process, &substeps, c->error));
    PHORL_TRY(phorl_check_trainable(c->process, c->error));
    c->columns = PHORL_NEW(arena, int, c->plant->width);
    c->workers = phorl_worker_count(options->threads, (size_t)PHORL_MIN(c->episodes, PHORL_TILE));
    c->card = phorl_scorecard_create(c->process, arena);
    PHORL_CHECK_MEMORY(arena, c->error);
    PHORL_TRY(match_plants(c));
    for (int lane = 0; lane < PHORL_MIN(c->episodes, PHORL_TILE); lane++)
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
    for (phorl_driver who = 0; who <= (c->best ? PHORL_BY_BEST : PHORL_BY_POLICY); who++)
        for (size_t tile = 0; tile < phorl_tile_count((size_t)c->episodes); tile++)
            PHORL_TRY(run_tile(c, who, seed, tile));
    phorl_scorecard_report(&c->card, report);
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
