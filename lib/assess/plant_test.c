/* A plant test: each action switches at random between two levels, independently of the others and
 * of the plant, which is what a log needs to show cause and effect. The swing is the largest that
 * the model expects to stay within the limits. */
#include "assess/evidence.h"

#include "base/json.h"

enum { ATTEMPTS = 5 };

typedef struct designer {
    const phorl_inquiry *inquiry;
    phorl_case hearing;
    phorl_replayer replayer;
    phorl_actor actor;
    double *offsets; /* [rows][actions] */
    size_t rows;
} designer;

/* The clone's actuators are those of the log, but a pinned one has no width of its own. */
static void range_of(const designer *d, int action, double *low, double *high)
{
    const phorl_quantity *declared =
        &d->inquiry->model->plant->quantities[d->inquiry->model->plant->actions.first + action];
    *low = declared->has_range ? declared->low : d->inquiry->clone->actuators[action].low;
    *high = declared->has_range ? declared->high : d->inquiry->clone->actuators[action].high;
}

static void draw_offsets(const designer *d, double share)
{
    int actions = d->inquiry->model->plant->actions.count;
    size_t hold = (size_t)d->inquiry->response / 2 + 1;
    for (int action = 0; action < actions; action++) {
        const phorl_actuator *actuator = &d->inquiry->clone->actuators[action];
        phorl_random random =
            phorl_random_stream(d->inquiry->options->seed, "plant test", (uint64_t)action);
        double low = 0, high = 0, target = 0, offset = 0;
        range_of(d, action, &low, &high);
        for (size_t row = 0; row < d->rows; row++) {
            if (row % hold == 0)
                target =
                    phorl_clamp((phorl_random_bits(&random) % 2 ? share : -share) * (high - low),
                                low - actuator->usual, high - actuator->usual);
            offset =
                phorl_clamp(target, offset - actuator->max_change, offset + actuator->max_change);
            d->offsets[row * (size_t)actions + (size_t)action] = offset;
        }
    }
}

/* Trips and steps outside the limits. */
static double harm(designer *d, const phorl_conduct *driver)
{
    const phorl_plant *plant = d->inquiry->model->plant;
    phorl_record record = phorl_record_create(&d->hearing, plant, d->inquiry->arena);
    if (d->inquiry->arena->failed)
        return INFINITY;
    phorl_replay(&d->replayer, driver, &d->actor, &record);
    double sum = record.trips * d->hearing.length;
    for (int limit = 0; limit < plant->limit_count; limit++)
        sum += record.violations[limit];
    return sum;
}

/* Says whether some swing does no more harm than the logged operation. */
static bool find_swing(designer *d, bool open_loop)
{
    double allowed = harm(d, &(phorl_conduct){0}), share = 0.15;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++, share /= 2) {
        draw_offsets(d, share);
        phorl_conduct test = {.policy = d->inquiry->clone,
                              .holds_usual = open_loop,
                              .schedule = d->offsets,
                              .schedule_rows = d->rows};
        if (harm(d, &test) <= allowed)
            return true;
    }
    return false;
}

static void write_table(const designer *d, bool open_loop, json_t *table)
{
    const phorl_plant *plant = d->inquiry->model->plant;
    json_t *header = json_pack("[s]", "time");
    PHORL_FOR_SPAN (column, plant->actions)
        json_array_append_new(header, json_sprintf("%s%s", plant->quantities[column].name,
                                                   open_loop ? "" : "_offset"));
    json_array_append_new(table, header);
    const double *offset = d->offsets;
    for (size_t row = 0; row < d->rows; row++) {
        json_t *cells = json_pack("[f]", (double)row * fmax(plant->schema.sample_seconds,
                                                            plant->schema.sample_seconds == 0));
        for (int action = 0; action < plant->actions.count; action++)
            json_array_append_new(
                cells,
                phorl_json_number(*offset++ +
                                  (open_loop ? d->inquiry->clone->actuators[action].usual : 0)));
        json_array_append_new(table, cells);
    }
}

phorl_status phorl_design_plant_test(const phorl_inquiry *q, size_t rows, json_t *table)
{
    designer d = {q, phorl_case_create(q->model, q->log, SIZE_MAX, q->arena),
                  .actor = phorl_actor_create(q->clone, q->arena),
                  .offsets = PHORL_NEW_GRID(q->arena, double, rows, q->model->plant->actions.count),
                  .rows = rows};
    d.replayer = phorl_replayer_create(&d.hearing, q->model, 0, q->clone->depth, q->arena);
    PHORL_CHECK_MEMORY(q->arena, q->error);
    phorl_replayer_load(&d.replayer, 0);
    /* A plant that cannot be left without feedback gets offsets to today's controller instead. */
    bool open_loop = find_swing(&d, true);
    if (open_loop || find_swing(&d, false))
        write_table(&d, open_loop, table);
    PHORL_CHECK_MEMORY(q->arena, q->error);
    return PHORL_OK;
}
