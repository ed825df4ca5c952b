#include "run/run.h"

#include "assess/trial.h"
#include "base/json.h"
#include "diagnose/diagnose.h"
#include "model/predict.h"

static const phorl_options default_options = {0};

static phorl_status create_parts(phorl_run *run, const char *name, const char *const *overrides,
                                 const phorl_physics *physics, phorl_error *error)
{
    PHORL_CHECK_MEMORY(&run->arena, error);
    PHORL_TRY(phorl_plant_read(run->plant_text, name, overrides, &run->plant, error));
    if (physics)
        PHORL_TRY(phorl_plant_bind(run->plant, physics, error));
    return phorl_model_create(run->plant, &run->model, error);
}

phorl_status phorl_run_keep_if_ok(phorl_status status, phorl_run **run)
{
    if (status != PHORL_OK) {
        phorl_run_free(*run);
        *run = NULL;
    }
    return status;
}

phorl_status phorl_run_create(const char *plant_text, const char *name,
                              const char *const *overrides, const phorl_physics *physics,
                              phorl_run **run, phorl_error *error)
{
    phorl_arena arena = {0};
    if (!(*run = PHORL_NEW(&arena, phorl_run, 1)))
        return PHORL_OUT_OF_MEMORY(error);
    (*run)->arena = arena;
    (*run)->plant_text = phorl_arena_text(&(*run)->arena, "%s", plant_text);
    return phorl_run_keep_if_ok(create_parts(*run, name, overrides, physics, error), run);
}

uint64_t phorl_run_fingerprint(const phorl_run *run)
{
    return phorl_hash(phorl_model_fingerprint(run->model), run->plant_text,
                      strlen(run->plant_text));
}

void phorl_run_free(phorl_run *run)
{
    if (!run)
        return;
    phorl_policy_destroy(run->policy);
    phorl_model_destroy(run->model);
    phorl_log_destroy(run->log);
    phorl_plant_free(run->plant);
    phorl_arena_free(&run->arena);
}

/* A log with the estimates and set points that the model reads. `*copy` is NULL if the log will do
 * as it is. */
static phorl_status complete(const phorl_run *run, const phorl_log *log,
                             const phorl_options *options, phorl_log **copy, phorl_error *error)
{
    PHORL_TRY(phorl_check_log(run->plant, log, error));
    if (!phorl_model_estimates(run->model) && !run->plant->logged_reward)
        return PHORL_OK;
    PHORL_TRY(phorl_log_copy(log, copy, error));
    phorl_fill_setpoints(run->plant, *copy);
    return phorl_model_complete(run->model, *copy, options->threads, error);
}

static phorl_status score_test(const phorl_run *run, const phorl_log *test,
                               const phorl_options *options, phorl_error *error)
{
    phorl_log *copy = NULL;
    phorl_status status = complete(run, test, options, &copy, error);
    if (status == PHORL_OK)
        status = phorl_score(run->model, copy ? copy : test, test->segments, test->segment_count,
                             options, phorl_json_enter(run->model->report, "test"), error);
    phorl_log_destroy(copy);
    return status;
}

/* Messages should point into the user's file, and not into its resolved copy. */
static phorl_status keep_places(phorl_run *run, const phorl_plant *plant, phorl_error *error)
{
    for (int column = 0; column < plant->width; column++)
        if (plant->quantities[column].place)
            run->plant->quantities[column].place =
                phorl_arena_text(&run->arena, "%s", plant->quantities[column].place);
    for (int law = 0; law < plant->laws.count; law++)
        run->plant->laws.at[law].place =
            phorl_arena_text(&run->arena, "%s", plant->laws.at[law].place);
    PHORL_CHECK_MEMORY(&run->arena, error);
    return PHORL_OK;
}

/* A fixed count of epochs asks for the training and nothing else. */
static phorl_status fit_and_diagnose(const phorl_run *run, phorl_fitting *fitting,
                                     const phorl_log *test)
{
    PHORL_TRY(phorl_depend_on_run(run, fitting->options, fitting->error));
    PHORL_TRY(phorl_depend_on_log(run->log, fitting->options, fitting->error));
    PHORL_TRY(phorl_fit_begin(fitting));
    /* Physics in C shows only in what has been fitted to it. */
    PHORL_TRY(phorl_depend_on_run(run, fitting->options, fitting->error));
    if (fitting->model->plant->model.epochs == PHORL_AUTO)
        PHORL_TRY(phorl_diagnose_fitting(fitting, fitting->log, test,
                                         phorl_json_enter(fitting->model->report, "diagnosis")));
    return phorl_fit_finish(fitting);
}

static phorl_status check_logs(const phorl_plant *plant, const phorl_log *log,
                               const phorl_log *test, phorl_error *error)
{
    PHORL_TRY(phorl_check_log(plant, log, error));
    return test ? phorl_check_log(plant, test, error) : PHORL_OK;
}

