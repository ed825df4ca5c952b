/* Ctrl-C during a long job saves a checkpoint in the run's folder, and --resume goes on from it. */
#include "cli.h"

#include "base/checkpoint.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static atomic_int received;
static atomic_long received_at;

static void end_by(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

/* `timeout` and its like send their signal twice at once, so only a later one means "now". */
static void on_signal(int number)
{
    if (!received) {
        received_at = time(NULL);
        received = number;
    } else if (time(NULL) > received_at + 1) {
        end_by(number);
    }
}

bool is_interrupted(void)
{
    return received != 0;
}

/* A shell stops its script only for a program that the signal has ended. */
void end_if_interrupted(void)
{
    if (received)
        end_by(received);
}

static void catch_signals(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART}, hang_up;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN) /* nohup */
        sigaction(SIGHUP, &action, NULL);
}

phorl_status open_checkpoint(session *s, const char *folder)
{
    const char *path = s->checkpoint_path = phorl_arena_text(&s->arena, "%s/checkpoint.h5", folder);
    PHORL_CHECK_MEMORY(&s->arena, &s->error);
    bool exists = access(path, F_OK) == 0;
    if (exists && !s->resume && !s->force)
        return PHORL_REFUSE(&s->error,
                            "%s holds an interrupted job; go on with --resume, or start again with "
                            "--force",
                            folder);
    if (s->resume && !exists)
        show_notice(&s->bar, "there is no checkpoint, so the job starts from the beginning");
    PHORL_TRY(phorl_checkpoint_open(exists && s->resume ? path : NULL, &s->options, &s->checkpoint,
                                    &s->error));
    catch_signals();
    return phorl_depend_on(&s->options, s->command->name, strlen(s->command->name),
                           "by another command", &s->error);
}

phorl_status close_checkpoint(session *s, phorl_status status)
{
    if (s->checkpoint && status == PHORL_CANCELLED) {
        PHORL_TRY(phorl_checkpoint_save(s->checkpoint, s->checkpoint_path, &s->error));
        phorl_error_set(&s->error, status,
                        "interrupted, and saved in %s; go on with the same command and --resume",
                        s->checkpoint_path);
    }
    if (s->checkpoint && status == PHORL_OK)
        unlink(s->checkpoint_path);
    return status;
}
