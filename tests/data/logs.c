#include "logs.h"

#include "base/file.h"
#include "plant/plant.h"

#include <dirent.h>
#include <string.h>

phorl_column tank_columns[WIDTH];
phorl_log_schema tank;

static phorl_log *logs[64];
static int log_count;

static void set_up(void)
{
    static const phorl_column columns[WIDTH] = {
        {"h", "level", PHORL_COLUMN_STATE, .need = PHORL_COLUMN_REQUIRED},
        {"w", "wall", PHORL_COLUMN_STATE, .need = PHORL_COLUMN_UNREAD},
        {"u", "valve", PHORL_COLUMN_ACTION, .need = PHORL_COLUMN_REQUIRED},
        {"q", "flow", PHORL_COLUMN_INPUT, .need = PHORL_COLUMN_OPTIONAL},
        {"sp", "target", PHORL_COLUMN_SETPOINT, .need = PHORL_COLUMN_OPTIONAL},
        {"elapsed", "elapsed", PHORL_COLUMN_ELAPSED, .need = PHORL_COLUMN_UNREAD},
        {"reward", "reward", PHORL_COLUMN_REWARD, .need = PHORL_COLUMN_OPTIONAL},
    };
    memcpy(tank_columns, columns, sizeof columns);
    tank = (phorl_log_schema){WIDTH, tank_columns, .sample_seconds = 10, .dt = 0.5};
}

static void tear_down(void)
{
    while (log_count > 0)
        phorl_log_destroy(logs[--log_count]);
}

void use_tank(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
}

phorl_log *kept(phorl_log *log)
{
    ck_assert_int_lt(log_count, PHORL_COUNT(logs));
    return logs[log_count++] = log;
}

phorl_status try_path(const char *path)
{
    phorl_log *log = NULL;
    phorl_status status = phorl_log_read_files(&tank, &path, 1, 0, &log, &test_error);
    phorl_log_destroy(log);
    return status;
}

phorl_status try_text(const char *text)
{
    return try_path(scratch_file("log.csv", text));
}

phorl_log *read_path(const char *path)
{
    phorl_log *log = NULL;
    ASSERT_OK(phorl_log_read_files(&tank, &path, 1, 0, &log, &test_error));
    assert_balanced(log);
    return kept(log);
}

static void free_plant(void *plant)
{
    phorl_plant_free(plant);
}

void use_plant(const char *text)
{
    phorl_plant *plant = NULL;
    ASSERT_OK(phorl_plant_parse(text, NULL, &plant, &test_error));
    free_later(free_plant, plant);
    tank = plant->schema;
}

phorl_status try_files(const char *const *texts, phorl_log **log)
{
    const char *paths[8];
    int count = 0;
    for (; texts[count]; count++) {
        paths[count] = scratch_path(phorl_arena_text(&test_arena, "%d.csv", count));
        remove(paths[count]); /* overwriting would wait for the disk */
        FILE *stream = fopen(paths[count], "w");
        fputs(texts[count], stream);
        fclose(stream);
    }
    return phorl_log_read_files(&tank, paths, count, 0, log, &test_error);
}

phorl_log *read_files(const char *const *texts)
{
    phorl_log *log = NULL;
    ASSERT_OK(try_files(texts, &log));
    assert_balanced(log);
    return kept(log);
}

void assert_sound(const phorl_log *log)
{
    for (const phorl_segment *at = log->segments; at < log->segments + log->segment_count; at++)
        for (size_t k = 0; at->rows > 1 && k < at->rows * (size_t)log->width; k++)
            ASSERT_NEAR(isfinite(phorl_log_row(log, at->first)[k]) != 0, 1, 0);
}

void assert_balanced(const phorl_log *log)
{
    long left = counted(log, "rows_kept") + counted(log, "rows_merged");
    const json_t *entries = json_object_get(log->account, "dropped");
    for (size_t i = 0; i < json_array_size(entries); i++)
        left += (long)json_integer_value(json_object_get(json_array_get(entries, i), "rows"));
    ASSERT_NEAR(left, counted(log, "rows_read") + counted(log, "rows_added"), 0);
}

phorl_log *read_text(const char *text)
{
    return read_path(scratch_file("log.csv", text));
}

