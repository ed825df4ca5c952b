#include "control/learners/agent.h"

#include "base/parallel.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

#define TILES(type, count) PHORL_NEW_GRID(arena, type, count, PHORL_TILE)

/* In the rewards' unit, which is their spread in the log. */
static const double FIRST_TEMPERATURE = 0.05;

static phorl_layout lay_out(int features, int actions)
{
    int state = features + actions, reward = 2 * state + actions;
    return (phorl_layout){state, state + actions, reward, reward + 1, reward + 2};
}

static phorl_minibatch create_minibatch(const phorl_agent *agent, phorl_arena *arena)
{
    const phorl_layout *layout = &agent->layout;
    int actions = agent->settings.actions, samples = agent->settings.samples;
    float *block = TILES(float, layout->width);
    if (!block)
        return (phorl_minibatch){0};
    phorl_minibatch batch = {block,
                             block + layout->action * PHORL_TILE,
                             block + layout->next * PHORL_TILE,
                             block + layout->reward * PHORL_TILE,
                             block + layout->goes_on * PHORL_TILE,
                             .normal = TILES(double, (2 + 2 * samples) * actions),
                             .uniform = TILES(float, samples *actions),
                             .kept = TILES(float, actions + 1)};
    for (int part = 0; part < PHORL_PARTS; part++)
        batch.gradients[part] = PHORL_NEW(arena, float, agent->parts[part].adam.count);
    return batch;
}

static phorl_desk create_desk(const phorl_agent *agent, phorl_arena *arena)
{
    int actions = agent->settings.actions, count = PHORL_CRITICS + 3 * agent->settings.samples;
    phorl_desk desk = {{TILES(float, 2 * actions), TILES(float, actions),
                        PHORL_NEW(arena, float, agent->actor.memory_count), TILES(double, actions),
                        TILES(double, actions), TILES(double, actions), TILES(double, actions),
                        TILES(double, actions), TILES(double, actions)},
                       PHORL_NEW(arena, phorl_appraisal, count),
                       PHORL_NEW(arena, float, agent->critic.scratch_count),
                       TILES(float, agent->critic.inputs)};
    for (int i = 0; i < count && !arena->failed; i++)
        desk.appraisals[i] = (phorl_appraisal){
            TILES(float, agent->critic.inputs), PHORL_NEW(arena, float, agent->critic.memory_count),
            TILES(float, 1), TILES(float, actions), TILES(double, 1)};
    return desk;
}

static void create_parts(phorl_agent *agent, phorl_arena *arena)
{
    const size_t counts[] = {agent->critic.weight_count, agent->critic.weight_count,
                             agent->actor.weight_count + agent->linear.weight_count, 1,
                             agent->state_value.weight_count};
    for (int part = 0; part < PHORL_PARTS; part++)
        agent->parts[part] = (phorl_trainee){PHORL_NEW(arena, float, counts[part]),
                                             PHORL_NEW(arena, float, counts[part]),
                                             phorl_adam_create(arena, counts[part])};
}

/* Where the critics are indifferent, the weights of the actor's network would wander, and pass the
 * sensors' noise on to the actions. */
static const float *actor_decay(const phorl_agent *agent, phorl_arena *arena)
{
    float *decay = PHORL_NEW(arena, float, agent->parts[PHORL_ACTOR].adam.count);
    for (int layer = 0; layer < agent->actor.layers && decay; layer++)
        for (size_t i = agent->actor.matrix[layer]; i < agent->actor.bias[layer]; i++)
            decay[i] = (float)agent->settings.decay;
    return decay;
}

static void reset_target(const phorl_trainee *trainee)
{
    memcpy(trainee->target, trainee->weights, trainee->adam.count * sizeof(float));
}

static void start_weights(const phorl_agent *agent, uint64_t seed)
{
    const phorl_trainee *parts = agent->parts;
    phorl_random random = phorl_random_stream(seed, "critics", 0);
    for (int critic = 0; critic < PHORL_CRITICS; critic++) {
        phorl_net_randomise_f32(&agent->critic, parts[critic].weights, 0.1, &random);
        reset_target(&parts[critic]);
    }
    phorl_net_randomise_f32(&agent->state_value, parts[PHORL_STATE_VALUE].weights, 0.1, &random);
    *parts[PHORL_TEMPERATURE].weights = (float)log(FIRST_TEMPERATURE);
    for (int i = 1; i <= agent->settings.actions; i++)
        parts[PHORL_ACTOR].weights[agent->actor.weight_count - (size_t)i] =
            (float)log(agent->settings.exploration);
}

