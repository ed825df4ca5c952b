/* SPDX-License-Identifier: MIT */
#include "runtime.h"

#include "drift.h"
#include "guard.h"

#include <math.h>
#include <string.h>

static double *current_row(const phorl_runtime *runtime, const phorl_runtime_state *state)
{
    return state->history + runtime->depth * runtime->width;
}

static double shift_of(const phorl_runtime_state *state, int column)
{
    return state->drift ? state->drift->shift[column] : 0;
}

void phorl_runtime_reset(const phorl_runtime *runtime, phorl_runtime_state *state)
{
    for (double *row = state->history; row <= current_row(runtime, state); row += runtime->width) {
        memset(row, 0, sizeof(double) * (size_t)runtime->width);
        for (int i = 0; i < runtime->sensor_count; i++)
            row[runtime->sensors[i].column] = NAN;
        for (int i = 0; i < runtime->action_count; i++)
            row[runtime->first_action + i] = runtime->actuators[i].usual;
    }
    state->started = state->has_history = false;
    state->missed = PHORL_SHORT_GAP + 1;
    state->reason = PHORL_KNOWN;
    state->breach = -1;
    if (state->drift)
        phorl_drift_reset(state->drift);
}

/* Ages the history by a row. The current row then holds the last interval's actions. */
static void advance(const phorl_runtime *runtime, phorl_runtime_state *state, const double *applied)
{
    double *now = current_row(runtime, state);
    for (int i = 0; applied && i < runtime->action_count; i++)
        if (isfinite(applied[i]))
            now[runtime->first_action + i] = applied[i];
    memmove(state->history, state->history + runtime->width,
            sizeof(double) * (size_t)(runtime->depth * runtime->width));
    now[runtime->elapsed] += state->started ? runtime->dt : 0;
    state->started = true;
}

/* What cannot be believed is entered as NaN. The reason is about the first such sensor. */
static phorl_reason observe(const phorl_runtime *runtime, phorl_runtime_state *state,
                            const double *observation)
{
    phorl_reason reason = PHORL_KNOWN;
    for (int i = runtime->sensor_count - 1; i >= 0; i--) {
        const phorl_sensor *sensor = &runtime->sensors[i];
        double value = observation[i];
        bool believed = isfinite(value) && value >= sensor->low && value <= sensor->high;
        current_row(runtime, state)[sensor->column] = believed ? value : NAN;
        if (!believed) {
            reason = isfinite(value) ? PHORL_UNFAMILIAR_MEASUREMENT : PHORL_BAD_MEASUREMENT;
            state->culprit = i;
        }
    }
    return reason;
}

/* Without a history, the plant is taken to have been as it is now. */
static void estimate(const phorl_runtime *runtime, const phorl_runtime_state *state)
{
    double *now = current_row(runtime, state);
    if (state->estimate) {
        double *view = phorl_drift_view(state->drift, runtime, now);
        state->estimate(state->context, view, state->missed > PHORL_SHORT_GAP);
        for (int column = 0; column < runtime->first_action; column++)
            now[column] = view[column] + shift_of(state, column);
    }
    for (int row = 0; row < runtime->depth && !state->has_history; row++)
        memcpy(state->history + row * runtime->width, now, sizeof(double) * (size_t)runtime->width);
}

/* Separate sums let a compiler use vector instructions without reordering anything. */
static float dot(const float *a, const float *b, int count)
{
    enum { SUMS = 8 };
    float sums[SUMS] = {0}, sum = 0;
    for (; count >= SUMS; count -= SUMS, a += SUMS, b += SUMS)
        for (int k = 0; k < SUMS; k++)
            sums[k] += a[k] * b[k];
    for (int k = 0; k < count; k++)
        sum += a[k] * b[k];
    return sum + (((sums[0] + sums[4]) + (sums[1] + sums[5])) +
                  ((sums[2] + sums[6]) + (sums[3] + sums[7])));
}

/* Returns the weights that follow the layer's. */
static const float *apply_layer(const float *weights, const float *input, int inputs, float *output,
                                int outputs)
{
    const float *biases = weights + outputs * inputs;
    for (int i = 0; i < outputs; i++)
        output[i] = biases[i] + dot(weights + i * inputs, input, inputs);
    return biases + outputs;
}

