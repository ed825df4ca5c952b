#include "control/planner.h"

#include "control/limits.h"

/* In the reward's spreads. Each step that a trip cuts off costs more than any plan can lose
 * otherwise. A step outside a limit's margin costs this much for each of its edges: enough to steer
 * by, since the filter follows, and not so much that no candidate near the limit survives. */
static const double TRIP = 1e9, OUTSIDE = 0.3;

/* The widest change to a plan, as a share of the range. Changes in one round span these octaves,
 * and the last round's are so many below the first's. */
static const double WIDEST = 0.5, OCTAVES = 4, NARROWING = 3;

/* The temperature follows the returns, so that about this many candidates count. */
enum { ELITE = 6 };

/* The steps between MOPO's looks at the uncertainty, each of which asks every member. */
enum { STRIDE = 8 };

/* A callback that an opened run has not been given again is left out. */
static void copy_tariffs(const phorl_policy *policy, phorl_tariff *tariffs)
{
    for (int k = 0; k < policy->plant->terms.count; k++) {
        const phorl_term *term = &policy->plant->terms.at[k];
        tariffs[k] = policy->strategy->objective.tariffs[k];
        tariffs[k].in_rollouts &= term->kind != PHORL_TERM_CALLBACK || term->callback.violations;
    }
}

phorl_planner phorl_planner_create(const phorl_model *model, const phorl_policy *policy,
                                   phorl_knowledge knowledge, phorl_arena *arena)
{
    const phorl_plant *plant = model->plant;
    int actions = plant->actions.count, horizon = policy->strategy->horizon;
    phorl_planner p = {
        policy,
        phorl_lookahead_create(model, knowledge, PHORL_MAX(policy->depth, plant->terms.depth),
                               arena),
        phorl_actor_create(policy, arena),
        phorl_binding_create(&plant->task, arena),
        phorl_binding_create(&plant->limit_parts.foreseen, arena),
        phorl_shaper_create(plant, model->coefficients, arena),
        .tariffs = PHORL_NEW(arena, phorl_tariff, plant->terms.count),
        .cautions = phorl_limit_cautions(plant, arena),
        .terms = PHORL_NEW_GRID(arena, float, policy->strategy->term_count, PHORL_TILE),
        .plan = PHORL_NEW_GRID(arena, double, horizon, actions),
        .offsets = PHORL_NEW_GRID(arena, double, horizon, (actions * PHORL_TILE)),
        .first_moves = PHORL_NEW_GRID(arena, double, actions, PHORL_TILE),
    };
    if (!arena->failed)
        copy_tariffs(policy, p.tariffs);
    return p;
}

/* ---- A tile of candidates on the model ---- */

void phorl_planner_begin(phorl_planner *p)
{
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        p->returns[lane] = 0;
        p->live[lane] = true;
        p->tripped[lane] = p->lost[lane] = false;
    }
}

static void make_moves(phorl_planner *p, double *offsets)
{
    const phorl_plant *plant = p->policy->plant;
    double *moves = p->ahead.now + plant->actions.first * PHORL_TILE;
    const double *held = moves + phorl_offset(plant->width, 0, -1), *prior = p->prior.moved;
    phorl_actor_act(&p->prior, p->ahead.now);
    for (int i = 0; i < plant->actions.count; i++) {
        const phorl_actuator actuator = p->policy->actuators[i];
        for (int at = i * PHORL_TILE; at < (i + 1) * PHORL_TILE; at++)
            moves[at] = phorl_actuator_reach(&actuator, held[at], prior[at] + offsets[at]);
    }
    phorl_projection_apply(&p->prior.projection, p->ahead.now, moves);
    for (int at = 0; at < plant->actions.count * PHORL_TILE; at++)
        offsets[at] = isfinite(moves[at]) ? moves[at] - prior[at] : 0;
}

/* A lane that is lost earns no more than the halting reward, so that is never a gain. */
static void earn(phorl_planner *p, int time)
{
    const phorl_strategy *s = p->policy->strategy;
    const phorl_objective *o = &s->objective;
    const double *const *task = phorl_lookahead_evaluate(&p->ahead, &p->task);
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        double reward = task[PHORL_TASK_REWARD][lane], stop = task[PHORL_TASK_STOP][lane];
        if (!p->live[lane])
            continue;
        p->tripped[lane] = !(stop <= 0) || !isfinite(reward);
        p->live[lane] = !p->tripped[lane] && !(task[PHORL_TASK_END][lane] > 0);
        if (p->tripped[lane])
            reward = -TRIP * o->reward_spread * (s->horizon - time);
        else if (p->policy->plant->has_stop)
            reward -= o->reward_spread * o->stop_price * phorl_hazard(stop, o->stop_edge).cost;
        p->returns[lane] += p->lost[lane] ? fmin(reward, o->halting_reward) : reward;
    }
}

