#include "control/learners/dreams.h"

#include "base/parallel.h"

/* The workspace for one tile of episodes, and what came of them. */
typedef struct phorl_sleeper {
    phorl_forecaster forecaster;
    phorl_outcome outcome;
    phorl_step step;
    double *noise; /* [actions][PHORL_TILE] */
    phorl_examples transitions;
    phorl_dream_counts counts;
} sleeper;

void phorl_dreams_equip(phorl_dreams *dreams, const phorl_model *model, phorl_arena *arena)
{
    const phorl_agent *agent = dreams->scribe->agent;
    int most = dreams->rollouts->scene.truth.length * PHORL_TILE, width = agent->layout.width;
    dreams->sleepers = PHORL_NEW(arena, sleeper, agent->workers);
    for (int i = 0; i < agent->workers && !arena->failed; i++)
        dreams->sleepers[i] = (sleeper){
            phorl_forecaster_create(model, arena), phorl_outcome_create(model->plant, arena),
            phorl_step_create(agent, arena), PHORL_NEW(arena, double, phorl_action_lanes(agent)),
            .transitions = {0, width, PHORL_NEW_GRID(arena, float, most, width)}};
}

static void explore(const phorl_scribe *scribe, phorl_desk *desk, sleeper *s, phorl_random *random,
                    double *seen)
{
    phorl_appraisal sample = {.action = s->step.action,
                              .log_density = desk->appraisals->log_density};
    phorl_read_state(scribe->policy, seen, s->step.state);
    phorl_draw_normals(scribe->agent, random, scribe->agent->settings.actions, s->noise);
    phorl_choose(scribe->agent, desk, PHORL_LOOKING, s->step.state);
    phorl_sample(scribe->agent, &desk->choice, s->noise, &sample);
    phorl_write_moves(scribe->policy, s->step.action, seen);
}

/* Takes the step at `time`, and gives it its shaped rewards and its sequels. */
static void live_through(const phorl_scribe *scribe, phorl_rollout *rollout, sleeper *s, int time)
{
    bool began[PHORL_TILE], sound[PHORL_TILE];
    PHORL_FOR_LANES(lane)
    began[lane] = time < rollout->ends[lane];
    phorl_lanes_fill(s->outcome.returns, 0, 1);
    phorl_rollout_advance(rollout, scribe->objective, time, &s->outcome);
    PHORL_FOR_LANES(lane)
    {
        sound[lane] = time < rollout->ends[lane];
        s->step.reward[lane] = s->outcome.returns[lane];
        s->step.sequel[lane] = !began[lane]                     ? PHORL_NO_STEP
                               : time + 1 < rollout->ends[lane] ? PHORL_MORE_STEPS
                               : rollout->finished[lane]        ? PHORL_FINISH
                                                                : PHORL_MISHAP;
    }
    phorl_shape(&rollout->shaper, scribe->objective->tariffs, PHORL_IN_ROLLOUTS,
                phorl_track_at(&rollout->scene.truth, time, 0), sound, s->step.reward, NULL);
    phorl_scale_rewards(scribe, &s->step);
}

static void revise(const phorl_dreams *dreams, phorl_rollout *rollout, sleeper *s, int time)
{
    double doubt[PHORL_TILE];
    if (dreams->method->revise && dreams->pessimism.strength > 0) {
        phorl_gauge_read(&dreams->gauge, &s->forecaster,
                         phorl_track_at(&rollout->scene.truth, time, 0), doubt);
        dreams->method->revise(&dreams->pessimism, doubt, &s->step);
    }
    PHORL_FOR_LANES(lane)
    {
        if (s->step.sequel[lane] == PHORL_HALT)
            rollout->ends[lane] = time + 1;
        s->counts.steps += s->step.sequel[lane] != PHORL_NO_STEP;
        s->counts.halts += s->step.sequel[lane] == PHORL_HALT;
    }
}

static void dream_tile(void *context, size_t index, int worker)
{
    const phorl_dreams *dreams = context;
    phorl_rollout *rollout = &dreams->rollouts[index];
    sleeper *s = &dreams->sleepers[index];
    phorl_draw draw = {dreams->seed, dreams->tiles + index, false};
    phorl_random random = phorl_random_stream(draw.seed, "exploration", draw.index);
    s->transitions.count = 0;
    s->counts = (phorl_dream_counts){0};
    phorl_rollout_begin(rollout, draw, &s->outcome);
    for (int time = 0; time < rollout->scene.truth.length; time++) {
        double *seen = phorl_track_at(&rollout->scene.seen, time, 0);
        explore(dreams->scribe, &dreams->scribe->agent->desks[worker], s, &random, seen);
        live_through(dreams->scribe, rollout, s, time);
        revise(dreams, rollout, s, time);
        phorl_record(dreams->scribe, seen, &s->step, &s->transitions);
    }
}

/* A wave of tiles at a time, so that they reach the buffer in order. */
void phorl_dream(phorl_dreams *dreams, int tiles, phorl_buffer *buffer)
{
    for (int workers = dreams->scribe->agent->workers; tiles > 0; tiles -= workers) {
        int wave = PHORL_MIN(tiles, workers);
        phorl_parallel_for(workers, (size_t)wave, dream_tile, dreams);
        for (const sleeper *s = dreams->sleepers; s < dreams->sleepers + wave; s++) {
            phorl_buffer_add(buffer, &s->transitions);
            dreams->all.steps += s->counts.steps;
            dreams->all.halts += s->counts.halts;
        }
        dreams->tiles += (uint64_t)wave;
    }
}
