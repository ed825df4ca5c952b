/* A CSV file into a table: finding the header, and telling rows of data from everything else. */
#include "data/csv.h"

#include "base/text.h"
#include "data/batch.h"
#include "data/tags.h"

#include <limits.h>
#include <math.h>
#include <string.h>

enum { MOST_PREAMBLE_LINES = 1000, MOST_PREAMBLE_BYTES = 4 << 20 };

/* What one reading of the file has met so far. */
typedef struct progress {
    size_t sound_rows;
    phorl_stamp latest; /* of those */
    size_t holes;       /* lines without data since the last row, in a file with no time */
    unsigned episode, headers;
    int usual_cells; /* the winner of a running majority vote among the rows */
    size_t lead;
    int damaged_cells; /* on the first damaged line */
} progress;

typedef struct reader {
    phorl_table *table;
    phorl_lines lines;
    phorl_csv csv;
    phorl_batch *batch;
    phorl_tags tags;
    json_t *labels;  /* the number of each episode, where rows may come in any order */
    double *values;  /* [width] */
    char *likeliest; /* the line most like the header */
    int short_rows;  /* the cells in a row of a file that leaves out its last columns, or 0 */
    progress pass;
} reader;

static phorl_status adopt_header(reader *from, const char *line, phorl_error *error)
{
    phorl_csv *csv = &from->csv;
    phorl_table *table = from->table;
    if (phorl_csv_read_header(csv, line, error) != PHORL_OK) {
        phorl_error_prefix(error, "%s:%zu: ", table->path, csv->line);
        return PHORL_BAD_INPUT;
    }
    if (from->short_rows)
        csv->fewest_cells = PHORL_MIN(csv->fewest_cells, from->short_rows);
    phorl_batch_forget(from->batch);
    if (from->pass.sound_rows > 0) {
        if (table->in_series != (csv->tag != PHORL_NO_CELL))
            return PHORL_REFUSE(error, "%s:%zu: the wide and the long form cannot share a file",
                                table->path, csv->line);
        /* Files that were joined. Without a time, nothing says that one continues the other. */
        from->pass.headers += !table->time_header;
        from->pass.holes = 0;
        return PHORL_OK;
    }
    phorl_table_clear(table);
    table->time_header =
        csv->time == PHORL_NO_CELL ? NULL : phorl_arena_text(&table->arena, "%s", csv->time_header);
    PHORL_CHECK_MEMORY(&table->arena, error);
    table->in_series = csv->tag != PHORL_NO_CELL;
    if (table->in_series)
        return phorl_tags_start(&from->tags, table, csv, error);
    for (int i = 0; i < table->schema->width; i++)
        table->present[i] = csv->positions[i] != PHORL_NO_CELL;
    return PHORL_OK;
}

/* If no line has every required column, the nearest miss gives the message. */
static phorl_status find_header(reader *from, phorl_error *error)
{
    size_t bytes = 0, likeliest_line = 0;
    int fewest_missing = INT_MAX, most_cells = 0;
    while (fewest_missing > 0 && from->lines.number < MOST_PREAMBLE_LINES &&
           bytes < MOST_PREAMBLE_BYTES) {
        phorl_line line;
        PHORL_TRY(phorl_lines_next(&from->lines, &line, error));
        if (!line.text)
            break;
        bytes += line.length;
        int missing = phorl_csv_try_header(&from->csv, line.text), cells = from->csv.filled;
        if (cells > 0 &&
            (missing < fewest_missing || (missing == fewest_missing && cells > 2 * most_cells))) {
            fewest_missing = missing;
            most_cells = cells;
            likeliest_line = line.number;
            memcpy(from->likeliest, line.text, line.length + 1);
        }
    }
    if (!likeliest_line)
        return PHORL_REFUSE(error, "%s is empty", from->table->path);
    from->csv.line = likeliest_line;
    return adopt_header(from, from->likeliest, error);
}

static bool is_header(reader *from, const char *line)
{
    char separator = from->csv.separator;
    bool found = phorl_csv_try_header(&from->csv, line) == 0;
    from->csv.separator = separator;
    return found;
}

static phorl_stamp stamp_here(const reader *from, double time, bool adrift)
{
    return (phorl_stamp){.time = time,
                         .line = (uint32_t)from->csv.line,
                         .episode = from->pass.episode + from->pass.headers,
                         .adrift = adrift};
}

