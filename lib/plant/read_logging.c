/* How a plant's variables are logged: their columns, bad values, shifts and resampling. */
#include "plant/reader.h"

#include "data/keep.h"

#include <math.h>
#include <string.h>

static phorl_status read_headers(phorl_reader *reader, const phorl_item *item, phorl_column *column)
{
    if (!item || item->kind != PHORL_ITEM_LIST || item->count == 0)
        return phorl_read_text(reader, item, &column->header);
    const char **headers = PHORL_NEW(&reader->plant->arena, const char *, item->count + 1);
    PHORL_CHECK_MEMORY(&reader->plant->arena, reader->error);
    const char **next = headers;
    PHORL_EACH (header, item)
        PHORL_TRY(phorl_read_text(reader, header, next++));
    column->header = headers[0];
    column->aliases = headers + 1;
    return PHORL_OK;
}

/* One number, or a list of them. */
static phorl_status read_codes(phorl_reader *reader, const phorl_item *item, phorl_codes *codes)
{
    enum { MOST_CODES = 64 };
    if (!item)
        return PHORL_OK;
    bool listed = item->kind == PHORL_ITEM_LIST;
    if (item->count > MOST_CODES)
        return PHORL_MISTAKE(reader, item, "at most %d codes can be declared bad", MOST_CODES);
    double *values = PHORL_NEW(&reader->plant->arena, double, item->count + 1);
    PHORL_CHECK_MEMORY(&reader->plant->arena, reader->error);
    *codes = (phorl_codes){listed ? item->count : 1, values};
    PHORL_EACH (code, listed ? item : NULL)
        PHORL_TRY(phorl_read_number(reader, code, -INFINITY, values++));
    return listed ? PHORL_OK : phorl_read_number(reader, item, -INFINITY, values);
}

/* A bare number could be seconds or samples, so it needs a unit unless the two are the same. */
static phorl_status read_samples(phorl_reader *reader, const phorl_item *item, double low,
                                 double *samples)
{
    if (!item)
        return PHORL_OK;
    double sample = reader->plant->schema.sample_seconds, unit = 0;
    phorl_item amount = *item;
    const char *word = strstr(item->text, "sample");
    if (word && (strcmp(word, "sample") == 0 || strcmp(word, "samples") == 0)) {
        amount.text =
            phorl_arena_text(reader->scratch, "%.*s", (int)(word - item->text), item->text);
        PHORL_CHECK_MEMORY(reader->scratch, reader->error);
        return phorl_read_number(reader, &amount, low, samples);
    }
    PHORL_TRY(phorl_read_duration(reader, item, low, samples, &unit));
    if (unit == 0 && sample != 0 && sample != 1 && *samples != 0)
        return PHORL_MISTAKE(reader, item, "is this '%s s' or '%s samples'? Write its unit",
                             item->text, item->text);
    if (unit > 0 && sample == 0)
        return PHORL_MISTAKE(reader, item, "a time needs a sample_time in the plant file");
    *samples *= unit > 0 ? unit / sample : 1;
    *samples = fabs(*samples - round(*samples)) < 1e-9 ? round(*samples) : *samples;
    return PHORL_OK;
}

static phorl_status read_max_gap(phorl_reader *reader, const phorl_item *item, double *seconds)
{
    double sample = reader->plant->schema.sample_seconds;
    if (item && sample == 0)
        return PHORL_MISTAKE(reader, item, "'max_gap' needs a sample_time in the plant file");
    if (item && strcmp(item->text, "none") == 0)
        *seconds = INFINITY;
    else
        PHORL_TRY(read_samples(reader, item, 1e-12, seconds));
    *seconds *= sample;
    return PHORL_OK;
}

static phorl_status read_resampling(phorl_reader *reader, const phorl_item *item,
                                    phorl_column *column)
{
    if (!item)
        return PHORL_OK;
    bool mean = strcmp(item->text, "mean") == 0;
    if (!mean && strcmp(item->text, "hold") != 0)
        return PHORL_MISTAKE(reader, item, "'resample' must be hold or mean");
    if (phorl_column_is_sparse(column))
        return PHORL_MISTAKE(reader, item, "a value that is measured sometimes is never resampled");
    column->resampling = mean ? PHORL_RESAMPLE_MEAN : PHORL_RESAMPLE_HOLD;
    return PHORL_OK;
}

phorl_status phorl_read_logging(phorl_reader *reader, const phorl_item *entry, phorl_column *column)
{
    PHORL_TRY(read_headers(reader, phorl_item_find(entry, "column"), column));
    PHORL_TRY(read_codes(reader, phorl_item_find(entry, "bad"), &column->codes));
    PHORL_TRY(
        phorl_read_range(reader, phorl_item_find(entry, "valid"), &column->least, &column->most));
    PHORL_TRY(read_samples(reader, phorl_item_find(entry, "shift"), -INFINITY, &column->shift));
    PHORL_TRY(read_max_gap(reader, phorl_item_find(entry, "max_gap"), &column->max_gap));
    return read_resampling(reader, phorl_item_find(entry, "resample"), column);
}

phorl_status phorl_read_log_rules(phorl_reader *reader)
{
    phorl_log_schema *schema = &reader->plant->schema;
    const phorl_item *section = phorl_item_find(reader->root, "log");
    PHORL_TRY(read_codes(reader, phorl_item_find(section, "bad"), &schema->codes));
    PHORL_TRY(read_max_gap(reader, phorl_item_find(section, "max_gap"), &schema->max_gap));
    phorl_keep *keep = NULL;
    size_t fault = 0;
    phorl_status status = phorl_keep_compile(schema, reader->scratch, &keep, &fault, reader->error);
    if (status != PHORL_OK)
        phorl_item_locate(phorl_item_find(section, "keep"), fault, reader->error);
    return status;
}
