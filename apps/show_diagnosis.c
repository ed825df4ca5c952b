/* A diagnosis for people. */
#include "show.h"

enum { LINE = 96, BRIEF_HINTS = 3 };

static bool flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static void show_scores(const json_t *scores)
{
    static const char *const keys[] = {"skill", "coverage", "bias"};
    for (int k = 0; k < PHORL_COUNT(keys); k++) {
        double value = number(scores, keys[k]);
        if (isnan(value))
            printf(" %9s", "-");
        else
            printf(k < 2 && value > -1000 ? " %9.2f" : " %9.2g", value);
    }
}

static void show_states(const json_t *diagnosis)
{
    const json_t *states = json_object_get(diagnosis, "states"), *state;
    int width = widest_key(states, 14);
    bool tested = strcmp(text(diagnosis, "scored_on"), "test") == 0;
    printf("\nPhysics, on %s (skill is 1 if perfect, and 0 for \"no change\")\n",
           tested ? "the test log" : "held-out rows");
    printf("  %-*s %29s   %17.0f steps ahead\n  %-*s", width, "", "one step ahead",
           number(diagnosis, "horizon"), width, "");
    printf(" %9s %9s %9s   %9s %9s %9s\n", "skill", "coverage", "bias", "skill", "coverage",
           "bias");
    const char *name;
    EACH_MEMBER (states, name, state) {
        printf("  %-*s", width, name);
        show_scores(state);
        fputs("  ", stdout);
        show_scores(json_object_get(state, "many_steps"));
        puts(strcmp(text(state, "physics"), "none") == 0 ? "   no equation" : "");
    }
}

static void show_failures(const json_t *diagnosis)
{
    const char *name;
    const json_t *state;
    EACH_MEMBER (json_object_get(diagnosis, "states"), name, state) {
        bool soon = flag(state, "worse_than_no_change");
        bool later = flag(json_object_get(state, "many_steps"), "worse_than_no_change");
        if (soon || later)
            printf("  The physics is worse than \"no change\" for %s%s.\n", name,
                   soon && later ? ""
                   : soon        ? ", one step ahead"
                                 : ", many steps ahead");
    }
}

static void show_hints(const json_t *diagnosis, size_t most)
{
    const json_t *hints = json_object_get(diagnosis, "hints");
    for (size_t i = 0; i < PHORL_MIN(json_array_size(hints), most); i++) {
        const json_t *hint = json_array_get(hints, i);
        printf("  Hint: %s (%.0f%% of its squared error).\n", text(hint, "text"),
               100 * number(hint, "share"));
    }
    if (json_array_size(hints) == 0)
        puts("  No pattern stands out in the errors.");
}

static void show_envelope(const json_t *envelope)
{
    const json_t *variables = json_object_get(envelope, "variables"), *variable;
    int width = widest_key(variables, 14);
    printf("\n%-*s   %21s   %21s   covered\n", width, "Envelope", "logged", "envelope");
    const char *name;
    EACH_MEMBER (variables, name, variable)
        printf("  %-*s %10.4g %10.4g   %10.4g %10.4g   %6.0f%%%s\n", width, name,
               number(variable, "logged_low"), number(variable, "logged_high"),
               number(variable, "low"), number(variable, "high"), 100 * number(variable, "covered"),
               flag(variable, "declared") ? "" : "   no range declared");
    printf("  The log comes near %.1f%% of the whole envelope, and %.0f%% of the moves open in its "
           "own states.\n",
           100 * number(envelope, "joint"), 100 * number(envelope, "moves"));
}

static void show_action(const char *name, const json_t *action)
{
    const char *moves = text(action, "moves");
    printf("  %s ", name);
    if (strcmp(moves, "free") == 0)
        printf("moves freely, by %.2g or %.0f%% of its spread", number(action, "spread"),
               100 * number(action, "excitation"));
    else
        fputs(strcmp(moves, "setpoints") == 0  ? "is moved only by feedback and the set points"
              : strcmp(moves, "lockstep") == 0 ? "moves in lockstep"
              : strcmp(moves, "feedback") == 0 ? "is a function of the state and its history"
                                               : "is constant, or nearly",
              stdout);
    show_partners(action, "with");
    printf(", so its effect %s be learned.\n", flag(action, "identifiable") ? "can" : "cannot");
}

static void show_actions(const json_t *diagnosis, bool all)
{
    const char *name;
    const json_t *action;
    EACH_MEMBER (json_object_get(diagnosis, "actions"), name, action)
        if (all || !flag(action, "identifiable"))
            show_action(name, action);
}

static void show_recommendation(const json_t *diagnosis)
{
    const json_t *recommendation = json_object_get(diagnosis, "recommendation");
    const char *physics = text(recommendation, "physics");
    printf("Recommendation, for %s data and %s physics\n", text(recommendation, "data"),
           strcmp(physics, "none") == 0 ? "no" : physics);
    for (const char *rest = text(recommendation, "text"); *rest; rest += *rest == ' ') {
        int length = (int)strnlen(rest, LINE);
        while (rest[length] && rest[length] != ' ')
            length--;
        printf("  %.*s\n", length, rest);
        rest += length;
    }
}

void show_diagnosis(const json_t *diagnosis)
{
    const json_t *parameters = json_object_get(diagnosis, "parameters");
    show_log(json_object_get(diagnosis, "log"));
    show_states(diagnosis);
    show_failures(diagnosis);
    puts("\nErrors (measured minus physics)");
    show_hints(diagnosis, SIZE_MAX);
    show_parameters(parameters);
    if (parameters && json_array_size(json_object_get(diagnosis, "hints")) > 0)
        puts("  The intervals are for the best fit of these equations. While hints remain, the "
             "true\n"
             "  values may lie outside them.");
    show_envelope(json_object_get(diagnosis, "envelope"));
    puts("\nActions");
    show_actions(diagnosis, true);
    if (json_array_size(json_object_get(diagnosis, "notes")) > 0)
        putchar('\n');
    show_notes(diagnosis);
    show_recommendation(diagnosis);
}

void show_diagnosis_briefly(const json_t *diagnosis)
{
    if (!diagnosis)
        return;
    puts("Diagnosis (phorl diagnose gives it in full)");
    show_failures(diagnosis);
    show_hints(diagnosis, BRIEF_HINTS);
    show_actions(diagnosis, false);
    putchar('\n');
    show_recommendation(diagnosis);
    putchar('\n');
}
