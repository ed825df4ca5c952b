/* Writing a log: the plant file gives a dataset its rewards and terminals. */
#include "run/run.h"

#include "base/json.h"
#include "base/parallel.h"
#include "control/shaping.h"
#include "model/survey.h"
#include "plant/evaluator.h"

enum { ROWS_IN_A_TASK = 1 << 12 };

typedef struct worker {
    phorl_evaluator evaluator;
    phorl_binding binding;
    phorl_track track;
} worker;

enum { STOPS = 1, ENDS_BATCH = 2 };

typedef struct dataset {
    const phorl_plant *plant;
    int threads;
    phorl_model *model; /* the file's own physics, for estimating unmeasured states */
    const phorl_log *log;
    phorl_log *copy; /* with set points and estimates; NULL if the rewards need neither */
    phorl_arena arena;
    worker *workers;
    double *rewards;      /* [rows] NULL if the log has them */
    double *step_rewards; /* [rows] the same without a batch's final reward */
    uint8_t *trips;       /* [rows] and the ends of batches */
    size_t trip_count;
    double *shaped; /* [rows] NULL unless the rewards are shaped */
    json_t *report; /* with the audit of that */
} dataset;

static bool reads(const dataset *d, int column)
{
    const phorl_terms *terms = &d->plant->terms;
    for (int k = 0; k < terms->count && d->shaped; k++)
        if (terms->at[k].kind == PHORL_TERM_CALLBACK ||
            phorl_formula_reads(&terms->at[k].excess, column))
            return true;
    return phorl_formula_reads(&d->plant->task, column);
}

static bool reads_hidden_state(const dataset *d)
{
    for (int h = 0; h < d->plant->hidden_count; h++)
        if (reads(d, d->plant->hidden[h]))
            return true;
    return false;
}

/* A large log is not copied unless something must be added to it. */
static phorl_status complete_for_task(dataset *d, phorl_error *error)
{
    bool needs_copy = d->shaped || reads_hidden_state(d);
    PHORL_FOR_SPAN (column, d->plant->setpoints)
        needs_copy |= !d->log->present[column];
    PHORL_TRY(phorl_model_create(d->plant, &d->model, error));
    if (!needs_copy)
        return PHORL_OK;
    PHORL_TRY(phorl_log_copy(d->log, &d->copy, error));
    phorl_fill_setpoints(d->plant, d->copy);
    return reads_hidden_state(d) ? phorl_model_settle(d->model, d->copy, d->threads, error)
                                 : PHORL_OK;
}

static void evaluate_tile(const dataset *d, worker *own, phorl_places places)
{
    phorl_load_tile(&own->track, d->copy ? d->copy : d->log, places, 0, 1);
    const double *const *task =
        phorl_evaluate(&own->evaluator, &own->binding, phorl_track_at(&own->track, 0, 0),
                       phorl_track_at(&own->track, 1, 0));
    for (size_t lane = 0; lane < places.count; lane++) {
        size_t row = places.at[lane].row;
        bool ends = task[PHORL_TASK_END][lane] > 0;
        d->trips[row] = (task[PHORL_TASK_STOP][lane] > 0 ? STOPS : 0) | (ends ? ENDS_BATCH : 0);
        d->rewards[row] = task[ends ? PHORL_TASK_REWARD : PHORL_TASK_STEP_REWARD][lane];
        if (ends)
            d->step_rewards[row] = task[PHORL_TASK_STEP_REWARD][lane];
    }
}

static void evaluate_rows(void *context, size_t task, int index)
{
    const dataset *d = context;
    const phorl_log *log = d->log;
    phorl_place at[PHORL_TILE];
    phorl_places places = {0, at};
    size_t first = task * ROWS_IN_A_TASK, end = first + ROWS_IN_A_TASK;
    for (const phorl_segment *s = phorl_segment_at(log, first);
         s < log->segments + log->segment_count && s->first < end; s++)
        for (size_t row = PHORL_MAX(first, s->first); row < PHORL_MIN(end, s->first + s->rows - 1);
             row++) {
            at[places.count++] = (phorl_place){row, s->first, s->first + s->rows};
            if (places.count < PHORL_TILE)
                continue;
            evaluate_tile(d, &d->workers[index], places);
            places.count = 0;
        }
    if (places.count > 0)
        evaluate_tile(d, &d->workers[index], places);
}

