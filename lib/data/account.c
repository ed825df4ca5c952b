/* The account of what was read, kept and dropped. */
#include "data/table.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_REASON = 320 };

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

static void describe(const phorl_table *table, int kind, char *reason)
{
    static const struct {
        const char *before, *after; /* the time column's header, if there is an `after` */
    } words[PHORL_LOSS_CELL] = {
        [PHORL_LOSS_NO_DATA] = {"a line below the header holds no data", NULL},
        [PHORL_LOSS_DAMAGED] = {"a damaged line does not have the header's columns", NULL},
        [PHORL_LOSS_TIME] = {"'", "' is empty or not a time"},
        [PHORL_LOSS_REPEATED] = {"'", "' repeats, and the later row is kept"},
        [PHORL_LOSS_GAP] = {"a gap in '", "'"},
        [PHORL_LOSS_BACKWARDS] = {"'", "' goes backwards"},
        [PHORL_LOSS_NO_NEXT] = {"an episode's last step has no 'next_observations'", NULL},
        [PHORL_LOSS_BREAK] = {"'observations' differs from the last 'next_observations'", NULL},
    };
    const char *episode = table->schema->settings.episode;
    if (kind >= PHORL_LOSS_CELL) {
        const phorl_column *column = &table->schema->columns[kind - PHORL_LOSS_CELL];
        snprintf(reason, LONGEST_REASON, "'%s' is empty or not a number",
                 table->has_headers ? phorl_column_header(column) : column->name);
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

static bool add_count(json_t *object, const char *key, size_t count)
{
    return set_count(object, key, (size_t)json_integer_value(json_object_get(object, key)) + count);
}

static bool add_loss(json_t *dropped, const phorl_table *table, int kind)
{
    const phorl_loss *loss = &table->losses[kind];
    char words[LONGEST_REASON], reason[LONGEST_REASON], path[PATH_MAX];
    describe(table, kind, words);
    phorl_copy_printable(reason, sizeof reason, words);
    for (size_t i = 0; i < json_array_size(dropped); i++) {
        json_t *entry = json_array_get(dropped, i);
        if (strcmp(json_string_value(json_object_get(entry, "reason")), reason) == 0)
            return add_count(entry, "count", loss->count);
    }
    phorl_copy_printable(path, sizeof path, table->path);
    json_t *entry = json_pack("{ss sI so ss*}", "reason", reason, "count", (json_int_t)loss->count,
                              "first", json_sprintf("%s:%zu", path, loss->line), "value",
                              loss->cell.line == loss->line ? loss->cell.text : NULL);
    return json_array_append_new(dropped, entry) == 0;
}

phorl_status phorl_log_account_for(phorl_log *log, const phorl_table *table, phorl_error *error)
{
    if (!log->account)
        log->account = json_object();
    json_t *account = log->account;
    size_t episodes = log->segment_count ? log->segments[log->segment_count - 1].episode + 1 : 0;
    bool done =
        add_count(account, "files", 1) &&
        add_count(account, "files_without_time", table->has_headers && !table->time_header) &&
        add_count(account, "rows_read", table->rows_read) &&
        set_count(account, "rows", log->rows) &&
        set_count(account, "transitions", phorl_log_transitions(log)) &&
        set_count(account, "episodes", episodes) &&
        set_count(account, "segments", log->segment_count) &&
        (json_object_get(account, "dropped") ||
         json_object_set_new(account, "dropped", json_array()) == 0);
    for (int kind = 0; done && kind < PHORL_LOSS_CELL + log->width; kind++)
        if (table->losses[kind].count > 0)
            done = add_loss(json_object_get(account, "dropped"), table, kind);
    return done ? PHORL_OK : PHORL_OUT_OF_MEMORY(error);
}
