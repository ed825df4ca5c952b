/* MOPO: SAC on logged and imagined transitions, where an imagined one pays for its uncertainty. */
#include "control/learners/method.h"

static void penalise(const phorl_pessimism *pessimism, const double *doubt, phorl_step *step)
{
    PHORL_FOR_LANES(lane)
    step->reward[lane] -= phorl_pessimism_penalty(pessimism) * doubt[lane];
}

const phorl_method phorl_mopo_sac = {.update = phorl_sac_update,
                                     .normals = 2,
                                     .revise = penalise,
                                     .steps = 12000,
                                     .rate = 1e-3,
                                     .critic_rate = 1e-2,
                                     .real = 0.05,
                                     .exploration = 0.05};
