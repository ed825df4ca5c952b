#include "diagnose/diagnose.h"

#include "base/progress.h"
#include "diagnose/findings.h"

/* An estimate of an unmeasured state needs a long stretch to settle in. */
enum { MOST_ROWS = 1 << 16, STRETCH = 512, LONG_STRETCH = 4096 };

/* Adds a run to the excerpt's segments, and joins it to the last if they touch. */
static void add_run(phorl_log *excerpt, const phorl_segment *whole, phorl_segment run)
{
    phorl_segment *end = excerpt->segments + excerpt->segment_count;
    if (excerpt->segment_count > 0 && end[-1].first + end[-1].rows > run.first) {
        end[-1].rows += run.rows - 1;
        return;
    }
    *end = (phorl_segment){run.first, run.rows, whole->episode, false,
                           whole->start + run.first - whole->first};
    excerpt->segment_count++;
}

/* A copy of a short log, or of stretches from all over a long one. Rows keep their numbers; the
 * memory of the others is never touched, and so costs nothing. */
static phorl_status take_excerpt(const phorl_plant *plant, const phorl_log *log, phorl_arena *arena,
                                 phorl_log *excerpt, phorl_error *error)
{
    phorl_runs runs =
        phorl_cut_runs(log, log->segments, log->segment_count, 0,
                       plant->hidden_count ? LONG_STRETCH : STRETCH, MOST_ROWS, arena);
    *excerpt = (phorl_log){.width = log->width,
                           .rows = log->rows,
                           .values = PHORL_NEW_GRID(arena, double, log->rows, log->width),
                           .present = log->present,
                           .segments = PHORL_NEW(arena, phorl_segment, runs.count)};
    PHORL_CHECK_MEMORY(arena, error);
    const phorl_segment *whole = log->segments;
    for (const phorl_segment *run = runs.at; run < runs.at + runs.count; run++) {
        while (whole->first + whole->rows <= run->first)
            whole++;
        add_run(excerpt, whole, *run);
        memcpy(phorl_log_row(excerpt, run->first), phorl_log_row(log, run->first),
               run->rows * (size_t)log->width * sizeof(double));
    }
    return PHORL_OK;
}

static phorl_status report_skill(const phorl_fitting *fitting, const phorl_log *test,
                                 json_t *report)
{
    json_object_set_new(report, "scored_on", json_string(test ? "test" : "held_out"));
    if (!test)
        return phorl_report_skill(fitting, fitting->log, fitting->split.held,
                                  fitting->split.held_count, report);
    phorl_log excerpt;
    PHORL_TRY(take_excerpt(fitting->model->plant, test, fitting->arena, &excerpt, fitting->error));
    phorl_status status =
        phorl_model_complete(fitting->model, &excerpt, fitting->options->threads, fitting->error);
    if (status == PHORL_OK)
        status =
            phorl_report_skill(fitting, &excerpt, excerpt.segments, excerpt.segment_count, report);
    phorl_arena_free(&excerpt.arena);
    return status;
}

/* What the fit has found already. */
static void report_fit(const phorl_model *model, json_t *report)
{
    const phorl_laws *laws = &model->plant->laws;
    for (int law = 0; law < laws->count; law++)
        json_object_set_new(phorl_json_enter(report, "laws"), laws->at[law].name,
                            json_pack("{sb}", "contradicted",
                                      model->enforcement[law] != (int)laws->at[law].enforcement));
    json_object_set(report, "parameters", json_object_get(model->report, "parameters"));
    json_object_set_new(report, "notes", json_deep_copy(json_object_get(model->report, "notes")));
}

static phorl_status report_all(const phorl_fitting *fitting, const phorl_log *whole,
                               const phorl_log *test, json_t *report)
{
    PHORL_TRY(phorl_report_progress(fitting->options, "diagnosing", 0, fitting->error));
    PHORL_TRY(report_skill(fitting, test, report));
    PHORL_TRY(phorl_report_hints(fitting, report));
    PHORL_TRY(phorl_report_envelope(fitting, whole, report));
    PHORL_TRY(phorl_report_actions(fitting, whole, report));
    report_fit(fitting->model, report);
    phorl_recommend(fitting->model->plant, report);
    return PHORL_OK;
}

phorl_status phorl_diagnose_fitting(const phorl_fitting *fitting, const phorl_log *whole,
                                    const phorl_log *test, json_t *report)
{
    phorl_arena arena = {0};
    phorl_fitting borrowed = *fitting;
    borrowed.arena = &arena;
    phorl_status status = report_all(&borrowed, whole, test, report);
    phorl_arena_free(&arena);
    return status;
}

phorl_status phorl_diagnose_log(const phorl_plant *plant, const phorl_log *log,
                                const phorl_log *test, const phorl_options *options, json_t *report,
                                phorl_error *error)
{
    phorl_arena arena = {0};
    phorl_log excerpt;
    phorl_fitting fitting = {NULL, &excerpt, options, error, .arena = &arena};
    PHORL_TRY(phorl_model_create(plant, &fitting.model, error));
    /* Only the best fit is diagnosed, so one member stands for them all. */
    fitting.model->members = fitting.model->coefficient_sets = 1;
    phorl_status status = take_excerpt(plant, log, &arena, &excerpt, error);
    if (status == PHORL_OK)
        status = phorl_fit_begin(&fitting);
    if (status == PHORL_OK)
        status = report_all(&fitting, log, test, report);
    phorl_model_destroy(fitting.model);
    phorl_arena_free(&excerpt.arena);
    phorl_arena_free(&arena);
    return status;
}
