#include "model/observer.h"

#include "base/statistics.h"

#include <math.h>

/* A warm-up of this many samples has settled the beginning. */
enum { SETTLED = 16 };

/* How far a copy begins from the estimate, as a share of the first guess's spread. */
static const double NUDGE = 1e-3;

/* In standard deviations. An estimate stays this near its reading, so that a real jump is followed
 * and an unstable plant cannot carry the estimate away. */
static const double WILD = 4;

/* One trajectory's next sample. The pointers are NULL in a gap. */
typedef struct sample {
    const double *row;
    const double *readings; /* [states] */
    phorl_observing observing;
} sample;

static int count_copies(const phorl_model *model)
{
    int copies = 1;
    for (int h = 0; h < model->plant->hidden_count; h++)
        copies += model->guesses[h].spread > 0;
    return PHORL_MIN(copies, PHORL_TILE);
}

phorl_observer phorl_observer_create(const phorl_model *model, phorl_arena *arena)
{
    const phorl_plant *plant = model->plant;
    phorl_observer observer = {
        .model = model,
        .stepper = phorl_stepper_create(plant, model->substeps, arena),
        .feedthrough = phorl_binding_create(&plant->feedthrough, arena),
        .track = phorl_track_create(plant->width, PHORL_MAX(plant->depth, model->depth), 1, arena),
        .copies = count_copies(model),
        .sensing = model->sensing,
        .gain = model->observer_gain,
        .mapped = PHORL_NEW_GRID(arena, double, model->targets, PHORL_TILE),
        .labs = PHORL_NEW(arena, double, plant->states.count),
        .surprises = PHORL_NEW_GRID(arena, double, plant->gauge_count, PHORL_TILE),
        .unrest = PHORL_NEW_GRID(arena, double, plant->gauge_count, PHORL_TILE),
        .fed = PHORL_NEW_GRID(arena, double, plant->gauge_count, PHORL_TILE),
    };
    if (arena->failed)
        return observer;
    phorl_evaluator_use(&observer.stepper.evaluator, model->coefficients);
    phorl_observer_forget_labs(&observer);
    return observer;
}

void phorl_observer_forget_labs(const phorl_observer *observer)
{
    PHORL_FOR_SPAN (state, observer->model->plant->states)
        observer->labs[state] = NAN;
}

bool phorl_continues(const phorl_log *log, const phorl_segment *segment)
{
    if (segment == log->segments || segment[-1].episode != segment->episode ||
        (segment[-1].rows == 1 && segment[-1].start == 0))
        return false;
    size_t end = segment[-1].start + segment[-1].rows;
    return segment->start >= end && segment->start <= end + PHORL_SHORT_GAP;
}

/* ---- A beginning ---- */

static void set_history(const phorl_track *track, int column, int lane, double value)
{
    for (int time = -track->depth; time <= 0; time++)
        phorl_track_at(track, time, column)[lane] = value;
}

/* Follows the loading of the track. Trajectories that are `fresh` take the plant file's guess, or
 * a lab value among their first `readings`. */
static void begin(phorl_observer *o, int count, const bool *fresh, const double *const *readings)
{
    const phorl_plant *plant = o->model->plant;
    double *guessed = phorl_track_at(&o->track, 1, 0);
    o->stepper.evaluator.lanes = count * o->copies;
    phorl_lanes_copy(guessed, phorl_track_at(&o->track, 0, 0), plant->width);
    phorl_physics_guess(&o->stepper, guessed);
    phorl_lanes_fill(o->unrest, INFINITY, plant->gauge_count);
    phorl_lanes_fill(o->fed, 0, plant->gauge_count);
    for (int lane = 0; lane < count * o->copies; lane++)
        for (int h = 0, copy = 0; h < plant->hidden_count; h++) {
            int column = plant->hidden[h];
            double spread = o->model->guesses[h].spread;
            const double *first = readings[lane / o->copies];
            double lab = first && plant->schema.columns[column].need == PHORL_COLUMN_SPARSE
                             ? first[column]
                             : NAN;
            if (fresh[lane / o->copies])
                set_history(&o->track, column, lane,
                            isnan(lab) ? guessed[column * PHORL_TILE + lane] : lab);
            if (spread > 0 && ++copy == lane % o->copies)
                set_history(&o->track, column, lane,
                            phorl_track_at(&o->track, 0, column)[lane] + NUDGE * spread);
        }
}

/* ---- A step ---- */

