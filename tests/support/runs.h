/* Small plants, their logs and their runs. Everything made here is freed after the test. */
#ifndef PHORL_TESTS_RUNS_H
#define PHORL_TESTS_RUNS_H

#include "support.h"

#include "phorl/phorl.h"

#include <jansson.h>

#define TEXT(...) ((const char *)phorl_arena_text(&test_arena, __VA_ARGS__))
#define SET(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Settings for tests that need some model or policy, and not a good one. */
#define QUICK_MODEL "model.members=3", "model.hidden=8", "model.epochs=2"
#define QUICK_POLICY "policy.hidden=6", "policy.steps=3", "policy.horizon=10"

/* The line is x' = 0.8 x + 0.5 u + noise, under a weak proportional operator with dither. */
#define LINE_VARIABLES "sample_time: 1\nstates: [x]\nactions: {u: {range: [-3, 3]}}\n"
#define LINE_EQUATION "equations: {next(x): 0.8 * x + 0.5 * u}\n"
#define LINE_REWARD "reward: -next(x)^2 - 0.1 * u^2\n"
#define LINE_PLANT LINE_VARIABLES LINE_EQUATION LINE_REWARD
#define LINE_NOISE 0.1

/* The line's process section, with other noise or another move if need be. */
#define LINE_OPERATION(noise, move)                                                                \
    "process:\n  steps: 100\n  start: {x: {normal: [0, 0.5]}}\n  noise: {x: " noise "}\n"          \
    "  operator: {u: {move: '" move "', dither: 0.6}}\n"
#define LINE_PROCESS LINE_PLANT LINE_OPERATION("{process: 0.1}", "-0.1 * x")

/* The mixer has one of everything: an unmeasured state, a fitted parameter, a learned term, lags,
 * an input, a set point, a rate limit, a fallback, a limit and a trip. Its plant file is
 * MIXER_PLANT, or that with a logged reward. */
extern const char mixer_process[], mixer_without_reward[];
#define MIXER_REWARD "reward: -(next(x) - goal)^2 - 0.3 * y^2 - 0.1 * (u - u[-1])^2\n"
#define MIXER_PLANT TEXT("%s%s", mixer_without_reward, MIXER_REWARD)

phorl_plant *plant_from(const char *text, const char *const *settings);
phorl_log *collected(const phorl_plant *process, size_t rows, uint64_t seed);

/* The path of a CSV file from the process with this text. */
const char *csv_from(const char *process, size_t rows, uint64_t seed);
phorl_log *log_from(const phorl_plant *plant, const char *path);

phorl_run *fitted(const phorl_plant *plant, const phorl_log *log);
phorl_run *fitted_to(const char *plant, const char *const *settings, const char *log_path);
phorl_run *trained(phorl_run *run);
phorl_run *opened(const char *folder, const phorl_physics *physics);
phorl_controller *controller_of(const phorl_run *run);

/* With all four arrays. */
phorl_prediction predicted(const phorl_run *run, const phorl_log *log, int horizon, int warmup);

/* The text must be one JSON object and nothing else. */
const json_t *json_from(const char *text);
const json_t *summary_of(const phorl_run *run);

/* A path is keys with dots between them, and must lead to something. */
const json_t *json_at(const json_t *json, const char *path);
double number_at(const json_t *json, const char *path);

#endif
