/* The account of what was read, kept and dropped. */
#include "data/table.h"

#include "base/json.h"

#include <limits.h>
#include <stdio.h>

enum { LONGEST_REASON = 320 };

static const char *name_of(const phorl_table *table, int index)
{
    const phorl_column *column = &table->schema->columns[index];
    return table->has_headers ? phorl_column_header(column) : column->name;
}

static void describe_between(const phorl_table *table, char *reason)
{
    double sample = table->schema->sample_seconds;
    if (table->spacing < sample)
        snprintf(reason, LONGEST_REASON,
                 "between sample instants: by '%s' the rows are %.6g s apart, and sample_time is "
                 "%.6g s",
                 table->time_header, table->spacing, sample);
    else
        snprintf(reason, LONGEST_REASON, "between sample instants by '%s'", table->time_header);
}

static void describe_cell(const phorl_table *table, int kind, char *reason)
{
    static const char *const words[PHORL_FLAWS] = {
        [PHORL_FLAW_TEXT] = "is empty or not a number",
        [PHORL_FLAW_CODE] = "holds a code that is declared bad",
        [PHORL_FLAW_RANGE] = "is outside its valid range",
        [PHORL_FLAW_SILENT] = "has no reading for this time",
        [PHORL_FLAW_SHIFTED] = "is shifted from a time that was not logged",
        [PHORL_FLAW_UNWANTED] = "was left out by log.keep",
        [PHORL_FLAW_DAMAGE] = "may have been on a damaged line",
    };
    int column = (kind - PHORL_LOSS_CELL) / PHORL_FLAWS;
    snprintf(reason, LONGEST_REASON, "'%s' %s", name_of(table, column),
             phorl_column_is_sparse(&table->schema->columns[column])
                 ? "has a value in a gap, or two in one sample"
                 : words[(kind - PHORL_LOSS_CELL) % PHORL_FLAWS]);
}

static void describe(const phorl_table *table, int kind, char *reason)
{
    static const struct {
        const char *before, *after; /* the time column's header, if there is an `after` */
    } words[PHORL_LOSS_CELL] = {
        [PHORL_LOSS_NO_DATA] = {"a line below the header holds no data", NULL},
        [PHORL_LOSS_DAMAGED] = {"a damaged line does not have the header's columns", NULL},
        [PHORL_LOSS_TIME] = {"'", "' is empty or not a time"},
        [PHORL_LOSS_OTHER_TAG] = {"the plant does not use the tag", NULL},
        [PHORL_LOSS_UNWANTED] = {"log.keep leaves the row out", NULL},
        [PHORL_LOSS_REPEATED] = {"'", "' repeats, and the later row is kept"},
        [PHORL_LOSS_GAP] = {"a gap in '", "'"},
        [PHORL_LOSS_BACKWARDS] = {"'", "' goes backwards"},
        [PHORL_LOSS_NO_NEXT] = {"an episode's last step has no 'next_observations'", NULL},
        [PHORL_LOSS_BREAK] = {"'observations' differs from the last 'next_observations'", NULL},
        [PHORL_LOSS_ALONE] = {"a sound row has no neighbour to make a transition with", NULL},
    };
    const char *episode = table->schema->settings.episode;
    if (kind >= PHORL_LOSS_CELL) {
        describe_cell(table, kind, reason);
    } else if (kind == PHORL_LOSS_EPISODE) {
        snprintf(reason, LONGEST_REASON, "'%s' is empty", episode ? episode : "episode");
    } else if (kind == PHORL_LOSS_BETWEEN) {
        describe_between(table, reason);
    } else {
        const char *after = words[kind].after;
        snprintf(reason, LONGEST_REASON, "%s%s%s", words[kind].before,
                 after ? table->time_header : "", after ? after : "");
    }
}

static bool set_count(json_t *object, const char *key, size_t count)
{
    return json_object_set_new(object, key, json_integer((json_int_t)count)) == 0;
}

static size_t count_in(const json_t *object, const char *key)
{
    return (size_t)json_integer_value(json_object_get(object, key));
}

static bool add_count(json_t *object, const char *key, size_t count)
{
    return set_count(object, key, count_in(object, key) + count);
}

static json_t *list_in(json_t *account, const char *key)
{
    if (!json_object_get(account, key))
        json_object_set_new(account, key, json_array());
    return json_object_get(account, key);
}

/* The entry of a list whose `key` is the text, which is added if it is missing. */
static json_t *entry_for(json_t *list, const char *key, const char *words)
{
    char text[LONGEST_REASON];
    phorl_copy_printable(text, sizeof text, words);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (strcmp(json_string_value(json_object_get(json_array_get(list, i), key)), text) == 0)
            return json_array_get(list, i);
    json_t *entry = json_pack("{ss}", key, text);
    return json_array_append_new(list, entry) == 0 ? entry : NULL;
}

static bool set_place(json_t *entry, const phorl_table *table, size_t line)
{
    char path[PATH_MAX];
    phorl_copy_printable(path, sizeof path, phorl_table_locate(table, &line));
    return json_object_set_new(entry, "first", json_sprintf("%s:%zu", path, line)) == 0;
}

