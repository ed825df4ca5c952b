/* Logs from memory, and the rewards and terminals that a plant file gives a dataset. */
#include "../support/runs.h"

#include "data/log.h"

#include <hdf5.h>

static void assert_array(const char *path, const char *name, size_t count, const double *expected)
{
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    hid_t array = H5Dopen2(file, name, H5P_DEFAULT), space = H5Dget_space(array);
    ck_assert_int_eq(H5Sget_simple_extent_npoints(space), count);
    double *values = PHORL_NEW(&test_arena, double, count);
    ck_assert_int_ge(H5Dread(array, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values), 0);
    for (size_t i = 0; i < count; i++)
        ck_assert_msg(values[i] == expected[i], "%s[%zu] is %g", name, i, values[i]);
    H5Sclose(space);
    H5Dclose(array);
    H5Fclose(file);
}

#define ASSERT_ARRAY(path, name, ...)                                                              \
    assert_array(path, name, PHORL_COUNT(((double[]){__VA_ARGS__})), (double[]){__VA_ARGS__})

static phorl_status import(const char *text, const char *path)
{
    static const char csv[] = "episode,x,u,reward\n"
                              "1,2,0.5,-7\n1,3,1.5,-6\n1,9,2,-5\n1,4,1,-4\n1,5,0,-3\n"
                              "2,6,2.5,-2\n2,10,1,-1\n";
    const phorl_plant *plant = plant_from(TEXT(LINE_VARIABLES "stop: x > 8\n%s", text), NULL);
    return phorl_log_write(plant, log_from(plant, scratch_file("log.csv", csv)), path, NULL,
                           &test_error);
}

START_TEST(a_dataset_has_the_rewards_and_terminals_of_the_plant_file)
{
    const char *path = scratch_path("log.h5");
    ASSERT_OK(import("reward: 10 * next(x) - x + u - 2 * u[-1]\n", path));
    ASSERT_ARRAY(path, "observations", 2, 3, 9, 4, 6);
    ASSERT_ARRAY(path, "actions", 0.5, 1.5, 2, 1, 2.5);
    ASSERT_ARRAY(path, "next_observations", 3, 9, 4, 5, 10);
    ASSERT_ARRAY(path, "rewards", 27.5, 87.5, 30, 43, 91.5);
    ASSERT_ARRAY(path, "terminals", 0, 1, 0, 0, 1);
    ASSERT_ARRAY(path, "timeouts", 0, 0, 0, 1, 0);
    ck_assert_uint_eq(phorl_log_transitions(log_from(plant_from(LINE_PLANT, NULL), path)), 5);
}
END_TEST

START_TEST(a_batch_ends_once_and_earns_its_final_reward_there)
{
    const char *path = scratch_path("log.h5");
    ASSERT_OK(import("reward: u\nbatch: {steps: 1, final_reward: 100 * x + elapsed}\n", path));
    ASSERT_ARRAY(path, "rewards", 301.5, 1.5, 2, 1, 2.5); /* the last one trips */
    ASSERT_ARRAY(path, "terminals", 1, 1, 0, 0, 1);
    ASSERT_ARRAY(path, "timeouts", 0, 0, 0, 1, 0);
    ASSERT_OK(import("batch: {steps: 9, until: x >= 3, final_reward: -x}\n", path));
    ASSERT_ARRAY(path, "rewards", -3, 0, 0, 0, -10);
}
END_TEST

START_TEST(a_logged_reward_is_kept)
{
    const char *path = scratch_path("log.h5");
    ASSERT_OK(import("reward: logged\n", path));
    ASSERT_ARRAY(path, "rewards", -7, -6, -5, -4, -2);
    ASSERT_ARRAY(path, "terminals", 0, 1, 0, 0, 1);
}
END_TEST

START_TEST(a_missing_set_point_is_mid_range_in_the_reward)
{
    const char *path = scratch_path("log.h5");
    ASSERT_OK(import("setpoints: {goal: {range: [2, 6]}}\nreward: x - goal\n", path));
    ASSERT_ARRAY(path, "rewards", -2, -1, 5, 0, 2);
}
END_TEST

START_TEST(a_reward_that_is_not_a_number_is_refused)
{
    ASSERT_REFUSED(import("reward: sqrt(8 - x)\n", scratch_path("log.h5")), "row 3");
}
END_TEST

static phorl_status create(const char *const *names, phorl_log **log)
{
    static const double x[] = {2, 3, NAN, 4, 5, 6, 7}, u[] = {7, 6, 5, 4, 3, 2, 3};
    static const double episodes[] = {1, 1, 1, 1, 1, 2, 2};
    return phorl_log_create(plant_from(LINE_PLANT, NULL), names, (const double *[]){u, episodes, x},
                            3, 7, log, &test_error);
}

START_TEST(columns_in_memory_are_placed_by_name)
{
    phorl_log *log = NULL;
    ASSERT_REFUSED(create(SET("u", "episode", "xx"), &log), "did you mean 'x'");
    ASSERT_REFUSED(create(SET("u", "x", "x"), &log), "twice");
    ASSERT_REFUSED(create(SET("u", "episode", "reward"), &log), "'x'");
    ASSERT_OK(create(SET("u", "episode", "x"), &log));
    ck_assert(phorl_log_row(log, 1)[0] == 3 && phorl_log_row(log, 1)[1] == 6);
    char *text = phorl_log_summary(log);
    ASSERT_NEAR(number_at(json_from(text), "transitions"), 3, 0);
    ASSERT_NEAR(number_at(json_from(text), "episodes"), 2, 0);
    phorl_text_free(text);
    phorl_log_free(log);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_dataset_has_the_rewards_and_terminals_of_the_plant_file);
    tcase_add_test(tests, a_batch_ends_once_and_earns_its_final_reward_there);
    tcase_add_test(tests, a_logged_reward_is_kept);
    tcase_add_test(tests, a_missing_set_point_is_mid_range_in_the_reward);
    tcase_add_test(tests, a_reward_that_is_not_a_number_is_refused);
    tcase_add_test(tests, columns_in_memory_are_placed_by_name);
}
