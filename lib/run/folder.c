/* The run folder. Its files are replaced together, and the log and the policy name the model that
 * they belong to, so a folder that was mixed up by hand is refused rather than misread. */
#include "run/run.h"

#include "base/bundle.h"
#include "base/json.h"
#include "data/csv.h"
#include "plant/document.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const file_names[] = {"model.h5",        "policy.h5",     "log.h5",
                                         "plant.yaml",      "summary.json",  "fit_curve.csv",
                                         "train_curve.csv", "plant_test.csv"};

/* What a file holds besides the fingerprint of its run. */
typedef void contents(phorl_archive *archive, const phorl_run *run, void *object);

static void model_contents(phorl_archive *archive, const phorl_run *run, void *object)
{
    (void)object;
    phorl_arena scratch = {0};
    const char *text = run->plant_text;
    int callback = run->plant->callback.step != NULL;
    phorl_archive_text(archive, "plant", &scratch, &text);
    phorl_archive_integer(archive, "physics/callback", 0, 1, &callback);
    phorl_model_archive(run->model, archive);
    phorl_arena_free(&scratch);
}

static void log_contents(phorl_archive *archive, const phorl_run *run, void *log)
{
    phorl_archive_log(archive, "log", run->plant->width, log);
}

static void policy_contents(phorl_archive *archive, const phorl_run *run, void *policy)
{
    phorl_policy_archive(run->plant, policy, archive);
}

typedef struct part {
    const char *kind, *name;
    contents *move;
} part;

static const part model_part = {"model", "model.h5", model_contents},
                  log_part = {"log", "log.h5", log_contents},
                  policy_part = {"policy", "policy.h5", policy_contents};

static phorl_status save(const phorl_run *run, const char *folder, const part *p, void *object,
                         phorl_error *error)
{
    phorl_path file = phorl_path_in(folder, p->name);
    phorl_archive *archive = NULL;
    uint64_t fingerprint = phorl_run_fingerprint(run);
    PHORL_TRY(phorl_archive_create(file.text, p->kind, PHORL_FORMAT_VERSION, &archive, error));
    phorl_archive_array(archive, "run", PHORL_ELEMENT_UINT64, 1, &fingerprint);
    p->move(archive, run, object);
    return phorl_archive_close(archive, error);
}

static phorl_status open_part(const char *folder, const part *p, phorl_archive **archive,
                              phorl_error *error)
{
    phorl_path file = phorl_bundle_find(folder, p->name);
    return phorl_archive_open(file.text, p->kind, PHORL_FORMAT_VERSION, archive, error);
}

static bool belongs_to(const phorl_run *run, phorl_archive *archive)
{
    uint64_t expected = phorl_run_fingerprint(run), fingerprint = 0;
    phorl_archive_array(archive, "run", PHORL_ELEMENT_UINT64, 1, &fingerprint);
    return !phorl_archive_failed(archive) && fingerprint == expected;
}

/* The fingerprint comes from the same open file as the rest, since another job may be replacing
 * the folder's files. A model has one only once it is loaded. */
static phorl_status load(const phorl_run *run, const part *p, void *object, phorl_error *error)
{
    phorl_archive *archive = NULL;
    PHORL_TRY(open_part(run->folder, p, &archive, error));
    if (p == &model_part)
        p->move(archive, run, object);
    bool belongs = belongs_to(run, archive);
    if (belongs && p != &model_part)
        p->move(archive, run, object);
    PHORL_TRY(phorl_archive_close(archive, error));
    return belongs ? PHORL_OK
                   : PHORL_REFUSE(error, "%s/%s was made for another model or plant file",
                                  run->folder, p->name);
}

static bool holds_model_of(const char *folder, const phorl_run *run)
{
    phorl_archive *archive = NULL;
    if (open_part(folder, &model_part, &archive, NULL) != PHORL_OK)
        return false;
    bool belongs = belongs_to(run, archive);
    return phorl_archive_close(archive, NULL) == PHORL_OK && belongs;
}

phorl_status phorl_run_load_log(const phorl_run *run, phorl_log **log, phorl_error *error)
{
    return load(run, &log_part, log, error);
}

