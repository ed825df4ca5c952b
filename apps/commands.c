#include "cli.h"

#include "run/run.h"

#include <string.h>
#include <sys/stat.h>

static phorl_status load_plant(session *s, const char *path)
{
    return phorl_plant_load(path, s->overrides.at, &s->plant, &s->error);
}

static phorl_status read_logs(session *s)
{
    int first = !starts_with_dataset(s);
    PHORL_TRY(phorl_log_read(s->plant, s->operands.at + first, s->operands.count - first,
                             &s->options, &s->log, &s->error));
    return s->tests.count > 0 ? phorl_log_read(s->plant, s->tests.at, s->tests.count, &s->options,
                                               &s->test, &s->error)
                              : PHORL_OK;
}

/* Makes the library's text the session's report, and frees the text. */
static const json_t *parse(session *s, char *text)
{
    s->report = text ? json_loads(text, 0, NULL) : NULL;
    phorl_text_free(text);
    return s->report;
}

static void show_diagnosed_fit(const json_t *fit)
{
    show_fit(fit);
    show_diagnosis_briefly(json_object_get(fit, "diagnosis"));
}

static void show_run(const json_t *summary)
{
    show_fit(json_object_get(summary, "fit"));
    show_diagnosis_briefly(json_object_get(summary, "diagnosis"));
    show_training(json_object_get(summary, "train"));
    show_verdict(summary);
}

static void show_judged_training(const json_t *train)
{
    show_training(train);
    show_verdict(train);
}

/* Copies the summary's verdict, and all that goes with it, into another report. */
static const json_t *with_verdict(json_t *report, const json_t *summary)
{
    static const char *const keys[] = {"verdict", "reasons", "gain", "evidence", "plant_test"};
    for (int i = 0; i < PHORL_COUNT(keys); i++)
        json_object_set(report, keys[i], json_object_get(summary, keys[i]));
    return report;
}

/* Shows the report, or prints it as JSON. NULL stands for one that memory could not hold. */
static phorl_status present(session *s, const json_t *report, void (*show)(const json_t *))
{
    clear_progress(&s->bar);
    if (s->json || !report)
        return print_json(s, report);
    show(report);
    return PHORL_OK;
}

/* Saves the run, and presents its summary's `part`, or all of it if that is NULL. */
static phorl_status finish_run(session *s, const char *folder, const char *part,
                               void (*show)(const json_t *))
{
    PHORL_TRY(phorl_run_save(s->run, folder, s->force && s->output, &s->error));
    const json_t *summary = parse(s, phorl_run_summary(s->run));
    if (part && strcmp(part, "fit") == 0)
        json_object_set(json_object_get(summary, part), "diagnosis",
                        json_object_get(summary, "diagnosis"));
    PHORL_TRY(
        present(s, part ? with_verdict(json_object_get(summary, part), summary) : summary, show));
    if (!s->json)
        printf("Saved in %s\n", folder);
    return PHORL_OK;
}

/* Everything that can be refused is, before any time is spent. */
static phorl_status fit(session *s, bool to_train)
{
    PHORL_TRY(load_plant(s, s->operands.at[0]));
    if (to_train)
        PHORL_TRY(phorl_check_trainable(s->plant, &s->error));
    PHORL_TRY(phorl_check_folder(s->output, s->force, &s->error));
    PHORL_TRY(read_logs(s));
    PHORL_TRY(open_checkpoint(s, s->output));
    return phorl_run_fit(s->plant, s->log, s->test, &s->options, &s->run, &s->error);
}

static phorl_status run_run(session *s)
{
    PHORL_TRY(fit(s, true));
    PHORL_TRY(phorl_run_train(s->run, &s->options, &s->error));
    if (!phorl_run_verdict(s->run))
        PHORL_TRY(phorl_run_judge(s->run, &s->options, &s->error));
    return finish_run(s, s->output, NULL, show_run);
}

static phorl_status run_fit(session *s)
{
    PHORL_TRY(fit(s, false));
    return finish_run(s, s->output, "fit", show_diagnosed_fit);
}

static phorl_status run_diagnose(session *s)
{
    char *summary = NULL;
    PHORL_TRY(load_plant(s, s->operands.at[0]));
    PHORL_TRY(read_logs(s));
    PHORL_TRY(phorl_diagnose(s->plant, s->log, s->test, &s->options, &summary, &s->error));
    return present(s, parse(s, summary), show_diagnosis);
}

static phorl_status run_train(session *s)
{
    PHORL_TRY(phorl_run_open(s->operands.at[0], s->overrides.at, NULL, &s->run, &s->error));
    PHORL_TRY(phorl_check_folder(s->operands.at[0], true, &s->error));
    PHORL_TRY(open_checkpoint(s, s->operands.at[0]));
    PHORL_TRY(phorl_run_train(s->run, &s->options, &s->error));
    return finish_run(s, s->operands.at[0], "train", show_judged_training);
}

