/* SPDX-License-Identifier: MIT
 *
 * What a deployed controller runs for one sample. It is C99, and needs only libm and no heap.
 *
 * The history is a table of rows, oldest first, with a column for each variable of the plant. */
#ifndef PHORL_RUNTIME_H
#define PHORL_RUNTIME_H

#include <stdbool.h>

/* A network's input: one value of the history, or the difference of two, centred and scaled.
 * A shift of 0 is the current row, and -1 the row before. */
typedef struct phorl_feature {
    int column, shift;
    int minus_column, minus_shift; /* the column is -1 if nothing is subtracted */
    double centre, gain;
} phorl_feature;

typedef struct phorl_sensor {
    int column;
    double low, high; /* the controller knows nothing outside these */
} phorl_sensor;

typedef struct phorl_actuator {
    double low, high, max_change; /* `max_change` may be infinite */
    double usual;                 /* what is assumed to have been held before the first sample */
    double fallback;
    bool holds; /* in place of the fallback */
} phorl_actuator;

/* The nearest that an action can come to its target: within the range, and then `max_change`. */
static inline double phorl_actuator_reach(const phorl_actuator *actuator, double held,
                                          double target)
{
    double low = held - actuator->max_change, high = held + actuator->max_change;
    target = target < low ? low : target > high ? high : target;
    return target < actuator->low    ? actuator->low
           : target > actuator->high ? actuator->high
                                     : target;
}

/* The policy is a SiLU network plus a linear map, both from the features to one drive for each
 * action. `weights` holds each layer's matrix [outputs][inputs] and biases, then the map's. */
typedef struct phorl_runtime {
    int width, depth; /* the history has depth + 1 rows; depth is at least 1 */
    int first_action, elapsed;
    double dt;
    int sensor_count, action_count, feature_count, layer_count;
    const phorl_sensor *sensors;
    const phorl_actuator *actuators;
    const phorl_feature *features;
    const int *widths; /* [layer_count + 1], from the features to the actions */
    const float *weights;
} phorl_runtime;

typedef enum phorl_reason {
    PHORL_KNOWN,
    PHORL_BAD_MEASUREMENT,
    PHORL_UNFAMILIAR_MEASUREMENT,
    PHORL_NO_ANSWER /* the estimate or the policy was not a number */
} phorl_reason;

/* An estimate is carried over this many samples without measurements. */
enum { PHORL_SHORT_GAP = 64 };

/* The caller supplies the memory, and the parts that reach the model, and then resets. */
typedef struct phorl_runtime_state {
    double *history; /* [depth + 1][width] */
    float *scratch;  /* [3][the widest layer] */
    /* Fills in the unmeasured states of the row `now`; NULL if there are none. Through a short gap
     * it is called with NaN for what is missing. */
    void (*estimate)(void *context, double *now, bool first);
    void *context;
    /* Writes the move that is wanted, in place of the policy; or NULL. */
    void (*plan)(void *planner, const double *now, bool first, double *move);
    void *planner;
    struct phorl_drift *drift; /* NULL if the plant is taken to stay as it was */
    struct phorl_guard *guard; /* NULL if there are no limits to keep */
    bool started, has_history;
    int missed; /* samples since the last sound estimate */
    phorl_reason reason;
    int culprit; /* the sensor that the reason is about */
    int breach;  /* the first limit that the last move is not expected to keep, or -1 */
} phorl_runtime_state;

void phorl_runtime_reset(const phorl_runtime *runtime, phorl_runtime_state *state);

/* `applied` is NULL, or what was really held over the last interval (NaN where it was the
 * controller's own move). Returns whether the situation is known. */
bool phorl_runtime_step(const phorl_runtime *runtime, phorl_runtime_state *state,
                        const double *observation, const double *applied, double *action);

#endif
