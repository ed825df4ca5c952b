#include "base/settings.h"

#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static phorl_status read_number(const phorl_setting *setting, const char *text, double *value,
                                phorl_error *error)
{
    if (strcmp(text, "auto") == 0 && setting->initial && strcmp(setting->initial, "auto") == 0) {
        *value = PHORL_AUTO;
        return PHORL_OK;
    }
    bool whole = setting->type == PHORL_SETTING_INTEGER;
    if (!phorl_parse_number(text, value) || *value < setting->low || *value > setting->high ||
        (whole && *value != floor(*value)))
        return PHORL_REFUSE(error, "'%s' must be a %snumber from %.10g to %.10g, not '%s'",
                            setting->name, whole ? "whole " : "", setting->low, setting->high,
                            text);
    return PHORL_OK;
}

static phorl_status read_choice(const phorl_setting *setting, const char *text, int *choice,
                                phorl_error *error)
{
    char listed[256] = "";
    for (*choice = 0; setting->choices[*choice]; ++*choice) {
        if (strcmp(text, setting->choices[*choice]) == 0)
            return PHORL_OK;
        size_t used = strlen(listed);
        snprintf(listed + used, sizeof listed - used, "%s%s", used ? ", " : "",
                 setting->choices[*choice]);
    }
    return PHORL_REFUSE(error, "'%s' must be one of %s, not '%s'", setting->name, listed, text);
}

static phorl_status read_widths(const phorl_setting *setting, const char *text,
                                phorl_widths *widths, phorl_error *error)
{
    *widths = (phorl_widths){0};
    const char *at = text;
    do {
        const char *start = at;
        double width = phorl_scan_number(start, &at);
        if (at == start || (*at != ',' && *at != '\0') || width != floor(width) ||
            width < setting->low || width > setting->high ||
            widths->count == PHORL_MAX_HIDDEN_LAYERS)
            return PHORL_REFUSE(error,
                                "'%s' must list 1 to %d layer widths from %g to %g, such as "
                                "[64, 64], not '%s'",
                                setting->name, PHORL_MAX_HIDDEN_LAYERS, setting->low, setting->high,
                                text);
        widths->width[widths->count++] = (int)width;
    } while (*at++ == ',');
    return PHORL_OK;
}

static phorl_status assign(const phorl_setting *setting, void *settings, const char *text,
                           phorl_arena *arena, phorl_error *error)
{
    void *field = (char *)settings + setting->offset;
    double number = 0;
    switch (setting->type) {
    case PHORL_SETTING_INTEGER:
        PHORL_TRY(read_number(setting, text, &number, error));
        *(int *)field = (int)number;
        return PHORL_OK;
    case PHORL_SETTING_NUMBER:
        return read_number(setting, text, field, error);
    case PHORL_SETTING_CHOICE:
        return read_choice(setting, text, field, error);
    case PHORL_SETTING_WIDTHS:
        return read_widths(setting, text, field, error);
    case PHORL_SETTING_TEXT:
        *(const char **)field = phorl_arena_text(arena, "%s", text);
        PHORL_CHECK_MEMORY(arena, error);
    }
    return PHORL_OK;
}

phorl_status phorl_settings_reset(const phorl_setting *table, void *settings, phorl_arena *arena,
                                  phorl_error *error)
{
    for (const phorl_setting *setting = table; setting->name; setting++)
        if (setting->initial)
            PHORL_TRY(assign(setting, settings, setting->initial, arena, error));
    return PHORL_OK;
}

phorl_status phorl_settings_assign(const phorl_setting *table, void *settings, const char *name,
                                   const char *value, phorl_arena *arena, phorl_error *error)
{
    phorl_suggestion suggestion = {.wrong = name};
    for (const phorl_setting *setting = table; setting->name; setting++) {
        if (strcmp(name, setting->name) == 0)
            return assign(setting, settings, value, arena, error);
        phorl_suggestion_offer(&suggestion, setting->name);
    }
    return PHORL_REFUSE(error, "unknown setting '%s'%s", name, phorl_suggestion_hint(&suggestion));
}
