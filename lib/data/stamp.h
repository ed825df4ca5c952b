/* Where a row or a reading stands in time, and what a sequence of such stamps shows. */
#ifndef PHORL_DATA_STAMP_H
#define PHORL_DATA_STAMP_H

#include "base/arena.h"
#include "base/statistics.h"

#include <stdint.h>

enum { PHORL_EPISODE_BITS = 25 };

/* A pass is a part of an episode in which time does not step back. Between numbering the passes and
 * counting the samples, `episode` holds the pass, and stamps rise by pass and then by time. */
typedef struct phorl_stamp {
    double time;   /* seconds, or NaN; once they are counted, samples since the episode began */
    uint32_t line; /* in the source, from 1 */
    unsigned episode : PHORL_EPISODE_BITS;
    unsigned resumed : 1;  /* its pass carries on the episode of the one before */
    unsigned adrift : 1;   /* its time or episode is unknown, so it joins no segment */
    unsigned unwanted : 1; /* by log.keep */
    unsigned aside : 1;    /* the row holds nothing but lab values */
    unsigned flawed : 1;   /* the row has a bad cell */
    unsigned last : 1;     /* no transition starts here */
    unsigned terminal : 1;
} phorl_stamp;

/* Stamps that lie `stride` bytes apart. */
typedef struct phorl_stamps {
    phorl_stamp *first;
    size_t count, stride;
} phorl_stamps;

static inline phorl_stamp *phorl_stamp_at(phorl_stamps stamps, size_t index)
{
    return (phorl_stamp *)((char *)stamps.first + index * stamps.stride);
}

/* The steps in time from stamp to stamp, within episodes. Those unwanted or aside do not count. */
typedef struct phorl_pace {
    size_t forward, backward, repeats;
    double earliest, latest;
    phorl_tally usual; /* those of one sample if they are common, else those around the median */
    double median, long_step; /* few are longer than the second */
    /* Shares of the steps: the usual ones; longer ones that are whole multiples of those; and
     * longer ones within a sample. */
    double steady, multiples, short_gaps;
} phorl_pace;

/* How far a logger's mean spacing may be from what sample_time asks, as a share of it. */
#define PHORL_DRIFT_ALLOWED 0.03

phorl_status phorl_survey_pace(phorl_stamps stamps, double sample, phorl_pace *pace,
                               phorl_error *error);

/* Time that steps back to where its episode began starts another, with or without a new label. */
void phorl_number_passes(phorl_stamps stamps, double spacing);

/* Turns passes into episodes, and times into samples, which lie `sample` seconds apart. */
void phorl_count_samples(phorl_stamps stamps, double sample);

#endif
