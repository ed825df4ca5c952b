/* The steps by which a reader's rows become samples. samples.c takes them in turn. */
#ifndef PHORL_DATA_GRID_H
#define PHORL_DATA_GRID_H

#include "data/table.h"

/* rows.c */

/* Makes NaN of what the plant file declares bad. */
void phorl_table_screen(phorl_table *table);

/* Marks the rows that log.keep leaves out, and those that hold only lab values. */
void phorl_table_mark_rows(phorl_table *table);

/* Removes unwanted rows that share their time with a wanted one, as another unit's do. */
void phorl_table_drop_twins(phorl_table *table);

/* Removes the unwanted rows, and marks the one before each as last. */
void phorl_table_drop_unwanted(phorl_table *table);

void phorl_table_reverse(phorl_table *table);

/* Shifts columns by whole samples, once those are counted. */
void phorl_table_shift(phorl_table *table);

/* Removes the columns that only log.keep reads. */
void phorl_table_narrow(phorl_table *table);

/* gather.c */

/* Adds a column's readings to a series. Under log.max_gap, an empty cell is none. */
phorl_status phorl_table_take_column(const phorl_table *table, int column, phorl_series *series,
                                     phorl_error *error);

/* Moves lab values from the rows into their series, and removes the rows that held nothing else. */
phorl_status phorl_table_take_sparse(phorl_table *table, phorl_error *error);

/* Puts each series in order, with one reading at a time. */
phorl_status phorl_table_order_series(phorl_table *table, phorl_error *error);

/* Makes rows of series that were read together, scan by scan. It leaves others as they are. */
phorl_status phorl_table_pivot(phorl_table *table, phorl_error *error);

/* Refuses times so coarse that many of the `steps` are clashes. */
phorl_status phorl_table_check_clashes(const phorl_table *table, phorl_clashes clashes,
                                       size_t steps, phorl_error *error);

/* Each of the next two takes numbered passes, and leaves a row at the time of each sample. */

/* grid.c: for evenly spaced rows. The samples are rows of the log, so its drift never adds up. */
phorl_status phorl_table_pick_rows(phorl_table *table, const phorl_pace *pace, double *sample,
                                   phorl_error *error);
bool phorl_pace_is_even(const phorl_pace *pace, double sample);

/* For rows whose pace does not suit the sample time, as when their times are in another unit. */
phorl_status phorl_refuse_spacing(const phorl_table *table, const phorl_pace *pace,
                                  phorl_error *error);
bool phorl_is_in_another_unit(const phorl_table *table, const phorl_pace *pace);

/* instants.c, hold.c: for any other rows, and for series. Each sample has the latest readings. */
phorl_status phorl_table_hold(phorl_table *table, phorl_error *error);

/* Makes the rows that the readings span, and gives the seconds for which each column's value may be
 * held, limits [width]. */
phorl_status phorl_table_lay_out(phorl_table *table, const phorl_table *source, double *limits,
                                 phorl_error *error);

void phorl_table_place_sparse(phorl_table *table, double sample);

#endif
