/* A log as a dataset in D4RL's flat layout. */
#include "data/d4rl.h"

#include "data/store.h"

#include <string.h>

typedef struct writer {
    const phorl_log_schema *schema;
    const phorl_log *log;
    const double *rewards;
    phorl_arena arena;
    phorl_store store;
    hid_t boolean;
    int threads;
    size_t *starts; /* [segments + 1] the transitions before each */

    /* The array being written. */
    phorl_d4rl_array which;
    phorl_array array;
    hid_t type;
    int count, *columns;
} writer;

/* The type that h5py reads as bool. */
static hid_t make_boolean(void)
{
    hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    H5Tenum_insert(type, "FALSE", &(int8_t){0});
    H5Tenum_insert(type, "TRUE", &(int8_t){1});
    return type;
}

static void gather(const writer *to, size_t first, size_t rows, double *block)
{
    const size_t width = (size_t)to->log->width;
    const int count = to->count, *columns = to->columns;
    const double *row = phorl_log_row(to->log, first);
    for (const double *end = row + rows * width; row < end; row += width)
        for (int i = 0; i < count; i++)
            *block++ = row[columns[i]];
}

/* Puts a segment's steps from `step` on in the block's rows from `row` to `end`. Every segment ends
 * with a flag, so that no other reader joins it to the next. */
static void fill_steps(const writer *to, const phorl_segment *segment, size_t step, void *block,
                       size_t row, size_t end)
{
    bool is_next = to->which == PHORL_D4RL_NEXT || to->which == PHORL_D4RL_NEXT_LABS;
    if (to->which == PHORL_D4RL_REWARDS && to->rewards) {
        memcpy((double *)block + row, to->rewards + segment->first + step,
               (end - row) * sizeof(double));
    } else if (to->type == H5T_NATIVE_DOUBLE) {
        gather(to, segment->first + step + is_next, end - row,
               (double *)block + row * (size_t)to->count);
    } else if (to->type == to->boolean) {
        bool flagged = segment->terminal == (to->which == PHORL_D4RL_TERMINALS);
        for (; row < end; row++, step++)
            ((int8_t *)block)[row] = flagged && step + 2 == segment->rows;
    } else {
        bool episodes = to->which == PHORL_D4RL_EPISODES;
        for (; row < end; row++, step++)
            ((int64_t *)block)[row] =
                (int64_t)(episodes ? segment->episode : segment->start + step);
    }
}

/* The last segment whose transitions start at or before this one. */
static size_t find_segment(const writer *to, size_t transition)
{
    size_t low = 0, high = to->log->segment_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(to->starts[middle] <= transition ? &low : &high) = middle;
    }
    return low;
}

static void fill_chunk(const void *context, size_t first, size_t rows, void *block)
{
    const writer *to = context;
    for (size_t row = 0, i = find_segment(to, first); row < rows; i++) {
        size_t end = PHORL_MIN(to->starts[i + 1] - first, rows);
        fill_steps(to, &to->log->segments[i], first + row - to->starts[i], block, row, end);
        row = end;
    }
}

static phorl_status write_variables(writer *to, phorl_error *error)
{
    const char **names = PHORL_NEW(&to->arena, const char *, (size_t)to->count);
    PHORL_CHECK_MEMORY(&to->arena, error);
    size_t longest = 0;
    for (int i = 0; i < to->count; i++) {
        names[i] = to->schema->columns[to->columns[i]].name;
        longest = PHORL_MAX(longest, strlen(names[i]));
    }
    PHORL_TRY(phorl_store_reserve(&to->store, (size_t)to->count * (longest + 1), error));
    if (!phorl_store_write_texts(to->array.id, PHORL_D4RL_VARIABLES, names, (size_t)to->count))
        return phorl_store_fault(&to->store, to->array.name, error);
    return PHORL_OK;
}

static phorl_status write_array(writer *to, phorl_d4rl_array which, phorl_error *error)
{
    const char *name = phorl_d4rl_names[which];
    bool real = which <= PHORL_D4RL_NEXT || which >= PHORL_D4RL_LABS;
    bool matrix = real && which != PHORL_D4RL_REWARDS;
    to->which = which;
    to->count = phorl_d4rl_columns(to->schema, which, to->log->present, to->columns);
    to->type = real                           ? H5T_NATIVE_DOUBLE
               : which <= PHORL_D4RL_TIMEOUTS ? to->boolean
                                              : H5T_NATIVE_INT64;
    if (matrix && to->count == 0)
        return which != PHORL_D4RL_OBSERVATIONS
                   ? PHORL_OK
                   : PHORL_REFUSE(error, "cannot write %s: nothing is measured", to->store.path);
    phorl_status status =
        phorl_array_create(&to->array, &to->store, name, to->type, phorl_log_transitions(to->log),
                           matrix ? (size_t)to->count : 0, error);
    if (status == PHORL_OK && matrix)
        status = write_variables(to, error);
    if (status == PHORL_OK)
        status = phorl_array_fill(&to->array, fill_chunk, to, to->threads, error);
    return phorl_array_close(&to->array, status, error);
}

static phorl_status write_contents(writer *to, phorl_error *error)
{
    phorl_store *store = &to->store;
    to->columns = PHORL_NEW(&to->arena, int, (size_t)to->schema->width);
    to->starts = PHORL_NEW(&to->arena, size_t, to->log->segment_count + 1);
    PHORL_CHECK_MEMORY(&to->arena, error);
    for (size_t i = 0; i < to->log->segment_count; i++)
        to->starts[i + 1] = to->starts[i] + to->log->segments[i].rows - 1;
    int version = PHORL_D4RL_LATEST;
    double seconds = to->schema->sample_seconds;
    if (!phorl_store_number(store, store->file, PHORL_D4RL_VERSION, H5T_NATIVE_INT, &version) ||
        !phorl_store_number(store, store->file, PHORL_D4RL_SAMPLE_TIME, H5T_NATIVE_DOUBLE,
                            &seconds))
        return phorl_store_fault(store, "/", error);
    for (int which = 0; which < PHORL_D4RL_ARRAYS; which++)
        PHORL_TRY(write_array(to, which, error));
    return PHORL_OK;
}

static phorl_status write_file(writer *to, const char *path, phorl_error *error)
{
    PHORL_TRY(phorl_store_create(&to->store, path, error));
    to->boolean = make_boolean();
    phorl_status status = write_contents(to, error);
    H5Tclose(to->boolean);
    return phorl_store_close(&to->store, status, error);
}

phorl_status phorl_log_write_hdf5(const phorl_log_schema *schema, const phorl_log *log,
                                  const double *rewards, const char *path, int threads,
                                  phorl_error *error)
{
    writer to = {.schema = schema, .log = log, .rewards = rewards, .threads = threads};
    phorl_status status = PHORL_OK;
    PHORL_QUIETLY(status = write_file(&to, path, error));
    phorl_arena_free(&to.arena);
    return status;
}
