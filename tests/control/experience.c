/* What the off-policy learners are shown of a plant, and what their actions do to it. */
#include "../support/runs.h"

#include "control/learners/method.h"
#include "run/run.h"

typedef struct bench {
    const phorl_run *run;
    phorl_imagination imagination;
    phorl_agent agent;
    phorl_objective objective;
    phorl_scribe scribe;
    phorl_buffer buffer;
} bench;

/* The discount is 0.75, rewards count from -1 in units of 2, and a halt pays -9 a step. */
static bench *bench_for(const char *plant, const char *process, const char *setting)
{
    bench *b = PHORL_NEW(&test_arena, bench, 1);
    const phorl_run *run = b->run =
        trained(fitted_to(plant, SET(QUICK_MODEL, QUICK_POLICY, "policy.algo=iql", setting),
                          csv_from(process, 600, 1)));
    phorl_agent_settings settings = {run->policy->features.count,
                                     run->plant->actions.count,
                                     run->plant->policy.hidden,
                                     .batch = 100,
                                     .discount = 0.75,
                                     .exploration = 0.1};
    b->agent = phorl_agent_create(&settings, 0, 1, &test_arena);
    b->objective = (phorl_objective){.reward_spread = 2, .halting_reward = -9};
    b->scribe = (phorl_scribe){run->policy, &b->agent, &b->objective, -1};
    ASSERT_OK(phorl_calibrate_tariffs(run->model, run->log, &test_arena, &b->objective.tariffs,
                                      &test_error));
    ASSERT_OK(
        phorl_imagination_init(&b->imagination, run->model, run->log, &test_arena, &test_error));
    ASSERT_OK(
        phorl_record_log(&b->scribe, &b->imagination, 10, &b->buffer, &test_arena, &test_error));
    return b;
}

static const char rated_plant[] = "sample_time: 2 s\nstates: [x, y]\nreward: -x^2\n"
                                  "actions: {u: {range: [-2, 2]}, v: {range: [0, 1]}}\n";
static const char *const rate_limits[] = {"actions.u.max_change=0.8", "actions.u.max_change=3"};

static phorl_track logged_tile(const bench *b)
{
    const phorl_policy *policy = b->run->policy;
    phorl_track track = phorl_track_create(policy->plant->width, policy->depth, 1, &test_arena);
    phorl_load_tile(&track, b->run->log, b->imagination.train, 0, 1);
    return track;
}

START_TEST(the_actor_moves_as_the_deployed_policy_does)
{
    bench *b = bench_for(rated_plant, mixer_process, rate_limits[_i]);
    phorl_policy *policy = b->run->policy;
    phorl_random random = {1};
    for (size_t i = 0; i < b->agent.parts[PHORL_ACTOR].adam.count; i++)
        b->agent.parts[PHORL_ACTOR].weights[i] = (float)(0.15 * phorl_random_normal(&random));
    phorl_agent_export(&b->agent, policy->weights);
    phorl_track track = logged_tile(b);
    phorl_step step = phorl_step_create(&b->agent, &test_arena);
    phorl_actor actor = phorl_actor_create(policy, &test_arena);
    double *now = phorl_track_at(&track, 0, 0), own[2 * PHORL_TILE];
    const double *moves = phorl_track_at(&track, 0, policy->plant->actions.first);
    phorl_read_state(policy, now, step.state);
    phorl_choose(&b->agent, b->agent.desks, PHORL_LOOKING, step.state);
    phorl_sample(&b->agent, &b->agent.desks->choice, NULL, b->agent.desks->appraisals);
    phorl_write_moves(policy, b->agent.desks->appraisals->action, now);
    phorl_lanes_copy(own, moves, 2);
    phorl_actor_act(&actor, now);
    for (int i = 0; i < 2 * PHORL_TILE; i++)
        ASSERT_NEAR(own[i], moves[i], 1e-6);
}
END_TEST

