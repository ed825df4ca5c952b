/* A log of a benchmark process under its operator. */
#include "assess/trial.h"

#include "base/progress.h"

typedef struct collector {
    const phorl_plant *plant;
    phorl_trial trial;
    phorl_binding feedthrough;
    phorl_log *log;
    size_t filled, episodes;
    size_t length; /* rows in a whole episode */
    double *rows;  /* [PHORL_TILE][length][width] */
    size_t lengths[PHORL_TILE];
} collector;

static double *staged_row(const collector *c, int lane, size_t row)
{
    return c->rows + ((size_t)lane * c->length + row) * (size_t)c->plant->width;
}

static void stage(collector *c, int time, int lane, double reward)
{
    int step = c->trial.time + time;
    double *row = staged_row(c, lane, (size_t)step);
    for (int column = 0; column < c->plant->width; column++)
        row[column] =
            c->log->present[column] ? phorl_track_at(&c->trial.seen, time, column)[lane] : 0;
    row[c->plant->elapsed] = step * c->plant->schema.dt;
    row[c->plant->reward] = reward;
}

/* The operator saw the outputs before its move, and a log has them after it. */
static void feed_through(collector *c)
{
    const double *truth = phorl_track_at(&c->trial.truth, 0, 0);
    const double *const *fed =
        phorl_evaluate(&c->trial.simulator.stepper.evaluator, &c->feedthrough, truth, truth);
    PHORL_FOR_SPAN (output, c->plant->outputs)
        phorl_lanes_add(phorl_track_at(&c->trial.seen, 0, output), fed[output], 1);
}

static phorl_status run_tile(collector *c, uint64_t seed, phorl_error *error)
{
    phorl_trial *trial = &c->trial;
    phorl_trial_start(trial, seed, c->episodes);
    while ((size_t)trial->time + 1 < c->length) {
        const double *const *task = NULL;
        phorl_simulator_operate(&trial->simulator, trial->time, true,
                                phorl_track_at(&trial->seen, 0, 0));
        PHORL_TRY(phorl_trial_step(trial, &task, error));
        if (c->plant->has_feedthrough)
            feed_through(c);
        for (int lane = 0; lane < PHORL_TILE; lane++)
            if (trial->running[lane]) {
                stage(c, 0, lane, task[PHORL_TASK_REWARD][lane]);
                stage(c, 1, lane, task[PHORL_TASK_REWARD][lane]);
                c->lengths[lane] = (size_t)trial->time + 2;
            }
        phorl_trial_advance(trial);
    }
    return PHORL_OK;
}

static void append_tile(collector *c)
{
    phorl_log *log = c->log;
    for (int lane = 0; lane < PHORL_TILE && c->filled < log->rows; lane++) {
        size_t rows = PHORL_MIN(c->lengths[lane], log->rows - c->filled);
        memcpy(phorl_log_row(log, c->filled), staged_row(c, lane, 0),
               rows * (size_t)log->width * sizeof(double));
        bool terminal = !c->trial.running[lane] && rows == c->lengths[lane];
        log->segments[log->segment_count++] =
            (phorl_segment){c->filled, rows, c->episodes++, terminal, 0};
        c->filled += rows;
    }
}

static phorl_status collect(collector *c, const phorl_options *options, phorl_arena *arena,
                            phorl_error *error)
{
    const phorl_plant *plant = c->plant;
    phorl_substeps substeps;
    PHORL_TRY(phorl_simulator_calibrate(plant, &substeps, error));
    c->trial = phorl_trial_create(plant, substeps, 0, arena);
    c->feedthrough = phorl_binding_create(&plant->feedthrough, arena);
    c->length = PHORL_MIN((size_t)plant->process->steps + 1, c->log->rows);
    c->rows = PHORL_NEW(arena, double, PHORL_TILE * c->length * (size_t)plant->width);
    PHORL_CHECK_MEMORY(arena, error);
    for (int column = 0; column < plant->elapsed; column++)
        c->log->present[column] = !plant->quantities[column].hidden;
    c->log->present[plant->reward] = plant->has_reward;
    c->log->segment_count = 0;
    /* Another stream than an evaluation's, so that a policy never meets its own log's noise. */
    uint64_t seed = phorl_random_stream(options->seed, "collect", 0).state;
    while (c->filled < c->log->rows) {
        PHORL_TRY(phorl_report_progress(options, "collecting",
                                        (double)c->filled / (double)c->log->rows, error));
        PHORL_TRY(run_tile(c, seed, error));
        append_tile(c);
    }
    return PHORL_OK;
}

phorl_status phorl_log_collect(const phorl_plant *process, size_t rows,
                               const phorl_options *options, phorl_log **log, phorl_error *error)
{
    *log = NULL;
    if (rows < 2)
        return PHORL_REFUSE(error, "a log needs at least 2 rows");
    PHORL_TRY(phorl_log_allocate(process->width, rows, rows / 2 + 1, log, error));
    phorl_arena arena = {0};
    collector c = {process, .log = *log};
    phorl_status status = collect(&c, options ? options : &(phorl_options){0}, &arena, error);
    phorl_arena_free(&arena);
    if (status != PHORL_OK) {
        phorl_log_destroy(*log);
        *log = NULL;
    }
    return status;
}
