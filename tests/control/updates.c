/* The learners' updates against PyTorch's, which scripts/check_learners.py writes to updates.json.
 */
#include "../support/runs.h"

#include "control/learners/method.h"

enum { FEATURES = 3, ACTIONS = 2, BATCH = 100, SAMPLES = 2 };

static double wave(int index, double phase)
{
    return sin(phase + 1.7 * index + 0.37 * index * index);
}

static phorl_agent start_agent(void)
{
    phorl_agent_settings settings = {FEATURES,
                                     ACTIONS,
                                     {2, {4, 3}},
                                     BATCH,
                                     SAMPLES,
                                     .discount = 0.9,
                                     .polyak = 0.3,
                                     .rate = 0.01,
                                     .critic_rate = 0.02,
                                     .exploration = 0.2,
                                     .pessimism = 1.5,
                                     .expectile = 0.7};
    phorl_agent agent = phorl_agent_create(&settings, 0, 1, &test_arena);
    ck_assert(!test_arena.failed);
    agent.levers[0] = (phorl_lever){0, 0.1F, 1.5F};
    agent.levers[1] = (phorl_lever){2.5, 0.1F, 1.5F};
    for (int part = 0; part < PHORL_PARTS; part++)
        for (int i = 0; i < (int)agent.parts[part].adam.count; i++)
            agent.parts[part].weights[i] = agent.parts[part].target[i] =
                (float)(0.6 * wave(i, part));
    return agent;
}

/* Rows past the batch's end fill the last tile, and must count for nothing. */
static void deal_row(const phorl_agent *agent, int row)
{
    enum { NORMALS = (2 + 2 * SAMPLES) * ACTIONS, UNIFORMS = SAMPLES * ACTIONS };
    phorl_minibatch *batch = &agent->batches[row / PHORL_TILE];
    int lane = row % PHORL_TILE, width = agent->layout.width;
    for (int i = 0; i < width; i++)
        batch->state[i * PHORL_TILE + lane] = (float)wave(row * width + i, 10 + agent->updates);
    batch->goes_on[lane] = batch->goes_on[lane] > -0.8;
    for (int i = 0; i < NORMALS; i++)
        batch->normal[i * PHORL_TILE + lane] = 3 * wave(row * NORMALS + i, 20 + agent->updates);
    for (int i = 0; i < UNIFORMS; i++)
        batch->uniform[i * PHORL_TILE + lane] =
            (float)wave(row * UNIFORMS + i, 30 + agent->updates);
    batch->share[lane] = batch->logged_share[lane] = row < BATCH ? 1.0F / BATCH : 0;
}

static void assert_same(const float *actual, size_t count, const json_t *expected)
{
    ck_assert_uint_eq(json_array_size(expected), count);
    for (size_t i = 0; i < count; i++) {
        double value = json_number_value(json_array_get(expected, i));
        ASSERT_NEAR(actual[i], value, 1e-6 + 2e-5 * fabs(value));
    }
}

START_TEST(two_updates_match_pytorch)
{
    const char *names[] = {"sac", "cql", "iql", "td3bc"};
    const phorl_method *methods[] = {&phorl_mopo_sac, &phorl_cql, &phorl_iql, &phorl_td3bc};
    const json_t *parts =
        json_at(json_from(file_text("tests/control/updates.json", NULL)), names[_i]);
    phorl_agent agent = start_agent();
    for (; agent.updates < 2; agent.updates++) {
        for (int row = 0; row < agent.tiles * PHORL_TILE; row++)
            deal_row(&agent, row);
        methods[_i]->update(&agent);
    }
    for (size_t part = 0; part < PHORL_PARTS; part++) {
        const phorl_trainee *trainee = &agent.parts[part];
        const float *arrays[] = {trainee->weights, trainee->adam.mean, trainee->target};
        for (size_t k = 0; k < PHORL_COUNT(arrays); k++)
            assert_same(arrays[k], trainee->adam.count,
                        json_array_get(json_array_get(parts, part), k));
    }
}
END_TEST

START_TEST(the_noise_is_standard_normal)
{
    enum { TILES = 400, COUNT = TILES * PHORL_TILE };
    phorl_agent agent = start_agent();
    double *normals = PHORL_NEW(&test_arena, double, COUNT), moments[5] = {0};
    phorl_draw_normals(&agent, &(phorl_random){1}, TILES, normals);
    for (int i = 0; i < COUNT; i++)
        for (int power = 1; power <= 4; power++)
            moments[power] += pow(normals[i], power) / COUNT;
    ASSERT_NEAR(moments[1], 0, 0.02);
    ASSERT_NEAR(moments[2], 1, 0.03);
    ASSERT_NEAR(moments[3], 0, 0.08);
    ASSERT_NEAR(moments[4], 3, 0.2);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, two_updates_match_pytorch, 0, 4);
    tcase_add_test(tests, the_noise_is_standard_normal);
}