static void read_features(const phorl_runtime *runtime, const double *now, float *features)
{
    for (int i = 0; i < runtime->feature_count; i++) {
        const phorl_feature *feature = &runtime->features[i];
        double value = now[feature->shift * runtime->width + feature->column];
        if (feature->minus_column >= 0)
            value -= now[feature->minus_shift * runtime->width + feature->minus_column];
        features[i] = (float)((value - feature->centre) * feature->gain);
    }
}

static void compute_drives(const phorl_runtime *runtime, const phorl_runtime_state *state,
                           double *drives)
{
    int widest = 0;
    for (int layer = 0; layer <= runtime->layer_count; layer++)
        widest = runtime->widths[layer] > widest ? runtime->widths[layer] : widest;
    float *features = state->scratch, *buffers[] = {features + widest, features + 2 * widest};
    const float *weights = runtime->weights, *input = features;
    read_features(runtime, phorl_drift_view(state->drift, runtime, current_row(runtime, state)),
                  features);
    for (int layer = 0; layer < runtime->layer_count; layer++) {
        float *output = buffers[layer % 2];
        int outputs = runtime->widths[layer + 1];
        weights = apply_layer(weights, input, runtime->widths[layer], output, outputs);
        for (int i = 0; i < outputs && layer + 1 < runtime->layer_count; i++)
            output[i] /= 1 + expf(-output[i]);
        input = output;
    }
    float *direct = buffers[runtime->layer_count % 2];
    apply_layer(weights, features, runtime->feature_count, direct, runtime->action_count);
    for (int i = 0; i < runtime->action_count; i++)
        drives[i] = input[i] + direct[i];
}

/* The drive picks a target in the range, and the action moves smoothly towards it. */
static double move(const phorl_actuator *actuator, double before, double drive, double shift)
{
    double half = (actuator->high - actuator->low) / 2;
    double target = actuator->low + half + half * tanh(drive) + shift;
    if (!isfinite(actuator->max_change))
        return target;
    return before + actuator->max_change * tanh((target - before) / actuator->max_change);
}

/* Writes the move that the planner or the policy wants. */
static phorl_reason decide(const phorl_runtime *runtime, const phorl_runtime_state *state,
                           double *wanted)
{
    double *now = current_row(runtime, state);
    if (state->drift)
        phorl_drift_update(state->drift, runtime, now, !state->has_history);
    if (state->plan)
        state->plan(state->planner, now, !state->has_history, wanted);
    else
        compute_drives(runtime, state, wanted);
    for (int i = 0, column = runtime->first_action; i < runtime->action_count; i++, column++) {
        if (!isfinite(wanted[i]))
            return PHORL_NO_ANSWER;
        if (!state->plan)
            wanted[i] =
                move(&runtime->actuators[i], now[column], wanted[i], shift_of(state, column));
    }
    return PHORL_KNOWN;
}

/* Brings the wanted move, or else the fallback, within the ranges, the rates and the limits. */
static void restrain(const phorl_runtime *runtime, phorl_runtime_state *state, bool known,
                     double *action)
{
    const double *now = current_row(runtime, state), *held = now + runtime->first_action;
    for (int i = 0; i < runtime->action_count; i++) {
        const phorl_actuator *actuator = &runtime->actuators[i];
        double fallback = actuator->holds ? held[i] : actuator->fallback;
        action[i] = phorl_actuator_reach(actuator, held[i], known ? action[i] : fallback);
    }
    if (state->guard)
        state->breach =
            known ? phorl_guard_filter(state->guard, now, held, !state->has_history, action)
                  : phorl_guard_project(state->guard, now, held, action);
}

bool phorl_runtime_step(const phorl_runtime *runtime, phorl_runtime_state *state,
                        const double *observation, const double *applied, double *action)
{
    advance(runtime, state, applied);
    state->reason = observe(runtime, state, observation);
    if (state->reason == PHORL_KNOWN) {
        estimate(runtime, state);
        state->reason = decide(runtime, state, action);
        state->missed = state->reason == PHORL_KNOWN ? 0 : PHORL_SHORT_GAP + 1;
    } else if (state->missed <= PHORL_SHORT_GAP) {
        state->missed++;
        if (state->estimate)
            state->estimate(state->context,
                            phorl_drift_view(state->drift, runtime, current_row(runtime, state)),
                            false);
    }
    bool known = state->reason == PHORL_KNOWN;
    restrain(runtime, state, known, action);
    memcpy(current_row(runtime, state) + runtime->first_action, action,
           sizeof(double) * (size_t)runtime->action_count);
    return state->has_history = known;
}
