#include "support/support.h"

#include "base/random.h"
#include "base/statistics.h"
#include "nn/net.h"
#include "optim/adam.h"
#include "optim/dual.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_linalg.h>
#include <gsl/gsl_randist.h>

enum { VARIABLES = 12, POINTS = 3 };
enum { EQUAL, MIXED, SLACK, LONE, GROUPS };

static const phorl_dual_method multiplier_methods[] = {PHORL_DUAL_AUGMENTED, PHORL_DUAL_MULTIPLIERS,
                                                       PHORL_DUAL_NETWORK};
static const float line[POINTS] = {-0.9F, 0.2F, 1.1F};

/* Minimise stiffness * |x - target|^2 / 2, with residuals normal . x - offset. */
typedef struct program {
    phorl_constraint constraints[GROUPS];
    double stiffness, target[VARIABLES];
    double normal[GROUPS][POINTS][VARIABLES], offset[GROUPS][POINTS];
    double solution[VARIABLES], multiplier[GROUPS][POINTS];
    double x[VARIABLES];
    phorl_dual *dual;
} program;

static double dot(const double *a, const double *b)
{
    return cblas_ddot(VARIABLES, a, 1, b, 1);
}

/* Moves the target so that the chosen solution and multiplier meet the KKT conditions. */
static void plant_point(program *p, int group, int point, phorl_random *random)
{
    const phorl_constraint *constraint = &p->constraints[group];
    double *normal = p->normal[group][point], unit = constraint->scale;
    for (int v = 0; v < VARIABLES; v++)
        normal[v] = unit * (0.15 * phorl_random_normal(random) + (v == group * POINTS + point));
    bool active = group != SLACK && !(group == MIXED && point == 1);
    double force = active ? 0.5 + phorl_random_uniform(random) : 0;
    if (group == EQUAL && point == 1)
        force = -force;
    p->offset[group][point] = dot(normal, p->solution) + (active ? 0 : 0.4 * unit);
    p->multiplier[group][point] = p->stiffness * force / unit;
    cblas_daxpy(VARIABLES, force / unit / (double)constraint->points, normal, 1, p->target, 1);
}

/* Each group's residual is `unit` times the size of the last one's. */
static program plant_program(phorl_dual_method method, double stiffness, double unit, int seed)
{
    phorl_random random = phorl_random_stream(seed, "program", 0);
    program p = {.stiffness = stiffness};
    /* A float32 network leaves an error in the multipliers that no capped penalty removes. */
    double tolerance = method == PHORL_DUAL_NETWORK ? 2e-6 : 1e-7;
    for (int v = 0; v < VARIABLES; v++)
        p.target[v] = p.solution[v] = 0.5 * phorl_random_normal(&random);
    for (int group = 0; group < GROUPS; group++) {
        double scale = 0.7 * pow(unit, group - 1);
        p.constraints[group] = (phorl_constraint){.equality = group == EQUAL,
                                                  .points = group == LONE ? 1 : POINTS,
                                                  .scale = scale,
                                                  .tolerance = tolerance * scale,
                                                  .method = method,
                                                  .dimensions = 1,
                                                  .coordinates = line};
        for (int point = 0; point < (int)p.constraints[group].points; point++)
            plant_point(&p, group, point, &random);
    }
    return p;
}

static phorl_dual *create(const phorl_constraint *constraints, int count, bool solved)
{
    phorl_dual_settings settings = phorl_dual_defaults();
    if (solved)
        settings.response = 1;
    phorl_dual *dual = phorl_dual_create(&test_arena, constraints, count, &settings, 5);
    ck_assert_ptr_nonnull(dual);
    return dual;
}

static int find_residuals(const program *p, int group, double *residuals)
{
    int count = (int)p->constraints[group].points;
    for (int i = 0; i < count; i++)
        residuals[i] = dot(p->normal[group][i], p->x) - p->offset[group][i];
    return count;
}

