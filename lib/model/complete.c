/* Gives a log the observer's estimates, each from the rows up to its own. */
#include "model/observer.h"

#include "base/parallel.h"

/* An estimate of a measured state soon forgets where it began, so a long stretch is followed in
 * parts, side by side. One of an unmeasured state may never forget. */
enum { PART = 2048, SETTLING = 512 };

typedef struct completion {
    phorl_log *log;
    size_t window_count;
    phorl_window *windows; /* NULL while they are only being counted */
    phorl_observer *observers;
} completion;

static void add_window(completion *job, phorl_window window)
{
    if (job->windows)
        job->windows[job->window_count] = window;
    job->window_count++;
}

static void add_parts(completion *job, const phorl_segment *segment)
{
    for (size_t done = 0; done == 0 || done + 1 < segment->rows; done += PART) {
        size_t lead = done > 0 ? SETTLING : 0, steps = PHORL_MIN(segment->rows - 1 - done, PART);
        add_window(job,
                   (phorl_window){segment, segment->first + done - lead, lead, lead + steps, 0});
    }
}

static void list_windows(completion *job, bool in_parts)
{
    const phorl_segment *end = job->log->segments + job->log->segment_count;
    job->window_count = 0;
    for (const phorl_segment *first = job->log->segments, *last = first; first < end;
         first = ++last) {
        while (!in_parts && last + 1 < end && phorl_continues(job->log, last + 1))
            last++;
        if (in_parts)
            add_parts(job, first);
        else
            add_window(job, (phorl_window){first, first->first,
                                           .steps = last->start + last->rows - 1 - first->start});
    }
}

static void complete_windows(void *context, size_t index, int worker)
{
    const completion *job = context;
    phorl_observer *observer = &job->observers[worker];
    size_t room = phorl_observer_room(observer), first = index * room;
    phorl_observer_follow(observer, job->log, job->windows + first,
                          (int)PHORL_MIN(room, job->window_count - first), NULL, job->log);
}

/* Lab values and outputs share their columns with what is about to be written there. */
static void keep_readings(const phorl_plant *plant, phorl_log *log)
{
    size_t states = (size_t)plant->states.count;
    log->readings = PHORL_NEW_GRID(&log->arena, double, log->rows, states);
    for (size_t i = 0; i < log->segment_count && log->readings; i++)
        for (size_t row = log->segments[i].first, n = log->segments[i].rows; n > 0; n--, row++)
            memcpy(log->readings + row * states, phorl_log_row(log, row), states * sizeof(double));
}

static phorl_status complete(const phorl_model *model, completion *job, int threads,
                             phorl_arena *arena, phorl_error *error)
{
    bool in_parts = model->plant->hidden_count == 0 && !model->plant->has_feedthrough;
    list_windows(job, in_parts);
    job->windows = PHORL_NEW(arena, phorl_window, job->window_count);
    list_windows(job, in_parts);
    phorl_observer first = phorl_observer_create(model, arena);
    size_t room = phorl_observer_room(&first), tasks = (job->window_count + room - 1) / room;
    int workers = phorl_worker_count(threads, tasks);
    job->observers = PHORL_NEW(arena, phorl_observer, workers);
    for (int worker = 0; worker < workers && !arena->failed; worker++)
        job->observers[worker] = worker == 0 ? first : phorl_observer_create(model, arena);
    PHORL_CHECK_MEMORY(arena, error);
    phorl_parallel_for(workers, tasks, complete_windows, job);
    return PHORL_OK;
}

phorl_status phorl_model_complete(const phorl_model *model, phorl_log *log, int threads,
                                  phorl_error *error)
{
    const phorl_plant *plant = model->plant;
    if (!log->readings &&
        (plant->has_feedthrough || plant->gauge_count > phorl_measured_count(plant)))
        keep_readings(plant, log);
    if (!model->filter_map)
        log->estimates = NULL;
    else if (!log->estimates)
        log->estimates = PHORL_NEW_GRID(&log->arena, double, log->rows, log->width);
    PHORL_CHECK_MEMORY(&log->arena, error);
    if (!phorl_model_estimates(model))
        return PHORL_OK;
    phorl_arena arena = {0};
    phorl_status status = complete(model, &(completion){.log = log}, threads, &arena, error);
    phorl_arena_free(&arena);
    return status;
}
