/* A dataset in D4RL's flat layout into a table. */
#include "data/d4rl.h"

#include "base/text.h"
#include "data/store.h"
#include "data/table.h"

#include <math.h>
#include <string.h>

enum { ABSENT = -1 };

/* One of the file's arrays, read a block at a time. */
typedef struct source {
    phorl_array array;
    double *block;
    size_t first, rows; /* that the block holds */
    const double *row;  /* the current one; NULL if the file lacks the array */
    int *positions;     /* [width] of each of the schema's columns in a row, or ABSENT */
} source;

typedef struct reader {
    phorl_table *table;
    phorl_store store;
    bool own; /* phorl wrote the file */
    source sources[PHORL_D4RL_ARRAYS];
    int *columns;         /* [width] scratch */
    double *expected;     /* the last step's next observation */
    phorl_stamp stamp;    /* of the last step */
    bool ended, terminal; /* by the last step's flags */
    double episode;
} reader;

static phorl_status check_layout(const phorl_store *store, phorl_error *error)
{
    static const struct {
        const char *sign, *library;
    } others[] = {
        {"episode_0", "Minari"}, {"num_episodes", "d3rlpy"}, {"episode_terminals", "d3rlpy"}};
    for (int i = 0; i < PHORL_COUNT(others); i++)
        if (H5Lexists(store->file, others[i].sign, H5P_DEFAULT) > 0)
            return PHORL_REFUSE(error,
                                "%s is a %s dataset, which phorl does not read; save it in D4RL's "
                                "flat layout",
                                store->path, others[i].library);
    if (!phorl_store_has(store, "observations"))
        return PHORL_REFUSE(error, "%s has no 'observations', so it is not in D4RL's flat layout",
                            store->path);
    return PHORL_OK;
}

static phorl_status check_attributes(reader *from, phorl_error *error)
{
    const phorl_store *store = &from->store;
    double seconds = 0, wanted = from->table->schema->sample_seconds;
    int version = 0;
    from->own = phorl_store_has_attribute(store->file, PHORL_D4RL_VERSION);
    if ((from->own &&
         !phorl_store_number(store, store->file, PHORL_D4RL_VERSION, H5T_NATIVE_INT, &version)) ||
        (phorl_store_has_attribute(store->file, PHORL_D4RL_SAMPLE_TIME) &&
         !phorl_store_number(store, store->file, PHORL_D4RL_SAMPLE_TIME, H5T_NATIVE_DOUBLE,
                             &seconds)))
        return phorl_store_fault(store, "/", error);
    if (version > PHORL_D4RL_LATEST)
        return PHORL_REFUSE(error, "%s has format version %d; use a newer phorl", store->path,
                            version);
    if (seconds > 0 && wanted > 0 && fabs(seconds - wanted) > 1e-6 * wanted)
        return PHORL_REFUSE(error,
                            "%s was sampled every %.6g s, but sample_time is %.6g s; change "
                            "sample_time, or import the original log again",
                            store->path, seconds, wanted);
    return PHORL_OK;
}

static phorl_status match_name(const source *in, const char *const *names,
                               const phorl_column *column, int *position, phorl_error *error)
{
    phorl_suggestion suggestion = {.wrong = column->name};
    for (size_t i = 0; i < in->array.columns; i++) {
        if (strcmp(names[i], column->name) != 0)
            phorl_suggestion_offer(&suggestion, names[i]);
        else if (*position == ABSENT)
            *position = (int)i;
        else
            return PHORL_REFUSE(error, "%s: '%s' has two variables called '%s'",
                                in->array.store->path, in->array.name, column->name);
    }
    if (*position != ABSENT || column->need != PHORL_COLUMN_REQUIRED)
        return PHORL_OK;
    char hint[sizeof suggestion.hint];
    phorl_copy_printable(hint, sizeof hint, phorl_suggestion_hint(&suggestion));
    return PHORL_REFUSE(error, "%s: '%s' has no variable '%s'%s", in->array.store->path,
                        in->array.name, column->name, hint);
}

