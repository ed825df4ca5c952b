#include "support/support.h"

#include "base/random.h"
#include "expr/derive.h"
#include "expr/parse.h"
#include "expr/program.h"

#include <string.h>

enum { VARIABLES = 3 };
typedef struct point {
    double at[VARIABLES];
} point;

static phorl_graph graph;
static size_t fault;

static phorl_status resolve(void *context, const phorl_mention *mention, phorl_expr *expr,
                            phorl_error *error)
{
    (void)context;
    if (strlen(mention->name) != 1 || !strchr("xyz", *mention->name))
        return PHORL_REFUSE(error, "unknown name");
    *expr = phorl_variable(&graph, *mention->name - 'x', 0);
    return PHORL_OK;
}

static phorl_status try_parse(const char *text, phorl_expr *expr)
{
    ASSERT_OK(phorl_graph_init(&graph, &test_arena, &test_error));
    phorl_scope scope = {&graph, .resolve = resolve};
    return phorl_parse(&scope, text, expr, &fault, &test_error);
}

/* Starts a new graph. */
static phorl_expr parse(const char *text)
{
    phorl_expr expr = PHORL_ZERO;
    ck_assert_msg(try_parse(text, &expr) == PHORL_OK, "%s: %s", text, test_error.message);
    return expr;
}

static double value_at(phorl_expr expr, point p)
{
    phorl_expr inputs[VARIABLES];
    for (int i = 0; i < VARIABLES; i++)
        inputs[i] = phorl_variable(&graph, i, 0);
    phorl_program program = phorl_compile(&graph, inputs, VARIABLES, &expr, 1);
    phorl_frame frame = phorl_frame_create(&program, &test_arena);
    double *lanes = PHORL_NEW_GRID(&test_arena, double, VARIABLES, PHORL_TILE);
    for (int i = 0; i < VARIABLES; i++) {
        frame.input[i] = lanes + i * PHORL_TILE;
        lanes[i * PHORL_TILE + PHORL_TILE - 1] = p.at[i];
    }
    phorl_frame_run(&frame, NULL, PHORL_TILE);
    return frame.output[0][PHORL_TILE - 1];
}

static phorl_expr slope_by(phorl_expr expr, int variable)
{
    return phorl_derivative(&graph, expr, phorl_variable(&graph, variable, 0));
}

static void assert_close(const char *text, double actual, double expected, double relative)
{
    assert_near(actual, expected, relative * (1 + fabs(expected)), text, __FILE__, __LINE__);
}

START_TEST(operators_and_functions_agree_with_c)
{
    const double x = 1.7, y = -0.6, z = 2.3;
#define AS_IN_C(expression)                                                                        \
    {                                                                                              \
#expression, expression                                                                    \
    }
    const struct {
        const char *text;
        double value;
    } cases[] = {
        AS_IN_C(x + y * z),
        AS_IN_C((x + y) * z),
        AS_IN_C(x - y - z),
        AS_IN_C(x / y / z),
        AS_IN_C(x / y * z),
        AS_IN_C(x - -y + +z),
        AS_IN_C(-x * -y),
        AS_IN_C(1.5e-1 + .25 * 2.),
        AS_IN_C(sqrt(x)),
        AS_IN_C(exp(y)),
        AS_IN_C(log(z)),
        AS_IN_C(sin(x)),
        AS_IN_C(cos(y)),
        AS_IN_C(tanh(y)),
        AS_IN_C(x + y < z),
        AS_IN_C(x > z),
        AS_IN_C(x >= 1.7),
        AS_IN_C(x <= y),
        AS_IN_C(x < 1.7),
        AS_IN_C(x == 1.7),
        AS_IN_C(x != 1.7),
        AS_IN_C(x != y),
        {"-x^2", -(x * x)},
        {"x^z^y", pow(x, pow(z, y))},
        {"x^-y * z", pow(x, -y) * z},
        {"2 * y^3", 2 * pow(y, 3)},
        {"y^-16", pow(y, -16)},
        {"y**17", pow(y, 17)},
        {"x^0.5 + y^0", sqrt(x) + 1},
        {"2^3^2 - 7/2", 508.5},
        {"pi * x", M_PI * x},
        {"abs(y)", fabs(y)},
        {"sign(y) + 3 * sign(x) + sign(x - x)", 2},
        {"min(x, y, z)", y},
        {"max(x, z, y)", z},
        {"clamp(z, y, x)", x},
        {"clamp(y, x, z)", x},
        {"if(y, x, z)", x},
        {"if(x < y, x, z)", z},
        {"y <= x <= z", 1},
        {"y <= z <= x", 0},
        {"z > x > y > -1", 1},
        {"x > 0 or y > 0 and z < 0", 1},
        {"not x < 0 and y > 0", 0},
        {"not not y", 1},
        {" x\n\t+ y\r\n", x + y},
    };
    for (int i = 0; i < PHORL_COUNT(cases); i++)
        assert_close(cases[i].text, value_at(parse(cases[i].text), (point){{x, y, z}}),
                     cases[i].value, 1e-14);
}
END_TEST

