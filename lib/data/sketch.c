/* A glance at a CSV file suggests its settings. The reader then takes every column with them, so
 * what is sketched is known to read. */
#include "data/sketch.h"

#include "data/dataset.h"
#include "data/glance.h"
#include "data/grid.h"

typedef struct sketcher {
    phorl_sketch *sketch;
    phorl_arena *arena;
    phorl_log_schema schema;
    phorl_csv csv;
    phorl_lines lines;
    phorl_glance glance;
} sketcher;

static const phorl_glanced *first_of_kind(const sketcher *s, phorl_cell_kind kind)
{
    for (int i = 0; i < s->glance.count; i++)
        if (phorl_glanced_kind(&s->glance.columns[i]) == kind && *s->glance.columns[i].header)
            return &s->glance.columns[i];
    return NULL;
}

/* A number is taken for the time if it is called something like it, and runs one way. */
static const phorl_glanced *find_numeric_time(const sketcher *s)
{
    static const char *const words[] = {"time", "zeit",    "second", "minute",
                                        "hour", "elapsed", "x_value"};
    for (const phorl_glanced *at = s->glance.columns; at < s->glance.columns + s->glance.count;
         at++) {
        bool named = strcmp(at->header, "t") == 0 || phorl_csv_unit_seconds(at->header) > 0;
        for (int i = 0; i < PHORL_COUNT(words); i++)
            named |= strcasestr(at->header, words[i]) != NULL;
        int turns = PHORL_MIN(at->rises, at->falls), steps = at->rises + at->falls;
        if (named && steps > 0 &&
            (turns == 0 || (s->csv.episode != PHORL_NO_CELL && 4 * turns < steps)))
            return at;
    }
    return NULL;
}

static void suggest_time(sketcher *s)
{
    phorl_log_settings *settings = &s->schema.settings;
    const phorl_glanced *date = first_of_kind(s, PHORL_CELL_DATE), *time = NULL;
    if (s->csv.time != PHORL_NO_CELL)
        time = &s->glance.columns[s->csv.time];
    if (!time && !settings->time) {
        time = first_of_kind(s, PHORL_CELL_MOMENT);
        time = time ? time : first_of_kind(s, PHORL_CELL_CLOCK);
        time = time ? time : find_numeric_time(s);
        time = time ? time : date;
        settings->time = time ? time->header : NULL;
    }
    if (time && date && phorl_glanced_kind(time) == PHORL_CELL_CLOCK &&
        s->csv.date == PHORL_NO_CELL && !settings->date)
        settings->date = date->header;
    double unit = time && time->unit ? phorl_csv_unit_seconds(time->unit) : 0;
    if (unit != 0 && unit != 1 && !settings->time_unit)
        settings->time_unit = phorl_csv_unit_name(unit);
}

static bool is_special(const phorl_csv *csv, int position)
{
    return position == csv->time || position == csv->date || position == csv->episode ||
           position == csv->end;
}

/* With no variable to look for, the header shows its time and its episodes, and with one that is
 * never there, whether it is the long form by its names. */
static phorl_status read_header(sketcher *s, bool for_long_form, phorl_error *error)
{
    static const phorl_column absent = {.name = "\n"};
    s->schema.columns = &absent;
    s->schema.width = s->csv.may_be_long = for_long_form;
    phorl_status status = phorl_csv_read_header(&s->csv, s->glance.header_line, error);
    if (status != PHORL_OK)
        phorl_error_prefix(error, "%s:%zu: ", s->lines.path, s->glance.header_number);
    return status;
}

