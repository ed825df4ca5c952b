#include "control/offset.h"

#include "control/lookahead.h"

enum { MOST_BLOCKS = 512 };

static const double FASTEST = 0.7;

/* Writes the mean surprises of the block of steps that begins at rows [lags + block + 1][width]. */
static void measure_block(phorl_lookahead *ahead, const double *rows, unsigned turn, double *means)
{
    const phorl_model *model = ahead->model;
    const phorl_plant *plant = model->plant;
    size_t end = (size_t)model->depth + PHORL_DRIFT_BLOCK + 1;
    phorl_log block = {.width = plant->width, .values = (double *)rows};
    phorl_lookahead_use(ahead, PHORL_DRIFT_BLOCK);
    for (int lane = 0; lane < PHORL_DRIFT_BLOCK; lane++)
        phorl_track_load(&ahead->track, lane, &block,
                         (phorl_place){(size_t)(model->depth + lane), 0, end}, 0);
    phorl_lookahead_step(ahead, (int)(turn % (unsigned)model->members), NULL);
    for (int m = 0; m < phorl_measured_count(plant); m++) {
        int column = plant->observed[m];
        means[m] = 0;
        for (int lane = 0; lane < PHORL_DRIFT_BLOCK; lane++)
            means[m] += (rows[(model->depth + lane + 1) * plant->width + column] -
                         ahead->next[column * PHORL_TILE + lane]) /
                        PHORL_DRIFT_BLOCK;
    }
}

static void surprise(void *context, const double *now, unsigned turn, double *means)
{
    phorl_lookahead *ahead = context;
    measure_block(ahead, now - (ahead->model->depth + PHORL_DRIFT_BLOCK) * ahead->track.width, turn,
                  means);
}

phorl_drift *phorl_drift_for(const phorl_model *model, const phorl_policy *policy,
                             phorl_runtime *runtime, phorl_arena *arena)
{
    const phorl_drift_rule *rule = &policy->drift;
    if (rule->pace == 0 || model->plant->policy.drift == PHORL_OFF)
        return NULL;
    runtime->depth = PHORL_MAX(runtime->depth, model->depth + PHORL_DRIFT_BLOCK);
    phorl_lookahead ahead = phorl_lookahead_create(model, (phorl_knowledge){0}, 0, arena);
    phorl_drift drift = {
        *rule,
        surprise,
        phorl_arena_copy(arena, &ahead, 1, sizeof ahead),
        .shift = PHORL_NEW(arena, double, rule->shifted),
        .view = PHORL_NEW_GRID(arena, double, runtime->depth + 1, runtime->width),
        .means = PHORL_NEW(arena, double, rule->count),
        .watches = PHORL_NEW(arena, phorl_watch, rule->count),
    };
    drift.rule.lags = model->depth;
    return phorl_arena_copy(arena, &drift, 1, sizeof drift);
}

/* False if the log has no whole block. The caller checks the arena for failure. */
static bool measure_spreads(const phorl_imagination *imagination, const phorl_drift_rule *rule,
                            phorl_arena *arena)
{
    const phorl_model *model = imagination->model;
    const phorl_log *log = imagination->log;
    phorl_lookahead ahead = phorl_lookahead_create(model, (phorl_knowledge){0}, 0, arena);
    double *means = PHORL_NEW(arena, double, rule->count);
    double *errors = PHORL_NEW_GRID(arena, double, rule->count, MOST_BLOCKS);
    size_t count = 0, length = (size_t)model->depth + PHORL_DRIFT_BLOCK;
    size_t stride = PHORL_MAX(log->rows / MOST_BLOCKS, PHORL_DRIFT_BLOCK), row = 0;
    for (const phorl_segment *s = log->segments;
         s < log->segments + log->segment_count && !arena->failed; s++)
        for (row = PHORL_MAX(row, s->first);
             row + length < s->first + s->rows && count < MOST_BLOCKS; row += stride, count++) {
            measure_block(&ahead, phorl_log_row(log, row), (unsigned)count, means);
            for (int m = 0; m < rule->count; m++)
                errors[(size_t)m * MOST_BLOCKS + count] = means[m];
        }
    for (int m = 0; m < rule->count && count > 0; m++)
        rule->spreads[m] = fmax(phorl_tail_spread(errors + m * MOST_BLOCKS, count),
                                1e-6 * imagination->profiles[model->plant->observed[m]].size);
    return count > 0;
}

phorl_status phorl_prepare_drift(const phorl_imagination *imagination, phorl_policy *policy,
                                 phorl_arena *arena, phorl_error *error)
{
    const phorl_plant *plant = policy->plant;
    bool follows = plant->policy.drift == PHORL_ON && plant->batch.steps == 0 &&
                   measure_spreads(imagination, &policy->drift, arena);
    PHORL_CHECK_MEMORY(arena, error);
    if (!follows)
        return PHORL_OK;
    /* A shift reaches the surprises at once, unless it has to pass through an unmeasured state. */
    int response = 1;
    if (plant->hidden_count > 0)
        PHORL_TRY(phorl_response_time(imagination, arena, &response, error));
    policy->drift.pace = fmin(PHORL_DRIFT_BLOCK / (2.0 * response), FASTEST);
    return phorl_map_offsets(imagination, policy, arena, error);
}