/* A batch ends once. What its episode logs after that is kept as one that earns no final reward. */
static phorl_status settle_steps(dataset *d, phorl_error *error)
{
    const phorl_log *log = d->log;
    bool is_over = false;
    for (const phorl_segment *s = log->segments; s < log->segments + log->segment_count; s++) {
        is_over = is_over && s->episode == s[-1].episode;
        for (size_t row = s->first; row + 1 < s->first + s->rows; row++) {
            if (is_over && d->trips[row] & ENDS_BATCH) {
                d->trips[row] &= STOPS;
                d->rewards[row] = d->step_rewards[row];
            }
            if (d->plant->logged_reward)
                d->rewards[row] = phorl_log_row(log, row)[d->plant->reward];
            if (!isfinite(d->rewards[row]))
                return PHORL_REFUSE(error, "the reward is NaN or infinite at row %zu of the log",
                                    row + 1);
            d->trip_count += d->trips[row] != 0;
            is_over |= d->trips[row] != 0;
        }
    }
    return PHORL_OK;
}

static phorl_status apply_task(dataset *d, phorl_error *error)
{
    const phorl_plant *plant = d->plant;
    size_t rows = d->log->rows, tasks = rows / ROWS_IN_A_TASK + 1;
    int workers = phorl_worker_count(d->threads, tasks);
    d->workers = PHORL_NEW(&d->arena, worker, (size_t)workers);
    d->rewards = PHORL_NEW(&d->arena, double, rows);
    d->step_rewards = PHORL_NEW(&d->arena, double, plant->batch.steps ? rows : 0);
    d->trips = PHORL_NEW(&d->arena, uint8_t, rows);
    for (int i = 0; d->workers && i < workers; i++)
        d->workers[i] = (worker){phorl_evaluator_create(plant, &d->arena),
                                 phorl_binding_create(&plant->task, &d->arena),
                                 phorl_track_create(plant->width, plant->depth, 1, &d->arena)};
    PHORL_CHECK_MEMORY(&d->arena, error);
    phorl_prefer_huge_pages(d->rewards, rows * sizeof(double));
    for (int i = 0; i < workers; i++)
        phorl_evaluator_use(&d->workers[i].evaluator, d->model->coefficients);
    phorl_parallel_for(workers, tasks, evaluate_rows, d);
    return settle_steps(d, error);
}

/* Ends a segment at each trip. The pieces share that row, which is all the same to the writer. */
static phorl_status cut_at_trips(dataset *d, phorl_log *log, phorl_error *error)
{
    phorl_segment *pieces = PHORL_NEW(&d->arena, phorl_segment, log->segment_count + d->trip_count);
    PHORL_CHECK_MEMORY(&d->arena, error);
    size_t count = 0, episodes_added = 0;
    for (const phorl_segment *whole = log->segments; whole < log->segments + log->segment_count;
         whole++) {
        phorl_segment rest = *whole;
        rest.episode += episodes_added;
        for (size_t row = whole->first; row + 1 < whole->first + whole->rows; row++) {
            if (!d->trips[row])
                continue;
            size_t steps = row + 1 - rest.first;
            pieces[count++] =
                (phorl_segment){rest.first, steps + 1, rest.episode, true, rest.start};
            rest = (phorl_segment){row + 1, rest.rows - steps, rest.episode + 1, rest.terminal, 0};
            episodes_added++;
        }
        pieces[count++] = rest;
    }
    log->segments = pieces;
    log->segment_count = count;
    return PHORL_OK;
}

