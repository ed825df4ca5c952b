/* A dataset into a table. */
#include "data/dataset.h"

#include "base/text.h"
#include "data/table.h"
#include "expr/parse.h"

enum { ABSENT = -1 };

/* One of the file's arrays, read some rows at a time. */
typedef struct window {
    phorl_array array;
    double *values;
    size_t first, rows; /* that it holds */
} window;

/* One of the file's fields. */
typedef struct source {
    const phorl_field *field; /* NULL if it is absent or not needed */
    window *windows;          /* [field->count] */
    double *row;              /* [field->columns] the current one */
    int *positions;           /* [width] of each of the schema's columns in a row, or ABSENT */
} source;

typedef struct reader {
    phorl_table *table;
    phorl_dataset dataset;
    source sources[PHORL_D4RL_ARRAYS];
    int *columns;         /* [width] scratch */
    double *expected;     /* the last step's next observation */
    double *next_labs;    /* and the lab values that go with it */
    phorl_stamp stamp;    /* of the last step */
    bool ended, terminal; /* by the last step's flags */
    double episode;
} reader;

/* A name that no variable can have is given as its `column`. */
static bool is_called(const phorl_column *column, const char *name)
{
    return strcmp(name, phorl_is_name(name) ? column->name : phorl_column_header(column)) == 0;
}

static phorl_status match_name(const reader *from, phorl_d4rl_array which, int index,
                               phorl_error *error)
{
    const phorl_column *column = &from->table->schema->columns[index];
    const phorl_field *field = from->sources[which].field;
    const char *path = from->dataset.store.path, *name = phorl_d4rl_names[which];
    int *position = &from->sources[which].positions[index];
    phorl_suggestion suggestion = {.wrong = column->name};
    for (size_t i = 0; i < field->columns; i++) {
        if (!is_called(column, field->names[i]))
            phorl_suggestion_offer(&suggestion, field->names[i]);
        else if (*position == ABSENT)
            *position = (int)i;
        else
            return PHORL_REFUSE(error, "%s: '%s' has two variables called '%s'", path, name,
                                column->name);
    }
    if (*position != ABSENT || column->need != PHORL_COLUMN_REQUIRED)
        return PHORL_OK;
    char hint[sizeof suggestion.hint];
    phorl_copy_printable(hint, sizeof hint, phorl_suggestion_hint(&suggestion));
    return PHORL_REFUSE(error, "%s: '%s' has no variable '%s'%s", path, name, column->name, hint);
}

static void forget_positions(reader *from, phorl_d4rl_array which)
{
    for (int i = 0; i < from->table->schema->width; i++)
        from->sources[which].positions[i] = ABSENT;
}

static phorl_status match_by_name(reader *from, phorl_d4rl_array which, phorl_error *error)
{
    int count = phorl_d4rl_columns(from->table->schema, which, NULL, from->columns), found = 0;
    for (const int *column = from->columns; column < from->columns + count; column++) {
        PHORL_TRY(match_name(from, which, *column, error));
        found += from->sources[which].positions[*column] != ABSENT;
    }
    return found > 0 || from->sources[which].field->is_named ? PHORL_OK : PHORL_BAD_INPUT;
}

static phorl_status refuse_width(reader *from, phorl_d4rl_array which, phorl_error *error)
{
    const phorl_log_schema *schema = from->table->schema;
    int count = phorl_d4rl_columns(schema, which, NULL, from->columns);
    char listed[400] = "";
    for (int i = 0; i < count; i++) {
        size_t used = strlen(listed);
        snprintf(listed + used, sizeof listed - used, "%s%s", i ? ", " : ": ",
                 schema->columns[from->columns[i]].name);
    }
    return PHORL_REFUSE(error, "%s: '%s' has %zu columns, but the plant has %d%s",
                        from->dataset.store.path, phorl_d4rl_names[which],
                        from->sources[which].field->columns, count, listed);
}