/* Under other names, it is a column of text and a single one of numbers beside the time. */
static void suggest_long_form(sketcher *s)
{
    phorl_log_settings *settings = &s->schema.settings;
    const phorl_glanced *tag = first_of_kind(s, PHORL_CELL_TEXT), *value = NULL;
    int numeric = 0;
    for (int i = 0; i < s->glance.count; i++)
        if (!is_special(&s->csv, i) && s->glance.columns[i].kinds[PHORL_CELL_NUMBER] > 0) {
            value = &s->glance.columns[i];
            numeric++;
        }
    if (tag && numeric == 1 && s->csv.time != PHORL_NO_CELL &&
        read_header(s, true, NULL) != PHORL_OK) {
        settings->tag = settings->tag ? settings->tag : tag->header;
        settings->value = settings->value ? settings->value : value->header;
    }
}

static phorl_status add_column(sketcher *s, phorl_sketched column, phorl_error *error)
{
    PHORL_CHECK_MEMORY(s->arena, error);
    if (s->sketch->count == PHORL_MOST_CELLS)
        return PHORL_REFUSE(error, "%s has more than %d tags, too many to list", s->lines.path,
                            PHORL_MOST_CELLS);
    if (!phorl_is_utf8(column.header))
        return PHORL_REFUSE(error, "%s:%zu: the line is not UTF-8 text; set log.encoding",
                            s->lines.path, s->lines.number);
    column.unit = column.unit && phorl_is_utf8(column.unit) ? column.unit : NULL;
    s->sketch->columns[s->sketch->count++] = column;
    return PHORL_OK;
}

static phorl_status list_columns(sketcher *s, phorl_error *error)
{
    for (int i = 0; i < s->glance.count; i++) {
        const phorl_glanced *column = &s->glance.columns[i];
        int namesakes = 0;
        for (int k = 0; k < s->glance.count; k++)
            namesakes += strcmp(s->glance.columns[k].header, column->header) == 0;
        phorl_cell_kind kind = phorl_glanced_kind(column);
        const char *doubt = namesakes > 1              ? "the header is not unique"
                            : kind > PHORL_CELL_NUMBER ? "a time"
                                                       : NULL;
        if (strcasecmp(column->header, "reward") == 0)
            s->sketch->has_reward = true;
        else if (*column->header && !is_special(&s->csv, i))
            PHORL_TRY(add_column(s, (phorl_sketched){column->header, column->unit, .doubt = doubt},
                                 error));
    }
    return PHORL_OK;
}

static phorl_status list_tags(sketcher *s, json_t *seen, phorl_error *error)
{
    for (phorl_line line;;) {
        PHORL_TRY(phorl_lines_next(&s->lines, &line, error));
        if (!line.text)
            return PHORL_OK;
        if (line.number <= s->glance.header_number ||
            phorl_csv_split(&s->csv, line.text) != PHORL_ROW_SOUND)
            continue;
        const char *tag = phorl_csv_cell(&s->csv, s->csv.tag);
        if (!*tag || json_object_get(seen, tag) || isnan(phorl_csv_time(&s->csv)))
            continue;
        if (json_object_set_new_nocheck(seen, tag, json_null()) != 0)
            return PHORL_OUT_OF_MEMORY(error);
        PHORL_TRY(add_column(s, (phorl_sketched){.header = phorl_arena_text(s->arena, "%s", tag)},
                             error));
    }
}

static phorl_status find_columns(sketcher *s, phorl_error *error)
{
    PHORL_TRY(phorl_glance_at(&s->lines, &s->csv, s->arena, &s->glance, error));
    if (!phorl_lines_rewind(&s->lines))
        return PHORL_REFUSE(error, "%s is a pipe, which cannot be read twice; save it as a file",
                            s->lines.path);
    s->csv.separator = s->glance.separator;
    s->csv.knows_separator = true; /* so that a position means the same in both */
    PHORL_TRY(read_header(s, false, error));
    suggest_time(s);
    PHORL_TRY(read_header(s, false, error));
    suggest_long_form(s);
    if (read_header(s, true, NULL) != PHORL_OK) {
        const char *tag = s->schema.settings.tag;
        PHORL_TRY(read_header(s, tag && strcmp(tag, PHORL_NO_COLUMN) != 0, error));
        return list_columns(s, error);
    }
    json_t *seen = json_object();
    phorl_status status = list_tags(s, seen, error);
    json_decref(seen);
    return status;
}