/* A policy is judged once, so that asking again cannot change the answer. */
static phorl_status evaluate_from_log(session *s)
{
    PHORL_TRY(phorl_run_open(s->operands.at[0], s->overrides.at, NULL, &s->run, &s->error));
    if (!phorl_run_verdict(s->run)) {
        PHORL_TRY(phorl_run_judge(s->run, &s->options, &s->error));
        PHORL_TRY(phorl_run_save(s->run, s->operands.at[0], false, &s->error));
    }
    const json_t *summary = parse(s, phorl_run_summary(s->run));
    json_t *report = json_object();
    phorl_status status = present(s, summary ? with_verdict(report, summary) : NULL, show_verdict);
    json_decref(report);
    return status;
}

static phorl_status run_evaluate(session *s)
{
    if (!s->process)
        return evaluate_from_log(s);
    char *summary = NULL;
    PHORL_TRY(phorl_run_open(s->operands.at[0], NULL, NULL, &s->run, &s->error));
    PHORL_TRY(load_plant(s, s->process));
    PHORL_TRY(phorl_run_evaluate(s->run, s->plant, &s->options, &summary, &s->error));
    return present(s, parse(s, summary), show_evaluation);
}

static phorl_status check_output_file(session *s)
{
    struct stat existing;
    if (!s->force && stat(s->output, &existing) == 0 && existing.st_size > 0)
        return PHORL_REFUSE(&s->error, "%s exists; choose another name, or replace it with --force",
                            s->output);
    return PHORL_OK;
}

static phorl_status write_log(session *s)
{
    PHORL_TRY(phorl_log_write(s->plant, s->log, s->output, &s->options, &s->error));
    return present(s, parse(s, phorl_log_summary(s->log)), show_log);
}

static phorl_status run_import(session *s)
{
    PHORL_TRY(load_plant(s, s->operands.at[0]));
    PHORL_TRY(check_output_file(s));
    PHORL_TRY(read_logs(s));
    if (!s->shaped)
        return write_log(s);
    char *summary = NULL;
    PHORL_TRY(
        phorl_log_write_shaped(s->plant, s->log, s->output, &s->options, &summary, &s->error));
    return present(s, parse(s, summary), show_shaped_log);
}

static phorl_status run_collect(session *s)
{
    PHORL_TRY(load_plant(s, s->operands.at[0]));
    PHORL_TRY(check_output_file(s));
    PHORL_TRY(phorl_log_collect(s->plant, s->rows, &s->options, &s->log, &s->error));
    return write_log(s);
}

static void show_starter(const json_t *starter)
{
    fputs(json_string_value(json_object_get(starter, "plant")), stdout);
}

static phorl_status run_init(session *s)
{
    char *text = NULL;
    PHORL_TRY(
        phorl_plant_starter(s->operands.at[0], s->overrides.at, &s->options, &text, &s->error));
    s->report = json_pack("{ss}", "plant", text);
    phorl_text_free(text);
    return present(s, s->report, show_starter);
}

const command commands[] = {
    {"run", "[PLANT] LOG... -o RUN", "diagnose, fit a model, train a controller and judge it",
     "phorl run configs/coating.yaml datasets/coating.csv -o runs/coating", 2, true,
     TAKES_OUTPUT | TAKES_TEST | TAKES_ALGO | TAKES_RESUME, run_run},
    {"init", "LOG", "print a plant file to start from, with the log's columns",
     "phorl init datasets/coating.csv > plant.yaml", 1, false, 0, run_init},
    {"diagnose", "[PLANT] LOG...", "say what the physics explains, and what the log can teach",
     "phorl diagnose configs/coating.yaml datasets/coating.csv", 2, true, TAKES_TEST, run_diagnose},
    {"fit", "[PLANT] LOG... -o RUN", "fit the hybrid ensemble",
     "phorl fit configs/coating.yaml datasets/coating.csv -o runs/coating", 2, true,
     TAKES_OUTPUT | TAKES_TEST | TAKES_RESUME, run_fit},
    {"predict", "RUN LOG...", "print the model's predictions as CSV, a row for each row of the log",
     "phorl predict runs/coating datasets/coating.csv --horizon 10", 2, true, TAKES_HORIZON,
     run_predict},
    {"learned", "RUN [TERM]", "print a learned term as CSV, over the logged range of its arguments",
     "phorl learned runs/cstr k", 1, true, 0, run_learned},
    {"train", "RUN", "train a controller on a fitted model",
     "phorl train runs/coating --algo morel", 1, false, TAKES_ALGO | TAKES_RESUME, run_train},
    {"act", "RUN [--replay LOG...]",
     "answer CSV rows of measurements on standard input with rows of actions",
     "phorl act runs/coating < datasets/coating.csv", 1, false, TAKES_REPLAY, run_act},
    {"evaluate", "RUN [--process FILE]",
     "judge the controller from the log alone, or run it on a benchmark process",
     "phorl evaluate runs/coating --process configs/processes/coating.yaml", 1, false,
     TAKES_PROCESS, run_evaluate},
    {"import", "[PLANT] LOG... -o FILE.h5", "write a cleaned dataset in D4RL's layout",
     "phorl import configs/coating.yaml datasets/coating.csv -o coating.h5", 2, true,
     TAKES_OUTPUT | TAKES_SHAPED, run_import},
    {"collect", "PROCESS -o FILE", "log a benchmark process under its operator, as .csv or .h5",
     "phorl collect configs/processes/cstr.yaml -o cstr.csv --rows 4000", 1, false,
     TAKES_OUTPUT | TAKES_ROWS, run_collect},
    {0},
};