/* The members take turns, in the same order for every candidate. */
static void step(phorl_planner *p, int time, double *offsets)
{
    make_moves(p, offsets);
    phorl_lookahead_step(
        &p->ahead, (int)((p->turn + (uint64_t)time) % (uint64_t)p->ahead.model->members), NULL);
}

void phorl_planner_move(phorl_planner *p, int time, double *offsets)
{
    step(p, time, offsets);
    earn(p, time);
}

static void charge_moves(const phorl_planner *p, double *costs)
{
    const phorl_plant *plant = p->policy->plant;
    for (int i = 0; i < plant->actions.count; i++) {
        const double *moves = p->ahead.now + (plant->actions.first + i) * PHORL_TILE,
                     *held = moves + phorl_offset(plant->width, 0, -1);
        double half = (p->policy->actuators[i].high - p->policy->actuators[i].low) / 2;
        double weight = half > 0 ? p->policy->strategy->objective.smoothing / (half * half) : 0;
        for (int lane = 0; lane < PHORL_TILE; lane++)
            costs[lane] += weight * (moves[lane] - held[lane]) * (moves[lane] - held[lane]);
    }
}

/* Priced limits are kept by the filter's own margins, so that it has little left to do. */
static void charge_limits(phorl_planner *p, int time, double *costs)
{
    const phorl_limit_parts *parts = &p->policy->plant->limit_parts;
    const double *const *excesses = phorl_lookahead_evaluate(&p->ahead, &p->excesses);
    const double *noise =
        p->policy->limit_noise +
        PHORL_MAX(PHORL_MIN(time, p->policy->foresight - 1), 0) * parts->foreseen_count;
    for (int k = 0; k < parts->foreseen_count; k++) {
        const phorl_tariff *tariff = &p->tariffs[parts->owners[parts->linear_count + k]];
        double margin = p->cautions[k] * noise[k],
               price = tariff->priced ? OUTSIDE / tariff->edge : 0;
        for (int lane = 0; lane < PHORL_TILE; lane++)
            costs[lane] +=
                excesses[k][lane] + margin > 0 ? price * (excesses[k][lane] + margin) : 0;
    }
}

/* The looks fall on other steps in each round, or a plan would learn to stray between them. */
static void charge_doubt(phorl_planner *p, int time, double *costs)
{
    const phorl_pessimism *pessimism = &p->policy->strategy->objective.pessimism;
    int stride = pessimism->algorithm == PHORL_MOPO ? STRIDE : 1;
    if (pessimism->strength == 0 || (3 * p->turn + (uint64_t)time) % (uint64_t)stride != 0)
        return;
    const double *doubt = phorl_lookahead_doubt(&p->ahead);
    for (int lane = 0; lane < PHORL_TILE; lane++) {
        phorl_charge charge = phorl_pessimism_charge(pessimism, doubt[lane]);
        costs[lane] += stride * charge.cost;
        p->lost[lane] |= charge.halts;
    }
}

static void charge(phorl_planner *p, int time)
{
    double costs[PHORL_TILE] = {0}, spread = p->policy->strategy->objective.reward_spread;
    charge_moves(p, costs);
    charge_limits(p, time, costs);
    charge_doubt(p, time, costs);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        p->returns[lane] -= p->live[lane] && isfinite(costs[lane]) ? spread * costs[lane] : 0;
    phorl_shape(&p->shaper, p->tariffs, PHORL_IN_TRIALS, p->ahead.now, p->live, p->returns, NULL);
}

static void add_value(phorl_planner *p)
{
    const phorl_strategy *s = p->policy->strategy;
    double values[PHORL_TILE] = {0};
    phorl_value_terms(s, p->ahead.track.width, p->ahead.now, p->terms);
    for (int term = 0; term < s->term_count; term++)
        for (int lane = 0; lane < PHORL_TILE; lane++)
            values[lane] += s->value[term] * p->terms[term * PHORL_TILE + lane];
    for (int lane = 0; lane < PHORL_TILE; lane++)
        if (p->live[lane])
            p->returns[lane] += p->lost[lane]
                                    ? s->extremes[0]
                                    : fmin(fmax(values[lane], s->extremes[0]), s->extremes[1]);
}

