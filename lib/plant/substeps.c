/* Choosing the method and the number of sub-steps by their measured error. */
#include "plant/physics.h"

#include "plant/reference.h"

#include <math.h>

enum { CORNER_BITS = 4, CORNERS = 1 << CORNER_BITS };

/* Of a typical step: no demand is eased beyond this. */
static const double WORST_ERROR = 0.02;

/* Some lanes of a row, and where a sample should take them. */
typedef struct probe {
    const double *now;
    int lanes;
    double *exact;   /* [states][PHORL_TILE]; NaN in a lane that is not judged */
    double *sizes;   /* [states] */
    double *typical; /* [states] root-mean-square step */
} probe;

typedef struct trial {
    const phorl_plant *plant;
    const double *coefficients;
    double tolerance;
    int most;          /* sub-steps */
    bool has_stand_in; /* for the reference, in some lane */
    phorl_arena arena;
    phorl_evaluator evaluator;
    phorl_binding rates;
    probe given, corners;
    double *next; /* [states][PHORL_TILE] */
} trial;

/* Leaves the result in `next`. */
static void take_sample(trial *t, phorl_substeps substeps, const double *now)
{
    phorl_arena arena = {0};
    phorl_stepper stepper = phorl_stepper_create(t->plant, substeps, &arena);
    t->arena.failed |= arena.failed;
    if (!arena.failed) {
        phorl_evaluator_use(&stepper.evaluator, t->coefficients);
        phorl_physics_step(&stepper, now, t->next);
    }
    phorl_arena_free(&arena);
}

/* One state's root-mean-square distance from the reference. */
static double distance(const probe *p, const double *row, int state)
{
    double squares = 0;
    for (int at = state * PHORL_TILE; at < state * PHORL_TILE + p->lanes; at++)
        squares += isnan(p->exact[at]) ? 0 : pow(row[at] - p->exact[at], 2);
    return isnan(squares) ? INFINITY : sqrt(squares / p->lanes);
}

static void find_typical_steps(const phorl_plant *plant, const probe *p)
{
    PHORL_FOR_SPAN (state, plant->states)
        p->typical[state] = fmax(distance(p, p->now, state), 1e-6 * p->sizes[state]);
}

static phorl_status prepare(trial *t, probe *p, phorl_error *error)
{
    const phorl_plant *plant = t->plant;
    p->exact = PHORL_NEW_GRID(&t->arena, double, plant->states.count, PHORL_TILE);
    p->sizes = PHORL_NEW(&t->arena, double, plant->states.count);
    p->typical = PHORL_NEW(&t->arena, double, plant->states.count);
    PHORL_CHECK_MEMORY(&t->arena, error);
    PHORL_FOR_SPAN (state, plant->states) {
        p->sizes[state] = 1e-12;
        for (int lane = 0; lane < p->lanes; lane++)
            p->sizes[state] = fmax(p->sizes[state], fabs(p->now[state * PHORL_TILE + lane]));
    }
    PHORL_TRY(phorl_integrate_reference(plant, t->coefficients, p->now, p->lanes, p->sizes,
                                        fmax(1e-6 * t->tolerance, 1e-13), p->exact, error));
    find_typical_steps(plant, p);
    return PHORL_OK;
}

/* Whether GSL gave up on a lane whose rates are numbers. Callers say more about any other. */
static bool lacks_reference(const trial *t, const double *const *rates, int lane)
{
    bool sound = true;
    PHORL_FOR_SPAN (state, t->plant->states)
        sound &= isfinite(rates[state][lane]) != 0;
    return sound && isnan(t->given.exact[lane]);
}

/* The state whose rate answers most strongly to the state itself. */
static int fastest_state(trial *t)
{
    const phorl_plant *plant = t->plant;
    phorl_track sums = phorl_track_create(plant->width, plant->depth, 1, &t->arena);
    double *seeds = PHORL_NEW_GRID(&t->arena, double, plant->states.count, PHORL_TILE);
    double highest = -1;
    int fastest = 0;
    t->evaluator.lanes = t->given.lanes;
    for (int i = 0; i < plant->states.count && !t->arena.failed; i++) {
        double *slopes = phorl_track_at(&sums, 1, i), speed = 0;
        phorl_lanes_fill(slopes, 0, 1);
        phorl_lanes_fill(seeds + i * PHORL_TILE, 1, 1);
        phorl_evaluate_adjoint(&t->evaluator, &t->rates, t->given.now, t->given.now, seeds,
                               phorl_track_at(&sums, 0, 0), phorl_track_at(&sums, 1, 0));
        phorl_lanes_fill(seeds + i * PHORL_TILE, 0, 1);
        for (int lane = 0; lane < t->given.lanes; lane++)
            speed = fmax(speed, fabs(slopes[lane]));
        if (plant->quantities[i].dynamics == PHORL_RATE && speed > highest) {
            highest = speed;
            fastest = i;
        }
    }
    return fastest;
}

