/* Numbers, times and texts in single cells, and lines that arrive one at a time. */
#include "logs.h"

#include "data/csv.h"
#include "data/decimal.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

static double random_double(phorl_random *random)
{
    double size = phorl_random_below(random, 10) ? 40 : 600;
    return phorl_random_normal(random) * pow(10, size * (phorl_random_uniform(random) - 0.5));
}

START_TEST(decimals_are_read_as_strtod_reads_them)
{
    phorl_random random = phorl_random_stream(1, "decimals", 0);
    for (int i = 0; i < 200000; i++) {
        char text[400];
        int digits = (int)phorl_random_below(&random, 22);
        snprintf(text, sizeof text, i % 2 ? "%.*f" : "%.*e", digits, random_double(&random));
        phorl_numeral numeral;
        if (!phorl_decimal_scan(text, &numeral) || numeral.value != strtod(text, NULL))
            ck_abort_msg("%s is misread", text);
    }
}
END_TEST

START_TEST(halfway_decimals_round_to_even)
{
    static const char *const texts[] = {"9007199254740993",
                                        "9007199254740995",
                                        "4503599627370496.5",
                                        "4503599627370497.5",
                                        "4503599627370496.501",
                                        "9999999999999999999",
                                        "18446744073709551616",
                                        "0.000000000000000000",
                                        "00000000000000000000012.5",
                                        "0.18446744073709551616",
                                        "1e-400"};
    for (int i = 0; i < PHORL_COUNT(texts); i++) {
        phorl_numeral numeral;
        ck_assert(phorl_decimal_scan(texts[i], &numeral));
        ASSERT_NEAR(numeral.value, strtod(texts[i], NULL), 0);
    }
}
END_TEST

START_TEST(written_numbers_read_back_exactly)
{
    phorl_random random = phorl_random_stream(2, "decimals", 0);
    char text[PHORL_DECIMAL_SIZE];
    for (int i = 0; i < 200000; i++) {
        double value =
            i < 200 ? nextafter(ldexp(1, i / 2 - 50), i % 2 ? 0 : 1e300) : random_double(&random);
        phorl_decimal_format(value, text);
        ASSERT_NEAR(strtod(text, NULL), value, 0);
    }
    static const char *const typed[] = {"0", "-21.35", "1200", "0.00025", "1e-09", "2.5e+20"};
    for (int i = 0; i < PHORL_COUNT(typed); i++) {
        phorl_decimal_format(strtod(typed[i], NULL), text);
        ck_assert_str_eq(text, typed[i]);
    }
}
END_TEST

START_TEST(rounded_numbers_have_the_digits_of_printf)
{
    phorl_random random = phorl_random_stream(3, "decimals", 0);
    for (int i = 0; i < 50000; i++) {
        char text[PHORL_DECIMAL_SIZE], expected[PHORL_DECIMAL_SIZE];
        double value = random_double(&random);
        phorl_decimal_format_rounded(value, text);
        snprintf(expected, sizeof expected, "%.10g", value);
        ASSERT_NEAR(strtod(text, NULL), strtod(expected, NULL), 0);
    }
}
END_TEST

static double read_after(const char *earlier, const char *text)
{
    phorl_numbers numbers = {0};
    phorl_numbers_read(&numbers, earlier, 1);
    return phorl_numbers_read(&numbers, text, 2);
}

START_TEST(spreadsheet_styles_are_understood)
{
    static const struct {
        const char *earlier, *text;
        double value;
    } cases[] = {
        {"", "1,234.5", 1234.5},    {"", "1.234,5", 1234.5},    {"", "1\u00a0234,5", 1234.5},
        {"", "1'234'567", 1234567}, {"", "1,234,567", 1234567}, {"", "0,125", 0.125},
        {"", "\u22122.5", -2.5},    {"", "(2.5)", -2.5},        {"", "2.5-", -2.5},
        {"", "+2,5E-1", 0.25},      {"2.5", "1,234", 1234},     {"2,5", "1,234", 1.234},
        {"2,5", "-1.234", -1234},   {"2.5", "1.234", 1.234},    {"2.5", "1234,567", 1234.567},
    };
    for (int i = 0; i < PHORL_COUNT(cases); i++)
        ASSERT_NEAR(read_after(cases[i].earlier, cases[i].text), cases[i].value, 0);
    static const char *const bad[] = {
        "",     "-",   ".",    "nan", "inf",  "1e999", "0x10",       "1e",      "5%",  "1.2.3",
        "1 23", "--2", "(-2)", "()",  "12 m", "1,2,3", "12.345.678", "1,234,5", "#N/A"};
    for (int i = 0; i < PHORL_COUNT(bad); i++)
        ck_assert_msg(isnan(read_after("2.5", bad[i])), "%s was read", bad[i]);
    ck_assert(isnan(read_after("7", "1,234")));
}
END_TEST

