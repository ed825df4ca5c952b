/* What a plant file means. */
#include "plants.h"

#include "base/file.h"

#include <stdio.h>

START_TEST(the_heated_tank_declares_its_variables)
{
    const phorl_plant *plant = plant_of(heated_tank);
    static const char *const observed[] = {"h", "T", "q_in", "T_sp"};
    for (int i = 0; i < PHORL_COUNT(observed); i++)
        ck_assert_str_eq(phorl_plant_name(plant, PHORL_OBSERVATIONS, i), observed[i]);
    ck_assert_ptr_null(phorl_plant_name(plant, PHORL_OBSERVATIONS, 4));
    ck_assert_str_eq(plant->schema.columns[0].header, "LIC-101.PV");
    ck_assert(plant->schema.dt == 0.5 && plant->schema.sample_seconds == 30 && plant->depth == 2);
    const phorl_quantity *valve = &plant->quantities[plant->actions.first], *heat = valve + 1;
    ck_assert(valve->high == 100 && valve->max_change == 10 && isnan(valve->fallback));
    ck_assert(heat->high == 40 && isinf(heat->max_change) && heat->fallback == 0);
    ck_assert_int_eq(phorl_plant_count(plant, PHORL_PARAMETERS), 2);
    ck_assert(plant->parameters[1].value == 0.9 && plant->parameters[1].high == 5);
    ck_assert(plant->learned[0].low == 0 && isinf(plant->learned[0].high));
}
END_TEST

START_TEST(the_heated_tank_computes_its_rates_and_its_task)
{
    bench b = bench_of(plant_of(heated_tank), 1);
    static const struct {
        const char *name;
        int time;
        double value;
    } values[] = {{"h", 0, 1.44},  {"T", 0, 50},     {"valve", -2, 30}, {"valve", 0, 80},
                  {"heat", 0, 38}, {"heat", -1, 28}, {"q_in", 0, 0.2},  {"T_sp", 0, 55},
                  {"h", 1, 1.9},   {"T", 1, 52}};
    for (int i = 0; i < PHORL_COUNT(values); i++)
        bench_set(&b, values[i].name, values[i].time, values[i].value);
    phorl_physics_guess(&b.stepper, b.now);
    phorl_binding binding = phorl_binding_create(&b.plant->rates, &test_arena);
    const double *const *rates = phorl_evaluate(&b.stepper.evaluator, &binding, b.now, b.now);
    ASSERT_NEAR(rates[0][0], (0.2 - 0.004 * 30 * 1.2) / 1.2, 1e-14);
    ASSERT_NEAR(rates[1][0], 0.2 * (20 - 50) / (1.2 * 1.44), 1e-14);
    ASSERT_NEAR(rates[2][0], 38 / 3.0, 1e-14);
    ASSERT_NEAR(bench_task(&b, PHORL_TASK_REWARD), -9.1, 1e-14);
    ASSERT_NEAR(bench_task(&b, PHORL_TASK_STOP), -0.1, 1e-14);
    ASSERT_NEAR(bench_task(&b, PHORL_TASK_LIMITS), 0.1, 1e-14);
    ASSERT_NEAR(bench_task(&b, PHORL_TASK_LIMITS + 1), 1, 1e-14);
}
END_TEST

START_TEST(a_stop_trips_on_a_tie_only_if_it_says_so)
{
    static const char *const stops[] = {"h <= 0", "h == 0", "not h > 0", "h < 0", "h != 0"};
    for (int i = 0; i < PHORL_COUNT(stops); i++) {
        bench b =
            bench_of(plant_of(phorl_arena_text(&test_arena, "states: [h]\nstop: %s", stops[i])), 0);
        ck_assert_int_eq(bench_task(&b, PHORL_TASK_STOP) > 0, i < 3);
    }
}
END_TEST

START_TEST(lags_and_next_reach_inside_named_expressions)
{
    bench b = bench_of(plant_of("sample_time: 2\nstates: [a, b, c]\nactions: [u]\n"
                                "equations:\n"
                                "  next(c): next(mix)\n"
                                "  next(b): next(a) + old[-1]\n"
                                "  next(a): a + dt\n"
                                "  old: (a * u)[-1] + u\n"
                                "  mix: b * u + a[-1] + 100 * elapsed\n"),
                       0);
    ck_assert_int_eq(b.plant->depth, 2);
    for (int lag = 0; lag <= 2; lag++) {
        bench_set(&b, "a", -lag, 3 + lag);
        bench_set(&b, "u", -lag, 7 + lag);
    }
    bench_set(&b, "elapsed", 0, 10);
    double next_b = (3 + 2) + 5 * 9 + 8;
    ASSERT_NEAR(bench_step(&b, "b"), next_b, 0);
    ASSERT_NEAR(bench_step(&b, "c"), next_b * 7 + 3 + 100 * 12, 0);
}
END_TEST

START_TEST(sample_times_are_converted_to_the_unit_of_the_rates)
{
    static const struct {
        const char *text;
        double seconds, dt;
    } cases[] = {{"", 0, 1},
                 {"sample_time: 0.5", 0.5, 0.5},
                 {"sample_time: 250ms", 0.25, 250},
                 {"sample_time: 1/4 h\ntime_unit: min", 900, 15}};
    for (int i = 0; i < PHORL_COUNT(cases); i++) {
        const phorl_plant *plant =
            plant_of(phorl_arena_text(&test_arena, "states: [x]\n%s", cases[i].text));
        ASSERT_NEAR(plant->schema.sample_seconds, cases[i].seconds, 1e-12);
        ASSERT_NEAR(plant->schema.dt, cases[i].dt, 1e-12);
    }
}
END_TEST