static phorl_status refuse_speed(trial *t, phorl_error *error)
{
    const phorl_quantity *fastest = &t->plant->quantities[fastest_state(t)];
    return PHORL_REFUSE(error,
                        "%sthe rates are too fast to integrate in %d sub-steps a sample; check "
                        "time_unit and the parameters, or write '%s' as an equilibrium",
                        fastest->place, t->most, fastest->name);
}

/* The first state with a rate that is not a number in a lane of `next`, or NULL. */
static const phorl_quantity *first_lost(const trial *t, int lane)
{
    PHORL_FOR_SPAN (state, t->plant->states)
        if (t->plant->quantities[state].dynamics == PHORL_RATE &&
            !isfinite(t->next[state * PHORL_TILE + lane]))
            return &t->plant->quantities[state];
    return NULL;
}

/* Speed alone does not make an implicit step NaN. */
static phorl_status refuse_lane(trial *t, int lane, phorl_error *error)
{
    take_sample(t, (phorl_substeps){PHORL_MAX_SUBSTEPS, t->plant->has_implicit}, t->given.now);
    const phorl_quantity *lost = first_lost(t, lane);
    if (!lost || !t->plant->has_implicit)
        return refuse_speed(t, error);
    return PHORL_REFUSE(error,
                        "%s'%s' becomes NaN or infinite within a sample; guard roots, logarithms "
                        "and divisions, as in sqrt(max(x, 0))",
                        lost->place, lost->name);
}

/* A rate that chatters about a jump defeats an adaptive method. The finest explicit sub-steps then
 * stand in for it, and must be confirmed by at most half as many. Implicit ones cannot serve: they
 * would agree with each other in damping away an oscillation that is too fast to follow. */
static phorl_status fill_gaps(trial *t, phorl_error *error)
{
    const probe *p = &t->given;
    const double *const *rates = phorl_evaluate(&t->evaluator, &t->rates, p->now, p->now);
    for (int lane = 0; lane < p->lanes; lane++) {
        if (!lacks_reference(t, rates, lane))
            continue;
        if (!t->has_stand_in)
            take_sample(t, (phorl_substeps){PHORL_MAX_SUBSTEPS, false}, p->now);
        if (first_lost(t, lane))
            return refuse_lane(t, lane, error);
        t->has_stand_in = true;
        t->most = PHORL_MAX_SUBSTEPS / 2;
        t->tolerance = fmax(t->tolerance, 1e-4);
        PHORL_FOR_SPAN (state, t->plant->states)
            p->exact[state * PHORL_TILE + lane] = t->next[state * PHORL_TILE + lane];
    }
    find_typical_steps(t->plant, p);
    return PHORL_OK;
}

/* A controller may go where the given rows never went, and a step that is barely stable on those
 * would explode there. So some are tried again with each action at an end of its range. */
static phorl_status prepare_corners(trial *t, phorl_error *error)
{
    const phorl_plant *plant = t->plant;
    phorl_track track = phorl_track_create(plant->width, plant->depth, 0, &t->arena);
    PHORL_CHECK_MEMORY(&t->arena, error);
    phorl_lanes_copy(track.values, t->given.now + phorl_offset(plant->width, 0, -plant->depth),
                     (plant->depth + 1) * plant->width);
    t->corners.now = phorl_track_at(&track, 0, 0);
    PHORL_FOR_SPAN (column, plant->actions) {
        const phorl_quantity *action = &plant->quantities[column];
        if (!action->has_range)
            continue;
        t->corners.lanes = PHORL_MIN(t->given.lanes, CORNERS);
        for (int time = -plant->depth; time <= 0; time++)
            for (int lane = 0, bit = (column - plant->actions.first) % CORNER_BITS; lane < CORNERS;
                 lane++)
                phorl_track_at(&track, time, column)[lane] =
                    lane >> bit & 1 ? action->high : action->low;
    }
    return t->corners.lanes > 0 ? prepare(t, &t->corners, error) : PHORL_OK;
}

