/* Datasets with arrays for each episode: Minari's and d3rlpy's. */
#include "foreign.h"

#include "plant/plant.h"

#include <sys/stat.h>

#define NAME(...) phorl_arena_text(&test_arena, __VA_ARGS__)

enum { EPISODES = 11 };

/* Episode e has two steps, through the levels 10 e, 10 e + 1 and 10 e + 2. The first is terminated,
 * the second truncated, the third both and the others neither. */
static hid_t start_minari(void)
{
    hid_t file = new_file();
    for (int e = 0; e < EPISODES; e++) {
        put(file, NAME("episode_%d/actions", e), 2, 1, (double[]){e, -e});
        put(file, NAME("episode_%d/rewards", e), 2, e % 2, (double[]){1, 2});
        put(file, NAME("episode_%d/terminations", e), 2, 0, (double[]){0, e == 0 || e == 2});
        put(file, NAME("episode_%d/truncations", e), 2, 0, (double[]){0, e == 1 || e == 2});
    }
    return file;
}

static void put_levels(hid_t file, const char *part, double offset)
{
    for (int e = 0; e < EPISODES; e++)
        put(file, NAME("episode_%d/observations%s", e, part), 3, 1,
            (double[]){offset + 10 * e, offset + 10 * e + 1, offset + 10 * e + 2});
}

static void describe(const char *observations, const char *actions)
{
    json_t *metadata = json_pack("{ss ss ss}", "data_format", "hdf5", "observation_space",
                                 observations, "action_space", actions);
    json_dump_file(metadata, scratch_path("metadata.json"), 0);
    json_decref(metadata);
}

static const char box[] = "{\"type\": \"Box\", \"low\": [-Infinity], \"high\": [Infinity]}";

START_TEST(minari_episodes_come_in_their_numbers_order)
{
    hid_t file = start_minari();
    put_levels(file, "", 0);
    mkdir(scratch_path("data"), 0700);
    rename(finish(file), scratch_path("data/main_data.hdf5"));
    const phorl_log *log = read_path(scratch_path(""));
    ASSERT_HOLDS(segments_of(log), "0+3! | 3+3 | 6+3! | 9+3 | 12+3");
    ck_assert_uint_eq(phorl_log_transitions(log), 2 * EPISODES);
    for (int row = 0; row < 3 * EPISODES; row++) {
        int e = row / 3, step = row % 3;
        ASSERT_NEAR(phorl_log_row(log, (size_t)row)[LEVEL], 10 * e + step, 0);
        ASSERT_NEAR(phorl_log_row(log, (size_t)row)[VALVE], step ? -e : e, 0);
        ASSERT_NEAR(phorl_log_row(log, (size_t)row)[REWARD], step ? 2 : 1, 0);
    }
}
END_TEST

START_TEST(nested_spaces_are_flattened_as_described)
{
    hid_t file = start_minari();
    put_levels(file, "/goal/_index_0", 1000);
    put_levels(file, "/goal/_index_1", 2000);
    put_levels(file, "/pos x", 0);
    const char *path = finish(file);
    ASSERT_NEAR(read_path(path)->values[LEVEL], 1000, 0);
    describe(NAME("{\"type\": \"Dict\", \"subspaces\": {\"pos x\": %s, \"goal\": {\"type\": "
                  "\"Tuple\", \"subspaces\": [%s, %s]}}}",
                  box, box, box),
             box);
    const double *first = read_path(path)->values;
    ck_assert(first[LEVEL] == 0 && first[FLOW] == 1000 && first[TARGET] == 2000);
    phorl_plant *plant = NULL;
    ASSERT_OK(phorl_plant_load(path, NULL, &plant, &test_error));
    ck_assert_str_eq(phorl_plant_name(plant, PHORL_STATES, 0), "obs_pos_x");
    ck_assert_str_eq(phorl_plant_name(plant, PHORL_STATES, 2), "obs_goal_1");
    ck_assert(plant->logged_reward && plant->actions.count == 1);
    phorl_plant_free(plant);
    use_plant("states: [obs_goal_1]\nactions: [u]");
    ASSERT_NEAR(read_path(path)->values[0], 2000, 0);
}
END_TEST

