/* The program, as a shell sees it. */
#include "shell.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define QUICK_PLANT                                                                                \
    LINE_PLANT "model: {members: 3, hidden: [8], epochs: 2}\n"                                     \
               "policy: {hidden: [6], steps: 3, horizon: 10}\n"

static void write_inputs(void)
{
    scratch_file("plant.yaml", QUICK_PLANT);
    scratch_file("process.yaml", LINE_PROCESS "evaluate: {episodes: 8, best_steps: 2}\n");
    ck_assert_int_eq(rename(csv_from(LINE_PROCESS, 150, 1), scratch_path("log.csv")), 0);
}

static void write_run(void)
{
    write_inputs();
    expect(0, "run plant.yaml log.csv -o run --quiet");
    ck_assert_str_eq(messages, "");
}

START_TEST(every_command_has_help_with_an_example)
{
    expect(0, "--help");
    int count = 0;
    for (const char *line = output; (line = strstr(line, "\n  ")); line++, count++) {
        const char *name = TEXT("%.*s", (int)strcspn(line + 3, " "), line + 3);
        expect(0, TEXT("%s --help", name));
        ASSERT_HOLDS(output, TEXT("example: phorl %s ", name));
        ASSERT_HOLDS(output, "--seed");
    }
    ck_assert_int_ge(count, 8);
    expect(0, "--version");
    ASSERT_HOLDS(output, phorl_version());
}
END_TEST

START_TEST(wrong_usage_or_input_ends_with_2)
{
    static const char *const cases[][2] = {
        {"", "usage:"},
        {"trian run", "did you mean 'train'"},
        {"fit plant.yaml log.csv", "usage: phorl fit"},
        {"fit plant.yaml log.csv -o", "-o needs a value"},
        {"fit plant.yaml log.csv -o run --sede 3", "did you mean '--seed'"},
        {"fit plant.yaml log.csv -o run -xyz", "does not take -x"},
        {"fit plant.yaml log.csv -o run --threads 1.5", "whole number"},
        {"fit plant.yaml log.csv -o run --set model.epoch=3 --json", "did you mean"},
        {"run plant.yaml log.csv -o run --algo sac", "mopo, morel"},
        {"fit plant.yaml absent.csv -o run", "absent.csv"},
        {"predict run log.csv --horizon 0", "--horizon"},
        {"train .", "not a run folder"},
    };
    write_inputs();
    for (int i = 0; i < PHORL_COUNT(cases); i++)
        expect_failure(2, cases[i][0], cases[i][1]);
    ck_assert_int_ne(access(scratch_path("run"), F_OK), 0);
}
END_TEST

START_TEST(a_job_that_fails_ends_with_1_and_saves_nothing)
{
    write_inputs();
    expect_failure(1, "fit plant.yaml log.csv -o run --set model.rate=1e6 --set model.epochs=20",
                   "diverged");
    ck_assert_int_ne(access(scratch_path("run"), F_OK), 0);
    expect_failure(1, "collect process.yaml -o log.csv/inside.csv", "cannot write");
}
END_TEST

START_TEST(a_dataset_needs_no_plant_file)
{
    write_inputs();
    expect(0, "collect process.yaml -o a.h5 --rows 150");
    ASSERT_NEAR(number_at(json_of("import a.h5 -o b.h5"), "transitions"), 148, 0);
    json_at(json_of("diagnose a.h5 --test b.h5 a.h5"), "states.x");
    expect(0, "run a.h5 -o run --set 'model={epochs: 2, hidden: 8}' --set policy.steps=3");
    expect(0, "predict run log.csv");
    expect_failure(2, "fit log.csv -o other", "phorl init LOG");
    expect(0, "init log.csv > starter.yaml");
    expect(0, "diagnose starter.yaml log.csv");
    ASSERT_HOLDS(json_string_value(json_at(json_of("init log.csv"), "plant")), "states:");
}
END_TEST

START_TEST(json_is_one_object_and_nothing_else)
{
    write_inputs();
    ASSERT_NEAR(number_at(json_of("collect process.yaml -o a.h5 --rows 70"), "rows"), 70, 0);
    ASSERT_NEAR(number_at(json_of("import plant.yaml log.csv -o b.h5"), "transitions"), 148, 0);
    ck_assert_double_lt(
        number_at(json_of("diagnose plant.yaml log.csv --test b.h5"), "states.x.skill"), 1);
    ASSERT_NEAR(number_at(json_of("fit plant.yaml b.h5 -o run"), "updates"), 2, 0);
    ASSERT_NEAR(number_at(json_of("train run --set policy.steps=5"), "updates"), 5, 0);
    ASSERT_NEAR(number_at(json_of("run plant.yaml log.csv -o whole"), "train.updates"), 3, 0);
    ck_assert_str_eq(output, TEXT("%s\n", file_text(scratch_path("whole/summary.json"), NULL)));
    ck_assert_uint_eq(json_array_size(json_at(json_of("predict run log.csv"), "x_sd")), 150);
    ck_assert_uint_eq(json_array_size(json_at(json_of("act run <log.csv"), "known")), 150);
    ASSERT_NEAR(number_at(json_of("evaluate run --process process.yaml"), "episodes"), 8, 0);
}
END_TEST