/* With no names to go by, the optional columns are all there or all absent. */
static phorl_status match_by_order(reader *from, phorl_d4rl_array which, phorl_error *error)
{
    const phorl_log_schema *schema = from->table->schema;
    source *in = &from->sources[which];
    int count = phorl_d4rl_columns(schema, which, NULL, from->columns);
    if ((size_t)count != in->field->columns)
        count = phorl_d4rl_columns(schema, which, from->table->present, from->columns);
    if ((size_t)count != in->field->columns)
        return refuse_width(from, which, error);
    forget_positions(from, which);
    for (int i = 0; i < count; i++)
        in->positions[from->columns[i]] = i;
    return PHORL_OK;
}

/* Names that were made up for the columns count only if the plant uses them throughout. */
static phorl_status match_columns(reader *from, phorl_d4rl_array which, phorl_error *error)
{
    const phorl_log_schema *schema = from->table->schema;
    source *in = &from->sources[which];
    forget_positions(from, which);
    if (in->field->is_named)
        PHORL_TRY(match_by_name(from, which, error));
    else if (match_by_name(from, which, NULL) != PHORL_OK)
        PHORL_TRY(match_by_order(from, which, error));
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
    if (from->dataset.fields[which].count == 0)
        return false;
    if (which != PHORL_D4RL_ACTIONS && which != PHORL_D4RL_REWARDS && which < PHORL_D4RL_LABS)
        return true;
    return phorl_d4rl_columns(schema, which, NULL, from->columns) > 0 &&
           phorl_column_is_read(&schema->columns[from->columns[0]]);
}

static phorl_status start_source(reader *from, phorl_d4rl_array which, phorl_error *error)
{
    phorl_arena *arena = &from->table->arena;
    const phorl_field *field = &from->dataset.fields[which];
    PHORL_TRY(phorl_dataset_describe(&from->dataset, which, error));
    from->sources[which] = (source){field, PHORL_NEW(arena, window, (size_t)field->count),
                                    PHORL_NEW(arena, double, field->columns),
                                    PHORL_NEW(arena, int, (size_t)from->table->schema->width)};
    PHORL_CHECK_MEMORY(arena, error);
    bool fills_columns = which <= PHORL_D4RL_REWARDS || which >= PHORL_D4RL_LABS;
    return fills_columns ? match_columns(from, which, error) : PHORL_OK;
}

/* A dataset from elsewhere has no lab values, which is no fault. */
static phorl_status check_columns(reader *from, phorl_error *error)
{
    phorl_table *table = from->table;
    for (int i = 0; i < table->plain->width; i++) {
        const phorl_column *column = &table->schema->columns[i];
        table->present[i] |= phorl_column_is_sparse(column);
        if (!table->present[i] && phorl_column_must_be_logged(column))
            return PHORL_REFUSE(error, "%s has no '%s'", from->dataset.store.path,
                                column->role == PHORL_COLUMN_REWARD ? "rewards" : column->name);
    }
    return from->dataset.layout == PHORL_LAYOUT_MINARI
               ? phorl_dataset_check_actions(&from->dataset, error)
               : PHORL_OK;
}

static phorl_status check_sample_time(const reader *from, phorl_error *error)
{
    double seconds = from->dataset.sample_seconds, wanted = from->table->schema->sample_seconds;
    if (seconds > 0 && wanted > 0 && fabs(seconds - wanted) > 1e-6 * wanted)
        return PHORL_REFUSE(error,
                            "%s was sampled every %.6g s, but sample_time is %.6g s; change "
                            "sample_time, or import the original log again",
                            from->dataset.store.path, seconds, wanted);
    return PHORL_OK;
}

static phorl_status start_sources(reader *from, phorl_error *error)
{
    phorl_arena *arena = &from->table->arena;
    from->columns = PHORL_NEW(arena, int, (size_t)from->table->schema->width);
    PHORL_CHECK_MEMORY(arena, error);
    for (int which = 0; which < PHORL_D4RL_ARRAYS; which++)
        if (is_used(from, which))
            PHORL_TRY(start_source(from, which, error));
    if (from->sources[PHORL_D4RL_NEXT].field)
        from->expected = PHORL_NEW(arena, double, from->dataset.fields[PHORL_D4RL_NEXT].columns);
    from->next_labs = PHORL_NEW(arena, double, from->dataset.fields[PHORL_D4RL_NEXT_LABS].columns);
    PHORL_CHECK_MEMORY(arena, error);
    return check_columns(from, error);
}