START_TEST(other_spaces_and_storage_are_named)
{
    hid_t file = start_minari();
    put_levels(file, "", 0);
    const char *path = finish(file);
    describe(box, "{\"type\": \"Discrete\", \"n\": 3}");
    ASSERT_REFUSED(try_path(path), "the actions have a Discrete space");
    describe("{\"type\": \"Text\"}", box);
    ASSERT_REFUSED(try_path(path), "the observations have a Text space");
    scratch_file("metadata.json", "{\"data_format\": \"arrow\"}");
    ASSERT_REFUSED(try_path(scratch_path("")), "stored as arrow");
    ASSERT_REFUSED(try_text("PAR1\x15\x04"), "stored as Parquet");
    file = start_minari();
    put_with(file, "episode_0/observations", H5T_STD_U8LE, (hsize_t[]){3, 2000}, gzip(2), 0, NULL);
    ASSERT_REFUSED(try_path(finish(file)), "holds images");
}
END_TEST

START_TEST(a_later_episode_is_checked_too)
{
    hid_t file = start_minari();
    put_levels(file, "", 0);
    if (_i == 0) {
        H5Lcreate_external(scratch_path("set.h5"), "episode_0", file, "episode_11", H5P_DEFAULT,
                           H5P_DEFAULT);
        ASSERT_REFUSED(try_path(finish(file)), "'episode_11/observations' is an external link");
    } else {
        put(file, "episode_11/observations", 2, 2, (double[]){1, 2, 3, 4});
        ASSERT_REFUSED(try_path(finish(file)),
                       "'episode_11/observations' is 2 by 2, but should be 2 by 1");
    }
}
END_TEST

static void put_scalar(hid_t file, const char *name, int value)
{
    put_with(file, name, H5T_STD_I64LE, (hsize_t[]){0, 0}, H5Pcreate(H5P_DATASET_CREATE),
             H5T_NATIVE_INT, &value);
}

START_TEST(d3rlpy_invents_no_final_state)
{
    hid_t file = new_file();
    put_scalar(file, "num_episodes", 2);
    for (int e = 0; e < 2; e++) {
        for (int part = 0; part < (_i ? 3 : 1); part++)
            put(file, _i ? NAME("observations_%d_%d", e, part) : NAME("observations_%d", e), 3, 1,
                (double[]){part + e + 1, 5, 6});
        put_with(file, NAME("actions_%d", e), _i ? H5T_STD_I32LE : H5T_IEEE_F32LE,
                 (hsize_t[]){3, 1}, gzip(2), H5T_NATIVE_INT, (int[]){7, 8, 9});
        put(file, NAME("rewards_%d", e), 3, 1, (double[]){1, 2, 3});
        put_scalar(file, NAME("terminated_%d", e), e == 0);
    }
    const char *path = finish(file);
    const phorl_log *log = read_path(path);
    ck_assert_str_eq(segments_of(log), "0+3 | 3+3");
    ck_assert_str_eq(column_of(log, LEVEL), "1 5 6 2 5 6");
    ck_assert_str_eq(column_of(log, TARGET), _i ? "3 5 6 4 5 6" : "0 0 0 0 0 0");
    phorl_plant *plant = NULL;
    if (_i)
        ASSERT_REFUSED(phorl_plant_load(path, NULL, &plant, &test_error), "Discrete");
}
END_TEST

void add_tests(TCase *tests)
{
    use_tank(tests);
    tcase_add_test(tests, minari_episodes_come_in_their_numbers_order);
    tcase_add_test(tests, nested_spaces_are_flattened_as_described);
    tcase_add_test(tests, other_spaces_and_storage_are_named);
    tcase_add_loop_test(tests, a_later_episode_is_checked_too, 0, 2);
    tcase_add_loop_test(tests, d3rlpy_invents_no_final_state, 0, 2);
}
