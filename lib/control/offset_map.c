/* Which shift of the states and actions explains a steady surprise.
 *
 * A shift s takes G s from the surprise, where G = [I - A, -B] sums the model's slopes over its
 * lags. Many shifts would do, so the map picks the one that least moves what the task holds in
 * place: the states in which the reward is curved, and then those that the policy keeps near a
 * limit. A reward that is linear in a state has no target for it, so that state is left free. All
 * is measured where the policy takes the model. */
#include "control/offset.h"

#include "base/lapack.h"
#include "control/actor.h"
#include "control/lookahead.h"

#include <cblas.h>

/* The weights of a shift by one unit, beside 1 for the state that the reward holds hardest. */
static const double LEAST_TARGET = 0.03, LIMITED = 0.01, ACTION = 0.01, FREE = 1e-6;

/* Gives up on a surprise that no shift answers, such as a counter's. */
static const double RIDGE = 1e-4;

static const double FURTHEST_STATE = 20, FURTHEST_ACTION = 4, NEAR_LIMIT = 2; /* in units */

enum { SETTLING = 40 };

typedef struct mapper {
    const phorl_imagination *imagination;
    const phorl_plant *plant;
    phorl_lookahead ahead;
    phorl_binding task, excesses;
    phorl_track rest; /* a step of the policy in each lane */
    int states, shifted;
    double *units;  /* [shifted] a state's spread in the log, or a quarter of an action's range */
    double *reach;  /* [shifted] a unit over the root of its weight */
    double *slopes; /* [states][shifted] G, from reaches to units */
    double *rises;  /* [states][PHORL_TILE] */
} mapper;

static void settle(mapper *m, phorl_actor *actor)
{
    phorl_places places = m->imagination->train;
    phorl_log estimates = phorl_estimates_of(m->imagination->log);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        phorl_track_load(&m->ahead.track, lane, &estimates,
                         places.at[(size_t)lane * places.count / PHORL_TILE], 0);
    for (int time = 0; time < SETTLING; time++) {
        if (time > 0)
            phorl_lookahead_advance(&m->ahead);
        phorl_actor_act(actor, m->ahead.now);
        phorl_lookahead_step(&m->ahead, time % m->ahead.model->members, NULL);
    }
    memcpy(m->rest.values, m->ahead.track.values, phorl_track_size(&m->rest) * sizeof(double));
}

/* Loads that step, with one column shifted. */
static void load(mapper *m, int column, double shift)
{
    memcpy(m->ahead.track.values, m->rest.values, phorl_track_size(&m->rest) * sizeof(double));
    for (int time = -m->rest.depth; time <= 1; time++)
        for (int lane = 0; lane < PHORL_TILE; lane++)
            phorl_track_at(&m->ahead.track, time, column)[lane] += shift;
}

/* Of the lanes that are numbers. Spoils them. */
static double median(double *lanes)
{
    size_t count = 0;
    for (int lane = 0; lane < PHORL_TILE; lane++)
        if (isfinite(lanes[lane]))
            lanes[count++] = lanes[lane];
    return phorl_quantile(lanes, count, 0.5);
}

/* Over a whole unit, so that a reward with a corner has one too. Rounding does not count. */
static double curvature(mapper *m, int state)
{
    double sums[PHORL_TILE] = {0}, size = 0, total = 0;
    for (int side = -1; side <= 1; side++) {
        load(m, state, side * m->units[state]);
        if (m->plant->logged_reward)
            phorl_lookahead_step(&m->ahead, 0, NULL);
        const double *rewards = phorl_lookahead_evaluate(&m->ahead, &m->task)[PHORL_TASK_REWARD];
        phorl_lanes_add_scaled(sums, rewards, side ? -1 : 2);
        for (int lane = 0; lane < PHORL_TILE; lane++)
            size += isfinite(rewards[lane]) ? fabs(rewards[lane]) : 0;
    }
    for (int lane = 0; lane < PHORL_TILE; lane++)
        total += isfinite(sums[lane]) ? sums[lane] : 0;
    return total > 1e-9 * size ? total : 0;
}

static bool is_near_limit(mapper *m, int state)
{
    int outside[3] = {0};
    for (int side = -1; side <= 1; side++) {
        load(m, state, side * NEAR_LIMIT * m->units[state]);
        const double *const *excesses = phorl_lookahead_evaluate(&m->ahead, &m->excesses);
        for (int k = 0; k < m->excesses.formula->output_count; k++)
            for (int lane = 0; lane < PHORL_TILE; lane++)
                outside[1 + side] += excesses[k][lane] > 0;
    }
    return 4 * abs(outside[0] - outside[2]) > PHORL_TILE ||
           4 * (outside[0] - outside[1]) > PHORL_TILE;
}

