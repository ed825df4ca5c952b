/* A user's program: it sees only phorl/phorl.h and the shared library, so it has its own main. */
#include <phorl/phorl.h>

#include <check.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A command's output: names, sorted, one on each line. */
static void read_names(const char *command, char *names, size_t size)
{
    FILE *stream = popen(command, "r");
    ck_assert_ptr_nonnull(stream);
    names[fread(names, 1, size - 1, stream)] = '\0';
    ck_assert_int_eq(pclose(stream), 0);
}

/* Names that begin with an underscore are the toolchain's. */
START_TEST(the_library_exports_the_public_api_and_nothing_else)
{
    static char declared[1 << 16], exported[1 << 16];
    read_names(
        "sed -n 's/^PHORL_API [^(]*\\(phorl_[a-z_]*\\)(.*/\\1/p' lib/include/phorl/*.h | sort",
        declared, sizeof declared);
    read_names("nm -D --defined-only -P \"$PHORL_LIBRARY\" | cut -d' ' -f1 | grep -v ^_ | sort",
               exported, sizeof exported);
    ck_assert_ptr_nonnull(strstr(declared, "phorl_run_fit\n"));
    ck_assert_str_eq(exported, declared);
}
END_TEST

START_TEST(the_main_job_runs_through_the_public_api)
{
    const char *settings[] = {"model.epochs=1", "model.hidden=8", "policy.steps=2", NULL};
    const char *path = "datasets/coating.csv";
    phorl_plant *plant = NULL;
    phorl_log *log = NULL;
    phorl_run *run = NULL;
    phorl_controller *controller = NULL;
    phorl_error error = {0};
    ck_assert_msg(!phorl_plant_load("configs/coating.yaml", settings, &plant, &error) &&
                      !phorl_log_read(plant, &path, 1, NULL, &log, &error) &&
                      !phorl_run_fit(plant, log, NULL, NULL, &run, &error) &&
                      !phorl_run_train(run, NULL, &error) &&
                      !phorl_controller_create(run, &controller, &error),
                  "%s", error.message);
    phorl_log_free(log);
    phorl_plant_free(plant);
    double cold[] = {0.4, 0.5, 0.75, 0.63, 0.52}, action[2];
    ck_assert(phorl_controller_step(controller, cold, NULL, action));
    ck_assert_str_eq(phorl_plant_name(phorl_run_plant(run), PHORL_ACTIONS, 0), "heat");
    ck_assert_double_gt(action[0], 0.1);
    phorl_controller_free(controller);
    phorl_run_free(run);
}
END_TEST

int main(void)
{
    phorl_init();
    Suite *suite = suite_create("shared library");
    TCase *tests = tcase_create("tests");
    tcase_set_timeout(tests, 300);
    tcase_add_test(tests, the_library_exports_the_public_api_and_nothing_else);
    tcase_add_test(tests, the_main_job_runs_through_the_public_api);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures > 0;
}
