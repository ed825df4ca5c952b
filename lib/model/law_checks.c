/* The laws against the log, before training; and against the model, after it. */
#include "model/fitting.h"

#include "base/json.h"
#include "base/parallel.h"
#include "model/collocation.h"

enum { LOGGED_ROWS = 16384, BLOCKS = 16, FRESH_TILES = 32 };

/* What the log says of one part of a law. */
typedef struct evidence {
    phorl_tally blocks[BLOCKS]; /* of the residual, in time order */
    double rows, far;           /* and those that break it by more than noise can */
} evidence;

static void warn(const phorl_fitting *fitting, json_t *sentence)
{
    if (sentence && fitting->options->notice)
        fitting->options->notice(fitting->options->context, json_string_value(sentence));
    json_array_append_new(json_object_get(fitting->model->report, "notes"), sentence);
}

/* Each state's unit is three times its one-step error, which includes the noise of both rows. */
static double noise_of(const phorl_projector *p, const double *const *gradients, int part, int lane)
{
    double squares = 0;
    for (int state = 0; state < p->qp.size; state++)
        squares += pow(gradients[part * p->qp.size + state][lane] * p->units[state], 2);
    return sqrt(squares) * PHORL_REMAINDER_SIZE;
}

static void weigh_tile(phorl_examiner *e, int lanes, int block, evidence *parts)
{
    const phorl_laws *laws = &e->forecaster.model->plant->laws;
    phorl_projector *p = &e->forecaster.projector;
    phorl_evaluator *evaluator = &e->forecaster.viewpoints->stepper.evaluator;
    const double *now = phorl_track_at(&e->track, 0, 0), *next = phorl_track_at(&e->track, 1, 0);
    const double *const *residuals = phorl_evaluate(evaluator, &p->plain, now, next);
    const double *const *gradients = phorl_evaluate(evaluator, &p->gradients, now, next);
    for (int part = 0; part < laws->part_count; part++)
        for (int lane = 0; lane < lanes; lane++) {
            double noise = noise_of(p, gradients, part, lane),
                   residual = residuals[part][lane] / noise;
            if (!isfinite(residual))
                continue;
            phorl_tally_add(&parts[part].blocks[block], residual);
            parts[part].rows++;
            parts[part].far += phorl_violation(laws, part, residual) > 5;
        }
}

/* Either many rows break it by far, or it is broken a little all the time. */
static bool contradicts(const phorl_laws *laws, int part, const evidence *found)
{
    phorl_tally means = {0};
    for (int block = 0; block < BLOCKS; block++)
        if (found->blocks[block].count > 0)
            phorl_tally_add(&means, found->blocks[block].mean);
    double bias = phorl_violation(laws, part, means.mean);
    return found->far > 2 + 0.02 * found->rows ||
           (means.count >= 4 && bias > 0.05 &&
            bias > 7 * phorl_tally_sd(&means) / sqrt(means.count));
}

static bool reads_at(const phorl_formula *formula, phorl_reference wanted, int *other_shift)
{
    for (int i = 0; i < formula->inputs.count; i++) {
        phorl_reference input = formula->inputs.at[i];
        if (input.variable == wanted.variable && PHORL_MIN(input.shift, 0) == wanted.shift)
            return true;
        *other_shift = input.variable == wanted.variable ? PHORL_MIN(input.shift, 0) : *other_shift;
    }
    return false;
}

static void check_slope(const phorl_fitting *fitting, const phorl_law *law)
{
    const phorl_model *model = fitting->model;
    const phorl_plant *plant = model->plant;
    phorl_reference by = plant->laws.directions[law->direction];
    const char *name = plant->quantities[by.variable].name;
    bool state = by.variable < plant->states.count;
    int other = 1, seen = state ? model->history.states : model->history.moves;
    if (reads_at(&plant->rates, by, &other) || reads_at(&plant->update, by, &other) ||
        (by.shift == 0 && (state || plant->callback.step)))
        return;
    if (other <= 0)
        warn(fitting, json_sprintf("%sthe slope in the law '%s' is zero by construction in the "
                                   "physics, which uses %s[%d] and not %s[%d]",
                                   law->place, law->name, name, other, name, by.shift));
    else if (-by.shift > seen)
        warn(fitting, json_sprintf("%sthe slope in the law '%s' is zero by construction: the model "
                                   "does not look back to %s[%d]",
                                   law->place, law->name, name, by.shift));
}

