#include "control/learners/buffer.h"

#include "base/parallel.h"
#include "control/learners/passes.h"

#include <math.h>
#include <string.h>

phorl_buffer phorl_buffer_create(int width, size_t logged, size_t room, phorl_arena *arena)
{
    float *table = PHORL_NEW(arena, float, (logged + room) * (size_t)width + PHORL_GATHER_SLACK);
    return (phorl_buffer){
        {0, width, table}, table ? table + logged * (size_t)width : NULL, .room = room};
}

void phorl_buffer_add(phorl_buffer *buffer, const phorl_examples *imagined)
{
    size_t width = (size_t)imagined->width;
    for (size_t row = 0; row < imagined->count; row++)
        memcpy(buffer->ring + buffer->imagined++ % buffer->room * width,
               imagined->rows + row * width, width * sizeof(float));
}

static size_t filled_rows(const phorl_buffer *buffer)
{
    return PHORL_MIN(buffer->imagined, buffer->room);
}

void phorl_buffer_keep(phorl_buffer *buffer, phorl_snapshot *snapshot)
{
    if (buffer->room > 0)
        PHORL_KEEP(snapshot, buffer->imagined);
    PHORL_KEEP_ARRAY(snapshot, buffer->ring, filled_rows(buffer) * (size_t)buffer->logged.width);
}

typedef struct dealer {
    const phorl_buffer *buffer;
    const phorl_agent *agent;
    int logged, normals; /* the first so many of the batch are logged */
    uint64_t seed;
} dealer;

static void deal_transitions(const dealer *d, int tile, phorl_random *random)
{
    const phorl_examples *table = &d->buffer->logged;
    phorl_minibatch *batch = &d->agent->batches[tile];
    size_t ring = (size_t)(d->buffer->ring - table->rows) / (size_t)table->width;
    size_t filled = filled_rows(d->buffer);
    int size = d->agent->settings.batch;
    uint32_t rows[PHORL_TILE];
    PHORL_FOR_LANES(lane)
    {
        int place = tile * PHORL_TILE + lane;
        bool imagined = place >= d->logged && place < size;
        rows[lane] = (uint32_t)(imagined ? ring + phorl_random_below(random, filled)
                                         : phorl_random_below(random, table->count));
        batch->share[lane] = place < size ? 1.0F / (float)size : 0;
        batch->logged_share[lane] = place < d->logged ? 1.0F / (float)d->logged : 0;
    }
    phorl_net_gather(&d->agent->critic, table->rows, table->width, rows, batch->state);
}

static void deal_tile(void *context, size_t tile, int worker)
{
    (void)worker;
    const dealer *d = context;
    const phorl_agent *agent = d->agent;
    const phorl_minibatch *batch = &agent->batches[tile];
    int samples = agent->settings.samples;
    phorl_random random = phorl_random_stream(
        d->seed, "batch", (uint64_t)agent->updates * (uint64_t)agent->tiles + tile);
    deal_transitions(d, (int)tile, &random);
    phorl_draw_normals(agent, &random, (d->normals + 2 * samples) * agent->settings.actions,
                       batch->normal);
    for (int i = 0; i < samples * phorl_action_lanes(agent); i++)
        batch->uniform[i] = (float)(2 * phorl_random_uniform(&random) - 1);
}

void phorl_buffer_deal(const phorl_buffer *buffer, const phorl_agent *agent, double real,
                       int normals, uint64_t seed)
{
    int size = agent->settings.batch, logged = buffer->imagined > 0 ? (int)ceil(real * size) : size;
    phorl_parallel_for(agent->workers, (size_t)agent->tiles, deal_tile,
                       &(dealer){buffer, agent, logged, normals, seed});
}