/* Passes the status on, with the report as text if it is PHORL_OK. Releases the report. */
static phorl_status hand_over(phorl_status status, json_t *report, char **summary,
                              phorl_error *error)
{
    if (status == PHORL_OK && !(*summary = phorl_json_text(report)))
        status = PHORL_OUT_OF_MEMORY(error);
    json_decref(report);
    return status;
}

phorl_status phorl_diagnose(const phorl_plant *plant, const phorl_log *log, const phorl_log *test,
                            const phorl_options *options, char **summary, phorl_error *error)
{
    *summary = NULL;
    PHORL_TRY(check_logs(plant, log, test, error));
    json_t *report = json_pack("{ss so}", "name", plant->name, "log", phorl_log_report(log));
    return hand_over(
        phorl_diagnose_log(plant, log, test, options ? options : &default_options, report, error),
        report, summary, error);
}

static phorl_status fit(phorl_run *run, const phorl_plant *plant, const phorl_log *log,
                        const phorl_log *test, const phorl_options *options, phorl_error *error)
{
    PHORL_TRY(keep_places(run, plant, error));
    for (int term = 0; term < plant->terms.count; term++)
        run->plant->terms.at[term].callback = plant->terms.at[term].callback;
    PHORL_TRY(check_logs(plant, log, test, error));
    PHORL_TRY(phorl_log_copy(log, &run->log, error));
    phorl_fill_setpoints(plant, run->log);
    phorl_arena arena = {0};
    phorl_status status = fit_and_diagnose(
        run, &(phorl_fitting){run->model, run->log, options, error, .arena = &arena}, test);
    phorl_arena_free(&arena);
    PHORL_TRY(status);
    json_object_set_new(run->model->report, "seed", json_integer((json_int_t)options->seed));
    json_object_set_new(run->model->report, "log", phorl_log_report(log));
    return test ? score_test(run, test, options, error) : PHORL_OK;
}

phorl_status phorl_run_fit(const phorl_plant *plant, const phorl_log *log, const phorl_log *test,
                           const phorl_options *options, phorl_run **run, phorl_error *error)
{
    PHORL_TRY(phorl_run_create(plant->resolved, plant->name, NULL,
                               plant->callback.step ? &plant->callback : NULL, run, error));
    return phorl_run_keep_if_ok(
        fit(*run, plant, log, test, options ? options : &default_options, error), run);
}

phorl_status phorl_run_train(phorl_run *run, const phorl_options *options, phorl_error *error)
{
    options = options ? options : &default_options;
    if (!run->log)
        PHORL_TRY(phorl_run_load_log(run, &run->log, error));
    PHORL_TRY(phorl_depend_on_run(run, options, error));
    phorl_policy *policy = NULL;
    PHORL_TRY(phorl_choose_policy(run, options, &policy, error));
    json_object_set_new(policy->report, "seed", json_integer((json_int_t)options->seed));
    phorl_policy_destroy(run->policy);
    run->policy = policy;
    return PHORL_OK;
}

/* Gives each array that the prediction needs a place, and marks every row as not predicted. */
static phorl_status prepare(phorl_prediction *out, size_t count, phorl_arena *arena,
                            phorl_error *error)
{
    bool spread = out->sd || out->epistemic || out->aleatoric;
    double **arrays[] = {&out->mean, &out->epistemic, &out->aleatoric};
    for (int k = 0; k < (spread ? PHORL_COUNT(arrays) : 1); k++) {
        if (!*arrays[k] && !(*arrays[k] = PHORL_NEW(arena, double, count)))
            return PHORL_OUT_OF_MEMORY(error);
        for (size_t i = 0; i < count; i++)
            (*arrays[k])[i] = NAN;
    }
    return PHORL_OK;
}

phorl_status phorl_run_predict(const phorl_run *run, const phorl_log *log, int horizon, int warmup,
                               const phorl_options *options, const phorl_prediction *prediction,
                               phorl_error *error)
{
    if (horizon < 0 || warmup < 0)
        return PHORL_REFUSE(error, "the horizon and the warm-up cannot be negative");
    options = options ? options : &default_options;
    phorl_arena arena = {0};
    phorl_log *copy = NULL;
    phorl_prediction out = *prediction;
    size_t count = log->rows * (size_t)run->plant->states.count;
    phorl_status status = complete(run, log, options, &copy, error);
    if (status == PHORL_OK)
        status = prepare(&out, count, &arena, error);
    phorl_forecast_request request = {copy ? copy : log, log->segments, log->segment_count,
                                      .horizon = horizon, .warmup = warmup};
    if (status == PHORL_OK)
        status = phorl_predict(run->model, &request, options, &out, error);
    for (size_t i = 0; i < count && out.sd && status == PHORL_OK; i++)
        out.sd[i] = sqrt(out.epistemic[i] * out.epistemic[i] + out.aleatoric[i] * out.aleatoric[i]);
    phorl_log_destroy(copy);
    phorl_arena_free(&arena);
    return status;
}

