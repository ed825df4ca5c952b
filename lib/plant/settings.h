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

typedef enum phorl_algorithm {
    PHORL_MOPO,
    PHORL_MOREL,
    PHORL_BC,
    PHORL_MOPO_SAC,
    PHORL_MOREL_SAC,
    PHORL_TD3BC,
    PHORL_IQL,
    PHORL_CQL,
    PHORL_COMBO,
    PHORL_MPPI,
    PHORL_MOREL_MPPI,
    PHORL_ALGO_AUTO
} phorl_algorithm;

/* What the ensemble's uncertainty about a step is taken to be. */
typedef enum phorl_uncertainty {
    PHORL_SPREAD,    /* the standard deviation of the members' means */
    PHORL_PAIRWISE,  /* the largest distance between two of them */
    PHORL_FROM_MEAN, /* the largest distance of one from their mean */
    PHORL_ALEATORIC, /* the largest noise that a member predicts */
    PHORL_MIXTURE    /* the standard deviation of the members' Gaussians, pooled */
} phorl_uncertainty;

enum { PHORL_OFF, PHORL_ON };

typedef struct phorl_policy_settings {
    int algo, batch, steps, horizon, history;
    phorl_widths hidden;
    double rate, pessimism;
    int candidates, filter, drift;
    /* Of the off-policy learners. */
    int imagined, samples, uncertainty;
    double discount, polyak, critic_rate, decay, exploration, real, expectile;
} phorl_policy_settings;

typedef struct phorl_evaluate_settings {
    int episodes, best_steps;
} phorl_evaluate_settings;

extern const phorl_setting phorl_model_setting_table[], phorl_policy_setting_table[],
    phorl_evaluate_setting_table[], phorl_shaping_setting_table[];
extern const char *const phorl_algorithm_names[];

#endif