/* A units row that contradicts the default would make every spacing wrong. */
static phorl_status check_time_unit(const reader *from, phorl_error *error)
{
    const phorl_csv *csv = &from->csv;
    const char *cell = phorl_csv_cell(csv, csv->time);
    double seconds = phorl_csv_unit_seconds(cell);
    if (seconds == 0 || seconds == 1 || csv->has_time_unit)
        return PHORL_OK;
    const char *unit = phorl_csv_unit_name(seconds);
    return PHORL_REFUSE(error, "%s:%zu: this line gives '%s' in %s; set log.time_unit to %s",
                        from->table->path, csv->line, csv->time_header, unit, unit);
}

/* Where there is a time, it shows whether a sample is missing. Otherwise one may be. */
static phorl_status pass_over(reader *from, phorl_error *error)
{
    phorl_table_lose(from->table, PHORL_LOSS_NO_DATA, from->csv.line);
    from->pass.holes += from->pass.sound_rows > 0 && !from->table->time_header;
    return from->pass.sound_rows == 0 ? check_time_unit(from, error) : PHORL_OK;
}

static phorl_status fill_holes(reader *from, phorl_error *error)
{
    for (; from->pass.holes > 0; from->pass.holes--) {
        if (!phorl_table_add(from->table, stamp_here(from, NAN, true)))
            return PHORL_OUT_OF_MEMORY(error);
        from->table->rows_added++;
        from->table->losses[PHORL_LOSS_NO_DATA].rows++;
    }
    return PHORL_OK;
}

static phorl_status add_damaged_row(reader *from, phorl_error *error)
{
    if (from->table->losses[PHORL_LOSS_DAMAGED].count == 0)
        from->pass.damaged_cells = from->csv.filled;
    phorl_table_drop(from->table, PHORL_LOSS_DAMAGED, stamp_here(from, NAN, false));
    PHORL_TRY(fill_holes(from, error));
    from->table->rows_read++;
    if (from->table->in_series)
        return phorl_tags_add_damage(&from->tags, stamp_here(from, NAN, true), error);
    if (!phorl_table_add(from->table, stamp_here(from, NAN, true)))
        return PHORL_OUT_OF_MEMORY(error);
    return PHORL_OK;
}

/* With a date column, either cell may be the one at fault. */
static void keep_time(reader *from)
{
    const phorl_csv *csv = &from->csv;
    phorl_excerpt *kept = &from->table->losses[PHORL_LOSS_TIME].cell;
    const char *date = csv->numeric_time ? "" : phorl_csv_cell(csv, csv->date);
    char text[sizeof kept->text];
    snprintf(text, sizeof text, "%s%s%s", date, *date ? " " : "", phorl_csv_cell(csv, csv->time));
    phorl_excerpt_keep(kept, csv->line, text);
}

/* In series, a label means the same episode wherever it stands. */
static long read_episode(reader *from)
{
    long episode = phorl_csv_episode(&from->csv);
    if (episode < 0 || from->csv.episode == PHORL_NO_CELL ||
        !(from->table->in_series || from->table->record))
        return episode;
    const char *label = from->csv.label;
    if (!json_object_get(from->labels, label))
        json_object_set_new_nocheck(from->labels, label,
                                    json_integer((json_int_t)json_object_size(from->labels)));
    const json_t *number = json_object_get(from->labels, label);
    return number ? (long)json_integer_value(number) : -1;
}

/* Reads the row's episode, and says where the row stands. */
static phorl_stamp stamp_row(reader *from, double time)
{
    phorl_csv *csv = &from->csv;
    long episode = read_episode(from);
    bool timeless = from->table->time_header && isnan(time);
    if (episode >= 0)
        from->pass.episode = (unsigned)episode;
    if (timeless || episode < 0)
        phorl_table_drop(from->table, timeless ? PHORL_LOSS_TIME : PHORL_LOSS_EPISODE,
                         stamp_here(from, time, false));
    if (timeless)
        keep_time(from);
    phorl_stamp stamp = stamp_here(from, time, timeless || episode < 0);
    stamp.terminal =
        csv->end != PHORL_NO_CELL && strcmp(phorl_csv_cell(csv, csv->end), PHORL_END_TERMINAL) == 0;
    return from->pass.latest = stamp;
}

