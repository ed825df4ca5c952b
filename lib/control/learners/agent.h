/* An actor with its critics, as every off-policy learner has them. It knows nothing of plants.
 *
 * A state is the policy's features and then the previous actions. Actions lie in [-1, 1]. The batch
 * is cut into tiles with gradients of their own, which are summed in order, so that threads make no
 * difference. */
#ifndef PHORL_CONTROL_LEARNERS_AGENT_H
#define PHORL_CONTROL_LEARNERS_AGENT_H

#include "kernels/lanes.h"
#include "nn/net.h"
#include "optim/adam.h"

/* plant/settings.c says what these mean. */
typedef struct phorl_agent_settings {
    int features, actions;
    phorl_widths hidden;
    int batch, samples;
    double discount, polyak, rate, critic_rate, decay, exploration, pessimism, expectile;
} phorl_agent_settings;

typedef enum phorl_part {
    PHORL_FIRST_CRITIC,
    PHORL_SECOND_CRITIC,
    PHORL_ACTOR,       /* a network to the drives and the log spreads, then a map to the drives */
    PHORL_TEMPERATURE, /* the logarithm of the entropy's weight */
    PHORL_STATE_VALUE,
    PHORL_PARTS
} phorl_part;

enum { PHORL_CRITICS = 2 };

typedef struct phorl_trainee {
    float *weights, *target; /* [adam.count]; the target follows the weights slowly */
    phorl_adam adam;
} phorl_trainee;

/* Where the pieces of a transition start, in a buffer's row or a tile. The state comes first. */
typedef struct phorl_layout {
    int action, next, reward;
    int goes_on; /* 0 if the reward includes all that follows, and else 1 */
    int width;
} phorl_layout;

/* One tile of the batch. */
typedef struct phorl_minibatch {
    float *state, *action, *next, *reward, *goes_on; /* in one block, as the layout says */
    float share[PHORL_TILE];                         /* of each lane in a mean over the batch */
    float logged_share[PHORL_TILE];                  /* and in one over its logged transitions */
    double *normal;                                  /* [2 + 2 * samples][actions] tiles of noise */
    float *uniform;                                  /* [samples][actions] tiles, in [-1, 1] */
    float *kept;                                     /* [actions + 1] tiles, between lessons */
    float *gradients[PHORL_PARTS];
} phorl_minibatch;

/* The actor's answer to a tile of states: actions are tanh(mean + spread * noise). */
typedef struct phorl_choice {
    float *output, *direct, *memory;    /* of the network and the map */
    double *reach;                      /* [actions] the tanh of the drives */
    double *mean, *log_spread, *spread; /* [actions] */
    double *to_mean, *to_log_spread;    /* [actions] adjoints */
} phorl_choice;

/* A critic's answer to a tile of states and actions. */
typedef struct phorl_appraisal {
    float *input, *memory, *value;
    float *action;       /* [actions] if they were sampled */
    double *log_density; /* [1] of those */
} phorl_appraisal;

/* One thread's workspace. */
typedef struct phorl_desk {
    phorl_choice choice;
    phorl_appraisal *appraisals; /* [PHORL_CRITICS + 3 * samples] */
    float *scratch, *pulled;
} phorl_desk;

/* How one action meets the actor and the critics. */
typedef struct phorl_lever {
    /* With 0, the mean is the drive. Otherwise the action is a share of the rate limit, and its
     * mean is this times the way from the previous action to the tanh of the drive. */
    double pace;
    float centre, gain; /* scale it for the critics */
} phorl_lever;

typedef struct phorl_agent {
    phorl_agent_settings settings;
    phorl_layout layout;
    phorl_net actor, linear, critic, state_value;
    phorl_lanes_op *const *ops;
    phorl_lever *levers; /* [actions] */
    phorl_trainee parts[PHORL_PARTS];
    int tiles, workers;
    phorl_minibatch *batches; /* [tiles] */
    phorl_desk *desks;        /* [workers] */
    int updates;              /* so far */
    double pace, actor_pace;  /* scale the learning rates */
} phorl_agent;

/* The actor's weights are zero but for its spread. The caller checks the arena for failure. */
phorl_agent phorl_agent_create(const phorl_agent_settings *settings, uint64_t seed, int threads,
                               phorl_arena *arena);

/* Starts the actor from a policy's weights, and gives them back. */
void phorl_agent_adopt(const phorl_agent *agent, const float *weights);
void phorl_agent_export(const phorl_agent *agent, float *weights);

/* All that an update changes, but for their count. */
void phorl_agent_keep(phorl_agent *agent, phorl_snapshot *snapshot);

/* Works on one tile, and adds to its gradients. */
typedef void phorl_lesson(const phorl_agent *agent, phorl_desk *desk, phorl_minibatch *batch);
void phorl_agent_study(const phorl_agent *agent, phorl_lesson *lesson);

typedef enum phorl_targets { PHORL_TARGETS_STAY, PHORL_TARGETS_FOLLOW } phorl_targets;

/* Moves the parts from `first` to `last` down their gradients, which it clears. */
void phorl_agent_step(phorl_agent *agent, phorl_part first, phorl_part last, phorl_targets targets);

#endif
