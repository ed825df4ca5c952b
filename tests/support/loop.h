/* A controller in closed loop with the line, simulated here. */
#ifndef PHORL_TESTS_LOOP_H
#define PHORL_TESTS_LOOP_H

#include "runs.h"

#include "base/random.h"
#include "base/statistics.h"

/* x' = pole x + gain u - load + noise. The first `settling` steps are not counted. */
typedef struct line_loop {
    double pole, gain, noise;
    int settling, steps;
    double ignored; /* the share of the advice in whose place the operator makes the usual move */
    double usual;
    double limit, load;
} line_loop;

typedef struct line_outcome {
    phorl_tally states;
    double outside; /* the share of the states above the limit */
} line_outcome;

static inline line_outcome run_line(phorl_controller *controller, line_loop loop)
{
    phorl_random random = phorl_random_stream(1, "loop", 0);
    line_outcome outcome = {0};
    double x = 0, u = NAN;
    phorl_controller_reset(controller);
    for (int time = -loop.settling; time < loop.steps; time++) {
        double advice = NAN;
        ASSERT_NEAR(phorl_controller_step(controller, &x, &u, &advice), true, 0);
        u = phorl_random_uniform(&random) < loop.ignored ? loop.usual : advice;
        x = loop.pole * x + loop.gain * u - loop.load + loop.noise * phorl_random_normal(&random);
        if (time < 0)
            continue;
        phorl_tally_add(&outcome.states, x);
        outcome.outside += (x > loop.limit) / (double)loop.steps;
    }
    return outcome;
}

#endif
