#include "data/stamp.h"

#include "base/random.h"

#include <math.h>

enum { STEPS_SURVEYED = 1 << 15 };

/* A fair sample of the steps that are not zero. */
typedef struct survey {
    size_t count;
    double *sizes; /* [2 * STEPS_SURVEYED] */
    size_t skip, most_skipped;
    phorl_random random;
} survey;

static void note_step(phorl_pace *pace, survey *steps, double step)
{
    ++*(step > 0 ? &pace->forward : step < 0 ? &pace->backward : &pace->repeats);
    if (step == 0 || steps->count == 2 * (size_t)STEPS_SURVEYED || steps->skip-- > 0)
        return;
    steps->sizes[steps->count++] = fabs(step);
    steps->skip = phorl_random_below(&steps->random, steps->most_skipped + 1);
}

/* A row without a time is taken to stand for a sample. */
static void walk(phorl_stamps stamps, phorl_pace *pace, survey *steps)
{
    const phorl_stamp *before = NULL;
    for (size_t i = 0, untimed = 0; i < stamps.count; i++) {
        const phorl_stamp *stamp = phorl_stamp_at(stamps, i);
        untimed += isnan(stamp->time) != 0;
        if (isnan(stamp->time) || stamp->unwanted || stamp->aside)
            continue;
        pace->earliest = PHORL_MIN(pace->earliest, stamp->time);
        pace->latest = PHORL_MAX(pace->latest, stamp->time);
        if (before && before->episode == stamp->episode)
            note_step(pace, steps, (stamp->time - before->time) / (double)(untimed + 1));
        before = stamp;
        untimed = 0;
    }
}

static phorl_tally tally_near(const survey *steps, double centre, double share)
{
    phorl_tally near = {0};
    for (size_t i = 0; i < steps->count; i++)
        if (fabs(steps->sizes[i] - centre) < share * centre)
            phorl_tally_add(&near, steps->sizes[i]);
    return near;
}

static void summarise(const survey *steps, double sample, phorl_pace *pace)
{
    const double jitter = 0.45, share = 1 / (double)steps->count;
    pace->median = phorl_quantile(steps->sizes, steps->count, 0.499);
    pace->long_step = phorl_quantile(steps->sizes, steps->count, 0.95);
    phorl_tally exact = tally_near(steps, sample, PHORL_DRIFT_ALLOWED);
    phorl_tally middle = tally_near(steps, pace->median, jitter);
    bool common = 3 * exact.count >= (double)steps->count;
    pace->usual =
        common && fabs(middle.mean - sample) > PHORL_DRIFT_ALLOWED * sample ? exact : middle;
    for (size_t i = 0; i < steps->count; i++) {
        double usual_steps = steps->sizes[i] / pace->usual.mean;
        bool longer = usual_steps >= 1 + jitter;
        pace->steady += share * (fabs(usual_steps - 1) < jitter);
        pace->multiples += share * (longer && fabs(usual_steps - round(usual_steps)) < 0.1);
        pace->short_gaps += share * (longer && steps->sizes[i] <= sample);
    }
}

phorl_status phorl_survey_pace(phorl_stamps stamps, double sample, phorl_pace *pace,
                               phorl_error *error)
{
    phorl_arena arena = {0};
    survey steps = {
        .sizes = PHORL_NEW(&arena, double, PHORL_MIN(stamps.count, 2 * (size_t)STEPS_SURVEYED)),
        .most_skipped = 2 * (stamps.count / STEPS_SURVEYED),
        .random = phorl_random_stream(0, "steps", 0)};
    PHORL_CHECK_MEMORY(&arena, error);
    *pace = (phorl_pace){.earliest = INFINITY, .latest = -INFINITY};
    walk(stamps, pace, &steps);
    if (steps.count > 0)
        summarise(&steps, sample, pace);
    phorl_arena_free(&arena);
    return PHORL_OK;
}

void phorl_number_passes(phorl_stamps stamps, double spacing)
{
    phorl_stamp before = {.time = NAN}, pass = {0}; /* as it was; and its episode's beginning */
    for (size_t i = 0; i < stamps.count; i++) {
        phorl_stamp *stamp = phorl_stamp_at(stamps, i);
        if (!isnan(stamp->time) && !stamp->aside) {
            bool first = isnan(before.time), labelled = first || stamp->episode != before.episode;
            if (labelled || stamp->time < before.time) {
                pass.episode += !first;
                pass.resumed = labelled ? stamp->resumed : stamp->time >= pass.time + spacing / 2;
                pass.time = pass.resumed ? pass.time : stamp->time;
            }
            before = *stamp;
        }
        stamp->episode = pass.episode;
        stamp->resumed = pass.resumed;
    }
}

void phorl_count_samples(phorl_stamps stamps, double sample)
{
    phorl_stamp before = {.time = NAN};
    unsigned episode = 0;
    double index = -1;
    for (size_t i = 0; i < stamps.count; i++) {
        phorl_stamp *stamp = phorl_stamp_at(stamps, i);
        bool timed = !isnan(stamp->time), same_pass = stamp->episode == before.episode;
        double samples = rint((stamp->time - before.time) / sample);
        if (timed && (isnan(samples) || (!same_pass && !stamp->resumed))) {
            episode += !isnan(samples);
            index = 0;
        } else if (timed) {
            index += same_pass && samples < 1 ? 1 : samples;
        }
        if (timed && !same_pass && i > 0)
            phorl_stamp_at(stamps, i - 1)->last = true;
        before = timed ? *stamp : before;
        stamp->time = phorl_clamp(index + !timed, 0, 0x1p53);
        stamp->episode = episode;
    }
}
