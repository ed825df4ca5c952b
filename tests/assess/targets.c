/* Targets against rewards whose maxima are known. */
#include "../support/runs.h"

#include "assess/targets.h"
#include "base/random.h"

enum { X, GOAL = 3 };

/* In each, x lies between 1 and 9, and the goal between 3 and 7. */
static const struct {
    const char *reward;
    double factor; /* the target over the goal; NaN if x is not tracked */
    double band;   /* on either side of the target, in which the reward is level */
} cases[] = {
    {"-3 * (next(x) - goal)^2 - next(y)^2 + u", 1, 0},
    {"-(1e-6 * next(x) - goal)^2", 1e6, 0},
    {"-(next(x) - goal)^2 - 3 * next(x)^2", 0.25, 0},
    {"-abs(next(x) + goal)", -1, 0},
    {"-(next(x) - goal)^4", 1, 0},
    {"exp(-(next(x) - goal)^2 / 9)", 1, 0},
    {"goal * log(next(x)) - 20 * next(x)", 0.05, 0},
    {"-(sqrt(next(x)) - sqrt(goal / 50))^2", 0.02, 0},
    {"-max(abs(next(x) - goal) - 0.5, 0)^2", 1, 0.5},
    {"2 * next(x)", NAN, 0},
    {"(next(x) - goal)^2", NAN, 0},
    {"-exp(-next(x))", NAN, 0},
    {"min(next(x), goal)", NAN, 0},
    {"-(x - goal)^2", NAN, 0},
};

START_TEST(a_target_is_where_the_reward_peaks)
{
    const phorl_plant *plant = plant_from(TEXT("states: [x, y]\nactions: [u]\nsetpoints: [goal]\n"
                                               "limits: {low: x <= 4}\nreward: '%s'\n",
                                               cases[_i].reward),
                                          NULL);
    phorl_targets targets = phorl_targets_create(plant, &test_arena);
    phorl_track track = phorl_track_create(plant->width, 0, 1, &test_arena);
    double *next = phorl_track_at(&track, 1, X), *goal = phorl_track_at(&track, 0, GOAL);
    phorl_random random = {1};
    bool wanted[PHORL_TILE];
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        next[lane] = 1 + 8 * phorl_random_uniform(&random);
        goal[lane] = 3 + 4 * phorl_random_uniform(&random);
        wanted[lane] = true;
    }
    phorl_targets_find(&targets, phorl_track_at(&track, 0, 0), wanted);
    ck_assert(phorl_is_tracked(&targets, X) == !isnan(cases[_i].factor));
    for (int lane = 0; lane < PHORL_TILE && phorl_is_tracked(&targets, X); lane++) {
        double peak = cases[_i].factor * goal[lane], band = cases[_i].band;
        double nearest = fmin(fmax(next[lane], peak - band), peak + band);
        ASSERT_NEAR(targets.values[lane], nearest, 1e-6 * fmax(fabs(peak), 9));
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_target_is_where_the_reward_peaks, 0, PHORL_COUNT(cases));
}