/* What a column's cells come to. */
typedef struct contents {
    phorl_tally values, steps;
    double empty, bad, latest;
} contents;

static contents contents_of(const phorl_table *table, int column)
{
    contents found = {.latest = NAN};
    const phorl_series *series = &table->series[column];
    for (size_t i = 0; i < (table->in_series ? series->count : table->rows); i++) {
        double value = table->in_series ? series->at[i].value : phorl_table_row(table, i)[column];
        *(phorl_is_empty(value) ? &found.empty : &found.bad) += isnan(value) != 0;
        if (isnan(value))
            continue;
        phorl_tally_add(&found.values, value);
        if (!isnan(found.latest))
            phorl_tally_add(&found.steps, value - found.latest);
        found.latest = value;
    }
    return found;
}

static const char *doubt_about(contents found, bool records_changes)
{
    if (found.values.count == 0 || found.bad > found.values.count)
        return found.bad > 0 ? "text, which log.keep can use" : "empty";
    if (found.values.low == found.values.high)
        return "it never changes";
    if (found.steps.count > 8 && found.steps.low == found.steps.high)
        return "a counter";
    bool sparse = found.empty > found.values.count && !records_changes;
    return sparse ? "mostly empty; a lab value needs `measured: sometimes`" : NULL;
}

/* A log records changes if none of its columns is filled in throughout. */
static bool judge_columns(sketcher *s, const phorl_table *table, const int *places)
{
    contents *found = PHORL_NEW(s->arena, contents, (size_t)table->schema->width);
    bool records_changes = found && table->time_header && !table->in_series;
    for (int i = 0; found && i < table->schema->width; i++) {
        found[i] = contents_of(table, i);
        records_changes &= found[i].values.count < 0.9 * (double)table->rows ||
                           found[i].bad > 0.5 * (double)table->rows;
    }
    for (int i = 0; found && i < table->schema->width; i++)
        s->sketch->columns[places[i]].doubt = doubt_about(found[i], records_changes);
    return records_changes;
}

/* Spreadsheets count days since 1900 in steps that are no round numbers, and computers count
 * milliseconds since 1970. */
static void suggest_time_unit(sketcher *s, const phorl_pace *pace)
{
    double scaled = pace->median / pow(10, floor(log10(pace->median)) - 1);
    bool serial = pace->earliest > 20000 && pace->latest < 80000 && pace->median < 0.2 &&
                  fabs(scaled - round(scaled)) > 0.05;
    bool epoch = pace->earliest > 1e11 && pace->latest < 1e13;
    if (serial || epoch) {
        double unit = serial ? 86400 : 1e-3;
        s->schema.settings.time_unit = phorl_csv_unit_name(unit);
        s->sketch->spacing *= unit;
        s->sketch->longest_step *= unit;
    }
}

static phorl_status judge_table(sketcher *s, const phorl_table *table, const int *places,
                                phorl_error *error)
{
    bool records_changes = judge_columns(s, table, places);
    PHORL_CHECK_MEMORY(s->arena, error);
    phorl_stamps busiest = phorl_table_stamps(table);
    for (int i = 0; i < table->schema->width; i++)
        if (table->series[i].count > busiest.count)
            busiest = phorl_series_stamps(&table->series[i]);
    phorl_pace pace = {0};
    if (table->time_header)
        PHORL_TRY(phorl_survey_pace(busiest, 0, &pace, error));
    s->sketch->spacing = pace.steady > 0.7 ? pace.usual.mean : pace.median;
    s->sketch->longest_step = records_changes ? pace.long_step : 0;
    if (table->bare_time && pace.median > 0)
        suggest_time_unit(s, &pace);
    return PHORL_OK;
}

