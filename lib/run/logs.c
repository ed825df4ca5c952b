/* The public face of logs: a plant says how they are read, and gives a dataset its rewards. */
#include "run/run.h"

#include "base/json.h"
#include "base/text.h"
#include "control/shaping.h"
#include "model/survey.h"
#include "plant/evaluator.h"

phorl_status phorl_check_log(const phorl_plant *plant, const phorl_log *log, phorl_error *error)
{
    bool fits = log->width == plant->width;
    for (int column = 0; column < plant->width && fits; column++)
        fits = log->present[column] || !phorl_column_must_be_logged(&plant->schema.columns[column]);
    return fits ? PHORL_OK
                : PHORL_REFUSE(error, "the log was not read for the plant '%s'", plant->name);
}

static int threads_of(const phorl_options *options)
{
    return options ? options->threads : 0;
}

phorl_status phorl_log_read(const phorl_plant *plant, const char *const *paths, int count,
                            const phorl_options *options, phorl_log **log, phorl_error *error)
{
    return phorl_log_read_files(&plant->schema, paths, count, threads_of(options), log, error);
}

static phorl_status place_column(const phorl_plant *plant, const char *name, const double *values,
                                 const double **columns, phorl_error *error)
{
    phorl_suggestion suggestion = {.wrong = name};
    int column = phorl_plant_find(plant, name);
    column = column < 0 && strcmp(name, "episode") == 0 ? plant->width : column;
    if (column >= 0 && !columns[column]) {
        columns[column] = values;
        return PHORL_OK;
    }
    for (int other = 0; other < plant->elapsed; other++)
        phorl_suggestion_offer(&suggestion, plant->quantities[other].name);
    return column >= 0 ? PHORL_REFUSE(error, "the column '%s' is given twice", name)
                       : PHORL_REFUSE(error, "the plant has no variable '%s'%s", name,
                                      phorl_suggestion_hint(&suggestion));
}

phorl_status phorl_log_create(const phorl_plant *plant, const char *const *names,
                              const double *const *columns, int count, size_t rows, phorl_log **log,
                              phorl_error *error)
{
    /* The episodes follow the plant's columns. */
    const double *placed[PHORL_MAX_VARIABLES + 1] = {0};
    *log = NULL;
    for (int i = 0; i < count; i++)
        PHORL_TRY(place_column(plant, names[i], columns[i], placed, error));
    for (int column = 0; column < plant->width; column++)
        if (!phorl_column_is_read(&plant->schema.columns[column]))
            placed[column] = NULL;
    return phorl_log_from_columns(&plant->schema, placed, placed[plant->width], rows, log, error);
}

void phorl_fill_setpoints(const phorl_plant *plant, phorl_log *log)
{
    PHORL_FOR_SPAN (column, plant->setpoints)
        for (size_t row = 0; row < log->rows && !log->present[column]; row++)
            phorl_log_row(log, row)[column] =
                (plant->quantities[column].low + plant->quantities[column].high) / 2;
}