/* In float64, since fits and copies take small differences of it. The map is mostly zeros. */
static void apply_map(const phorl_observer *o, int m, const double *now, const double *next)
{
    const phorl_model *model = o->model;
    const float *map = model->filter_map;
    double *sum = o->mapped + m * PHORL_TILE;
    int lanes = o->stepper.evaluator.lanes, count = model->features.count;
    phorl_lanes_fill(sum, map[phorl_map_index(&model->linear, m, count)], 1);
    for (int i = 0; i < count; i++) {
        const phorl_feature *f = &model->features.at[i];
        double weight = f->gain * map[phorl_map_index(&model->linear, m, i)];
        phorl_feature_lanes of = phorl_feature_lanes_at(f, o->track.width, now, next);
        for (int lane = 0; lane < lanes && weight != 0; lane++)
            sum[lane] += weight * (of.plus[lane] - of.minus[lane] - f->centre);
    }
}

void phorl_observer_predict(phorl_observer *o)
{
    const phorl_model *model = o->model;
    const double *now = phorl_track_at(&o->track, 0, 0);
    double *next = phorl_track_at(&o->track, 1, 0);
    int mapped = model->filter_map ? phorl_measured_count(model->plant) : 0;
    phorl_physics_step(&o->stepper, now, next);
    for (int m = 0; m < mapped; m++)
        apply_map(o, m, now, next);
    for (int m = 0; m < mapped; m++) {
        double *lanes = next + model->plant->observed[m] * PHORL_TILE;
        for (int lane = 0; lane < o->stepper.evaluator.lanes; lane++)
            lanes[lane] += model->centre[m] + model->scale[m] * o->mapped[m * PHORL_TILE + lane];
    }
}

/* What the sample lacks is taken to hold. */
static void take_moves(const phorl_observer *o, int lane, const double *row)
{
    const phorl_plant *plant = o->model->plant;
    const double *now = phorl_track_at(&o->track, 0, 0) + lane;
    double *next = phorl_track_at(&o->track, 1, 0) + lane;
    for (int column = plant->states.count; column < plant->width; column++)
        next[column * PHORL_TILE] = row && isfinite(row[column]) ? row[column]
                                    : column == plant->elapsed
                                        ? now[column * PHORL_TILE] + plant->schema.dt
                                        : now[column * PHORL_TILE];
}

static void find_surprises(phorl_observer *o, const sample *samples, int count)
{
    const phorl_plant *plant = o->model->plant;
    const double *next = phorl_track_at(&o->track, 1, 0);
    const double *const *fed =
        plant->has_feedthrough ? phorl_evaluate(&o->stepper.evaluator, &o->feedthrough, next, next)
                               : NULL;
    for (int g = 0; g < plant->gauge_count; g++) {
        int column = plant->gauges[g];
        if (fed)
            phorl_lanes_copy(o->fed + g * PHORL_TILE, fed[column], 1);
        for (int i = 0, at = g * PHORL_TILE; i < count; i++) {
            double reading = samples[i].readings ? samples[i].readings[column] : NAN;
            for (int lane = i * o->copies; lane < (i + 1) * o->copies; lane++, at++)
                o->surprises[at] = reading - o->fed[at] - next[column * PHORL_TILE + lane];
        }
    }
}

/* What one reading says of the beginning, in Potter's square-root form. */
typedef struct revision {
    int copies;
    double slopes[PHORL_TILE]; /* of the prediction by each copy's nudge, in surprises' spreads */
    double step, shrink;
} revision;

static double direction(const revision *r, const double *lanes)
{
    double along = 0;
    for (int copy = 1; copy < r->copies; copy++)
        along += (lanes[copy] - lanes[0]) * r->slopes[copy];
    return along;
}

static void restrain(revision *r, const phorl_guess *guess, const double *lanes)
{
    double change = direction(r, lanes) * r->step;
    double room = fmax(change > 0 ? guess->high - lanes[0] : lanes[0] - guess->low, 0);
    if (fabs(change) > room)
        r->step *= room / fabs(change);
}

static void revise(const revision *r, double *lanes)
{
    double along = direction(r, lanes);
    for (int copy = 0; copy < r->copies; copy++)
        lanes[copy] += along * (r->step - r->shrink * r->slopes[copy]);
}

