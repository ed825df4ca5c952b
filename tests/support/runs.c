#include "runs.h"

#define MIXER_VARIABLES                                                                            \
    "name: mixer\n"                                                                                \
    "sample_time: 2 s\n"                                                                           \
    "actions:\n"                                                                                   \
    "  u: {range: [-2, 2], max_change: 0.8}\n"                                                     \
    "  v: {range: [0, 1], fallback: 0.25}\n"                                                       \
    "inputs: [q]\n"                                                                                \
    "setpoints: {goal: {range: [-0.5, 0.5]}}\n"                                                    \
    "limits: {headroom: x + 0.2 * v <= 0.9}\n"                                                     \
    "stop: x > 1.6\n"

const char mixer_process[] = MIXER_VARIABLES MIXER_REWARD
    "states: [x, y, w]\n"
    "equations:\n"
    "  d(w): (u[-1] - w) / 4\n"
    "  d(x): 0.2 * (w - x) - 0.1 * tanh(2 * x) + 0.1 * q\n"
    "  next(y): 0.7 * y + 0.3 * v + 0.1 * sin(x[-1])\n"
    "process:\n"
    "  steps: 60\n"
    "  start: {x: {normal: [0, 0.3]}, y: {uniform: [0.2, 0.8]}, w: x}\n"
    "  signals: {q: {normal: [0, 0.5], hold: 7}, goal: {uniform: [-0.5, 0.5], hold: 20}}\n"
    "  noise: {x: {process: 0.01}, y: {process: 0.02}}\n"
    "  operator: {u: {move: goal - x, dither: 0.7}, v: {move: 0.5, dither: 0.2}}\n";

const char mixer_without_reward[] =
    MIXER_VARIABLES "states: {x: {}, y: {}, w: {measured: false, initial: x}}\n"
                    "parameters: {lag: {value: 3, fit: [1, 9]}}\n"
                    "learned: {loss: {of: [x]}}\n"
                    "equations:\n"
                    "  d(w): (u[-1] - w) / lag\n"
                    "  d(x): 0.2 * (w - x) - loss + 0.1 * q\n"
                    "  next(y): 0.6 * y + 0.3 * v + 0.1 * x[-1]\n";

#define RELEASE(type)                                                                              \
    static void release_##type(void *object)                                                       \
    {                                                                                              \
        phorl_##type##_free(object);                                                               \
    }
RELEASE(plant)
RELEASE(log)
RELEASE(run)
RELEASE(controller)
RELEASE(text)

static void release_json(void *json)
{
    json_decref(json);
}

phorl_plant *plant_from(const char *text, const char *const *settings)
{
    phorl_plant *plant = NULL;
    ASSERT_OK(phorl_plant_parse(text, settings, &plant, &test_error));
    free_later(release_plant, plant);
    return plant;
}

phorl_log *collected(const phorl_plant *process, size_t rows, uint64_t seed)
{
    phorl_log *log = NULL;
    ASSERT_OK(phorl_log_collect(process, rows, &(phorl_options){.seed = seed}, &log, &test_error));
    free_later(release_log, log);
    return log;
}

const char *csv_from(const char *process, size_t rows, uint64_t seed)
{
    static int count;
    const char *path = scratch_path(TEXT("log%d.csv", ++count));
    const phorl_plant *plant = plant_from(process, NULL);
    ASSERT_OK(phorl_log_write(plant, collected(plant, rows, seed), path, NULL, &test_error));
    return path;
}

phorl_log *log_from(const phorl_plant *plant, const char *path)
{
    phorl_log *log = NULL;
    ASSERT_OK(phorl_log_read(plant, &path, 1, NULL, &log, &test_error));
    free_later(release_log, log);
    return log;
}

/* One thread, since suites run side by side. */
static const phorl_options alone = {.threads = 1};

phorl_run *fitted(const phorl_plant *plant, const phorl_log *log)
{
    phorl_run *run = NULL;
    ASSERT_OK(phorl_run_fit(plant, log, NULL, &alone, &run, &test_error));
    free_later(release_run, run);
    return run;
}

phorl_run *fitted_to(const char *plant, const char *const *settings, const char *log_path)
{
    const phorl_plant *parsed = plant_from(plant, settings);
    return fitted(parsed, log_from(parsed, log_path));
}

phorl_run *trained(phorl_run *run)
{
    ASSERT_OK(phorl_run_train(run, &alone, &test_error));
    return run;
}

phorl_run *opened(const char *folder, const phorl_physics *physics)
{
    phorl_run *run = NULL;
    ASSERT_OK(phorl_run_open(folder, NULL, physics, &run, &test_error));
    free_later(release_run, run);
    return run;
}

phorl_controller *controller_of(const phorl_run *run)
{
    phorl_controller *controller = NULL;
    ASSERT_OK(phorl_controller_create(run, &controller, &test_error));
    free_later(release_controller, controller);
    return controller;
}

phorl_prediction predicted(const phorl_run *run, const phorl_log *log, int horizon, int warmup)
{
    size_t count =
        phorl_log_rows(log) * (size_t)phorl_plant_count(phorl_run_plant(run), PHORL_STATES);
    double *all = PHORL_NEW(&test_arena, double, 4 * count);
    phorl_prediction prediction = {all, all + count, all + 2 * count, all + 3 * count};
    ASSERT_OK(phorl_run_predict(run, log, horizon, warmup, &alone, &prediction, &test_error));
    return prediction;
}

const json_t *json_from(const char *text)
{
    json_t *json = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    ck_assert_msg(json_is_object(json), "not one JSON object: %.300s", text);
    free_later(release_json, json);
    return json;
}

const json_t *summary_of(const phorl_run *run)
{
    char *text = phorl_run_summary(run);
    free_later(release_text, text);
    return json_from(text);
}

const json_t *json_at(const json_t *json, const char *path)
{
    char *rest = phorl_arena_text(&test_arena, "%s", path);
    while (rest)
        json = json_object_get(json, strsep(&rest, "."));
    ck_assert_msg(json, "there is no %s", path);
    return json;
}

double number_at(const json_t *json, const char *path)
{
    ck_assert_msg(json_is_number(json_at(json, path)), "%s is not a number", path);
    return json_number_value(json_at(json, path));
}
