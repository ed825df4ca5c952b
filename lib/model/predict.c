/* Each member runs each start without noise, which gives the mean and the epistemic spread. The
 * aleatoric spread comes from noisy copies in the neighbouring lanes; one step ahead it is the
 * member's own variance, and needs no copies. It is a reading's spread, so it includes the sensor's
 * noise, and the error of the estimate that the run starts from. */
#include "model/predict.h"

#include "base/parallel.h"
#include "model/forecaster.h"
#include "model/noise.h"
#include "model/survey.h"

#include <math.h>

typedef struct start {
    phorl_place place;
    size_t steps;
    bool every_step; /* is recorded, and not just the last */
} start;

typedef struct predictor {
    phorl_forecaster forecaster;
    phorl_track track;
    phorl_noise noise;
    /* [states][PHORL_TILE] the variances of a surprise, and of the sensor's part in that */
    double *variance, *sensor_variance;
} predictor;

typedef struct job {
    const phorl_model *model;
    const phorl_log *log;
    phorl_log estimates;
    const phorl_prediction *out;
    uint64_t seed;
    int members; /* 0 for the physics alone */
    int copies;  /* lanes for each start */
    size_t start_count;
    start *starts;
    double *inverse_noise; /* [targets] makes the model's noise unit-sized */
    predictor *predictors;
} job;

/* Adds one member's run to the running sums in the output, and closes them after the last. */
static void record(const job *j, const predictor *own, int member, int lane, size_t row,
                   bool first_step)
{
    const phorl_prediction *out = j->out;
    int states = j->model->plant->states.count, seen = PHORL_MAX(member, 0) + 1;
    for (int state = 0; state < states; state++) {
        const double *lanes = phorl_track_at(&own->track, 1, state) + lane;
        size_t at = row * (size_t)states + (size_t)state;
        double change = lanes[0] - (seen > 1 ? out->mean[at] : lanes[0]);
        out->mean[at] = lanes[0] - change + change / seen;
        if (!out->epistemic)
            continue;
        double squares = 0, count = 0;
        for (int copy = 1; copy < j->copies; copy++)
            if (isfinite(lanes[copy])) {
                squares += (lanes[copy] - lanes[0]) * (lanes[copy] - lanes[0]);
                count++;
            }
        double among = (seen > 1 ? out->epistemic[at] : 0) + change * (lanes[0] - out->mean[at]);
        double within = (seen > 1 ? out->aleatoric[at] : 0) +
                        (first_step ? own->variance[state * PHORL_TILE + lane]
                                    : squares / fmax(count, 1) +
                                          own->sensor_variance[state * PHORL_TILE + lane]);
        out->epistemic[at] = seen < j->members ? among : sqrt(among / (seen - 1));
        out->aleatoric[at] = seen < j->members ? within : sqrt(within / seen);
    }
}

/* Finds the step's variances, and gives the copies noise of the size that the member expects. */
static void draw_noise(const job *j, predictor *own, int member)
{
    const phorl_model *model = j->model;
    const float *variances = phorl_forecaster_variance(&own->forecaster, member);
    for (int m = 0; m < phorl_measured_count(model->plant); m++) {
        double scale = phorl_surprise_scale(model, m), doubt = 1 - model->sensing[m].trust;
        for (int lane = 0, at = model->plant->observed[m] * PHORL_TILE; lane < PHORL_TILE;
             lane++, at++) {
            own->variance[at] = variances[m * PHORL_TILE + lane] * scale * scale;
            own->sensor_variance[at] = doubt * own->variance[at];
        }
    }
    if (j->copies == 1)
        return;
    phorl_noise_draw(&own->noise);
    for (int at = 0; at < model->targets * PHORL_TILE; at++)
        own->noise.values[at] *=
            at % j->copies ? j->inverse_noise[at / PHORL_TILE] * sqrtf(variances[at]) : 0;
}

/* An estimate is as good as the readings that it has averaged, up to the filter's memory. */
static void scatter_starts(const job *j, predictor *own, const start *starts, int count,
                           phorl_random *random)
{
    const phorl_model *model = j->model;
    phorl_noise_start(&own->noise, random);
    if (!model->filter_map)
        return;
    phorl_noise_draw(&own->noise);
    for (int m = 0; m < phorl_measured_count(model->plant); m++)
        for (int lane = 0; lane < count * j->copies; lane++) {
            phorl_place place = starts[lane / j->copies].place;
            double share = fmax(model->sensing[m].trust, 1 / (double)(place.row - place.first + 1));
            phorl_track_at(&own->track, 0, model->plant->observed[m])[lane] +=
                lane % j->copies ? sqrt(share) * own->noise.sensors[m * PHORL_TILE + lane] : 0;
        }
}

