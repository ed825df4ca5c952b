/* Trains each member's network, by Adam on the Gaussian likelihood of what its linear map leaves.
 * A member takes turns of a few dozen updates, so that any number of them balances over the cores.
 */
#include "model/fitting.h"

#include "base/checkpoint.h"
#include "base/json.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "nn/gaussian.h"
#include "optim/adam.h"

#include <stdatomic.h>

/* With early stopping: after PATIENCE turns without a gain the rate is cut, and the last cut ends
 * the member's training. */
enum { PATIENCE = 4, CUTS = 3, MAX_TURNS = 240, SHORTEST_TURN = 16, LONGEST_TURN = 256 };
enum { MAX_HELD_ROWS = 4096 };
static const double RATE_CUT = 0.3, LEAST_GAIN = 5e-4, CLIP = 5, BOUNDS_PULL = 0.01;
static const double DIVERGED = 1; /* a loss; the linear map alone has about -0.6 */

typedef struct point {
    double updates, train, held; /* losses for each target */
} point;

typedef struct pupil {
    phorl_lesson lesson;
    phorl_random random;
    phorl_adam adam;
    float *weights, *gradient; /* the model keeps the best so far */
    size_t position;           /* in the sample */
    long updates;
    double rate, best_loss, mark; /* a gain is counted from the mark */
    int idle, cuts, turns;
    bool finished;
    point curve[MAX_TURNS];
} pupil;

typedef struct desk {
    float *tile, *memory, *output, *adjoint, *scratch, *direct;
} desk;

typedef struct school {
    const phorl_fitting *fitting;
    const phorl_model *model;
    size_t batch, weight_count;
    long turn_length, fixed_updates; /* the second is -1 with early stopping */
    pupil *pupils;
    desk *desks;
    int workers;
    atomic_long updates_made;
    atomic_bool cancelled;
} school;

/* Runs the network on some rows, and returns what the linear map leaves of their targets. */
static const float *answer(const school *s, int member, const desk *d,
                           const phorl_examples *examples, const uint32_t *rows, bool remember)
{
    const phorl_model *model = s->model;
    const phorl_net *net = &model->net;
    float *restrict target = d->tile + net->inputs * PHORL_TILE;
    phorl_net_gather(net, examples->rows, examples->width, rows, d->tile);
    phorl_net_infer_f32(&model->linear, phorl_member_linear(model, member), d->tile, d->scratch,
                        d->direct);
    for (int i = 0; i < model->targets * PHORL_TILE; i++)
        target[i] -= d->direct[i];
    (remember ? phorl_net_forward_f32 : phorl_net_infer_f32)(net, s->pupils[member].weights,
                                                             d->tile, d->memory, d->output);
    return target;
}

/* Returns the rows' summed loss, and adds its gradient to the pupil's. */
static double learn(const school *s, int member, const desk *d, const uint32_t *rows, int lanes)
{
    const phorl_net *net = &s->model->net;
    const pupil *p = &s->pupils[member];
    const float *target = answer(s, member, d, &p->lesson.train, rows, true);
    double loss = phorl_gaussian_loss(net, p->weights + net->weight_count, d->output, target, lanes,
                                      d->adjoint, p->gradient + net->weight_count);
    phorl_net_backward_f32(net, p->weights, d->tile, d->memory, d->adjoint, d->scratch, p->gradient,
                           NULL);
    return loss;
}

/* The loss of Student's t with 8 degrees of freedom: under the Gaussian's, a few outliers would
 * decide when to stop. */
static double examine(const school *s, int member, const desk *d, const uint32_t *rows, int lanes)
{
    const phorl_net *net = &s->model->net;
    const pupil *p = &s->pupils[member];
    const float *target = answer(s, member, d, &p->lesson.held, rows, false), *variance = d->direct;
    phorl_gaussian_variance(net, p->weights + net->weight_count, d->output, d->direct);
    double loss = 0;
    for (int first = 0; first < s->model->targets * PHORL_TILE; first += PHORL_TILE)
        for (int at = first; at < first + lanes; at++) {
            float error = d->output[at] - target[at];
            loss += 0.5 * logf(variance[at]) + 4.5 * logf(1 + error * error / (8 * variance[at]));
        }
    return loss;
}

