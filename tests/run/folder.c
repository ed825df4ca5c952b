/* The run folder: the same every time, movable, and never misread or overwritten. */
#include "../support/runs.h"

#include "base/file.h"

#include <glob.h>
#include <hdf5.h>
#include <unistd.h>

static const char *const files[] = {"model.h5", "policy.h5", "log.h5"};

static phorl_status save(const phorl_run *run, const char *name, bool replace)
{
    return phorl_run_save(run, scratch_path(name), replace, &test_error);
}

static phorl_run *line_run(uint64_t log_seed)
{
    return fitted_to(LINE_PLANT, SET(QUICK_MODEL, QUICK_POLICY),
                     csv_from(LINE_PROCESS, 100, log_seed));
}

/* Fits and trains a run that has every stage, and saves it. */
static phorl_status whole_job(const phorl_options *options, const char *name)
{
    const phorl_plant *plant = plant_from(
        MIXER_PLANT, SET("model.members=3", "model.hidden=8", QUICK_POLICY, "policy.batch=192"));
    const phorl_log *log = collected(plant_from(mixer_process, NULL), 150, 1);
    phorl_run *run = NULL;
    phorl_status status = phorl_run_fit(plant, log, log, options, &run, &test_error);
    if (status == PHORL_OK)
        status = phorl_run_train(run, options, &test_error);
    if (status == PHORL_OK)
        status = save(run, name, false);
    phorl_run_free(run);
    return status;
}

START_TEST(a_seed_gives_the_same_bytes_on_one_thread_and_on_two)
{
    ASSERT_OK(whole_job(&(phorl_options){.seed = 4, .threads = 1}, "one"));
    ASSERT_OK(whole_job(&(phorl_options){.seed = 4, .threads = 2}, "two"));
    ASSERT_OK(whole_job(&(phorl_options){.seed = 5, .threads = 1}, "other"));
    assert_same_files("one", "two");
    ck_assert(!same_bytes("one/fit_curve.csv", "other/fit_curve.csv"));
}
END_TEST

static bool cancel_in(void *stage_to_cancel, const char *stage, double done)
{
    ASSERT_NEAR(done, 0.5, 0.5);
    return !strstr(stage, stage_to_cancel);
}

START_TEST(every_stage_can_be_cancelled)
{
    static char stages[][16] = {"physics", "learned", "ensemble", "controller"};
    phorl_options options = {.threads = 1, .progress = cancel_in, .context = stages[_i]};
    ASSERT_FAILS(whole_job(&options, "run"), PHORL_CANCELLED, stages[_i]);
}
END_TEST

START_TEST(a_cancelled_training_leaves_the_policy)
{
    phorl_run *run = trained(line_run(1));
    ASSERT_OK(save(run, "before", false));
    phorl_options options = {.seed = 9, .progress = cancel_in, .context = ""};
    ASSERT_FAILS(phorl_run_train(run, &options, &test_error), PHORL_CANCELLED, "cancelled");
    ASSERT_OK(save(run, "after", false));
    assert_same_files("before", "after");
}
END_TEST

START_TEST(a_moved_run_predicts_acts_and_trains_as_before)
{
    enum { ROWS = 150, STATES = 3 };
    const phorl_plant *plant =
        plant_from(MIXER_PLANT, SET(QUICK_MODEL, "model.history=1", QUICK_POLICY));
    const phorl_log *log = log_from(plant, csv_from(mixer_process, ROWS, 1));
    const phorl_run *run = trained(fitted(plant, log));
    ASSERT_OK(save(run, "here", false));
    ck_assert_int_eq(rename(scratch_path("here"), scratch_path("there")), 0);
    phorl_run *moved = opened(scratch_path("there"), NULL);
    phorl_prediction before = predicted(run, log, 5, 2), after = predicted(moved, log, 5, 2);
    ck_assert_mem_eq(before.mean, after.mean, sizeof(double) * ROWS * STATES);
    ck_assert_mem_eq(before.sd, after.sd, sizeof(double) * ROWS * STATES);
    phorl_controller *first = controller_of(run), *second = controller_of(moved);
    for (int i = 0; i < 30; i++) {
        double seen[] = {i == 20 ? 1e3 : 0.3 * sin(i), 0.5, 0.1, 0.2}, one[2], other[2];
        ck_assert(phorl_controller_step(first, seen, NULL, one) == (i != 20));
        ck_assert(phorl_controller_step(second, seen, NULL, other) == (i != 20));
        ck_assert_mem_eq(one, other, sizeof one);
    }
    ASSERT_OK(save(trained(moved), "copy", false));
    assert_same_files("there", "copy");
}
END_TEST

START_TEST(a_run_needs_no_table_file)
{
    const char *table = scratch_file("gain.csv", "-3,-1.5\n3,1.5\n");
    phorl_plant *plant = NULL;
    ASSERT_OK(
        phorl_plant_load(scratch_file("plant.yaml", LINE_VARIABLES
                                      "equations:\n  next(x): 0.8 * x + table(u, \"gain.csv\")\n"),
                         SET(QUICK_MODEL), &plant, &test_error));
    const phorl_log *log = log_from(plant, csv_from(LINE_PROCESS, 100, 1));
    const phorl_run *run = fitted(plant, log);
    phorl_plant_free(plant);
    ASSERT_OK(save(run, "run", false));
    unlink(table);
    ck_assert_mem_eq(predicted(opened(scratch_path("run"), NULL), log, 1, 1).mean,
                     predicted(run, log, 1, 1).mean, 100 * sizeof(double));
}
END_TEST

/* Training makes it read every file. */
static phorl_status open_and_train(const char *const *overrides)
{
    phorl_run *run = NULL;
    phorl_status status = phorl_run_open(scratch_path("run"), overrides, NULL, &run, &test_error);
    if (status == PHORL_OK)
        status = phorl_run_train(run, NULL, &test_error);
    phorl_run_free(run);
    return status;
}

