/* The long form, joined files, selected rows, and what the plant file says of a column. */
#include "logs.h"

#include "phorl/phorl.h"

enum { H, U };

static void use_log_settings(const char *settings)
{
    use_plant(phorl_arena_text(&test_arena,
                               "sample_time: 10 s\nstates: {h: {column: [level, LT-1]}}\n"
                               "actions: [u]\nlog: {%s}\n",
                               settings));
}

/* Jittered, with a gap at 30 s and a bad level at 60 s. */
static const char wide[] =
    "time,level,u\n0,1,11\n10.4,2,12\n19.8,3,13\n40,5,15\n50,6,16\n60,Bad,17\n"
    "70,8,18\n80,9,19\n";

static const struct {
    const char *settings, *files[4];
} forms[] = {
    {"",
     {"Export\ntag,time,value\n,s,\nlevel,0,1\nu,0,11\nx,0,on\nlevel,10.4,2\nu,10.4,12\nu,19.8,13\n"
      "level,19.8,3\nlevel,40,5\nu,40,15\nlevel,50,6\nu,50,16\nlevel,60,I/O Timeout\nu,60,17\n"
      "level,70,8\nu,70,18\nlevel,80,9\nu,80,19\n"}},
    {"tag: Point, value: Reading",
     {"time;Point;Reading\n80;u;19\n70;u;18\n60;u;17\n50;u;16\n40;u;15\n19,8;u;13\n10,4;u;12\n"
      "0;u;11\n80;lt-1;9\n70;lt-1;8\n60;lt-1;\n50;lt-1;6\n40;lt-1;5\n19,8;lt-1;3\n10,4;lt-1;2\n"
      "0;lt-1;1\n"}},
    {"keep: 'quality == \"good\"'",
     {"tag,time,value,quality\nU,0,99,Good\nu,70,18,Good\nlevel,50.1,6,Good\nu,0,11,Good\n"
      "level,0.1,1,Good\nu,40,15,Good\nlevel,80.1,9,Good\nu,10.4,12,Good\nlevel,19.9,3,Good\n"
      "u,80,19,Good\nlevel,10.5,2,Good\nu,19.8,13,Good\nlevel,70.1,8,Good\nu,60,17,Good\n"
      "level,40.1,5,Good\nu,50,16,Good\nlevel,60.1,0,Bad\nU,5,99,Good\n"}},
    {"files: joined",
     {"time,LT-1,u\n50,6,16\n60,,17\n70,8,18\n80,9,19\n",
      "u;level;time\n11;1;0\n12;2;10,4\n13;3;19,8\n15;5;40\n16;6;50\n"}},
    {"files: joined, bad: -9999",
     {"time,level\n2024-01-31 23:59:30,1\n2024-01-31 23:59:40,2\n2024-01-31 23:59:50,3\n",
      "time,level\n2024-02-01 00:00:10,5\n2024-02-01 00:00:20,6\n2024-02-01 00:00:30,-9999\n"
      "2024-02-01 00:00:40,8\n2024-02-01 00:00:50,9\n",
      "tag,time,value\nu,31.1.24 23:59:30,11\nu,31.1.24 23:59:40,12\nu,31.1.24 23:59:50,13\n"
      "u,1.2.24 0:00:10,15\nu,1.2.24 0:00:20,16\nu,1.2.24 0:00:30,17\nu,1.2.24 0:00:40,18\n"
      "u,1.2.24 0:00:50,19\n"}},
    {"keep: 'column(\"Unit no.\") == 2 and mode != \"CIP\" and on'",
     {"time,Unit no.,mode,on,level,u\n0,1,run,1,0,0\n0,2,run,TRUE,1,11\n10.4,2,run,1,2,12\n"
      "10.4,1,run,1,0,0\n19.8,2,,1,3,13\n30,2,cip,1,4,14\n40,2,run,1,5,15\n50,2,run,1,6,16\n"
      "60,2,run,1,,17\n70,2,run,1,8,18\n80,2,run,1,9,19\n90,2,run,off,10,20\n"}},
    {"keep: 'mode == \"RUN\"'",
     {"tag,time,value\nmode,0,RUN\nlevel,0,1\nlevel,10,2\nlevel,20,3\nlevel,30,4\nlevel,40,5\n"
      "level,50,6\nlevel,60,Bad\nlevel,70,8\nlevel,80,9\nu,0,11\nu,10,12\nu,20,13\nu,40,15\n"
      "u,50,16\nu,60,17\nu,70,18\nu,80,19\nmode,24,CIP\nmode,37,RUN\n"}},
};