static bool has_extra_row(const reader *from, phorl_d4rl_array which)
{
    return from->dataset.layout == PHORL_LAYOUT_MINARI &&
           (which == PHORL_D4RL_OBSERVATIONS || which == PHORL_D4RL_NEXT);
}

static bool has_one_row(const reader *from, phorl_d4rl_array which)
{
    return from->dataset.layout == PHORL_LAYOUT_D3RLPY && which == PHORL_D4RL_TERMINALS;
}

/* The first array of a block gives its steps, and the first block every array's columns. */
static phorl_status check_shape(const reader *from, phorl_d4rl_array which, int leaf, size_t *steps,
                                phorl_error *error)
{
    const phorl_array *array = &from->sources[which].windows[leaf].array;
    size_t extra = has_extra_row(from, which);
    if (*steps == SIZE_MAX)
        *steps = array->rows - PHORL_MIN(extra, array->rows);
    size_t rows = has_one_row(from, which) ? 1 : *steps + extra, columns = 1;
    if (which <= PHORL_D4RL_ACTIONS || which == PHORL_D4RL_NEXT || which >= PHORL_D4RL_LABS)
        columns = from->dataset.fields[which == PHORL_D4RL_NEXT ? PHORL_D4RL_OBSERVATIONS : which]
                      .leaves[leaf]
                      .columns;
    if (array->rows != rows || (array->columns != columns && rows > 0))
        return PHORL_REFUSE(error, "%s: '%s' is %zu by %zu, but should be %zu by %zu",
                            from->dataset.store.path, array->name, array->rows, array->columns,
                            rows, columns);
    return PHORL_OK;
}

static phorl_status open_windows(reader *from, phorl_d4rl_array which, size_t block,
                                 phorl_arena *arena, size_t *steps, phorl_error *error)
{
    source *in = &from->sources[which];
    for (int i = 0; in->field && i < in->field->count; i++) {
        window *own = &in->windows[i];
        *own = (window){0};
        PHORL_TRY(phorl_dataset_open_leaf(&from->dataset, block, &in->field->leaves[i], arena,
                                          &own->array, error));
        PHORL_TRY(check_shape(from, which, i, steps, error));
        own->values = PHORL_NEW(arena, double, own->array.block_rows * own->array.columns);
        PHORL_CHECK_MEMORY(arena, error);
    }
    return PHORL_OK;
}

static phorl_status move_to(source *in, size_t row, phorl_error *error)
{
    double *to = in->row;
    for (window *own = in->windows; own < in->windows + in->field->count; own++) {
        if (row >= own->first + own->rows) {
            own->first = row;
            own->rows = PHORL_MIN(own->array.block_rows, own->array.rows - row);
            PHORL_TRY(phorl_array_move(&own->array, H5T_NATIVE_DOUBLE, row, own->rows, own->values,
                                       error));
        }
        to = mempcpy(to, own->values + (row - own->first) * own->array.columns,
                     own->array.columns * sizeof(double));
    }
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
    for (int i = 0; positions && i < from->table->schema->width; i++)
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
    copy_values(from, PHORL_D4RL_NEXT_LABS, from->next_labs, row);
    return PHORL_OK;
}

static bool is_expected(const reader *from)
{
    const source *in = &from->sources[PHORL_D4RL_OBSERVATIONS];
    for (size_t i = 0; from->expected && i < in->field->columns; i++)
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
    bool restarts =
        from->dataset.own ? value_of(from, PHORL_D4RL_EPISODES) != from->episode : from->ended;
    from->stamp.episode += restarts;
    from->stamp.time = restarts ? 0 : from->stamp.time + 1;
    return PHORL_OK;
}

