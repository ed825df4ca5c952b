/* COMBO: CQL on logged and imagined transitions. Values are pushed down at all of their states and
 * lifted only on the logged ones, so it needs no measure of uncertainty. */
#include "control/learners/method.h"

const phorl_method phorl_combo = {.update = phorl_cql_update,
                                  .normals = 2,
                                  .steps = 3000,
                                  .rate = 1e-3,
                                  .critic_rate = 5e-3,
                                  .samples = 2,
                                  .real = 0.5,
                                  .exploration = 0.089};