static phorl_status find_learned(const phorl_plant *plant, const char *name, int *term,
                                 phorl_error *error)
{
    for (*term = 0; *term < plant->learned_count; ++*term)
        if (name ? strcmp(name, plant->learned[*term].name) == 0 : plant->learned_count == 1)
            return PHORL_OK;
    if (plant->learned_count == 0)
        return PHORL_REFUSE(error, "the plant has no learned term");
    return PHORL_REFUSE(error, "name one of the plant's learned terms, such as '%s'",
                        plant->learned->name);
}

phorl_status phorl_run_tabulate(const phorl_run *run, const char *name, char **table,
                                phorl_error *error)
{
    int term = 0;
    phorl_log *log = run->log;
    *table = NULL;
    PHORL_TRY(find_learned(run->plant, name, &term, error));
    PHORL_TRY(log ? PHORL_OK : phorl_run_load_log(run, &log, error));
    phorl_arena arena = {0};
    json_t *columns = json_object();
    phorl_status status = phorl_tabulate(run->model, log, term, columns, &arena, error);
    phorl_arena_free(&arena);
    if (log != run->log)
        phorl_log_destroy(log);
    return hand_over(status, columns, table, error);
}

static phorl_status check_trained(const phorl_run *run, phorl_error *error)
{
    return run->policy
               ? PHORL_OK
               : PHORL_REFUSE(error, "the run has a model but no controller; train one first");
}

phorl_status phorl_run_judge(phorl_run *run, const phorl_options *options, phorl_error *error)
{
    PHORL_TRY(check_trained(run, error));
    if (!run->log)
        PHORL_TRY(phorl_run_load_log(run, &run->log, error));
    options = options ? options : &default_options;
    PHORL_TRY(phorl_depend_on_run(run, options, error));
    json_t *judgement = json_object();
    phorl_status status = phorl_judge_policy(run, options, judgement, error);
    if (status == PHORL_OK)
        json_object_set(run->policy->report, "judgement", judgement);
    json_decref(judgement);
    return status;
}

const char *phorl_run_verdict(const phorl_run *run)
{
    return json_string_value(json_object_get(phorl_run_judgement(run), "verdict"));
}

phorl_status phorl_run_evaluate(const phorl_run *run, const phorl_plant *process,
                                const phorl_options *options, char **summary, phorl_error *error)
{
    *summary = NULL;
    PHORL_TRY(check_trained(run, error));
    json_t *report = json_object();
    phorl_status status = phorl_assess_closed_loop(
        run->model, run->policy, process, options ? options : &default_options, report, error);
    return hand_over(status, report, summary, error);
}

phorl_status phorl_controller_create(const phorl_run *run, phorl_controller **controller,
                                     phorl_error *error)
{
    *controller = NULL;
    PHORL_TRY(check_trained(run, error));
    return phorl_controller_open(run->model, run->policy, controller, error);
}

phorl_status phorl_run_bind_term(phorl_run *run, const char *name,
                                 const phorl_term_callback *callback, phorl_error *error)
{
    return phorl_plant_bind_term(run->plant, name, callback, error);
}

const phorl_plant *phorl_run_plant(const phorl_run *run)
{
    return run->plant;
}

/* The training curves have files of their own. */
static json_t *without_curve(const json_t *report)
{
    json_t *copy = json_deep_copy(report);
    json_object_del(copy, "curve");
    return copy;
}

char *phorl_run_summary(const phorl_run *run)
{
    json_t *summary = json_pack("{ss ss so so*}", "name", run->plant->name, "version",
                                phorl_version(), "fit", without_curve(run->model->report), "train",
                                run->policy ? without_curve(run->policy->report) : NULL);
    json_t *fitted = json_object_get(summary, "fit");
    json_object_set(summary, "diagnosis", json_object_get(fitted, "diagnosis"));
    json_object_del(fitted, "diagnosis");
    json_object_update(summary, json_object_get(json_object_get(summary, "train"), "judgement"));
    json_object_del(json_object_get(summary, "train"), "judgement");
    size_t test_lines = json_array_size(json_object_get(summary, "plant_test"));
    if (json_object_get(summary, "plant_test"))
        json_object_set_new(summary, "plant_test",
                            json_pack("{sI ss*}", "rows",
                                      (json_int_t)(test_lines - (test_lines > 0)), "file",
                                      test_lines ? "plant_test.csv" : NULL));
    char *text = phorl_json_text(summary);
    json_decref(summary);
    return text;
}

void phorl_text_free(char *text)
{
    free(text);
}