static void find_gradient(const program *p, double *gradient)
{
    for (int v = 0; v < VARIABLES; v++)
        gradient[v] = p->stiffness * (p->x[v] - p->target[v]);
    for (int group = 0; group < GROUPS; group++) {
        double residuals[POINTS], slopes[POINTS];
        int count = find_residuals(p, group, residuals);
        phorl_dual_slopes(p->dual, group, 0, count, residuals, slopes);
        for (int i = 0; i < count; i++)
            cblas_daxpy(VARIABLES, slopes[i] / count, p->normal[group][i], 1, gradient, 1);
    }
}

static void find_hessian(const program *p, double *hessian)
{
    for (int i = 0; i < VARIABLES * VARIABLES; i++)
        hessian[i] = i % (VARIABLES + 1) == 0 ? p->stiffness : 0;
    for (int group = 0; group < GROUPS; group++) {
        double residuals[POINTS], shifted[POINTS], gains[POINTS];
        int count = find_residuals(p, group, residuals);
        phorl_dual_squares(p->dual, group, 0, count, residuals, shifted, gains);
        for (int i = 0; i < count; i++)
            cblas_dsyr(CblasRowMajor, CblasLower, VARIABLES, gains[i] * gains[i] / count,
                       p->normal[group][i], 1, hessian, VARIABLES);
    }
}

/* Newton's method is exact once it has found the active points. */
static void solve_primal(program *p)
{
    for (int iteration = 0; iteration < 8; iteration++) {
        double step[VARIABLES], hessian[VARIABLES * VARIABLES];
        find_gradient(p, step);
        find_hessian(p, hessian);
        gsl_matrix_view matrix = gsl_matrix_view_array(hessian, VARIABLES, VARIABLES);
        gsl_vector_view vector = gsl_vector_view_array(step, VARIABLES);
        gsl_linalg_cholesky_decomp1(&matrix.matrix);
        gsl_linalg_cholesky_svx(&matrix.matrix, &vector.vector);
        cblas_daxpy(VARIABLES, -1, step, 1, p->x, 1);
    }
}

static phorl_dual_outcome step_dual(program *p)
{
    for (int group = 0; group < GROUPS; group++) {
        double residuals[POINTS];
        int count = find_residuals(p, group, residuals);
        phorl_dual_ascend(p->dual, group, 0, count, residuals);
    }
    return phorl_dual_review(p->dual);
}

/* Both drivers stop early only if the program looks infeasible. */
static phorl_dual_outcome run_solves(program *p, int rounds)
{
    phorl_dual_outcome outcome = {PHORL_DUAL_RUNNING, -1};
    for (int round = 0; round < rounds && outcome.state != PHORL_DUAL_INFEASIBLE; round++) {
        solve_primal(p);
        outcome = step_dual(p);
    }
    return outcome;
}

static double cosine_decay(int step, int steps)
{
    return (1 + cos(M_PI * step / steps)) / 2;
}

static phorl_dual_outcome run_adam(program *p, int steps)
{
    phorl_adam adam = phorl_adam_create(&test_arena, VARIABLES);
    float *x = PHORL_NEW(&test_arena, float, VARIABLES);
    float *rounded = PHORL_NEW(&test_arena, float, VARIABLES);
    phorl_dual_outcome outcome = {PHORL_DUAL_RUNNING, -1};
    for (int step = 0; step < steps && outcome.state != PHORL_DUAL_INFEASIBLE; step++) {
        double gradient[VARIABLES];
        find_gradient(p, gradient);
        outcome = step_dual(p);
        for (int v = 0; v < VARIABLES; v++)
            rounded[v] = (float)gradient[v];
        phorl_adam_step(&adam, x, rounded, 1, 0.05 * cosine_decay(step, steps));
        for (int v = 0; v < VARIABLES; v++)
            p->x[v] = x[v];
    }
    return outcome;
}

static void assert_kkt_point(const program *p, double x_tolerance, double multiplier_tolerance)
{
    for (int v = 0; v < VARIABLES; v++)
        ASSERT_NEAR(p->x[v], p->solution[v], x_tolerance);
    for (int group = 0; group < GROUPS; group++) {
        double found[POINTS], typical = p->stiffness / p->normal[group][0][group * POINTS];
        int count = (int)p->constraints[group].points;
        phorl_dual_multipliers(p->dual, group, 0, count, found);
        for (int i = 0; i < count; i++)
            ASSERT_NEAR(found[i] / typical, p->multiplier[group][i] / typical,
                        multiplier_tolerance);
    }
}

