/* The `batch` section, which gives episodes an end and something to earn there. */
#include "plant/reader.h"

#include "expr/derive.h"

static phorl_expr to_end_of_move(void *context, phorl_graph *graph, phorl_reference reference)
{
    const phorl_plant *plant = context;
    double passed = reference.variable == plant->elapsed ? plant->schema.dt : 0;
    return phorl_binary(graph, PHORL_OP_ADD,
                        phorl_variable(graph, reference.variable, reference.shift),
                        phorl_constant(graph, passed));
}

/* Here `elapsed` too has the value that the move leads to. */
static phorl_status read_at_end(phorl_reader *reader, const phorl_item *item, phorl_expr *expr)
{
    PHORL_TRY(phorl_read_outcome(reader, item, expr));
    phorl_graph_rewrite(reader->graph, expr, 1, to_end_of_move, reader->plant);
    return PHORL_OK;
}

static phorl_status read_steps(phorl_reader *reader, const phorl_item *section)
{
    const phorl_item *steps = phorl_item_find(section, "steps");
    if (!steps)
        return PHORL_MISTAKE(reader, section->key, "a batch needs `steps`, its greatest length");
    PHORL_TRY(phorl_read_count(reader, steps, &reader->plant->batch.steps));
    if (reader->plant->batch.steps > PHORL_MAX_BATCH_STEPS)
        return PHORL_MISTAKE(reader, steps, "a batch has at most %d steps; sample less often",
                             PHORL_MAX_BATCH_STEPS);
    return PHORL_OK;
}

static phorl_status read_until(phorl_reader *reader, const phorl_item *item, phorl_expr *excess)
{
    phorl_expr condition = PHORL_ZERO;
    *excess = phorl_constant(reader->graph, -1);
    reader->plant->batch.has_until = item != NULL;
    if (!item)
        return PHORL_OK;
    PHORL_TRY(read_at_end(reader, item, &condition));
    if (!phorl_excess(reader->graph, phorl_unary(reader->graph, PHORL_OP_NOT, condition), excess))
        return PHORL_MISTAKE(reader, item, "this must compare variables, as in yield >= 0.9");
    return PHORL_OK;
}

static phorl_status read_final_reward(phorl_reader *reader, const phorl_item *item,
                                      phorl_expr *reward)
{
    if (!item)
        return PHORL_OK;
    if (reader->plant->logged_reward)
        return PHORL_MISTAKE(reader, item->key, "a logged reward holds the final one already");
    reader->plant->has_reward = true;
    return read_at_end(reader, item, reward);
}

static phorl_expr is_positive(phorl_graph *graph, phorl_expr expr)
{
    return phorl_binary(graph, PHORL_OP_LESS, PHORL_ZERO, expr);
}

/* A batch that trips on its last move forfeits a final gain, but does not escape a final cost. */
static void end_task(phorl_reader *reader, const phorl_expr *progress, phorl_expr *task)
{
    const phorl_plant *plant = reader->plant;
    phorl_graph *graph = reader->graph;
    phorl_expr before_last = phorl_constant(graph, (plant->batch.steps - 1.5) * plant->schema.dt);
    phorl_expr is_last =
        phorl_binary(graph, PHORL_OP_LESS, before_last, phorl_variable(graph, plant->elapsed, 0));
    phorl_expr final = progress[PHORL_BATCH_FINAL];
    final = phorl_select(graph, is_positive(graph, task[PHORL_TASK_STOP]),
                         phorl_binary(graph, PHORL_OP_MIN, final, PHORL_ZERO), final);
    task[PHORL_TASK_END] =
        phorl_binary(graph, PHORL_OP_OR, is_last, is_positive(graph, progress[PHORL_BATCH_UNTIL]));
    task[PHORL_TASK_REWARD] =
        phorl_binary(graph, PHORL_OP_ADD, task[PHORL_TASK_REWARD],
                     phorl_select(graph, task[PHORL_TASK_END], final, PHORL_ZERO));
}

phorl_status phorl_read_batch(phorl_reader *reader, phorl_expr *task)
{
    const phorl_item *section = phorl_item_find(reader->root, "batch");
    phorl_expr progress[PHORL_BATCH_OUTPUTS] = {0};
    task[PHORL_TASK_STEP_REWARD] = task[PHORL_TASK_REWARD];
    if (!section)
        return PHORL_OK;
    PHORL_TRY(phorl_check_map(reader, section, "steps until final_reward"));
    PHORL_TRY(read_steps(reader, section));
    PHORL_TRY(read_until(reader, phorl_item_find(section, "until"), &progress[PHORL_BATCH_UNTIL]));
    PHORL_TRY(read_final_reward(reader, phorl_item_find(section, "final_reward"),
                                &progress[PHORL_BATCH_FINAL]));
    end_task(reader, progress, task);
    reader->plant->batch.progress = phorl_reader_compile(reader, progress, PHORL_BATCH_OUTPUTS);
    return PHORL_OK;
}