/* With no rows the file is empty, which removes it from the folder. */
static phorl_status save_table(const json_t *rows, const char *folder, const char *name,
                               phorl_error *error)
{
    phorl_path file = phorl_path_in(folder, name);
    phorl_draft draft;
    PHORL_TRY(phorl_draft_open(&draft, file.text, error));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        for (size_t k = 0; k < json_array_size(row); k++) {
            const json_t *cell = json_array_get(row, k);
            if (json_is_string(cell))
                phorl_csv_write_text(draft.stream, json_string_value(cell));
            else
                phorl_csv_write_number(draft.stream,
                                       json_is_number(cell) ? json_number_value(cell) : NAN);
            fputc(k + 1 < json_array_size(row) ? ',' : '\n', draft.stream);
        }
    }
    return phorl_draft_finish(&draft, PHORL_OK, error);
}

static phorl_status save_text(const char *text, const char *folder, const char *name,
                              phorl_error *error)
{
    phorl_path file = phorl_path_in(folder, name);
    return text ? phorl_file_write(file.text, text, strlen(text), error)
                : PHORL_OUT_OF_MEMORY(error);
}

static phorl_status save_fit(const phorl_run *run, const char *folder, phorl_error *error)
{
    phorl_log *log = run->log;
    phorl_status status = log ? PHORL_OK : phorl_run_load_log(run, &log, error);
    if (status == PHORL_OK)
        status = save(run, folder, &log_part, &log, error);
    if (log != run->log)
        phorl_log_destroy(log);
    PHORL_TRY(status);
    PHORL_TRY(save(run, folder, &model_part, NULL, error));
    PHORL_TRY(save_text(run->plant_text, folder, "plant.yaml", error));
    return save_table(json_object_get(run->model->report, "curve"), folder, "fit_curve.csv", error);
}

/* All the files that training or judging changes. */
static phorl_status save_training(const phorl_run *run, const char *folder, phorl_error *error)
{
    phorl_policy *policy = run->policy;
    PHORL_TRY(policy ? save(run, folder, &policy_part, &policy, error)
                     : save_text("", folder, policy_part.name, error));
    PHORL_TRY(save_table(policy ? json_object_get(policy->report, "curve") : NULL, folder,
                         "train_curve.csv", error));
    PHORL_TRY(save_table(json_object_get(phorl_run_judgement(run), "plant_test"), folder,
                         "plant_test.csv", error));
    char *summary = phorl_run_summary(run);
    phorl_status status = save_text(summary, folder, "summary.json", error);
    free(summary);
    return status;
}

/* Copies the folder's policy to earlier/, under a name from its content. */
static phorl_status set_policy_aside(const char *folder, phorl_error *error)
{
    phorl_path file = phorl_path_in(folder, "policy.h5");
    struct stat status;
    if (stat(file.text, &status) != 0)
        return PHORL_OK;
    phorl_arena scratch = {0};
    char *bytes = NULL, name[64];
    size_t size = 0;
    phorl_status result =
        phorl_file_read(file.text, (size_t)status.st_size, &scratch, &bytes, &size, error);
    snprintf(name, sizeof name, "earlier/policy-%08" PRIx32 ".h5",
             (uint32_t)(phorl_hash(1, bytes, size) >> 32));
    phorl_path copy = phorl_path_in(folder, name);
    if (result == PHORL_OK)
        result = phorl_file_write(copy.text, bytes, size, error);
    phorl_arena_free(&scratch);
    return result;
}

/* The folder itself, or else the nearest one above it that exists, must take new files. */
static phorl_status check_writable(const char *folder, phorl_error *error)
{
    phorl_path copy = phorl_path_in(folder, "");
    char *nearest = copy.text;
    while (access(nearest, F_OK) != 0 && errno == ENOENT && strcmp(nearest, ".") != 0)
        nearest = dirname(nearest);
    return access(nearest, W_OK) == 0
               ? PHORL_OK
               : PHORL_FAIL(error, "cannot write in %s: %s", folder, strerror(errno));
}

phorl_status phorl_check_folder(const char *folder, bool replace, phorl_error *error)
{
    struct stat status;
    if (!*folder)
        return PHORL_REFUSE(error, "the folder's name is empty");
    if (stat(folder, &status) == 0 && !S_ISDIR(status.st_mode))
        return PHORL_REFUSE(error, "%s is a file, and a run needs a folder", folder);
    for (int i = 0; i < PHORL_COUNT(file_names) && !replace; i++)
        if (phorl_bundle_has(folder, file_names[i]))
            return PHORL_REFUSE(
                error, "%s already holds %s; choose another folder, or replace it with --force",
                folder, file_names[i]);
    return check_writable(folder, error);
}

