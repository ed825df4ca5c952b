#include "control/shaping_price.h"

#include "base/json.h"

/* A limit costs this much at first, so that early updates do not run far past it. The price fades,
 * and the multiplier takes over. */
static const double FIRST_PRICE = 0.3;

/* Here the reward no longer counts, so a limit that is still broken cannot be kept. */
static const double HIGHEST_PRICE = 1e3;

phorl_price phorl_price_create(const phorl_term *limit, phorl_tariff *tariff, double reward_spread,
                               phorl_arena *arena)
{
    phorl_constraint budget = {
        .points = 1, .scale = 1, .tolerance = 0.3, .penalty = FIRST_PRICE / 10};
    phorl_dual_settings settings = phorl_dual_defaults();
    settings.largest_multiplier = HIGHEST_PRICE;
    phorl_price price = {limit, tariff, phorl_dual_create(arena, &budget, 1, &settings, 0),
                         .unit = reward_spread / tariff->edge};
    tariff->weight = price.mean = FIRST_PRICE * price.unit;
    return price;
}

/* Shares span decades, so the constraint is on their logarithm. */
void phorl_price_update(phorl_price *price, double share)
{
    double excess = log(share / price->limit->budget + 0.1), slope = 0;
    phorl_dual_ascend(price->dual, 0, 0, 1, &excess);
    phorl_dual_slopes(price->dual, 0, 0, 1, &excess, &slope);
    price->tariff->weight = price->unit * (slope + FIRST_PRICE * pow(0.95, price->updates++));
    price->mean += 0.05 * (price->tariff->weight - price->mean);
    price->active = phorl_dual_summarise(price->dual, 0).mean_multiplier > 0;
    price->infeasible = phorl_dual_review(price->dual).state == PHORL_DUAL_INFEASIBLE;
}

void phorl_price_settle(const phorl_price *price)
{
    price->tariff->weight = price->mean;
}

void phorl_price_report(const phorl_price *price, double share, json_t *report)
{
    const phorl_term *limit = price->limit;
    json_object_update_new(phorl_json_enter(phorl_json_enter(report, "shaping"), limit->name),
                           json_pack("{sf sb sb}", "budget", limit->budget, "active", price->active,
                                     "infeasible", price->infeasible));
    if (price->infeasible)
        PHORL_NOTE(report,
                   "the limit '%s' looks infeasible: at the highest price, %.3g%% of the model's "
                   "steps are still outside it",
                   limit->name, 100 * share);
    else if (share > 1.5 * limit->budget + 0.01)
        PHORL_NOTE(report, "the limit '%s' ends over its budget of %.3g%%, at %.3g%% of the steps",
                   limit->name, 100 * limit->budget, 100 * share);
}

void phorl_price_keep(phorl_price *price, phorl_snapshot *snapshot)
{
    price->updates = (int)phorl_keep_within(snapshot, price->updates, 0, INT_MAX / 2);
    price->active = phorl_keep_within(snapshot, price->active, 0, 1);
    price->infeasible = phorl_keep_within(snapshot, price->infeasible, 0, 1);
    PHORL_KEEP(snapshot, price->mean);
    PHORL_KEEP(snapshot, price->tariff->weight);
    phorl_dual_keep(price->dual, snapshot);
}