/* Returns the surprise, made as small as a sure beginning would have left it. */
static double revise_beginning(phorl_observer *o, int gauge, int first)
{
    const phorl_plant *plant = o->model->plant;
    const double *surprises = o->surprises + gauge * PHORL_TILE + first;
    double surprise = surprises[0], spread = o->sensing[gauge].spread, variance = 1;
    if (o->copies == 1 || !isfinite(surprise) || spread == 0)
        return surprise;
    revision r = {o->copies, {0}, 0, 0};
    for (int copy = 1; copy < o->copies; copy++) {
        r.slopes[copy] = (surprise - surprises[copy]) / (NUDGE * spread);
        variance += r.slopes[copy] * r.slopes[copy];
    }
    if (!isfinite(variance))
        return surprise;
    double reach = sqrt(variance);
    o->volume += log(reach);
    r.step = phorl_clamp(surprise / spread, -WILD * reach, WILD * reach) / (NUDGE * variance);
    r.shrink = 1 / (variance + reach);
    for (int h = 0; h < plant->hidden_count; h++)
        restrain(&r, &o->model->guesses[h], phorl_track_at(&o->track, 1, plant->hidden[h]) + first);
    for (int time = 1 - o->track.depth; time <= 1; time++)
        PHORL_FOR_SPAN (state, plant->states)
            revise(&r, phorl_track_at(&o->track, time, state) + first);
    for (int g = 0; g < plant->gauge_count; g++)
        revise(&r, o->surprises + g * PHORL_TILE + first);
    return surprise / reach;
}

/* The part of a surprise that is taken as real. A first reading is all that is known, so the next
 * few count for more, as in a Kalman filter. */
static double believe(const phorl_sensing *sensing, double surprise, double *unrest)
{
    double pole = phorl_sensing_pole(sensing), wild = WILD * sensing->spread;
    *unrest = 1 + pole * pole * (1 - 1 / *unrest);
    double doubted = (1 - sensing->trust) / *unrest * surprise;
    return surprise - (sensing->slope > 0 ? phorl_clamp(doubted, -wild, wild) : doubted);
}

static void correct(const phorl_observer *o, int gauge, int lane)
{
    const phorl_plant *plant = o->model->plant;
    double *next = phorl_track_at(&o->track, 1, 0) + lane;
    int at = gauge * PHORL_TILE + lane;
    if (isnan(o->surprises[at])) {
        o->unrest[at] = INFINITY;
        return;
    }
    double change = believe(&o->sensing[gauge], o->surprises[at], &o->unrest[at]);
    if (gauge < phorl_measured_count(plant))
        next[plant->gauges[gauge] * PHORL_TILE] += change;
    for (int h = 0; h < plant->hidden_count; h++)
        next[plant->hidden[h] * PHORL_TILE] += o->gain[h * plant->gauge_count + gauge] * change;
}

/* A measured state comes back to its reading after physics that was not a number. */
static void recover(const phorl_observer *o, int lane, const double *readings)
{
    const phorl_plant *plant = o->model->plant;
    for (int m = 0; m < phorl_measured_count(plant) && readings; m++) {
        double *estimate = phorl_track_at(&o->track, 1, plant->gauges[m]) + lane;
        *estimate = isfinite(*estimate) ? *estimate : readings[plant->gauges[m]];
    }
}

/* Unless surprises [count] or one of them is NULL, writes each trajectory's [gauges]. */
static void advance(phorl_observer *o, const sample *samples, int count, double *const *surprises)
{
    int gauges = o->model->plant->gauge_count;
    phorl_observer_predict(o);
    for (int lane = 0; lane < count * o->copies; lane++)
        take_moves(o, lane, samples[lane / o->copies].row);
    find_surprises(o, samples, count);
    for (int i = 0; i < count; i++) {
        for (int g = 0; g < gauges; g++) {
            double surprise = samples[i].observing == PHORL_COASTS
                                  ? o->surprises[g * PHORL_TILE + i * o->copies]
                                  : revise_beginning(o, g, i * o->copies);
            if (surprises && surprises[i])
                surprises[i][g] =
                    isnan(samples[i].readings[o->model->plant->gauges[g]]) ? 0 : surprise;
        }
        for (int lane = i * o->copies;
             lane < (i + 1) * o->copies && samples[i].observing == PHORL_FOLLOWS; lane++) {
            for (int g = 0; g < gauges; g++)
                correct(o, g, lane);
            recover(o, lane, samples[i].readings);
        }
    }
    phorl_track_rewind(&o->track, 1);
}

static void write_hidden(const phorl_observer *o, int lane, double *row)
{
    const phorl_plant *plant = o->model->plant;
    for (int h = 0; h < plant->hidden_count; h++)
        row[plant->hidden[h]] = phorl_track_at(&o->track, 0, plant->hidden[h])[lane];
}

/* ---- Along a log ---- */

typedef struct cursor {
    const phorl_segment *segment;
    size_t row, gap; /* the samples until that row is reached */
} cursor;

