#include "data/d4rl.h"

const char *const phorl_d4rl_names[PHORL_D4RL_ARRAYS] = {
    "observations", "actions",       "rewards",      "next_observations", "terminals",
    "timeouts",     "infos/episode", "infos/sample", "infos/labs",        "infos/next_labs",
};

static int add_columns(const phorl_log_schema *schema, phorl_column_role role, const bool *present,
                       int *columns, int count)
{
    for (int i = 0; i < schema->width; i++) {
        const phorl_column *column = &schema->columns[i];
        bool absent = column->need == PHORL_COLUMN_OPTIONAL && present && !present[i];
        bool unmeasured = role == PHORL_COLUMN_STATE &&
                          (column->need == PHORL_COLUMN_UNREAD || phorl_column_is_sparse(column));
        if (column->role == role && !absent && !unmeasured)
            columns[count++] = i;
    }
    return count;
}

static int list_labs(const phorl_log_schema *schema, int *columns)
{
    int count = 0;
    for (int i = 0; i < schema->width; i++)
        if (phorl_column_is_sparse(&schema->columns[i]))
            columns[count++] = i;
    return count;
}

int phorl_d4rl_columns(const phorl_log_schema *schema, phorl_d4rl_array array, const bool *present,
                       int *columns)
{
    if (array == PHORL_D4RL_ACTIONS)
        return add_columns(schema, PHORL_COLUMN_ACTION, present, columns, 0);
    if (array == PHORL_D4RL_REWARDS)
        return add_columns(schema, PHORL_COLUMN_REWARD, present, columns, 0) > 0;
    if (array >= PHORL_D4RL_LABS)
        return list_labs(schema, columns);
    if (array != PHORL_D4RL_OBSERVATIONS && array != PHORL_D4RL_NEXT)
        return 0;
    int count = add_columns(schema, PHORL_COLUMN_STATE, present, columns, 0);
    count = add_columns(schema, PHORL_COLUMN_INPUT, present, columns, count);
    return add_columns(schema, PHORL_COLUMN_SETPOINT, present, columns, count);
}
