/* A job that is cancelled and resumed gives the files of an unbroken one. */
#include "../support/runs.h"

#include "base/checkpoint.h"
#include "optim/dual.h"

#include <limits.h>

#define SMALL "model.members=5", "model.hidden=6", "policy.hidden=5", "policy.horizon=8"

typedef struct job {
    const phorl_plant *plant;
    const phorl_log *log;
    uint64_t seed;
    int threads;
    bool judged;
    const char *checkpoint; /* to resume from, or NULL */
    int allowed, reports;   /* it is cancelled after so many reports from the loops */
} job;

static bool count_reports(void *context, const char *stage, double done)
{
    (void)done;
    job *j = context;
    bool in_loop = strstr(stage, "ensemble") || strstr(stage, "controller") ||
                   strstr(stage, "cloning") || strstr(stage, "jury");
    return !in_loop || ++j->reports <= j->allowed;
}

/* Saves the run if it is finished, and the checkpoint if it is cancelled. */
static phorl_status attempt(job *j, int allowed, const char *folder)
{
    phorl_options options = {j->seed, j->threads, count_reports, .context = j};
    phorl_checkpoint *checkpoint = NULL;
    phorl_run *run = NULL;
    j->allowed = allowed;
    j->reports = 0;
    PHORL_TRY(phorl_checkpoint_open(j->checkpoint, &options, &checkpoint, &test_error));
    phorl_status status = phorl_run_fit(j->plant, j->log, NULL, &options, &run, &test_error);
    if (status == PHORL_OK)
        status = phorl_run_train(run, &options, &test_error);
    if (status == PHORL_OK && j->judged)
        status = phorl_run_judge(run, &options, &test_error);
    if (status == PHORL_OK)
        ASSERT_OK(phorl_run_save(run, scratch_path(folder), false, &test_error));
    if (status == PHORL_CANCELLED)
        ASSERT_OK(phorl_checkpoint_save(checkpoint, j->checkpoint = scratch_path("checkpoint.h5"),
                                        &test_error));
    phorl_run_free(run);
    phorl_checkpoint_free(checkpoint);
    return status;
}

static job line_job(const char *more, const char *const *settings, uint64_t log_seed)
{
    const phorl_plant *plant = plant_from(TEXT("%s%s", LINE_PLANT, more), settings);
    return (job){plant, log_from(plant, csv_from(LINE_PROCESS, 120, log_seed)), .seed = 3,
                 .threads = 1};
}

/* With early stopping and a verdict; with a turn that is cut short; with no physics; and
 * off-policy. */
static job job_of_kind(int kind)
{
    if (kind == 0) {
        job j = line_job("limits: {top: x <= 0.2}\n", SET(SMALL, "policy.steps=40"), 1);
        j.judged = true;
        return j;
    }
    if (kind == 1)
        return line_job("",
                        SET(SMALL, "model.members=2", "model.batch=2", "model.epochs=14",
                            "policy.algo=bc", "policy.steps=60"),
                        1);
    if (kind >= 3)
        return line_job("",
                        SET(SMALL, "model.epochs=2", "policy.steps=70", "policy.batch=150",
                            kind == 3 ? "policy.algo=morel-sac" : "policy.algo=td3bc"),
                        1);
    const phorl_plant *plant = plant_from(
        TEXT("%sreward: logged\n", LINE_VARIABLES),
        SET(SMALL, "model.epochs=30", "policy.algo=morel", "policy.steps=25", "policy.batch=192"));
    return (job){plant, log_from(plant, csv_from(LINE_PROCESS, 120, 1)), .seed = 3, .threads = 1};
}

