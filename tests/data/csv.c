/* CSV files as people save them. */
#include "logs.h"

#include "base/file.h"
#include "base/json.h"
#include "data/lines.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const saved_forms[] = {
    "time,level,valve\n0,1.125,-2\n10,1250.5,3\n20,7,4\n",
    "\ufefftime,level,valve\r\n0,1.125,-2\r\n10,1250.5,3\r\n20,7,4",
    "time,level,valve\r0,1.125,-2\r10,1250.5,3\r20,7,4\r",
    "time;level;valve;\n0;1,125;-2;\n10;1.250,5;3;\n20;7;4;\n;;;\n",
    "TIME\t Level \tValve\n0\t1,125\t-2\t\n10\t1250,5\t3\t\n20\t7\t4\t\n",
    "\"time\", \"level\", \"valve\"\n\"0\",\"1.125\",\"-2\"\n10, \"1,250.5\" ,3\n20,7,4\n",
    "sep=,\nTank 4\nTags,level,valve\n\ntime,level,valve\ns,m,%\n0,1.125,-2\n\n  \n10,1250.5,3\n"
    ",,\n20,7,4\nTotal,1258.625,5\nEnd of export\n",
    "Time [min],level,valve\n0,1.125,-2\n0.16666667,1250.5,3\n0.33333333,7,4\n",
    "Tag;Time;Value\nlevel;0;1,125\nvalve;0;-2\nlevel;10;1250,5\nvalve;10;3\nlevel;20;7\nvalve;20;"
    "4\n",
    "# time,level,valve\n0,1.125,-2\n1e1,1.2505e3,3\n20,7,4\n",
    "note,valve,level,time\n\"two\nlines, \"\"quoted\"\"\",-2,1.125,0\n6\" pipe,3,1250.5,10\n"
    "\xe9,4,7,20\n",
    "time,level,valve,comment\n0,1.125,-2\n10,1250.5,3,checked\n20,7,4\n",
    "time,level,valve\n20,7,4\n10,1250.5,3\n0,1.125,-2\n",
    "time,level,valve\n0,1.125,-2\n10,9,9\n10,1250.5,3\n20,7,4\n",
    "time,level,valve\n0,1.125,-2\nvalve,time,level\n3,10,1250.5\n4,20,7\n",
    "level,valve\n1.125,-2\n\n1250.5,3\n7,4\n,\nTotal,5\n",
    "time,level,valve\n23:59:50,1.125,-2\n0:00:00,1250.5,3\n0:00:10,7,4\n",
    "time,level,valve\n0:00:10,7,4\n0:00:00,1250.5,3\n23:59:50,1.125,-2\n",
    "Timestamp,level,valve\n2024-10-27T02:59:50+02:00,1.125,-2\n"
    "2024-10-27T02:00:00+01:00,1250.5,3\n2024-10-27T01:00:10Z,7,4\n",
    "time,level,valve\n1/2/24 11:59:50 PM,1.125,-2\n1/3/24,1250.5,3\n1/3/24 12:00:10 AM,7,4\n",
    "date,time,level,valve\n01.02.2024,23:59:50,1.125,-2\n02.02.2024,00:00:00,1250.5,3\n"
    "02.02.2024,00:00:10,7,4\n",
    "time,level,valve\n03/04/2024 9:00:00,1.125,-2\n03/04/2024 9:00:10,1250.5,3\n"
    "03/04/2024 9:00:20,7,4\n",
};

START_TEST(every_saved_form_gives_the_same_log)
{
    const phorl_log *log = read_text(saved_forms[_i]);
    ck_assert_str_eq(segments_of(log), "0+3");
    ck_assert_str_eq(column_of(log, LEVEL), "1.125 1250.5 7");
    ck_assert_str_eq(column_of(log, VALVE), "-2 3 4");
    ck_assert_str_eq(column_of(log, ELAPSED), "0 0.5 1");
    ck_assert_str_eq(column_of(log, TARGET), "0 0 0");
    ck_assert(log->present[LEVEL] && !log->present[TARGET] && !log->present[HIDDEN]);
}
END_TEST