/* Shuffles as it goes, so that every pass over the sample has a new order. */
static void draw_rows(pupil *p, uint32_t *rows, int lanes)
{
    uint32_t *sample = p->lesson.sample;
    size_t count = p->lesson.train.count;
    for (int lane = 0; lane < lanes; lane++) {
        size_t pick = p->position + phorl_random_below(&p->random, count - p->position);
        rows[lane] = sample[pick];
        sample[pick] = sample[p->position];
        sample[p->position] = rows[lane];
        p->position = p->position + 1 < count ? p->position + 1 : 0;
    }
}

static double update(const school *s, int member, const desk *d)
{
    pupil *p = &s->pupils[member];
    int targets = s->model->targets;
    double loss = 0;
    for (size_t tile = 0; tile < phorl_tile_count(s->batch); tile++) {
        uint32_t rows[PHORL_TILE] = {0};
        int lanes = phorl_tile_lanes(s->batch, tile);
        draw_rows(p, rows, lanes);
        loss += learn(s, member, d, rows, lanes);
    }
    for (int i = 0; i < 2 * targets; i++) /* draws the variance bounds together */
        p->gradient[s->model->net.weight_count + (size_t)i] +=
            (float)((i < targets ? BOUNDS_PULL : -BOUNDS_PULL) * (double)s->batch);
    double rate = p->rate;
    if (s->fixed_updates > 0)
        rate *= (1 + cos(M_PI * (double)p->updates / (double)s->fixed_updates)) / 2;
    phorl_adam_step(&p->adam, p->weights, p->gradient, 1 / (double)s->batch, rate);
    p->updates++;
    return loss / ((double)s->batch * targets);
}

static double held_loss(const school *s, int member, const desk *d)
{
    const phorl_examples *held = &s->pupils[member].lesson.held;
    size_t count = PHORL_MIN(held->count, (size_t)MAX_HELD_ROWS);
    double loss = 0;
    for (size_t first = 0; first < count; first += PHORL_TILE) {
        uint32_t rows[PHORL_TILE] = {0};
        int lanes = phorl_tile_lanes(count, first / PHORL_TILE);
        for (int lane = 0; lane < lanes; lane++)
            rows[lane] = (uint32_t)((first + (size_t)lane) * held->count / count);
        loss += examine(s, member, d, rows, lanes);
    }
    return loss / ((double)count * s->model->targets);
}

static void keep(const school *s, int member, double loss)
{
    s->pupils[member].best_loss = loss;
    memcpy(phorl_member_net(s->model, member), s->pupils[member].weights,
           s->weight_count * sizeof(float));
}

/* Says whether to go on. */
static bool judge(const school *s, int member, double loss)
{
    pupil *p = &s->pupils[member];
    if (loss < p->best_loss)
        keep(s, member, loss);
    if (loss < p->mark - LEAST_GAIN) {
        p->mark = loss;
        p->idle = 0;
    } else if (++p->idle == PATIENCE) {
        p->idle = 0;
        p->rate *= RATE_CUT;
        p->cuts++;
    }
    return p->cuts < CUTS && p->turns < MAX_TURNS;
}

static bool carry_on(school *s, int worker)
{
    double updates = (double)s->updates_made / s->model->members;
    double done = updates / (s->fixed_updates > 0 ? (double)s->fixed_updates
                                                  : updates + 20 * (double)s->turn_length);
    const char *stage = s->fitting->stage ? s->fitting->stage : "fitting the ensemble";
    if (worker == 0 && phorl_report_progress(s->fitting->options, stage, fmin(done, 1),
                                             s->fitting->error) != PHORL_OK)
        s->cancelled = true;
    return !s->cancelled;
}

static void end_turn(const school *s, int member, const desk *d)
{
    pupil *p = &s->pupils[member];
    point *reached = &p->curve[p->turns++];
    bool fixed = s->fixed_updates >= 0, more = !fixed || p->updates < s->fixed_updates;
    reached->updates = (double)p->updates;
    reached->held = fixed && more ? NAN : held_loss(s, member, d);
    if (!more)
        keep(s, member, reached->held);
    p->finished = !(fixed ? more : judge(s, member, reached->held));
}

