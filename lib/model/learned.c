/* Where the fit of a learned term starts. The plant file says nothing of a term's size, so it is
 * found by probing: a term of size 1 moves some state by about a typical step. */
#include "model/fitting.h"

#include "plant/physics.h"

#include <math.h>

typedef struct probe {
    const phorl_fitting *fitting;
    phorl_stepper stepper;
    phorl_track track;
    double *base; /* [states][PHORL_TILE] */
} probe;

phorl_tally *phorl_tally_arguments(const phorl_model *model, const phorl_log *log,
                                   phorl_places places, phorl_arena *arena)
{
    const phorl_plant *plant = model->plant;
    int count = plant->learned_arguments.output_count;
    phorl_evaluator evaluator = phorl_evaluator_create(plant, arena);
    phorl_track track = phorl_track_create(plant->width, plant->depth, 1, arena);
    phorl_binding arguments = phorl_binding_create(&plant->learned_arguments, arena);
    phorl_tally *tallies = PHORL_NEW(arena, phorl_tally, count);
    for (size_t tile = 0; tile < phorl_tile_count(places.count) && !arena->failed; tile++) {
        int lanes = phorl_load_tile(&track, log, places, tile, 1);
        phorl_evaluator_use(&evaluator, model->coefficients);
        const double *const *values = phorl_evaluate(
            &evaluator, &arguments, phorl_track_at(&track, 0, 0), phorl_track_at(&track, 1, 0));
        for (int k = 0; k < count; k++)
            for (int lane = 0; lane < lanes; lane++)
                if (isfinite(values[k][lane]))
                    phorl_tally_add(&tallies[k], values[k][lane]);
    }
    return tallies;
}

static phorl_status scale_arguments(const phorl_fitting *fitting, phorl_places places)
{
    const phorl_plant *plant = fitting->model->plant;
    const phorl_tally *tallies =
        phorl_tally_arguments(fitting->model, fitting->log, places, fitting->arena);
    PHORL_CHECK_MEMORY(fitting->arena, fitting->error);
    for (const phorl_learned *term = plant->learned; term < plant->learned + plant->learned_count;
         term++) {
        double *centres = fitting->model->coefficients + term->first_coefficient;
        for (int k = 0; k < term->net.inputs; k++, tallies++) {
            /* Wide enough that the units do not level off inside the log. */
            double reach = fmax(tallies->high - tallies->mean, tallies->mean - tallies->low);
            double width =
                phorl_clamp(1.5 * reach, 2 * phorl_tally_sd(tallies), 6 * phorl_tally_sd(tallies));
            centres[k] = tallies->mean;
            centres[term->net.inputs + k] = width > 0 ? width : fmax(fabs(tallies->mean), 1);
        }
    }
    return PHORL_OK;
}

/* The most that any state moves, in typical steps, when the term's output rises by a little. */
static double effect(probe *p, double *output_bias)
{
    static const double nudge = 1e-3;
    const phorl_model *model = p->fitting->model;
    const double *now = phorl_track_at(&p->track, 0, 0);
    double *moved = phorl_track_at(&p->track, 1, 0), largest = 0;
    phorl_evaluator_use(&p->stepper.evaluator, model->coefficients);
    phorl_physics_step(&p->stepper, now, p->base);
    *output_bias = nudge;
    phorl_physics_step(&p->stepper, now, moved);
    *output_bias = 0;
    PHORL_FOR_SPAN (state, model->plant->states) {
        const phorl_profile *profile = &p->fitting->profiles[state];
        double sum = 0, typical = fmax(phorl_tally_rms(&profile->change), 1e-3 * profile->size);
        for (int at = state * PHORL_TILE; at < (state + 1) * PHORL_TILE; at++)
            sum += fabs(moved[at] - p->base[at]);
        if (!isfinite(sum))
            return INFINITY;
        largest = fmax(largest, sum / (PHORL_TILE * nudge * typical));
    }
    return largest;
}

static void start_term(probe *p, int index)
{
    const phorl_model *model = p->fitting->model;
    const phorl_learned *term = &model->plant->learned[index];
    double *size = &model->coefficients[phorl_knob_of_size(model->plant, index)];
    double *weights = model->coefficients + term->first_coefficient + 2 * term->net.inputs;
    *size = 1e-6;
    for (int attempt = 0; attempt < 8 && !(isfinite(term->low) && isfinite(term->high)); attempt++)
        *size *= phorl_clamp(1 / effect(p, &weights[term->net.weight_count - 1]), 1e-3, 1e3);
    phorl_random random =
        phorl_random_stream(p->fitting->options->seed, "learned", (uint64_t)index);
    phorl_net_randomise_f64(&term->net, weights, 0.1, &random);
    /* Without biases the units would all be odd functions, and slow to learn an even one. */
    for (int unit = 0; unit < term->net.width[1]; unit++)
        weights[term->net.bias[0] + (size_t)unit] = 0.5 * phorl_random_normal(&random);
}

phorl_status phorl_start_learned(phorl_fitting *fitting)
{
    const phorl_model *model = fitting->model;
    const phorl_plant *plant = model->plant;
    if (plant->learned_count == 0)
        return PHORL_OK;
    phorl_arena *arena = fitting->arena;
    const phorl_split *split = &fitting->split;
    probe p = {fitting, phorl_stepper_create(plant, model->substeps, arena),
               phorl_track_create(plant->width, plant->depth, 1, arena),
               PHORL_NEW_GRID(arena, double, plant->states.count, PHORL_TILE)};
    phorl_places many =
        phorl_list_places(fitting->log, split->train, split->train_count, 0, 4096, arena);
    phorl_places few =
        phorl_list_places(fitting->log, split->train, split->train_count, 0, PHORL_TILE, arena);
    PHORL_CHECK_MEMORY(arena, fitting->error);
    PHORL_TRY(scale_arguments(fitting, many));
    phorl_load_tile(&p.track, fitting->log, few, 0, 0);
    for (int index = 0; index < plant->learned_count; index++)
        start_term(&p, index);
    return phorl_refresh(fitting);
}
