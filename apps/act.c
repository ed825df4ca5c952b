#include "table.h"

#include "data/lines.h"
#include "run/advice.h"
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

static void write_headings(table *t, const phorl_plant *plant, bool with_logged)
{
    for (int i = 0; i < plant->actions.count; i++) {
        table_heading(t, phorl_plant_name(plant, PHORL_ACTIONS, i), "");
        if (with_logged)
            table_heading(t, phorl_plant_name(plant, PHORL_ACTIONS, i), "_logged");
    }
    table_heading(t, "known", "");
    table_heading(t, "reason", "");
    table_end_row(t);
}

static void end_answer(table *t, bool known, const char *reason)
{
    table_number(t, known);
    table_text(t, reason);
    table_end_row(t);
}

static void warn_unless_better(const phorl_run *run)
{
    const char *verdict = phorl_run_verdict(run);
    if (!verdict || strcmp(verdict, "better") != 0)
        fprintf(stderr, "phorl: this controller is %s; `phorl evaluate` says more\n",
                !verdict                        ? "unproven: it has not been judged"
                : strcmp(verdict, "worse") == 0 ? "worse than the logged operation"
                                                : verdict);
}

/* Each row is flushed, since the program at the other end of a pipe is waiting for it. */
static phorl_status answer(session *s, phorl_filter *filter, table *t)
{
    PHORL_TRY(phorl_filter_open(filter, s->run, &s->error));
    warn_unless_better(s->run);
    char *line = PHORL_NEW(&s->arena, char, PHORL_LONGEST_LINE + 1);
    PHORL_CHECK_MEMORY(&s->arena, &s->error);
    PHORL_TRY(read_header(s, filter, line));
    write_headings(t, filter->plant, false);
    while (fflush(stdout) == 0 && read_line(line)) {
        if (!phorl_filter_row(filter, line))
            continue;
        for (int i = 0; i < filter->plant->actions.count; i++)
            table_number(t, filter->action[i]);
        end_answer(t, filter->known, filter->reason);
    }
    return ferror(stdin) ? PHORL_FAIL(&s->error, "cannot read standard input") : PHORL_OK;
}

static phorl_status replay(session *s, phorl_adviser *adviser, table *t)
{
    const phorl_plant *plant = phorl_run_plant(s->run);
    PHORL_TRY(phorl_log_read(plant, s->tests.at, s->tests.count, &s->options, &s->log, &s->error));
    PHORL_TRY(phorl_adviser_open(adviser, s->run, s->log, &s->error));
    clear_progress(&s->bar);
    warn_unless_better(s->run);
    write_headings(t, plant, true);
    while (!ferror(stdout) && phorl_adviser_next(adviser)) {
        for (int i = 0; i < plant->actions.count; i++) {
            table_number(t, adviser->action[i]);
            table_number(t, adviser->logged[i]);
        }
        end_answer(t, adviser->known, adviser->reason);
    }
    return PHORL_OK;
}

phorl_status run_act(session *s)
{
    PHORL_TRY(phorl_run_open(s->operands.at[0], s->overrides.at, NULL, &s->run, &s->error));
    phorl_filter filter = {0};
    phorl_adviser adviser = {0};
    table t = table_start(s->json);
    phorl_status status = s->tests.count > 0 ? replay(s, &adviser, &t) : answer(s, &filter, &t);
    phorl_filter_close(&filter);
    phorl_adviser_close(&adviser);
    return table_finish(&t, s, status);
}
