/* Resuming a job that was cancelled.
 *
 * A job is deterministic, so resuming runs it again from the start. Its checkpoint is a list of
 * records in the order that the job meets them: what the job was given, which must be the same
 * again, and the state of each long loop, which then goes on from there or is over at once.
 *
 * A trainer joins with two functions. One lists what its loop changes (see snapshot.h). The other
 * is the loop, which counts its steps in that state and reports progress between them:
 *
 *     PHORL_TRY(phorl_run_resumable(options, keep_trainer, run_updates, trainer, error));
 *
 * A checkpoint travels as the context of the options. Without one, the loop simply runs. */
#ifndef PHORL_BASE_CHECKPOINT_H
#define PHORL_BASE_CHECKPOINT_H

#include "base/arena.h"
#include "base/snapshot.h"
#include "phorl/phorl.h"

enum { PHORL_MAX_RECORDS = 1024 };

struct phorl_checkpoint {
    phorl_arena arena;    /* owns the checkpoint itself too */
    const char *path;     /* that it was loaded from, or NULL */
    phorl_options caller; /* whose callbacks are passed on to */
    phorl_snapshot records[PHORL_MAX_RECORDS];
    int count, next;
    bool in_loop, cancelled;
};

/* From now on the options carry the checkpoint, and so does any copy of them. */
void phorl_checkpoint_attach(phorl_checkpoint *checkpoint, phorl_options *options);

/* Records something that the job depends on. A resumed job in which it differs is refused, with
 * `other` ending the sentence "the checkpoint was made ...". */
phorl_status phorl_depend_on(const phorl_options *options, const void *bytes, size_t size,
                             const char *other, phorl_error *error);

/* Returns PHORL_CANCELLED only where its state is whole. */
typedef phorl_status phorl_loop(void *trainer, phorl_error *error);

/* Restores the trainer if the job is resumed, runs the loop, and records where it ended or was
 * cancelled. `keep` may leave out what a finished loop no longer needs. */
phorl_status phorl_run_resumable(const phorl_options *options, phorl_keeper *keep, phorl_loop *loop,
                                 void *trainer, phorl_error *error);

#endif