static void weigh(mapper *m, const phorl_policy *policy)
{
    double hardest = 0;
    for (int state = 0; state < m->states; state++) {
        m->units[state] = m->imagination->profiles[state].size;
        hardest = fmax(hardest, m->reach[state] = curvature(m, state));
    }
    for (int state = 0; state < m->states; state++) {
        double weight = m->reach[state] > 0       ? fmax(m->reach[state] / hardest, LEAST_TARGET)
                        : is_near_limit(m, state) ? LIMITED
                                                  : FREE;
        m->reach[state] = m->units[state] / sqrt(weight);
    }
    for (int i = 0, column = m->states; column < m->shifted; i++, column++) {
        m->units[column] = (policy->actuators[i].high - policy->actuators[i].low) / 4;
        m->reach[column] = m->units[column] / sqrt(ACTION);
    }
}

static void measure_slopes(mapper *m, int column)
{
    int members = m->ahead.model->members;
    double nudge = 0.05 * m->imagination->profiles[column].size;
    phorl_lanes_fill(m->rises, 0, m->states);
    for (int i = 0; i < 2 * members; i++) {
        double side = i % 2 ? 1 : -1;
        load(m, column, side * nudge);
        phorl_lookahead_step(&m->ahead, i / 2, NULL);
        for (int at = 0; at < m->states * PHORL_TILE; at += PHORL_TILE)
            phorl_lanes_add_scaled(m->rises + at, m->ahead.next + at, side / (2 * nudge * members));
    }
    for (int state = 0; state < m->states; state++)
        m->slopes[state * m->shifted + column] =
            ((state == column) - median(m->rises + state * PHORL_TILE)) * m->reach[column] /
            m->units[state];
}

/* Writes effects [states]: what a measured state's surprise does to all of them, in units. */
static void spread_surprise(const mapper *m, int measured, double *effects)
{
    double *surprise = m->ahead.now;
    phorl_lanes_fill(surprise, 0, m->states);
    phorl_lanes_fill(m->rises, 0, m->states);
    surprise[measured * PHORL_TILE] = 1;
    phorl_add_surprise(m->ahead.model, surprise, m->rises);
    for (int state = 0; state < m->states; state++)
        effects[state] = m->rises[state * PHORL_TILE] / m->units[state];
}

/* The map is G' (G G' + ridge)^-1 times the surprises' effects. */
static void solve(const mapper *m, double *gram, double *sides, const phorl_drift_rule *rule)
{
    int states = m->states, info = 0;
    for (int state = 0; state < states; state++)
        gram[state * states + state] = RIDGE;
    cblas_dsyrk(CblasColMajor, CblasLower, CblasTrans, states, m->shifted, 1, m->slopes, m->shifted,
                1, gram, states);
    for (int measured = 0; measured < rule->count; measured++)
        spread_surprise(m, measured, sides + measured * states);
    dposv_("L", &states, &rule->count, gram, &states, sides, &states, &info, 1);
    for (int column = 0; column < m->shifted && info == 0; column++)
        for (int measured = 0; measured < rule->count; measured++)
            rule->map[column * rule->count + measured] =
                m->reach[column] *
                cblas_ddot(states, m->slopes + column, m->shifted, sides + measured * states, 1);
}

phorl_status phorl_map_offsets(const phorl_imagination *imagination, phorl_policy *policy,
                               phorl_arena *arena, phorl_error *error)
{
    const phorl_plant *plant = policy->plant;
    phorl_drift_rule *rule = &policy->drift;
    int states = plant->states.count;
    mapper m = {
        imagination,
        plant,
        phorl_lookahead_create(imagination->model, (phorl_knowledge){0}, policy->depth, arena),
        phorl_binding_create(&plant->task, arena),
        phorl_binding_create(&plant->limit_parts.foreseen, arena),
        {0},
        states,
        rule->shifted,
        PHORL_NEW(arena, double, rule->shifted),
        PHORL_NEW(arena, double, rule->shifted),
        PHORL_NEW_GRID(arena, double, states, rule->shifted),
        PHORL_NEW_GRID(arena, double, states, PHORL_TILE)};
    double *gram = PHORL_NEW_GRID(arena, double, states, states),
           *sides = PHORL_NEW_GRID(arena, double, rule->count, states);
    phorl_actor actor = phorl_actor_create(policy, arena);
    m.rest = phorl_track_create(plant->width, m.ahead.track.depth, 1, arena);
    PHORL_CHECK_MEMORY(arena, error);
    settle(&m, &actor);
    weigh(&m, policy);
    for (int column = 0; column < m.shifted; column++) {
        measure_slopes(&m, column);
        rule->bounds[column] =
            m.units[column] * (column >= states                   ? FURTHEST_ACTION
                               : plant->quantities[column].hidden ? 0
                                                                  : FURTHEST_STATE);
    }
    solve(&m, gram, sides, rule);
    return PHORL_OK;
}