START_TEST(dates_agree_with_the_c_library)
{
    static const struct {
        const char *format;
        phorl_date_order order;
    } forms[] = {
        {"%Y-%m-%dT%H:%M:%SZ", 0},
        {"%Y/%m/%d %H:%M:%S", 0},
        {"%d-%b-%y %H:%M:%S", 0},
        {"%B %d, %Y %I:%M:%S %p", 0},
        {"%d.%m.%Y %H:%M:%S", PHORL_DATE_DMY},
        {"%m/%d/%y %I:%M:%S %p", PHORL_DATE_MDY},
        {"%y-%m-%d %H:%M:%S", PHORL_DATE_YMD},
    };
    phorl_random random = phorl_random_stream(3, "dates", 0);
    for (int i = 0; i < PHORL_COUNT(forms); i++) {
        phorl_dates dates = {.order = forms[i].order, .declared = forms[i].order != 0};
        for (int k = 0; k < 3000; k++) {
            time_t instant = k ? (time_t)phorl_random_below(&random, INT32_MAX) : 0;
            char text[80];
            struct tm fields;
            strftime(text, sizeof text, forms[i].format, gmtime_r(&instant, &fields));
            ASSERT_NEAR(phorl_dates_read(&dates, NULL, text, 1), (double)instant, 0);
        }
    }
}
END_TEST

START_TEST(offsets_fractions_and_impossible_times)
{
    phorl_dates dates = {0};
    ASSERT_NEAR(phorl_dates_read(&dates, NULL, "2024-03-31T01:59:00+01:00", 1), 3540, 0);
    ASSERT_NEAR(phorl_dates_read(&dates, NULL, "2024-03-31 03:00:00,25 +0200", 1), 3600.25, 0);
    ASSERT_NEAR(phorl_dates_read(&dates, NULL, "2024-03-30T21:30-03:30", 1), 3600, 0);
    ASSERT_NEAR(phorl_dates_read(&dates, NULL, "2024-04-01", 1), 86400, 0);
    static const char *const bad[] = {"2023-02-29 10:00",
                                      "2024-03-31 10:61",
                                      "2024-03-31 25:00",
                                      "2024-03-31 13:00 PM",
                                      "2024-03-31 10:00:",
                                      "10:00",
                                      "2024"};
    for (int i = 0; i < PHORL_COUNT(bad); i++)
        ck_assert_msg(isnan(phorl_dates_read(&dates, NULL, bad[i], 1)), "%s was read", bad[i]);
}
END_TEST

START_TEST(a_stream_is_read_line_by_line)
{
    phorl_csv csv;
    ASSERT_OK(phorl_csv_start(&csv, &tank, &test_arena, &test_error));
    ASSERT_REFUSED(phorl_csv_read_header(&csv, "time;levle;valve\n", &test_error),
                   "no column 'level'; did you mean 'levle'?");
    ASSERT_OK(phorl_csv_read_header(&csv, "Valve;a, b;Time;episode;level\r\n", &test_error));
    ck_assert_int_eq(phorl_csv_split(&csv, "2,5;\"x;y\";23:59:50;a; 7 \r\n"), PHORL_ROW_SOUND);
    ASSERT_NEAR(phorl_csv_number(&csv, VALVE), 2.5, 0);
    ASSERT_NEAR(phorl_csv_number(&csv, LEVEL), 7, 0);
    ck_assert(isnan(phorl_csv_number(&csv, TARGET)));
    ck_assert_str_eq(phorl_csv_cell(&csv, 1), "x;y");
    double time = phorl_csv_time(&csv);
    ck_assert_int_eq(phorl_csv_episode(&csv), 0);
    ck_assert_int_eq(phorl_csv_split(&csv, "1;2\n"), PHORL_ROW_DAMAGED);
    ck_assert_int_eq(phorl_csv_split(&csv, " \n"), PHORL_ROW_EMPTY);
    ck_assert_int_eq(phorl_csv_split(&csv, "3;;00:00:00;b;Bad\n"), PHORL_ROW_SOUND);
    ASSERT_NEAR(phorl_csv_time(&csv) - time, 10, 0);
    ck_assert_int_eq(phorl_csv_episode(&csv), 1);
    ck_assert(isnan(phorl_csv_number(&csv, LEVEL)));
}
END_TEST

