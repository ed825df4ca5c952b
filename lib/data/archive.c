#include "data/archive.h"

#include "data/excerpt.h"
#include "data/seal.h"
#include "data/store.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct phorl_archive {
    phorl_arena arena; /* owns the archive itself too */
    phorl_store store;
    phorl_error failure; /* the first */
    int version;
};

/* A segment is stored as a row of these. */
enum { FIRST, ROWS, EPISODE, TERMINAL, START, SEGMENT_FIELDS };

static phorl_status write_identity(phorl_archive *archive, const char *kind, int version)
{
    phorl_store *store = &archive->store;
    archive->version = version;
    if (phorl_store_write_texts(store->file, "kind", &kind, 1) &&
        phorl_store_number(store, store->file, "format_version", H5T_NATIVE_INT, &version))
        return PHORL_OK;
    return phorl_store_fault(store, "kind", &archive->failure);
}

static phorl_status check_identity(phorl_archive *archive, const char *kind, int version)
{
    phorl_store *store = &archive->store;
    phorl_error *error = &archive->failure;
    const char **found = phorl_store_read_texts(store->file, "kind", 1, &archive->arena);
    int stored = 0;
    if (!found ||
        !phorl_store_number(store, store->file, "format_version", H5T_NATIVE_INT, &stored))
        return PHORL_REFUSE(error, "%s is not a %s file, or is damaged", store->path, kind);
    char shown[64];
    phorl_copy_printable(shown, sizeof shown, *found);
    if (strcmp(*found, kind) != 0)
        return PHORL_REFUSE(error, "%s is a %s file, not a %s file", store->path, shown, kind);
    if (stored > version)
        return PHORL_REFUSE(error,
                            "%s has format version %d, and this phorl reads up to %d; "
                            "use a newer phorl",
                            store->path, stored, version);
    archive->version = stored;
    return PHORL_OK;
}

static phorl_status begin_saving(phorl_archive *archive, const char *path, const char *kind,
                                 int version)
{
    PHORL_TRY(phorl_store_create(&archive->store, path, &archive->failure));
    archive->store.sealed = true;
    phorl_status status = write_identity(archive, kind, version);
    return status == PHORL_OK ? status
                              : phorl_store_close(&archive->store, status, &archive->failure);
}

/* A file with no seal is opened only to say what it is. */
static phorl_status begin_loading(phorl_archive *archive, const char *path, const char *kind,
                                  int version)
{
    phorl_error *error = &archive->failure;
    phorl_seal seal = phorl_seal_check(path);
    if (seal == PHORL_SEAL_BROKEN)
        return PHORL_REFUSE(error, "%s is damaged: it does not match its checksum", path);
    PHORL_TRY(phorl_store_open(&archive->store, path, error));
    phorl_status status = check_identity(archive, kind, version);
    if (status == PHORL_OK && seal == PHORL_SEAL_ABSENT)
        status = PHORL_REFUSE(error, "%s is damaged: it was cut short or edited", path);
    return status == PHORL_OK ? status : phorl_store_close(&archive->store, status, error);
}

static phorl_status release(phorl_archive *archive, phorl_error *error)
{
    phorl_status status = archive->failure.status;
    if (error && status != PHORL_OK)
        *error = archive->failure;
    phorl_arena_free(&archive->arena);
    return status;
}

static phorl_status make(const char *path, bool writing, const char *kind, int version,
                         phorl_archive **archive, phorl_error *error)
{
    phorl_arena arena = {0};
    phorl_archive *made = PHORL_NEW(&arena, phorl_archive, 1);
    path = phorl_arena_text(&arena, "%s", path);
    *archive = NULL;
    if (arena.failed) {
        phorl_arena_free(&arena);
        return PHORL_OUT_OF_MEMORY(error);
    }
    made->arena = arena;
    PHORL_QUIETLY((writing ? begin_saving : begin_loading)(made, path, kind, version));
    if (phorl_archive_failed(made))
        return release(made, error);
    *archive = made;
    return PHORL_OK;
}

phorl_status phorl_archive_create(const char *path, const char *kind, int version,
                                  phorl_archive **archive, phorl_error *error)
{
    return make(path, true, kind, version, archive, error);
}

phorl_status phorl_archive_open(const char *path, const char *kind, int version,
                                phorl_archive **archive, phorl_error *error)
{
    return make(path, false, kind, version, archive, error);
}

phorl_status phorl_archive_close(phorl_archive *archive, phorl_error *error)
{
    PHORL_QUIETLY(phorl_store_close(&archive->store, archive->failure.status, &archive->failure));
    return release(archive, error);
}

bool phorl_archive_failed(const phorl_archive *archive)
{
    return archive->failure.status != PHORL_OK;
}

