/* The policy's gradient through whole rollouts, against finite differences. */
#include "../support/runs.h"

#include "control/imagination.h"
#include "control/study.h"
#include "run/run.h"

enum { HORIZON = 8 };

typedef struct bench {
    phorl_imagination imagination;
    phorl_world world;
    phorl_policy *policy;
    phorl_rollout rollout;
    phorl_objective objective;
    phorl_outcome outcome;
} bench;

/* The edges are wide and priced, so that the limit and the trip each weigh in the gradient. */
static bench *bench_for(const phorl_run *run)
{
    bench *b = PHORL_NEW(&test_arena, bench, 1);
    double reward = 0;
    /* The gradient is cut on purpose where a set point is drawn anew, so keep the log's. */
    PHORL_FOR_SPAN (setpoint, run->plant->setpoints)
        run->plant->quantities[setpoint].has_range = false;
    ASSERT_OK(
        phorl_imagination_init(&b->imagination, run->model, run->log, &test_arena, &test_error));
    b->imagination.variety.few_setpoints = false;
    b->world = phorl_imagination_world(&b->imagination);
    b->policy = run->policy;
    b->rollout =
        phorl_rollout_create(&b->world, b->policy, run->model->coefficients, HORIZON, &test_arena);
    b->outcome = phorl_outcome_create(run->plant, &test_arena);
    ASSERT_OK(phorl_calibrate_tariffs(run->model, run->log, &test_arena, &b->objective.tariffs,
                                      &test_error));
    ASSERT_OK(phorl_study_operator(&b->rollout, 1, b->policy, &b->objective, &reward, &test_arena,
                                   &test_error));
    b->objective.stop_edge = 0.4;
    b->objective.stop_price = 1.5;
    for (int limit = 0; limit < run->plant->limit_count; limit++) {
        b->objective.tariffs[limit].edge = 0.4;
        b->objective.tariffs[limit].weight = 7.5 * b->objective.reward_spread;
    }
    phorl_random random = phorl_random_stream(1, "weights", 0);
    phorl_net_randomise_f32(&b->policy->net, b->policy->weights, 0.5, &random);
    return b;
}

static double cost(bench *b, float *gradient)
{
    phorl_rollout_forward(&b->rollout, &b->objective, (phorl_draw){.seed = 5}, &b->outcome);
    phorl_rollout_backward(&b->rollout, &b->objective, HORIZON, gradient, &b->outcome);
    return b->outcome.cost;
}

/* NaN if the step changes where an episode ends, since the cost jumps there. */
static double slope_of(bench *b, float *weight)
{
    float centre = *weight, above = centre + 1e-3F, below = centre - 1e-3F;
    int ends[PHORL_TILE];
    *weight = above;
    double rise = cost(b, NULL), halted = b->outcome.halted;
    memcpy(ends, b->rollout.ends, sizeof ends);
    *weight = below;
    rise -= cost(b, NULL);
    *weight = centre;
    bool smooth = memcmp(ends, b->rollout.ends, sizeof ends) == 0 && halted == b->outcome.halted;
    return smooth ? rise / (above - below) : NAN;
}

static void check_gradient(bench *b)
{
    size_t count = b->policy->weight_count, compared = 0;
    float *gradient = PHORL_NEW(&test_arena, float, count);
    cost(b, gradient);
    double size = 0;
    for (size_t i = 0; i < count; i++)
        size += fabsf(gradient[i]) / (double)count;
    ck_assert_double_gt(size, 0);
    for (size_t i = 0; i < count; i++) {
        double slope = slope_of(b, &b->policy->weights[i]);
        if (!isnan(slope))
            ASSERT_NEAR(gradient[i], slope, 3e-3 * (size + fabs(slope)));
        compared += !isnan(slope);
    }
    ck_assert_uint_gt(2 * compared, count);
}

static bench *mixer_bench(const char *plant)
{
    return bench_for(trained(
        fitted_to(plant, SET(QUICK_MODEL, "model.history=1", QUICK_POLICY, "policy.hidden=3"),
                  csv_from(mixer_process, 240, 1))));
}

START_TEST(under_mopo_with_a_written_or_a_logged_reward)
{
    bench *b = mixer_bench(_i ? TEXT("%sreward: logged\n", mixer_without_reward) : MIXER_PLANT);
    double plain = cost(b, NULL);
    b->objective.pessimism = (phorl_pessimism){PHORL_MOPO, .strength = 30};
    ck_assert_double_gt(cost(b, NULL), plain + 10);
    check_gradient(b);
}
END_TEST

/* A halt cuts the gradient on purpose, so the threshold is just above every step's doubt. */
START_TEST(under_morel_near_its_threshold)
{
    bench *b = mixer_bench(MIXER_PLANT);
    b->objective.reward_spread *= 1e4; /* so that the barrier is most of the cost */
    b->objective.stop_price = b->objective.tariffs->weight = 0;
    double plain = cost(b, NULL);
    b->objective.pessimism = (phorl_pessimism){PHORL_MOREL, .strength = 1, .threshold = 1e-3};
    for (cost(b, NULL); b->outcome.halted > 0; cost(b, NULL))
        b->objective.pessimism.threshold *= 1.1;
    b->objective.pessimism.threshold *= 1.05;
    ck_assert_double_gt(cost(b, NULL), 2 * plain);
    check_gradient(b);
}
END_TEST

START_TEST(when_some_episodes_trip)
{
    bench *b =
        bench_for(trained(fitted_to(LINE_PLANT "stop: x > 0.2\n", SET(QUICK_MODEL, QUICK_POLICY),
                                    csv_from(LINE_PROCESS, 300, 1))));
    check_gradient(b);
    ASSERT_NEAR(b->outcome.ended, 32, 28);
}
END_TEST

/* The term looks further back than the model and the policy do, and is broken at every step. */
START_TEST(with_a_shaping_term)
{
    bench *b = mixer_bench(TEXT("%sshaping:\n  terms:\n    far:\n      weight: 3\n"
                                "      holds: next(y) * x[-5] + u[-4]^2 <= -9\n",
                                MIXER_PLANT));
    check_gradient(b);
    double shaped = cost(b, NULL);
    b->objective.tariffs[1].weight = 0;
    ck_assert_double_gt(shaped, 2 * cost(b, NULL));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, under_mopo_with_a_written_or_a_logged_reward, 0, 2);
    tcase_add_test(tests, under_morel_near_its_threshold);
    tcase_add_test(tests, with_a_shaping_term);
    tcase_add_test(tests, when_some_episodes_trip);
}
