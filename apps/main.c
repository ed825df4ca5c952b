#include "cli.h"

#include "base/text.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static phorl_status find_command(session *s, const char *name)
{
    phorl_suggestion suggestion = {.wrong = name};
    for (s->command = commands; s->command->name; s->command++) {
        if (strcmp(name, s->command->name) == 0)
            return PHORL_OK;
        phorl_suggestion_offer(&suggestion, s->command->name);
    }
    return PHORL_REFUSE(&s->error, "unknown command '%s'%s", name,
                        suggestion.nearest ? phorl_suggestion_hint(&suggestion)
                                           : "; see phorl --help");
}

static phorl_status dispatch(session *s, int argc, char **argv)
{
    if (strcmp(argv[1], "--version") == 0) {
        printf("phorl %s\n", phorl_version());
        return PHORL_OK;
    }
    bool help = strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
                strcmp(argv[1], "help") == 0;
    if (help && argc == 2) {
        print_overview(stdout);
        return PHORL_OK;
    }
    PHORL_TRY(find_command(s, argv[1 + help]));
    if (!help)
        PHORL_TRY(parse_arguments(s, argc - 1, argv + 1));
    if (help || s->help) {
        print_help(s->command);
        return PHORL_OK;
    }
    phorl_init();
    s->bar.on_terminal = isatty(STDERR_FILENO);
    s->bar.quiet = s->quiet;
    s->options.progress = show_progress;
    s->options.notice = show_notice;
    s->options.context = &s->bar;
    signal(SIGXFSZ, SIG_IGN); /* a limit on file sizes is then reported as a full disk is */
    return close_checkpoint(s, s->command->run(s));
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return PHORL_BAD_INPUT;
    }
    session s = {0};
    phorl_status status = dispatch(&s, argc, argv);
    clear_progress(&s.bar);
    if (status == PHORL_OK && (fflush(stdout) != 0 || ferror(stdout)))
        status = PHORL_FAIL(&s.error, "cannot write the output: %s", strerror(errno));
    if (status != PHORL_OK)
        fprintf(stderr, "phorl: %s\n", s.error.message);
    json_decref(s.report);
    phorl_run_free(s.run);
    phorl_log_free(s.log);
    phorl_log_free(s.test);
    phorl_plant_free(s.plant);
    phorl_checkpoint_free(s.checkpoint);
    phorl_arena_free(&s.arena);
    if (status != PHORL_OK)
        end_if_interrupted();
    return status == PHORL_CANCELLED ? PHORL_FAILED : (int)status;
}
