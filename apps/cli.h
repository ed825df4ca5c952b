/* The phorl program: it parses arguments, calls the library and prints. */
#ifndef PHORL_APPS_CLI_H
#define PHORL_APPS_CLI_H

#include "base/arena.h"
#include "base/json.h"
#include "phorl/phorl.h"

#include <stdio.h>

/* The options that only some commands take. */
enum {
    TAKES_OUTPUT = 1 << 0, /* which is then required, with --force beside it */
    TAKES_TEST = 1 << 1,
    TAKES_ALGO = 1 << 2,
    TAKES_HORIZON = 1 << 3, /* with --warmup and --uncertainty */
    TAKES_PROCESS = 1 << 4,
    TAKES_ROWS = 1 << 5,
    TAKES_SHAPED = 1 << 6,
    TAKES_REPLAY = 1 << 10,
    TAKES_RESUME = 1 << 12 /* with --force */
};

typedef struct session session;

typedef struct command {
    const char *name, *usage, *purpose, *example;
    int operands; /* the least number */
    bool many;    /* the last one may repeat */
    unsigned takes;
    phorl_status (*run)(session *s);
} command;

extern const command commands[]; /* ends with a row that has no name */

typedef struct list {
    int count;
    const char **at; /* ends with NULL */
} list;

typedef struct progress_bar {
    bool quiet, on_terminal, drawn;
    const char *stage;
    int percent;
} progress_bar;

/* One invocation: its arguments, and what it has opened so far. */
struct session {
    phorl_arena arena;
    const command *command;
    list operands, overrides;
    list tests; /* the logs after --test or --replay */
    const char *output, *process;
    bool json, force, resume, help, quiet, uncertainty, shaped;
    int horizon, warmup;
    size_t rows;
    phorl_options options;
    progress_bar bar;

    phorl_error error;
    phorl_plant *plant;
    phorl_log *log, *test;
    phorl_run *run;
    phorl_checkpoint *checkpoint;
    const char *checkpoint_path;
    json_t *report;
};

/* arguments.c */
phorl_status parse_arguments(session *s, int argc, char **argv);
void print_options(const command *c);

/* Whether the first operand is a dataset, which then stands in for the plant file too. */
bool starts_with_dataset(const session *s);

/* help.c */
void print_overview(FILE *stream);
void print_help(const command *c);

/* progress.c: the library's callbacks, whose context is a progress_bar. */
bool show_progress(void *context, const char *stage, double done);
void show_notice(void *context, const char *text);
void clear_progress(progress_bar *bar);

/* interrupt.c. Once the checkpoint is open, a signal cancels the job. Closing saves the checkpoint
 * of a cancelled job, removes that of a finished one, and passes the status on. */
phorl_status open_checkpoint(session *s, const char *folder);
phorl_status close_checkpoint(session *s, phorl_status status);
bool is_interrupted(void);
void end_if_interrupted(void);

/* act.c, predict.c */
phorl_status run_act(session *s);
phorl_status run_predict(session *s);
phorl_status run_learned(session *s);

/* show.c: reports, as JSON or for people. */
phorl_status print_json(session *s, const json_t *report);
void show_log(const json_t *log);
void show_shaped_log(const json_t *log);
void show_fit(const json_t *fit);
void show_training(const json_t *train);
void show_evaluation(const json_t *evaluation);

/* show_verdict.c. It shows nothing of a report that has no verdict. */
void show_verdict(const json_t *judgement);

/* show_diagnosis.c. The brief form takes NULL for a fit that has no diagnosis. */
void show_diagnosis(const json_t *diagnosis);
void show_diagnosis_briefly(const json_t *diagnosis);

#endif
