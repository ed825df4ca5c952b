/* Rows of CSV into a controller, beside the same controller stepped by hand. */
#include "../support/runs.h"

#include "run/filter.h"

enum { U, V };

static phorl_filter filter;
static phorl_controller *twin;

static void close_filter(void *opened_filter)
{
    phorl_filter_close(opened_filter);
}

static phorl_status open_on(const phorl_run *run, const char *header)
{
    twin = controller_of(run);
    ASSERT_OK(phorl_filter_open(&filter, run, &test_error));
    free_later(close_filter, &filter);
    return phorl_filter_header(&filter, header, &test_error);
}

/* The policy is sharpened, so that its moves depend on its history and press on the rate limit. */
static phorl_run *sharp_run(const char *plant, const char *log_path)
{
    phorl_run *run =
        trained(fitted_to(plant, SET(QUICK_MODEL, "model.history=2", QUICK_POLICY), log_path));
    phorl_random random = phorl_random_stream(1, "weights", 0);
    phorl_net_randomise_f32(&run->policy->net, run->policy->weights, 0.5, &random);
    return run;
}

static void open_mixer(const char *extra_columns)
{
    static const char plant[] = "sample_time: 2 s\nstates: [x, y]\nactions:\n"
                                "  u: {range: [-2, 2], max_change: 0.8}\n"
                                "  v: {range: [0, 1], fallback: 0.25}\n"
                                "inputs: [q]\nsetpoints: [goal]\n" MIXER_REWARD;
    ASSERT_OK(open_on(sharp_run(plant, csv_from(mixer_process, 120, 1)),
                      TEXT("x,y,q,goal,%s\r\n", extra_columns)));
}

static void send(double x, const char *extra_cells)
{
    ck_assert(phorl_filter_row(&filter, TEXT("%g,0.5,0.1,0.2,%s\r\n", x, extra_cells)));
}

static void assert_as_twin(double x, const double *applied)
{
    double action[2];
    ck_assert(phorl_controller_step(twin, (double[]){x, 0.5, 0.1, 0.2}, applied, action));
    ck_assert(filter.known);
    ck_assert_str_eq(filter.reason, "");
    ASSERT_NEAR(filter.action[U], action[U], 0);
    ASSERT_NEAR(filter.action[V], action[V], 0);
}

static void send_both(double x, const char *extra_cells)
{
    send(x, extra_cells);
    assert_as_twin(x, NULL);
}

static const double *last_answer(void)
{
    return phorl_arena_copy(&test_arena, filter.action, 2, sizeof(double));
}

START_TEST(what_was_applied_replaces_the_advice)
{
    open_mixer("u_applied,v_applied");
    send_both(0.1, ",");
    send(0.2, "-1.9,0.75");
    assert_as_twin(0.2, (double[]){-1.9, 0.75});
    ASSERT_NEAR(filter.action[U], -1.9, 0.8);
    send(0.3, "Bad,0.125");
    assert_as_twin(0.3, (double[]){NAN, 0.125});
}
END_TEST

START_TEST(a_new_episode_starts_afresh)
{
    open_mixer("episode,time");
    send_both(0.1, "a,10");
    send_both(0.2, ",12.3");
    send_both(0.3, "a,13.9");
    phorl_controller_reset(twin);
    send_both(-0.2, "b,16");
    send_both(-0.1, "b,18");
    send_both(0.1, "b,20");
    phorl_controller_reset(twin);
    send_both(0.4, "b,16");
}
END_TEST

START_TEST(a_gap_clears_the_history_but_the_actuators_stay_where_they_were)
{
    static const char *const times[] = {"24", "1e15", "8"};
    open_mixer("time");
    for (int time = 0; time <= 20; time += 2)
        send_both(0.9, TEXT("%d", time));
    const double *held = last_answer();
    send(-0.3, times[_i]);
    phorl_controller_reset(twin);
    assert_as_twin(-0.3, held);
    ASSERT_NEAR(filter.action[U], held[U], 0.8);
}
END_TEST