bool phorl_archive_saving(const phorl_archive *archive)
{
    return archive->store.writing;
}

int phorl_archive_version(const phorl_archive *archive)
{
    return archive->version;
}

static void reject_because(phorl_archive *archive, const char *what, const char *why)
{
    const char *path = archive->store.path;
    if (phorl_archive_failed(archive))
        return;
    if (archive->store.writing)
        phorl_error_set(&archive->failure, PHORL_FAILED, "cannot save %s: '%s' %s", path, what,
                        why);
    else
        phorl_error_set(&archive->failure, PHORL_BAD_INPUT, "%s is damaged: '%s' %s", path, what,
                        why);
}

void phorl_archive_reject(phorl_archive *archive, const char *what)
{
    reject_because(archive, what, "makes no sense");
}

static void *take(phorl_archive *archive, phorl_arena *arena, size_t count, size_t size)
{
    void *memory = phorl_archive_failed(archive) ? NULL : phorl_arena_take(arena, count, size);
    if (!memory && !phorl_archive_failed(archive))
        (void)PHORL_OUT_OF_MEMORY(&archive->failure);
    return memory;
}

static void move_quietly(phorl_archive *archive, const char *name, hid_t type, size_t count,
                         void *values)
{
    phorl_store *store = &archive->store;
    phorl_error *error = &archive->failure;
    phorl_array array;
    phorl_status status = store->writing
                              ? phorl_array_create(&array, store, name, type, count, 0, error)
                              : phorl_array_open(&array, store, name, error);
    if (status == PHORL_OK && (array.rows != count || array.columns != 1))
        reject_because(archive, name, "has the wrong size");
    else if (status == PHORL_OK)
        phorl_array_move(&array, type, 0, count, values, error);
    phorl_array_close(&array, error->status, error);
}

static void move(phorl_archive *archive, const char *name, hid_t type, size_t count, void *values)
{
    if (!phorl_archive_failed(archive))
        PHORL_QUIETLY(move_quietly(archive, name, type, count, values));
}

size_t phorl_archive_count(phorl_archive *archive, const char *name)
{
    phorl_error *error = &archive->failure;
    phorl_array array = {0};
    if (!phorl_archive_failed(archive))
        PHORL_QUIETLY(phorl_array_close(
            &array, phorl_array_open(&array, &archive->store, name, error), error));
    return phorl_archive_failed(archive) ? 0 : array.rows;
}

static bool holds_nan(phorl_element element, size_t count, const void *values)
{
    for (size_t i = 0; i < count; i++)
        if ((element == PHORL_ELEMENT_FLOAT && isnan(((const float *)values)[i])) ||
            (element == PHORL_ELEMENT_DOUBLE && isnan(((const double *)values)[i])))
            return true;
    return false;
}

void phorl_archive_array(phorl_archive *archive, const char *name, phorl_element element,
                         size_t count, void *values)
{
    const hid_t types[] = {[PHORL_ELEMENT_FLOAT] = H5T_NATIVE_FLOAT,
                           [PHORL_ELEMENT_DOUBLE] = H5T_NATIVE_DOUBLE,
                           [PHORL_ELEMENT_INT] = H5T_NATIVE_INT,
                           [PHORL_ELEMENT_UINT64] = H5T_NATIVE_UINT64};
    move(archive, name, types[element], count, values);
    if (!phorl_archive_failed(archive) && holds_nan(element, count, values))
        reject_because(archive, name, "holds NaN");
}

void phorl_archive_integer(phorl_archive *archive, const char *name, int low, int high, int *value)
{
    move(archive, name, H5T_NATIVE_INT, 1, value);
    if (!phorl_archive_failed(archive) && (*value < low || *value > high))
        reject_because(archive, name, "is out of range");
    if (phorl_archive_failed(archive) && !archive->store.writing)
        *value = low;
}

void phorl_archive_text(phorl_archive *archive, const char *name, phorl_arena *arena,
                        const char **text)
{
    if (archive->store.writing) {
        move(archive, name, H5T_NATIVE_UCHAR, *text ? strlen(*text) : 0, (char *)*text);
        return;
    }
    size_t length = phorl_archive_count(archive, name);
    char *loaded = take(archive, arena, length + 1, 1);
    move(archive, name, H5T_NATIVE_UCHAR, length, loaded);
    *text = phorl_archive_failed(archive) ? "" : loaded;
}

/* The name of a part of a log. */
typedef struct part {
    char name[256];
} part;

static const char *name_part(part *buffer, const char *log, const char *name)
{
    snprintf(buffer->name, sizeof buffer->name, "%s/%s", log, name);
    return buffer->name;
}