START_TEST(people_get_summaries)
{
    write_inputs();
    expect(0, "run plant.yaml log.csv -o run --algo morel");
    ASSERT_HOLDS(output, "150 rows, 148 transitions in 2 episodes");
    ASSERT_HOLDS(output, "Controller: morel, 3 updates");
    ASSERT_HOLDS(messages, "training the controller");
    ck_assert_ptr_null(strstr(output, "nan"));
    expect(0, "evaluate run --process process.yaml");
    ASSERT_HOLDS(output, "Gain over the operator");
    ck_assert_ptr_null(strstr(output, "nan"));
}
END_TEST

START_TEST(logs_after_test_are_not_trained_on)
{
    write_inputs();
    const json_t *fit = json_of("fit plant.yaml log.csv --test log.csv log.csv -o run");
    ASSERT_NEAR(number_at(fit, "log.rows"), 150, 0);
    ck_assert_double_lt(number_at(fit, "test.x.one_step.model"), 1.5 * LINE_NOISE);
}
END_TEST

START_TEST(only_force_overwrites)
{
    write_run();
    const char *before = file_text(scratch_path("log.csv"), NULL);
    expect_failure(2, "fit plant.yaml log.csv -o run", "--force");
    expect_failure(2, "fit plant.yaml log.csv -o .", "--force");
    expect_failure(2, "import plant.yaml log.csv -o log.csv", "--force");
    expect_failure(2, "collect process.yaml -o log.csv", "--force");
    ck_assert_str_eq(file_text(scratch_path("log.csv"), NULL), before);
    expect(0, "fit plant.yaml log.csv -o run --force");
    expect_failure(2, "act run <log.csv", "train one first");
}
END_TEST

/* Signals the program as soon as it begins to train, and waits for it to end by that signal. */
static void interrupt(const char *arguments, int number)
{
    FILE *from = popen(
        TEXT("echo $$ && cd '%s' && exec \"$PHORL_PROGRAM\" %s 2>&1", scratch_path(""), arguments),
        "r");
    char line[1024] = "";
    ck_assert_ptr_nonnull(fgets(line, sizeof line, from));
    pid_t program = (pid_t)strtol(line, NULL, 10);
    while (fgets(line, sizeof line, from))
        if (strstr(line, "training the controller"))
            ck_assert_int_eq(kill(program, number), 0);
    ASSERT_HOLDS(line, "--resume");
    int result = pclose(from);
    ck_assert(WIFSIGNALED(result) && WTERMSIG(result) == number);
}

/* The job is too long to end before the signal comes. */
START_TEST(a_signal_saves_a_checkpoint_and_harms_nothing)
{
    const char *job = TEXT("%s --threads 1 --set policy.steps=1e7",
                           _i ? "train run" : "run plant.yaml log.csv -o run --force");
    write_run();
    expect(0, "run plant.yaml log.csv -o copy --resume");
    ASSERT_HOLDS(messages, "no checkpoint");
    interrupt(job, _i ? SIGTERM : SIGINT);
    interrupt(TEXT("%s --resume", job), SIGTERM);
    expect_failure(2, TEXT("%s --resume --seed 1", job), "another seed");
    expect_failure(2, "fit plant.yaml log.csv -o run --force --resume", "another command");
    expect_failure(2, "train run", "--resume");
    ck_assert(same_bytes("run/policy.h5", "copy/policy.h5"));
    expect(0, "train run --force");
    ck_assert_int_ne(access(scratch_path("run/checkpoint.h5"), F_OK), 0);
}
END_TEST

START_TEST(predict_prints_what_the_library_gives)
{
    write_run();
    const phorl_run *run = opened(scratch_path("run"), NULL);
    phorl_prediction p = predicted(run, log_from(phorl_run_plant(run), scratch_path("log.csv")),
                                   _i ? PHORL_FREE_RUN : 4, 3);
    expect(0, TEXT("predict run log.csv --horizon %s --warmup 3", _i ? "all" : "4"));
    ck_assert_int_eq(strncmp(output, "x,x_sd\n", 7), 0);
    char *at = strchr(output, '\n');
    for (int row = 0; row < 150; row++) {
        ASSERT_NEAR(strtod(at + 1, &at), p.mean[row], 5e-10 * fabs(p.mean[row]));
        ASSERT_NEAR(strtod(at + 1, &at), p.sd[row], 5e-10 * p.sd[row]);
    }
    ck_assert_str_eq(at, "\n");
}
END_TEST

