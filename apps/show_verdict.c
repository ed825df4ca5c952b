/* The verdict, for people. */
#include "show.h"

static void show_estimate(const char *title, const json_t *gain)
{
    if (isnan(number(gain, "estimate")))
        return;
    printf("  %-40s %10.3g", title, number(gain, "estimate"));
    if (!isnan(number(gain, "low")))
        printf("   %.3g to %.3g", number(gain, "low"), number(gain, "high"));
    putchar('\n');
}

void show_verdict(const json_t *judgement)
{
    const json_t *reasons = json_object_get(judgement, "reasons"),
                 *evidence = json_object_get(judgement, "evidence");
    if (!reasons)
        return;
    printf("Verdict: %s\n", text(judgement, "verdict"));
    for (size_t i = 0; i < json_array_size(reasons); i++)
        printf("  %s\n", json_string_value(json_array_get(reasons, i)));
    printf("\n  %-40s %10.3g\n  %-40s %10s   90%% interval\n", "Reward per step in the log",
           number(evidence, "logged_reward"), "Gain per step", "");
    show_estimate("  over the logged operation", json_object_get(judgement, "gain"));
    show_estimate("  the same, on held-out episodes", json_object_get(evidence, "gain_held_out"));
    show_estimate("  the same, by fitted Q evaluation",
                  json_object_get(evidence, "gain_by_fitted_q"));
    show_estimate("  over the operation without its noise",
                  json_object_get(evidence, "gain_over_clone"));
    printf("\n  Time outside the range of the log: %.1f%%\n", 100 * number(evidence, "unknown"));
    const char *name;
    const json_t *limit;
    EACH_MEMBER (json_object_get(evidence, "violations"), name, limit)
        printf("  Time outside the limit '%s': %.2f%%, against %.2f%% in the log\n", name,
               100 * number(limit, "predicted"), 100 * number(limit, "logged"));
    double rows = number(json_object_get(judgement, "plant_test"), "rows");
    if (rows > 0)
        printf("  A plant test of %.0f samples should settle it: %s in the run folder.\n", rows,
               text(json_object_get(judgement, "plant_test"), "file"));
    else if (rows == 0)
        puts("  No plant test was found that the model expects to stay within the limits.");
    putchar('\n');
}
