/* Building reports. Jansson accepts NULL wherever a value goes, so only the result is checked. */
#ifndef PHORL_BASE_JSON_H
#define PHORL_BASE_JSON_H

#include "base/error.h"

#include <jansson.h>
#include <math.h>

/* JSON has no NaN, so what is not finite becomes null. */
static inline json_t *phorl_json_number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static inline void phorl_json_set(json_t *object, const char *key, double value)
{
    json_object_set_new(object, key, phorl_json_number(value));
}

/* The object under `key`, which is added if it is missing. */
static inline json_t *phorl_json_enter(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

/* Adds a sentence to the report's "notes". */
#define PHORL_NOTE(report, ...)                                                                    \
    json_array_append_new(json_object_get(report, "notes"), json_sprintf(__VA_ARGS__))

static inline char *phorl_json_text(const json_t *json)
{
    return json_dumps(json, JSON_INDENT(2) | JSON_REAL_PRECISION(10));
}

#endif
