/* Rows onto the sample grid, and into segments. */
#include "logs.h"

#include <string.h>

/* The level is the row's number from 1, and the valve ten times that. */
static const char *at_times(const char *times)
{
    const char *text = "time,level,valve,reward\n";
    for (int row = 1; *times; row++) {
        int length = (int)strcspn(times, " ");
        text = phorl_arena_text(&test_arena, "%s%.*s,%d,%d,%d\n", text, length, times, row,
                                10 * row, -row);
        times += length + (times[length] == ' ');
    }
    return text;
}

START_TEST(a_gap_splits_and_is_counted_in_elapsed_time)
{
    const phorl_log *log = read_text(at_times("100 110.9 119.6 130 164 174 184 199 209"));
    ck_assert_str_eq(segments_of(log), "0+4 4+3 7+2");
    ck_assert_str_eq(column_of(log, ELAPSED), "0 0.5 1 1.5 3 3.5 4 5 5.5");
    ck_assert_uint_eq(log->segments[1].start, 6);
    ck_assert_str_eq(dropped(log, "gap in 'time'"), "2@6");
}
END_TEST

START_TEST(jitter_and_drift_lose_nothing)
{
    static const int rows_per_sample[] = {1, 2, 5, 40};
    int fast = rows_per_sample[_i];
    phorl_random random = phorl_random_stream(1, "jitter", (uint64_t)_i);
    FILE *stream = fopen(scratch_path("jitter.csv"), "w");
    fputs("time,level,valve\n", stream);
    for (int row = 0; row <= 300 * fast; row++)
        fprintf(stream, "%.6f,%d,0.1\n",
                (1.002 * row + 0.3 * phorl_random_uniform(&random)) * 10 / fast, row);
    fclose(stream);
    const phorl_log *log = read_path(scratch_path("jitter.csv"));
    ck_assert_str_eq(segments_of(log), "0+301");
    for (size_t row = 0; row < log->rows; row++) {
        ASSERT_NEAR(phorl_log_row(log, row)[LEVEL], (double)row * fast, 0);
        ASSERT_NEAR(phorl_log_row(log, row)[VALVE], 0.1, 0);
    }
}
END_TEST

START_TEST(a_fast_log_keeps_instants_and_averages_actions)
{
    tank.sample_seconds = 30;
    const phorl_log *log =
        read_text(at_times("0 10 20 30 40 50 60 70 100 110 120 130 140 150 160"));
    ck_assert_str_eq(segments_of(log), "0+3 3+2");
    ck_assert_str_eq(column_of(log, LEVEL), "1 4 7 11 14");
    ck_assert_str_eq(column_of(log, VALVE), "20 50 70 120 140");
    ck_assert_str_eq(column_of(log, REWARD), "-6 -15 -7 -36 -14");
    ck_assert_str_eq(column_of(log, ELAPSED), "0 0.5 1 2 2.5");
    ck_assert_str_eq(dropped(log, "10 s apart, and sample_time is 30 s"), "10@3");
    ck_assert_int_eq(counted(log, "rows_read"), 15);
    ck_assert_int_eq(counted(log, "rows"), 5);
}
END_TEST

START_TEST(between_instants_only_the_action_matters)
{
    const phorl_log *log =
        read_text("time,level,valve\n0,1,2\n5,Bad,4\n10,3,2\n15,4,Bad\n20,5,2\n25,6,2\n30,7,2\n");
    ck_assert_str_eq(segments_of(log), "0+2 2+2");
    ck_assert_str_eq(column_of(log, VALVE), "3 3 2 2");
}
END_TEST

START_TEST(extra_rows_count_for_as_long_as_they_last)
{
    const phorl_log *log = read_text(at_times("0 10 18 20 30 40 50"));
    ck_assert_str_eq(segments_of(log), "0+6");
    ck_assert_str_eq(column_of(log, LEVEL), "1 2 4 5 6 7");
    ck_assert_str_eq(column_of(log, VALVE), "10 22 40 50 60 70");
}
END_TEST

START_TEST(time_may_restart_or_step_back)
{
    ck_assert_str_eq(segments_of(read_text(at_times("0 10 20 0 10 20"))), "0+3 | 3+3");
    const phorl_log *log = read_text(at_times("0 10 20 30 20 30 40"));
    ck_assert_str_eq(segments_of(log), "0+4 4+3");
    ck_assert_str_eq(dropped(log, "backwards"), "1@6");
    log = read_text("episode,time,level,valve\nb,10,4,1\nb,0,3,1\na,10,2,1\na,0,1,1\n");
    ck_assert_str_eq(segments_of(log), "0+2 | 2+2");
    ck_assert_str_eq(column_of(log, LEVEL), "1 2 3 4");
}
END_TEST

START_TEST(episode_labels_are_numbers_or_text)
{
    const phorl_log *log = read_text("episode,level,valve\n1,1,1\n1.0,1,1\n7.1,1,1\n7.1,1,1\n"
                                     "7.10,1,1\n,1,1\nB,1,1\nB,1,1\n1,1,1\n");
    ck_assert_str_eq(segments_of(log), "0+2 | 2+2 | 4+1 | 6+2 | 8+1");
    ck_assert_str_eq(dropped(log, "'episode' is empty"), "1@7");
}
END_TEST

