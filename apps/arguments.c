/* One table drives the parsing of options and their help. */
#include "cli.h"

#include "base/text.h"
#include "data/log.h"

#include <getopt.h>
#include <limits.h>
#include <string.h>

typedef enum option_id {
    OUTPUT,
    FORCE,
    RESUME,
    TEST,
    ALGO,
    HORIZON,
    WARMUP,
    UNCERTAINTY,
    PROCESS,
    ROWS,
    SHAPED,
    REPLAY,
    SET,
    SEED,
    THREADS,
    JSON,
    QUIET,
    HELP,
    OPTION_COUNT
} option_id;

/* What getopt returns for an operand, and for the first of the options. */
enum { OPERAND = 1, FIRST_ID = 256 };

static const struct {
    const char *name, *value, *help;
    unsigned needs; /* any one of these; 0 if every command takes it */
} options[OPTION_COUNT] = {
    [OUTPUT] = {"output", "PATH", "where to write (also -o)", TAKES_OUTPUT},
    [FORCE] = {"force", NULL, "replace what is there", TAKES_OUTPUT | TAKES_RESUME},
    [RESUME] = {"resume", NULL, "go on from where Ctrl-C stopped the same command", TAKES_RESUME},
    [TEST] = {"test", "LOG", "a log to score the model on, which guides nothing", TAKES_TEST},
    [ALGO] =
        {"algo", "NAME",
         "auto, mopo, morel, bc, mppi, morel-mppi, mopo-sac, morel-sac, td3bc, iql, cql or combo",
         TAKES_ALGO},
    [HORIZON] = {"horizon", "K|all", "predict from measurements K rows old (1), or run free",
                 TAKES_HORIZON},
    [WARMUP] = {"warmup", "N", "take the first N rows as measured (1)", TAKES_HORIZON},
    [UNCERTAINTY] = {"uncertainty", NULL, "add each state's epistemic and aleatoric spread",
                     TAKES_HORIZON},
    [PROCESS] = {"process", "FILE", "the benchmark process to run the controller on",
                 TAKES_PROCESS},
    [ROWS] = {"rows", "N", "rows to collect (4000)", TAKES_ROWS},
    [SHAPED] = {"shaped", NULL, "write shaped rewards, and audit the terms", TAKES_SHAPED},
    [REPLAY] = {"replay", "LOG", "set the advice beside a log's moves, and read no input",
                TAKES_REPLAY},
    [SET] = {"set", "KEY=VALUE", "override a value of the plant file", 0},
    [SEED] = {"seed", "N", "the same seed gives the same result (0)", 0},
    [THREADS] = {"threads", "N", "threads to use (every core)", 0},
    [JSON] = {"json", NULL, "print one JSON object, and nothing else", 0},
    [QUIET] = {"quiet", NULL, "show no progress", 0},
    [HELP] = {"help", NULL, "show this text", 0},
};

static bool takes(const command *c, option_id id)
{
    return !options[id].needs || (c->takes & options[id].needs);
}

void print_options(const command *c)
{
    for (option_id id = 0; id < OPTION_COUNT; id++)
        if (takes(c, id))
            printf("  --%s %-*s %s\n", options[id].name, 16 - (int)strlen(options[id].name),
                   options[id].value ? options[id].value : "", options[id].help);
}

static phorl_status read_whole(session *s, option_id id, double low, double high, double *value)
{
    if (phorl_parse_number(optarg, value) && *value >= low && *value <= high &&
        *value == floor(*value))
        return PHORL_OK;
    return PHORL_REFUSE(&s->error, "--%s takes a whole number from %.0f to %.0f, not '%s'",
                        options[id].name, low, high, optarg);
}

static phorl_status apply_number(session *s, option_id id)
{
    static const double low[OPTION_COUNT] = {[HORIZON] = 1, [ROWS] = 2, [THREADS] = 1};
    static const double high[OPTION_COUNT] = {
        [HORIZON] = INT_MAX, [WARMUP] = INT_MAX, [ROWS] = 1e9, [SEED] = 0x1p53, [THREADS] = 1024};
    double value = PHORL_FREE_RUN;
    if (id != HORIZON || strcmp(optarg, "all") != 0)
        PHORL_TRY(read_whole(s, id, low[id], high[id], &value));
    if (id == ROWS)
        s->rows = (size_t)value;
    else if (id == SEED)
        s->options.seed = (uint64_t)value;
    else if (id == HORIZON)
        s->horizon = (int)value;
    else if (id == WARMUP)
        s->warmup = (int)value;
    else
        s->options.threads = (int)value;
    return PHORL_OK;
}