static sample next_sample(const phorl_log *log, int states, cursor *c)
{
    const phorl_segment *was = c->segment;
    if (c->gap > 0)
        c->gap--;
    else if (++c->row == was->first + was->rows)
        *c = (cursor){was + 1, was[1].first, was[1].start - (was->start + was->rows)};
    return c->gap > 0 ? (sample){0}
                      : (sample){phorl_log_row(log, c->row), phorl_readings(log, states, c->row),
                                 PHORL_FOLLOWS};
}

static void store(const phorl_observer *o, int lane, phorl_log *log, size_t at)
{
    const phorl_plant *plant = o->model->plant;
    double *row = phorl_log_row(log, at);
    write_hidden(o, lane, row);
    for (int m = 0; m < phorl_measured_count(plant) && plant->has_feedthrough; m++)
        row[plant->gauges[m]] = phorl_readings(log, plant->states.count, at)[plant->gauges[m]] -
                                o->fed[m * PHORL_TILE + lane];
    if (!log->estimates)
        return;
    double *estimates = log->estimates + at * (size_t)log->width;
    memcpy(estimates, row, (size_t)log->width * sizeof *row);
    PHORL_FOR_SPAN (state, plant->states)
        estimates[state] = phorl_track_at(&o->track, 0, state)[lane];
}

static void begin_windows(phorl_observer *o, const phorl_log *log, const phorl_window *windows,
                          int count)
{
    bool fresh[PHORL_TILE] = {0};
    const double *readings[PHORL_TILE] = {0};
    for (int lane = 0; lane < count * o->copies; lane++) {
        const phorl_window *window = &windows[lane / o->copies];
        const phorl_segment *s = window->segment;
        phorl_track_load(&o->track, lane, log,
                         (phorl_place){window->start, s->first, s->first + s->rows}, 0);
        fresh[lane / o->copies] = window->start == s->first && !phorl_continues(log, s);
        readings[lane / o->copies] =
            phorl_readings(log, o->model->plant->states.count, window->start);
    }
    begin(o, count, fresh, readings);
}

void phorl_observer_follow(phorl_observer *o, const phorl_log *log, const phorl_window *windows,
                           int count, double *surprises, phorl_log *completed)
{
    const phorl_plant *plant = o->model->plant;
    cursor cursors[PHORL_TILE];
    size_t longest = 0;
    begin_windows(o, log, windows, count);
    for (int i = 0; i < count; i++) {
        cursors[i] = (cursor){windows[i].segment, windows[i].start, 0};
        longest = PHORL_MAX(longest, windows[i].steps);
        if (completed && windows[i].warmup == 0)
            store(o, i * o->copies, completed, windows[i].start);
    }
    for (size_t step = 0; step < longest; step++) {
        sample samples[PHORL_TILE] = {0};
        double *noted[PHORL_TILE] = {0};
        for (int i = 0; i < count; i++) {
            const phorl_window *w = &windows[i];
            samples[i] =
                step < w->steps ? next_sample(log, plant->states.count, &cursors[i]) : (sample){0};
            samples[i].observing = step < w->warmup || o->observing == PHORL_FOLLOWS ? PHORL_FOLLOWS
                                   : w->warmup > SETTLED                             ? PHORL_COASTS
                                                                                     : o->observing;
            size_t at = (w->first_surprise + step - w->warmup) * (size_t)plant->gauge_count;
            noted[i] = surprises && samples[i].row && step >= w->warmup ? surprises + at : NULL;
        }
        advance(o, samples, count, noted);
        for (int i = 0; i < count && completed; i++)
            if (samples[i].row && step >= windows[i].warmup)
                store(o, i * o->copies, completed, cursors[i].row);
    }
}

/* ---- As the samples arrive ---- */

void phorl_observer_estimate(void *context, double *now, bool first)
{
    phorl_observer *o = context;
    const phorl_plant *plant = o->model->plant;
    double readings[PHORL_MAX_VARIABLES];
    PHORL_FOR_SPAN (state, plant->states)
        readings[state] = plant->quantities[state].hidden ? o->labs[state] : now[state];
    for (int lane = 0; lane < o->copies; lane++)
        for (int column = 0; column < plant->width; column++)
            if (first)
                set_history(&o->track, column, lane, now[column]);
            else if (column >= plant->actions.first && column < plant->inputs.first)
                phorl_track_at(&o->track, 0, column)[lane] = now[column - plant->width];
    if (first)
        begin(o, 1, &first, &(const double *){readings});
    else
        advance(o, &(sample){now, readings, PHORL_FOLLOWS}, 1, NULL);
    phorl_observer_forget_labs(o);
    write_hidden(o, 0, now);
    for (int m = 0; m < phorl_measured_count(plant); m++)
        now[plant->gauges[m]] -= o->fed[m * PHORL_TILE];
}