static phorl_status save_files(const phorl_run *run, const phorl_bundle *bundle, bool replace,
                               phorl_error *error)
{
    const char *draft = bundle->draft.text;
    if (!replace && holds_model_of(bundle->folder, run)) {
        PHORL_TRY(run->policy ? save_training(run, draft, error) : PHORL_OK);
        return run->policy ? set_policy_aside(bundle->folder, error) : PHORL_OK;
    }
    PHORL_TRY(phorl_check_folder(bundle->folder, replace, error));
    PHORL_TRY(save_fit(run, draft, error));
    return save_training(run, draft, error);
}

phorl_status phorl_run_save(const phorl_run *run, const char *folder, bool replace,
                            phorl_error *error)
{
    phorl_bundle bundle;
    PHORL_TRY(phorl_check_folder(folder, true, error));
    PHORL_TRY(phorl_bundle_begin(&bundle, folder, error));
    return phorl_bundle_finish(&bundle, save_files(run, &bundle, replace, error), error);
}

static phorl_status check_overrides(const char *const *overrides, phorl_error *error)
{
    for (; overrides && *overrides; overrides++)
        if (strncmp(*overrides, "policy.", 7) != 0 && strncmp(*overrides, "log.", 4) != 0 &&
            strncmp(*overrides, "shaping.", 8) != 0)
            return PHORL_REFUSE(
                error, "--set %s: a fitted run takes only policy, shaping and log settings",
                *overrides);
    return PHORL_OK;
}

/* model.h5 holds the plant file that counts, and plant.yaml must not seem to say otherwise. */
static phorl_status check_plant_file(const char *folder, const char *fitted, phorl_arena *scratch,
                                     phorl_error *error)
{
    phorl_path plant = phorl_bundle_find(folder, "plant.yaml");
    char *shown = NULL;
    size_t size = 0;
    if (!phorl_bundle_has(folder, "plant.yaml"))
        return PHORL_OK;
    PHORL_TRY(phorl_file_read(plant.text, PHORL_MAX_DOCUMENT_BYTES, scratch, &shown, &size, error));
    if (strcmp(shown, fitted) != 0)
        return PHORL_REFUSE(error,
                            "%s has changed since the fit; fit it into a new folder, or remove it",
                            plant.text);
    return PHORL_OK;
}

static phorl_status read_plant_text(const char *folder, bool has_physics, phorl_arena *scratch,
                                    const char **text, phorl_error *error)
{
    if (!phorl_bundle_has(folder, "model.h5"))
        return PHORL_REFUSE(error, "%s is not a run folder: it has no model.h5", folder);
    phorl_archive *archive = NULL;
    int callback = 0;
    PHORL_TRY(open_part(folder, &model_part, &archive, error));
    phorl_archive_text(archive, "plant", scratch, text);
    phorl_archive_integer(archive, "physics/callback", 0, 1, &callback);
    PHORL_TRY(phorl_archive_close(archive, error));
    if (callback && !has_physics)
        return PHORL_REFUSE(
            error, "%s was fitted with physics in C, which must be bound again through the C API",
            folder);
    if (has_physics && !callback)
        return PHORL_REFUSE(error, "%s was not fitted with physics in C", folder);
    return check_plant_file(folder, *text, scratch, error);
}

static phorl_status load_parts(phorl_run *run, const char *folder, phorl_error *error)
{
    run->folder = phorl_arena_text(&run->arena, "%s", folder);
    PHORL_CHECK_MEMORY(&run->arena, error);
    PHORL_TRY(load(run, &model_part, NULL, error));
    if (!phorl_bundle_has(folder, "policy.h5"))
        return PHORL_OK;
    return load(run, &policy_part, &run->policy, error);
}

phorl_status phorl_run_open(const char *folder, const char *const *overrides,
                            const phorl_physics *physics, phorl_run **run, phorl_error *error)
{
    *run = NULL;
    PHORL_TRY(check_overrides(overrides, error));
    phorl_arena scratch = {0};
    phorl_path name = phorl_path_in(folder, "plant.yaml");
    const char *text = NULL;
    phorl_status status = read_plant_text(folder, physics != NULL, &scratch, &text, error);
    if (status == PHORL_OK)
        status = phorl_run_create(text, name.text, overrides, physics, run, error);
    phorl_arena_free(&scratch);
    PHORL_TRY(status);
    return phorl_run_keep_if_ok(load_parts(*run, folder, error), run);
}
