/* A sensor's spike is one wild sample between two that agree. A least-squares fit would bend to it,
 * and rollouts would replay it as if the plant had jumped, so the fit's own log gets the mean of
 * its neighbours in its place. */
#include "model/fitting.h"

#include "base/json.h"

/* Both of its edges are this many times the column's mean change. */
static const double WILD = 15;

static double change_at(const phorl_log *log, size_t row, int column)
{
    return phorl_log_row(log, row)[column] - phorl_log_row(log, row - 1)[column];
}

/* A rare pulse in a move can cause a real one. */
static bool moves_jump(const phorl_plant *plant, const phorl_log *log, const double *wild,
                       size_t first, size_t row)
{
    for (int column = plant->actions.first; column < plant->setpoints.first; column++)
        for (size_t at = row; at > first && at + 4 > row; at--)
            if (fabs(change_at(log, at, column)) > wild[column])
                return true;
    return false;
}

static size_t mend_segment(const phorl_plant *plant, const phorl_log *log, const double *wild,
                           phorl_segment segment, int state)
{
    size_t count = 0;
    for (size_t row = segment.first + 1; row + 1 < segment.first + segment.rows; row++) {
        double up = change_at(log, row, state), down = change_at(log, row + 1, state);
        if (fmin(fabs(up), fabs(down)) > wild[state] && fabs(up + down) < 0.2 * fabs(up) &&
            !moves_jump(plant, log, wild, segment.first, row)) {
            phorl_log_row(log, row)[state] -= (up - down) / 2;
            count++;
        }
    }
    return count;
}

phorl_status phorl_mend_spikes(const phorl_fitting *fitting)
{
    const phorl_plant *plant = fitting->model->plant;
    const phorl_log *log = fitting->log;
    phorl_places places =
        phorl_list_places(log, log->segments, log->segment_count, 0, 1 << 15, fitting->arena);
    double *wild = PHORL_NEW(fitting->arena, double, plant->width);
    PHORL_CHECK_MEMORY(fitting->arena, fitting->error);
    for (size_t i = 0; i < places.count; i++)
        for (int column = 0; column < plant->setpoints.first; column++)
            wild[column] +=
                WILD * fabs(change_at(log, places.at[i].row + 1, column)) / (double)places.count;
    for (int m = 0; m < phorl_measured_count(plant); m++) {
        size_t count = 0;
        int state = plant->observed[m];
        /* A sensor that mostly rests, between the steps of its resolution, flickers by one step. */
        phorl_tally level = {0};
        for (size_t i = 0; i < places.count; i++)
            phorl_tally_add(&level, phorl_log_row(log, places.at[i].row)[state]);
        wild[state] = fmax(wild[state], 0.5 * phorl_tally_sd(&level));
        for (size_t i = 0; i < log->segment_count; i++)
            count += mend_segment(plant, log, wild, log->segments[i], state);
        if (count > 0)
            PHORL_NOTE(fitting->model->report,
                       "%s has %zu single-sample spike%s, which the fit passes over",
                       plant->quantities[state].name, count, count > 1 ? "s" : "");
    }
    return PHORL_OK;
}