static phorl_status read_columns(sketcher *s, const char *path, int threads, phorl_error *error)
{
    phorl_column *columns = PHORL_NEW(s->arena, phorl_column, PHORL_MOST_FIELD_COLUMNS);
    int *places = PHORL_NEW(s->arena, int, PHORL_MOST_FIELD_COLUMNS);
    PHORL_CHECK_MEMORY(s->arena, error);
    s->schema.columns = columns;
    s->schema.width = 0;
    for (int i = 0; i < s->sketch->count; i++) {
        phorl_sketched *column = &s->sketch->columns[i];
        if (s->schema.width == PHORL_MOST_FIELD_COLUMNS)
            column->doubt = "past the limit on variables";
        if (column->doubt)
            continue;
        places[s->schema.width] = i;
        columns[s->schema.width++] = (phorl_column){column->header, .role = PHORL_COLUMN_ACTION};
    }
    if (s->schema.width == 0)
        return PHORL_REFUSE(error, "%s has no column or tag to make a variable of", path);
    phorl_table table;
    phorl_status status = phorl_table_start(&table, &s->schema, path, threads, error);
    if (status == PHORL_OK)
        status = phorl_table_read_csv(&table, error);
    if (status == PHORL_OK)
        status = judge_table(s, &table, places, error);
    phorl_table_free(&table);
    return status;
}

phorl_status phorl_sketch_csv(const char *path, int threads, phorl_arena *arena,
                              phorl_sketch *sketch, phorl_error *error)
{
    static const phorl_column none = {"", .need = PHORL_COLUMN_UNREAD};
    sketcher s = {sketch, arena,
                  .schema = {.width = 1, .columns = &none, .settings = sketch->settings}};
    s.schema.settings.keep = NULL;
    sketch->columns = PHORL_NEW(arena, phorl_sketched, PHORL_MOST_CELLS);
    PHORL_TRY(phorl_csv_start(&s.csv, &s.schema, arena, error));
    PHORL_TRY(phorl_lines_open(&s.lines, path, sketch->settings.encoding, arena, error));
    phorl_status status = find_columns(&s, error);
    phorl_lines_close(&s.lines);
    PHORL_TRY(status);
    PHORL_TRY(read_columns(&s, path, threads, error));
    sketch->settings = s.schema.settings;
    return PHORL_OK;
}

static phorl_status list_variables(phorl_dataset *dataset, const char *path, phorl_arena *arena,
                                   phorl_sketch *sketch, phorl_error *error)
{
    const phorl_field *fields = dataset->fields;
    PHORL_TRY(phorl_dataset_open(dataset, path, error));
    PHORL_TRY(phorl_dataset_describe(dataset, PHORL_D4RL_OBSERVATIONS, error));
    PHORL_TRY(phorl_dataset_describe(dataset, PHORL_D4RL_ACTIONS, error));
    PHORL_TRY(phorl_dataset_check_actions(dataset, error));
    sketch->columns =
        PHORL_NEW(arena, phorl_sketched,
                  fields[PHORL_D4RL_OBSERVATIONS].columns + fields[PHORL_D4RL_ACTIONS].columns);
    for (int which = 0; sketch->columns && which <= PHORL_D4RL_ACTIONS; which++)
        for (size_t i = 0; i < fields[which].columns; i++)
            sketch->columns[sketch->count++] =
                (phorl_sketched){phorl_arena_text(arena, "%s", fields[which].names[i]),
                                 .is_action = which == PHORL_D4RL_ACTIONS};
    PHORL_CHECK_MEMORY(arena, error);
    sketch->spacing = dataset->sample_seconds;
    sketch->has_reward = fields[PHORL_D4RL_REWARDS].count > 0;
    return PHORL_OK;
}

phorl_status phorl_sketch_dataset(const char *path, phorl_arena *arena, phorl_sketch *sketch,
                                  phorl_error *error)
{
    phorl_dataset dataset;
    phorl_status status = PHORL_OK;
    PHORL_QUIETLY(status = list_variables(&dataset, path, arena, sketch, error);
                  phorl_dataset_close(&dataset));
    return status;
}
