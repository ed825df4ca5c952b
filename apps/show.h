/* What the reports for people share. */
#ifndef PHORL_APPS_SHOW_H
#define PHORL_APPS_SHOW_H

#include "cli.h"

#include <string.h>

#define EACH_MEMBER(object, key, value) json_object_foreach((json_t *)(object), key, value)

static inline double number(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static inline const char *text(const json_t *object, const char *key)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value ? value : "";
}

static inline const char *plural(double count)
{
    return count == 1 ? "" : "s";
}

static inline int widest_key(const json_t *object, int least)
{
    const char *key;
    const json_t *value;
    EACH_MEMBER (object, key, value)
        least = PHORL_MAX(least, (int)strlen(key));
    return least;
}

void show_notes(const json_t *report);
void show_partners(const json_t *entry, const char *lead);
void show_parameters(const json_t *parameters);

#endif
