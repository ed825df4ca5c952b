#include "show.h"
#include "table.h"

phorl_status run_predict(session *s)
{
    static const char *const suffixes[] = {"", "_sd", "_epistemic", "_aleatoric"};
    PHORL_TRY(phorl_run_open(s->operands.at[0], s->overrides.at, NULL, &s->run, &s->error));
    const phorl_plant *plant = phorl_run_plant(s->run);
    PHORL_TRY(phorl_log_read(plant, s->operands.at + 1, s->operands.count - 1, &s->options, &s->log,
                             &s->error));
    size_t rows = phorl_log_rows(s->log), states = (size_t)phorl_plant_count(plant, PHORL_STATES);
    int kinds = s->uncertainty ? 4 : 2;
    double *arrays[PHORL_COUNT(suffixes)] = {0};
    for (int kind = 0; kind < kinds; kind++)
        if (!(arrays[kind] = PHORL_NEW_GRID(&s->arena, double, rows, states)))
            return PHORL_OUT_OF_MEMORY(&s->error);
    PHORL_TRY(phorl_run_predict(s->run, s->log, s->horizon, s->warmup, &s->options,
                                &(phorl_prediction){arrays[0], arrays[1], arrays[2], arrays[3]},
                                &s->error));
    table t = table_start(s->json);
    table_block block = {.rows = rows, .stride = states};
    block.columns = PHORL_NEW(&s->arena, const double *, states *(size_t)kinds);
    if (!block.columns)
        return table_finish(&t, s, PHORL_OUT_OF_MEMORY(&s->error));
    for (size_t state = 0; state < states; state++)
        for (int kind = 0; kind < kinds; kind++) {
            table_heading(&t, phorl_plant_name(plant, PHORL_STATES, (int)state), suffixes[kind]);
            block.columns[block.count++] = arrays[kind] + state;
        }
    table_end_row(&t);
    return table_finish(&t, s, table_estimates(&t, s, &block));
}

static void print_columns(table *t, const json_t *columns)
{
    const char *name;
    const json_t *column;
    size_t rows = 0;
    EACH_MEMBER (columns, name, column) {
        table_heading(t, name, "");
        rows = json_array_size(column);
    }
    table_end_row(t);
    for (size_t row = 0; row < rows; row++) {
        EACH_MEMBER (columns, name, column)
            table_number(t, json_number_value(json_array_get(column, row)));
        table_end_row(t);
    }
}

phorl_status run_learned(session *s)
{
    char *columns = NULL;
    if (s->operands.count > 2)
        return PHORL_REFUSE(&s->error, "learned prints one term at a time");
    PHORL_TRY(phorl_run_open(s->operands.at[0], s->overrides.at, NULL, &s->run, &s->error));
    PHORL_TRY(phorl_run_tabulate(s->run, s->operands.at[1], &columns, &s->error));
    s->report = json_loads(columns, 0, NULL);
    phorl_text_free(columns);
    table t = table_start(s->json);
    print_columns(&t, s->report);
    return table_finish(&t, s, s->report ? PHORL_OK : PHORL_OUT_OF_MEMORY(&s->error));
}
