/* What a plant file is refused for, and where the message points. */
#include "plants.h"

#include "plant/document.h"

#include <stdio.h>
#include <stdlib.h>

static phorl_status try_plant(const char *text, const char *override)
{
    phorl_plant *plant = NULL;
    phorl_status status =
        phorl_plant_read(text, "p.yaml", (const char *[]){override, NULL}, &plant, &test_error);
    ck_assert((status == PHORL_OK) == (plant != NULL));
    phorl_plant_free(plant);
    return status;
}

/* Each mistake follows these four lines. */
#define HEAD                                                                                       \
    "sample_time: 1 s\nstates: [level, temp]\nactions: {valve: {range: [0, 1]}}\n"                 \
    "setpoints: [goal, other]\n"
#define PROCESS HEAD "process:\n  operator: {valve: 0}\n"
#define STARTED PROCESS "  start: {level: 1, temp: 1}\n"

static const struct {
    const char *text, *message;
} mistakes[] = {
    {HEAD "reward: 1 + levle", "5:13: unknown name 'levle'; did you mean 'level'?"},
    {HEAD "reward: sqr(temp)", "5:9: unknown function 'sqr'; did you mean 'sqrt'?"},
    {HEAD "reward: \"1 + Temp\"", "5:14: unknown name 'Temp'; did you mean 'temp'?"},
    {HEAD "reward: >  # level\n  level\n    + 2 *\n\n  tmp\n", "9:3: unknown name 'tmp'"},
    {HEAD "reward: |\n  level +\n  (temp\n", "7:8: expected an operator or ')'"},
    {HEAD "reward: level +\n    2 * tmp", "6:9: unknown name 'tmp'"},
    {HEAD "reward: level +\r\n    2 * tmp\r\n", "6:9: unknown name 'tmp'"},
    {HEAD "tables: {\u00e9: [[0, 0], [1, 1]]}\nreward: \"table(1, \\\"\u00e9\\\") + tmp\"",
     "6:28: unknown name 'tmp'"},
    {"\xef\xbb\xbfreward: 1 + y\nstates: [x]", "1:13: unknown name 'y'"},
    {HEAD "equations:\n  a: 1 + b\n  b: 2 * tmp", "7:10: unknown name 'tmp'"},
    {HEAD "reward: level(2)", "5:9: 'level' is not a function; is a '*' missing?"},
    {HEAD "parameters: {k: 1 / 0}", "5:17: this is not a finite number"},

    {HEAD "parameters: {k: {value: max(1, 2)}}", "5:25: inside {...} and [...], YAML splits"},
    {HEAD "limits: {a: level[-1] < 1}", "5:18: not valid YAML: did not find expected ',' or '}'; "
                                        "inside {...}"},
    {HEAD "inputs: {q: {unit: %}}", "5:20: not valid YAML: found character that cannot start any "
                                    "token; indent with spaces, and put"},
    {HEAD "reward: - level", "5:9: not valid YAML: block sequence entries are not allowed in this "
                             "context; write a leading minus"},
    {HEAD "stop: ! level < 2", "5:7: YAML drops a leading '!'"},
    {HEAD "inputs: {q: {unit: \xb0K}}",
     "5:20: invalid leading UTF-8 octet; save the file as UTF-8"},
    {HEAD "---\nreward: 1", "5:1: a second YAML document"},
    {"time,level\n0,1\n", "1:1: this is not a plant file"},

    {HEAD "states: [x]", "5:1: 'states' is given twice; the first is on line 2"},
    {HEAD "inputs: {q: {unit: a, unit: b}}", "5:23: 'unit' is given twice"},
    {HEAD "equation: {}", "5:1: unknown key 'equation'; did you mean 'equations'?"},
    {HEAD "inputs: {q: {colum: a}}", "5:14: unknown key 'colum'; did you mean 'column'?"},
    {HEAD "inputs: {q: {fallback: 1}}", "5:14: unknown key 'fallback'; the keys here are: unit"},
    {HEAD "model: {member: 3}", "5:9: "},
    {HEAD "batch: {until: level > 1}", "5:1: a batch needs `steps`"},
    {HEAD "batch: {steps: 10001}", "5:16: a batch has at most 10000 steps"},
    {HEAD "batch: {steps: 9, until: level}", "5:26: this must compare variables"},
    {HEAD "batch: {steps: 9, final_reward: 1}\nreward: logged", "5:19: a logged reward holds"},
    {HEAD "batch: {steps: 9}\nprocess: {steps: 9}", "6:11: a batch has its length in"},
    {HEAD "outputs: {a: {unit: m}}", "5:11: an output needs its function"},

    {HEAD "inputs: [dt]", "5:10: 'dt' is a built-in name"},
    {HEAD "inputs: [reward]", "5:10: 'reward' is a column"},
    {HEAD "inputs: [FIC-1]", "5:10: 'FIC-1' is not a name"},
    {HEAD "inputs:\n- q: {unit: m}", "6:3: a list holds only names"},
    {HEAD "equations: {temp: 1}", "5:13: 'temp' is already declared on line 2; a state's equation"},
    {HEAD "equations: {dtemp/dt: 1}", "5:13: the left side must be"},
    {HEAD "equations: {d(tmp): 1}", "5:13: 'tmp' is not a state; did you mean 'temp'?"},
    {HEAD "equations:\n  d(temp): 1\n  next(temp): 1",
     "7:3: 'temp' already has an equation, on line 6"},

    {HEAD "equations:\n  a: b\n  b: 1 + a", "7:10: 'a' is defined in terms of itself"},
    {HEAD "learned: {f: {of: [f]}}", "5:20: 'f' is defined in terms of itself"},
    {HEAD "equations:\n  next(level): next(temp)\n  next(temp): next(level)",
     "6:16: next(level) is defined in terms of itself"},
    {HEAD "equations: {d(temp): goal}", "5:22: this uses goal, but the dynamics see only"},
    {HEAD "equations: {d(temp): next(level)}", "5:22: this uses next(level), but a rate cannot"},
    {HEAD "reward: next(valve)", "5:9: next(...) needs a state"},
    {HEAD "reward: next(next(temp))", "5:9: next(...) cannot look more than one"},
    {HEAD "reward: (temp[-600])[-600]", "5:21: lags add up to more than 1000"},
    {HEAD "stop: next(temp) - temp > 1", "5:7: here x already means next(x)"},
    {HEAD "limits: {a: temp}", "5:13: this must compare variables"},

    {HEAD "inputs: {q: {range: [2, 1]}}", "5:21: 'range' must go from a lower number"},
    {HEAD "inputs: {q: {range: [0, temp]}}", "5:25: this must be a constant"},
    {HEAD "parameters: {k: {value: 3, fit: [0, 1]}}", "5:25: the value of 'k' is outside"},
    {HEAD "tables: {t: [[1, 2], [1, 3]]}", "5:13: the table has two rows for x = 1"},
    {HEAD "reward: 1 + table(temp, 'no/such.csv')", "5:13: "},
    {"states: [x]\nequations: {d(x): 1}", "2:13: a rate needs a sample_time"},
    {"sample_time: 3\ntime_unit: min", "1:14: is this '3 s' or '3 min'?"},

    {PROCESS "  start: {level: 1}", "7:3: `start` lacks 'temp'"},
    {PROCESS "  start: {level: temp, temp: level}\n  signals: {goal: 1, other: 1}",
     "7:18: 'level' is defined in terms of itself"},
    {STARTED "  signals: {goal: temp, other: 1}", "8:19: this uses temp, but a signal sees only"},
    {STARTED "  signals: {goal: {normal: [1, -1]}, other: 1}", "8:28: a standard deviation"},
    {STARTED "  signals: {goal: {uniform: [1, 0]}, other: 1}", "8:29: write uniform: [low, high]"},
};

