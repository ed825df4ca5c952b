/* What a policy gains by meeting a batch's `until` sooner.
 *
 * The count of steps has no gradient, so a task such as "finish quickly" would teach nothing. In
 * its place stands the moment at which the condition is crossed, between the last two samples. */
#include "control/rollout.h"

static const double *const *progress_at(phorl_rollout *rollout, int time)
{
    const double *now = phorl_track_at(&rollout->scene.truth, time, 0);
    return phorl_evaluate(&rollout->evaluator, &rollout->progress, now,
                          now + phorl_offset(rollout->adjoint.width, 0, 1));
}

void phorl_rollout_time_finishes(phorl_rollout *rollout, const phorl_objective *objective, int time)
{
    if (!rollout->world->plant->batch.has_until || time == 0)
        return;
    double before[PHORL_BATCH_OUTPUTS][PHORL_TILE];
    _Alignas(64) double seeds[PHORL_BATCH_OUTPUTS * PHORL_TILE] = {0};
    const double *const *progress = progress_at(rollout, time - 1);
    for (int k = 0; k < PHORL_BATCH_OUTPUTS; k++)
        phorl_lanes_copy(before[k], progress[k], 1);
    progress = progress_at(rollout, time);
    const double *reward = phorl_rollout_task(rollout, time)[PHORL_TASK_STEP_REWARD];
    const double *until = progress[PHORL_BATCH_UNTIL], *final = progress[PHORL_BATCH_FINAL];
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        double speed = until[lane] - before[PHORL_BATCH_UNTIL][lane];
        double worth_of_a_step = reward[lane] + final[lane] - before[PHORL_BATCH_FINAL][lane];
        if (rollout->finished[lane] && rollout->ends[lane] == time + 1 && until[lane] > 0)
            seeds[PHORL_BATCH_UNTIL * PHORL_TILE + lane] =
                worth_of_a_step / speed / objective->reward_spread;
    }
    const phorl_track *truth = &rollout->scene.truth, *adjoint = &rollout->adjoint;
    phorl_evaluate_adjoint(&rollout->evaluator, &rollout->progress, phorl_track_at(truth, time, 0),
                           phorl_track_at(truth, time + 1, 0), seeds,
                           phorl_track_at(adjoint, time, 0), phorl_track_at(adjoint, time + 1, 0));
}