START_TEST(solves_reach_the_kkt_point_at_any_scale)
{
    phorl_dual_method method = multiplier_methods[_i];
    for (int seed = 0; seed < 12; seed++) {
        program p = plant_program(method, pow(300, seed % 4 - 1), seed % 3 ? 1e4 : 1.3, seed);
        for (int group = 0; group < GROUPS && seed % 3 == 2; group++)
            p.constraints[group].scale = 0;
        p.dual = create(p.constraints, GROUPS, true);
        phorl_dual_outcome outcome = run_solves(&p, method == PHORL_DUAL_MULTIPLIERS ? 400 : 30);
        ck_assert_int_eq(outcome.state, PHORL_DUAL_FEASIBLE);
        assert_kkt_point(&p, 1e-5, method == PHORL_DUAL_NETWORK ? 1e-2 : 1e-5);
    }
}
END_TEST

START_TEST(solves_converge_under_the_settings_for_adam)
{
    program p = plant_program(PHORL_DUAL_AUGMENTED, 2.5, 30, 3);
    p.dual = create(p.constraints, GROUPS, false);
    ck_assert_int_eq(run_solves(&p, 3000).state, PHORL_DUAL_FEASIBLE);
    assert_kkt_point(&p, 1e-5, 1e-4);
}
END_TEST

START_TEST(adam_reaches_the_kkt_point)
{
    for (int seed = 0; seed < 4; seed++) {
        program p = plant_program(multiplier_methods[_i], 2.5, seed % 2 ? 1e4 : 1.3, seed);
        p.dual = create(p.constraints, GROUPS, false);
        ck_assert_int_ne(run_adam(&p, 3000).state, PHORL_DUAL_INFEASIBLE);
        assert_kkt_point(&p, 1e-3, 2e-2);
    }
}
END_TEST

/* The first two points of an inequality come to demand opposite things. */
START_TEST(a_contradiction_is_reported)
{
    bool solved = _i % 2;
    program p = plant_program(
        _i / 2 == 3 ? PHORL_DUAL_ADAPTIVE_PENALTY : multiplier_methods[_i / 2], 2.5, 30, _i);
    for (int v = 0; v < VARIABLES; v++)
        p.normal[MIXED][1][v] = -p.normal[MIXED][0][v];
    p.offset[MIXED][1] = -p.offset[MIXED][0] - 0.3;
    p.dual = create(p.constraints, GROUPS, solved);
    phorl_dual_outcome outcome = solved ? run_solves(&p, 200) : run_adam(&p, 3000);
    ck_assert_int_eq(outcome.state, PHORL_DUAL_INFEASIBLE);
    ck_assert_int_eq(outcome.constraint, MIXED);
    ck_assert(phorl_dual_summarise(p.dual, MIXED).penalty <= phorl_dual_defaults().largest_penalty);
}
END_TEST

/* Minimises (x - 3)^2 / 2 under x <= 0.7, or x = 0.7, by bisection on the gradient. */
static double solve_bound(phorl_dual *dual, int rounds)
{
    double residual = 0;
    for (int round = 0; round < rounds; round++) {
        double low = -9, high = 9, slope;
        for (int halving = 0; halving < 60; halving++) {
            residual = (low + high) / 2;
            phorl_dual_slopes(dual, 0, 0, 1, &residual, &slope);
            *(residual - 2.3 + slope > 0 ? &high : &low) = residual;
        }
        phorl_dual_ascend(dual, 0, 0, 1, &residual);
        phorl_dual_review(dual);
    }
    return residual;
}

