/* Trains the residual on runs of many steps, by their exact gradient.
 *
 * A one-step fit spends the residual on whatever predicts the next sample, such as the drift of the
 * last few, and that can bend its long runs. Each member keeps what it learns here only as far as
 * its runs improve on the held-out rows. */
#include "model/fitting.h"

#include "base/parallel.h"
#include "base/progress.h"
#include "model/forecaster.h"
#include "optim/adam.h"

enum { STEPS = 128, TURN = 10, MOST_TURNS = 16, PATIENCE = 3, MOST_STARTS = 1 << 14 };
static const double RATE = 1e-3, CLEAR_GAIN = 0.95;

typedef struct desk {
    phorl_forecaster forecaster;
    phorl_track track, adjoint;
    phorl_place starts[PHORL_TILE];
    phorl_adam adam;
    float *best;
    double *units; /* [measured] of the errors */
} desk;

typedef struct unrolling {
    const phorl_fitting *fitting;
    const phorl_model *model;
    phorl_places train, held;
    desk *desks;
    bool kept[PHORL_MAX_MEMBERS];
} unrolling;

static bool is_held(const phorl_split *split, size_t row)
{
    const phorl_segment *piece = phorl_piece_at(split->held, split->held_count, row - 1);
    return row > piece->first && row < piece->first + piece->rows;
}

/* A run may pass through both sides of the split, and is scored on one. So even short held-out
 * blocks are reached from far before. */
static void run(const unrolling *u, desk *d, int member, phorl_places through, phorl_random *random)
{
    phorl_log estimates = phorl_estimates_of(u->fitting->log);
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        phorl_place *start = &d->starts[lane];
        *start = through.at[phorl_random_below(random, through.count)];
        start->row = phorl_place_row(*start, -(ptrdiff_t)phorl_random_below(random, STEPS));
        phorl_track_load(&d->track, lane, &estimates, *start, STEPS);
    }
    for (int time = 0; time < STEPS; time++)
        phorl_forecaster_step(&d->forecaster, member, phorl_track_at(&d->track, time, 0));
}

/* One state's mean pseudo-Huber loss, whose slope goes into the adjoint track. */
static double score(const unrolling *u, desk *d, int m, bool held)
{
    int state = u->model->plant->observed[m];
    double sum = 0, count = 1e-9;
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        phorl_place start = d->starts[lane];
        for (int time = 1; time <= STEPS && start.row + (size_t)time < start.end; time++) {
            size_t row = start.row + (size_t)time;
            if (is_held(&u->fitting->split, row) != held)
                continue;
            double error = (phorl_track_at(&d->track, time, state)[lane] -
                            phorl_log_row(u->fitting->log, row)[state]) /
                           d->units[m];
            double root = sqrt(1 + fmin(error * error, 1e12));
            phorl_track_at(&d->adjoint, time, state)[lane] = error / (root * d->units[m]);
            sum += root - 1;
            count++;
        }
    }
    return sum / count;
}

static double held_loss(const unrolling *u, desk *d, int member)
{
    phorl_random random = phorl_random_stream(u->model->seed, "held runs", 0);
    double loss = 0;
    run(u, d, member, u->held, &random);
    for (int m = 0; m < phorl_measured_count(u->model->plant); m++)
        loss += log(score(u, d, m, true) + 1e-6) / phorl_measured_count(u->model->plant);
    return exp(loss);
}

/* The loss turns from squares to sizes at about twice the first runs' errors. */
static void measure_units(const unrolling *u, desk *d, int member, phorl_random *random)
{
    run(u, d, member, u->train, random);
    for (int m = 0; m < phorl_measured_count(u->model->plant); m++) {
        d->units[m] = 0.1 * u->model->typical[m];
        d->units[m] *= 1 + 2.5 * score(u, d, m, false);
    }
}

static void update(const unrolling *u, desk *d, int member, phorl_random *random)
{
    run(u, d, member, u->train, random);
    phorl_track_clear(&d->adjoint);
    for (int m = 0; m < phorl_measured_count(u->model->plant); m++)
        score(u, d, m, false);
    for (int time = STEPS - 1; time >= 0; time--)
        phorl_forecaster_adjoint(&d->forecaster, member, phorl_track_at(&d->track, time, 0), NULL,
                                 phorl_track_at(&d->adjoint, time, 0));
    phorl_adam_step(&d->adam, phorl_member_net(u->model, member), d->forecaster.gradient,
                    1.0 / (STEPS * PHORL_TILE), RATE);
}

static void train_member(void *context, size_t index, int worker)
{
    (void)worker;
    unrolling *u = context;
    int member = (int)index;
    desk *d = &u->desks[member];
    float *weights = phorl_member_net(u->model, member);
    size_t size = u->model->member_size * sizeof *weights;
    phorl_random random = phorl_random_stream(u->model->seed, "runs", index);
    measure_units(u, d, member, &random);
    double least = CLEAR_GAIN * held_loss(u, d, member);
    memcpy(d->best, weights, size);
    for (int turn = 0, idle = 0; turn < MOST_TURNS && idle < PATIENCE; turn++, idle++) {
        for (int i = 0; i < TURN; i++)
            update(u, d, member, &random);
        double loss = held_loss(u, d, member);
        if (loss < least) {
            least = loss;
            idle = -1;
            u->kept[member] = true;
            memcpy(d->best, weights, size);
        }
    }
    memcpy(weights, d->best, size);
}

static phorl_status unroll(unrolling *u, phorl_arena *arena)
{
    const phorl_fitting *fitting = u->fitting;
    const phorl_model *model = u->model;
    const phorl_split *split = &fitting->split;
    u->train =
        phorl_list_places(fitting->log, split->train, split->train_count, 0, MOST_STARTS, arena);
    u->held =
        phorl_list_places(fitting->log, split->held, split->held_count, 0, MOST_STARTS, arena);
    u->desks = PHORL_NEW(arena, desk, model->members);
    for (int member = 0; member < model->members && !arena->failed; member++) {
        desk *d = &u->desks[member];
        *d = (desk){phorl_forecaster_create(model, arena),
                    phorl_track_create(model->plant->width, model->depth, STEPS, arena),
                    phorl_track_create(model->plant->width, model->depth, STEPS, arena),
                    .adam = phorl_adam_create(arena, model->member_size),
                    .best = PHORL_NEW(arena, float, model->member_size),
                    .units = PHORL_NEW(arena, double, model->targets)};
        d->forecaster.gradient = PHORL_NEW(arena, float, model->member_size);
    }
    PHORL_CHECK_MEMORY(arena, fitting->error);
    PHORL_TRY(phorl_report_progress(fitting->options, "fitting long runs", 0, fitting->error));
    phorl_parallel_for(phorl_worker_count(fitting->options->threads, (size_t)model->members),
                       (size_t)model->members, train_member, u);
    return PHORL_OK;
}

phorl_status phorl_unroll_residual(const phorl_fitting *fitting, bool *changed)
{
    phorl_arena arena = {0};
    unrolling u = {fitting, .model = fitting->model};
    phorl_status status = unroll(&u, &arena);
    for (int member = 0; member < u.model->members; member++)
        *changed |= u.kept[member];
    phorl_arena_free(&arena);
    return status;
}