/* Everything but the states is replayed from the log. */
static void replay(const job *j, const predictor *own, const start *starts, int lanes, size_t step)
{
    const phorl_plant *plant = j->model->plant;
    for (int lane = 0; lane < lanes; lane++) {
        const double *row =
            phorl_log_row(j->log, phorl_place_row(starts[lane / j->copies].place, (ptrdiff_t)step));
        for (int column = plant->states.count; column < plant->width; column++)
            phorl_track_at(&own->track, 1, column)[lane] = row[column];
    }
}

static void run_member(const job *j, predictor *own, int member, const start *starts, int count)
{
    size_t longest = 0;
    for (int lane = 0; lane < count * j->copies; lane++) {
        phorl_track_load(&own->track, lane, &j->estimates, starts[lane / j->copies].place, 0);
        longest = PHORL_MAX(longest, starts[lane / j->copies].steps);
    }
    for (int set = 0; set < j->model->coefficient_sets; set++)
        own->forecaster.viewpoints[set].stepper.evaluator.lanes = count * j->copies;
    phorl_random random =
        phorl_random_stream(j->seed + (uint64_t)member, "predict", starts->place.row);
    if (j->copies > 1)
        scatter_starts(j, own, starts, count, &random);
    double *now = phorl_track_at(&own->track, 0, 0);
    for (size_t step = 1; step <= longest; step++) {
        phorl_forecaster_propose(&own->forecaster, member, now);
        if (j->out->epistemic)
            draw_noise(j, own, member);
        phorl_forecaster_commit(&own->forecaster, member, j->copies > 1 ? own->noise.values : NULL,
                                now);
        for (int i = 0; i < count; i++)
            if (step == starts[i].steps || (step < starts[i].steps && starts[i].every_step))
                record(j, own, member, i * j->copies, starts[i].place.row + step, step == 1);
        if (step == longest)
            break;
        replay(j, own, starts, count * j->copies, step);
        phorl_track_rewind(&own->track, 1);
    }
}

static void predict_tile(void *context, size_t tile, int worker)
{
    const job *j = context;
    size_t room = (size_t)(PHORL_TILE / j->copies), first = tile * room;
    int count = (int)PHORL_MIN(room, j->start_count - first);
    for (int member = j->members ? 0 : PHORL_PHYSICS_ALONE; member < j->members; member++)
        run_member(j, &j->predictors[worker], member, j->starts + first, count);
}

/* The mean of states that keep a curved law does not keep it. Where the row before is known, or is
 * itself a mean of this run, the mean is projected too. */
static void project_means(const job *j, predictor *own, start from)
{
    size_t states = (size_t)j->model->plant->states.count;
    phorl_evaluator *evaluator = &own->forecaster.viewpoints->stepper.evaluator;
    double *now = phorl_track_at(&own->track, 0, 0), *next = phorl_track_at(&own->track, 1, 0);
    evaluator->lanes = 1;
    phorl_track_load(&own->track, 0, &j->estimates, from.place, 0);
    for (size_t step = 1; step <= from.steps && (from.every_step || from.steps == 1); step++) {
        double *mean = j->out->mean + (from.place.row + step) * states;
        for (size_t state = 0; state < states; state++)
            next[state * PHORL_TILE] = mean[state];
        phorl_project(&own->forecaster.projector, evaluator, now, next);
        for (size_t state = 0; state < states; state++)
            mean[state] = next[state * PHORL_TILE];
        replay(j, own, &from, 1, step);
        phorl_track_rewind(&own->track, 1);
    }
}

/* A logged output also answers its own row's moves. */
static phorl_status feed_through(const job *j, const phorl_forecast_request *request,
                                 phorl_arena *arena, phorl_error *error)
{
    const phorl_plant *plant = j->model->plant;
    phorl_binding binding = phorl_binding_create(&plant->feedthrough, arena);
    phorl_track track = phorl_track_create(plant->width, plant->depth, 0, arena);
    phorl_evaluator *evaluator = &j->predictors->forecaster.viewpoints->stepper.evaluator;
    PHORL_CHECK_MEMORY(arena, error);
    evaluator->lanes = 1;
    double *now = phorl_track_at(&track, 0, 0);
    for (const phorl_segment *piece = request->pieces;
         piece < request->pieces + request->piece_count; piece++) {
        phorl_place place = phorl_piece_start(j->log, *piece);
        for (place.row += (size_t)PHORL_MAX(request->warmup, 1);
             place.row < piece->first + piece->rows; place.row++) {
            double *mean = j->out->mean + place.row * (size_t)plant->states.count;
            phorl_track_load(&track, 0, &j->estimates, place, 0);
            PHORL_FOR_SPAN (state, plant->states)
                now[state * PHORL_TILE] = mean[state];
            const double *const *fed = phorl_evaluate(evaluator, &binding, now, now);
            PHORL_FOR_SPAN (output, plant->outputs)
                mean[output] += fed[output][0];
        }
    }
    return PHORL_OK;
}