static const char *const refusals[][2] = {
    {"", "log.csv is empty"},
    {"time,level,valve\n\n", "no data rows"},
    {"Tank 4\ntime,levl,valve\n0,1,2\n", "log.csv:2: no column 'level'; did you mean 'levl'?"},
    {"a,b\n1,2\n", "log.csv:1: no column 'level' among 'a', 'b'"},
    {"level,valve,level\n1,2,3\n", "columns 1 and 3 are both called 'level'"},
    {"Level,valve,LEVEL\n1,2,3\n", "both called 'level'"},
    {"l\xe9vel,valve\n1,2\n", "set log.encoding"},
    {"level,valve\n1,5,2,5\n1,6,2,5\n", "log.csv:2: the line has 4 cells and the header has 2"},
    {"level;valve\n7;1\n1,234;2\n", "log.csv:3: '1,234' could hold decimals or thousands"},
    {"level;valve\n987;1\n1.012;2\n", "set log.decimal"},
    {"level\tvalve\n1.234\t1\n1,234\t2\n", "set log.decimal"},
    {"level;valve\n1.5;2,5\n1.234;2\n", "line 2 has '1.5' and line 2 has '2,5'"},
    {"time,level,valve\n01/02/24 9:00,1,2\n01/03/24 9:00,1,2\n",
     "log.csv:3: day and month cannot be told apart in '01/03/24 9:00'; set log.date_order"},
    {"time,level,valve\n13/02/24 9:00,1,2\n02/14/24 9:00,1,2\n", "has the day first, but"},
    {"time,level,valve\nnoon,1,2\nlater,1,2\n", "log.csv:2: 'noon' in 'time' is not a number"},
    {"time,level,valve\n[min],m,%\n0,1,2\n1,1,2\n", "set log.time_unit to min"},
};

START_TEST(a_refusal_names_the_cause)
{
    ASSERT_REFUSED(try_text(refusals[_i][0]), refusals[_i][1]);
}
END_TEST

static void set(const char *name, const char *value)
{
    ASSERT_OK(phorl_settings_assign(phorl_log_setting_table, &tank.settings, name, value,
                                    &test_arena, &test_error));
}

START_TEST(settings_name_columns_and_settle_doubts)
{
    set("time", "clock");
    set("date", "day");
    set("episode", "batch");
    set("decimal", "comma");
    set("date_order", "mdy");
    ASSERT_REFUSED(try_text("day,clock,level,valve\n"), "no column 'batch'");
    const phorl_log *log = read_text("day;clock;batch;level;valve\n1/2/24;9:00:00;A;1.234;1,234\n"
                                     "1/2/24;9:00:10;A;2;3\n1/3/24;9:00:10;A;2;3\n"
                                     "1/3/24;9:00:20;B;3;2.5\n");
    ck_assert_str_eq(segments_of(log), "0+2 2+1 | 3+1");
    ck_assert_str_eq(column_of(log, LEVEL), "1234 2 2 3");
    ck_assert_str_eq(column_of(log, VALVE), "1.234 3 3 nan");
    ck_assert_str_eq(column_of(log, ELAPSED), "0 0.5 4320.5 0");
}
END_TEST

START_TEST(late_rows_settle_early_ones)
{
    const phorl_log *log = read_text("level\tvalve\n1.234\t1\n987\t2\n1.300\t2,5\n");
    ck_assert_str_eq(column_of(log, LEVEL), "1234 987 1300");
    tank.sample_seconds = 86400;
    log = read_text("time,level,valve\n1/11/24,1,2\n1/12/24,2,2\n1/13/24,3,2\n");
    ck_assert_str_eq(segments_of(log), "0+3");
    ck_assert_int_eq(counted(log, "rows_read"), 3);
}
END_TEST

START_TEST(an_exact_header_wins_and_is_not_shared)
{
    ck_assert_str_eq(column_of(read_text("Level,level,valve,x,x\n1,2,3,4,5\n"), LEVEL), "2");
    tank_columns[LEVEL].header = "T";
    tank_columns[VALVE].header = "t";
    ASSERT_REFUSED(try_text("T,x\n1,2\n"), "no column 't'");
}
END_TEST

START_TEST(encodings_are_converted_across_blocks)
{
    enum { ROWS = 60000 };
    const char *path = scratch_path("wide.csv");
    FILE *stream = fopen(path, "w");
    fputs("\xff\xfe", stream);
    for (int row = -1; row < ROWS; row++) {
        char line[64] = "\xb0\x43\tvalve\r\n";
        if (row >= 0)
            snprintf(line, sizeof line, "%d\t2.5\r\n", row);
        for (const char *at = line; *at; at++)
            fwrite((char[]){*at, 0}, 1, 2, stream);
    }
    fclose(stream);
    tank_columns[LEVEL].header = "\u00b0C";
    ASSERT_REFUSED(try_path(path), "set log.encoding");
    set("encoding", "utf-16");
    const phorl_log *log = read_path(path);
    ck_assert_uint_eq(phorl_log_transitions(log), ROWS - 1);
    for (size_t row = 0; row < ROWS; row++)
        ASSERT_NEAR(phorl_log_row(log, row)[LEVEL], (double)row, 0);
    set("encoding", "ascii");
    ASSERT_REFUSED(try_text("a\nb\n\xb0\n"), "log.csv:3: the text is not ascii");
    set("encoding", "klingon");
    ASSERT_REFUSED(try_path(path), "log.encoding: 'klingon'");
}
END_TEST