START_TEST(texts_stay_texts)
{
    char written[100] = "";
    FILE *stream = fmemopen(written, sizeof written, "w");
    tank_columns[LEVEL].header = "=a, \"b\"";
    tank_columns[VALVE].header = "-v";
    phorl_csv_write_text(stream, tank_columns[LEVEL].header);
    putc(',', stream);
    phorl_csv_write_number(stream, NAN);
    putc(',', stream);
    phorl_csv_write_text(stream, tank_columns[VALVE].header);
    fclose(stream);
    ck_assert_str_eq(written, "\"'=a, \"\"b\"\"\",,'-v");
    const phorl_log *log = read_text(phorl_arena_text(&test_arena, "%s\n3,,4\n", written));
    ck_assert_str_eq(column_of(log, LEVEL), "3");
    ck_assert_str_eq(column_of(log, VALVE), "4");
}
END_TEST

static phorl_status read_pairs(const char *text, double **pairs, size_t *count)
{
    return phorl_csv_read_pairs(scratch_file("t.csv", text), &test_arena, pairs, count,
                                &test_error);
}

START_TEST(pairs_come_with_or_without_a_header)
{
    static const char *const texts[] = {"1.125,-3\n2.5,4", "soc,ocv\n\n1.125,-3\n2.5,4\n\n",
                                        "\ufeff1,125;-3\r\n2,5;4\r\n", "x\ty\n1.125\t-3\t\n2.5\t4"};
    const double expected[] = {1.125, -3, 2.5, 4};
    double *pairs = NULL;
    size_t count = 0;
    for (int i = 0; i < PHORL_COUNT(texts); i++) {
        ASSERT_OK(read_pairs(texts[i], &pairs, &count));
        ck_assert_uint_eq(count, 2);
        for (int k = 0; k < 4; k++)
            ASSERT_NEAR(pairs[k], expected[k], 0);
    }
    ASSERT_REFUSED(read_pairs("1,abc\n2,3\n", &pairs, &count), "t.csv:1: 'abc' is not a number");
    ASSERT_REFUSED(read_pairs("1,2\n2,3,4\n", &pairs, &count), "t.csv:2: expected two numbers");
    ASSERT_REFUSED(read_pairs("1;2,125\n", &pairs, &count), "t.csv:1: '2,125' could hold");
    char *blank = memset(PHORL_NEW(&test_arena, char, 100002), '\n', 100001);
    ASSERT_REFUSED(read_pairs(blank, &pairs, &count), "limit of 100000");
    ASSERT_REFUSED(read_pairs("x,y\n", &pairs, &count), "no rows of numbers");
}
END_TEST

void add_tests(TCase *tests)
{
    use_tank(tests);
    tcase_add_test(tests, decimals_are_read_as_strtod_reads_them);
    tcase_add_test(tests, halfway_decimals_round_to_even);
    tcase_add_test(tests, written_numbers_read_back_exactly);
    tcase_add_test(tests, rounded_numbers_have_the_digits_of_printf);
    tcase_add_test(tests, spreadsheet_styles_are_understood);
    tcase_add_test(tests, dates_agree_with_the_c_library);
    tcase_add_test(tests, offsets_fractions_and_impossible_times);
    tcase_add_test(tests, a_stream_is_read_line_by_line);
    tcase_add_test(tests, texts_stay_texts);
    tcase_add_test(tests, pairs_come_with_or_without_a_header);
}
