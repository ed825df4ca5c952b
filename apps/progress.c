/* Progress on standard error: a bar on a terminal, and elsewhere a line for each stage. */
#include "cli.h"

#include <string.h>

enum { BAR_WIDTH = 30 };

bool show_progress(void *context, const char *stage, double done)
{
    static const char full[BAR_WIDTH + 1] = "##############################";
    progress_bar *bar = context;
    if (is_interrupted() || bar->quiet)
        return !is_interrupted();
    bool new_stage = !bar->stage || strcmp(stage, bar->stage) != 0;
    int percent = (int)(100 * done);
    if (!bar->on_terminal && new_stage)
        fprintf(stderr, "%s...\n", stage);
    if (bar->on_terminal && (new_stage || percent != bar->percent)) {
        fprintf(stderr, "\r%-28s [%-*.*s] %3d%%", stage, BAR_WIDTH, percent * BAR_WIDTH / 100, full,
                percent);
        bar->drawn = true;
    }
    bar->stage = stage;
    bar->percent = percent;
    return true;
}

void clear_progress(progress_bar *bar)
{
    if (bar->drawn)
        fputs("\r\033[K", stderr);
    bar->drawn = false;
}

void show_notice(void *context, const char *text)
{
    clear_progress(context);
    fprintf(stderr, "phorl: %s\n", text);
}
