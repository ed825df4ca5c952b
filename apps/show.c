/* Reports for people. They are made from the JSON, so the two cannot disagree. */
#include "show.h"

phorl_status print_json(session *s, const json_t *report)
{
    char *text = phorl_json_text(report);
    if (!text)
        return PHORL_OUT_OF_MEMORY(&s->error);
    puts(text);
    free(text);
    return PHORL_OK;
}

void show_notes(const json_t *report)
{
    const json_t *notes = json_object_get(report, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        printf("  Note: %s.\n", json_string_value(json_array_get(notes, i)));
    putchar('\n');
}

/* Nothing is said if every row was kept. */
static void show_balance(const json_t *log)
{
    double read = number(log, "rows_read"), added = number(log, "rows_added");
    double kept = number(log, "rows_kept"), merged = number(log, "rows_merged");
    if (!json_object_get(log, "rows_kept") || (kept == read + added && merged == 0))
        return;
    printf("  Of %.0f rows read", read);
    if (added > 0)
        printf(" and %.0f added", added);
    printf(": %.0f kept, ", kept);
    if (merged > 0)
        printf("%.0f merged into samples, ", merged);
    printf("%.0f lost\n", read + added - kept - merged);
}

void show_log(const json_t *log)
{
    printf("Log: %.0f rows, %.0f transitions in %.0f episode%s\n", number(log, "rows"),
           number(log, "transitions"), number(log, "episodes"), plural(number(log, "episodes")));
    show_balance(log);
    const json_t *dropped = json_object_get(log, "dropped");
    for (size_t i = 0; i < json_array_size(dropped); i++) {
        const json_t *drop = json_array_get(dropped, i);
        printf("  %.0f dropped: %s (first at %s)\n", number(drop, "count"), text(drop, "reason"),
               text(drop, "first"));
    }
    const json_t *stuck = json_object_get(log, "stuck"), *notes = json_object_get(log, "notes");
    for (size_t i = 0; i < json_array_size(stuck); i++) {
        const json_t *sensor = json_array_get(stuck, i);
        printf("  Stuck: '%s' stays at %.6g for %.0f rows (from %s)\n", text(sensor, "column"),
               number(sensor, "value"), number(sensor, "rows"), text(sensor, "first"));
    }
    for (size_t i = 0; i < json_array_size(notes); i++)
        printf("  Note: %s.\n", json_string_value(json_array_get(notes, i)));
}

static void show_bites(const json_t *bites)
{
    if (bites)
        printf("  %7.2f%% %9.3g", 100 * number(bites, "share"), number(bites, "cost"));
    else
        printf("  %18s", "kept exactly");
}

static void show_shaping(const json_t *report, bool in_rollouts)
{
    const json_t *terms = json_object_get(report, "shaping"), *term;
    if (!terms)
        return;
    int width = widest_key(terms, 14);
    printf("\n  %-*s %31s  %18s%s\n", width, "Shaping", "", "on the log",
           in_rollouts ? "         in rollouts" : "");
    printf("  %-*s %-9s %10s %10s  %8s %9s%s\n", width, "", "kind", "weight", "tolerance", "bites",
           "cost", in_rollouts ? "     bites      cost" : "");
    const char *name;
    EACH_MEMBER (terms, name, term) {
        const json_t *active = json_object_get(term, "active");
        printf("  %-*s %-9s %10.3g %10.3g", width, name, text(term, "kind"), number(term, "weight"),
               number(term, "tolerance"));
        show_bites(json_object_get(term, "log"));
        if (in_rollouts)
            show_bites(json_object_get(term, "rollouts"));
        puts(!active ? "" : json_is_true(active) ? "  priced, active" : "  priced, slack");
    }
    puts("  A weight is reward per unit of violation, and a cost is reward per step.");
}

void show_shaped_log(const json_t *log)
{
    show_log(log);
    show_shaping(log, false);
}

static void show_errors(const json_t *states, const char *title)
{
    static const char *const spans[] = {"one_step", "free_run"};
    static const char *const predictors[] = {"no_change", "physics", "model"};
    if (!states)
        return;
    int width = widest_key(states, 14);
    printf("\n  %-*s %-32s   %s\n  %-*s", width, title, "          one step ahead",
           "          running free", width, "");
    for (int span = 0; span < PHORL_COUNT(spans); span++)
        printf("%s %10s %10s %10s", span ? "  " : "", "no change", "physics", "model");
    const char *name;
    const json_t *state;
    EACH_MEMBER (states, name, state) {
        printf("\n  %-*s", width, name);
        for (int span = 0; span < PHORL_COUNT(spans); span++)
            for (int k = 0; k < PHORL_COUNT(predictors); k++) {
                const json_t *error =
                    json_object_get(json_object_get(state, spans[span]), predictors[k]);
                fputs(span && !k ? "   " : " ", stdout);
                if (json_is_number(error))
                    printf("%10.3g", json_number_value(error));
                else
                    printf("%10s", error ? "diverges" : "-");
            }
    }
    putchar('\n');
}

void show_partners(const json_t *entry, const char *lead)
{
    const json_t *partners = json_object_get(entry, "partners");
    for (size_t i = 0; i < json_array_size(partners); i++)
        printf(" %s %s", i ? "and" : lead, json_string_value(json_array_get(partners, i)));
}

void show_parameters(const json_t *parameters)
{
    int width = widest_key(parameters, 14);
    if (parameters)
        printf("\n  %-*s %10s   %s\n", width, "Parameter", "value", "95% interval");
    const char *name;
    const json_t *parameter;
    EACH_MEMBER (parameters, name, parameter) {
        printf("  %-*s %10.5g   %.4g to %.4g", width, name, number(parameter, "value"),
               number(parameter, "low"), number(parameter, "high"));
        if (json_is_false(json_object_get(parameter, "identifiable")))
            fputs("; the log cannot identify it", stdout);
        show_partners(parameter, "apart from");
        putchar('\n');
    }
}

static void show_noise(const json_t *states)
{
    int width = widest_key(states, 14);
    if (states)
        printf("\n  %-*s %10s %10s\n", width, "Noise", "process", "sensor");
    const char *name;
    const json_t *noise;
    EACH_MEMBER (states, name, noise)
        printf("  %-*s %10.3g %10.3g\n", width, name, number(noise, "process"),
               number(noise, "sensor"));
}

static void show_laws(const json_t *laws)
{
    int width = widest_key(laws, 14);
    if (laws)
        printf("\n  %-*s %-8s %21s   %21s\n  %-*s %-8s %10s %10s   %10s %10s   %s\n", width, "Law",
               "", "violation in the data", "over the envelope", width, "", "kept as", "mean",
               "worst", "mean", "worst", "multipliers");
    const char *name;
    const json_t *law;
    EACH_MEMBER (laws, name, law) {
        const json_t *inside = json_object_get(law, "inside"),
                     *outside = json_object_get(law, "outside");
        printf("  %-*s %-8s %10.2g %10.2g   %10.2g %10.2g", width, name, text(law, "enforce"),
               number(inside, "mean"), number(inside, "worst"), number(outside, "mean"),
               number(outside, "worst"));
        if (!isnan(number(law, "active")))
            printf("   %.1f%% active", 100 * number(law, "active"));
        putchar('\n');
    }
}

void show_fit(const json_t *fit)
{
    const json_t *history = json_object_get(fit, "history");
    double states = number(history, "states"), moves = number(history, "moves");
    show_log(json_object_get(fit, "log"));
    printf(
        "\nModel: %.0f members, %.0f updates each, seeing %.0f past state%s and %.0f past move%s\n",
        number(fit, "members"), number(fit, "updates"), states, plural(states), moves,
        plural(moves));
    show_parameters(json_object_get(fit, "parameters"));
    show_errors(json_object_get(fit, "held_out"), "Held-out RMSE");
    show_errors(json_object_get(fit, "test"), "Test RMSE");
    show_noise(json_object_get(fit, "noise"));
    show_laws(json_object_get(fit, "laws"));
    show_notes(fit);
}

static void show_violations(const json_t *report)
{
    const char *name;
    const json_t *rate;
    EACH_MEMBER (json_object_get(report, "violations"), name, rate)
        printf("  %.2f%% of the model's steps are outside the limit '%s'.\n",
               100 * json_number_value(rate), name);
}

void show_training(const json_t *train)
{
    const json_t *in_model = json_object_get(train, "in_model");
    if (!in_model) {
        if (json_object_get(train, "candidates"))
            printf("Controller: %s, trying %.0f plans of %.0f samples for each move\n",
                   text(train, "algo"), number(train, "candidates"), number(train, "horizon"));
        else
            printf("Controller: a clone of the logged operation, %.0f updates\n",
                   number(train, "updates"));
        show_notes(train);
        return;
    }
    printf("Controller: %s, %.0f updates ", text(train, "algo"), number(train, "updates"));
    if (json_object_get(train, "discount"))
        printf("at a discount of %.4g\n", number(train, "discount"));
    else
        printf("on rollouts of %.0f samples\n", number(train, "horizon"));
    if (number(train, "kept_update") < number(train, "updates"))
        printf(
            "  The policy after %.0f updates is kept: later ones did worse on a held-out member.\n",
            number(train, "kept_update"));
    printf("  Reward per step: %.4g in the model, against %.4g in the log.\n",
           number(in_model, "reward"), number(in_model, "logged_reward"));
    show_violations(in_model);
    if (number(in_model, "ended") > 0)
        printf("  %.1f%% of the model's episodes trip or run away.\n",
               100 * number(in_model, "ended"));
    if (json_object_get(in_model, "halted"))
        printf("  %.2f%% of the imagined steps are unknown, and halt.\n",
               100 * number(in_model, "halted"));
    show_shaping(train, true);
    show_notes(train);
}

/* The evaluation's table has a column for each driver that ran. */
typedef struct comparison {
    const json_t *drivers[4];
    int count, width;
} comparison;

typedef enum style { PLAIN, IN_PERCENT } style;

/* `path` leads from a driver to the number, and ends with NULL. */
static void compare(const comparison *c, const char *name, const char *what, style how,
                    const char *const *path)
{
    printf("  %s%-*s", name, c->width - (int)strlen(name), what);
    for (int i = 0; i < c->count; i++) {
        const json_t *value = c->drivers[i];
        for (const char *const *key = path; *key; key++)
            value = json_object_get(value, *key);
        if (!json_is_number(value))
            printf("  %10s", "-");
        else if (how == IN_PERCENT)
            printf("  %9.2f%%", 100 * json_number_value(value));
        else
            printf("  %10.4g", json_number_value(value));
    }
    putchar('\n');
}

#define PATH(...) ((const char *const[]){__VA_ARGS__, NULL})

static comparison start_comparison(const json_t *evaluation)
{
    static const char *const drivers[] = {"logged", "operator", "policy", "best"};
    static const char *const groups[] = {"tracking", "violations", "travel"};
    comparison c = {0};
    for (int i = 0; i < PHORL_COUNT(groups); i++)
        c.width =
            widest_key(json_object_get(json_object_get(evaluation, "policy"), groups[i]), c.width);
    c.width += 22;
    printf("  %*s", c.width, "");
    for (int i = 0; i < PHORL_COUNT(drivers) && json_object_get(evaluation, drivers[i]); i++) {
        c.drivers[c.count++] = json_object_get(evaluation, drivers[i]);
        printf("  %10s", drivers[i]);
    }
    putchar('\n');
    return c;
}

static void compare_variables(const comparison *c)
{
    const char *name;
    const json_t *unused;
    EACH_MEMBER (json_object_get(c->drivers[0], "tracking"), name, unused) {
        compare(c, name, ": RMSE", PLAIN, PATH("tracking", name, "rmse"));
        compare(c, name, ": right direction", IN_PERCENT, PATH("tracking", name, "direction"));
    }
    EACH_MEMBER (json_object_get(c->drivers[0], "violations"), name, unused) {
        compare(c, name, ": steps outside", IN_PERCENT, PATH("violations", name));
        compare(c, name, ": mean excess", PLAIN, PATH("excess", name, "mean"));
        compare(c, name, ": worst excess", PLAIN, PATH("excess", name, "worst"));
    }
    EACH_MEMBER (json_object_get(c->drivers[0], "travel"), name, unused)
        compare(c, name, ": travel a step", PLAIN, PATH("travel", name));
}

static void show_gain(const json_t *gain, const char *over)
{
    printf("  Gain over %s: %.4g a step (%.4g to %.4g)\n", over, number(gain, "estimate"),
           number(gain, "low"), number(gain, "high"));
}

static void show_score(double score, const json_t *interval)
{
    if (isnan(score))
        return;
    printf("  Score: %.3f", score);
    if (!isnan(number(interval, "low")))
        printf(" (%.3f to %.3f)", number(interval, "low"), number(interval, "high"));
    puts(", where the operator is 0 and the best 1");
}

void show_evaluation(const json_t *evaluation)
{
    printf("%s: %.0f episodes of %.0f steps, with 90%% intervals\n\n", text(evaluation, "process"),
           number(evaluation, "episodes"), number(evaluation, "steps"));
    comparison c = start_comparison(evaluation);
    compare(&c, "", "Return", PLAIN, PATH("return", "estimate"));
    compare(&c, "", "  from", PLAIN, PATH("return", "low"));
    compare(&c, "", "  to", PLAIN, PATH("return", "high"));
    compare(&c, "", "Episodes that trip", IN_PERCENT, PATH("trips"));
    compare(&c, "", "Steps in fallback", IN_PERCENT, PATH("unknown"));
    putchar('\n');
    compare_variables(&c);
    putchar('\n');
    show_gain(json_object_get(evaluation, "gain_over_logged"), "the logged operation");
    show_gain(json_object_get(evaluation, "gain"), "the operator without its dither");
    show_score(number(evaluation, "score"), json_object_get(evaluation, "score_interval"));
}