START_TEST(damage_cuts_only_what_it_touches)
{
    static const char text[] = "time,level,valve\n0,1,1\n10,2,1\n20,3,130,4,1\n40,5,1\n50,\"6,1\n"
                               "60,7,1\n70,8\0005,1\n80,9,1\n9O,10,1\n100,11,1\n110,12,1\n120,1";
    const char *path = scratch_path("damaged.csv");
    ASSERT_OK(phorl_file_write(path, text, sizeof text - 1, &test_error));
    const phorl_log *log = read_path(path);
    ck_assert_str_eq(column_of(log, LEVEL), "1 2 nan 5 7 nan 9 10 11 12 nan");
    ck_assert_str_eq(segments_of(log), "0+2 3+1 4+1 6+1 8+2");
    ck_assert_str_eq(dropped(log, "damaged"), "2@4");
    ck_assert_str_eq(dropped(log, "'level'"), "1@8");
    ck_assert_str_eq(dropped(log, "not a time"), "1@10");
}
END_TEST

START_TEST(without_time_a_line_of_nothing_is_a_missing_sample)
{
    const phorl_log *log = read_text("level,valve\n1,1\n2,1\n,\n3,1\n4,1\nlevel,valve\n5,1\n6,1\n");
    ck_assert_str_eq(segments_of(log), "0+2 3+2 | 5+2");
    ck_assert_int_eq(counted(log, "files_without_time"), 1);
}
END_TEST

START_TEST(files_start_episodes_and_agree_on_columns)
{
    const char *paths[] = {scratch_file("a.csv", "level,valve,target\n1,2,3\n4,5,6\nx,5,6\n"),
                           scratch_file("b.csv", "target;valve;level\n7;8;9\n1;2;3\n1;2;\n"),
                           scratch_file("c.csv", "level,valve\n1,2\n")};
    phorl_log *log = NULL;
    ASSERT_OK(phorl_log_read_files(&tank, paths, 2, 0, &log, &test_error));
    ck_assert_str_eq(segments_of(kept(log)), "0+2 | 3+2");
    ck_assert_str_eq(column_of(log, TARGET), "3 6 6 7 1 1");
    ck_assert_str_eq(dropped(log, "'level'"), "2@4");
    ck_assert_int_eq(counted(log, "files"), 2);
    ck_assert_int_eq(counted(log, "episodes"), 2);
    ASSERT_REFUSED(phorl_log_read_files(&tank, paths, 3, 0, &log, &test_error), "has 'target' but");
    ck_assert_ptr_null(log);
    ASSERT_REFUSED(try_path(scratch_path("absent.csv")), "cannot read");
}
END_TEST

static const char *pipe_holding(const char *text)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    ck_assert_int_eq(write(ends[1], text, strlen(text)), strlen(text));
    close(ends[1]);
    return phorl_arena_text(&test_arena, "/dev/fd/%d", ends[0]);
}

START_TEST(a_pipe_is_read_once)
{
    ck_assert_str_eq(segments_of(read_path(pipe_holding(saved_forms[0]))), "0+3");
    ASSERT_REFUSED(try_path(pipe_holding(saved_forms[3])), "set log.decimal");
}
END_TEST

START_TEST(limits_are_enforced)
{
    char *text = PHORL_NEW(&test_arena, char, 4 * PHORL_LONGEST_LINE + 1);
    memset(text, ',', 20000);
    memcpy(text, "level,valve", 11); // NOLINT(bugprone-not-null-terminated-result)
    ASSERT_REFUSED(try_text(text), "more columns than the limit");
    memset(text, 'x', 4 * (size_t)PHORL_LONGEST_LINE);
    ASSERT_REFUSED(try_text(text), "log.csv:1: the line is longer than the limit");
}
END_TEST

