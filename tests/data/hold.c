/* Uneven sampling and report by exception. */
#include "logs.h"

#include <stdio.h>

enum { H, U, TIME };
enum { SECONDS = 3000 };

static const char plant[] = "sample_time: 10 s\nstates: [h]\nactions: [u]\n";

static void use_max_gap(const char *gap)
{
    use_plant(phorl_arena_text(&test_arena, "%slog: {max_gap: %s}", plant, gap));
}

typedef enum form { FULL_ROWS, CHANGED_CELLS, LONG_FORM } form;

/* Both signals change at random seconds. truth [SECONDS][2] has their value in each. */
static const char *write_changes(form saved, double (*truth)[2])
{
    phorl_random random = phorl_random_stream(3, "changes", 0);
    FILE *stream = fopen(scratch_path("changes.csv"), "w");
    fputs(saved == LONG_FORM ? "time,tag,value\n" : "time,h,u\n", stream);
    for (int second = 0, wait[2] = {0}; second < SECONDS; second++) {
        char cells[2][16] = {"", ""};
        bool any = false;
        for (int i = 0; i < 2; i++) {
            bool changes = wait[i]-- == 0;
            truth[second][i] =
                changes ? (double)phorl_random_below(&random, 1000) : truth[second - 1][i];
            wait[i] = changes ? (int)phorl_random_below(&random, i == H ? 16 : 70) : wait[i];
            if (changes || saved == FULL_ROWS)
                snprintf(cells[i], sizeof cells[i], "%g", truth[second][i]);
            if (changes && saved == LONG_FORM)
                fprintf(stream, "%d,%c,%s\n", second, "hu"[i], cells[i]);
            any |= changes;
        }
        if (any && saved != LONG_FORM)
            fprintf(stream, "%d,%s,%s\n", second, cells[H], cells[U]);
    }
    fclose(stream);
    return scratch_path("changes.csv");
}

START_TEST(a_sample_has_the_latest_reading_and_the_mean_move)
{
    double(*truth)[2] = phorl_arena_take(&test_arena, SECONDS, sizeof *truth);
    const char *path = write_changes((form)_i, truth);
    use_plant(plant);
    if (_i == CHANGED_CELLS) {
        use_max_gap("20 s");
    }
    const phorl_log *log = read_path(path);
    ck_assert(log->segment_count == 1 && log->rows >= SECONDS / 10 - 2);
    for (size_t row = 0; row + 1 < log->rows; row++) {
        double sum = 0;
        for (size_t second = 10 * row; second < 10 * row + 10; second++)
            sum += truth[second][U];
        ASSERT_NEAR(phorl_log_row(log, row)[H], truth[10 * row][H], 0);
        ASSERT_NEAR(phorl_log_row(log, row)[U], sum / 10, 1e-12);
    }
}
END_TEST

START_TEST(a_long_silence_is_cut_from_its_start)
{
    use_max_gap("30 s");
    const phorl_log *log =
        read_text("time,h,u\n0,1,5\n25,2,\n95,,6\n104,3,\n120,4,\n145,,7\n170,5,\n180,6,\n");
    ck_assert_str_eq(column_of(log, TIME), "0 10 20 100 110 120 130 140 150 160 170 180");
    ck_assert_str_eq(column_of(log, H), "1 1 1 nan 3 4 nan nan nan nan 5 6");
    ck_assert_str_eq(segments_of(log), "0+3 4+2 10+2");
    ck_assert_str_eq(dropped(log, "a gap"), "1@4");
}
END_TEST

START_TEST(bad_readings_and_damage_hold_until_the_next)
{
    use_max_gap("1 min");
    const phorl_log *log =
        read_text("time,h,u\n0,1,5\n15,Bad Input,\n35,2,\n50,3,\n5,5,5,5\n58,4,\n70,5,\n");
    ck_assert_str_eq(column_of(log, H), "1 1 nan nan 2 3 4 5");
    ck_assert_str_eq(column_of(log, U), "5 5 5 5 5 5 5 5");
    ck_assert_str_eq(segments_of(log), "0+2 4+2 6+2");
    ck_assert_str_eq(dropped(log, "'h' is empty or not"), "2@3");
}
END_TEST

START_TEST(nothing_is_held_into_a_new_episode)
{
    use_max_gap("1 min");
    const phorl_log *log =
        read_text("episode,time,h,u\na,0,1,5\na,20,2,\nb,23,,6\nb,30,3,\nb,43,4,\n");
    ck_assert_str_eq(column_of(log, H), "1 1 2 nan 3 4");
    ck_assert_str_eq(segments_of(log), "0+3 | 4+2");
}
END_TEST

START_TEST(a_brief_lapse_of_the_condition_cuts)
{
    use_plant(phorl_arena_text(&test_arena, "%slog: {max_gap: 1 min, keep: 'm == \"on\"'}", plant));
    const phorl_log *log = read_text("time,h,u,m\n0,1,5,on\n12,2,,off\n14,,,on\n40,3,,\n");
    ck_assert_str_eq(segments_of(log), "0+2 2+3");
    ck_assert_str_eq(column_of(log, H), "1 1 2 2 3");
}
END_TEST

START_TEST(the_grid_follows_a_steady_tag)
{
    use_plant(plant);
    phorl_random random = phorl_random_stream(4, "jitter", 0);
    const char *text = "tag,time,value\nu,0,7\n";
    for (int row = 0; row < 100; row++)
        if (row != 50)
            text = phorl_arena_text(&test_arena, "%sh,%.3f,%d\n", text,
                                    10.1 * row + phorl_random_uniform(&random), row);
    const phorl_log *log = read_text(text);
    ck_assert_str_eq(segments_of(log), "0+50 50+49");
    for (size_t row = 0; row < log->rows; row++)
        ASSERT_NEAR(phorl_log_row(log, row)[H], (double)(row + (row >= 50)), 0);
}
END_TEST

START_TEST(a_log_of_changes_needs_saying)
{
    use_plant(plant);
    const phorl_log *log = read_text("time,h,u\n0,1,5\n10,,\n20,2,\n30,,\n40,,6\n50,3,\n");
    ck_assert_uint_eq(phorl_log_transitions(log), 0);
    ASSERT_HOLDS(json_string_value(json_array_get(json_object_get(log->account, "notes"), 0)),
                 "log.max_gap");
    ASSERT_REFUSED(try_text("time,h,u\n0,1,1\n170,1,1\n900,1,1\n1210,1,1\n1300,1,1\n"),
                   "log.max_gap");
}
END_TEST

void add_tests(TCase *tests)
{
    use_tank(tests);
    tcase_add_loop_test(tests, a_sample_has_the_latest_reading_and_the_mean_move, 0, 3);
    tcase_add_test(tests, a_long_silence_is_cut_from_its_start);
    tcase_add_test(tests, bad_readings_and_damage_hold_until_the_next);
    tcase_add_test(tests, nothing_is_held_into_a_new_episode);
    tcase_add_test(tests, a_brief_lapse_of_the_condition_cuts);
    tcase_add_test(tests, the_grid_follows_a_steady_tag);
    tcase_add_test(tests, a_log_of_changes_needs_saying);
}