START_TEST(a_mistake_has_its_place_and_cause)
{
    ASSERT_REFUSED(try_plant(mistakes[_i].text, NULL),
                   phorl_arena_text(&test_arena, "p.yaml:%s", mistakes[_i].message));
    ck_assert_ptr_eq(strstr(test_error.message, "p.yaml"), test_error.message);
}
END_TEST

START_TEST(a_wrong_override_is_named)
{
    static const char *const cases[][2] = {
        {"parameters.aera=2", "nothing in the plant uses 'aera'; did you mean 'area'?"},
        {"modle.members=3", "unknown key 'modle'; did you mean 'model'?"},
        {"reward=-TT", "unknown name 'TT'"},
        {"reward.weight=2", "there is no section that could hold 'weight'"},
        {"model.members", "write key=value"},
    };
    for (int i = 0; i < PHORL_COUNT(cases); i++)
        ASSERT_REFUSED(try_plant(heated_tank, cases[i][0]),
                       phorl_arena_text(&test_arena, "--set %s: %s", cases[i][0], cases[i][1]));
}
END_TEST

/* `count` pieces, in each of which '@' stands for its number and '$' for the one after. */
static const char *series(const char *before, const char *piece, int count, const char *after)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    fputs(before, stream);
    for (int i = 0; i < count; i++)
        for (const char *at = piece; *at; at++)
            if (*at == '@' || *at == '$')
                fprintf(stream, "%d", i + (*at == '$'));
            else
                fputc(*at, stream);
    fputs(after, stream);
    fclose(stream);
    const char *kept = phorl_arena_copy(&test_arena, text, size + 1, 1);
    free(text);
    return kept;
}