static const phorl_plant *plant_with_table(void)
{
    scratch_file("curves/pump.csv", "speed,flow\n4,1\n0,0.1\n1,3\n");
    return plant_at(scratch_file("plant.yaml", "states: [x]\nequations:\n"
                                               "  next(x): table(x, \"curves/pump.csv\")\n"));
}

static void check_table(const phorl_plant *plant)
{
    static const double points[][2] = {{-5, 0.1}, {0, 0.1}, {0.5, 1.55}, {1, 3}, {2.5, 2}, {9, 1}};
    bench b = bench_of(plant, 0);
    for (int i = 0; i < PHORL_COUNT(points); i++) {
        bench_set(&b, "x", 0, points[i][0]);
        ASSERT_NEAR(bench_step(&b, "x"), points[i][1], 1e-15);
    }
    bench_set(&b, "x", 0, NAN);
    ck_assert(isnan(bench_step(&b, "x")));
}

START_TEST(tables_interpolate_and_travel_with_the_resolved_text)
{
    const phorl_plant *plant = plant_with_table();
    check_table(plant);
    ck_assert_int_eq(remove(scratch_path("curves/pump.csv")), 0);
    const phorl_plant *again = plant_of(plant->resolved);
    check_table(again);
    ck_assert_str_eq(again->resolved, plant->resolved);
}
END_TEST

START_TEST(overrides_replace_and_add_values)
{
    const phorl_plant *plant = plant_with(
        heated_tank, (const char *[]){"model.members=7", "policy.hidden=[8, 4]", "model.hidden=3,2",
                                      "parameters.cv.value=0.01", "parameters.ua=2", "stop=h > top",
                                      "parameters.top=3", "actions.heat.range=[0, 9]", NULL});
    const phorl_plant *both[] = {plant, plant_of(plant->resolved)};
    for (int i = 0; i < PHORL_COUNT(both); i++) {
        ck_assert(both[i]->model.members == 7 && both[i]->model.hidden.width[1] == 2);
        ck_assert(both[i]->policy.hidden.count == 2 && both[i]->policy.hidden.width[0] == 8);
        ck_assert(both[i]->parameter_count == 1 && both[i]->parameters[0].value == 0.01);
        ck_assert(both[i]->quantities[phorl_plant_find(plant, "heat")].high == 9);
        bench b = bench_of(both[i], 1);
        ASSERT_NEAR(bench_task(&b, PHORL_TASK_STOP), -3, 0);
    }
}
END_TEST

START_TEST(an_override_leaves_an_alias_alone)
{
    const phorl_plant *plant = plant_with("states: {a: &same {range: [0, 1]}, b: *same}",
                                          (const char *[]){"states.a.range=[0, 5]", NULL});
    ck_assert(plant->quantities[0].high == 5 && plant->quantities[1].high == 1);
}
END_TEST

static void assert_same(const phorl_plant *a, const phorl_plant *b)
{
    ck_assert_str_eq(a->resolved, b->resolved);
    ck_assert_int_eq(a->graph.count, b->graph.count);
    ck_assert_mem_eq(a->graph.nodes, b->graph.nodes, a->graph.count * sizeof(phorl_node));
    for (int column = 0; column < a->width; column++) {
        ck_assert_str_eq(a->quantities[column].unit, b->quantities[column].unit);
        ck_assert_str_eq(a->schema.columns[column].header, b->schema.columns[column].header);
    }
}

START_TEST(the_resolved_text_is_the_same_plant)
{
    const phorl_plant *plants[] = {
        plant_of(heated_tank), plant_of(heated_tank_process),
        plant_at("configs/processes/coating.yaml"), plant_at("configs/tclab.yaml"),
        plant_with(
            "states:\n  a: {unit: \u00b0C, column: 'null'}\n  b: {unit: '', column: 'x: (#'}\n"
            "  c:\n  d: {measured: no, unit: '!'}\nreward: |\n  a\n\n   + b\n",
            (const char *[]){"states.d.initial=max(a, b)", NULL})};
    for (int i = 0; i < PHORL_COUNT(plants); i++)
        assert_same(plants[i], plant_of(plants[i]->resolved));
}
END_TEST

START_TEST(a_byte_order_mark_and_crlf_change_nothing)
{
    assert_same(plant_of("states:\n  x:\nreward: >\n  -x\n  + 1\n"),
                plant_of("\xef\xbb\xbfstates:\r\n  x:\r\nreward: >\r\n  -x\r\n  + 1\r\n"));
}
END_TEST

START_TEST(the_documented_examples_load)
{
    char *page = NULL;
    int examples = 0;
    ASSERT_OK(phorl_file_read("docs/plant-file.md", 1 << 20, &test_arena, &page, &(size_t){0},
                              &test_error));
    for (; (page = strstr(page, "```yaml\n# ")); examples++) {
        page = strchr(page, '#');
        plant_of(strsep(&page, "`"));
    }
    ck_assert_int_ge(examples, 3);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, free_plants);
    tcase_add_test(tests, the_heated_tank_declares_its_variables);
    tcase_add_test(tests, the_heated_tank_computes_its_rates_and_its_task);
    tcase_add_test(tests, a_stop_trips_on_a_tie_only_if_it_says_so);
    tcase_add_test(tests, lags_and_next_reach_inside_named_expressions);
    tcase_add_test(tests, sample_times_are_converted_to_the_unit_of_the_rates);
    tcase_add_test(tests, tables_interpolate_and_travel_with_the_resolved_text);
    tcase_add_test(tests, overrides_replace_and_add_values);
    tcase_add_test(tests, an_override_leaves_an_alias_alone);
    tcase_add_test(tests, the_resolved_text_is_the_same_plant);
    tcase_add_test(tests, a_byte_order_mark_and_crlf_change_nothing);
    tcase_add_test(tests, the_documented_examples_load);
}