START_TEST(penalties_reach_their_biased_solution)
{
    phorl_constraint bound = {.equality = _i, .points = 1, .scale = 2, .tolerance = 1e-3};
    bound.penalty = 6;
    bound.method = PHORL_DUAL_FIXED_PENALTY;
    phorl_dual *fixed = create(&bound, 1, true);
    ASSERT_NEAR(solve_bound(fixed, 20), 2.3 / (1 + 6.0 / 4), 1e-12);
    ck_assert_int_eq(phorl_dual_review(fixed).state, PHORL_DUAL_RUNNING);

    bound.method = PHORL_DUAL_ADAPTIVE_PENALTY;
    phorl_dual *adaptive = create(&bound, 1, true);
    double residual = solve_bound(adaptive, 20);
    phorl_dual_summary summary = phorl_dual_summarise(adaptive, 0);
    ASSERT_NEAR(residual, 2.3 / (1 + summary.penalty / 4), 1e-12);
    ASSERT_NEAR(residual, 6e-4, 4e-4);
    ASSERT_NEAR(summary.mean_multiplier, 0, 0);
}
END_TEST

START_TEST(a_capped_penalty_is_no_sign_of_infeasibility)
{
    program p = plant_program(PHORL_DUAL_ADAPTIVE_PENALTY, 3e5, 30, 2);
    p.dual = create(p.constraints, GROUPS, true);
    ck_assert_int_eq(run_solves(&p, 60).state, PHORL_DUAL_RUNNING);
}
END_TEST

START_TEST(slopes_and_squares_match_the_value)
{
    phorl_constraint constraint = {.equality = _i % 2,
                                   .points = POINTS,
                                   .method = _i / 2,
                                   .dimensions = 1,
                                   .coordinates = line};
    phorl_dual *dual = create(&constraint, 1, false);
    for (int step = 0; step < 30; step++) {
        phorl_dual_ascend(dual, 0, 0, POINTS, (double[]){0.3, 0.02, -0.4});
        phorl_dual_review(dual);
    }
    phorl_random random = phorl_random_stream(3, "residuals", _i);
    for (int trial = 0; trial < 60; trial++) {
        int point = trial % POINTS;
        double at = 0.4 * phorl_random_normal(&random), up = at + 1e-6, down = at - 1e-6;
        double slope, shifted, gain;
        phorl_dual_slopes(dual, 0, point, 1, &at, &slope);
        double rise =
            phorl_dual_value(dual, 0, point, 1, &up) - phorl_dual_value(dual, 0, point, 1, &down);
        ASSERT_NEAR(slope, rise / 2e-6, 1e-6);
        phorl_dual_squares(dual, 0, point, 1, &at, &shifted, &gain);
        ASSERT_NEAR(shifted * gain, constraint.method == PHORL_DUAL_MULTIPLIERS ? 0 : slope, 1e-10);
    }
}
END_TEST

START_TEST(only_sampled_finite_points_move)
{
    phorl_constraint constraint = {.points = 6, .scale = 2, .penalty = 8};
    phorl_dual *dual = create(&constraint, 1, true);
    double residuals[] = {0.3, NAN, INFINITY, -0.2, 0.7}, found[6];
    phorl_dual_slopes(dual, 0, 1, 5, residuals, found + 1);
    ASSERT_NEAR(found[2] + found[3], 0, 0);
    ASSERT_NEAR(phorl_dual_value(dual, 0, 1, 5, residuals), (0.09 + 0.49) / 5, 1e-15);
    phorl_dual_ascend(dual, 0, 1, 5, residuals);
    phorl_dual_summary summary = phorl_dual_summarise(dual, 0);
    ASSERT_NEAR(summary.mean_violation, 1.0 / 3, 1e-15);
    ASSERT_NEAR(summary.worst_violation, 0.7, 0);
    ASSERT_NEAR(summary.active, 2.0 / 3, 1e-15);

    phorl_dual_forget(dual, 0, 5, 1);
    phorl_dual_multipliers(dual, 0, 0, 6, found);
    for (int i = 0; i < 6; i++)
        ASSERT_NEAR(found[i], i == 1 ? 0.6 : 0, 1e-15);
    ASSERT_NEAR(phorl_dual_summarise(dual, 0).worst_violation, 0.3, 0);
}
END_TEST

