/* Fitted Q evaluation, as a check on the jury that shares none of its model.
 *
 * Q is quadratic in the policy's most recent features and the moves, so its fixed point is one
 * linear solve. A policy's gain over the log is then the mean, over the logged rows, of Q with its
 * own move less Q with the logged one. Leaving out one block of the log at a time gives the
 * interval. */
#include "assess/evidence.h"

#include "base/lapack.h"

#include <cblas.h>
#include <gsl/gsl_cdf.h>

enum { BLOCKS = 8, MOST_ROWS = 8192, USUAL_INPUTS = 14, MOST_INPUTS = 24 };
enum { MOST_TERMS = (MOST_INPUTS + 1) * (MOST_INPUTS + 2) / 2 };

typedef struct fitter {
    const phorl_inquiry *inquiry;
    const phorl_plant *plant;
    int chosen[MOST_INPUTS], chosen_count; /* features */
    int size;                              /* of the quadratic */
    phorl_actor actor;
    phorl_evaluator evaluator;
    phorl_binding task;
    phorl_track track;
    double *logged, *own, *following; /* [size][PHORL_TILE] terms with each kind of move */
    /* For each block: [size][size + 2]. A row has the system's coefficients, the
     * reward's side, and the sum of that term's change under the policy. */
    double *sums;
    double rows[BLOCKS];
} fitter;

static bool choose_features(fitter *f)
{
    const phorl_policy *policy = f->inquiry->policy;
    int room = USUAL_INPUTS - f->plant->actions.count;
    for (int lag = 0; lag <= policy->depth; lag++)
        for (int i = 0; i < policy->features.count; i++) {
            const phorl_feature *feature = &policy->features.at[i];
            if (-PHORL_MIN(feature->shift, feature->minus_shift) != lag || feature->gain == 0 ||
                (lag > 0 && f->chosen_count >= room))
                continue;
            if (f->chosen_count + f->plant->actions.count >= MOST_INPUTS)
                return false;
            f->chosen[f->chosen_count++] = i;
        }
    int inputs = f->chosen_count + f->plant->actions.count + 1;
    f->size = inputs * (inputs + 1) / 2;
    return true;
}

/* Follows an act on the same row, for its features. Unused lanes get zeros. */
static void expand(const fitter *f, const double *row, int lanes, double *terms)
{
    double inputs[MOST_INPUTS + 1][PHORL_TILE] = {{0}};
    int count = f->chosen_count + f->plant->actions.count + 1;
    for (int lane = 0; lane < lanes; lane++) {
        int k = 0;
        inputs[k++][lane] = 1;
        for (int i = 0; i < f->chosen_count; i++)
            inputs[k++][lane] = f->actor.features[f->chosen[i] * PHORL_TILE + lane];
        PHORL_FOR_SPAN (column, f->plant->actions) {
            const phorl_profile *profile = &f->inquiry->profiles[column];
            inputs[k++][lane] =
                (row[column * PHORL_TILE + lane] - profile->level.mean) / profile->size;
        }
    }
    for (int i = 0; i < count; i++)
        for (int k = 0; k <= i; k++)
            for (int lane = 0; lane < PHORL_TILE; lane++)
                *terms++ = inputs[i][lane] * inputs[k][lane];
}

static double *sums_of(const fitter *f, int block)
{
    return f->sums + (size_t)block * (size_t)(f->size * (f->size + 2));
}

static void add_tile(fitter *f, int lanes, int block, double discount)
{
    int size = f->size, stride = size + 2;
    double *now = phorl_track_at(&f->track, 0, 0), *next = phorl_track_at(&f->track, 1, 0),
           *sums = sums_of(f, block);
    const double *rewards = phorl_evaluate(&f->evaluator, &f->task, now, next)[PHORL_TASK_REWARD];
    phorl_actor_act(&f->actor, next);
    expand(f, next, lanes, f->following);
    phorl_lanes_copy(next, now, f->plant->width);
    phorl_actor_act(&f->actor, now);
    expand(f, now, lanes, f->own);
    expand(f, next, lanes, f->logged);
    for (int at = 0; at < size * PHORL_TILE; at++) {
        f->following[at] = f->logged[at] - discount * f->following[at];
        sums[at / PHORL_TILE * stride + size] += f->logged[at] * rewards[at % PHORL_TILE];
        sums[at / PHORL_TILE * stride + size + 1] += f->own[at] - f->logged[at];
    }
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, size, size, PHORL_TILE, 1, f->logged,
                PHORL_TILE, f->following, PHORL_TILE, 1, sums, stride);
    f->rows[block] += lanes;
}