/* The turns of a long fit can be cancelled part of the way through. */
static bool take_turn(void *context, int member, int worker)
{
    school *s = context;
    pupil *p = &s->pupils[member];
    const desk *d = &s->desks[worker];
    if (p->finished)
        return false;
    if (p->updates == 0)
        keep(s, member, p->mark = held_loss(s, member, d));
    long first = p->turns * s->turn_length, length = s->turn_length;
    if (s->fixed_updates >= 0)
        length = PHORL_MIN(length, s->fixed_updates - first);
    while (p->updates < first + length) {
        p->curve[p->turns].train += update(s, member, d) / (double)length;
        s->updates_made++;
        if (p->updates % LONGEST_TURN == 0 && !carry_on(s, worker))
            return false;
    }
    end_turn(s, member, d);
    return !p->finished && carry_on(s, worker);
}

static phorl_status take_turns(void *context, phorl_error *error)
{
    (void)error;
    school *s = context;
    for (int member = 0; member < s->model->members; member++)
        s->updates_made += s->pupils[member].updates;
    phorl_parallel_chains(s->workers, s->model->members, take_turn, s);
    return s->cancelled ? PHORL_CANCELLED : PHORL_OK;
}

static void keep_studies(const school *s, pupil *p, phorl_snapshot *snapshot)
{
    size_t count = p->lesson.train.count;
    p->idle = (int)phorl_keep_within(snapshot, p->idle, 0, PATIENCE);
    p->cuts = (int)phorl_keep_within(snapshot, p->cuts, 0, CUTS);
    p->position = phorl_keep_within(snapshot, (long)p->position, 0, (long)count - 1);
    PHORL_KEEP(snapshot, p->random);
    PHORL_KEEP(snapshot, p->rate);
    PHORL_KEEP(snapshot, p->mark);
    PHORL_KEEP_ARRAY(snapshot, p->weights, s->weight_count);
    phorl_adam_keep(&p->adam, snapshot);
    PHORL_KEEP_ARRAY(snapshot, p->lesson.sample, count);
    for (size_t i = 0; i < count; i++)
        snapshot->failed |= p->lesson.sample[i] >= count;
}

static void keep_school(void *context, phorl_snapshot *snapshot)
{
    const school *s = context;
    for (int member = 0; member < s->model->members; member++) {
        pupil *p = &s->pupils[member];
        p->finished = phorl_keep_within(snapshot, p->finished, 0, 1);
        p->turns =
            (int)phorl_keep_within(snapshot, p->turns, p->finished, MAX_TURNS - !p->finished);
        p->updates = phorl_keep_within(snapshot, p->updates, 0, (p->turns + 1) * s->turn_length);
        PHORL_KEEP(snapshot, p->best_loss);
        PHORL_KEEP_ARRAY(snapshot, p->curve, p->turns + !p->finished);
        PHORL_KEEP_ARRAY(snapshot, phorl_member_net(s->model, member), s->weight_count);
        if (!p->finished)
            keep_studies(s, p, snapshot);
    }
}

/* The bounds of the source text, and a raw log-variance that they map to the remainder's. */
static void start_weights(const phorl_model *model, pupil *p)
{
    static const double upper = -1, lower = -8;
    const phorl_net *net = &model->net;
    phorl_net_randomise_f32(net, p->weights, 0.01, &p->random);
    double above_lower = lower + log(expm1(2 * log(PHORL_REMAINDER_SIZE) - lower));
    float *variance_biases = p->weights + net->bias[net->layers - 1] + model->targets;
    for (int target = 0; target < model->targets; target++) {
        variance_biases[target] = (float)(upper - log(expm1(upper - above_lower)));
        p->weights[net->weight_count + (size_t)target] = (float)upper;
        p->weights[net->weight_count + (size_t)(model->targets + target)] = (float)lower;
    }
}

static phorl_status enrol(school *s, const phorl_lesson *lessons)
{
    const phorl_model *model = s->model;
    const phorl_net *net = &model->net;
    phorl_arena *arena = s->fitting->arena;
    float *decay = PHORL_NEW(arena, float, s->weight_count);
    s->pupils = PHORL_NEW(arena, pupil, model->members);
    PHORL_CHECK_MEMORY(arena, s->fitting->error);
    for (int layer = 0; layer < net->layers; layer++)
        for (size_t i = net->matrix[layer]; i < net->bias[layer]; i++)
            decay[i] = (float)model->plant->model.decay;
    for (int member = 0; member < model->members; member++) {
        pupil *p = &s->pupils[member];
        p->lesson = lessons[member];
        p->random = phorl_random_stream(s->fitting->options->seed, "member", (uint64_t)member);
        p->adam = phorl_adam_create(arena, s->weight_count);
        p->adam.decay = decay;
        p->adam.clip = CLIP;
        p->rate = model->plant->model.rate;
        p->weights = PHORL_NEW(arena, float, s->weight_count);
        p->gradient = PHORL_NEW(arena, float, s->weight_count);
        PHORL_CHECK_MEMORY(arena, s->fitting->error);
        start_weights(model, p);
    }
    return PHORL_OK;
}

