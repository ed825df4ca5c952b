/* A starter plant file must read the log that it came from. */
#include "logs.h"

#include "phorl/phorl.h"

#include <stdlib.h>

static const char *starter_for(const char *path, const char *override)
{
    char *text = NULL;
    ASSERT_OK(
        phorl_plant_starter(path, (const char *[]){override, NULL}, NULL, &text, &test_error));
    free_later(free, text);
    use_plant(text);
    return text;
}

static const char *const saved_forms[] = {
    "time,level,valve\n0,1,5\n30,2,6\n60,4,5\n",
    "Tank 4;;;\nExported;3;;\n\nDatum;Uhrzeit;Level [m];Valve;Mode;Dead\n;;;%;;\n"
    "31.01.2024;23:59:30;1,0;5;on line;888,8\n01.02.2024;0:00:00;2,0;6;on line;888,8\n"
    "01.02.2024;0:00:30;4,0;5;CIP;888,8\n",
    "Run time\tlevel\tvalve\nmin\tm\t%\n0\t1\t5\n0.5\t2\t6\n1\t4\t5\n",
    "time,level,valve\n45352.5,1,5\n45352.5003472222,2,6\n45352.5006944444,4,5\n",
    "timestamp,level,valve\n1700000000000,1,5\n1700000030000,2,6\n1700000060000,4,5\n",
    "Stamp,Point,Reading\n1/2/24 9:00:00 AM,LT-1,1\n1/2/24 9:00:00 AM,FV-1,5\n"
    "1/2/24 9:00:30 AM,LT-1,2\n1/2/24 9:00:30 AM,FV-1,6\n1/2/24 9:01:00 AM,LT-1,4\n"
    "1/2/24 9:01:00 AM,FV-1,5\n",
    ("tag,time,value,quality\nmin,60,4,192\nmin,30,2,192\nmin,0,1,192\nnull,60,5,192\n"
     "null,30,6,192\nnull,0,5,192\n"),
    "time,\"a\"\"\nb: {c}\\ #\xe2\x80\xa8\",\"a \"\"b\",x,x\n0,1,5,1,1\n30,2,6,2,2\n60,4,5,3,3\n",
};

START_TEST(a_starter_reads_its_log)
{
    const char *path = scratch_file("log.csv", saved_forms[_i]);
    starter_for(path, NULL);
    ck_assert(tank.sample_seconds == 30 && tank.width == 4);
    const phorl_log *log = read_path(path);
    ck_assert_str_eq(segments_of(log), "0+3");
    ck_assert_str_eq(column_of(log, 0), "1 2 4");
    ck_assert_str_eq(column_of(log, 1), "5 6 5");
}
END_TEST

START_TEST(it_gives_units_and_says_what_it_left_out)
{
    const char *text = starter_for(scratch_file("log.csv", saved_forms[1]), NULL);
    ASSERT_HOLDS(text, "  Level: {column: \"Level [m]\", unit: \"m\"}\n  Valve: {unit: \"%\"}\n");
    ASSERT_HOLDS(text, "# Dead: {}  # it never changes");
    const char *path = scratch_file("log.csv", "time,h,u\n0,1,5\n10,2,\n20,,6\n30,3,\n40,,7\n");
    ASSERT_HOLDS(starter_for(path, NULL), "max_gap");
    ck_assert_str_eq(column_of(read_path(path), 0), "1 2 2 3 3");
}
END_TEST

START_TEST(a_refusal_names_the_cause)
{
    static const char *const cases[][2] = {
        {"1,2\n3,4\n", "no line of column names"},
        {"time,\xb0\x43\n0,1\n", "--set log.encoding=latin1"},
        {"time,h\n1/2/24 9:00,1\n1/3/24 9:00,2\n", "log.date_order"},
    };
    char *text = NULL;
    ASSERT_REFUSED(
        phorl_plant_starter(scratch_file("log.csv", cases[_i][0]), NULL, NULL, &text, &test_error),
        cases[_i][1]);
}
END_TEST

START_TEST(every_measured_log_starts_a_plant)
{
    static const struct {
        const char *name;
        double seconds;
        long transitions;
    } files[] = {
        {"tclab/tclab_prbs.csv", 1, 5099},
        {"tclab/energy_balance_mimo_data.txt", 1, 598},
        {"cascaded_tanks/dataBenchmark.csv", 0, 1023},
        {"battery/Cell785_0p5C_25degC.csv", 60, 1027},
        {"loggers/20170820.csv", 60, 1435},
        {"loggers/sample_hobo_u12_data.csv", 1800, 2997},
    };
    const char *path = measured_log(files[_i].name);
    if (!path)
        return;
    starter_for(path, "log.encoding=latin1");
    ASSERT_NEAR(tank.sample_seconds, files[_i].seconds, 0);
    ck_assert_int_eq(counted(read_path(path), "transitions"), files[_i].transitions);
}
END_TEST

void add_tests(TCase *tests)
{
    use_tank(tests);
    tcase_add_loop_test(tests, a_starter_reads_its_log, 0, PHORL_COUNT(saved_forms));
    tcase_add_test(tests, it_gives_units_and_says_what_it_left_out);
    tcase_add_loop_test(tests, a_refusal_names_the_cause, 0, 3);
    tcase_add_loop_test(tests, every_measured_log_starts_a_plant, 0, 6);
}