/* A dataset's rewards and terminals, worked out from the plant file. */
typedef struct dataset {
    const phorl_plant *plant;
    int threads;
    phorl_model *model; /* the file's own physics, for estimating unmeasured states */
    phorl_log *log;
    phorl_arena arena;
    size_t segment; /* of the row that is being worked out */
    bool is_over;   /* its batch has ended already */
    bool *trips;    /* [rows] and the ends of batches */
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

static phorl_status estimate_for_task(dataset *d, phorl_error *error)
{
    const phorl_plant *plant = d->plant;
    PHORL_TRY(phorl_model_create(plant, &d->model, error));
    for (int h = 0; h < plant->hidden_count; h++)
        if (reads(d, plant->hidden[h]))
            return phorl_model_settle(d->model, d->log, d->threads, error);
    return PHORL_OK;
}

/* A batch ends once. What its episode logs after that is kept as one that earns no final reward. */
static double settle_step(dataset *d, const double *const *task, int lane, size_t row)
{
    const phorl_segment *segments = d->log->segments;
    for (; row >= segments[d->segment].first + segments[d->segment].rows; d->segment++)
        d->is_over &= segments[d->segment + 1].episode == segments[d->segment].episode;
    bool ends = task[PHORL_TASK_END][lane] > 0 && !d->is_over;
    d->trip_count += d->trips[row] = task[PHORL_TASK_STOP][lane] > 0 || ends;
    d->is_over |= d->trips[row];
    return task[ends ? PHORL_TASK_REWARD : PHORL_TASK_STEP_REWARD][lane];
}

static phorl_status apply_task(dataset *d, phorl_error *error)
{
    const phorl_plant *plant = d->plant;
    phorl_places places =
        phorl_list_places(d->log, d->log->segments, d->log->segment_count, 0, SIZE_MAX, &d->arena);
    phorl_evaluator evaluator = phorl_evaluator_create(plant, &d->arena);
    phorl_binding binding = phorl_binding_create(&plant->task, &d->arena);
    phorl_track track = phorl_track_create(plant->width, plant->depth, 1, &d->arena);
    d->trips = PHORL_NEW(&d->arena, bool, d->log->rows);
    PHORL_CHECK_MEMORY(&d->arena, error);
    phorl_evaluator_use(&evaluator, d->model->coefficients);
    for (size_t tile = 0; tile < phorl_tile_count(places.count); tile++) {
        int lanes = phorl_load_tile(&track, d->log, places, tile, 1);
        const double *const *task = phorl_evaluate(
            &evaluator, &binding, phorl_track_at(&track, 0, 0), phorl_track_at(&track, 1, 0));
        for (int lane = 0; lane < lanes; lane++) {
            size_t row = places.at[tile * PHORL_TILE + (size_t)lane].row;
            double earned = settle_step(d, task, lane, row);
            double *reward = &phorl_log_row(d->log, row)[plant->reward];
            *reward = plant->logged_reward ? *reward : earned;
            if (!isfinite(*reward))
                return PHORL_REFUSE(error, "the reward is NaN or infinite at row %zu of the log",
                                    row + 1);
        }
    }
    d->log->present[plant->reward] = true;
    return PHORL_OK;
}

/* Ends a segment at each trip. The pieces share that row, which is all the same to the writer. */
static phorl_status cut_at_trips(dataset *d, phorl_error *error)
{
    phorl_log *log = d->log;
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
    const phorl_log *log = d->log;
    phorl_tariff *tariffs = NULL;
    for (size_t row = 0; row < log->rows; row++)
        d->shaped[row] = NAN;
    for (const phorl_segment *s = log->segments; s < log->segments + log->segment_count; s++)
        for (size_t row = s->first; row + 1 < s->first + s->rows; row++)
            d->shaped[row] = phorl_log_row(log, row)[d->plant->reward];
    PHORL_TRY(phorl_calibrate_tariffs(d->model, log, &d->arena, &tariffs, error));
    PHORL_TRY(phorl_shape_log(d->model, log, tariffs, d->shaped, d->report, &d->arena, error));
    for (size_t row = 0; row < log->rows; row++)
        if (!isnan(d->shaped[row]))
            phorl_log_row(log, row)[d->plant->reward] = d->shaped[row];
    return PHORL_OK;
}

static phorl_status make_dataset(dataset *d, const phorl_log *log, phorl_error *error)
{
    /* A process's log has its true rewards and trips already. */
    bool rewarded = log->present[d->plant->reward] && !d->plant->logged_reward;
    PHORL_TRY(phorl_log_copy(log, &d->log, error));
    phorl_fill_setpoints(d->plant, d->log);
    if (!rewarded || d->shaped)
        PHORL_TRY(estimate_for_task(d, error));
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
        return phorl_log_write_csv(&d->plant->schema, d->log, path, error);
    if (d->trips)
        PHORL_TRY(cut_at_trips(d, error));
    return phorl_log_write_hdf5(&d->plant->schema, d->log, path, d->threads, error);
}

static void free_dataset(dataset *d)
{
    json_decref(d->report);
    phorl_model_destroy(d->model);
    phorl_log_destroy(d->log);
    phorl_arena_free(&d->arena);
}

phorl_status phorl_log_write(const phorl_plant *plant, const phorl_log *log, const char *path,
                             const phorl_options *options, phorl_error *error)
{
    PHORL_TRY(phorl_check_log(plant, log, error));
    if (is_csv(path))
        return phorl_log_write_csv(&plant->schema, log, path, error);
    dataset d = {.plant = plant, .threads = threads_of(options)};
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
    dataset d = {.plant = plant, .threads = threads_of(options)};
    d.shaped = rewards;
    phorl_status status = shape_dataset(&d, log, NULL, summary, error);
    free_dataset(&d);
    return status;
}

phorl_status phorl_log_write_shaped(const phorl_plant *plant, const phorl_log *log,
                                    const char *path, const phorl_options *options, char **summary,
                                    phorl_error *error)
{
    dataset d = {.plant = plant, .threads = threads_of(options)};
    d.shaped = PHORL_NEW(&d.arena, double, log->rows);
    phorl_status status = shape_dataset(&d, log, path, summary, error);
    free_dataset(&d);
    return status;
}

size_t phorl_log_rows(const phorl_log *log)
{
    return log->rows;
}

json_t *phorl_log_report(const phorl_log *log)
{
    if (log->account)
        return json_deep_copy(log->account);
    size_t episodes = log->segment_count ? log->segments[log->segment_count - 1].episode + 1 : 0;
    return json_pack("{sI sI sI s[]}", "rows", (json_int_t)log->rows, "transitions",
                     (json_int_t)phorl_log_transitions(log), "episodes", (json_int_t)episodes,
                     "dropped");
}

char *phorl_log_summary(const phorl_log *log)
{
    json_t *report = phorl_log_report(log);
    char *text = phorl_json_text(report);
    json_decref(report);
    return text;
}

void phorl_log_free(phorl_log *log)
{
    phorl_log_destroy(log);
}