static phorl_status add_row(reader *from, double time, phorl_error *error)
{
    const phorl_csv *csv = &from->csv;
    phorl_table *table = from->table;
    PHORL_TRY(fill_holes(from, error));
    table->rows_read++;
    from->pass.sound_rows++;
    if (table->in_series)
        return phorl_tags_add(&from->tags, stamp_row(from, time), error);
    double *row = phorl_table_add(table, stamp_row(from, time));
    if (!row)
        return PHORL_OUT_OF_MEMORY(error);
    for (int i = 0; i < table->schema->width; i++) {
        row[i] = from->values[i];
        if (isnan(row[i]))
            phorl_excerpt_keep(&table->losses[phorl_loss_of(i, 0)].cell, csv->line,
                               phorl_csv_cell(csv, csv->positions[i]));
    }
    return PHORL_OK;
}

/* False if no cell holds a number. */
static bool read_values(reader *from)
{
    phorl_csv *csv = &from->csv;
    if (from->table->in_series)
        return phorl_is_digit(*phorl_csv_cell(csv, csv->value));
    bool any = false;
    for (int i = 0; i < csv->schema->width; i++) {
        bool present = from->table->present[i];
        from->values[i] =
            present ? phorl_csv_parse(csv, i, phorl_csv_cell(csv, csv->positions[i])) : 0;
        any |= present && !isnan(from->values[i]) && !csv->schema->columns[i].texts;
    }
    return any || csv->numbers.doubted;
}

static bool is_summary(const phorl_csv *csv)
{
    static const char *const words[] = {"total", "totals", "grand total", "sum", "average", "mean"};
    const char *first = phorl_csv_cell(csv, 0);
    for (int i = 0; *first >= 'A' && i < PHORL_COUNT(words); i++)
        if (strcasecmp(first, words[i]) == 0)
            return true;
    return false;
}

static void vote(progress *pass, int cells)
{
    if (pass->lead == 0)
        pass->usual_cells = cells;
    pass->lead = cells == pass->usual_cells ? pass->lead + 1 : pass->lead - 1;
}

static phorl_status read_line(reader *from, const char *line, phorl_error *error)
{
    phorl_csv *csv = &from->csv;
    phorl_csv_row row = phorl_csv_split(csv, line);
    if (row == PHORL_ROW_EMPTY)
        return csv->count == 1 || from->table->time_header ? PHORL_OK : pass_over(from, error);
    vote(&from->pass, csv->count);
    if (row == PHORL_ROW_SOUND) {
        double time = from->table->time_header ? phorl_csv_time(csv) : NAN;
        bool has_time = !isnan(time);
        if ((has_time || !is_summary(csv)) && (read_values(from) || has_time))
            return add_row(from, time, error);
    }
    bool damaged = row == PHORL_ROW_DAMAGED && csv->count > 1 && strpbrk(line, "0123456789");
    if (is_header(from, line))
        return adopt_header(from, line, error);
    phorl_csv_split(csv, line);
    return damaged ? add_damaged_row(from, error) : pass_over(from, error);
}

/* Some writers leave out a last column, such as a comment, wherever it is empty. */
static bool learn_short_rows(reader *from)
{
    const phorl_csv *csv = &from->csv;
    int cells = from->pass.usual_cells, last = PHORL_MAX(csv->time, csv->episode);
    last = PHORL_MAX(last, PHORL_MAX(csv->tag, csv->value));
    for (int i = 0; i < csv->schema->width; i++)
        last = PHORL_MAX(last, csv->positions[i]);
    if (from->short_rows || cells >= csv->fewest_cells || cells <= last ||
        from->table->losses[PHORL_LOSS_DAMAGED].count <= from->pass.sound_rows)
        return false;
    from->short_rows = cells;
    return true;
}

/* Stops early if the rows show that those before them must be read again. */
static phorl_status read_rows(reader *from, bool *again, phorl_error *error)
{
    phorl_csv *csv = &from->csv;
    const char *path = from->table->path;
    for (;;) {
        phorl_line line;
        size_t plain_rows = 0;
        PHORL_TRY(phorl_batch_add_rows(from->batch, &from->pass.latest, &plain_rows, error));
        from->pass.sound_rows += plain_rows;
        PHORL_TRY(phorl_lines_next(&from->lines, &line, error));
        if (!line.text)
            break;
        csv->line = line.number;
        PHORL_TRY(read_line(from, line.text, error));
        if (phorl_numbers_outdated(&csv->numbers))
            return phorl_numbers_settle(&csv->numbers, path, again, error);
        if (phorl_dates_outdated(&csv->dates))
            return phorl_dates_settle(&csv->dates, path, again, error);
    }
    *again = learn_short_rows(from);
    return *again ? PHORL_OK : phorl_csv_settle(csv, path, again, error);
}