const char *segments_of(const phorl_log *log)
{
    const char *text = "";
    for (size_t i = 0; i < log->segment_count; i++) {
        const phorl_segment *segment = &log->segments[i];
        const char *before = i == 0 ? "" : segment->episode == segment[-1].episode ? " " : " | ";
        text = phorl_arena_text(&test_arena, "%s%s%zu+%zu%s", text, before, segment->first,
                                segment->rows, segment->terminal ? "!" : "");
    }
    return text;
}

const char *column_of(const phorl_log *log, int column)
{
    const char *text = "";
    for (size_t row = 0; row < log->rows; row++) {
        double value = phorl_log_row(log, row)[column];
        text = phorl_arena_text(&test_arena, "%s%s%.10g", text, row ? " " : "",
                                isnan(value) ? NAN : value);
    }
    return text;
}

const char *dropped(const phorl_log *log, const char *words)
{
    const json_t *entries = json_object_get(log->account, "dropped");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const char *reason = "", *first = "";
        int count = 0;
        ck_assert_int_eq(json_unpack(json_array_get(entries, i), "{ss si ss}", "reason", &reason,
                                     "count", &count, "first", &first),
                         0);
        if (strstr(reason, words))
            return phorl_arena_text(&test_arena, "%d@%s", count, strrchr(first, ':') + 1);
    }
    return "";
}

long counted(const phorl_log *log, const char *key)
{
    return (long)json_integer_value(json_object_get(log->account, key));
}

static void write_random_row(FILE *stream, phorl_random *random, bool may_be_bad)
{
    for (int i = 0; i < 5; i++) {
        double size = pow(10, 12 * phorl_random_uniform(random) - 8);
        if (may_be_bad && phorl_random_below(random, 60) == 0)
            fputs(",Bad Input", stream);
        else
            fprintf(stream, ",%.17g", size * phorl_random_normal(random));
    }
}

phorl_log *random_log(uint64_t seed, size_t rows)
{
    phorl_random random = phorl_random_stream(seed, "log", 0);
    const char *path = scratch_path("random.csv");
    FILE *stream = fopen(path, "w");
    fputs("episode,time,level,valve,flow,target,reward,episode_end\n", stream);
    for (size_t row = 0, episode = 0, sample = 0; row < rows; row++) {
        bool last = sample > 3 && phorl_random_below(&random, 25) == 0;
        fprintf(stream, "%zu,%zu", episode, 10 * sample);
        write_random_row(stream, &random, sample > 1);
        fputs(last && episode % 2 ? ",terminal\n" : ",\n", stream);
        sample += sample > 1 && phorl_random_below(&random, 20) == 0 ? 4 : 1;
        sample *= !last;
        episode += last;
    }
    fclose(stream);
    phorl_log *log = read_path(path);
    remove(path);
    return log;
}

static void assert_same_row(const double *a, const double *b, bool last)
{
    for (int i = 0; i < WIDTH; i++)
        if (!last || !phorl_column_spans_interval(&tank_columns[i]))
            ASSERT_NEAR(a[i], b[i], 0);
}

static const phorl_segment *next_with_transitions(const phorl_log *log, size_t *at)
{
    while (*at < log->segment_count)
        if (log->segments[(*at)++].rows > 1)
            return &log->segments[*at - 1];
    return NULL;
}

void assert_same_transitions(const phorl_log *a, const phorl_log *b)
{
    ck_assert_uint_eq(phorl_log_transitions(a), phorl_log_transitions(b));
    size_t i = 0, k = 0;
    for (const phorl_segment *x, *y;
         (x = next_with_transitions(a, &i)) && (y = next_with_transitions(b, &k));) {
        ASSERT_NEAR(x->rows, y->rows, 0);
        ASSERT_NEAR(x->episode, y->episode, 0);
        ASSERT_NEAR(x->start, y->start, 0);
        ASSERT_NEAR(x->terminal, y->terminal, 0);
        for (size_t row = 0; row < x->rows; row++)
            assert_same_row(phorl_log_row(a, x->first + row), phorl_log_row(b, y->first + row),
                            row + 1 == x->rows);
    }
}

const char *file_bytes(const char *path, size_t *size)
{
    char *bytes = NULL;
    ASSERT_OK(phorl_file_read(path, 1 << 22, &test_arena, &bytes, size, &test_error));
    return bytes;
}

int files_in_scratch(void)
{
    DIR *folder = opendir(scratch_path(""));
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}
