/* How much of the operating envelope a log covers. Each variable's envelope is cut into cells. */
#include "diagnose/findings.h"

#include "model/collocation.h"

/* A point is near a row if no variable is more than REACH cells away: about a tenth of its span. */
enum { CELLS = 25, REACH = 2, MOST_ROWS = 1 << 15, PROBES = 1024, BLOCK = 256 };

/* A value outside the envelope is near nothing in it. */
enum { OUTSIDE = 128 };

typedef struct survey {
    int count; /* of the variables: all that are logged and act on the plant */
    int *columns;
    size_t rows, stride;
    uint8_t *cells; /* [count][stride] */
} survey;

static bool is_logged_near(const survey *s, const uint8_t *point)
{
    for (size_t first = 0; first < s->stride; first += BLOCK) {
        uint8_t far[BLOCK] = {0}, all_far = 1;
        for (int v = 0; v < s->count; v++) {
            const uint8_t *cells = s->cells + (size_t)v * s->stride + first;
            for (int i = 0; i < BLOCK; i++)
                far[i] |= (uint8_t)(cells[i] - point[v] + REACH) > 2 * REACH;
        }
        for (int i = 0; i < BLOCK; i++)
            all_far &= far[i];
        if (!all_far)
            return true;
    }
    return false;
}

/* The share of points near the log, when some columns are drawn from all over the envelope and the
 * others come from a logged row. */
static double share_near(const survey *s, phorl_span drawn)
{
    phorl_random random = phorl_random_stream(0, "envelope", 0);
    double near = 0;
    for (int probe = 0; probe < PROBES; probe++) {
        uint8_t point[PHORL_MAX_VARIABLES];
        size_t row = phorl_random_below(&random, s->rows);
        for (int v = 0; v < s->count; v++)
            point[v] = s->columns[v] >= drawn.first && s->columns[v] < drawn.first + drawn.count
                           ? (uint8_t)phorl_random_below(&random, CELLS)
                           : s->cells[(size_t)v * s->stride + row];
        near += is_logged_near(s, point);
    }
    return near / PROBES;
}

/* Fills in a variable's cells, and returns the share of them that the log visits. */
static double add_variable(survey *s, const phorl_log *log, phorl_places places, int column,
                           double low, double high)
{
    uint8_t *cells = s->cells + (size_t)s->count * s->stride;
    bool visited[OUTSIDE + 1] = {0};
    s->columns[s->count++] = column;
    memset(cells, OUTSIDE, s->stride);
    for (size_t i = 0; i < places.count; i++) {
        double value = phorl_log_row(log, places.at[i].row)[column];
        if (value >= low && value <= high)
            cells[i] = (uint8_t)fmin(CELLS * (value - low) / (high - low), CELLS - 1);
        visited[cells[i]] = true;
    }
    double count = 0;
    for (int cell = 0; cell < CELLS; cell++)
        count += visited[cell];
    return count / CELLS;
}

static json_t *report_variable(survey *s, const phorl_log *log, phorl_places places, int column,
                               const phorl_quantity *quantity, const phorl_profile *profile)
{
    double low = 0, high = 0;
    phorl_envelope_of(quantity, profile, &low, &high);
    json_t *entry = json_pack("{sb}", "declared", quantity->has_range);
    phorl_json_set(entry, "low", low);
    phorl_json_set(entry, "high", high);
    phorl_json_set(entry, "logged_low", profile->level.low);
    phorl_json_set(entry, "logged_high", profile->level.high);
    phorl_json_set(entry, "covered", add_variable(s, log, places, column, low, high));
    return entry;
}

phorl_status phorl_report_envelope(const phorl_fitting *fitting, const phorl_log *log,
                                   json_t *report)
{
    const phorl_plant *plant = fitting->model->plant;
    phorl_arena *arena = fitting->arena;
    phorl_span all = {0, plant->setpoints.first};
    phorl_profile *profiles =
        phorl_profile_log(plant, log, log->segments, log->segment_count, arena);
    phorl_places places =
        phorl_list_places(log, log->segments, log->segment_count, 0, MOST_ROWS, arena);
    size_t stride = (places.count + BLOCK - 1) / BLOCK * BLOCK;
    survey s = {0, PHORL_NEW(arena, int, all.count), places.count, stride,
                PHORL_NEW_GRID(arena, uint8_t, all.count, stride)};
    PHORL_CHECK_MEMORY(arena, fitting->error);
    json_t *envelope = phorl_json_enter(report, "envelope");
    PHORL_FOR_SPAN (column, all)
        if (!plant->quantities[column].hidden)
            json_object_set_new(phorl_json_enter(envelope, "variables"),
                                plant->quantities[column].name,
                                report_variable(&s, log, places, column, &plant->quantities[column],
                                                &profiles[column]));
    phorl_json_set(envelope, "joint", share_near(&s, all));
    phorl_json_set(envelope, "moves", share_near(&s, plant->actions));
    return PHORL_OK;
}