START_TEST(every_form_gives_the_same_log)
{
    use_log_settings("");
    const phorl_log *expected = read_text(wide);
    ck_assert_str_eq(segments_of(expected), "0+3 3+2 6+2");
    use_log_settings(forms[_i].settings);
    const phorl_log *log = read_files(forms[_i].files);
    ck_assert_str_eq(segments_of(log), segments_of(expected));
    for (int column = 0; column < tank.width; column++)
        ck_assert_str_eq(column_of(log, column), column_of(expected, column));
}
END_TEST

START_TEST(mangled_forms_keep_their_segments_sound_and_their_account)
{
    static const char bytes[] = ",;\n\"0159.-e: ";
    phorl_random random = phorl_random_stream(6, "mangle", (uint64_t)_i);
    use_log_settings(phorl_arena_text(&test_arena, "%s%s", _i % 2 ? "max_gap: 25 s, " : "",
                                      forms[_i / 2].settings));
    for (int round = 0; round < 40; round++) {
        const char *files[4] = {0};
        for (int i = 0; forms[_i / 2].files[i]; i++) {
            char *text = phorl_arena_text(&test_arena, "%s", forms[_i / 2].files[i]);
            for (int k = 0; k <= round % 3; k++)
                text[phorl_random_below(&random, strlen(text))] =
                    bytes[phorl_random_below(&random, sizeof bytes - 1)];
            files[i] = text;
        }
        phorl_log *log = NULL;
        if (try_files(files, &log) != PHORL_OK)
            continue;
        assert_balanced(log);
        assert_sound(log);
        phorl_log_destroy(log);
    }
}
END_TEST

static const struct {
    const char *settings, *files[3], *words;
} refusals[] = {
    {"", {"tag,time,value\nlevle,0,1\nu,0,1\n"}, "no tag 'level'; did you mean 'levle'?"},
    {"tag: tag", {"tag,value\nlevel,1\nu,1\n"}, "the long form needs a time column"},
    {"", {"time,level [m],u\n0,1,1\n"}, "did you mean 'level [m]'?"},
    {"",
     {"tag,time,value\nu,0,1\nlevel,0,1\nlevel,0,2\nlevel,0,3\nlevel,0,4\nlevel,60,5\n"},
     "0.csv:4: 'time' stays the same"},
    {"files: joined",
     {"time,level\n0,1\n", "time,level\n10,1\n"},
     "none of the joined files has 'u'"},
    {"files: joined", {"time,level\n0,1\n", "u\n1\n"}, "1.csv:1: each joined file needs a time"},
    {"keep: mode == RUN", {"time,level,u,mode\n0,1,1,RUN\n"}, "'RUN' (for log.keep, where text"},
    {"keep: h > 5", {"time,level,u\n0,1,1\n10,2,1\n"}, "no row meets log.keep"},
    {"keep: ok and h > 0", {"tag,time,value,ok\nlevel,0,1,1\n"}, "columns or its tags"},
    {"max_gap: none", {"time,level,u\n0,1,1\n1e12,2,1\n"}, "past the limit"},
};

START_TEST(a_refusal_names_the_cause)
{
    phorl_log *log = NULL;
    use_log_settings(refusals[_i].settings);
    ASSERT_REFUSED(try_files(refusals[_i].files, &log), refusals[_i].words);
}
END_TEST

static const char *const mistakes[][2] = {
    {"states: [h]\nlog:\n  keep: mode = 1", "3:14: expected an operator"},
    {"states: [h]\nlog:\n  keep: time > \"noon\"", "text is only compared by"},
    {"states: [h]\nlog:\n  keep: h[-1] > 0", "no lags"},
    {"states: [h]\nlog: {max_gap: 5 s}", "needs a sample_time"},
    {"sample_time: 5 s\nstates: {h: {shift: 2}}", "is this '2 s' or '2 samples'?"},
    {"states: {h: {resample: median}}", "hold or mean"},
    {"states: {h: {valid: [2, 1]}}", "from a lower number"},
};