static phorl_status furnish(school *s)
{
    const phorl_model *model = s->model;
    const phorl_net *net = &model->net;
    phorl_arena *arena = s->fitting->arena;
    size_t outputs = (size_t)net->outputs * PHORL_TILE;
    s->desks = PHORL_NEW(arena, desk, s->workers);
    for (int worker = 0; worker < s->workers && !arena->failed; worker++)
        s->desks[worker] = (desk){
            .tile = PHORL_NEW(arena, float, (net->inputs + model->targets) * PHORL_TILE),
            .memory = PHORL_NEW(arena, float, net->memory_count),
            .output = PHORL_NEW(arena, float, outputs),
            .adjoint = PHORL_NEW(arena, float, outputs),
            .scratch = PHORL_NEW(arena, float, net->scratch_count + model->linear.memory_count),
            .direct = PHORL_NEW(arena, float, outputs),
        };
    PHORL_CHECK_MEMORY(arena, s->fitting->error);
    return PHORL_OK;
}

/* With early stopping, a member that blew up has kept its best weights, which is worth a note. */
static phorl_status check_divergence(const school *s)
{
    const phorl_model *model = s->model;
    for (int member = 0; member < model->members; member++) {
        const pupil *p = &s->pupils[member];
        const point *last = &p->curve[p->turns - 1];
        if (isfinite(last->held) && last->train < DIVERGED)
            continue;
        if (s->fixed_updates >= 0 || !isfinite(p->best_loss))
            return PHORL_FAIL(s->fitting->error,
                              "the fit diverged: member %d has a loss of %g after %ld updates; "
                              "lower model.rate, which is %g",
                              member + 1, isfinite(last->held) ? last->train : last->held,
                              p->updates, model->plant->model.rate);
        PHORL_NOTE(model->report, "the fit diverged, so members keep their best earlier weights; "
                                  "lower model.rate");
        break;
    }
    return PHORL_OK;
}

static void report(const school *s)
{
    json_t *curve = json_pack("[[ssss]]", "member", "updates", "train_loss", "held_out_loss");
    long updates = 0;
    for (int member = 0; member < s->model->members; member++) {
        const pupil *p = &s->pupils[member];
        updates += p->updates;
        for (const point *at = p->curve; at < p->curve + p->turns; at++)
            json_array_append_new(curve, json_pack("[iIoo]", member + 1, (json_int_t)at->updates,
                                                   phorl_json_number(at->train),
                                                   phorl_json_number(at->held)));
    }
    json_object_set_new(s->model->report, "updates", json_integer(updates / s->model->members));
    json_object_set_new(s->model->report, "curve", curve);
}

phorl_status phorl_train_residual(const phorl_fitting *fitting, const phorl_lesson *lessons)
{
    const phorl_model *model = fitting->model;
    const phorl_model_settings *settings = &model->plant->model;
    school s = {.fitting = fitting,
                .model = model,
                .batch = PHORL_MIN((size_t)settings->batch, lessons->train.count),
                .weight_count = model->net.weight_count + 2 * (size_t)model->targets};
    long epoch = (long)((lessons->train.count + s.batch - 1) / s.batch);
    s.fixed_updates = settings->epochs == PHORL_AUTO ? -1 : settings->epochs * epoch;
    s.turn_length = s.fixed_updates < 0 ? PHORL_MAX(PHORL_MIN(epoch, LONGEST_TURN), SHORTEST_TURN)
                                        : s.fixed_updates / MAX_TURNS + SHORTEST_TURN / 2;
    s.workers = phorl_worker_count(fitting->options->threads, (size_t)model->members);
    PHORL_TRY(enrol(&s, lessons));
    PHORL_TRY(furnish(&s));
    PHORL_TRY(phorl_run_resumable(fitting->options, keep_school, take_turns, &s, fitting->error));
    report(&s);
    return check_divergence(&s);
}