static bool add_loss(json_t *dropped, const phorl_table *table, int kind)
{
    const phorl_loss *loss = &table->losses[kind];
    if (loss->count == 0)
        return true;
    char reason[LONGEST_REASON];
    describe(table, kind, reason);
    json_t *entry = entry_for(dropped, "reason", reason);
    if (!add_count(entry, "count", loss->count) || !add_count(entry, "rows", loss->rows))
        return false;
    if (json_object_get(entry, "first"))
        return true;
    return set_place(entry, table, loss->line) &&
           (loss->cell.line != loss->line ||
            json_object_set_new(entry, "value", json_string(loss->cell.text)) == 0);
}

static bool add_freeze(json_t *stuck, const phorl_table *table, int column, phorl_freeze freeze)
{
    json_t *entry = entry_for(stuck, "column", name_of(table, column));
    if (count_in(entry, "rows") >= freeze.rows)
        return true;
    phorl_json_set(entry, "value", phorl_table_row(table, freeze.first)[column]);
    return set_count(entry, "rows", freeze.rows) &&
           set_place(entry, table, table->stamps[freeze.first].line);
}

static phorl_status add_stuck_sensors(json_t *account, const phorl_table *table, phorl_error *error)
{
    phorl_arena arena = {0};
    json_t *stuck = list_in(account, "stuck");
    phorl_freeze *freezes = PHORL_NEW(&arena, phorl_freeze, (size_t)table->schema->width);
    PHORL_CHECK_MEMORY(&arena, error);
    phorl_status status = phorl_table_find_stuck(table, freezes, error);
    for (int i = 0; i < table->schema->width && status == PHORL_OK; i++)
        if (freezes[i].rows > 0 && !add_freeze(stuck, table, i, freezes[i]))
            status = PHORL_OUT_OF_MEMORY(error);
    phorl_arena_free(&arena);
    return status;
}

/* Many holes look like a log that records only changes, but only its owner can say so. */
static void add_note(json_t *account, const phorl_table *table)
{
    size_t holes = table->losses[PHORL_LOSS_GAP].count;
    for (int i = 0; i < table->schema->width; i++)
        holes += table->losses[phorl_loss_of(i, PHORL_FLAW_SILENT)].rows +
                 table->losses[phorl_loss_of(i, PHORL_FLAW_EMPTY)].rows;
    json_t *notes = list_in(account, "notes");
    if (json_array_size(notes) > 0 || !table->time_header || table->schema->max_gap > 0)
        return;
    if (table->longest_hold > 0)
        PHORL_NOTE(account,
                   "the readings come unevenly, so each is held until the next; a silence of over "
                   "%.4g s is a gap, which log.max_gap changes",
                   table->longest_hold);
    else if (holes > 2 && 10 * holes > table->rows)
        PHORL_NOTE(account, "many samples are missing; if the log records only changes, set "
                            "log.max_gap, and give a lab value `measured: sometimes`");
}

static size_t count_kept_rows(const phorl_log *log, size_t first_row)
{
    size_t kept = 0;
    for (size_t i = log->segment_count; i-- > 0 && log->segments[i].first >= first_row;)
        kept += log->segments[i].rows > 1 ? log->segments[i].rows : 0;
    return kept;
}

static bool add_totals(json_t *account, const phorl_log *log, const phorl_table *table)
{
    size_t episodes = log->segment_count ? log->segments[log->segment_count - 1].episode + 1 : 0;
    return add_count(account, "files", table->record ? (size_t)table->record->count : 1) &&
           add_count(account, "files_without_time", table->has_headers && !table->time_header) &&
           add_count(account, "rows_read", table->rows_read) &&
           add_count(account, "rows_added", table->rows_added) &&
           add_count(account, "rows_merged", table->rows_merged) &&
           add_count(account, "rows_kept", count_kept_rows(log, log->rows)) &&
           set_count(account, "rows", log->rows + table->rows) &&
           set_count(account, "transitions", phorl_log_transitions(log)) &&
           set_count(account, "episodes", episodes) &&
           set_count(account, "segments", log->segment_count);
}

phorl_status phorl_log_account_for(phorl_log *log, const phorl_table *table, phorl_error *error)
{
    if (!log->account)
        log->account = json_object();
    bool done = add_totals(log->account, log, table) && list_in(log->account, "dropped");
    for (int kind = 0; done && kind < phorl_loss_of(log->width, 0); kind++)
        done = kind == PHORL_LOSS_ALONE || add_loss(list_in(log->account, "dropped"), table, kind);
    /* Lone rows follow from the other losses, so they come last. */
    if (!done || !add_loss(list_in(log->account, "dropped"), table, PHORL_LOSS_ALONE))
        return PHORL_OUT_OF_MEMORY(error);
    PHORL_TRY(add_stuck_sensors(log->account, table, error));
    add_note(log->account, table);
    return PHORL_OK;
}
