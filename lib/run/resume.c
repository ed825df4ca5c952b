/* A checkpoint's file, and what the stages of a run depend on. */
#include "run/run.h"

#include "base/checkpoint.h"

#include <stdlib.h>

/* Records are the trainers' own memory, so a checkpoint serves only the version that made it. */
static void archive_version(phorl_archive *archive, bool *is_ours)
{
    phorl_arena scratch = {0};
    const char *version = phorl_version();
    phorl_archive_text(archive, "version", &scratch, &version);
    *is_ours = strcmp(version, phorl_version()) == 0;
    phorl_arena_free(&scratch);
}

static void archive_record(phorl_archive *archive, int index, phorl_snapshot *record)
{
    char name[32];
    snprintf(name, sizeof name, "records/%d", index);
    if (!phorl_archive_saving(archive)) {
        record->count = phorl_archive_count(archive, name);
        if (!(record->words = calloc(record->count + 1, sizeof *record->words)))
            phorl_archive_reject(archive, "a size that memory cannot hold");
    }
    phorl_archive_array(archive, name, PHORL_ELEMENT_UINT64, record->count, record->words);
}

/* Closes the archive. */
static phorl_status archive_checkpoint(phorl_checkpoint *checkpoint, phorl_archive *archive,
                                       phorl_error *error)
{
    bool is_ours = false;
    archive_version(archive, &is_ours);
    phorl_archive_integer(archive, "count", 0, PHORL_MAX_RECORDS, &checkpoint->count);
    for (int i = 0; i < checkpoint->count; i++)
        archive_record(archive, i, &checkpoint->records[i]);
    PHORL_TRY(phorl_archive_close(archive, error));
    return is_ours
               ? PHORL_OK
               : PHORL_REFUSE(error, "%s was made by another version of phorl", checkpoint->path);
}

static phorl_status load(phorl_checkpoint *checkpoint, const char *path, phorl_error *error)
{
    checkpoint->path = phorl_arena_text(&checkpoint->arena, "%s", path);
    PHORL_CHECK_MEMORY(&checkpoint->arena, error);
    phorl_archive *archive = NULL;
    PHORL_TRY(phorl_archive_open(path, "checkpoint", PHORL_FORMAT_VERSION, &archive, error));
    return archive_checkpoint(checkpoint, archive, error);
}

phorl_status phorl_checkpoint_open(const char *path, phorl_options *options,
                                   phorl_checkpoint **checkpoint, phorl_error *error)
{
    phorl_arena arena = {0};
    if (!(*checkpoint = PHORL_NEW(&arena, phorl_checkpoint, 1)))
        return PHORL_OUT_OF_MEMORY(error);
    (*checkpoint)->arena = arena;
    phorl_status status = path ? load(*checkpoint, path, error) : PHORL_OK;
    if (status == PHORL_OK) {
        phorl_checkpoint_attach(*checkpoint, options);
    } else {
        phorl_checkpoint_free(*checkpoint);
        *checkpoint = NULL;
    }
    return status;
}

phorl_status phorl_checkpoint_save(const phorl_checkpoint *checkpoint, const char *path,
                                   phorl_error *error)
{
    phorl_archive *archive = NULL;
    PHORL_TRY(phorl_archive_create(path, "checkpoint", PHORL_FORMAT_VERSION, &archive, error));
    return archive_checkpoint((phorl_checkpoint *)checkpoint, archive, error);
}

phorl_status phorl_depend_on_run(const phorl_run *run, const phorl_options *options,
                                 phorl_error *error)
{
    const char *plant = run->plant->resolved;
    uint64_t model = run->model->weights ? phorl_model_fingerprint(run->model) : 0;
    PHORL_TRY(
        phorl_depend_on(options, &options->seed, sizeof options->seed, "with another seed", error));
    PHORL_TRY(phorl_depend_on(options, plant, strlen(plant),
                              "with another plant file or other settings", error));
    return phorl_depend_on(options, &model, sizeof model, "for another model", error);
}

phorl_status phorl_depend_on_log(const phorl_log *log, const phorl_options *options,
                                 phorl_error *error)
{
    uint64_t layout = phorl_hash(1, log->present, (size_t)log->width * sizeof *log->present);
    for (const phorl_segment *s = log->segments; s < log->segments + log->segment_count; s++) {
        uint64_t fields[] = {s->first, s->rows, s->episode, s->terminal, s->start};
        layout = phorl_hash(layout, fields, sizeof fields);
    }
    PHORL_TRY(phorl_depend_on(options, &layout, sizeof layout, "from another log", error));
    return phorl_depend_on(options, log->values, log->rows * (size_t)log->width * sizeof(double),
                           "from another log", error);
}