static phorl_status match_by_name(reader *from, phorl_d4rl_array which, phorl_error *error)
{
    const phorl_log_schema *schema = from->table->schema;
    source *in = &from->sources[which];
    const char **names = phorl_store_read_texts(in->array.id, PHORL_D4RL_VARIABLES,
                                                in->array.columns, &from->table->arena);
    if (!names)
        return PHORL_REFUSE(error, "%s: the attribute '%s' of '%s' must name its %zu columns",
                            from->store.path, PHORL_D4RL_VARIABLES, in->array.name,
                            in->array.columns);
    int count = phorl_d4rl_columns(schema, which, NULL, from->columns);
    for (const int *column = from->columns; column < from->columns + count; column++)
        PHORL_TRY(match_name(in, names, &schema->columns[*column], &in->positions[*column], error));
    return PHORL_OK;
}

static phorl_status refuse_width(reader *from, phorl_d4rl_array which, phorl_error *error)
{
    const phorl_log_schema *schema = from->table->schema;
    const phorl_array *array = &from->sources[which].array;
    int count = phorl_d4rl_columns(schema, which, NULL, from->columns);
    char listed[400] = "";
    for (int i = 0; i < count; i++) {
        size_t used = strlen(listed);
        snprintf(listed + used, sizeof listed - used, "%s%s", i ? ", " : ": ",
                 schema->columns[from->columns[i]].name);
    }
    return PHORL_REFUSE(error, "%s: '%s' has %zu columns, but the plant has %d%s", from->store.path,
                        array->name, array->columns, count, listed);
}

/* With no names to go by, the optional columns are all there or all absent. */
static phorl_status match_by_order(reader *from, phorl_d4rl_array which, phorl_error *error)
{
    const phorl_log_schema *schema = from->table->schema;
    source *in = &from->sources[which];
    int count = phorl_d4rl_columns(schema, which, NULL, from->columns);
    if ((size_t)count != in->array.columns)
        count = phorl_d4rl_columns(schema, which, from->table->present, from->columns);
    if ((size_t)count != in->array.columns)
        return refuse_width(from, which, error);
    for (int i = 0; i < count; i++)
        in->positions[from->columns[i]] = i;
    return PHORL_OK;
}

static phorl_status match_columns(reader *from, phorl_d4rl_array which, phorl_error *error)
{
    const phorl_log_schema *schema = from->table->schema;
    source *in = &from->sources[which];
    in->positions = PHORL_NEW(&from->table->arena, int, (size_t)schema->width);
    PHORL_CHECK_MEMORY(&from->table->arena, error);
    for (int i = 0; i < schema->width; i++)
        in->positions[i] = ABSENT;
    if (in->array.id == 0)
        return PHORL_OK;
    PHORL_TRY(phorl_store_has_attribute(in->array.id, PHORL_D4RL_VARIABLES)
                  ? match_by_name(from, which, error)
                  : match_by_order(from, which, error));
    for (int i = 0; i < schema->width; i++) {
        if (!phorl_column_is_read(&schema->columns[i]))
            in->positions[i] = ABSENT;
        from->table->present[i] |= in->positions[i] != ABSENT;
    }
    return PHORL_OK;
}

static bool is_used(reader *from, phorl_d4rl_array which)
{
    const phorl_log_schema *schema = from->table->schema;
    if (which == PHORL_D4RL_EPISODES || which == PHORL_D4RL_SAMPLES)
        return from->own;
    bool there = phorl_store_has(&from->store, phorl_d4rl_names[which]);
    if (which == PHORL_D4RL_NEXT || which == PHORL_D4RL_TIMEOUTS)
        return there;
    if (which != PHORL_D4RL_ACTIONS && which != PHORL_D4RL_REWARDS)
        return true;
    if (phorl_d4rl_columns(schema, which, NULL, from->columns) == 0)
        return false;
    phorl_column_need need = schema->columns[from->columns[0]].need;
    return which == PHORL_D4RL_ACTIONS || need == PHORL_COLUMN_REQUIRED ||
           (need == PHORL_COLUMN_OPTIONAL && there);
}