START_TEST(a_written_log_reads_back_the_same)
{
    const phorl_log *log = random_log((uint64_t)_i, 600);
    if (_i % 2) {
        set("time", "t, min");
        set("time_unit", "min");
        tank_columns[FLOW].header = "+flow";
    }
    ASSERT_OK(phorl_log_write_csv(&tank, log, scratch_path("out.csv"), &test_error));
    const phorl_log *again = read_path(scratch_path("out.csv"));
    ck_assert_str_eq(segments_of(again), segments_of(log));
    ck_assert_uint_eq(again->rows, log->rows);
    assert_same_transitions(log, again);
}
END_TEST

START_TEST(mangled_files_never_give_an_unsound_segment)
{
    static const char bytes[] = ",;\t\n\r\"0.-e:/ \xff";
    phorl_random random = phorl_random_stream(5, "mangle", 0);
    const char *path = scratch_path("mangled.csv");
    for (int i = 0; i < 1500; i++) {
        char text[300];
        int size = snprintf(text, sizeof text, "%s", saved_forms[i % PHORL_COUNT(saved_forms)]);
        for (int k = 0; k <= i % 3; k++)
            text[phorl_random_below(&random, (size_t)size)] =
                bytes[phorl_random_below(&random, sizeof bytes)];
        FILE *stream = fopen(path, "w");
        fwrite(text, 1, (size_t)size, stream);
        fclose(stream);
        phorl_log *log = NULL;
        if (phorl_log_read_files(&tank, &path, 1, 0, &log, &test_error) != PHORL_OK)
            continue;
        assert_balanced(log);
        assert_sound(log);
        phorl_log_destroy(log);
    }
}
END_TEST

static void write_time(FILE *stream, int form, int row)
{
    int hours = row / 360, minutes = row / 6 % 60, seconds = row % 6 * 10;
    if (row % 499 == 7)
        fputs("9:99", stream);
    else if (form == 0)
        fprintf(stream, "%d", 10 * row);
    else if (form == 1)
        fprintf(stream, "2024-02-29 %02d:%02d:%02d.%d+0%d:00", hours, minutes, seconds, row % 7,
                row / 2000);
    else
        fprintf(stream, "\"1/2/24 %d:%02d:%02d %cM\"", hours, minutes, seconds, "AP"[row / 1500]);
}

/* Mostly plain rows, among odd cells and headers that change the columns' order. */
static const char *write_mixed_rows(int seed, const char *line_start)
{
    static const char *const odd[] = {
        "",   "1.234", " 2 ",   "\"3.5\"", "1e-30", "4e",  "5e-310",  "(6)",  "7,8",  "9;1",
        "-0", "Total", "1 234", "2.5x",    "1e999", "\"9", "\"1\n\"", "1\r2", "\"\"", "12345678.5"};
    phorl_random random = phorl_random_stream((uint64_t)seed, "mixed", 0);
    const char *path = scratch_path("mixed.csv"), separator = ",;\t"[seed % 3];
    FILE *stream = fopen(path, "w");
    for (int row = 0; row < 3000; row++) {
        if (row % 1100 == 0)
            fprintf(stream, "episode%c%s%c%s%c%s\n", separator, seed % 2 ? "time" : "note",
                    separator, row % 2200 ? "level" : "valve", separator,
                    row % 2200 ? "valve" : "level");
        fprintf(stream, "%s%d%c", line_start, row / 70, separator);
        write_time(stream, seed / 6, row);
        for (int cell = 0; cell < 2; cell++) {
            size_t pick = phorl_random_below(&random, 500);
            if (pick < PHORL_COUNT(odd))
                fprintf(stream, "%c%s", separator, odd[pick]);
            else
                fprintf(stream, "%c%.*g", separator, 1 + row % 19, phorl_random_normal(&random));
        }
        fputs(row % 301 == 0 ? "\n\n" : seed % 4 ? "\n" : "\r\n", stream);
    }
    fclose(stream);
    return path;
}

static const char *write_mixed_tags(int seed, const char *line_start)
{
    static const char *const tags[] = {"level", "valve", "other", "LEVEL", "Flow"};
    phorl_random random = phorl_random_stream((uint64_t)seed, "tags", 0);
    const char *path = scratch_path("mixed.csv");
    FILE *stream = fopen(path, "w");
    fputs("time,tag,value,episode\n", stream);
    for (int row = 0; row < 6000; row++) {
        size_t pick = phorl_random_below(&random, 300);
        fputs(line_start, stream);
        write_time(stream, seed % 2, row / 5);
        fprintf(stream, ",%s,%s%.2f,%d\n", tags[(row + 3) % 5],
                pick == 0   ? "x"
                : pick == 1 ? "1,"
                            : "",
                phorl_random_normal(&random), row / 700);
    }
    fclose(stream);
    return path;
}