START_TEST(time_passes_during_a_gap)
{
    const char *plant = LINE_VARIABLES LINE_EQUATION "reward: -(next(x) - elapsed / 100)^2\n";
    ASSERT_OK(open_on(sharp_run(plant, csv_from(LINE_PROCESS, 300, 1)), "time,x"));
    phorl_filter_row(&filter, "0,0.3");
    double held = *filter.action, action = 0;
    phorl_filter_row(&filter, "40,0.2");
    for (int time = 0; time < 40; time++)
        phorl_controller_step(twin, (double[]){NAN}, NULL, &action);
    ck_assert(phorl_controller_step(twin, (double[]){0.2}, &held, &action));
    ASSERT_NEAR(*filter.action, action, 0);
}
END_TEST

START_TEST(early_rows_hold_the_move_and_samples_keep_their_pace)
{
    open_mixer("time");
    int samples = 0;
    for (int row = 0; row < 100; row++) {
        const double *held = last_answer();
        send(0.01 * row, TEXT("%g", 0.4 * row));
        if (*filter.reason) {
            ASSERT_HOLDS(filter.reason, "not due");
            ck_assert_mem_eq(filter.action, held, 2 * sizeof *held);
        } else {
            assert_as_twin(row / 100.0, NULL);
            samples++;
        }
    }
    ASSERT_NEAR(samples, 20.5, 0.5);
}
END_TEST

START_TEST(a_bad_row_gets_the_fallback_and_a_reason)
{
    static const char *const cases[][2] = {
        {"0.1,Bad,0.1,0.2,2", "bad measurement of y"},
        {"0.1,0.5,,0.2,2", "bad measurement of q"},
        {"1e9,0.5,0.1,0.2,2", "x is far outside"},
        {"0.1,0.5", "damaged"},
        {"0.1,0.5,0.1,0.2,2,7", "damaged"},
        {"\"0.1,0.5,0.1,0.2,2", "damaged"},
        {",,,,", "empty"},
    };
    open_mixer("time");
    for (int i = 0; i < PHORL_COUNT(cases); i++) {
        send(0.3, "0");
        ck_assert(filter.known);
        const double *held = last_answer();
        ck_assert(!phorl_filter_row(&filter, " \r\n"));
        ck_assert(phorl_filter_row(&filter, cases[i][0]));
        ASSERT_HOLDS(filter.reason, cases[i][1]);
        ck_assert(!filter.known && filter.action[U] == held[U] && filter.action[V] == 0.25);
    }
}
END_TEST

START_TEST(a_header_names_the_columns_or_the_variables)
{
    const phorl_run *run =
        sharp_run("states: {level: {column: x}}\nactions: [u]\nreward: -level^2\n",
                  csv_from(LINE_PROCESS, 100, 1));
    if (_i == 2) {
        ASSERT_REFUSED(open_on(run, "y,u"), "no column 'x'");
        return;
    }
    ASSERT_OK(open_on(run, _i ? "note;LEVEL" : "note;x"));
    phorl_filter_row(&filter, "fine;0,25");
    double action = 0;
    ck_assert(phorl_controller_step(twin, (double[]){0.25}, NULL, &action));
    ASSERT_NEAR(*filter.action, action, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, what_was_applied_replaces_the_advice);
    tcase_add_test(tests, a_new_episode_starts_afresh);
    tcase_add_loop_test(tests, a_gap_clears_the_history_but_the_actuators_stay_where_they_were, 0,
                        3);
    tcase_add_test(tests, time_passes_during_a_gap);
    tcase_add_test(tests, early_rows_hold_the_move_and_samples_keep_their_pace);
    tcase_add_test(tests, a_bad_row_gets_the_fallback_and_a_reason);
    tcase_add_loop_test(tests, a_header_names_the_columns_or_the_variables, 0, 3);
}
