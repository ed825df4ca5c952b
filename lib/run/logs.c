/* The public face of logs: a plant says how they are read. */
#include "run/run.h"

#include "base/json.h"
#include "base/text.h"

phorl_status phorl_check_log(const phorl_plant *plant, const phorl_log *log, phorl_error *error)
{
    bool fits = log->width == plant->width;
    for (int column = 0; column < plant->width && fits; column++)
        fits = log->present[column] || !phorl_column_must_be_logged(&plant->schema.columns[column]);
    return fits ? PHORL_OK
                : PHORL_REFUSE(error, "the log was not read for the plant '%s'", plant->name);
}

phorl_status phorl_log_read(const phorl_plant *plant, const char *const *paths, int count,
                            const phorl_options *options, phorl_log **log, phorl_error *error)
{
    return phorl_log_read_files(&plant->schema, paths, count, options ? options->threads : 0, log,
                                error);
}

static phorl_status place_column(const phorl_plant *plant, const char *name, const double *values,
                                 const double **columns, phorl_error *error)
{
    phorl_suggestion suggestion = {.wrong = name};
    int column = phorl_plant_find(plant, name);
    column = column < 0 && strcmp(name, "episode") == 0 ? plant->width : column;
    if (column >= 0 && !columns[column]) {
        columns[column] = values;
        return PHORL_OK;
    }
    for (int other = 0; other < plant->elapsed; other++)
        phorl_suggestion_offer(&suggestion, plant->quantities[other].name);
    return column >= 0 ? PHORL_REFUSE(error, "the column '%s' is given twice", name)
                       : PHORL_REFUSE(error, "the plant has no variable '%s'%s", name,
                                      phorl_suggestion_hint(&suggestion));
}

phorl_status phorl_log_create(const phorl_plant *plant, const char *const *names,
                              const double *const *columns, int count, size_t rows, phorl_log **log,
                              phorl_error *error)
{
    /* The episodes follow the plant's columns. */
    const double *placed[PHORL_MAX_VARIABLES + 1] = {0};
    *log = NULL;
    for (int i = 0; i < count; i++)
        PHORL_TRY(place_column(plant, names[i], columns[i], placed, error));
    for (int column = 0; column < plant->width; column++)
        if (!phorl_column_is_read(&plant->schema.columns[column]))
            placed[column] = NULL;
    return phorl_log_from_columns(&plant->schema, placed, placed[plant->width], rows, log, error);
}

void phorl_fill_setpoints(const phorl_plant *plant, phorl_log *log)
{
    PHORL_FOR_SPAN (column, plant->setpoints)
        for (size_t row = 0; row < log->rows && !log->present[column]; row++)
            phorl_log_row(log, row)[column] =
                (plant->quantities[column].low + plant->quantities[column].high) / 2;
}

size_t phorl_log_rows(const phorl_log *log)
{
    return log->rows;
}

json_t *phorl_log_report(const phorl_log *log)
{
    if (log->account)
        return json_deep_copy(log->account);
    size_t episodes = log->segment_count ? log->segments[log->segment_count - 1].episode + 1 : 0;
    return json_pack("{sI sI sI s[]}", "rows", (json_int_t)log->rows, "transitions",
                     (json_int_t)phorl_log_transitions(log), "episodes", (json_int_t)episodes,
                     "dropped");
}

char *phorl_log_summary(const phorl_log *log)
{
    json_t *report = phorl_log_report(log);
    char *text = phorl_json_text(report);
    json_decref(report);
    return text;
}

void phorl_log_free(phorl_log *log)
{
    phorl_log_destroy(log);
}
