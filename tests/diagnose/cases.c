#include "cases.h"

#include <stdlib.h>

const char *line_with(const char *next)
{
    return TEXT(LINE_VARIABLES LINE_REWARD "equations: {next(x): '%s'}\n", next);
}

const char *operated(const char *plant, const char *noise, const char *move, const char *dither)
{
    return TEXT("%sprocess:\n  steps: 200\n  start: {x: {normal: [0, 0.5]}}\n  noise: {x: {%s}}\n"
                "  operator: {u: {move: '%s', dither: %s}}\n",
                plant, noise, move, dither);
}

const json_t *diagnosis_of(const phorl_plant *plant, const phorl_log *log, const phorl_log *test,
                           int threads)
{
    char *summary = NULL;
    ASSERT_OK(phorl_diagnose(plant, log, test, &(phorl_options){.threads = threads}, &summary,
                             &test_error));
    free_later(free, summary);
    return json_from(summary);
}

const json_t *diagnosed(const char *plant, const char *process, size_t rows, uint64_t seed)
{
    const phorl_plant *parsed = plant_from(plant, NULL);
    return diagnosis_of(parsed, log_from(parsed, csv_from(process, rows, seed)), NULL, 1);
}

const char *text_at(const json_t *json, const char *path)
{
    ck_assert_msg(json_is_string(json_at(json, path)), "%s is not a text", path);
    return json_string_value(json_at(json, path));
}

const char *hints_of(const json_t *diagnosis)
{
    const json_t *hints = json_at(diagnosis, "hints");
    const char *all = "";
    for (size_t i = 0; i < json_array_size(hints); i++)
        all = TEXT("%s%s.", all, text_at(json_array_get(hints, i), "text"));
    return all;
}
