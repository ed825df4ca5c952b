/* The weight of a priced limit: a multiplier that holds the share of steps outside it to a budget.
 */
#ifndef PHORL_CONTROL_SHAPING_PRICE_H
#define PHORL_CONTROL_SHAPING_PRICE_H

#include "control/shaping.h"
#include "optim/dual.h"

typedef struct phorl_price {
    const phorl_term *limit;
    phorl_tariff *tariff;
    phorl_dual *dual;
    double unit; /* the weight at which a step outside by the edge costs the reward's spread */
    double mean; /* of the recent weights */
    int updates;
    bool active, infeasible;
} phorl_price;

/* Takes over the weight of a tariff whose edge is set. The caller checks the arena for failure. */
phorl_price phorl_price_create(const phorl_term *limit, phorl_tariff *tariff, double reward_spread,
                               phorl_arena *arena);

/* Follows an update of the policy, whose rollouts were outside for this share of their steps. */
void phorl_price_update(phorl_price *price, double share);

/* Ends the updates. The weight swings from one to the next, so it is left at its recent mean. */
void phorl_price_settle(const phorl_price *price);

/* Adds to report.shaping.LIMIT, with a note if the final `share` is far over the budget. */
void phorl_price_report(const phorl_price *price, double share, json_t *report);

/* The tariff's weight too. */
void phorl_price_keep(phorl_price *price, phorl_snapshot *snapshot);

#endif
