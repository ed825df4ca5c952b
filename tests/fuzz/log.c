/* CSV logs, with their cells and times. An input is a plant file and then one or two logs, with
 * form feeds between them. A log with an empty plant file goes to `init`, and one with none to
 * `act`. */
#include "target.h"

static phorl_run *acting;

void prepare_target(void)
{
    REQUIRE(succeeds(phorl_run_open("tests/apps/0.1.0/hybrid", NULL, NULL, &acting, &fuzz_error)));
}

/* Most mutations leave the plant file as it was. One with a table could name any file. */
static const phorl_plant *plant_for(const char *text)
{
    static phorl_plant *plant;
    static char *parsed;
    if (parsed && strcmp(parsed, text) == 0)
        return plant;
    phorl_plant_free(plant);
    free(parsed);
    parsed = strdup(text);
    plant = NULL;
    if (!strstr(text, "table"))
        succeeds(phorl_plant_parse(text, NULL, &plant, &fuzz_error));
    return plant;
}

static void check_segments(const phorl_plant *plant, const phorl_log *log)
{
    size_t end = 0, episode = 0;
    for (const phorl_segment *s = log->segments; s < log->segments + log->segment_count; s++) {
        REQUIRE(s->first >= end && s->rows > 0 && s->first + s->rows <= log->rows);
        REQUIRE(s->episode >= episode);
        end = s->first + s->rows;
        episode = s->episode;
        for (size_t row = s->first; row < end && s->rows > 1; row++)
            for (int column = 0; column <= plant->elapsed; column++)
                REQUIRE(isfinite(phorl_log_row(log, row)[column]) ||
                        plant->quantities[column].hidden);
    }
}

static json_int_t count_of(const json_t *account, const char *key)
{
    REQUIRE(json_is_integer(json_object_get(account, key)));
    return json_integer_value(json_object_get(account, key));
}

static void check_account(const phorl_log *log)
{
    const json_t *account = log->account, *dropped = json_object_get(account, "dropped");
    json_int_t counted = count_of(account, "rows_kept") + count_of(account, "rows_merged");
    for (size_t i = 0; i < json_array_size(dropped); i++)
        counted += count_of(json_array_get(dropped, i), "rows");
    REQUIRE(counted == count_of(account, "rows_read") + count_of(account, "rows_added"));
    REQUIRE(count_of(account, "transitions") == (json_int_t)phorl_log_transitions(log));
    char *summary = phorl_log_summary(log);
    REQUIRE(summary);
    phorl_text_free(summary);
}

static bool reads(const phorl_plant *plant, const char *text, size_t size)
{
    const char *second = memchr(text, '\f', size);
    const char *paths[] = {file_holding(0, text, second ? (size_t)(second - text) : size),
                           second ? file_holding(1, second + 1, text + size - second - 1) : NULL};
    phorl_log *log = NULL;
    if (!succeeds(phorl_log_read(plant, paths, second ? 2 : 1, &one_thread, &log, &fuzz_error)))
        return false;
    check_segments(plant, log);
    check_account(log);
    phorl_log_free(log);
    return true;
}

/* A starter's text comes from the log's, and must still be a plant file, if one with no states. */
static bool starts_a_plant(const char *text, size_t size)
{
    char *starter = NULL;
    phorl_plant *plant = NULL;
    if (!succeeds(phorl_plant_starter(file_holding(0, text, size), NULL, &one_thread, &starter,
                                      &fuzz_error)))
        return false;
    REQUIRE(phorl_plant_parse(starter, NULL, &plant, &fuzz_error) == PHORL_OK ||
            strstr(fuzz_error.message, "needs a measured state"));
    phorl_plant_free(plant);
    phorl_text_free(starter);
    return true;
}

bool accepts(char *input, size_t size)
{
    char *log = memchr(input, '\f', size);
    if (!log) {
        act_on(acting, input);
        return true;
    }
    *log++ = '\0';
    if (!*input)
        return starts_a_plant(log, input + size - log);
    const phorl_plant *plant = plant_for(input);
    return plant && reads(plant, log, input + size - log);
}