START_TEST(no_action_leaves_its_range_or_rate)
{
    const bench *b = bench_for(rated_plant, mixer_process, rate_limits[_i]);
    const phorl_policy *policy = b->run->policy;
    phorl_track track = logged_tile(b);
    float action[2 * PHORL_TILE];
    double *move = phorl_track_at(&track, 0, policy->plant->actions.first);
    double *before = phorl_track_at(&track, -1, policy->plant->actions.first);
    PHORL_FOR_LANES(lane)
    {
        before[lane] = -2 + 4.0 * (lane % 8) / 7;
        action[lane] = action[PHORL_TILE + lane] = (float)(-1 + 2.0 * (lane >> 3) / 7);
    }
    phorl_write_moves(policy, action, phorl_track_at(&track, 0, 0));
    PHORL_FOR_LANES(lane)
    {
        ASSERT_NEAR(move[lane], 0, 2);
        ASSERT_NEAR(move[lane], before[lane], policy->actuators->max_change + 1e-12);
        ASSERT_NEAR(move[PHORL_TILE + lane], (1 + action[lane]) / 2, 1e-6);
    }
}
END_TEST

#define TRIPPING LINE_VARIABLES LINE_EQUATION "reward: -1 - next(x)^2\nstop: x > 1\n"

/* Episodes that merely stop must go on being valued, and held-out ones must stay unseen. */
START_TEST(logged_rows_are_shaped_and_only_a_trip_ends_them)
{
    const bench *b = bench_for(TRIPPING "limits: {top: x <= 0.2}\n",
                               TRIPPING LINE_OPERATION("{process: 0.1}", "-0.1 * x"), NULL);
    const phorl_log *log = b->run->log;
    phorl_layout layout = b->agent.layout;
    int trips = 0;
    ck_assert_uint_eq(b->buffer.logged.count, b->imagination.train.count);
    for (size_t i = 0; i < b->buffer.logged.count; i++) {
        const float *row = b->buffer.logged.rows + i * (size_t)layout.width;
        const double *now = phorl_log_row(log, b->imagination.train.at[i].row);
        double x = now[log->width];
        double reward = (-x * x - b->objective.tariffs->weight * fmax(x - 0.2, 0)) / 2;
        ASSERT_NEAR(row[layout.action], now[1] / 3, 1e-6);
        ASSERT_NEAR(row[layout.goes_on], x <= 1, 0);
        ASSERT_NEAR(row[layout.reward], x > 1 ? fmin(-4, reward - 1) / 0.25 : reward, 1e-5);
        trips += x > 1;
    }
    ck_assert_int_gt(trips, 0);
}
END_TEST

START_TEST(a_batch_has_its_share_of_logged_rows_and_the_newest_imagined_ones)
{
    bench *b = bench_for(LINE_PLANT, LINE_PROCESS, NULL);
    phorl_layout layout = b->agent.layout;
    phorl_examples imagined = {25, layout.width,
                               PHORL_NEW_GRID(&test_arena, float, 25, layout.width)};
    for (int row = 0; row < 25; row++)
        imagined.rows[row * layout.width + layout.reward] = (float)(100 + row);
    phorl_buffer_add(&b->buffer, &imagined);
    phorl_buffer_deal(&b->buffer, &b->agent, 0.25, 0, 1);
    double all = 0, logged = 0, logged_share = 0;
    for (const phorl_minibatch *m = b->agent.batches; m < b->agent.batches + b->agent.tiles; m++)
        PHORL_FOR_LANES(lane)
        {
            bool is_logged = m->reward[lane] < 100;
            ck_assert(is_logged || m->reward[lane] >= 115);
            all += m->share[lane];
            logged += is_logged ? m->share[lane] : 0;
            logged_share += is_logged ? m->logged_share[lane] : -m->logged_share[lane];
        }
    ASSERT_NEAR(all, 1, 1e-6);
    ASSERT_NEAR(logged, 0.25, 1e-6);
    ASSERT_NEAR(logged_share, 1, 1e-6);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_actor_moves_as_the_deployed_policy_does, 0, 2);
    tcase_add_loop_test(tests, no_action_leaves_its_range_or_rate, 0, 2);
    tcase_add_test(tests, logged_rows_are_shaped_and_only_a_trip_ends_them);
    tcase_add_test(tests, a_batch_has_its_share_of_logged_rows_and_the_newest_imagined_ones);
}