static phorl_status open_source(reader *from, phorl_d4rl_array which, phorl_error *error)
{
    const phorl_array *observations = &from->sources[PHORL_D4RL_OBSERVATIONS].array;
    phorl_array *array = &from->sources[which].array;
    PHORL_TRY(phorl_array_open(array, &from->store, phorl_d4rl_names[which], error));
    size_t columns = which <= PHORL_D4RL_ACTIONS ? array->columns
                     : which == PHORL_D4RL_NEXT  ? observations->columns
                                                 : 1;
    if (array->rows != observations->rows || array->columns != columns)
        return PHORL_REFUSE(error, "%s: '%s' is %zu by %zu, but should be %zu by %zu",
                            from->store.path, array->name, array->rows, array->columns,
                            observations->rows, columns);
    if (array->rows == 0)
        return PHORL_REFUSE(error, "%s has no data rows", from->store.path);
    from->sources[which].block =
        PHORL_NEW(&from->table->arena, double, array->block_rows * array->columns);
    PHORL_CHECK_MEMORY(&from->table->arena, error);
    return PHORL_OK;
}

static phorl_status move_to(source *in, size_t step, phorl_error *error)
{
    if (step == in->first + in->rows) {
        in->first = step;
        in->rows = PHORL_MIN(in->array.block_rows, in->array.rows - step);
        PHORL_TRY(
            phorl_array_move(&in->array, H5T_NATIVE_DOUBLE, step, in->rows, in->block, error));
    }
    in->row = in->block + (step - in->first) * in->array.columns;
    return PHORL_OK;
}

static double value_of(const reader *from, phorl_d4rl_array which)
{
    return from->sources[which].row ? *from->sources[which].row : 0;
}

static void copy_values(const reader *from, phorl_d4rl_array which, const double *stored,
                        double *row)
{
    const int *positions = from->sources[which].positions;
    for (int i = 0; i < from->table->schema->width; i++)
        if (positions[i] != ABSENT && isfinite(stored[positions[i]]))
            row[i] = stored[positions[i]];
}

/* Adds the state that the last step led to. A file without it does not hold the true end either,
 * so then the row before is no terminal. */
static phorl_status end_segment(reader *from, phorl_error *error)
{
    phorl_table *table = from->table;
    if (!from->expected) {
        table->stamps[table->rows - 1].last = true;
        phorl_table_lose(table, PHORL_LOSS_NO_NEXT, from->stamp.line);
        return PHORL_OK;
    }
    table->rows_added++;
    from->stamp.time++;
    phorl_stamp stamp = from->stamp;
    stamp.last = true;
    stamp.terminal = from->terminal;
    double *row = phorl_table_add(table, stamp);
    if (!row)
        return PHORL_OUT_OF_MEMORY(error);
    copy_values(from, PHORL_D4RL_OBSERVATIONS, from->expected, row);
    return PHORL_OK;
}

static bool is_expected(const reader *from)
{
    const source *in = &from->sources[PHORL_D4RL_OBSERVATIONS];
    for (size_t i = 0; from->expected && i < in->array.columns; i++)
        if (in->row[i] != from->expected[i] && !(isnan(in->row[i]) && isnan(from->expected[i])))
            return false;
    return true;
}