static phorl_status apply(session *s, option_id id)
{
    bool *flags[OPTION_COUNT] = {[FORCE] = &s->force,   [UNCERTAINTY] = &s->uncertainty,
                                 [SHAPED] = &s->shaped, [JSON] = &s->json,
                                 [QUIET] = &s->quiet,   [HELP] = &s->help,
                                 [RESUME] = &s->resume};
    if (flags[id])
        *flags[id] = true;
    else if (id == OUTPUT)
        s->output = optarg;
    else if (id == PROCESS)
        s->process = optarg;
    else if (id == TEST || id == REPLAY)
        s->tests.at[s->tests.count++] = optarg;
    else if (id == SET || id == ALGO)
        s->overrides.at[s->overrides.count++] =
            phorl_arena_text(&s->arena, "%s%s", id == ALGO ? "policy.algo=" : "", optarg);
    else
        return apply_number(s, id);
    return PHORL_OK;
}

static phorl_status refuse_option(session *s, const char *given, bool lacks_value)
{
    /* getopt stays on a word such as -xyz, so `given` would be the word before it. */
    char letter[] = {'-', (char)optopt, '\0'};
    given = optopt > 0 && optopt < FIRST_ID ? letter : given;
    if (lacks_value)
        return PHORL_REFUSE(&s->error, "%s needs a value", given);
    phorl_suggestion suggestion = {.wrong = given};
    for (option_id id = 0; id < OPTION_COUNT; id++) {
        const char *name = phorl_arena_text(&s->arena, "--%s", options[id].name);
        if (name && takes(s->command, id))
            phorl_suggestion_offer(&suggestion, name);
    }
    return PHORL_REFUSE(&s->error, "%s does not take %s%s", s->command->name, given,
                        phorl_suggestion_hint(&suggestion));
}

bool starts_with_dataset(const session *s)
{
    return s->operands.count > 0 && strstr(s->command->usage, "[PLANT]") &&
           phorl_is_dataset(s->operands.at[0]);
}

static bool has_operands(const session *s)
{
    return s->operands.count + starts_with_dataset(s) >= s->command->operands;
}

static phorl_status check_usage(session *s)
{
    const command *c = s->command;
    bool lacks_output = takes(c, OUTPUT) && (!s->output || !*s->output);
    if (!has_operands(s) || (s->operands.count > c->operands && !c->many) || lacks_output)
        return PHORL_REFUSE(
            &s->error, "usage: phorl %s %s%s", c->name, c->usage,
            s->operands.count == 1 && !has_operands(s) && strstr(c->usage, "[PLANT]")
                ? "; only an HDF5 dataset needs no PLANT, and `phorl init LOG` starts one"
                : "");
    return PHORL_OK;
}

phorl_status parse_arguments(session *s, int argc, char **argv)
{
    struct option table[OPTION_COUNT + 1] = {0}, *end = table;
    for (option_id id = 0; id < OPTION_COUNT; id++)
        if (takes(s->command, id))
            *end++ = (struct option){options[id].name, options[id].value != NULL, NULL,
                                     FIRST_ID + (int)id};
    s->operands.at = PHORL_NEW(&s->arena, const char *, argc + 1);
    s->overrides.at = PHORL_NEW(&s->arena, const char *, argc + 1);
    s->tests.at = PHORL_NEW(&s->arena, const char *, argc + 1);
    PHORL_CHECK_MEMORY(&s->arena, &s->error);
    s->horizon = 1;
    s->rows = 4000;
    /* Operands after --test are test logs too: taking one for training would leak it. */
    list *operands = &s->operands;
    for (int found; (found = getopt_long(argc, argv, takes(s->command, OUTPUT) ? "-:ho:" : "-:h",
                                         table, NULL)) != -1;) {
        if (found == '?' || found == ':')
            return refuse_option(s, argv[optind - 1], found == ':');
        if (found == OPERAND) {
            operands->at[operands->count++] = optarg;
            continue;
        }
        option_id id = found == 'o' ? OUTPUT : found == 'h' ? HELP : (option_id)(found - FIRST_ID);
        operands = (id == TEST || id == REPLAY) && has_operands(s) ? &s->tests : &s->operands;
        PHORL_TRY(apply(s, id));
    }
    while (optind < argc)
        s->operands.at[s->operands.count++] = argv[optind++];
    PHORL_CHECK_MEMORY(&s->arena, &s->error);
    return s->help ? PHORL_OK : check_usage(s);
}
