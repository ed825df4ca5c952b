/* From a log's transitions to the scaled rows that the residual is fitted to. */
#include "model/fitting.h"

#include "base/parallel.h"
#include "nn/gaussian.h"
#include "plant/physics.h"

#include <math.h>

typedef struct gatherer {
    phorl_stepper stepper;
    phorl_track track;
    double *physics; /* [states][PHORL_TILE] */
    float *tile;     /* [features + targets][PHORL_TILE] */
} gatherer;

typedef struct gathering {
    const phorl_model *model;
    const phorl_log *log;
    phorl_places places;
    phorl_targets targets;
    phorl_examples *examples;
    gatherer *gatherers;
} gathering;

/* A bootstrap of blocks. Sensor noise cancels between neighbouring transitions, and drift does not:
 * drawing single rows would overstate the doubt from the first, and understate the second's. */
void phorl_draw_sample(const phorl_model *model, int member, uint32_t *sample, size_t count)
{
    phorl_random random = phorl_random_stream(model->seed, "bootstrap", (uint64_t)member);
    size_t block = PHORL_MIN(count / 64 + 1, 64), first = 0;
    for (size_t i = 0; i < count; i++) {
        first = i % block == 0 ? phorl_random_below(&random, count) : first;
        sample[i] = (uint32_t)((first + i % block) % count);
    }
}

int phorl_load_targets(const phorl_model *model, const phorl_track *track, const phorl_log *log,
                       phorl_places places, size_t tile, phorl_targets targets)
{
    phorl_log estimates = phorl_estimates_of(log);
    int lanes = phorl_load_tile(track, &estimates, places, tile, 1);
    for (int lane = 0; lane < lanes && log->estimates; lane++) {
        size_t next = places.at[tile * PHORL_TILE + (size_t)lane].row + 1;
        size_t at = targets == PHORL_LASTING_TARGETS ? next : next - 1;
        for (int m = 0; m < phorl_measured_count(model->plant); m++) {
            int state = model->plant->observed[m];
            double error = phorl_log_row(log, at)[state] - phorl_log_row(&estimates, at)[state];
            phorl_track_at(track, 1, state)[lane] =
                phorl_log_row(log, next)[state] - model->sensing[m].slope * error;
        }
    }
    return lanes;
}

static void read_targets(const phorl_model *model, const gatherer *own, float *tile)
{
    const phorl_plant *plant = model->plant;
    for (int target = 0; target < model->targets; target++, tile += PHORL_TILE) {
        int column = phorl_target_column(plant, target);
        bool state = column != plant->reward;
        const double *logged = phorl_track_at(&own->track, state, column);
        double centre = model->centre[target], gain = 1 / model->scale[target];
        for (int lane = 0; lane < PHORL_TILE; lane++) {
            double physics = state ? own->physics[column * PHORL_TILE + lane] : 0;
            tile[lane] = (float)((logged[lane] - physics - centre) * gain);
        }
    }
}

static void gather_tile(void *context, size_t tile, int worker)
{
    const gathering *job = context;
    const phorl_model *model = job->model;
    gatherer *own = &job->gatherers[worker];
    int lanes = phorl_load_targets(model, &own->track, job->log, job->places, tile, job->targets);
    const double *now = phorl_track_at(&own->track, 0, 0);
    phorl_physics_step(&own->stepper, now, own->physics);
    phorl_features_read(&model->features, model->plant->width, now, own->physics, own->tile);
    read_targets(model, own, own->tile + model->features.count * PHORL_TILE);
    int width = job->examples->width;
    float *rows = job->examples->rows + tile * PHORL_TILE * (size_t)width;
    for (int lane = 0; lane < lanes; lane++)
        for (int i = 0; i < width; i++)
            rows[lane * width + i] = own->tile[i * PHORL_TILE + lane];
}

phorl_status phorl_gather_examples(const phorl_fitting *fitting, const phorl_model *model, int set,
                                   phorl_places places, phorl_targets targets, phorl_arena *arena,
                                   phorl_examples *examples)
{
    const phorl_plant *plant = model->plant;
    int width = model->features.count + model->targets;
    *examples =
        (phorl_examples){places.count, width,
                         PHORL_NEW_GRID(arena, float, places.count + PHORL_GATHER_SLACK, width)};
    size_t tiles = phorl_tile_count(places.count);
    int workers = phorl_worker_count(fitting->options->threads, tiles);
    gathering job = {model,   fitting->log, places,
                     targets, examples,     PHORL_NEW(arena, gatherer, workers)};
    for (int worker = 0; worker < workers; worker++) {
        gatherer own = {phorl_stepper_create(plant, model->substeps, arena),
                        phorl_track_create(plant->width, model->depth, 1, arena),
                        PHORL_NEW_GRID(arena, double, plant->states.count, PHORL_TILE),
                        PHORL_NEW_GRID(arena, float, width, PHORL_TILE)};
        PHORL_CHECK_MEMORY(arena, fitting->error);
        phorl_evaluator_use(&own.stepper.evaluator, phorl_coefficient_set(model, set));
        job.gatherers[worker] = own;
    }
    phorl_parallel_for(workers, tiles, gather_tile, &job);
    return PHORL_OK;
}

/* A first scaling from the profiles, so that float32 loses nothing to large levels. */
static void scale_roughly(const phorl_fitting *fitting, phorl_model *model)
{
    for (int i = 0; i < model->features.count; i++) {
        phorl_feature *feature = &model->features.at[i];
        const phorl_profile *profile = &fitting->profiles[feature->column];
        feature->centre = feature->minus_column < 0 ? profile->level.mean : 0;
        feature->gain = 1 / profile->size;
    }
    for (int target = 0; target < model->targets; target++) {
        int column = phorl_target_column(model->plant, target);
        const phorl_profile *profile = &fitting->profiles[column];
        bool state = column != model->plant->reward;
        model->centre[target] = state ? 0 : profile->level.mean;
        model->scale[target] = profile->size;
        model->typical[target] =
            state ? fmax(phorl_tally_rms(&profile->change), 1e-4 * profile->size) : profile->size;
    }
}

static void scale_finely(phorl_model *model, const phorl_examples *sample)
{
    for (int i = 0; i < sample->width; i++) {
        phorl_tally tally = {0};
        for (size_t row = 0; row < sample->count; row++)
            phorl_tally_add(&tally, sample->rows[row * (size_t)sample->width + (size_t)i]);
        int target = i - model->features.count;
        if (target < 0) {
            phorl_feature *feature = &model->features.at[i];
            double unit = 1 / feature->gain;
            phorl_feature_standardise(feature, feature->centre + unit * tally.mean,
                                      unit * phorl_tally_sd(&tally), unit);
        } else {
            model->centre[target] += model->scale[target] * tally.mean;
            model->scale[target] =
                fmax(model->scale[target] * phorl_tally_sd(&tally), 1e-4 * model->typical[target]);
        }
    }
}

phorl_status phorl_standardise(const phorl_fitting *fitting, phorl_model *model)
{
    phorl_arena arena = {0};
    phorl_places places = phorl_list_places(fitting->log, fitting->split.train,
                                            fitting->split.train_count, model->depth, 8192, &arena);
    phorl_examples sample;
    scale_roughly(fitting, model);
    phorl_status status =
        phorl_gather_examples(fitting, model, 0, places, PHORL_STEP_TARGETS, &arena, &sample);
    if (status == PHORL_OK)
        scale_finely(model, &sample);
    phorl_arena_free(&arena);
    return status;
}