START_TEST(a_wrong_spacing_is_refused)
{
    ASSERT_REFUSED(try_text(at_times("0 20 40 60")), "20 s apart, but sample_time is 10 s");
    ASSERT_REFUSED(try_text(at_times("0 4 8 12 16")), "log.time_unit");
    ASSERT_REFUSED(try_text(at_times("0 9 18 27 36")), "9 s apart");
    ASSERT_REFUSED(try_text(at_times("0 0 0 60 60 60 120")), "stays the same while the values");
    const char *days = at_times("45352.5 45352.500116 45352.500231 45352.500347");
    ASSERT_REFUSED(try_text(days), "log.time_unit");
    tank.settings.time_unit = "d";
    ck_assert_str_eq(segments_of(read_text(days)), "0+4");
    tank.settings.time_unit = "fortnight";
    ASSERT_REFUSED(try_text(days), "not 'fortnight'");
    tank.settings = (phorl_log_settings){.time = PHORL_NO_COLUMN};
    ck_assert_str_eq(segments_of(read_text(at_times("0 4 8 50"))), "0+4");
}
END_TEST

START_TEST(without_a_sample_time_only_gaps_matter)
{
    tank.sample_seconds = 0;
    ck_assert_str_eq(segments_of(read_text(at_times("0 7 14 16 23 60 67"))), "0+5 5+2");
}
END_TEST

START_TEST(a_bad_cell_cuts_the_transitions_it_touches)
{
    const phorl_log *log = read_text("time,level,valve\n0,1,1\n10,2,2\n20,Bad Input,3\n30,4,4\n"
                                     "40,5,NaN\n50,6,6\n60,inf,7\n70,8,\n80,9,9\n90,10,\n");
    ck_assert_str_eq(segments_of(log), "0+2 3+2 5+1 7+1 8+2");
    ck_assert_str_eq(column_of(log, LEVEL), "1 2 nan 4 5 6 nan 8 9 10");
    ck_assert_str_eq(column_of(log, VALVE), "1 2 3 4 4 6 7 nan 9 9");
    ck_assert_str_eq(dropped(log, "'level'"), "2@4");
    ck_assert_str_eq(dropped(log, "'valve'"), "2@6");
    const json_t *first = json_array_get(json_object_get(log->account, "dropped"), 0);
    ck_assert_str_eq(json_string_value(json_object_get(first, "value")), "Bad Input");
    ck_assert_int_eq(counted(log, "transitions"), 3);
    ck_assert_int_eq(counted(log, "segments"), 5);
    ck_assert_uint_eq(read_text("time,level,valve\n0,x,1\n")->segment_count, 0);
}
END_TEST

START_TEST(columns_in_memory_follow_the_same_rules)
{
    const double level[] = {1, 2, INFINITY, 4, 5, 6}, valve[] = {2, 3, 4, 5, 6, 7};
    const double episodes[] = {3, 3, 3, 3, 8, 8}, *columns[WIDTH] = {[LEVEL] = level};
    phorl_log *log = NULL, *copy = NULL;
    ASSERT_REFUSED(phorl_log_from_columns(&tank, columns, episodes, 6, &log, &test_error), "'u'");
    columns[VALVE] = valve;
    ASSERT_OK(phorl_log_from_columns(&tank, columns, episodes, 6, &log, &test_error));
    ASSERT_OK(phorl_log_copy(log, &copy, &test_error));
    phorl_log_destroy(log);
    ck_assert_str_eq(segments_of(kept(copy)), "0+2 3+1 | 4+2");
    ck_assert_str_eq(column_of(copy, LEVEL), "1 2 nan 4 5 6");
    ck_assert_str_eq(column_of(copy, ELAPSED), "0 0.5 1 1.5 0 0.5");
    ck_assert_str_eq(dropped(copy, "'h'"), "1@3");
}
END_TEST

void add_tests(TCase *tests)
{
    use_tank(tests);
    tcase_add_test(tests, a_gap_splits_and_is_counted_in_elapsed_time);
    tcase_add_loop_test(tests, jitter_and_drift_lose_nothing, 0, 4);
    tcase_add_test(tests, a_fast_log_keeps_instants_and_averages_actions);
    tcase_add_test(tests, between_instants_only_the_action_matters);
    tcase_add_test(tests, extra_rows_count_for_as_long_as_they_last);
    tcase_add_test(tests, time_may_restart_or_step_back);
    tcase_add_test(tests, episode_labels_are_numbers_or_text);
    tcase_add_test(tests, a_wrong_spacing_is_refused);
    tcase_add_test(tests, without_a_sample_time_only_gaps_matter);
    tcase_add_test(tests, a_bad_cell_cuts_the_transitions_it_touches);
    tcase_add_test(tests, columns_in_memory_follow_the_same_rules);
}