static void take_as_measured(const job *j, size_t row)
{
    size_t states = (size_t)j->model->plant->states.count;
    for (size_t state = 0; state < states; state++) {
        j->out->mean[row * states + state] = j->model->plant->quantities[state].hidden
                                                 ? phorl_log_row(j->log, row)[state]
                                                 : phorl_readings(j->log, (int)states, row)[state];
        if (j->out->epistemic)
            j->out->epistemic[row * states + state] = j->out->aleatoric[row * states + state] = 0;
    }
}

static void list_starts(job *j, const phorl_forecast_request *request, phorl_segment piece)
{
    size_t warmup = PHORL_MIN((size_t)PHORL_MAX(request->warmup, 1), piece.rows);
    size_t left = piece.rows - warmup,
           horizon = request->horizon > 0 ? (size_t)request->horizon : left;
    for (size_t row = piece.first; row < piece.first + warmup; row++)
        take_as_measured(j, row);
    phorl_place place = phorl_piece_start(j->log, piece);
    place.row += warmup - 1;
    if (left > 0)
        j->starts[j->start_count++] = (start){place, PHORL_MIN(horizon, left), true};
    for (; left > horizon; left--) {
        place.row++;
        j->starts[j->start_count++] = (start){place, horizon, false};
    }
}

static void measure_noise(const job *j)
{
    const phorl_model *model = j->model;
    for (int target = 0; target < model->targets; target++) {
        phorl_tally tally = {0};
        for (int i = 0; i < model->noise_count; i++)
            phorl_tally_add(&tally, model->noise[i * model->targets + target]);
        j->inverse_noise[target] = 1 / fmax(phorl_tally_rms(&tally), 1e-12);
    }
}

static phorl_status run_job(job *j, const phorl_forecast_request *request, int threads,
                            phorl_arena *arena, phorl_error *error)
{
    const phorl_model *model = j->model;
    const phorl_plant *plant = model->plant;
    size_t most = request->piece_count;
    for (size_t i = 0; i < request->piece_count && request->horizon > 0; i++)
        most += request->pieces[i].rows;
    j->starts = PHORL_NEW(arena, start, most);
    j->inverse_noise = PHORL_NEW(arena, double, model->targets);
    PHORL_CHECK_MEMORY(arena, error);
    for (size_t i = 0; i < request->piece_count; i++)
        list_starts(j, request, request->pieces[i]);
    measure_noise(j);
    j->copies = !j->out->epistemic || request->horizon == 1 ? 1
                : j->start_count > 16                       ? 8
                                                            : PHORL_TILE;
    size_t tiles = phorl_tile_count(j->start_count * (size_t)j->copies);
    int workers = phorl_worker_count(threads, tiles);
    j->predictors = PHORL_NEW(arena, predictor, workers);
    for (int worker = 0; worker < workers && !arena->failed; worker++)
        j->predictors[worker] =
            (predictor){phorl_forecaster_create(model, arena),
                        phorl_track_create(plant->width, model->depth, 1, arena),
                        phorl_noise_create(model, arena),
                        PHORL_NEW_GRID(arena, double, plant->states.count, PHORL_TILE),
                        PHORL_NEW_GRID(arena, double, plant->states.count, PHORL_TILE)};
    PHORL_CHECK_MEMORY(arena, error);
    phorl_parallel_for(workers, tiles, predict_tile, j);
    if (j->members > 0 && j->predictors->forecaster.projector.curved)
        for (size_t i = 0; i < j->start_count; i++)
            project_means(j, j->predictors, j->starts[i]);
    return plant->has_feedthrough ? feed_through(j, request, arena, error) : PHORL_OK;
}

phorl_status phorl_predict(const phorl_model *model, const phorl_forecast_request *request,
                           const phorl_options *options, const phorl_prediction *prediction,
                           phorl_error *error)
{
    phorl_arena arena = {0};
    job j = {model,
             request->log,
             phorl_estimates_of(request->log),
             prediction,
             options->seed,
             .members = request->predictor == PHORL_BY_PHYSICS ? 0 : model->members};
    phorl_status status = run_job(&j, request, options->threads, &arena, error);
    phorl_arena_free(&arena);
    return status;
}
