#include "control/variety.h"

enum { FEW_SETPOINTS = 40, MANY_SETPOINTS = 1000 };

static double count_setpoints(const phorl_plant *plant, const phorl_log *log, phorl_places rows)
{
    double count = 1;
    for (size_t i = 1; i < rows.count; i++)
        count += memcmp(phorl_log_row(log, rows.at[i].row) + plant->setpoints.first,
                        phorl_log_row(log, rows.at[i - 1].row) + plant->setpoints.first,
                        (size_t)plant->setpoints.count * sizeof(double)) != 0;
    return count;
}

phorl_variety phorl_variety_create(const phorl_plant *plant, const phorl_log *log,
                                   phorl_places rows, const phorl_profile *profiles,
                                   phorl_arena *arena)
{
    double setpoints = count_setpoints(plant, log, rows);
    phorl_variety variety = {plant,
                             log,
                             rows,
                             PHORL_NEW(arena, double, plant->states.count),
                             setpoints < MANY_SETPOINTS ? 1.5 / sqrt(setpoints) : 0,
                             setpoints < FEW_SETPOINTS};
    for (int state = 0; state < plant->states.count && !arena->failed; state++) {
        phorl_tally first = {0};
        for (size_t i = 0; i < log->segment_count; i++)
            phorl_tally_add(&first, phorl_log_row(log, log->segments[i].first)[state]);
        variety.beginning_spreads[state] =
            2 * fmax(phorl_tally_sd(&first), profiles[state].size) / sqrt(first.count);
    }
    return variety;
}

void phorl_vary_beginning(const phorl_variety *variety, const phorl_track *track, int lane,
                          phorl_random *random)
{
    PHORL_FOR_SPAN (state, variety->plant->states) {
        const phorl_quantity *quantity = &variety->plant->quantities[state];
        double start = phorl_track_at(track, 0, state)[lane];
        double moved = start + variety->beginning_spreads[state] * phorl_random_normal(random);
        double push = phorl_clamp(moved, quantity->floor, quantity->ceiling) - start;
        for (int time = -track->depth; time <= 0; time++)
            phorl_track_at(track, time, state)[lane] += push;
    }
}

/* Along the line between two logged rows, which keeps whatever relations hold among set points. */
static void shift_setpoints(const phorl_variety *variety, const phorl_track *track, int lane,
                            int from, int to, phorl_random *random)
{
    const double *ends[2];
    for (int i = 0; i < 2; i++)
        ends[i] = phorl_log_row(
            variety->log, variety->rows.at[phorl_random_below(random, variety->rows.count)].row);
    double push = variety->setpoint_spread * phorl_random_normal(random);
    PHORL_FOR_SPAN (column, variety->plant->setpoints)
        for (int time = from; time < to && !variety->plant->quantities[column].has_range; time++)
            phorl_track_at(track, time, column)[lane] += push * (ends[0][column] - ends[1][column]);
}

static bool changes_at(const phorl_plant *plant, const phorl_track *track, int lane, int time)
{
    PHORL_FOR_SPAN (column, plant->setpoints)
        if (!plant->quantities[column].has_range &&
            phorl_track_at(track, time, column)[lane] !=
                phorl_track_at(track, time - 1, column)[lane])
            return true;
    return false;
}

/* A step has a rest on both sides. A ramp is shifted as a whole. */
int phorl_vary_setpoints(const phorl_variety *variety, const phorl_track *track, int lane,
                         phorl_random *random)
{
    const phorl_plant *plant = variety->plant;
    int from = -track->depth, first_step = 0;
    if (variety->setpoint_spread == 0 || plant->setpoints.count == 0)
        return 0;
    for (int time = 2; time < track->length; time++)
        if (changes_at(plant, track, lane, time) && !changes_at(plant, track, lane, time - 1) &&
            !changes_at(plant, track, lane, time + 1)) {
            shift_setpoints(variety, track, lane, from, time, random);
            first_step = first_step ? first_step : time;
            from = time++;
        }
    shift_setpoints(variety, track, lane, from, track->length + 1, random);
    return first_step;
}
