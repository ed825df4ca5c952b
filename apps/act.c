#include "table.h"

#include "data/lines.h"
#include "run/filter.h"

#include <string.h>

/* A line that is too long or holds a NUL becomes an open quote, which the filter calls damaged. */
static bool read_line(char *line)
{
    size_t length = 0;
    bool whole = true;
    int byte = 0;
    while ((byte = getchar_unlocked()) != EOF && byte != '\n') {
        whole = whole && byte != '\0' && length < PHORL_LONGEST_LINE;
        if (whole)
            line[length++] = (char)byte;
    }
    line[length] = '\0';
    if (!whole)
        memcpy(line, "\"", 2);
    return byte != EOF || *line;
}

static phorl_status read_header(session *s, phorl_filter *filter, char *line)
{
    do {
        if (!read_line(line))
            return PHORL_REFUSE(&s->error, "standard input ended before a header came");
    } while (phorl_filter_is_blank(line));
    phorl_status status = phorl_filter_header(filter, line, &s->error);
    if (status != PHORL_OK)
        phorl_error_prefix(&s->error, "standard input: ");
    return status;
}

/* Each row is flushed, since the program at the other end of a pipe is waiting for it. */
static phorl_status answer(session *s, phorl_filter *filter, table *t)
{
    const phorl_plant *plant = filter->plant;
    char *line = PHORL_NEW(&s->arena, char, PHORL_LONGEST_LINE + 1);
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
    return ferror(stdin) ? PHORL_FAIL(&s->error, "cannot read standard input") : PHORL_OK;
}

phorl_status run_act(session *s)
{
    PHORL_TRY(phorl_run_open(s->operands.at[0], s->overrides.at, NULL, &s->run, &s->error));
    phorl_filter filter;
    table t = table_start(s->json);
    phorl_status status = phorl_filter_open(&filter, s->run, &s->error);
    const char *verdict = phorl_run_verdict(s->run);
    if (status == PHORL_OK && (!verdict || strcmp(verdict, "better") != 0))
        fprintf(stderr, "phorl: this controller is %s; `phorl evaluate` says more\n",
                !verdict                        ? "unproven: it has not been judged"
                : strcmp(verdict, "worse") == 0 ? "worse than the logged operation"
                                                : verdict);
    if (status == PHORL_OK)
        status = answer(s, &filter, &t);
    phorl_filter_close(&filter);
    return table_finish(&t, s, status);
}
