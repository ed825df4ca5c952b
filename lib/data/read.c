/* Logs from files and from memory. */
#include "data/log.h"

#include "data/table.h"

#include <math.h>

static phorl_status check_same_columns(const phorl_log *log, const phorl_table *table,
                                       const char *first_path, phorl_error *error)
{
    for (int i = 0; i < log->width; i++)
        if (log->present[i] != table->present[i])
            return PHORL_REFUSE(error,
                                "%s has '%s' but %s does not; give it in every log or in none",
                                log->present[i] ? first_path : table->path,
                                phorl_column_header(&table->schema->columns[i]),
                                log->present[i] ? table->path : first_path);
    return PHORL_OK;
}

static phorl_status append_file(phorl_log *log, phorl_table *table, const char *first_path,
                                phorl_error *error)
{
    if (phorl_is_dataset(table->path))
        PHORL_TRY(phorl_table_read_hdf5(table, error));
    else
        PHORL_TRY(phorl_table_read_csv(table, error));
    PHORL_TRY(phorl_table_to_samples(table, error));
    if (log->account)
        PHORL_TRY(check_same_columns(log, table, first_path, error));
    return phorl_log_append(log, table, error);
}

static phorl_status join_file(phorl_table *whole, const char *path, phorl_error *error)
{
    if (phorl_is_dataset(path))
        return PHORL_REFUSE(error, "%s has no times to be joined by; set log.files to separate",
                            path);
    phorl_table part;
    phorl_status status = phorl_table_start(&part, whole->plain, path, whole->threads, error);
    part.record = whole->record;
    if (status == PHORL_OK)
        status = phorl_table_read_csv(&part, error);
    if (status == PHORL_OK)
        status = phorl_table_join(whole, &part, error);
    phorl_table_free(&part);
    return status;
}

static phorl_status append_record(phorl_log *log, phorl_table *whole, int count, phorl_error *error)
{
    whole->record->first_lines = PHORL_NEW(&whole->arena, size_t, (size_t)count + 1);
    PHORL_CHECK_MEMORY(&whole->arena, error);
    for (int i = 0; i < count; i++)
        PHORL_TRY(join_file(whole, whole->record->paths[i], error));
    for (int i = 0; i < log->width; i++)
        if (!whole->present[i] && phorl_column_must_be_logged(&whole->schema->columns[i]))
            return PHORL_REFUSE(error, "none of the joined files has '%s'",
                                phorl_column_header(&whole->schema->columns[i]));
    PHORL_TRY(phorl_table_to_samples(whole, error));
    return phorl_log_append(log, whole, error);
}

static phorl_status append_joined(phorl_log *log, const phorl_log_schema *schema,
                                  const char *const *paths, int count, int threads,
                                  phorl_error *error)
{
    phorl_record record = {.paths = paths, .episodes = json_object()};
    phorl_table whole;
    phorl_status status = phorl_table_start(&whole, schema, paths[0], threads, error);
    whole.record = &record;
    if (status == PHORL_OK)
        status = append_record(log, &whole, count, error);
    phorl_table_free(&whole);
    json_decref(record.episodes);
    return status;
}

static phorl_status keep_if_whole(phorl_status status, phorl_log **log)
{
    if (status != PHORL_OK) {
        phorl_log_destroy(*log);
        *log = NULL;
    }
    return status;
}

phorl_status phorl_log_read_files(const phorl_log_schema *schema, const char *const *paths,
                                  int count, int threads, phorl_log **log, phorl_error *error)
{
    PHORL_TRY(phorl_log_allocate(schema->width, 0, 0, log, error));
    if (count > 1 && schema->settings.files == PHORL_FILES_JOINED)
        return keep_if_whole(append_joined(*log, schema, paths, count, threads, error), log);
    phorl_status status = count > 0 ? PHORL_OK : PHORL_REFUSE(error, "no log was given");
    for (int i = 0; i < count && status == PHORL_OK; i++) {
        phorl_table table;
        status = phorl_table_start(&table, schema, paths[i], threads, error);
        if (status == PHORL_OK)
            status = append_file(*log, &table, paths[0], error);
        phorl_table_free(&table);
    }
    return keep_if_whole(status, log);
}

static phorl_status find_columns(phorl_table *table, const double *const *columns,
                                 phorl_error *error)
{
    for (int i = 0; i < table->plain->width; i++) {
        const phorl_column *column = &table->schema->columns[i];
        if (!phorl_column_is_read(column))
            continue;
        table->present[i] = columns[i] != NULL;
        if (!columns[i] && phorl_column_must_be_logged(column))
            return PHORL_REFUSE(error, "the log has no column '%s'", column->name);
    }
    return PHORL_OK;
}

static phorl_status copy_columns(phorl_table *table, const double *const *columns,
                                 const double *episodes, size_t rows, phorl_error *error)
{
    if (rows == 0)
        return PHORL_REFUSE(error, "the log has no data rows");
    PHORL_TRY(find_columns(table, columns, error));
    phorl_stamp stamp = {0};
    for (double label = NAN; table->rows_read < rows; table->rows_read++) {
        size_t row = table->rows_read;
        stamp.line++;
        stamp.adrift = false;
        if (episodes && isnan(episodes[row])) {
            phorl_table_drop(table, PHORL_LOSS_EPISODE, stamp);
            stamp.adrift = true;
        } else if (episodes) {
            stamp.episode += !isnan(label) && episodes[row] != label;
            label = episodes[row];
        }
        double *values = phorl_table_add(table, stamp);
        if (!values)
            return PHORL_OUT_OF_MEMORY(error);
        for (int i = 0; i < table->schema->width; i++)
            if (table->present[i] && isfinite(columns[i][row]))
                values[i] = columns[i][row];
    }
    return phorl_table_to_samples(table, error);
}

phorl_status phorl_log_from_columns(const phorl_log_schema *schema, const double *const *columns,
                                    const double *episodes, size_t rows, phorl_log **log,
                                    phorl_error *error)
{
    PHORL_TRY(phorl_log_allocate(schema->width, 0, 0, log, error));
    phorl_table table;
    phorl_status status = phorl_table_start(&table, schema, "memory", 1, error);
    if (status == PHORL_OK)
        status = copy_columns(&table, columns, episodes, rows, error);
    if (status == PHORL_OK)
        status = phorl_log_append(*log, &table, error);
    phorl_table_free(&table);
    return keep_if_whole(status, log);
}
