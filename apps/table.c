#include "table.h"

#include "data/csv.h"

table table_start(bool json)
{
    return json ? (table){json_object(), json_array(), 0} : (table){0};
}

/* The JSON array that the next cell belongs in. For CSV, writes the separator and gives NULL. */
static json_t *next_cell(table *t)
{
    if (!t->object && t->column > 0)
        putchar_unlocked(',');
    return json_array_get(t->columns, t->column++);
}

void table_heading(table *t, const char *name, const char *suffix)
{
    char heading[128];
    snprintf(heading, sizeof heading, "%s%s", name, suffix);
    if (!t->object) {
        table_text(t, heading);
        return;
    }
    json_t *column = json_array();
    json_object_set(t->object, heading, column);
    json_array_append_new(t->columns, column);
}

void table_number(table *t, double value)
{
    json_t *column = next_cell(t);
    if (t->object)
        json_array_append_new(column, phorl_json_number(value));
    else
        phorl_csv_write_number(stdout, value);
}

void table_text(table *t, const char *text)
{
    json_t *column = next_cell(t);
    if (t->object)
        json_array_append_new(column, json_string(text));
    else
        phorl_csv_write_text(stdout, text);
}

void table_end_row(table *t)
{
    if (!t->object)
        putchar_unlocked('\n');
    t->column = 0;
}

phorl_status table_finish(table *t, session *s, phorl_status status)
{
    if (status == PHORL_OK && s->json)
        status = print_json(s, t->object);
    json_decref(t->object);
    json_decref(t->columns);
    return status;
}
