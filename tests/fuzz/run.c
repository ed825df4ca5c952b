/* The loading of run files. Random bytes would never pass a seal, so an input is the name of a
 * sound run and then lines of edits to it (see edits.h). Whatever loads is put to use. */
#include "edits.h"
#include "target.h"

#include "base/file.h"

#include <ftw.h>
#include <hdf5.h>
#include <unistd.h>

#define STORED "tests/apps/0.1.0/"

/* Two runs of format version 1, two of the present version, and then cancelled jobs. */
enum { HYBRID, BLACK_BOX, PRESENT, PLANNER, ENSEMBLE, CONTROLLER, LEARNER, RUNS };
enum { MOST_EDITS = 8 };
static const char *const names[RUNS] = {"hybrid",   "black-box",  "present", "planner",
                                        "ensemble", "controller", "learner"};
static const char *const files[] = {"model.h5", "policy.h5", "log.h5", "checkpoint.h5"};

#define QUICK "policy.steps=3", "policy.horizon=4", "policy.batch=32", "policy.hidden=3"
static const char *const quick[] = {QUICK, NULL};
static const char small_plant[] =
    "{sample_time: 2 s, states: [x], actions: {u: {range: [-2, 2]}}, reward: -next(x)^2,\n"
    " limits: {top: x < 0.2}, model: {members: 2, hidden: [3], epochs: 20}}";

static char scratch[PATH_MAX];

/* The linker sends the library's calls here. It spares finding the fingerprint of each edit. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(phorl_run_fingerprint) __wrap_phorl_run_fingerprint;

uint64_t __wrap_phorl_run_fingerprint(const phorl_run *run)
{
    (void)run;
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static const char *place(const char *folder, const char *file)
{
    return phorl_arena_text(&fuzz_arena, "%s/%s/%s", scratch, folder, file);
}

static char *contents_of(const char *path, size_t *size)
{
    char *bytes = NULL;
    REQUIRE(phorl_file_read(path, 1 << 20, &fuzz_arena, &bytes, size, &fuzz_error) == PHORL_OK);
    return bytes;
}

static void copy_files(const char *from, const char *name)
{
    for (int i = 0; i < PHORL_COUNT(files); i++) {
        phorl_path source = phorl_path_in(from, files[i]);
        size_t size = 0;
        const char *bytes = access(source.text, F_OK) == 0 ? contents_of(source.text, &size) : "";
        REQUIRE(phorl_file_write(place(name, files[i]), bytes, size, &fuzz_error) == PHORL_OK);
    }
}

static bool cancel_in(void *stage_to_cancel, const char *stage, double done)
{
    return !strstr(stage, stage_to_cancel) || done < 0.3;
}

/* Fits and trains on the probe, or on the stored dataset if the plant is the hybrid's. */
static phorl_status do_job(int kind, const phorl_options *options, phorl_run **run)
{
    const char *path = kind == PRESENT ? STORED "dataset.h5" : STORED "probe.csv";
    const char *paths[] = {path, path};
    const char *settings[] = {QUICK, "policy.candidates=64",
                              kind == PLANNER   ? "policy.algo=mppi"
                              : kind == LEARNER ? "policy.algo=mopo-sac"
                                                : "policy.algo=mopo",
                              NULL};
    phorl_plant *plant = NULL;
    phorl_log *log = NULL;
    REQUIRE(
        succeeds(kind == PRESENT
                     ? phorl_plant_load(STORED "hybrid/plant.yaml", settings, &plant, &fuzz_error)
                     : phorl_plant_parse(small_plant, settings, &plant, &fuzz_error)));
    REQUIRE(succeeds(phorl_log_read(plant, paths, 2, &one_thread, &log, &fuzz_error)));
    phorl_status status = phorl_run_fit(plant, log, NULL, options, run, &fuzz_error);
    phorl_log_free(log);
    phorl_plant_free(plant);
    return status == PHORL_OK ? phorl_run_train(*run, options, &fuzz_error) : status;
}