/* Whether each state's error is within `tolerance` of its typical step. */
static bool meets(trial *t, const probe *p, phorl_substeps substeps, double tolerance)
{
    /* A rate with a jump converges slowly, so the demand eases as the cost rises. */
    double allowed = fmin(tolerance * fmax(1, pow(substeps.count / 16.0, 2)), WORST_ERROR);
    take_sample(t, substeps, p->now);
    PHORL_FOR_SPAN (state, t->plant->states)
        if (t->plant->quantities[state].dynamics == PHORL_RATE &&
            distance(p, t->next, state) > allowed * p->typical[state])
            return false;
    return true;
}

/* About a third more, with the limit itself tried last. */
static int more_than(int substeps)
{
    int more = substeps + (substeps + 2) / 3;
    return substeps < PHORL_MAX_SUBSTEPS ? PHORL_MIN(more, PHORL_MAX_SUBSTEPS) : more;
}

/* Roughly, in arithmetic instructions. A slope takes a network's forward and backward passes, and a
 * second derivative takes two slopes. */
static int work_of(const phorl_plant *plant, const phorl_instruction *instruction)
{
    int slope = instruction->callee.slope;
    if (instruction->run || instruction->callee.function >= plant->learned_count)
        return instruction->run ? 1 : 30;
    return slope == 0 ? 100 : slope <= PHORL_MAX_OPERANDS ? 300 : 600;
}

double phorl_substeps_work(const phorl_plant *plant, phorl_substeps substeps)
{
    const phorl_formula *formula = phorl_substep_formula(plant, substeps);
    const phorl_program *programs[] = {&formula->value, &formula->adjoint};
    double work = 0;
    for (int p = 0; p < PHORL_COUNT(programs); p++)
        for (int i = 0; i < programs[p]->length; i++)
            work += work_of(plant, &programs[p]->instructions[i]);
    return work * substeps.count;
}

/* Tries both methods in the order of their work, from `substeps` on. */
static bool search(trial *t, bool with_corners, phorl_substeps *substeps)
{
    int count = PHORL_MAX(substeps->count, 1);
    phorl_substeps tries[] = {{count, false}, {substeps->implicit ? count : 1, true}};
    for (;;) {
        bool can_explicit = !substeps->implicit && tries[0].count <= t->most;
        bool can_implicit = t->plant->has_implicit && !t->has_stand_in && tries[1].count <= t->most;
        if (!can_explicit && !can_implicit)
            return false;
        bool cheaper =
            phorl_substeps_work(t->plant, tries[1]) < phorl_substeps_work(t->plant, tries[0]);
        phorl_substeps *next = &tries[can_implicit && (cheaper || !can_explicit)];
        if (meets(t, &t->given, *next, t->tolerance) &&
            (!with_corners || meets(t, &t->corners, *next, 20 * t->tolerance))) {
            *substeps = *next;
            return true;
        }
        next->count = more_than(next->count);
    }
}

static phorl_status choose(trial *t, phorl_substeps *substeps, phorl_error *error)
{
    PHORL_TRY(prepare(t, &t->given, error));
    phorl_evaluator_use(&t->evaluator, t->coefficients);
    PHORL_TRY(prepare_corners(t, error));
    PHORL_TRY(fill_gaps(t, error));
    t->most = PHORL_MAX(t->most, substeps->count);
    /* The corners are invented, and so are no ground for a refusal. */
    bool found = (t->corners.lanes > 0 && search(t, true, substeps)) || search(t, false, substeps);
    PHORL_CHECK_MEMORY(&t->arena, error);
    return found ? PHORL_OK : refuse_speed(t, error);
}

phorl_status phorl_choose_substeps(const phorl_plant *plant, const double *coefficients,
                                   const double *now, int lanes, double tolerance,
                                   phorl_substeps *substeps, phorl_error *error)
{
    if (!plant->has_rates)
        return PHORL_OK;
    trial t = {plant, coefficients, tolerance, PHORL_MAX_SUBSTEPS, .given = {now, .lanes = lanes}};
    t.evaluator = phorl_evaluator_create(plant, &t.arena);
    t.rates = phorl_binding_create(&plant->rates, &t.arena);
    t.next = PHORL_NEW_GRID(&t.arena, double, plant->states.count, PHORL_TILE);
    phorl_status status = choose(&t, substeps, error);
    phorl_arena_free(&t.arena);
    return status;
}