/* Gymnasium's termination is a true end even at the time limit, whereas D4RL's flag may not be. */
static void read_flags(reader *from, bool ends_block)
{
    phorl_layout layout = from->dataset.layout;
    double terminal =
        layout == PHORL_LAYOUT_D3RLPY && !ends_block ? 0 : value_of(from, PHORL_D4RL_TERMINALS);
    bool timeout = value_of(from, PHORL_D4RL_TIMEOUTS) != 0;
    from->ended = timeout || terminal != 0 || ends_block;
    from->terminal = terminal > 0 && !(timeout && layout == PHORL_LAYOUT_FLAT);
    from->episode = value_of(from, PHORL_D4RL_EPISODES);
}

static phorl_status read_step(reader *from, bool ends_block, phorl_error *error)
{
    if (from->stamp.line > 0)
        PHORL_TRY(follow_on(from, error));
    from->stamp.line++;
    from->table->rows_read++;
    if (from->dataset.own)
        from->stamp.time = fmin(fmax(value_of(from, PHORL_D4RL_SAMPLES), 0), 0x1p53);
    double *row = phorl_table_add(from->table, from->stamp);
    if (!row)
        return PHORL_OUT_OF_MEMORY(error);
    for (int which = 0; which <= PHORL_D4RL_REWARDS; which++)
        copy_values(from, which, from->sources[which].row, row);
    copy_values(from, PHORL_D4RL_LABS, from->sources[PHORL_D4RL_LABS].row, row);
    const source *next = &from->sources[PHORL_D4RL_NEXT],
                 *labs = &from->sources[PHORL_D4RL_NEXT_LABS];
    if (next->field)
        memcpy(from->expected, next->row, next->field->columns * sizeof(double));
    if (labs->field)
        memcpy(from->next_labs, labs->row, labs->field->columns * sizeof(double));
    read_flags(from, ends_block);
    return PHORL_OK;
}

static phorl_status read_steps(reader *from, size_t block, phorl_arena *arena, phorl_error *error)
{
    size_t steps = SIZE_MAX;
    for (int which = 0; which < PHORL_D4RL_ARRAYS; which++)
        PHORL_TRY(open_windows(from, which, block, arena, &steps, error));
    for (size_t step = 0; step < steps; step++) {
        for (int which = 0; which < PHORL_D4RL_ARRAYS; which++) {
            bool leads = which == PHORL_D4RL_NEXT && has_extra_row(from, which);
            if (from->sources[which].field)
                PHORL_TRY(move_to(&from->sources[which],
                                  has_one_row(from, which) ? 0 : step + leads, error));
        }
        PHORL_TRY(read_step(from, step + 1 == steps, error));
    }
    return PHORL_OK;
}

static phorl_status read_block(reader *from, size_t block, phorl_error *error)
{
    phorl_arena arena = {0};
    phorl_status status = read_steps(from, block, &arena, error);
    for (source *in = from->sources; in < from->sources + PHORL_D4RL_ARRAYS; in++)
        for (int i = 0; in->field && i < in->field->count; i++)
            status = phorl_array_close(&in->windows[i].array, status, error);
    phorl_arena_free(&arena);
    return status;
}

static phorl_status read_file(reader *from, phorl_error *error)
{
    phorl_table *table = from->table;
    PHORL_TRY(phorl_dataset_open(&from->dataset, table->path, error));
    if (from->dataset.fields[PHORL_D4RL_OBSERVATIONS].count == 0)
        return PHORL_REFUSE(error, "%s has no 'observations'", table->path);
    PHORL_TRY(check_sample_time(from, error));
    PHORL_TRY(start_sources(from, error));
    table->is_dataset = true;
    table->is_clean = from->dataset.own;
    for (size_t block = 0; block < from->dataset.blocks; block++)
        PHORL_TRY(read_block(from, block, error));
    if (table->rows == 0)
        return PHORL_REFUSE(error, "%s has no data rows", table->path);
    return end_segment(from, error);
}

phorl_status phorl_table_read_hdf5(phorl_table *table, phorl_error *error)
{
    reader from = {.table = table};
    phorl_status status = PHORL_OK;
    PHORL_QUIETLY(status = read_file(&from, error); phorl_dataset_close(&from.dataset));
    return status;
}
