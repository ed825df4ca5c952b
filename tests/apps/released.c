/* What version 0.1.0 stored opens whole, and gives what it gave then. */
#include "shell.h"

#include "run/run.h"

#include <stdlib.h>

static const char *const runs[] = {"hybrid", "black-box"};

static void copy_stored_files(void)
{
    ck_assert_int_eq(system(TEXT("cp -R tests/apps/0.1.0/. '%s'", scratch_path(""))), 0);
}

static const json_t *stored_json(const char *name)
{
    return json_from(file_text(scratch_path(name), NULL));
}

/* Later versions may add keys. Networks are in float32, and processors round them differently. */
static void assert_includes(const json_t *actual, const json_t *expected, const char *place)
{
    ck_assert_msg(actual, "%s is missing", place);
    if (json_is_object(expected)) {
        const char *key = NULL;
        const json_t *value = NULL;
        json_object_foreach((json_t *)expected, key, value)
            assert_includes(json_object_get(actual, key), value, TEXT("%s.%s", place, key));
    } else if (json_is_array(expected)) {
        ck_assert_msg(json_array_size(actual) == json_array_size(expected), "%s differs", place);
        for (size_t i = 0; i < json_array_size(expected); i++)
            assert_includes(json_array_get(actual, i), json_array_get(expected, i), place);
    } else if (json_is_number(expected) && json_is_number(actual)) {
        assert_near(json_number_value(actual), json_number_value(expected), 2e-6, place, __FILE__,
                    __LINE__);
    } else {
        ck_assert_msg(json_equal(actual, expected), "%s differs", place);
    }
}

static void assert_predicts_as_then(const char *run)
{
    assert_includes(json_of(TEXT("predict %s probe.csv --horizon 5 --uncertainty", run)),
                    stored_json(TEXT("%s-predict.json", run)), "predict");
}

static void assert_acts_as_then(const char *run)
{
    assert_includes(json_of(TEXT("act %s <probe.csv", run)), stored_json(TEXT("%s-act.json", run)),
                    "act");
}

START_TEST(a_run_predicts_acts_and_reports_as_it_did)
{
    copy_stored_files();
    assert_predicts_as_then(runs[_i]);
    assert_acts_as_then(runs[_i]);
    json_t *summary = (json_t *)stored_json(TEXT("%s/summary.json", runs[_i]));
    json_object_del(summary, "version");
    assert_includes(summary_of(opened(scratch_path(runs[_i]), NULL)), summary, "summary");
}
END_TEST

START_TEST(a_run_is_the_same_when_saved_in_the_present_format)
{
    copy_stored_files();
    const char *folder = scratch_path(runs[_i]);
    ASSERT_OK(phorl_run_save(opened(folder, NULL), folder, true, &test_error));
    assert_predicts_as_then(runs[_i]);
    assert_acts_as_then(runs[_i]);
}
END_TEST

START_TEST(a_run_trains_again_and_can_go_back)
{
    const char *run = runs[_i];
    copy_stored_files();
    const json_t *then = stored_json(TEXT("%s/summary.json", run));
    const json_t *now = json_of(TEXT("train %s --threads 1", run));
    double logged = number_at(now, "in_model.logged_reward");
    ASSERT_NEAR(logged, number_at(then, "train.in_model.logged_reward"), 0.03);
    ASSERT_NEAR(number_at(now, "in_model.reward"), number_at(then, "train.in_model.reward"), 0.05);
    assert_predicts_as_then(run);
    ck_assert_int_eq(system(TEXT("cd '%s' && cp earlier/* policy.h5", scratch_path(run))), 0);
    assert_acts_as_then(run);
}
END_TEST

/* The run's own log holds the same rows, before they were rounded to float32. */
START_TEST(a_dataset_gives_every_transition)
{
    copy_stored_files();
    const json_t *then = stored_json("dataset.json");
    const json_t *now = json_of("import hybrid/plant.yaml dataset.h5 -o again.h5");
    static const char *const counts[] = {"rows", "transitions", "episodes"};
    for (int i = 0; i < PHORL_COUNT(counts); i++)
        ASSERT_NEAR(number_at(now, counts[i]), number_at(then, counts[i]), 0);
    const phorl_run *run = opened(scratch_path("hybrid"), NULL);
    const phorl_log *read = log_from(run->plant, scratch_path("dataset.h5"));
    phorl_log *kept = NULL;
    ASSERT_OK(phorl_run_load_log(run, &kept, &test_error));
    for (const phorl_segment *s = kept->segments; s < kept->segments + kept->segment_count; s++)
        for (size_t row = s->first; row + 1 < s->first + s->rows; row++)
            for (int column = 0; column < run->plant->elapsed; column++)
                if (!run->plant->quantities[column].hidden)
                    ASSERT_NEAR(phorl_log_row(read, row)[column], phorl_log_row(kept, row)[column],
                                2e-7);
    phorl_log_free(kept);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_run_predicts_acts_and_reports_as_it_did, 0, PHORL_COUNT(runs));
    tcase_add_loop_test(tests, a_run_is_the_same_when_saved_in_the_present_format, 0,
                        PHORL_COUNT(runs));
    tcase_add_loop_test(tests, a_run_trains_again_and_can_go_back, 0, PHORL_COUNT(runs));
    tcase_add_test(tests, a_dataset_gives_every_transition);
}
