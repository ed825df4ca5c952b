#include "control/descent.h"

#include "base/statistics.h"

#include <cblas.h>
#include <math.h>

/* The linear map has few weights, which must grow large; the network's decay keeps its gain low in
 * directions that the cost does not care about. */
static const float LINEAR_HASTE = 3, DECAY = 0.1F;

/* In shares of an action's spread, to which a twentieth of its range is added. */
static const double LONGEST_STEP = 0.2, LEAST_SPREAD = 0.1;

phorl_descent phorl_descent_create(phorl_policy *policy, phorl_arena *arena)
{
    return (phorl_descent){
        .policy = policy,
        .net_soap = phorl_soap_create(&policy->net, arena),
        .linear_soap = phorl_soap_create(&policy->linear, arena),
        .actor = phorl_actor_create(policy, arena),
        .probe = phorl_track_create(policy->plant->width, policy->depth, 0, arena),
        .before = PHORL_NEW_GRID(arena, double, policy->net.outputs, PHORL_TILE),
    };
}

void phorl_descent_watch(const phorl_descent *descent, const phorl_track *seen)
{
    const phorl_track *probe = &descent->probe;
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        const double *from =
            phorl_track_at(seen, lane * seen->length / PHORL_TILE - probe->depth, 0);
        for (size_t at = (size_t)lane; at < phorl_track_size(probe); at += PHORL_TILE)
            probe->values[at] = from[at];
    }
}

/* Gradients shrink a hundredfold as the policy improves, so the clip follows their typical norm. */
static bool clip(phorl_descent *descent, float *gradient)
{
    int count = (int)descent->policy->weight_count;
    double norm = cblas_snrm2(count, gradient, 1);
    if (!isfinite(norm) || norm == 0)
        return false;
    if (descent->first_norm == 0)
        descent->first_norm = descent->typical_norm = norm;
    double clipped = fmin(norm, 2 * descent->typical_norm);
    descent->typical_norm += 0.1 * (clipped - descent->typical_norm);
    cblas_sscal(count, (float)(clipped / norm / descent->first_norm), gradient, 1);
    return true;
}

static const double *targets_on_probe(phorl_descent *descent)
{
    phorl_actor_act(&descent->actor, phorl_track_at(&descent->probe, 0, 0));
    return descent->actor.reach;
}

static double length_of_step(const double *before, const double *after, int actions)
{
    double longest = 0;
    for (int at = 0; at < actions * PHORL_TILE; at += PHORL_TILE) {
        phorl_tally activity = {0}, change = {0};
        for (int lane = at; lane < at + PHORL_TILE; lane++) {
            phorl_tally_add(&activity, before[lane]);
            phorl_tally_add(&change, after[lane] - before[lane]);
        }
        longest =
            fmax(longest, phorl_tally_rms(&change) / (phorl_tally_sd(&activity) + LEAST_SPREAD));
    }
    return longest;
}

double phorl_descent_pace(int update, int updates)
{
    enum { WARM_UP = 10 };
    return fmin((update + 1.0) / WARM_UP, 1) * (1 + cos(M_PI * update / updates)) / 2;
}

void phorl_descent_step(phorl_descent *descent, float *gradient, double rate, double pace)
{
    const phorl_policy *policy = descent->policy;
    int count = (int)policy->weight_count, net_count = (int)policy->net.weight_count;
    if (!clip(descent, gradient))
        return;
    phorl_soap_direction(descent->net_soap, gradient);
    phorl_soap_direction(descent->linear_soap, gradient + net_count);
    cblas_saxpy(net_count, DECAY, policy->weights, 1, gradient, 1);
    cblas_sscal(count - net_count, LINEAR_HASTE, gradient + net_count, 1);
    phorl_lanes_copy(descent->before, targets_on_probe(descent), policy->net.outputs);
    cblas_saxpy(count, (float)(-pace * rate), gradient, 1, policy->weights, 1);
    double excess =
        length_of_step(descent->before, targets_on_probe(descent), policy->net.outputs) /
        (pace * LONGEST_STEP);
    if (excess > 1)
        cblas_saxpy(count, (float)(pace * rate * (1 - 1 / excess)), gradient, 1, policy->weights,
                    1);
}

void phorl_descent_keep(phorl_descent *descent, phorl_snapshot *snapshot)
{
    PHORL_KEEP_ARRAY(snapshot, descent->policy->weights, descent->policy->weight_count);
    PHORL_KEEP(snapshot, descent->first_norm);
    PHORL_KEEP(snapshot, descent->typical_norm);
    phorl_soap_keep(descent->net_soap, snapshot);
    phorl_soap_keep(descent->linear_soap, snapshot);
}
