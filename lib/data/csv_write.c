/* Cells and whole logs as CSV. */
#include "data/csv.h"

#include "base/file.h"
#include "data/decimal.h"
#include "data/table.h"

#include <math.h>
#include <string.h>

void phorl_csv_write_text(FILE *stream, const char *text)
{
    bool formula = *text && strchr("=+-@\t\r", *text);
    bool quoted = *text == ' ' || strpbrk(text, ",;\t\"\r\n");
    if (quoted)
        putc('"', stream);
    if (formula)
        putc('\'', stream);
    for (; *text; text++) {
        if (*text == '"')
            putc('"', stream);
        putc(*text, stream);
    }
    if (quoted)
        putc('"', stream);
}

void phorl_csv_write_number(FILE *stream, double value)
{
    char text[PHORL_DECIMAL_SIZE];
    if (!isnan(value))
        fwrite(text, 1, (size_t)phorl_decimal_format(value, text), stream);
}

typedef struct writer {
    const phorl_log_schema *schema;
    const phorl_log *log;
    FILE *stream;
    double step;                 /* one sample, in the time column's unit */
    bool has_terminals;          /* and so a column to mark them */
    size_t row, episode, sample; /* of the next line */
} writer;

static bool is_written(const writer *to, int column)
{
    return to->log->present[column] && to->schema->columns[column].role != PHORL_COLUMN_ELAPSED;
}

static const char *header_for(const char *setting, const char *usual)
{
    return setting && strcmp(setting, PHORL_NO_COLUMN) != 0 ? setting : usual;
}

/* Under its own header, a column would be shifted again when the file is read. */
static void write_heading(FILE *stream, const phorl_column *column)
{
    char shifted[256];
    snprintf(shifted, sizeof shifted, "%s shifted", phorl_column_header(column));
    phorl_csv_write_text(stream, column->shift != 0 ? shifted : phorl_column_header(column));
}

static void write_header(const writer *to)
{
    phorl_csv_write_text(to->stream, header_for(to->schema->settings.episode, "episode"));
    putc(',', to->stream);
    phorl_csv_write_text(to->stream, header_for(to->schema->settings.time, "time"));
    for (int i = 0; i < to->log->width; i++)
        if (is_written(to, i)) {
            putc(',', to->stream);
            write_heading(to->stream, &to->schema->columns[i]);
        }
    fputs(to->has_terminals ? "," PHORL_END_HEADER "\n" : "\n", to->stream);
}

typedef enum row_form { PLAIN, TERMINAL, WITHOUT_ACTION, WITHOUT_TIME } row_form;

static void write_row(writer *to, row_form form)
{
    const double *values = phorl_log_row(to->log, to->row++);
    phorl_csv_write_number(to->stream, (double)to->episode);
    putc(',', to->stream);
    /* Rounding keeps three steps of 0.1 from showing as 0.30000000000000004. */
    double time = (double)to->sample++ * to->step, rounded = round(time * 1e9) / 1e9;
    if (form != WITHOUT_TIME)
        phorl_csv_write_number(to->stream, to->step > 1e-6 ? rounded : time);
    for (int i = 0; i < to->log->width; i++)
        if (is_written(to, i)) {
            putc(',', to->stream);
            if (form != WITHOUT_ACTION || !phorl_column_spans_interval(&to->schema->columns[i]))
                phorl_csv_write_number(to->stream, values[i]);
        }
    if (to->has_terminals)
        fputs(form == TERMINAL ? "," PHORL_END_TERMINAL : ",", to->stream);
    putc('\n', to->stream);
}

/* Rows outside the segments must stay outside: by a bad measurement, or else by having no time. */
static void write_loose_rows(writer *to, size_t end)
{
    while (to->row < end) {
        bool bad = false;
        for (int i = 0; i < to->log->width; i++)
            bad |= isnan(phorl_log_row(to->log, to->row)[i]) && is_written(to, i) &&
                   !phorl_column_is_sparse(&to->schema->columns[i]) &&
                   !phorl_column_spans_interval(&to->schema->columns[i]);
        write_row(to, bad ? PLAIN : WITHOUT_TIME);
    }
}

/* Writes the rows before a segment, and moves the episode and the time to its start. */
static void approach(writer *to, const phorl_segment *segment)
{
    bool continues = segment > to->log->segments && segment->episode == to->episode;
    if (!continues) {
        write_loose_rows(to, segment->first - PHORL_MIN(segment->first, segment->start));
        to->episode = segment->episode;
        to->sample = 0;
    }
    write_loose_rows(to, segment->first);
    to->sample = segment->start >= to->sample ? segment->start : to->sample + 1;
}

static void write_segment(writer *to, const phorl_segment *segment)
{
    const phorl_segment *next = segment + 1;
    approach(to, segment);
    for (size_t i = 1; i < segment->rows; i++)
        write_row(to, PLAIN);
    bool touches = next < to->log->segments + to->log->segment_count &&
                   next->episode == segment->episode && next->first == to->row + 1 &&
                   next->start == to->sample + 1;
    write_row(to, segment->terminal ? TERMINAL : touches ? WITHOUT_ACTION : PLAIN);
}

phorl_status phorl_log_write_csv(const phorl_log_schema *schema, const phorl_log *log,
                                 const char *path, phorl_error *error)
{
    double unit = 1;
    PHORL_TRY(phorl_log_time_unit(&schema->settings, &unit, error));
    phorl_draft draft;
    PHORL_TRY(phorl_draft_open(&draft, path, error));
    writer to = {.schema = schema, .log = log, .stream = draft.stream};
    to.step = schema->sample_seconds > 0 ? schema->sample_seconds / unit : 1;
    for (size_t i = 0; i < log->segment_count; i++)
        to.has_terminals |= log->segments[i].terminal;
    write_header(&to);
    for (size_t i = 0; i < log->segment_count; i++)
        write_segment(&to, &log->segments[i]);
    write_loose_rows(&to, log->rows);
    return phorl_draft_finish(&draft, PHORL_OK, error);
}