/* Random expressions. Each form is defined everywhere. */
static const char *const forms[] = {
    "(A + B)",
    "(A - B)",
    "(A * B)",
    "(A / (2 + sin(B)))",
    "((1.5 + sin(A))^cos(B))",
    "min(A, B)",
    "max(A, B)",
    "if(A < 0.3, B, A * A)",
    "(-A)",
    "(tanh(A)^3)",
    "abs(A)",
    "sqrt(1 + A^2)",
    "exp(cos(A))",
    "log(2 + tanh(A))",
};

static double apply_form(int form, double a, double b)
{
    const double values[PHORL_COUNT(forms)] = {
        a + b,
        a - b,
        a * b,
        a / (2 + sin(b)),
        pow(1.5 + sin(a), cos(b)),
        fmin(a, b),
        fmax(a, b),
        a < 0.3 ? b : a * a,
        -a,
        pow(tanh(a), 3),
        fabs(a),
        sqrt(1 + a * a),
        exp(cos(a)),
        log(2 + tanh(a)),
    };
    return values[form];
}

/* Draws an expression, and evaluates it recursively at `p`. */
static double draw(phorl_random *random, int depth, point p, const char **text)
{
    if (depth == 0 || phorl_random_below(random, 8) == 0) {
        static const char *const leaves[] = {"x", "y", "z", "0", "1", "0.7"};
        size_t leaf = phorl_random_below(random, 10) % PHORL_COUNT(leaves);
        *text = leaves[leaf];
        return (double[]){p.at[0], p.at[1], p.at[2], 0, 1, 0.7}[leaf];
    }
    const char *operands[2] = {"", ""};
    int form = (int)phorl_random_below(random, PHORL_COUNT(forms));
    double a = draw(random, depth - 1, p, &operands[0]);
    double b = draw(random, depth - 1, p, &operands[1]);
    *text = "";
    for (const char *at = forms[form]; *at; at++)
        *text = *at == 'A' || *at == 'B'
                    ? phorl_arena_text(&test_arena, "%s%s", *text, operands[*at - 'A'])
                    : phorl_arena_text(&test_arena, "%s%c", *text, *at);
    return apply_form(form, a, b);
}

static point moved(point p, int variable, double by)
{
    p.at[variable] += by;
    return p;
}

static void check_derivatives(const char *text, phorl_expr expr, point p, int order)
{
    const double h = 1e-6;
    for (int i = 0; i < VARIABLES && order > 0; i++) {
        double change = value_at(expr, moved(p, i, h)) - value_at(expr, moved(p, i, -h));
        assert_close(text, value_at(slope_by(expr, i), p), change / (2 * h), 1e-6);
        check_derivatives(text, slope_by(expr, i), p, order - 1);
    }
}

START_TEST(random_expressions_match_a_recursive_evaluator_and_finite_differences)
{
    for (int i = 0; i < 300; i++) {
        phorl_random random = phorl_random_stream(1, "expression", i);
        point p;
        for (int k = 0; k < VARIABLES; k++)
            p.at[k] = phorl_random_normal(&random);
        const char *text = NULL;
        double expected = draw(&random, 4, p, &text);
        phorl_expr expr = parse(text);
        assert_close(text, value_at(expr, p), expected, 1e-12);
        check_derivatives(text, expr, p, 2);
        phorl_arena_free(&test_arena);
    }
}
END_TEST

START_TEST(a_branch_not_taken_leaves_no_nan)
{
    static const char *const texts[] = {"if(x > 0, log(x) * sqrt(x), x^2)",
                                        "if(x < 0, x^2, x^y / (x + 2))", "x^2 + sqrt(max(x, 0))",
                                        "x^2 + max(x, 0)^0.6", "x^2 + max(x + 2, 0)^y"};
    point p = {{-2, 0.4}};
    for (int i = 0; i < PHORL_COUNT(texts); i++) {
        phorl_expr expr = parse(texts[i]);
        assert_close(texts[i], value_at(expr, p), 4, 0);
        assert_close(texts[i], value_at(slope_by(expr, 0), p), -4, 0);
        assert_close(texts[i], value_at(slope_by(expr, 1), p), 0, 0);
        assert_close(texts[i], value_at(slope_by(slope_by(expr, 0), 0), p), 2, 0);
    }
    ck_assert(isnan(value_at(parse("clamp(sqrt(x), 0, 1)"), p)));
}
END_TEST