static phorl_status check_rows(const reader *from, phorl_error *error)
{
    const phorl_table *table = from->table;
    const phorl_loss *damaged = &table->losses[PHORL_LOSS_DAMAGED];
    const phorl_loss *timeless = &table->losses[PHORL_LOSS_TIME];
    if (damaged->count > from->pass.sound_rows)
        return PHORL_REFUSE(error,
                            "%s:%zu: the line has %d cells and the header has %d, and most lines "
                            "are like it; put quotes around cells that hold the separator",
                            table->path, damaged->line, from->pass.damaged_cells,
                            from->csv.most_cells);
    if (from->pass.sound_rows == 0)
        return PHORL_REFUSE(error, "%s has no data rows below its header", table->path);
    if (2 * timeless->count > from->pass.sound_rows)
        return PHORL_REFUSE(error,
                            "%s:%zu: '%s' in '%s' is not a number, a date or a time of day, and "
                            "most rows are like it; write times like 2024-01-31 08:30:00, or set "
                            "log.time to another column or to none",
                            table->path, timeless->line, timeless->cell.text, table->time_header);
    return PHORL_OK;
}

/* Joined files count their days from one date. Bare times of day have nothing to carry over. */
static void start_dates(reader *from)
{
    const phorl_record *record = from->table->record;
    phorl_dates *dates = &from->csv.dates;
    dates->started = record && record->dates.started && record->dates.dated;
    dates->midnight = 0;
    if (!dates->started)
        return;
    phorl_dates learnt = *dates;
    *dates = record->dates;
    dates->order = learnt.order == PHORL_DATE_AUTO ? dates->order : learnt.order;
}

/* A late row may show what earlier ones meant. Each thing is learnt once, so the passes end. */
static phorl_status read_file(reader *from, phorl_error *error)
{
    for (;;) {
        bool again = false;
        start_dates(from);
        PHORL_TRY(find_header(from, error));
        PHORL_TRY(read_rows(from, &again, error));
        if (!again)
            return check_rows(from, error);
        if (!phorl_lines_rewind(&from->lines))
            return PHORL_REFUSE(error,
                                "%s:%zu: this line changes the meaning of earlier ones, and a pipe "
                                "cannot be read twice; save it as a file, or set log.decimal and "
                                "log.date_order",
                                from->table->path, from->csv.line);
        from->pass = (progress){0};
        from->csv.label[0] = '\0';
        from->csv.episodes = 0;
    }
}

static phorl_status finish(reader *from, phorl_error *error)
{
    phorl_table *table = from->table;
    table->has_headers = true;
    table->has_labels = from->csv.episode != PHORL_NO_CELL;
    table->numeric_time = from->csv.numeric_time;
    table->bare_time = from->csv.numeric_time && !from->csv.has_time_unit;
    table->lines = from->lines.number;
    if (table->record)
        table->record->dates = from->csv.dates;
    return table->in_series ? phorl_tags_finish(&from->tags, error) : PHORL_OK;
}

phorl_status phorl_table_read_csv(phorl_table *table, phorl_error *error)
{
    const phorl_log_schema *schema = table->schema;
    reader from = {.table = table,
                   .values = PHORL_NEW(&table->arena, double, (size_t)schema->width),
                   .likeliest = PHORL_NEW(&table->arena, char, PHORL_LONGEST_LINE + 1)};
    PHORL_TRY(phorl_csv_start(&from.csv, schema, &table->arena, error));
    from.csv.may_be_long = true;
    from.csv.is_part = table->record != NULL;
    from.batch = phorl_batch_create(table, &from.csv, &from.lines, &from.tags);
    PHORL_CHECK_MEMORY(&table->arena, error);
    PHORL_TRY(phorl_lines_open(&from.lines, table->path, schema->settings.encoding, &table->arena,
                               error));
    from.labels = table->record ? json_incref(table->record->episodes) : json_object();
    phorl_status status = from.labels ? read_file(&from, error) : PHORL_OUT_OF_MEMORY(error);
    if (status == PHORL_OK)
        status = finish(&from, error);
    phorl_lines_close(&from.lines);
    phorl_tags_free(&from.tags);
    json_decref(from.labels);
    return status;
}
