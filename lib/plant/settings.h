/* The plant file's `model`, `shaping`, `policy` and `evaluate` sections. settings.c says what each
 * field means. */
#ifndef PHORL_PLANT_SETTINGS_H
#define PHORL_PLANT_SETTINGS_H

#include "base/settings.h"

enum { PHORL_MAX_MEMBERS = 64, PHORL_MAX_HISTORY = 64 };

typedef struct phorl_model_settings {
    int members, batch, epochs, history, method;
    phorl_widths hidden;
    double rate, decay, held_out, penalty;
} phorl_model_settings;

enum { PHORL_PRICED, PHORL_FIXED };
enum { PHORL_BY_SPREAD, PHORL_BY_MEAN };

typedef struct phorl_shaping_settings {
    int limits, scale;
    double cost;
} phorl_shaping_settings;

typedef enum phorl_algorithm { PHORL_MOPO, PHORL_MOREL } phorl_algorithm;

typedef struct phorl_policy_settings {
    int algo, batch, steps, horizon;
    phorl_widths hidden;
    double rate, pessimism;
} phorl_policy_settings;

typedef struct phorl_evaluate_settings {
    int episodes, best_steps;
} phorl_evaluate_settings;

extern const phorl_setting phorl_model_setting_table[], phorl_policy_setting_table[],
    phorl_evaluate_setting_table[], phorl_shaping_setting_table[];
extern const char *const phorl_algorithm_names[];

#endif