static void prepare_run(int kind)
{
    phorl_options options = {
        .threads = 1, .progress = cancel_in, .context = (char *)names[PHORL_MIN(kind, CONTROLLER)]};
    bool ends = kind < ENSEMBLE;
    phorl_checkpoint *checkpoint = NULL;
    phorl_run *run = NULL;
    REQUIRE(succeeds(phorl_checkpoint_open(NULL, &options, &checkpoint, &fuzz_error)));
    REQUIRE(do_job(kind, &options, &run) == (ends ? PHORL_OK : PHORL_CANCELLED));
    REQUIRE(succeeds(ends ? phorl_run_save(run, place(names[kind], ""), false, &fuzz_error)
                          : phorl_checkpoint_save(checkpoint, place(names[kind], "checkpoint.h5"),
                                                  &fuzz_error)));
    phorl_run_free(run);
    phorl_checkpoint_free(checkpoint);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_scratch(void)
{
    nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void prepare_target(void)
{
    snprintf(scratch, sizeof scratch, "%s/phorl-fuzz-XXXXXX",
             getenv("TMPDIR") ? getenv("TMPDIR") : P_tmpdir);
    REQUIRE(mkdtemp(scratch) && atexit(remove_scratch) == 0);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    for (int kind = 0; kind < PRESENT; kind++) {
        copy_files(phorl_arena_text(&fuzz_arena, STORED "%s", names[kind]), names[kind]);
        for (int i = 0; i < 3; i++)
            REQUIRE(apply_edit(place(names[kind], ""),
                               phorl_arena_text(&fuzz_arena, "%s run fill 0", files[i])));
    }
    for (int kind = PRESENT; kind < RUNS; kind++)
        prepare_run(kind);
    phorl_arena_free(&fuzz_arena);
}

static void predict(const phorl_run *run)
{
    phorl_log *log = NULL;
    if (!succeeds(phorl_log_read(run->plant, &(const char *){STORED "probe.csv"}, 1, &one_thread,
                                 &log, &fuzz_error)))
        return;
    double *spreads = PHORL_NEW_GRID(&fuzz_arena, double, log->rows, run->plant->states.count);
    succeeds(phorl_run_predict(run, log, 2, 1, &one_thread, &(phorl_prediction){.sd = spreads},
                               &fuzz_error));
    phorl_log_free(log);
}

static bool use_run(bool to_train)
{
    phorl_run *run = NULL;
    if (!succeeds(phorl_run_open(place("edited", ""), quick, NULL, &run, &fuzz_error)))
        return false;
    size_t size = 0;
    /* Sound, but slow under the sanitisers. */
    run->model->substeps.count = PHORL_MIN(run->model->substeps.count, 8);
    predict(run);
    act_on(run, contents_of(STORED "probe.csv", &size));
    phorl_text_free(phorl_run_summary(run));
    bool accepted = !to_train || succeeds(phorl_run_train(run, &one_thread, &fuzz_error));
    phorl_run_free(run);
    return accepted;
}

static bool resume(int kind)
{
    phorl_options options = one_thread;
    phorl_checkpoint *checkpoint = NULL;
    phorl_run *run = NULL;
    bool accepted = succeeds(phorl_checkpoint_open(place("edited", "checkpoint.h5"), &options,
                                                   &checkpoint, &fuzz_error)) &&
                    succeeds(do_job(kind, &options, &run));
    phorl_run_free(run);
    phorl_checkpoint_free(checkpoint);
    return accepted;
}

static int kind_of(const char *input, size_t size)
{
    int kind = 0;
    while (kind < RUNS &&
           !memmem(input, PHORL_MIN(size, strlen(names[kind])), names[kind], strlen(names[kind])))
        kind++;
    return kind;
}

bool accepts(char *input, size_t size)
{
    int kind = kind_of(input, size), edits = 0;
    if (kind == RUNS)
        return false;
    bool to_train = strstr(input, "log.h5") || strstr(input, "and train");
    copy_files(place(names[kind], ""), "edited");
    for (strsep(&input, "\n"); input && *input; edits++)
        if (edits == MOST_EDITS || !apply_edit(place("edited", ""), strsep(&input, "\n")))
            return false;
    return kind >= ENSEMBLE ? resume(kind) : use_run(to_train);
}

/* libFuzzer has the first, and calls the second. Most mutations add an edit that names a real
 * array.
 */
__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed)
{
    phorl_random random = {seed};
    int kind = kind_of((char *)bytes, size);
    const uint8_t *end = memchr(bytes, '\n', size);
    if (kind == RUNS || !end || phorl_random_below(&random, 5) == 0)
        return LLVMFuzzerMutate(bytes, size, room);
    if (phorl_random_below(&random, 2) || bytes[size - 1] != '\n')
        size = (size_t)(end + 1 - bytes);
    static const int weighted[] = {0, 0, 0, 0, 1, 1, 1, 2};
    const char *file =
        files[kind >= ENSEMBLE ? 3 : weighted[phorl_random_below(&random, PHORL_COUNT(weighted))]];
    const char *edit = invent_edit(place(names[kind], ""), file, &random);
    size_t added = PHORL_MIN(strlen(edit), room - size);
    memcpy(bytes + size, edit, added); /* NOLINT(bugprone-not-null-terminated-result) */
    phorl_arena_free(&fuzz_arena);
    return size + added;
}
