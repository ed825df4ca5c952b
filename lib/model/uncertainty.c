/* What a fitted ensemble's errors say about the noise, and about doubt inside and outside the data.
 */
#include "model/fitting.h"

#include "model/forecaster.h"

#include <math.h>

enum { RUN = 256, MOST_ROWS = 8192 };

typedef struct poll {
    phorl_model *model;
    phorl_forecaster forecaster;
    phorl_track track;
    /* [targets] in units of the model's scale */
    phorl_tally *errors, *network, *residual;
    double *disagreements; /* [MOST_ROWS] */
} poll;

typedef void observation(poll *p, int lane, size_t index);

/* Returns how many rows were asked about. */
static size_t ask(poll *p, const phorl_fitting *fitting, const phorl_segment *pieces, size_t count,
                  observation *observe)
{
    int depth = p->model->depth;
    phorl_runs runs = phorl_cut_runs(fitting->log, pieces, count, depth, RUN, MOST_ROWS - 2 * RUN,
                                     fitting->arena);
    phorl_places places =
        phorl_list_places(fitting->log, runs.at, runs.count, depth, MOST_ROWS, fitting->arena);
    for (size_t tile = 0; tile < phorl_tile_count(places.count); tile++) {
        int lanes = phorl_load_targets(p->model, &p->track, fitting->log, places, tile,
                                       PHORL_LASTING_TARGETS);
        phorl_forecaster_consult(&p->forecaster, phorl_track_at(&p->track, 0, 0));
        for (int lane = 0; lane < lanes; lane++)
            observe(p, lane, tile * PHORL_TILE + (size_t)lane);
    }
    return places.count;
}

static void observe_errors(poll *p, int lane, size_t index)
{
    const phorl_model *model = p->model;
    const phorl_opinion *opinion = &p->forecaster.opinions[index % (size_t)model->members];
    for (int target = 0, at = lane; target < model->targets; target++, at += PHORL_TILE) {
        int column = phorl_target_column(model->plant, target);
        double logged = phorl_track_at(&p->track, column != model->plant->reward, column)[lane];
        double error = (logged - p->forecaster.mean[at]) / model->scale[target];
        model->noise[index * (size_t)model->targets + (size_t)target] = (float)error;
        phorl_tally_add(&p->errors[target], error);
        phorl_tally_add(&p->network[target], opinion->output[at]);
        phorl_tally_add(&p->residual[target], opinion->residual[at] / model->scale[target]);
    }
}

static void observe_disagreement(poll *p, int lane, size_t index)
{
    p->disagreements[index] = p->forecaster.disagreement[lane];
}

/* Far from the data the members differ by what was found to be nonlinear, a tenth of all that the
 * physics missed, and as much as the noise could have hidden. */
static void spread_offsets(const poll *p, int target, phorl_random *random)
{
    const phorl_model *model = p->model;
    double spread = phorl_tally_sd(&p->network[target]) +
                    0.1 * phorl_tally_rms(&p->residual[target]) +
                    3 * phorl_tally_sd(&p->errors[target]) / sqrt(model->noise_count);
    double draws[PHORL_MAX_MEMBERS];
    phorl_tally tally = {0};
    for (int member = 0; member < model->members; member++)
        phorl_tally_add(&tally, draws[member] = phorl_random_normal(random));
    for (int member = 0; member < model->members; member++)
        phorl_member_offsets(model, member)[target] =
            (float)(spread * (draws[member] - tally.mean) / phorl_tally_sd(&tally));
}

phorl_status phorl_measure_uncertainty(const phorl_fitting *fitting)
{
    phorl_model *model = fitting->model;
    const phorl_plant *plant = model->plant;
    const phorl_split *split = &fitting->split;
    phorl_arena *arena = fitting->arena;
    poll p = {model,
              phorl_forecaster_create(model, arena),
              phorl_track_create(plant->width, model->depth, 1, arena),
              PHORL_NEW(arena, phorl_tally, model->targets),
              PHORL_NEW(arena, phorl_tally, model->targets),
              PHORL_NEW(arena, phorl_tally, model->targets),
              PHORL_NEW(arena, double, MOST_ROWS)};
    model->noise = PHORL_NEW_GRID(&model->arena, float, MOST_ROWS, model->targets);
    PHORL_CHECK_MEMORY(&model->arena, fitting->error);
    PHORL_CHECK_MEMORY(arena, fitting->error);
    model->noise_count = (int)ask(&p, fitting, split->train, split->train_count, observe_errors);
    phorl_random random = phorl_random_stream(model->seed, "offsets", 0);
    for (int target = 0; target < model->targets; target++) {
        if (!isfinite(p.errors[target].squares))
            return PHORL_FAIL(fitting->error, "the fit diverged: its errors in '%s' are not finite",
                              plant->quantities[phorl_target_column(plant, target)].name);
        for (int i = 0; i < model->noise_count; i++)
            model->noise[i * model->targets + target] -= (float)p.errors[target].mean;
        spread_offsets(&p, target, &random);
    }
    size_t held = ask(&p, fitting, split->held, split->held_count, observe_disagreement);
    model->threshold = phorl_quantile(p.disagreements, held, 0.99);
    PHORL_CHECK_MEMORY(arena, fitting->error);
    return PHORL_OK;
}
