#include "table.h"

#include "run/filter.h"

enum { LONGEST_LINE = 1 << 20 };

/* The rest of a line past the limit is dropped, and the line is spoilt so that it is not trusted.
 */
static bool read_line(char *line)
{
    if (!fgets(line, LONGEST_LINE, stdin))
        return false;
    if (strlen(line) == LONGEST_LINE - 1 && line[LONGEST_LINE - 2] != '\n') {
        for (int byte = 0; byte != '\n' && byte != EOF;)
            byte = getchar();
        memcpy(line, "\"", 2);
    }
    return true;
}

static phorl_status read_header(session *s, phorl_filter *filter, char *line)
{
    do {
        if (!read_line(line))
            return PHORL_REFUSE(&s->error, "standard input ended before a header came");
    } while (line[strspn(line, " \r\n")] == '\0');
    phorl_status status = phorl_filter_header(filter, line, &s->error);
    if (status != PHORL_OK)
        phorl_error_prefix(&s->error, "standard input: ");
    return status;
}

/* Each row is flushed, since the program at the other end of a pipe is waiting for it. */
static phorl_status answer(session *s, phorl_filter *filter, table *t)
{
    const phorl_plant *plant = filter->plant;
    char *line = PHORL_NEW(&s->arena, char, LONGEST_LINE);
    PHORL_CHECK_MEMORY(&s->arena, &s->error);
    PHORL_TRY(read_header(s, filter, line));
    for (int i = 0; i < plant->actions.count; i++)
        table_heading(t, phorl_plant_name(plant, PHORL_ACTIONS, i), "");
    table_heading(t, "known", "");
    table_heading(t, "reason", "");
    table_end_row(t);
    while (fflush(stdout) == 0 && read_line(line)) {
        if (!phorl_filter_row(filter, line))
            continue;
        for (int i = 0; i < plant->actions.count; i++)
            table_number(t, filter->action[i]);
        table_number(t, filter->known);
        table_text(t, filter->reason);
        table_end_row(t);
    }
    return PHORL_OK;
}

phorl_status run_act(session *s)
{
    PHORL_TRY(phorl_run_open(s->operands.at[0], s->overrides.at, NULL, &s->run, &s->error));
    phorl_filter filter;
    table t = table_start(s->json);
    phorl_status status = phorl_filter_open(&filter, s->run, &s->error);
    if (status == PHORL_OK)
        status = answer(s, &filter, &t);
    phorl_filter_close(&filter);
    return table_finish(&t, s, status);
}
