/* A log as a dataset in D4RL's flat layout. */
#include "data/d4rl.h"

#include "data/store.h"

#include <string.h>

typedef struct writer {
    const phorl_log_schema *schema;
    const phorl_log *log;
    phorl_arena arena;
    phorl_store store;
    hid_t boolean;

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

/* Every segment ends with a flag, so that no other reader joins it to the next. */
static void fill_row(const writer *to, const phorl_segment *segment, size_t step, void *block,
                     size_t row)
{
    bool last = step + 2 == segment->rows;
    if (to->type == to->boolean) {
        ((int8_t *)block)[row] = last && segment->terminal == (to->which == PHORL_D4RL_TERMINALS);
    } else if (to->which == PHORL_D4RL_EPISODES) {
        ((int64_t *)block)[row] = (int64_t)segment->episode;
    } else if (to->which == PHORL_D4RL_SAMPLES) {
        ((int64_t *)block)[row] = (int64_t)(segment->start + step);
    } else {
        const double *values =
            phorl_log_row(to->log, segment->first + step + (to->which == PHORL_D4RL_NEXT));
        for (int i = 0; i < to->count; i++)
            ((double *)block)[row * (size_t)to->count + (size_t)i] = values[to->columns[i]];
    }
}

static phorl_status write_rows(writer *to, phorl_error *error)
{
    const phorl_array *array = &to->array;
    void *block = PHORL_NEW(&to->arena, double, array->block_rows * array->columns);
    PHORL_CHECK_MEMORY(&to->arena, error);
    size_t written = 0, held = 0;
    for (size_t i = 0; i < to->log->segment_count; i++)
        for (size_t step = 0; step + 1 < to->log->segments[i].rows; step++) {
            fill_row(to, &to->log->segments[i], step, block, held++);
            if (held < array->block_rows)
                continue;
            PHORL_TRY(phorl_array_move(array, to->type, written, held, block, error));
            written += held;
            held = 0;
        }
    return phorl_array_move(array, to->type, written, held, block, error);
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
    bool matrix = which <= PHORL_D4RL_NEXT && which != PHORL_D4RL_REWARDS;
    to->which = which;
    to->count = phorl_d4rl_columns(to->schema, which, to->log->present, to->columns);
    to->type = which <= PHORL_D4RL_NEXT       ? H5T_NATIVE_DOUBLE
               : which <= PHORL_D4RL_TIMEOUTS ? to->boolean
                                              : H5T_NATIVE_INT64;
    if (matrix && to->count == 0)
        return which == PHORL_D4RL_ACTIONS
                   ? PHORL_OK
                   : PHORL_REFUSE(error, "cannot write %s: nothing is measured", to->store.path);
    phorl_status status =
        phorl_array_create(&to->array, &to->store, name, to->type, phorl_log_transitions(to->log),
                           matrix ? (size_t)to->count : 0, error);
    if (status == PHORL_OK && matrix)
        status = write_variables(to, error);
    if (status == PHORL_OK)
        status = write_rows(to, error);
    return phorl_array_close(&to->array, status, error);
}

static phorl_status write_contents(writer *to, phorl_error *error)
{
    phorl_store *store = &to->store;
    to->columns = PHORL_NEW(&to->arena, int, (size_t)to->schema->width);
    PHORL_CHECK_MEMORY(&to->arena, error);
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
                                  const char *path, phorl_error *error)
{
    writer to = {.schema = schema, .log = log};
    phorl_status status = PHORL_OK;
    PHORL_QUIETLY(status = write_file(&to, path, error));
    phorl_arena_free(&to.arena);
    return status;
}
