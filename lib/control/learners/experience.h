/* A plant's steps, logged or imagined, as an agent's transitions.
 *
 * An action is the policy's target within its range or, under a tight `max_change`, the move as a
 * share of that limit. So every action that an agent can take keeps both. Rewards are shaped, and
 * then measured from the operator's mean in units of the log's spread. */
#ifndef PHORL_CONTROL_LEARNERS_EXPERIENCE_H
#define PHORL_CONTROL_LEARNERS_EXPERIENCE_H

#include "control/imagination.h"
#include "control/learners/buffer.h"
#include "control/rollout.h"

/* What comes after a step. A mishap and a halt lead to the absorbing state, which pays for ever
 * less than both the log's worst reward and the step's own. */
typedef enum phorl_sequel {
    PHORL_NO_STEP,
    PHORL_MORE_STEPS, /* also where a log or a rollout merely stops */
    PHORL_FINISH,     /* of a batch */
    PHORL_MISHAP,     /* a trip, or a state that has run away */
    PHORL_HALT        /* MOReL's */
} phorl_sequel;

typedef struct phorl_step {
    float *state, *action, *next; /* tiles */
    double reward[PHORL_TILE];
    phorl_sequel sequel[PHORL_TILE];
} phorl_step;

/* What translating takes. Threads share it. */
typedef struct phorl_scribe {
    const phorl_policy *policy;
    const phorl_agent *agent;
    const phorl_objective *objective;
    double logged_reward; /* the operator's mean */
} phorl_scribe;

/* The caller checks the arena for failure. */
phorl_step phorl_step_create(const phorl_agent *agent, phorl_arena *arena);

void phorl_read_state(const phorl_policy *policy, const double *now, float *state);

/* Writes the moves of the row `now`. */
void phorl_write_moves(const phorl_policy *policy, const float *action, double *now);

/* Takes a step's rewards from the plant's unit to the agent's. */
void phorl_scale_rewards(const phorl_scribe *scribe, phorl_step *step);

/* Adds the lanes of the step from the row `now` to `transitions`, which has room for them. */
void phorl_record(const phorl_scribe *scribe, const double *now, phorl_step *step,
                  phorl_examples *transitions);

/* Creates a buffer that holds the log but for its held-out pieces, and sets the agent's levers. */
phorl_status phorl_record_log(const phorl_scribe *scribe, const phorl_imagination *source,
                              size_t room, phorl_buffer *buffer, phorl_arena *arena,
                              phorl_error *error);

#endif