START_TEST(feasible_means_that_every_point_was_seen_to_hold)
{
    phorl_dual *dual = create(&(phorl_constraint){.points = 2}, 1, true);
    ck_assert_int_eq(phorl_dual_review(dual).state, PHORL_DUAL_RUNNING);
    phorl_dual_ascend(dual, 0, 0, 2, (double[]){0, NAN});
    ck_assert_int_eq(phorl_dual_review(dual).state, PHORL_DUAL_RUNNING);
    phorl_dual_ascend(dual, 0, 0, 2, (double[]){0, 0});
    ck_assert_int_eq(phorl_dual_review(dual).state, PHORL_DUAL_FEASIBLE);
    phorl_dual_ascend(dual, 0, 0, 2, (double[]){0.3, -0.3});
    ck_assert_int_eq(phorl_dual_review(dual).state, PHORL_DUAL_RUNNING);
    ASSERT_NEAR(phorl_dual_summarise(dual, 0).scale, 0.3, 1e-15);
}
END_TEST

/* Each point minimises (x - wave)^2 / 2 under x <= 0, so its multiplier is max(wave, 0). */
START_TEST(a_network_prices_points_that_it_never_saw)
{
    enum { POOL = 150 };
    float places[POOL];
    for (int i = 0; i < POOL; i++)
        places[i] = -1 + 2 * (float)i / POOL;
    phorl_constraint ceiling = {.points = POOL, .tolerance = 1e-3, .method = PHORL_DUAL_NETWORK};
    ceiling.dimensions = ceiling.scale = 1;
    ceiling.coordinates = places;
    phorl_dual *dual = create(&ceiling, 1, true);
    double multipliers[POOL] = {0}, x[POOL];
    for (int round = 0; round < 15; round++) {
        double penalty = phorl_dual_summarise(dual, 0).penalty;
        for (int i = 0; i < POOL; i++) {
            double wave = cos(3.0 * places[i]);
            x[i] = fmin(wave, (wave - multipliers[i]) / (1 + penalty));
        }
        phorl_dual_ascend(dual, 0, 0, POOL, x);
        phorl_dual_review(dual);
        phorl_dual_multipliers(dual, 0, 0, POOL, multipliers);
    }
    for (int i = 0; i < POOL; i++)
        places[i] *= -0.93F;
    phorl_dual_forget(dual, 0, 0, POOL);
    phorl_dual_multipliers(dual, 0, 0, POOL, multipliers);
    for (int i = 0; i < POOL; i++)
        ASSERT_NEAR(multipliers[i], fmax(cos(3.0 * places[i]), 0), 0.06);
}
END_TEST

/* A network fits a ridge from the middle of a square, and must stay above zero all over it. */
typedef struct ridge_fit {
    phorl_net net;
    float *weights, *gradient, *memory, *scratch, *input, *output;
} ridge_fit;

static void run_tile(ridge_fit *fit, const char *purpose, int tile, double reach)
{
    phorl_random random = phorl_random_stream(7, purpose, tile);
    for (int i = 0; i < 2 * PHORL_TILE; i++)
        fit->input[i] = (float)(reach * (2 * phorl_random_uniform(&random) - 1));
    phorl_net_forward_f32(&fit->net, fit->weights, fit->input, fit->memory, fit->output);
}

/* Leaves the errors in the output. */
static void run_data(ridge_fit *fit, int tile)
{
    run_tile(fit, "data", tile, 1);
    for (int i = 0; i < PHORL_TILE; i++)
        fit->output[i] -= fmaxf(0, 1 - fabsf(fit->input[i] + fit->input[PHORL_TILE + i]));
}

static void add_gradient(ridge_fit *fit)
{
    phorl_net_backward_f32(&fit->net, fit->weights, fit->input, fit->memory, fit->output,
                           fit->scratch, fit->gradient, NULL);
}

