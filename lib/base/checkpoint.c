#include "base/checkpoint.h"

#include "base/progress.h"
#include "base/random.h"

#include <stdlib.h>

static bool pass_on_progress(void *context, const char *stage, double done)
{
    phorl_checkpoint *checkpoint = context;
    if (phorl_report_progress(&checkpoint->caller, stage, done, NULL) != PHORL_OK)
        checkpoint->cancelled = true;
    return !checkpoint->cancelled;
}

static void pass_on_notice(void *context, const char *text)
{
    const phorl_options *caller = &((phorl_checkpoint *)context)->caller;
    if (caller->notice)
        caller->notice(caller->context, text);
}

void phorl_checkpoint_attach(phorl_checkpoint *checkpoint, phorl_options *options)
{
    checkpoint->caller = *options;
    options->progress = pass_on_progress;
    options->notice = pass_on_notice;
    options->context = checkpoint;
}

/* What happens inside a loop is part of that loop's state, and gets no record of its own. */
static phorl_checkpoint *checkpoint_of(const phorl_options *options)
{
    phorl_checkpoint *checkpoint = options->progress == pass_on_progress ? options->context : NULL;
    return checkpoint && !checkpoint->in_loop ? checkpoint : NULL;
}

/* Restores from the next record, if the job has been this far before. */
static phorl_status enter_record(const phorl_checkpoint *checkpoint, phorl_keeper *keep,
                                 void *trainer, phorl_error *error)
{
    if (checkpoint->cancelled)
        return PHORL_REFUSE(error, "the job was cancelled; save its checkpoint, and open it again");
    if (checkpoint->next == PHORL_MAX_RECORDS)
        return PHORL_REFUSE(error, "the checkpoint is full; open one for each job");
    if (checkpoint->next < checkpoint->count &&
        !phorl_snapshot_restore(checkpoint->records[checkpoint->next], keep, trainer))
        return PHORL_REFUSE(error, "%s was made by another job", checkpoint->path);
    return PHORL_OK;
}

static phorl_status leave_record(phorl_checkpoint *checkpoint, phorl_keeper *keep, void *trainer,
                                 phorl_error *error)
{
    if (!phorl_snapshot_take(&checkpoint->records[checkpoint->next], keep, trainer))
        return PHORL_OUT_OF_MEMORY(error);
    checkpoint->next++;
    checkpoint->count = PHORL_MAX(checkpoint->count, checkpoint->next);
    return PHORL_OK;
}

static void keep_hash(void *hash, phorl_snapshot *snapshot)
{
    phorl_keep(snapshot, hash, sizeof(uint64_t));
}

phorl_status phorl_depend_on(const phorl_options *options, const void *bytes, size_t size,
                             const char *other, phorl_error *error)
{
    phorl_checkpoint *checkpoint = checkpoint_of(options);
    if (!checkpoint)
        return PHORL_OK;
    uint64_t hash = phorl_hash(1, bytes, size), recorded = hash;
    PHORL_TRY(enter_record(checkpoint, keep_hash, &recorded, error));
    if (recorded != hash)
        return PHORL_REFUSE(error, "%s was made %s", checkpoint->path, other);
    return leave_record(checkpoint, keep_hash, &hash, error);
}

phorl_status phorl_run_resumable(const phorl_options *options, phorl_keeper *keep, phorl_loop *loop,
                                 void *trainer, phorl_error *error)
{
    phorl_checkpoint *checkpoint = checkpoint_of(options);
    if (!checkpoint)
        return loop(trainer, error);
    PHORL_TRY(enter_record(checkpoint, keep, trainer, error));
    checkpoint->in_loop = true;
    phorl_status status = loop(trainer, error);
    checkpoint->in_loop = false;
    if (status == PHORL_OK || status == PHORL_CANCELLED)
        PHORL_TRY(leave_record(checkpoint, keep, trainer, error));
    return status;
}

void phorl_checkpoint_free(phorl_checkpoint *checkpoint)
{
    if (!checkpoint)
        return;
    for (int i = 0; i < checkpoint->count; i++)
        free(checkpoint->records[i].words);
    phorl_arena_free(&checkpoint->arena);
}