START_TEST(a_mistake_in_the_plant_file_has_its_place)
{
    phorl_plant *plant = NULL;
    ASSERT_REFUSED(phorl_plant_parse(mistakes[_i][0], NULL, &plant, &test_error), mistakes[_i][1]);
}
END_TEST

START_TEST(the_long_form_keeps_episodes_and_clock_changes)
{
    use_log_settings("");
    const phorl_log *log =
        read_text("episode,tag,time,value\nB,level,0,1\nB,level,10,2\nA,level,0,3\n"
                  "A,level,10,4\nB,u,0,5\nB,u,10,6\nA,u,0,7\nA,u,10,8\n");
    ck_assert_str_eq(segments_of(log), "0+2 | 2+2");
    ck_assert_str_eq(column_of(log, U), "5 6 7 8");
    use_plant("sample_time: 10 min\nstates: [h]\nactions: [u]");
    const char *text = "tag,time,value\nu,0:40,0\n", *moves = "";
    for (int row = 0; row < 16; row++) {
        int minutes = 40 + 10 * row - (row >= 8 ? 60 : 0);
        const char *rest =
            phorl_arena_text(&test_arena, "%d:%02d,%d\n", minutes / 60, minutes % 60, row);
        text = phorl_arena_text(&test_arena, "%sh,%s", text, rest);
        moves = phorl_arena_text(&test_arena, "%su,%s", moves, rest);
    }
    ck_assert_str_eq(segments_of(read_text(phorl_arena_text(&test_arena, "%s%s", text, moves))),
                     "0+8 8+8");
    ck_assert_str_eq(column_of(read_text(text), H), "0 1 nan nan nan nan nan nan 14 15");
}
END_TEST

START_TEST(declared_values_are_bad)
{
    use_plant("states: {h: {bad: 888.8, valid: [0, 1000]}}\nactions: [u]\nlog: {bad: [-9999, -1]}");
    const phorl_log *log = read_text("h;u\n1;888,8\n2;1\n888,8;1\n4;-9999\n5;1\n1000;1\n-2;1\n");
    ck_assert_str_eq(segments_of(log), "0+2 3+1 4+2");
    ck_assert_str_eq(dropped(log, "'h' holds a code"), "1@4");
    ck_assert_str_eq(dropped(log, "'u' holds a code"), "1@5");
    ck_assert_str_eq(dropped(log, "'h' is outside"), "1@8");
    ck_assert_str_eq(dropped(log, "no neighbour"), "1@5");
    ck_assert_int_eq(counted(log, "rows_kept"), 4);
}
END_TEST

START_TEST(without_time_unwanted_rows_still_cut)
{
    use_plant("states: [h]\nactions: [u]\nlog: {keep: u > 0}");
    const phorl_log *log = read_text("h,u\n0,0\n1,1\n2,1\n3,0\n4,1\n5,1\n");
    ck_assert_str_eq(segments_of(log), "0+2 2+2");
    ck_assert_str_eq(column_of(log, 2), "0 1 3 4");
    ck_assert_str_eq(dropped(log, "log.keep"), "2@2");
}
END_TEST

START_TEST(columns_are_shifted_and_resampled)
{
    static const char text[] = "time,h,u\n0,1,10\n10,2,20\n20,3,30\n30,4,40\n40,8,50\n";
    use_plant("sample_time: 10 s\nstates: {h: {shift: 10 s}}\nactions: {u: {shift: -1 sample}}");
    ck_assert_str_eq(column_of(read_text(text), H), "nan 1 2 3 4");
    ck_assert_str_eq(column_of(read_text(text), U), "20 30 40 50 50");
    use_plant("sample_time: 10 s\nstates: {h: {shift: -15 s}}\nactions: {u: {shift: 5 s}}");
    ck_assert_str_eq(column_of(read_text(text), H), "2 3 4 nan nan");
    ck_assert_str_eq(column_of(read_text(text), U), "nan 15 25 35 40");
    ASSERT_REFUSED(try_text("h,u\n1,1\n"), "only be shifted by whole samples");
    for (int held = 0; held < 2; held++) {
        use_plant(phorl_arena_text(&test_arena,
                                   "sample_time: 20 s\nstates: {h: {resample: mean}}\n"
                                   "actions: {u: {resample: hold}}\nlog: {%s}",
                                   held ? "max_gap: 1 min" : ""));
        ck_assert_str_eq(column_of(read_text(text), H), "1 2.5 6");
        ck_assert_str_eq(column_of(read_text(text), U), "10 30 50");
    }
}
END_TEST