static const struct {
    const char *before, *piece;
    int count;
    const char *after, *message;
} excesses[] = {
    {"", "#", PHORL_MAX_DOCUMENT_BYTES + 1, "", "limit of 4194304 bytes"},
    {"states: ", "[", 1000000, "", "nests deeper than the limit of 16"},
    {"states: [", "a,", 300000, "]", "limit of 200000 items"},
    {"a0: &a0 [x]\n", "a$: &a$ [*a@, *a@]\n", 100, "", "limit of 200000 items"},
    {"", "a@: &a@ x\n", 300, "", "at most 256 anchors"},
    {"", "a@: x\n", 5000, "", "at most 4096 keys"},
    {"states: [", "x@,", 1023, "]", "at most 1022 variables"},
    {HEAD "reward: ", "abs(", 500000, "", "nest deeper than the limit of 200"},
    {HEAD "equations:\n", "  a@: a$\n", 4000, "", "nest deeper than the limit of 200"},
    {HEAD "equations:\n  a0: temp\n", "  a$: a@ * a@[-1]\n", 1000, "", "terms"},
    {HEAD "reward: temp", "+temp", 600000, "", "limit of 524288 terms"},
    {HEAD "equations:\n  d(temp): temp", "*temp", 100000, "", "limit of 524288 terms"},
    {HEAD "tables:\n  t: [", "[@, 0],", 50001, "]", "at most 50000 rows"},
    {HEAD "tables:\n", "  t@: [[0, 0], [1, 1]]\n", 257, "", "at most 256 tables"},
};

START_TEST(a_file_past_a_limit_is_refused)
{
    const char *text =
        series(excesses[_i].before, excesses[_i].piece, excesses[_i].count, excesses[_i].after);
    ASSERT_REFUSED(try_plant(text, NULL), excesses[_i].message);
    ck_assert_ptr_eq(strstr(test_error.message, "p.yaml"), test_error.message);
}
END_TEST

START_TEST(a_long_expression_cannot_be_multiplied_without_bound)
{
    const char *sum = series(HEAD "equations:\n  sum: &sum temp", "+temp", 50000, "\n");
    ASSERT_REFUSED(try_plant(series(sum, "  a@: *sum\n", 4000, ""), NULL), "or 4194304 bytes");
    ASSERT_REFUSED(try_plant(series(sum, "  a@: sum[-1]\n", 4000, ""), NULL), "at each lag");
}
END_TEST

START_TEST(a_plant_at_the_limits_loads)
{
    const char *text = series("sample_time: 1\nstates: [", "x@, ", 1021, "x1021]\nparameters:\n");
    text = series(text, "  k@: @\n", 4096, "equations:\n");
    text = series(text, "  d(x$): k@ * (x@ - x$)\n", 1021, "  a0: x0\n");
    text = series(text, "  a$: a@ * a@\n", 3000, "reward: a3000 + table(x0, 't.csv')\n");
    scratch_file("t.csv", series("", "@,0.1\n", 50000, ""));
    const phorl_plant *plant = plant_at(scratch_file("big.yaml", text));
    ck_assert_int_eq(plant->states.count, 1022);
    ck_assert_uint_eq(plant_of(plant->resolved)->tables[0].count, 50000);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, free_plants);
    tcase_add_loop_test(tests, a_mistake_has_its_place_and_cause, 0, PHORL_COUNT(mistakes));
    tcase_add_test(tests, a_wrong_override_is_named);
    tcase_add_loop_test(tests, a_file_past_a_limit_is_refused, 0, PHORL_COUNT(excesses));
    tcase_add_test(tests, a_long_expression_cannot_be_multiplied_without_bound);
    tcase_add_test(tests, a_plant_at_the_limits_loads);
}
