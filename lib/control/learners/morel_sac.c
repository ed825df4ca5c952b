/* MOReL: SAC on logged and imagined transitions, where an unknown one leads to the absorbing state.
 */
#include "control/learners/method.h"

static void halt(const phorl_pessimism *pessimism, const double *doubt, phorl_step *step)
{
    PHORL_FOR_LANES(lane)
    if (doubt[lane] > phorl_pessimism_frontier(pessimism) &&
        (step->sequel[lane] == PHORL_MORE_STEPS || step->sequel[lane] == PHORL_FINISH))
        step->sequel[lane] = PHORL_HALT;
}

const phorl_method phorl_morel_sac = {.update = phorl_sac_update,
                                      .normals = 2,
                                      .revise = halt,
                                      .steps = 12000,
                                      .rate = 1e-3,
                                      .critic_rate = 1e-2,
                                      .real = 0.05,
                                      .exploration = 0.05};