/* A byte-order mark means nothing, but it keeps a row from being parsed ahead. */
START_TEST(rows_parsed_ahead_read_as_rows_parsed_in_turn)
{
    tank.settings.decimal = _i % 3 ? PHORL_DECIMAL_POINT : PHORL_DECIMAL_AUTO;
    tank.settings.keep = _i % 5 ? NULL : "episode != \"3\"";
    tank.settings.episode = _i % 5 ? NULL : PHORL_NO_COLUMN;
    const char *(*write_mixed)(int, const char *) = _i < 18 ? write_mixed_rows : write_mixed_tags;
    const phorl_log *expected = read_path(write_mixed(_i, "\xef\xbb\xbf"));
    const char *path = write_mixed(_i, "");
    for (int threads = 1; threads <= 3; threads += 2) {
        phorl_log *log = NULL;
        ASSERT_OK(phorl_log_read_files(&tank, &path, 1, threads, &log, &test_error));
        char *ours = phorl_json_text(kept(log)->account),
             *theirs = phorl_json_text(expected->account);
        free_later(free, ours);
        free_later(free, theirs);
        ck_assert_str_eq(ours, theirs);
        ck_assert_str_eq(segments_of(log), segments_of(expected));
        ck_assert_mem_eq(log->values, expected->values, log->rows * WIDTH * sizeof(double));
    }
}
END_TEST

/* The sums are those of pandas over the same rows. */
START_TEST(measured_logs_agree_with_pandas)
{
    static const struct {
        const char *name, *time, *header;
        double seconds, sum;
        long rows, transitions;
    } files[] = {
        {"tclab/tclab_prbs.csv", NULL, "T1", 1, 221730.506000, 5100, 5099},
        {"tclab/2nd_order_mimo_data.txt", "Time (sec)", "Temperature 1", 3, 9144.020000, 201, 200},
        {"cascaded_tanks/dataBenchmark.csv", NULL, "yEst", 4, 5716.714600, 1024, 1023},
        {"battery/Cell785_0p5C_25degC.csv", NULL, "Voltage", 0, 5091.528380, 1415, 1414},
        {"loggers/20170602.csv", "Datum & Uhrzeit", "Temperatur Sensor 1 [ \u00b0C]", 60,
         55190.300000, 1412, 1409},
        {"loggers/sample_hobo_u12_data.csv", "Time, GMT+01:00", "RH, %()", 1800, 168678.189000,
         2998, 2997},
    };
    const char *path = measured_log(files[_i].name);
    if (!path)
        return;
    tank.width = 1;
    tank.sample_seconds = files[_i].seconds;
    tank.settings = (phorl_log_settings){.time = files[_i].time, .encoding = "latin1"};
    tank_columns[LEVEL].header = files[_i].header;
    const phorl_log *log = read_path(path);
    double sum = 0;
    for (size_t row = 0; row < log->rows; row++)
        sum += log->values[row];
    ASSERT_NEAR(sum, files[_i].sum, 1e-5);
    ck_assert_int_eq(counted(log, "rows"), files[_i].rows);
    ck_assert_int_eq(counted(log, "transitions"), files[_i].transitions);
}
END_TEST

void add_tests(TCase *tests)
{
    use_tank(tests);
    tcase_add_loop_test(tests, every_saved_form_gives_the_same_log, 0, PHORL_COUNT(saved_forms));
    tcase_add_loop_test(tests, a_refusal_names_the_cause, 0, PHORL_COUNT(refusals));
    tcase_add_test(tests, settings_name_columns_and_settle_doubts);
    tcase_add_test(tests, late_rows_settle_early_ones);
    tcase_add_test(tests, an_exact_header_wins_and_is_not_shared);
    tcase_add_test(tests, encodings_are_converted_across_blocks);
    tcase_add_test(tests, damage_cuts_only_what_it_touches);
    tcase_add_test(tests, without_time_a_line_of_nothing_is_a_missing_sample);
    tcase_add_test(tests, files_start_episodes_and_agree_on_columns);
    tcase_add_test(tests, a_pipe_is_read_once);
    tcase_add_test(tests, limits_are_enforced);
    tcase_add_loop_test(tests, a_written_log_reads_back_the_same, 0, 4);
    tcase_add_test(tests, mangled_files_never_give_an_unsound_segment);
    tcase_add_loop_test(tests, rows_parsed_ahead_read_as_rows_parsed_in_turn, 0, 21);
    tcase_add_loop_test(tests, measured_logs_agree_with_pandas, 0, 6);
}
