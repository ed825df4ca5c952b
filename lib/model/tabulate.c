/* A learned term as a table. */
#include "model/fitting.h"

#include "base/json.h"

enum { MOST_PLACES = 1 << 16 };

/* For each count of arguments, the values that each takes. */
static const int grid_sizes[PHORL_MAX_OPERANDS + 1] = {0, 21, 11, 7, 5, 4, 3, 3, 3};

static void append(json_t *table, const char *name, double value)
{
    if (!json_object_get(table, name))
        json_object_set_new(table, name, json_array());
    json_array_append_new(json_object_get(table, name), phorl_json_number(value));
}

/* The last argument changes fastest. */
static void set_arguments(const phorl_evaluator *evaluator, const phorl_learned *term,
                          const phorl_tally *ranges, int row, int rows, json_t *table)
{
    int size = grid_sizes[term->net.inputs];
    for (int k = 0; k < term->net.inputs; k++) {
        rows /= size;
        int step = row / rows % size;
        double value = ranges[k].low + (ranges[k].high - ranges[k].low) * step / (size - 1);
        evaluator->knobs[phorl_knob_of_argument(evaluator->plant, k) * PHORL_TILE] = value;
        append(table, term->arguments[k], value);
    }
}

phorl_status phorl_tabulate(const phorl_model *model, const phorl_log *log, int term, json_t *table,
                            phorl_arena *arena, phorl_error *error)
{
    const phorl_plant *plant = model->plant;
    const phorl_learned *learned = &plant->learned[term];
    phorl_log estimates = phorl_estimates_of(log);
    const phorl_tally *ranges = phorl_tally_arguments(
        model, &estimates,
        phorl_list_places(log, log->segments, log->segment_count, 0, MOST_PLACES, arena), arena);
    phorl_evaluator evaluator = phorl_evaluator_create(plant, arena);
    phorl_binding values = phorl_binding_create(&plant->learned_values, arena);
    const char *spread = phorl_arena_text(arena, "%s_sd", learned->name);
    PHORL_CHECK_MEMORY(arena, error);
    for (int earlier = 0; earlier < term; earlier++)
        ranges += plant->learned[earlier].net.inputs;
    int rows = (int)lround(pow(grid_sizes[learned->net.inputs], learned->net.inputs));
    for (int row = 0; row < rows; row++) {
        phorl_tally members = {0};
        set_arguments(&evaluator, learned, ranges, row, rows, table);
        for (int set = 0; set < model->coefficient_sets; set++) {
            phorl_evaluator_use(&evaluator, phorl_coefficient_set(model, set));
            double value = phorl_evaluate(&evaluator, &values, NULL, NULL)[term][0];
            if (set == 0)
                append(table, learned->name, value);
            else
                phorl_tally_add(&members, value);
        }
        append(table, spread, phorl_tally_sd(&members));
    }
    return PHORL_OK;
}