static void press_tile(ridge_fit *fit, phorl_dual *dual, int tile)
{
    double residuals[PHORL_TILE], slopes[PHORL_TILE];
    run_tile(fit, "pool", tile, 2.5);
    for (int i = 0; i < PHORL_TILE; i++)
        residuals[i] = -fit->output[i];
    phorl_dual_slopes(dual, 0, tile * PHORL_TILE, PHORL_TILE, residuals, slopes);
    phorl_dual_ascend(dual, 0, tile * PHORL_TILE, PHORL_TILE, residuals);
    for (int i = 0; i < PHORL_TILE; i++)
        fit->output[i] = (float)-slopes[i];
    add_gradient(fit);
}

static ridge_fit fit_ridge(phorl_dual_method method, double penalty)
{
    enum { STEPS = 1500, TILES = 32 };
    ridge_fit fit = {.net = phorl_net_shape(2, (phorl_widths){2, {24, 24}}, 1, PHORL_SILU)};
    float **arrays[] = {&fit.weights, &fit.gradient, &fit.memory,
                        &fit.scratch, &fit.input,    &fit.output};
    size_t room = fit.net.weight_count + fit.net.memory_count + fit.net.scratch_count;
    for (int i = 0; i < PHORL_COUNT(arrays); i++)
        *arrays[i] = PHORL_NEW(&test_arena, float, room);
    phorl_net_randomise_f32(&fit.net, fit.weights, 0.1, &(phorl_random){3});
    phorl_adam adam = phorl_adam_create(&test_arena, fit.net.weight_count);
    phorl_constraint bound = {
        .points = TILES * PHORL_TILE, .scale = 1, .method = method, .penalty = penalty};
    phorl_dual *dual = create(&bound, 1, false);
    for (int step = 0; step < STEPS; step++) {
        run_data(&fit, step % 8);
        add_gradient(&fit);
        press_tile(&fit, dual, step % TILES);
        phorl_adam_step(&adam, fit.weights, fit.gradient, 1.0 / PHORL_TILE,
                        0.02 * cosine_decay(step, STEPS));
        ck_assert_int_ne(phorl_dual_review(dual).state, PHORL_DUAL_INFEASIBLE);
    }
    return fit;
}

static void judge_ridge(ridge_fit fit, double *error, double *violation)
{
    phorl_tally errors = {0}, heights = {0};
    for (int tile = 100; tile < 200; tile++) {
        run_data(&fit, tile);
        for (int i = 0; i < PHORL_TILE; i++)
            phorl_tally_add(&errors, fit.output[i]);
        run_tile(&fit, "pool", tile, 2.5);
        for (int i = 0; i < PHORL_TILE; i++)
            phorl_tally_add(&heights, fit.output[i]);
    }
    *error = phorl_tally_rms(&errors);
    *violation = fmax(-heights.low, 0);
}

START_TEST(no_fixed_penalty_is_better_on_fresh_points)
{
    double error, violation, rival_error, rival_violation;
    judge_ridge(fit_ridge(PHORL_DUAL_AUGMENTED, 0), &error, &violation);
    ASSERT_NEAR(error, 0, 0.05);
    ASSERT_NEAR(violation, 0, 0.01);
    for (int decade = -2; decade <= 4; decade += 2) {
        judge_ridge(fit_ridge(PHORL_DUAL_FIXED_PENALTY, pow(10, decade)), &rival_error,
                    &rival_violation);
        ck_assert(violation <= rival_violation || error < rival_error);
    }
}
END_TEST

/* A policy in miniature: it sets the mean of a noisy output, which should stay below zero. */
static const double output_noise = 0.1, best_mean = -0.1;

static double expected_excess(double mean)
{
    double z = mean / output_noise;
    return output_noise * (z * gsl_cdf_ugaussian_P(z) + gsl_ran_ugaussian_pdf(z));
}

typedef struct policy_run {
    double excess;
    phorl_tally late_prices;
    phorl_dual_state state;
} policy_run;

