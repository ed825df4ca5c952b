/* Plant files, with their expressions. What follows a form feed is the file of every table. */
#include "target.h"

#include "data/csv.h"
#include "plant/physics.h"

static const char *table_path;

/* The linker sends the library's calls here, so that an input names no file on the machine. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(phorl_csv_read_pairs) __real_phorl_csv_read_pairs, __wrap_phorl_csv_read_pairs;

phorl_status __wrap_phorl_csv_read_pairs(const char *path, phorl_arena *arena, double **pairs,
                                         size_t *count, phorl_error *error)
{
    (void)path;
    return __real_phorl_csv_read_pairs(table_path, arena, pairs, count, error);
}
/* NOLINTEND(bugprone-reserved-identifier) */

void prepare_target(void)
{
}

/* A run folder keeps only the resolved text, so that must give the same plant, with no table file.
 */
static void check_resolved(const phorl_plant *plant)
{
    phorl_plant *again = NULL;
    table_path = file_holding(0, "", 0);
    REQUIRE(phorl_plant_parse(plant->resolved, NULL, &again, &fuzz_error) == PHORL_OK);
    REQUIRE(strcmp(again->name, plant->name) == 0 && again->width == plant->width);
    REQUIRE(again->graph.count == plant->graph.count);
    REQUIRE(memcmp((const char *)again->graph.nodes, (const char *)plant->graph.nodes,
                   (size_t)plant->graph.count * sizeof(phorl_node)) == 0);
    phorl_plant_free(again);
}

/* The physics and the task, each with its adjoint. */
static void take_a_step(const phorl_plant *plant, bool implicit)
{
    phorl_arena *arena = &fuzz_arena;
    phorl_stepper stepper = phorl_stepper_create(plant, (phorl_substeps){1, implicit}, arena);
    phorl_binding task = phorl_binding_create(&plant->task, arena);
    phorl_track track = phorl_track_create(plant->width, plant->depth, 1, arena);
    phorl_track adjoint = phorl_track_create(plant->width, plant->depth, 1, arena);
    const double *coefficients = phorl_plant_coefficients(plant, arena);
    const double *seeds = PHORL_NEW_GRID(arena, double, plant->task.output_count, PHORL_TILE);
    if (arena->failed)
        return;
    double *now = phorl_track_at(&track, 0, 0), *now_adjoint = phorl_track_at(&adjoint, 0, 0);
    double *next = phorl_track_at(&track, 1, 0), *next_adjoint = phorl_track_at(&adjoint, 1, 0);
    for (int lane = 0; lane < PHORL_TILE; lane++)
        PHORL_FOR_SPAN (state, plant->states)
            now[state * PHORL_TILE + lane] = lane - 8;
    phorl_evaluator_use(&stepper.evaluator, coefficients);
    phorl_physics_guess(&stepper, now);
    phorl_physics_step(&stepper, now, next);
    phorl_evaluate_adjoint(&stepper.evaluator, &task, now, next, seeds, now_adjoint, next_adjoint);
    phorl_physics_adjoint(&stepper, now, next_adjoint, now_adjoint);
}

bool accepts(char *input, size_t size)
{
    char *table = memchr(input, '\f', size);
    table_path = file_holding(0, table ? table + 1 : "", table ? input + size - table - 1 : 0);
    if (table)
        *table = '\0';
    phorl_plant *plant = NULL;
    if (!succeeds(phorl_plant_parse(input, NULL, &plant, &fuzz_error))) {
        REQUIRE(fuzz_error.status == PHORL_BAD_INPUT);
        return false;
    }
    check_resolved(plant);
    take_a_step(plant, plant->has_implicit && size % 2);
    phorl_plant_free(plant);
    return true;
}
