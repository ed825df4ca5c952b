/* Whether an action's effect can be learned, under operators that are known. */
#include "cases.h"

static void assert_moves(const json_t *diagnosis, const char *action, const char *moves,
                         bool identifiable)
{
    ck_assert_str_eq(text_at(diagnosis, TEXT("actions.%s.moves", action)), moves);
    ck_assert_int_eq(json_is_true(json_at(diagnosis, TEXT("actions.%s.identifiable", action))),
                     identifiable);
}

static const char *const rules[] = {
    "-0.7 * x",
    "-tanh(8 * x)",
    "clamp(-1.5 * x, -0.2, 0.2)",
    "-0.5 * x[-5]",
    "u[-1] - 0.6 * x + 0.5 * x[-1]",
    "if(x > 0, -0.3, 0.3)",
    "if(x > 0.2, -0.3, if(x < -0.2, 0.3, if(u[-1] > 0, 0.3, -0.3)))",
};

static const json_t *under(const char *move, const char *dither, size_t rows)
{
    const char *process =
        TEXT(LINE_PLANT "process:\n  steps: 1000\n  start: {x: 0.1, u: 0.3}\n"
                        "  noise: {x: {process: 0.1}}\n  operator: {u: {move: '%s', dither: %s}}\n",
             move, dither);
    return diagnosed(LINE_PLANT, process, rows, 1);
}

START_TEST(a_rule_is_named_and_dither_on_it_is_measured)
{
    const json_t *diagnosis = under(rules[_i], "0", 3000);
    assert_moves(diagnosis, "u", "feedback", false);
    ASSERT_HOLDS(text_at(diagnosis, "recommendation.text"), "cannot show what every action does");
    diagnosis = under(rules[_i], "0.2", 3000);
    assert_moves(diagnosis, "u", "free", true);
    /* A smooth fit leaves some of a switch, too. */
    ASSERT_NEAR(number_at(diagnosis, "actions.u.spread"), 0.2,
                strstr(rules[_i], "if") ? 0.08 : 0.02);
}
END_TEST

START_TEST(a_constant_is_named)
{
    assert_moves(under("0.3", _i ? "1e-5" : "0", 500), "u", "constant", false);
}
END_TEST

START_TEST(rare_steps_are_enough)
{
    assert_moves(under("0", "0.6, hold: 500", 4000), "u", "free", true);
}
END_TEST

START_TEST(so_is_a_level_for_each_episode)
{
    assert_moves(
        diagnosed(LINE_PLANT, operated(LINE_PLANT, "process: 0.1", "0", "0.6, hold: 200"), 2000, 1),
        "u", "free", true);
}
END_TEST

START_TEST(and_so_are_steps_of_a_set_point)
{
    const char *plant = LINE_PLANT "setpoints: [goal]\n";
    const char *process =
        TEXT("%sprocess:\n  steps: 200\n  start: {x: 0}\n  noise: {x: {process: 0.05}}\n"
             "  signals: {goal: {uniform: [-1, 1], hold: 30}}\n  operator:\n"
             "    u: 0.5 * (goal - x) + sum\n    next(sum): sum + 0.1 * (goal - x)\n",
             plant);
    const json_t *diagnosis = diagnosed(plant, process, 2000, 1);
    assert_moves(diagnosis, "u", "setpoints", true);
    ASSERT_NEAR(number_at(diagnosis, "actions.u.excitation"), 0, 1e-3);
}
END_TEST

START_TEST(actions_in_lockstep_name_each_other)
{
    const char *plant =
        "sample_time: 1\nstates: [x]\n" LINE_REWARD LINE_EQUATION
        "actions: {u: {range: [-3, 3]}, v: {range: [-9, 9]}, w: {range: [-3, 3]}}\n";
    const char *process =
        TEXT("%ssetpoints: [whim]\nprocess:\n  steps: 200\n  start: {x: 0}\n"
             "  signals: {whim: {normal: [0, 0.5], hold: 1}}\n"
             "  operator: {u: whim, v: 1 - 2 * whim, w: {move: 0, dither: 0.5}}\n",
             plant);
    const json_t *diagnosis = diagnosed(plant, process, 1000, 1);
    assert_moves(diagnosis, "u", "lockstep", false);
    assert_moves(diagnosis, "v", "lockstep", false);
    assert_moves(diagnosis, "w", "free", true);
    const json_t *partners = json_at(diagnosis, "actions.u.partners");
    ck_assert_uint_eq(json_array_size(partners), 1);
    ck_assert_str_eq(json_string_value(json_array_get(partners, 0)), "v");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_rule_is_named_and_dither_on_it_is_measured, 0, PHORL_COUNT(rules));
    tcase_add_loop_test(tests, a_constant_is_named, 0, 2);
    tcase_add_test(tests, rare_steps_are_enough);
    tcase_add_test(tests, so_is_a_level_for_each_episode);
    tcase_add_test(tests, and_so_are_steps_of_a_set_point);
    tcase_add_test(tests, actions_in_lockstep_name_each_other);
}