START_TEST(lab_values_stand_once_and_cut_nothing)
{
    enum { LAB = 1 };
    static const char *const saved[][3] = {
        {"time,h,c,u\n0,1,7,1\n10,2,,1\n13,,8,\n20,3,n/a,1\n30,4,,1\n30,,9,\n40,5,,1\n"},
        {"time,h,c,u\n0,1,7,1\n5,0,,1\n10,2,,1\n15,0,8,1\n20,3,,1\n25,0,6,1\n30,4,9,1\n35,0,,1\n40,"
         "5,,1\n"},
        {"tag,time,value\nu,0,1\nh,0,1\nh,10,2\nh,20,3\nh,30,4\nh,40,5\nc,0,7\nc,13,8\nc,14,\nc,30,"
         "9\n"},
        {"time,h,u\n0,1,1\n10,2,1\n20,3,1\n30,4,1\n40,5,1\n",
         "time,c\n-50,5\n0,7\n13,8\n30,9\n41,5\n"},
    };
    use_plant("sample_time: 10 s\nstates: {h: {}, c: {measured: sometimes}}\nactions: [u]\n"
              "log: {files: joined}");
    const phorl_log *log = read_files(saved[_i]);
    ck_assert_str_eq(segments_of(log), "0+5");
    ck_assert_str_eq(column_of(log, H), "1 2 3 4 5");
    ck_assert_str_eq(column_of(log, LAB), "7 nan 8 9 nan");
    ck_assert_str_eq(dropped(log, "'c'"), _i == 1 ? "1@7" : _i == 3 ? "2@2" : "");
    ASSERT_REFUSED(try_text("h,u\n1,1\n"), "no column 'c'");
    ck_assert_str_eq(column_of(read_text("h,c,u\n1,,1\n2,7,1\n3,,1\n"), LAB), "nan 7 nan");
}
END_TEST

START_TEST(a_stuck_sensor_is_named)
{
    use_plant("states: [frozen, coarse, dead]\ninputs: [constant]");
    const char *text = "frozen,coarse,dead,constant\n";
    for (int row = 0; row < 200; row++)
        text = phorl_arena_text(&test_arena, "%s%d,%d,0,3\n", text,
                                row >= 50 && row < 80 ? 50 : row, row / 40);
    const json_t *stuck = json_object_get(read_text(text)->account, "stuck");
    const char *column = NULL, *first = NULL, *other = NULL;
    int rows = 0;
    double value = 0;
    ck_assert_int_eq(json_unpack((json_t *)stuck, "[{ss si sF ss} {ss} !]", "column", &column,
                                 "rows", &rows, "value", &value, "first", &first, "column", &other),
                     0);
    ck_assert(strcmp(column, "frozen") == 0 && rows == 30 && value == 50);
    ASSERT_HOLDS(first, "log.csv:52");
    ck_assert_str_eq(other, "dead");
}
END_TEST

void add_tests(TCase *tests)
{
    use_tank(tests);
    tcase_add_loop_test(tests, every_form_gives_the_same_log, 0, PHORL_COUNT(forms));
    tcase_add_loop_test(tests, mangled_forms_keep_their_segments_sound_and_their_account, 0,
                        2 * PHORL_COUNT(forms));
    tcase_add_loop_test(tests, a_refusal_names_the_cause, 0, PHORL_COUNT(refusals));
    tcase_add_loop_test(tests, a_mistake_in_the_plant_file_has_its_place, 0, PHORL_COUNT(mistakes));
    tcase_add_test(tests, the_long_form_keeps_episodes_and_clock_changes);
    tcase_add_test(tests, declared_values_are_bad);
    tcase_add_test(tests, without_time_unwanted_rows_still_cut);
    tcase_add_test(tests, columns_are_shifted_and_resampled);
    tcase_add_loop_test(tests, lab_values_stand_once_and_cut_nothing, 0, 4);
    tcase_add_test(tests, a_stuck_sensor_is_named);
}