/* Ends the last step's segment unless this step carries it on, and moves the stamp here. */
static phorl_status follow_on(reader *from, phorl_error *error)
{
    bool broken = !from->ended && !is_expected(from);
    if (broken)
        phorl_table_lose(from->table, PHORL_LOSS_BREAK, from->stamp.line + 1);
    if (broken || from->ended)
        PHORL_TRY(end_segment(from, error));
    bool restarts = from->own ? value_of(from, PHORL_D4RL_EPISODES) != from->episode : from->ended;
    from->stamp.episode += restarts;
    from->stamp.time = restarts ? 0 : from->stamp.time + 1;
    return PHORL_OK;
}

static phorl_status read_step(reader *from, phorl_error *error)
{
    if (from->stamp.line > 0)
        PHORL_TRY(follow_on(from, error));
    from->stamp.line++;
    if (from->own)
        from->stamp.time = fmin(fmax(value_of(from, PHORL_D4RL_SAMPLES), 0), 0x1p53);
    double *row = phorl_table_add(from->table, from->stamp);
    if (!row)
        return PHORL_OUT_OF_MEMORY(error);
    for (int which = 0; which <= PHORL_D4RL_REWARDS; which++)
        if (from->sources[which].row)
            copy_values(from, which, from->sources[which].row, row);
    const source *next = &from->sources[PHORL_D4RL_NEXT];
    if (from->expected)
        memcpy(from->expected, next->row, next->array.columns * sizeof(double));
    double terminal = value_of(from, PHORL_D4RL_TERMINALS);
    bool timeout = value_of(from, PHORL_D4RL_TIMEOUTS) != 0;
    from->ended = timeout || terminal != 0;
    from->terminal = !timeout && terminal > 0;
    from->episode = value_of(from, PHORL_D4RL_EPISODES);
    return PHORL_OK;
}

static phorl_status open_sources(reader *from, phorl_error *error)
{
    phorl_arena *arena = &from->table->arena;
    from->columns = PHORL_NEW(arena, int, (size_t)from->table->schema->width);
    PHORL_CHECK_MEMORY(arena, error);
    for (int which = 0; which < PHORL_D4RL_ARRAYS; which++) {
        if (is_used(from, which))
            PHORL_TRY(open_source(from, which, error));
        if (which <= PHORL_D4RL_REWARDS)
            PHORL_TRY(match_columns(from, which, error));
    }
    const phorl_array *next = &from->sources[PHORL_D4RL_NEXT].array;
    if (next->id > 0)
        from->expected = PHORL_NEW(arena, double, next->columns);
    PHORL_CHECK_MEMORY(arena, error);
    return PHORL_OK;
}

static phorl_status read_contents(reader *from, phorl_error *error)
{
    PHORL_TRY(check_layout(&from->store, error));
    PHORL_TRY(check_attributes(from, error));
    PHORL_TRY(open_sources(from, error));
    from->table->is_dataset = true;
    from->table->is_clean = from->own;
    for (int i = 0; i < from->table->schema->width; i++)
        from->table->present[i] |= phorl_column_is_sparse(&from->table->schema->columns[i]);
    from->table->rows_read = from->sources[PHORL_D4RL_OBSERVATIONS].array.rows;
    for (size_t step = 0; step < from->table->rows_read; step++) {
        for (int which = 0; which < PHORL_D4RL_ARRAYS; which++)
            if (from->sources[which].array.id > 0)
                PHORL_TRY(move_to(&from->sources[which], step, error));
        PHORL_TRY(read_step(from, error));
    }
    return end_segment(from, error);
}

static phorl_status read_file(phorl_table *table, phorl_error *error)
{
    reader from = {.table = table};
    PHORL_TRY(phorl_store_open(&from.store, table->path, error));
    phorl_status status = read_contents(&from, error);
    for (int which = 0; which < PHORL_D4RL_ARRAYS; which++)
        status = phorl_array_close(&from.sources[which].array, status, error);
    return phorl_store_close(&from.store, status, error);
}

phorl_status phorl_table_read_hdf5(phorl_table *table, phorl_error *error)
{
    phorl_status status = PHORL_OK;
    PHORL_QUIETLY(status = read_file(table, error));
    return status;
}
