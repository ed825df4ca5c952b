/* Settings tables: one row gives a setting's name, type, range, default and help. */
#ifndef PHORL_BASE_SETTINGS_H
#define PHORL_BASE_SETTINGS_H

#include "base/arena.h"

enum { PHORL_MAX_HIDDEN_LAYERS = 8 };

/* The widths of a network's hidden layers. */
typedef struct phorl_widths {
    int count;
    int width[PHORL_MAX_HIDDEN_LAYERS];
} phorl_widths;

typedef enum phorl_setting_type {
    PHORL_SETTING_INTEGER, /* int */
    PHORL_SETTING_NUMBER,  /* double */
    PHORL_SETTING_TEXT,    /* const char * */
    PHORL_SETTING_CHOICE,  /* int: the position in `choices` */
    PHORL_SETTING_WIDTHS   /* phorl_widths, written "64,64" */
} phorl_setting_type;

/* "auto" for an integer or a number that the library then chooses; no range includes it. */
enum { PHORL_AUTO = -1 };

static inline double phorl_given_or(double setting, double automatic)
{
    return setting == PHORL_AUTO ? automatic : setting;
}

/* A table ends with a row that has no name. */
typedef struct phorl_setting {
    const char *name;
    phorl_setting_type type;
    size_t offset;       /* of the field in the settings struct */
    const char *initial; /* the default, as a user would write it; NULL leaves the field zero */
    const char *help;
    double low, high;
    const char *const *choices; /* ends with NULL */
} phorl_setting;

phorl_status phorl_settings_reset(const phorl_setting *table, void *settings, phorl_arena *arena,
                                  phorl_error *error);

/* Text values are copied into the arena. */
phorl_status phorl_settings_assign(const phorl_setting *table, void *settings, const char *name,
                                   const char *value, phorl_arena *arena, phorl_error *error);

#endif