/* Puts these bytes in place of a file of the run, tries the run, and restores it. */
static phorl_status try_with(const char *name, const char *bytes, size_t size)
{
    const char *path = scratch_path(TEXT("run/%s", name));
    ck_assert_int_eq(rename(path, scratch_path("kept")), 0);
    ASSERT_OK(phorl_file_write(path, bytes, size, &test_error));
    phorl_status status = open_and_train(NULL);
    ck_assert_int_eq(rename(scratch_path("kept"), path), 0);
    return status;
}

static phorl_status try_with_file(const char *name, const char *source)
{
    size_t size = 0;
    const char *bytes = file_text(scratch_path(source), &size);
    return try_with(name, bytes, size);
}

static void overwrite(const char *name, const char *array, int value)
{
    hid_t file = H5Fopen(scratch_path(name), H5F_ACC_RDWR, H5P_DEFAULT);
    hid_t object =
        array ? H5Dopen2(file, array, H5P_DEFAULT) : H5Aopen(file, "format_version", H5P_DEFAULT);
    ck_assert_int_ge(array ? H5Dwrite(object, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, &value)
                           : H5Awrite(object, H5T_NATIVE_INT, &value),
                     0);
    H5Idec_ref(object);
    H5Fclose(file);
}

START_TEST(mixed_up_truncated_and_newer_files_are_refused)
{
    const phorl_run *run = trained(line_run(1));
    const char *name = files[_i];
    ASSERT_OK(save(run, "run", false));
    ASSERT_OK(save(run, "newer", false));
    ASSERT_OK(save(trained(line_run(2)), "other", false));
    ASSERT_REFUSED(try_with_file(name, TEXT("other/%s", name)), "another model");
    ASSERT_REFUSED(try_with_file(name, TEXT("run/%s", files[(_i + 1) % 3])), name);
    size_t size = 0;
    const char *bytes = file_text(scratch_path(TEXT("run/%s", name)), &size);
    for (size_t quarters = 0; quarters < 4; quarters++)
        ASSERT_REFUSED(try_with(name, bytes, size * quarters / 4), name);
    overwrite(TEXT("newer/%s", name), NULL, 99);
    ASSERT_REFUSED(try_with_file(name, TEXT("newer/%s", name)), "format version 99");
    ASSERT_OK(open_and_train(NULL));
}
END_TEST

START_TEST(edits_are_refused)
{
    ASSERT_REFUSED(open_and_train(NULL), "not a run folder");
    ASSERT_OK(save(trained(line_run(1)), "run", false));
    ASSERT_REFUSED(try_with("plant.yaml", LINE_PLANT, strlen(LINE_PLANT)), "has changed");
    ASSERT_REFUSED(open_and_train(SET("model.members=9")), "model.members=9");
    ASSERT_OK(open_and_train(SET("policy.hidden=5,4")));
    unlink(scratch_path("run/plant.yaml"));
    ASSERT_OK(open_and_train(NULL));
    overwrite("run/model.h5", "threshold", 7);
    ASSERT_REFUSED(open_and_train(NULL), "model.h5 is damaged");
}
END_TEST

START_TEST(nothing_is_overwritten_unless_asked)
{
    const phorl_run *first = trained(line_run(1)), *second = line_run(2);
    ASSERT_OK(save(first, "run", false));
    ASSERT_OK(save(first, "copy", false));
    ASSERT_REFUSED(save(second, "run", false), "already holds");
    assert_same_files("run", "copy");
    scratch_file("project/plant.yaml", "mine");
    ASSERT_REFUSED(save(second, "project", false), "plant.yaml");
    ASSERT_REFUSED(save(second, "project/plant.yaml", false), "is a file");
    ASSERT_REFUSED(save(second, "project/plant.yaml", true), "is a file");
    ck_assert_str_eq(file_text(scratch_path("project/plant.yaml"), NULL), "mine");
    ASSERT_OK(save(second, "run", true));
    ck_assert(json_equal(summary_of(opened(scratch_path("run"), NULL)), summary_of(second)));
}
END_TEST

START_TEST(training_again_keeps_the_earlier_policy)
{
    phorl_run *run = trained(line_run(1));
    ASSERT_OK(save(run, "run", false));
    ASSERT_OK(save(run, "copy", false));
    ASSERT_OK(phorl_run_train(run, &(phorl_options){.seed = 2}, &test_error));
    ASSERT_OK(save(run, "run", false));
    ck_assert(!same_bytes("run/policy.h5", "copy/policy.h5"));
    glob_t earlier;
    ck_assert_int_eq(glob(scratch_path("run/earlier/*"), 0, NULL, &earlier), 0);
    ck_assert_uint_eq(earlier.gl_pathc, 1);
    ck_assert(same_bytes(TEXT("run/earlier/%s", basename(*earlier.gl_pathv)), "copy/policy.h5"));
    globfree(&earlier);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_seed_gives_the_same_bytes_on_one_thread_and_on_two);
    tcase_add_loop_test(tests, every_stage_can_be_cancelled, 0, 4);
    tcase_add_test(tests, a_cancelled_training_leaves_the_policy);
    tcase_add_test(tests, a_moved_run_predicts_acts_and_trains_as_before);
    tcase_add_test(tests, a_run_needs_no_table_file);
    tcase_add_loop_test(tests, mixed_up_truncated_and_newer_files_are_refused, 0, 3);
    tcase_add_test(tests, edits_are_refused);
    tcase_add_test(tests, nothing_is_overwritten_unless_asked);
    tcase_add_test(tests, training_again_keeps_the_earlier_policy);
}