/* An answer that was left in a buffer would never come, since the input stays open. */
static const char *exchange(FILE *to, int from, const char *line, size_t size)
{
    char *answer = PHORL_NEW(&test_arena, char, 256);
    fwrite(line, 1, size, to);
    fflush(to);
    ck_assert_int_eq(poll(&(struct pollfd){.fd = from, .events = POLLIN}, 1, 60000), 1);
    ck_assert_int_gt(read(from, answer, 255), 0);
    return answer;
}

#define EXCHANGE(line) exchange(to, ends[0], line, sizeof(line) - 1)

START_TEST(act_answers_each_row_at_once)
{
    enum { TOO_LONG = 3 << 20 };
    write_run();
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    FILE *to = popen(shell_line(TEXT("act run >/dev/fd/%d", ends[1])), "w");
    close(ends[1]);
    double expected = 0;
    phorl_controller_step(controller_of(opened(scratch_path("run"), NULL)), (double[]){0.3}, NULL,
                          &expected);
    ck_assert_str_eq(EXCHANGE("\nx\n"), "u,known,reason\n");
    char *rest = NULL, *zeros = memset(PHORL_NEW(&test_arena, char, TOO_LONG), '0', TOO_LONG);
    ASSERT_NEAR(strtod(EXCHANGE("0.3\r\n"), &rest), expected, 0);
    ck_assert_str_eq(rest, ",1,\n");
    ASSERT_HOLDS(EXCHANGE("Bad\n"), ",0,bad measurement of x\n");
    ASSERT_HOLDS(EXCHANGE("0.1\0 7\n"), "damaged");
    zeros[TOO_LONG - 1] = '\n';
    ASSERT_HOLDS(exchange(to, ends[0], zeros, TOO_LONG), "damaged");
    ASSERT_HOLDS(EXCHANGE("-0.2\n"), ",1,\n");
    ck_assert_int_eq(pclose(to), 0);
    scratch_file("saved.csv", "sep=,\r# a day's readings\rx\r0.3\r");
    ASSERT_NEAR(
        json_number_value(json_array_get(json_at(json_of("act run --json < saved.csv"), "u"), 0)),
        expected, 1e-9);
    expect_failure(2, "act run", "before a header");
    expect_failure(2, "act run <plant.yaml", "standard input: no column 'x'");
}
END_TEST

/* The log has a bad cell, a gap and a second episode. */
START_TEST(a_replay_is_act_with_the_logged_moves_applied)
{
    write_run();
    scratch_file("day.csv", "episode,time,x,u,u_applied\n1,0,0.1,0.5,\n1,1,0.3,-1,0.5\n"
                            "1,2,Bad,0.25,-1\n1,3,0.2,1,0.25\n1,4,0.4,2,1\n1,8,-0.2,0.75,2\n"
                            "1,9,-0.5,0,0.75\n2,0,0.6,1.5,\n2,1,0.7,1,1.5\n");
    const json_t *live = json_of("act run --json < day.csv"),
                 *replayed = json_of("act run --replay day.csv --json");
    ck_assert_uint_eq(json_array_size(json_at(replayed, "u")), 9);
    for (const char *const *key = SET("u", "known", "reason"); *key; key++)
        ck_assert_msg(json_equal(json_at(live, *key), json_at(replayed, *key)), "%s", *key);
    expect(0, "act run --replay day.csv day.csv");
    ASSERT_HOLDS(output, "u,u_logged,known,reason\n");
    ASSERT_HOLDS(strstr(output, "of x\n"), ",0.25,0,bad measurement of x\n");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_command_has_help_with_an_example);
    tcase_add_test(tests, wrong_usage_or_input_ends_with_2);
    tcase_add_test(tests, a_job_that_fails_ends_with_1_and_saves_nothing);
    tcase_add_test(tests, a_dataset_needs_no_plant_file);
    tcase_add_test(tests, json_is_one_object_and_nothing_else);
    tcase_add_test(tests, people_get_summaries);
    tcase_add_test(tests, logs_after_test_are_not_trained_on);
    tcase_add_test(tests, only_force_overwrites);
    tcase_add_loop_test(tests, a_signal_saves_a_checkpoint_and_harms_nothing, 0, 2);
    tcase_add_loop_test(tests, predict_prints_what_the_library_gives, 0, 2);
    tcase_add_test(tests, act_answers_each_row_at_once);
    tcase_add_test(tests, a_replay_is_act_with_the_logged_moves_applied);
}