/* From all blocks but one; `block` may be BLOCKS, which is empty. */
static double gain_without(const fitter *f, int block, double *matrix, double *weights, int *pivots)
{
    int size = f->size, one = 1, info = 0;
    double rows = 0, changes[MOST_TERMS] = {0};
    memset(matrix, 0, sizeof(double) * (size_t)(size * size));
    memset(weights, 0, sizeof(double) * (size_t)size);
    for (int other = 0; other < BLOCKS; other++)
        for (int i = 0; i < size && other != block; i++) {
            const double *row = sums_of(f, other) + i * (size + 2);
            cblas_daxpy(size, 1, row, 1, matrix + i, size);
            weights[i] += row[size];
            changes[i] += row[size + 1];
            rows += i == 0 ? f->rows[other] : 0;
        }
    for (int i = 1; i < size; i++)
        matrix[i * size + i] += 1e-4 * rows;
    dgesv_(&size, &one, matrix, &size, pivots, weights, &size, &info);
    return info == 0 ? cblas_ddot(size, changes, 1, weights, 1) / rows : NAN;
}

phorl_status phorl_fitted_q_gain(const phorl_inquiry *q, phorl_gain *gain, bool *too_short)
{
    const phorl_plant *plant = q->model->plant;
    fitter f = {.inquiry = q, .plant = plant};
    *gain = (phorl_gain){NAN, NAN, NAN};
    phorl_runs runs = phorl_cut_runs(q->log, q->log->segments, q->log->segment_count, 0, 256,
                                     MOST_ROWS, q->arena);
    phorl_places places = phorl_list_places(q->log, runs.at, runs.count, 0, SIZE_MAX, q->arena);
    size_t tiles = phorl_tile_count(places.count);
    /* A plant that is too large for the check is not held to be unproven for that alone. */
    bool fits = choose_features(&f);
    *too_short = tiles < BLOCKS || places.count < 4 * (size_t)(fits ? f.size : MOST_TERMS);
    if (!fits || *too_short)
        return PHORL_OK;
    if (q->policy->strategy) /* a planner's moves are not its network's */
        return PHORL_OK;
    f.actor = phorl_actor_create(q->policy, q->arena);
    f.evaluator = phorl_evaluator_create(plant, q->arena);
    f.task = phorl_binding_create(&plant->task, q->arena);
    f.track =
        phorl_track_create(plant->width, PHORL_MAX(q->policy->depth, plant->depth), 1, q->arena);
    f.logged = PHORL_NEW_GRID(q->arena, double, f.size, PHORL_TILE);
    f.own = PHORL_NEW_GRID(q->arena, double, f.size, PHORL_TILE);
    f.following = PHORL_NEW_GRID(q->arena, double, f.size, PHORL_TILE);
    f.sums = PHORL_NEW_GRID(q->arena, double, BLOCKS, (f.size * (f.size + 2)));
    double *matrix = PHORL_NEW_GRID(q->arena, double, f.size, f.size),
           *weights = PHORL_NEW(q->arena, double, f.size);
    int *pivots = PHORL_NEW(q->arena, int, f.size);
    PHORL_CHECK_MEMORY(q->arena, q->error);
    phorl_evaluator_use(&f.evaluator, q->model->coefficients);
    for (size_t tile = 0; tile < tiles; tile++)
        add_tile(&f, phorl_load_tile(&f.track, q->log, places, tile, 1),
                 (int)(tile * BLOCKS / tiles), 1 - 1.0 / (10 + 4 * q->response));
    phorl_tally others = {0};
    for (int block = 0; block < BLOCKS; block++)
        phorl_tally_add(&others, gain_without(&f, block, matrix, weights, pivots));
    double estimate = gain_without(&f, BLOCKS, matrix, weights, pivots);
    double reach =
        gsl_cdf_tdist_Pinv(0.95, BLOCKS - 1) * sqrt(others.squares * (BLOCKS - 1) / BLOCKS);
    *gain = (phorl_gain){estimate, estimate - reach, estimate + reach};
    return PHORL_OK;
}