START_TEST(an_excess_is_positive_exactly_where_its_condition_fails)
{
    static const char *const texts[] = {"x <= y",
                                        "x < y",
                                        "x >= y",
                                        "x > y",
                                        "x == y",
                                        "x != y",
                                        "not x <= y",
                                        "not not x < y",
                                        "x <= y < z",
                                        "x < y or y == z",
                                        "not (x == y and y > z or z <= x)"};
    phorl_expr excess = PHORL_ZERO;
    for (int i = 0; i < PHORL_COUNT(texts); i++) {
        phorl_expr condition = parse(texts[i]);
        ck_assert(phorl_excess(&graph, condition, &excess));
        for (int k = 0; k < 27; k++) {
            int digits[] = {k % 3, k / 3 % 3, k / 9};
            point p = {{digits[0], digits[1], digits[2]}};
            assert_close(texts[i], value_at(excess, p) > 0, value_at(condition, p) == 0, 0);
        }
    }
    ck_assert(phorl_excess(&graph, parse("0.3 <= x <= 1.8"), &excess));
    ASSERT_NEAR(value_at(excess, (point){{2.5}}), 0.7, 1e-15);
    ASSERT_NEAR(value_at(excess, (point){{0.5}}), -0.2, 1e-15);
    ck_assert(!phorl_excess(&graph, parse("x < y and z"), &excess));
}
END_TEST

START_TEST(mistakes_have_a_cause_and_a_place)
{
    static const struct {
        const char *text, *cause;
        size_t fault;
    } cases[] = {
        {"", "ends here", 0},
        {"x + ", "ends here", 4},
        {"2 x", "expected an operator", 2},
        {"(x + y", "or ')'", 6},
        {"x = y", "write '=='", 2},
        {"x * / y", "found '/'", 4},
        {"x + w", "unknown name", 4},
        {"1 + sin(x, y)", "takes 1 argument", 4},
        {"min(x)", "2 or more", 0},
        {"1e999", "finite", 0},
        {"x[1]", "a lag is", 1},
        {"x[-y]", "a lag is", 1},
        {"x[-0.5]", "a lag is", 1},
        {"x('a)", "not closed", 2},
        {"x('a', 'b')", "one quoted text", 7},
        {"x \u2212 y", "outside ASCII", 2},
        {"max(1,2,3,4,5,6,7,8,9)", "at most 8", 20},
    };
    for (int i = 0; i < PHORL_COUNT(cases); i++) {
        ASSERT_REFUSED(try_parse(cases[i].text, &(phorl_expr){0}), cases[i].cause);
        ck_assert_msg(fault == cases[i].fault, "%s: at %zu", cases[i].text, fault);
    }
}
END_TEST

static const char *repeat(const char *piece, size_t count, const char *end)
{
    char *text = PHORL_NEW(&test_arena, char, strlen(piece) * count + strlen(end) + 1), *at = text;
    for (size_t i = 0; i < count; i++)
        at = stpcpy(at, piece);
    stpcpy(at, end);
    return text;
}

START_TEST(deep_nesting_is_refused_and_long_sums_are_not)
{
    static const char *const pieces[] = {"(", "-", "not ", "x^", "sin(", "x["};
    for (int i = 0; i < PHORL_COUNT(pieces); i++)
        ASSERT_REFUSED(try_parse(repeat(pieces[i], 100000, "x"), &(phorl_expr){0}), "nest deeper");
    phorl_expr sum = parse(repeat("x*y + ", 100000, "z"));
    ASSERT_NEAR(value_at(slope_by(sum, 0), (point){{2, 3, 5}}), 300000, 0);
    ASSERT_REFUSED(try_parse(repeat("x+", PHORL_MAX_NODES, "x"), &sum), "limit of 524288 terms");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, operators_and_functions_agree_with_c);
    tcase_add_test(tests, random_expressions_match_a_recursive_evaluator_and_finite_differences);
    tcase_add_test(tests, a_branch_not_taken_leaves_no_nan);
    tcase_add_test(tests, an_excess_is_positive_exactly_where_its_condition_fails);
    tcase_add_test(tests, mistakes_have_a_cause_and_a_place);
    tcase_add_test(tests, deep_nesting_is_refused_and_long_sums_are_not);
}