/* No attempt is allowed more than a ninth of the work, so the loops must go on from within. */
START_TEST(a_job_in_pieces_gives_the_same_bytes)
{
    job j = job_of_kind(_i);
    ASSERT_OK(attempt(&j, INT_MAX, "whole"));
    int share = PHORL_MAX(j.reports / (_i == 0 ? 15 : 9), 1), pieces = 1;
    if (_i == 1) /* after 25 turns of 10 updates each, the next report is from the 256th update */
        ASSERT_FAILS(attempt(&j, 50, "pieces"), PHORL_CANCELLED, "ensemble");
    phorl_status status = PHORL_OK;
    while ((status = attempt(&j, share, "pieces")) == PHORL_CANCELLED) {
        j.threads = 1 + pieces % 2;
        ck_assert_int_lt(++pieces, 30);
    }
    ASSERT_OK(status);
    ck_assert_int_ge(pieces, 4);
    assert_same_files("whole", "pieces");
}
END_TEST

START_TEST(a_checkpoint_of_another_job_is_refused)
{
    const char *const *settings = SET(QUICK_MODEL, QUICK_POLICY);
    job j = line_job("", settings, 1);
    ASSERT_FAILS(attempt(&j, 1, "run"), PHORL_CANCELLED, "cancelled");
    job others[] = {j, line_job("", settings, 2), line_job("stop: x > 9\n", settings, 1),
                    line_job("", SET(QUICK_MODEL, QUICK_POLICY, "policy.rate=0.1"), 1)};
    const char *causes[] = {"another seed", "another log", "another plant", "other settings"};
    others[0].seed++;
    for (int i = 0; i < PHORL_COUNT(others); i++) {
        others[i].checkpoint = j.checkpoint;
        ASSERT_REFUSED(attempt(&others[i], INT_MAX, "run"), causes[i]);
    }
    ASSERT_OK(attempt(&j, INT_MAX, "run"));
    j.checkpoint = scratch_path("run/model.h5");
    ASSERT_REFUSED(attempt(&j, INT_MAX, "other"), "not a checkpoint file");
}
END_TEST

static void keep_dual(void *dual, phorl_snapshot *snapshot)
{
    phorl_dual_keep(dual, snapshot);
}

enum { POINTS = 8 };

static void press(phorl_dual *dual, int first, int last, double *multipliers)
{
    for (int step = first; step < last; step++) {
        double residuals[POINTS];
        for (int i = 0; i < POINTS; i++)
            residuals[i] = 0.3 + sin(step + 2 * i);
        phorl_dual_ascend(dual, 0, 0, POINTS, residuals);
        phorl_dual_review(dual);
    }
    phorl_dual_multipliers(dual, 0, 0, POINTS, multipliers);
}

START_TEST(multipliers_go_on_from_a_snapshot)
{
    static const float coordinates[POINTS] = {-1, -0.7F, -0.4F, -0.1F, 0.2F, 0.5F, 0.8F, 1.1F};
    phorl_constraint law = {
        .points = POINTS, .method = _i, .dimensions = 1, .coordinates = coordinates};
    phorl_dual_settings settings = phorl_dual_defaults();
    phorl_dual *unbroken = phorl_dual_create(&test_arena, &law, 1, &settings, 1);
    phorl_dual *resumed = phorl_dual_create(&test_arena, &law, 1, &settings, 1);
    phorl_snapshot snapshot = {0};
    double expected[POINTS], actual[POINTS];
    press(unbroken, 0, 47, expected);
    ck_assert(phorl_snapshot_take(&snapshot, keep_dual, unbroken));
    free_later(free, snapshot.words);
    ck_assert(phorl_snapshot_restore(snapshot, keep_dual, resumed));
    press(unbroken, 47, 90, expected);
    press(resumed, 47, 90, actual);
    ck_assert_mem_eq(expected, actual, sizeof actual);
    snapshot.count--;
    ck_assert(!phorl_snapshot_restore(snapshot, keep_dual, resumed));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_job_in_pieces_gives_the_same_bytes, 0, 5);
    tcase_add_test(tests, a_checkpoint_of_another_job_is_refused);
    tcase_add_loop_test(tests, multipliers_go_on_from_a_snapshot, 0, PHORL_DUAL_NETWORK + 1);
}
