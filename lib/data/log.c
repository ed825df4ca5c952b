#include "data/log.h"

#include "base/text.h"

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *const decimals[] = {"auto", "point", "comma", NULL};
static const char *const date_orders[] = {"auto", "dmy", "mdy", "ymd", NULL};
static const char *const file_relations[] = {"separate", "joined", NULL};

#define FIELD(field) .name = #field, .offset = offsetof(phorl_log_settings, field)

const phorl_setting phorl_log_setting_table[] = {
    {FIELD(time), .type = PHORL_SETTING_TEXT,
     .help = "the time column, or none to take rows as consecutive samples"},
    {FIELD(date), .type = PHORL_SETTING_TEXT,
     .help = "the date column, where the time column holds only the time of day"},
    {FIELD(episode), .type = PHORL_SETTING_TEXT,
     .help = "the column whose changes start new episodes, or none"},
    {FIELD(time_unit), .type = PHORL_SETTING_TEXT,
     .help = "the unit of a numeric time: ms, s (the default), min, h or d"},
    {FIELD(date_order), .type = PHORL_SETTING_CHOICE, .initial = "auto", .choices = date_orders,
     .help = "the order of day, month and year in a date such as 01/02/03"},
    {FIELD(decimal), .type = PHORL_SETTING_CHOICE, .initial = "auto", .choices = decimals,
     .help = "the decimal mark"},
    {FIELD(encoding), .type = PHORL_SETTING_TEXT,
     .help = "the character set of a CSV file that is not UTF-8, such as latin1 or utf-16"},
    {FIELD(tag), .type = PHORL_SETTING_TEXT,
     .help = "the column of tags in the long form, or none"},
    {FIELD(value), .type = PHORL_SETTING_TEXT, .help = "the column of values in the long form"},
    {FIELD(files), .type = PHORL_SETTING_CHOICE, .initial = "separate", .choices = file_relations,
     .help = "each file starts an episode, or all are joined by time into one record"},
    {FIELD(keep), .type = PHORL_SETTING_TEXT, .help = "a condition that selects rows"},
    {FIELD(bad), .type = PHORL_SETTING_TEXT, .help = "numbers that stand for a dead sensor"},
    {FIELD(max_gap), .type = PHORL_SETTING_TEXT,
     .help = "values hold until the next reading, and a longer silence than this is a gap"},
    {0},
};

phorl_status phorl_log_time_unit(const phorl_log_settings *settings, double *seconds,
                                 phorl_error *error)
{
    *seconds = settings->time_unit ? phorl_unit_seconds(settings->time_unit) : 1;
    if (*seconds == 0)
        return PHORL_REFUSE(error, "log.time_unit must be ms, s, min, h or d, not '%s'",
                            settings->time_unit);
    return PHORL_OK;
}

void phorl_prefer_huge_pages(void *start, size_t size)
{
    enum { LARGE = 4 << 20 };
    size_t offset = (uintptr_t)start % (size_t)getpagesize();
    if (size >= LARGE)
        madvise((char *)start - offset, offset + size, MADV_HUGEPAGE);
}

/* Advice for less than the whole block would keep it from being remapped. */
void *phorl_enlarge(void *block, size_t count, size_t size)
{
    block = reallocarray(block, count, size);
    if (block)
        phorl_prefer_huge_pages(block, malloc_usable_size(block));
    return block;
}

phorl_status phorl_log_allocate(int width, size_t rows, size_t segments, phorl_log **log,
                                phorl_error *error)
{
    phorl_arena arena = {0};
    phorl_log made = {.width = width, .rows = rows, .segment_count = segments};
    made.values = phorl_arena_take(&arena, rows, (size_t)width * sizeof(double));
    made.present = PHORL_NEW(&arena, bool, (size_t)width);
    made.segments = PHORL_NEW(&arena, phorl_segment, segments);
    *log = PHORL_NEW(&arena, phorl_log, 1);
    if (arena.failed) {
        phorl_arena_free(&arena);
        *log = NULL;
        return PHORL_OUT_OF_MEMORY(error);
    }
    phorl_prefer_huge_pages(made.values, rows * (size_t)width * sizeof(double));
    made.arena = arena;
    **log = made;
    return PHORL_OK;
}

phorl_status phorl_log_copy(const phorl_log *log, phorl_log **copy, phorl_error *error)
{
    PHORL_TRY(phorl_log_allocate(log->width, log->rows, log->segment_count, copy, error));
    memcpy((*copy)->values, log->values, log->rows * (size_t)log->width * sizeof(double));
    memcpy((*copy)->present, log->present, (size_t)log->width * sizeof(bool));
    memcpy((*copy)->segments, log->segments, log->segment_count * sizeof(phorl_segment));
    (*copy)->account = json_deep_copy(log->account);
    if ((*copy)->account || !log->account)
        return PHORL_OK;
    phorl_log_destroy(*copy);
    *copy = NULL;
    return PHORL_OUT_OF_MEMORY(error);
}

void phorl_log_destroy(phorl_log *log)
{
    if (!log)
        return;
    json_decref(log->account);
    free(log->storage);
    phorl_arena_free(&log->arena);
}

size_t phorl_log_transitions(const phorl_log *log)
{
    size_t transitions = 0;
    for (size_t i = 0; i < log->segment_count; i++)
        transitions += log->segments[i].rows - 1;
    return transitions;
}