phorl_agent phorl_agent_create(const phorl_agent_settings *settings, uint64_t seed, int threads,
                               phorl_arena *arena)
{
    int features = settings->features, actions = settings->actions;
    phorl_agent agent = {*settings,
                         lay_out(features, actions),
                         phorl_net_shape(features, settings->hidden, 2 * actions, PHORL_SILU),
                         phorl_net_shape(features, (phorl_widths){0}, actions, PHORL_SILU),
                         phorl_net_shape(features + actions, settings->hidden, 1, PHORL_SILU),
                         phorl_net_shape(features, settings->hidden, 1, PHORL_SILU),
                         phorl_kernels_ops(phorl_kernels_best()),
                         PHORL_NEW(arena, phorl_lever, actions),
                         .tiles = (int)phorl_tile_count((size_t)settings->batch),
                         .pace = 1,
                         .actor_pace = 1};
    create_parts(&agent, arena);
    agent.parts[PHORL_ACTOR].adam.decay = actor_decay(&agent, arena);
    agent.workers = phorl_worker_count(threads, (size_t)agent.tiles);
    agent.batches = PHORL_NEW(arena, phorl_minibatch, agent.tiles);
    agent.desks = PHORL_NEW(arena, phorl_desk, agent.workers);
    for (int tile = 0; tile < agent.tiles && !arena->failed; tile++)
        agent.batches[tile] = create_minibatch(&agent, arena);
    for (int worker = 0; worker < agent.workers && !arena->failed; worker++)
        agent.desks[worker] = create_desk(&agent, arena);
    if (!arena->failed)
        start_weights(&agent, seed);
    return agent;
}

/* A policy's weights are the actor's without the spreads' rows of the last layer. They come in
 * three stretches: all before those rows, the drives' biases, and the linear map. */
typedef struct stretch {
    size_t in_actor, in_policy, bytes;
} stretch;

enum { STRETCHES = 3 };

static stretch stretch_of(const phorl_agent *agent, int index)
{
    const phorl_net *net = &agent->actor;
    size_t biases = net->bias[net->layers - 1], actions = (size_t)agent->settings.actions;
    size_t front = (net->matrix[net->layers - 1] + biases) / 2;
    const stretch all[STRETCHES] = {
        {0, 0, front * sizeof(float)},
        {biases, front, actions * sizeof(float)},
        {net->weight_count, front + actions, agent->linear.weight_count * sizeof(float)}};
    return all[index];
}

void phorl_agent_adopt(const phorl_agent *agent, const float *weights)
{
    for (int i = 0; i < STRETCHES; i++) {
        stretch s = stretch_of(agent, i);
        memcpy(agent->parts[PHORL_ACTOR].weights + s.in_actor, weights + s.in_policy, s.bytes);
    }
    reset_target(&agent->parts[PHORL_ACTOR]);
}

void phorl_agent_export(const phorl_agent *agent, float *weights)
{
    for (int i = 0; i < STRETCHES; i++) {
        stretch s = stretch_of(agent, i);
        memcpy(weights + s.in_policy, agent->parts[PHORL_ACTOR].weights + s.in_actor, s.bytes);
    }
}

void phorl_agent_keep(phorl_agent *agent, phorl_snapshot *snapshot)
{
    for (phorl_trainee *part = agent->parts; part < agent->parts + PHORL_PARTS; part++) {
        PHORL_KEEP_ARRAY(snapshot, part->weights, part->adam.count);
        PHORL_KEEP_ARRAY(snapshot, part->target, part->adam.count);
        phorl_adam_keep(&part->adam, snapshot);
    }
}

typedef struct study {
    const phorl_agent *agent;
    phorl_lesson *lesson;
} study;

static void study_tile(void *context, size_t tile, int worker)
{
    const study *s = context;
    s->lesson(s->agent, &s->agent->desks[worker], &s->agent->batches[tile]);
}

void phorl_agent_study(const phorl_agent *agent, phorl_lesson *lesson)
{
    phorl_parallel_for(agent->workers, (size_t)agent->tiles, study_tile, &(study){agent, lesson});
}

typedef struct stepping {
    phorl_agent *agent;
    phorl_part first;
    phorl_targets targets;
} stepping;

static void step_part(void *context, size_t index, int worker)
{
    (void)worker;
    const stepping *s = context;
    const phorl_agent_settings *settings = &s->agent->settings;
    size_t part = s->first + index;
    phorl_trainee *trainee = &s->agent->parts[part];
    int count = (int)trainee->adam.count;
    float *sum = s->agent->batches->gradients[part];
    for (int tile = 1; tile < s->agent->tiles; tile++) {
        cblas_saxpy(count, 1, s->agent->batches[tile].gradients[part], 1, sum, 1);
        memset(s->agent->batches[tile].gradients[part], 0, (size_t)count * sizeof(float));
    }
    phorl_adam_step(&trainee->adam, trainee->weights, sum, 1,
                    part == PHORL_ACTOR ? s->agent->actor_pace * settings->rate
                                        : s->agent->pace * settings->critic_rate);
    if (s->targets == PHORL_TARGETS_FOLLOW)
        cblas_saxpby(count, (float)settings->polyak, trainee->weights, 1,
                     (float)(1 - settings->polyak), trainee->target, 1);
}

void phorl_agent_step(phorl_agent *agent, phorl_part first, phorl_part last, phorl_targets targets)
{
    phorl_parallel_for(agent->workers, last - first + 1, step_part,
                       &(stepping){agent, first, targets});
}