/* The reward pulls the mean up so hard that `price` holds it at the best mean. */
static policy_run train_policy(double price, double budget, double start)
{
    enum { STEPS = 300, ROLLOUTS = 256 };
    double pull = price * gsl_cdf_ugaussian_P(best_mean / output_noise) / (0.5 - best_mean);
    phorl_dual *dual = create(&(phorl_constraint){.points = 1, .scale = fabs(budget)}, 1, false);
    phorl_random random = phorl_random_stream(11, "rollouts", (uint64_t)price);
    phorl_adam adam = phorl_adam_create(&test_arena, 1);
    float *mean = PHORL_NEW(&test_arena, float, 1), *gradient = PHORL_NEW(&test_arena, float, 1);
    *mean = (float)start;
    policy_run run = {0};
    for (int step = 0; step < STEPS && run.state != PHORL_DUAL_INFEASIBLE; step++) {
        double residual = -budget, over = 0, slope;
        for (int rollout = 0; rollout < ROLLOUTS; rollout++) {
            double output = *mean + output_noise * phorl_random_normal(&random);
            residual += fmax(output, 0) / ROLLOUTS;
            over += output > 0 ? 1.0 / ROLLOUTS : 0;
        }
        phorl_dual_slopes(dual, 0, 0, 1, &residual, &slope);
        *gradient = (float)(pull * (*mean - 0.5) + slope * over);
        phorl_adam_step(&adam, mean, gradient, 1, 0.03 * cosine_decay(step, STEPS));
        if (cosine_decay(step, STEPS) > 0.05)
            phorl_dual_ascend(dual, 0, 0, 1, &residual);
        run.state = phorl_dual_review(dual).state;
        if (step >= STEPS - 80)
            phorl_tally_add(&run.late_prices, phorl_dual_summarise(dual, 0).mean_multiplier);
    }
    run.excess = expected_excess(*mean);
    return run;
}

START_TEST(a_noisy_limit_finds_its_price_in_any_decade)
{
    double budget = expected_excess(best_mean), price = pow(10, _i) / budget;
    for (int broken = 0; broken < 2; broken++) {
        policy_run run = train_policy(price, budget, broken ? 0.3 : -0.5);
        ck_assert_int_ne(run.state, PHORL_DUAL_INFEASIBLE);
        ASSERT_NEAR(run.excess / budget, 1, 0.15);
        ASSERT_NEAR(run.late_prices.low / price, 1, 0.25);
        ASSERT_NEAR(run.late_prices.high / price, 1, 0.25);
    }
}
END_TEST

START_TEST(a_generous_budget_is_free_and_an_impossible_one_is_reported)
{
    policy_run generous = train_policy(40, 0.8, 0.3);
    ck_assert_int_eq(generous.state, PHORL_DUAL_FEASIBLE);
    ASSERT_NEAR(generous.late_prices.high, 0, 0);
    ASSERT_NEAR(generous.excess, expected_excess(0.5), 1e-3);
    ck_assert_int_eq(train_policy(40, -0.02, 0.3).state, PHORL_DUAL_INFEASIBLE);
}
END_TEST

void add_tests(TCase *tests)
{
    int methods = PHORL_COUNT(multiplier_methods);
    tcase_add_loop_test(tests, solves_reach_the_kkt_point_at_any_scale, 0, methods);
    tcase_add_test(tests, solves_converge_under_the_settings_for_adam);
    tcase_add_loop_test(tests, adam_reaches_the_kkt_point, 0, methods);
    tcase_add_loop_test(tests, a_contradiction_is_reported, 0, 2 * (methods + 1));
    tcase_add_loop_test(tests, penalties_reach_their_biased_solution, 0, 2);
    tcase_add_test(tests, a_capped_penalty_is_no_sign_of_infeasibility);
    tcase_add_loop_test(tests, slopes_and_squares_match_the_value, 0, 2 * (PHORL_DUAL_NETWORK + 1));
    tcase_add_test(tests, only_sampled_finite_points_move);
    tcase_add_test(tests, feasible_means_that_every_point_was_seen_to_hold);
    tcase_add_test(tests, a_network_prices_points_that_it_never_saw);
    tcase_add_test(tests, no_fixed_penalty_is_better_on_fresh_points);
    tcase_add_loop_test(tests, a_noisy_limit_finds_its_price_in_any_decade, -2, 4);
    tcase_add_test(tests, a_generous_budget_is_free_and_an_impossible_one_is_reported);
}