static void move_segments(phorl_archive *archive, const char *name, phorl_log *log)
{
    uint64_t(*rows)[SEGMENT_FIELDS] =
        take(archive, &archive->arena, log->segment_count, sizeof *rows);
    if (!rows)
        return;
    for (size_t i = 0; i < log->segment_count; i++) {
        const phorl_segment *segment = &log->segments[i];
        uint64_t row[] = {segment->first, segment->rows, segment->episode, segment->terminal,
                          segment->start};
        memcpy(rows[i], row, sizeof row);
    }
    move(archive, name, H5T_NATIVE_UINT64, log->segment_count * SEGMENT_FIELDS, rows);
    for (size_t i = 0; i < log->segment_count && !archive->store.writing; i++)
        log->segments[i] = (phorl_segment){rows[i][FIRST], rows[i][ROWS], rows[i][EPISODE],
                                           rows[i][TERMINAL] != 0, rows[i][START]};
}

static void move_present(phorl_archive *archive, const char *name, phorl_log *log)
{
    unsigned char *flags = take(archive, &archive->arena, (size_t)log->width, 1);
    if (!flags)
        return;
    for (int k = 0; k < log->width; k++)
        flags[k] = log->present[k];
    move(archive, name, H5T_NATIVE_UCHAR, (size_t)log->width, flags);
    for (int k = 0; k < log->width && !archive->store.writing; k++)
        log->present[k] = flags[k] != 0;
}

static void move_account(phorl_archive *archive, const char *name, phorl_log *log)
{
    char *dumped = log->account ? json_dumps(log->account, JSON_COMPACT) : NULL;
    const char *text = dumped ? dumped : "";
    phorl_archive_text(archive, name, &archive->arena, &text);
    if (!archive->store.writing && *text)
        log->account = json_loads(text, 0, NULL);
    if ((*text != '\0') != json_is_object(log->account))
        phorl_archive_reject(archive, name);
    free(dumped);
}

/* A piece that was cut from a segment may share its first row with the piece before. */
static bool has_sound_segments(const phorl_log *log)
{
    size_t earliest = 0;
    for (size_t i = 0; i < log->segment_count; i++) {
        const phorl_segment *segment = &log->segments[i];
        if (segment->first < earliest || segment->first >= log->rows || segment->rows == 0 ||
            segment->rows > log->rows - segment->first)
            return false;
        earliest = segment->first + segment->rows - 1;
    }
    return true;
}

static void allocate_log(phorl_archive *archive, const char *name, int width, phorl_log **log)
{
    part buffer;
    *log = NULL;
    if (phorl_archive_count(archive, name_part(&buffer, name, "present")) != (size_t)width ||
        width < 1) {
        reject_because(archive, name, "has the wrong width");
        return;
    }
    size_t rows = phorl_archive_count(archive, name_part(&buffer, name, "values")) / (size_t)width;
    size_t segments =
        phorl_archive_count(archive, name_part(&buffer, name, "segments")) / SEGMENT_FIELDS;
    if (!phorl_archive_failed(archive))
        phorl_log_allocate(width, rows, segments, log, &archive->failure);
}

static void move_estimates(phorl_archive *archive, const char *name, phorl_log *log)
{
    part buffer;
    int filtered = log->estimates != NULL;
    phorl_archive_integer(archive, name_part(&buffer, name, "filtered"), 0, 1, &filtered);
    if (filtered && !log->estimates)
        log->estimates = PHORL_NEW_GRID(&log->arena, double, log->rows, log->width);
    if (log->estimates)
        move(archive, name_part(&buffer, name, "estimates"), H5T_NATIVE_DOUBLE,
             log->rows * (size_t)log->width, log->estimates);
    else if (filtered)
        phorl_archive_reject(archive, "a size that memory cannot hold");
}

void phorl_archive_log(phorl_archive *archive, const char *name, int width, phorl_log **log)
{
    if (!archive->store.writing)
        allocate_log(archive, name, width, log);
    if (!*log)
        reject_because(archive, name, "is missing");
    if (!*log || phorl_archive_failed(archive))
        return;
    part buffer;
    move(archive, name_part(&buffer, name, "values"), H5T_NATIVE_DOUBLE,
         (*log)->rows * (size_t)(*log)->width, (*log)->values);
    move_present(archive, name_part(&buffer, name, "present"), *log);
    move_segments(archive, name_part(&buffer, name, "segments"), *log);
    move_account(archive, name_part(&buffer, name, "account"), *log);
    if (archive->version >= 2)
        move_estimates(archive, name, *log);
    if ((*log)->width != width || !has_sound_segments(*log))
        phorl_archive_reject(archive, name);
    if (phorl_archive_failed(archive) && !archive->store.writing) {
        phorl_log_destroy(*log);
        *log = NULL;
    }
}