static phorl_status apply_shaping(dataset *d, phorl_error *error)
{
    const phorl_log *log = d->copy;
    int reward = d->plant->reward;
    phorl_tariff *tariffs = NULL;
    for (size_t row = 0; row < log->rows; row++)
        d->shaped[row] = NAN;
    for (const phorl_segment *s = log->segments; s < log->segments + log->segment_count; s++)
        for (size_t row = s->first; row + 1 < s->first + s->rows; row++) {
            double *logged = &phorl_log_row(log, row)[reward];
            d->shaped[row] = *logged = d->rewards ? d->rewards[row] : *logged;
        }
    log->present[reward] = true;
    PHORL_TRY(phorl_calibrate_tariffs(d->model, log, &d->arena, &tariffs, error));
    PHORL_TRY(phorl_shape_log(d->model, log, tariffs, d->shaped, d->report, &d->arena, error));
    for (size_t row = 0; row < log->rows; row++)
        if (!isnan(d->shaped[row]))
            phorl_log_row(log, row)[reward] = d->shaped[row];
    d->rewards = d->shaped;
    return PHORL_OK;
}

static phorl_status make_dataset(dataset *d, const phorl_log *log, phorl_error *error)
{
    /* A process's log has its true rewards and trips already. */
    bool rewarded = log->present[d->plant->reward] && !d->plant->logged_reward;
    d->log = log;
    if (!rewarded || d->shaped)
        PHORL_TRY(complete_for_task(d, error));
    if (!rewarded)
        PHORL_TRY(apply_task(d, error));
    return d->shaped ? apply_shaping(d, error) : PHORL_OK;
}

static bool is_csv(const char *path)
{
    const char *extension = strrchr(path, '.');
    return extension && strcasecmp(extension, ".csv") == 0;
}

static phorl_status write_dataset(dataset *d, const char *path, phorl_error *error)
{
    if (is_csv(path))
        return phorl_log_write_csv(&d->plant->schema, d->copy, path, error);
    phorl_log view = *d->log;
    if (d->trip_count > 0)
        PHORL_TRY(cut_at_trips(d, &view, error));
    return phorl_log_write_hdf5(&d->plant->schema, &view, d->rewards, path, d->threads, error);
}

static void free_dataset(dataset *d)
{
    json_decref(d->report);
    phorl_model_destroy(d->model);
    phorl_log_destroy(d->copy);
    phorl_arena_free(&d->arena);
}

phorl_status phorl_log_write(const phorl_plant *plant, const phorl_log *log, const char *path,
                             const phorl_options *options, phorl_error *error)
{
    PHORL_TRY(phorl_check_log(plant, log, error));
    if (is_csv(path))
        return phorl_log_write_csv(&plant->schema, log, path, error);
    dataset d = {.plant = plant, .threads = options ? options->threads : 0};
    phorl_status status = make_dataset(&d, log, error);
    if (status == PHORL_OK)
        status = write_dataset(&d, path, error);
    free_dataset(&d);
    return status;
}

static phorl_status shape_dataset(dataset *d, const phorl_log *log, const char *path,
                                  char **summary, phorl_error *error)
{
    if (summary)
        *summary = NULL;
    PHORL_CHECK_MEMORY(&d->arena, error);
    PHORL_TRY(phorl_check_log(d->plant, log, error));
    if (!d->plant->has_reward)
        return PHORL_REFUSE(error, "shaping needs a `reward` in the plant file");
    d->report = phorl_log_report(log);
    PHORL_TRY(make_dataset(d, log, error));
    if (path)
        PHORL_TRY(write_dataset(d, path, error));
    if (summary && !(*summary = phorl_json_text(d->report)))
        return PHORL_OUT_OF_MEMORY(error);
    return PHORL_OK;
}

phorl_status phorl_log_shape(const phorl_plant *plant, const phorl_log *log, double *rewards,
                             const phorl_options *options, char **summary, phorl_error *error)
{
    dataset d = {.plant = plant, .threads = options ? options->threads : 0};
    d.shaped = rewards;
    phorl_status status = shape_dataset(&d, log, NULL, summary, error);
    free_dataset(&d);
    return status;
}

phorl_status phorl_log_write_shaped(const phorl_plant *plant, const phorl_log *log,
                                    const char *path, const phorl_options *options, char **summary,
                                    phorl_error *error)
{
    dataset d = {.plant = plant, .threads = options ? options->threads : 0};
    d.shaped = PHORL_NEW(&d.arena, double, log->rows);
    phorl_status status = shape_dataset(&d, log, path, summary, error);
    free_dataset(&d);
    return status;
}
