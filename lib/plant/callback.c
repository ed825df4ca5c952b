/* Physics supplied as C functions, which see rows of points rather than tiles. */
#include "plant/physics.h"

#include <math.h>

struct phorl_callback_memory {
    phorl_physics_batch batch;
    double *points;         /* [PHORL_TILE][width] */
    double *ahead, *behind; /* [PHORL_TILE][states] */
    double *jacobian;       /* [PHORL_TILE][states][width] */
};

struct phorl_callback_memory *phorl_callback_memory_create(const phorl_plant *plant,
                                                           phorl_arena *arena)
{
    int states = plant->states.count, width = plant->setpoints.first;
    struct phorl_callback_memory memory = {
        .batch = {.states = states, .width = width},
        .points = PHORL_NEW_GRID(arena, double, PHORL_TILE, width),
        .ahead = PHORL_NEW_GRID(arena, double, PHORL_TILE, states),
        .behind = PHORL_NEW_GRID(arena, double, PHORL_TILE, states),
        .jacobian = PHORL_NEW_GRID(arena, double, PHORL_TILE, (size_t)states *width),
    };
    memory.batch.points = memory.points;
    return phorl_arena_copy(arena, &memory, 1, sizeof memory);
}

static void call(const phorl_stepper *stepper, bool jacobian, double *result)
{
    const phorl_plant *plant = stepper->evaluator.plant;
    const phorl_physics *physics = &plant->callback;
    if (!physics->thread_safe)
        pthread_mutex_lock(plant->callback_lock);
    (jacobian ? physics->jacobian : physics->step)(physics->context, &stepper->callback->batch,
                                                   result);
    if (!physics->thread_safe)
        pthread_mutex_unlock(plant->callback_lock);
}

static void disturb(const phorl_evaluator *evaluator, double *next)
{
    const phorl_plant *plant = evaluator->plant;
    const double *noise = evaluator->knobs + phorl_knob_of_disturbance(plant, 0) * PHORL_TILE;
    for (int at = 0; at < plant->states.count * PHORL_TILE && plant->process; at++)
        next[at] += noise[at] * (plant->process->relative_noise[at / PHORL_TILE] ? next[at] : 1);
}

void phorl_callback_step(phorl_stepper *stepper, const double *now, double *next)
{
    struct phorl_callback_memory *memory = stepper->callback;
    phorl_physics_batch *batch = &memory->batch;
    batch->count = stepper->evaluator.lanes;
    batch->parameters = stepper->evaluator.coefficients;
    for (int lane = 0; lane < batch->count; lane++)
        for (int column = 0; column < batch->width; column++)
            memory->points[lane * batch->width + column] = now[column * PHORL_TILE + lane];
    call(stepper, false, memory->ahead);
    for (int lane = 0; lane < batch->count; lane++)
        for (int state = 0; state < batch->states; state++)
            next[state * PHORL_TILE + lane] = memory->ahead[lane * batch->states + state];
    disturb(&stepper->evaluator, next);
}

static void move_points(struct phorl_callback_memory *memory, int column, const double *centres,
                        double step)
{
    for (int lane = 0; lane < memory->batch.count; lane++)
        memory->points[lane * memory->batch.width + column] = centres[lane] + step;
}

/* Central differences, with a step that follows the column's range, and its size in the batch. */
static void difference(phorl_stepper *stepper, int column)
{
    struct phorl_callback_memory *memory = stepper->callback;
    int count = memory->batch.count, states = memory->batch.states, width = memory->batch.width;
    const phorl_quantity *quantity = &stepper->evaluator.plant->quantities[column];
    double centres[PHORL_TILE] = {0}, size = quantity->high - quantity->low;
    for (int lane = 0; lane < count; lane++) {
        centres[lane] = memory->points[lane * width + column];
        size = fmax(size, fabs(centres[lane]));
    }
    double step = 1e-6 * (size > 0 ? size : 1);
    move_points(memory, column, centres, step);
    call(stepper, false, memory->ahead);
    move_points(memory, column, centres, -step);
    call(stepper, false, memory->behind);
    move_points(memory, column, centres, 0);
    for (int i = 0; i < count * states; i++) {
        double slope = (memory->ahead[i] - memory->behind[i]) / (2 * step);
        memory->jacobian[i * width + column] = isfinite(slope) ? slope : 0;
    }
}

void phorl_callback_adjoint(phorl_stepper *stepper, const double *next_adjoint, double *now_adjoint)
{
    const phorl_plant *plant = stepper->evaluator.plant;
    const struct phorl_callback_memory *memory = stepper->callback;
    const phorl_physics_batch *batch = &memory->batch;
    int steered = plant->inputs.first; /* nothing needs the adjoints of the inputs */
    if (plant->callback.jacobian)
        call(stepper, true, memory->jacobian);
    else
        for (int column = 0; column < steered; column++)
            difference(stepper, column);
    for (int lane = 0; lane < batch->count; lane++)
        for (int state = 0; state < batch->states; state++) {
            const double *slopes = memory->jacobian + (lane * batch->states + state) * batch->width;
            for (int column = 0; column < steered; column++)
                now_adjoint[column * PHORL_TILE + lane] +=
                    next_adjoint[state * PHORL_TILE + lane] * slopes[column];
        }
}