phorl_status phorl_check_laws(const phorl_fitting *fitting)
{
    const phorl_model *model = fitting->model;
    const phorl_laws *laws = &model->plant->laws;
    if (laws->count == 0)
        return PHORL_OK;
    const phorl_log *log = fitting->log;
    phorl_runs runs = phorl_cut_runs(log, log->segments, log->segment_count, model->plant->depth,
                                     256, LOGGED_ROWS, fitting->arena);
    phorl_collocation points = {
        model, log, fitting->profiles,
        phorl_list_places(log, runs.at, runs.count, 0, SIZE_MAX, fitting->arena), 0};
    phorl_examiner examiner = phorl_examiner_create(&points, fitting->arena);
    evidence *parts = PHORL_NEW(fitting->arena, evidence, laws->part_count);
    PHORL_CHECK_MEMORY(fitting->arena, fitting->error);
    size_t tiles = phorl_tile_count(points.places.count);
    for (size_t tile = 0; tile < tiles; tile++)
        weigh_tile(&examiner, phorl_load_tile(&examiner.track, log, points.places, tile, 1),
                   (int)(tile * BLOCKS / tiles), parts);
    for (int index = 0; index < laws->count; index++) {
        const phorl_law *law = &laws->at[index];
        bool contradicted = false;
        PHORL_FOR_SPAN (part, law->parts)
            contradicted |= contradicts(laws, part, &parts[part]);
        if (law->direction >= 0)
            check_slope(fitting, law);
        if (!contradicted)
            continue;
        model->enforcement[index] = PHORL_UNENFORCED;
        warn(fitting, json_sprintf("%sthe log contradicts the law '%s' beyond its noise, so it is "
                                   "not enforced; correct it, or give it a tolerance",
                                   law->place, law->name));
    }
    return PHORL_OK;
}

/* The violations of one law, over every member. */
typedef struct audit {
    phorl_tally violations;
    double broken;
} audit;

typedef struct inspection {
    phorl_collocation points;
    phorl_examiner *examiners; /* [workers] */
    audit *audits;             /* [2 * members][laws]: inside the data, then outside */
} inspection;

/* A violation counts as one if it is more than rounding of the law's usual size. */
static void inspect_tile(const phorl_laws *laws, const double *const *residuals, audit *audits)
{
    for (int law = 0; law < laws->count; law++) {
        double size = 0;
        PHORL_FOR_SPAN (part, laws->at[law].parts)
            for (int lane = 0; lane < PHORL_TILE; lane++)
                size +=
                    isfinite(residuals[part][lane]) ? fabs(residuals[part][lane]) / PHORL_TILE : 0;
        for (int lane = 0; lane < PHORL_TILE; lane++) {
            double worst = NAN;
            PHORL_FOR_SPAN (part, laws->at[law].parts)
                worst = fmax(worst, phorl_violation(laws, part, residuals[part][lane]));
            if (isfinite(worst))
                phorl_tally_add(&audits[law].violations, worst);
            audits[law].broken += isfinite(worst) && worst > 1e-9 + 1e-4 * size;
        }
    }
}

static void inspect(void *context, size_t task, int worker)
{
    const inspection *job = context;
    const phorl_model *model = job->points.model;
    phorl_examiner *examiner = &job->examiners[worker];
    bool outside = task >= (size_t)model->members;
    for (size_t tile = 0; tile < (outside ? FRESH_TILES : FRESH_TILES / 4); tile++) {
        for (int lane = 0; lane < PHORL_TILE; lane++)
            phorl_collocation_load(&job->points,
                                   (task * FRESH_TILES + tile) * PHORL_TILE + (size_t)lane, outside,
                                   &examiner->track, lane);
        inspect_tile(&model->plant->laws, phorl_examine(examiner, (int)task % model->members),
                     job->audits + task * (size_t)model->plant->laws.count);
    }
}

static json_t *summarise(const phorl_model *model, const audit *first)
{
    double count = 0, sum = 0, worst = 0, broken = 0;
    for (int member = 0; member < model->members; member++, first += model->plant->laws.count) {
        count += first->violations.count;
        sum += first->violations.count * first->violations.mean;
        worst = fmax(worst, first->violations.high);
        broken += first->broken;
    }
    return json_pack("{sososo}", "mean", phorl_json_number(sum / count), "worst",
                     phorl_json_number(worst), "share", phorl_json_number(broken / count));
}

phorl_status phorl_audit_laws(const phorl_fitting *fitting)
{
    const phorl_model *model = fitting->model;
    const phorl_laws *laws = &model->plant->laws;
    if (laws->count == 0)
        return PHORL_OK;
    phorl_arena *arena = fitting->arena;
    int tasks = 2 * model->members,
        workers = phorl_worker_count(fitting->options->threads, (size_t)tasks);
    inspection job = {
        {model, fitting->log, fitting->profiles,
         phorl_list_places(fitting->log, fitting->split.held, fitting->split.held_count,
                           model->depth, LOGGED_ROWS, arena),
         phorl_random_stream(model->seed, "fresh points", 0).state},
        PHORL_NEW(arena, phorl_examiner, workers),
        PHORL_NEW_GRID(arena, audit, tasks, laws->count)};
    for (int worker = 0; worker < workers && !arena->failed; worker++)
        job.examiners[worker] = phorl_examiner_create(&job.points, arena);
    PHORL_CHECK_MEMORY(arena, fitting->error);
    phorl_parallel_for(workers, (size_t)tasks, inspect, &job);
    for (int law = 0; law < laws->count; law++)
        json_object_update_new(
            phorl_json_enter(phorl_json_enter(model->report, "laws"), laws->at[law].name),
            json_pack("{sssoso}", "enforce", phorl_enforcement_names[model->enforcement[law]],
                      "inside", summarise(model, job.audits + law), "outside",
                      summarise(model, job.audits + model->members * laws->count + law)));
    return PHORL_OK;
}