static void try_candidates(phorl_planner *p, const double *now)
{
    phorl_span actions = p->policy->plant->actions;
    phorl_lookahead_start(&p->ahead, now, PHORL_TILE);
    phorl_planner_begin(p);
    for (int time = 0; time < p->policy->strategy->horizon && memchr(p->live, true, sizeof p->live);
         time++) {
        step(p, time, p->offsets + time * actions.count * PHORL_TILE);
        if (time == 0)
            phorl_lanes_copy(p->first_moves, p->ahead.now + actions.first * PHORL_TILE,
                             actions.count);
        charge(p, time);
        earn(p, time);
        phorl_lookahead_advance(&p->ahead);
    }
    add_value(p);
}

/* ---- The search ---- */

/* A change is straight between knots at the times 0, 1, 3, 7 and so on: fine where the move is
 * about to be made, and coarse where there will be time to mend it. Two lanes take it opposite
 * ways. */
static void draw_change(const phorl_planner *p, int action, int lane, double size,
                        phorl_random *random)
{
    int actions = p->policy->plant->actions.count, horizon = p->policy->strategy->horizon;
    double from = size * phorl_random_normal(random);
    for (int knot = 0, gap = 1; knot < horizon; knot += gap, gap *= 2) {
        double to = size * phorl_random_normal(random) / sqrt(2.0 * gap);
        for (int time = knot; time < PHORL_MIN(knot + gap, horizon); time++) {
            int at = time * actions + action;
            double change = from + (to - from) * (time - knot) / gap;
            p->offsets[at * PHORL_TILE + lane] = p->plan[at] + change;
            p->offsets[at * PHORL_TILE + lane + 1] = p->plan[at] - change;
        }
        from = to;
    }
}

/* The first two candidates are the plan and the prior. */
static void draw_candidates(const phorl_planner *p, int round, phorl_random *random)
{
    const phorl_strategy *s = p->policy->strategy;
    int actions = p->policy->plant->actions.count;
    double narrowed = NARROWING * round / PHORL_MAX(s->rounds - 1, 1);
    for (int at = 0; at < s->horizon * actions; at++) {
        p->offsets[at * PHORL_TILE] = p->plan[at];
        p->offsets[at * PHORL_TILE + 1] = 0;
    }
    for (int lane = 2; lane < PHORL_TILE; lane += 2) {
        double share = WIDEST * exp2(-narrowed - OCTAVES * lane / PHORL_TILE);
        for (int i = 0; i < actions; i++)
            draw_change(p, i, lane,
                        share * (p->policy->actuators[i].high - p->policy->actuators[i].low),
                        random);
    }
}

static void weigh(const double *returns, double *weights)
{
    double ranked[PHORL_TILE], best = -INFINITY, total = 0;
    for (int lane = 0; lane < PHORL_TILE; lane++)
        best = fmax(best, ranked[lane] = fmax(returns[lane], -1e300));
    double temperature = best - phorl_quantile(ranked, PHORL_TILE, 1 - (double)ELITE / PHORL_TILE);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        total += weights[lane] =
            exp(fmax(3 * (returns[lane] - best) / fmax(temperature, 1e-300), -50));
    for (int lane = 0; lane < PHORL_TILE; lane++)
        weights[lane] /= total;
}

static void average(const double *weights, const double *tiles, int count, double *means)
{
    for (int i = 0; i < count; i++, tiles += PHORL_TILE) {
        means[i] = 0;
        for (int lane = 0; lane < PHORL_TILE; lane++)
            means[i] += weights[lane] * tiles[lane];
    }
}

void phorl_planner_plan(void *context, const double *now, bool first, double *move)
{
    phorl_planner *p = context;
    int actions = p->policy->plant->actions.count, size = p->policy->strategy->horizon * actions;
    double weights[PHORL_TILE] = {0};
    p->turn = first ? 0 : p->turn;
    for (int at = 0; at < size; at++)
        p->plan[at] = first ? 0 : p->plan[at + actions < size ? at + actions : at];
    phorl_random random = phorl_random_stream(p->ahead.model->seed, "plan", p->turn);
    for (int round = 0; round < p->policy->strategy->rounds; round++, p->turn++) {
        draw_candidates(p, round, &random);
        try_candidates(p, now);
        weigh(p->returns, weights);
        average(weights, p->offsets, size, p->plan);
    }
    average(weights, p->first_moves, actions, move);
}
