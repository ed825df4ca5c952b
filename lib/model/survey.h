/* What a fit needs to know of its log before it starts. */
#ifndef PHORL_MODEL_SURVEY_H
#define PHORL_MODEL_SURVEY_H

#include "base/statistics.h"
#include "model/model.h"

typedef struct phorl_places {
    size_t count;
    phorl_place *at;
} phorl_places;

/* The transitions in some pieces of a log that have `depth` rows before them, in order. If there
 * are more than `most`, that many are picked from all over. The caller checks the arena. */
phorl_places phorl_list_places(const phorl_log *log, const phorl_segment *pieces, size_t count,
                               int depth, size_t most, phorl_arena *arena);
size_t phorl_count_places(const phorl_log *log, const phorl_segment *pieces, size_t count,
                          int depth);

typedef struct phorl_runs {
    size_t count;
    phorl_segment *at;
} phorl_runs;

/* The same transitions as runs of at most `length`, thinned evenly to about `most` transitions. */
phorl_runs phorl_cut_runs(const phorl_log *log, const phorl_segment *pieces, size_t count,
                          int depth, size_t length, size_t most, phorl_arena *arena);

/* The last of some pieces, in order, that begins at or before a row; or else the first. */
const phorl_segment *phorl_piece_at(const phorl_segment *pieces, size_t count, size_t row);
const phorl_segment *phorl_segment_at(const phorl_log *log, size_t row);

/* The place of a piece's first row, within the log's segment that holds it. */
phorl_place phorl_piece_start(const phorl_log *log, phorl_segment piece);

/* Fills a track's lanes from one tile of the places; lanes past their end repeat the last. */
int phorl_load_tile(const phorl_track *track, const phorl_log *log, phorl_places places,
                    size_t tile, int last);

/* A column's values, and its changes over one sample. */
typedef struct phorl_profile {
    phorl_tally level, change;
    double size; /* its spread or, for a constant, some other sensible unit; never 0 */
} phorl_profile;

/* [width]; the caller checks the arena. */
phorl_profile *phorl_profile_log(const phorl_plant *plant, const phorl_log *log,
                                 const phorl_segment *pieces, size_t count, phorl_arena *arena);

/* Refuses physics that is not a finite number at one of `most` transitions from all over the log.
 */
phorl_status phorl_check_physics(const phorl_model *model, const phorl_log *log, size_t most,
                                 int threads, phorl_error *error);

enum { PHORL_SETTLE_CHECKS = 1 << 15 };

/* Chooses the model's sub-steps, completes the log, and checks the physics at so many places. */
phorl_status phorl_model_settle(phorl_model *model, phorl_log *log, int threads,
                                phorl_error *error);

#endif
