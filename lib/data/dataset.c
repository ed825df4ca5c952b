#include "data/dataset.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

static bool is_folder(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISDIR(file.st_mode);
}

bool phorl_is_dataset(const char *path)
{
    phorl_arena arena = {0};
    const char *file = NULL;
    bool found = is_folder(path)
                     ? phorl_minari_find_file(path, &arena, &file, NULL) == PHORL_OK || file
                     : phorl_store_recognises(path);
    phorl_arena_free(&arena);
    return found;
}

phorl_status phorl_dataset_add_leaf(phorl_dataset *dataset, phorl_d4rl_array which, phorl_leaf leaf,
                                    phorl_error *error)
{
    phorl_field *field = &dataset->fields[which];
    if (!field->leaves)
        field->leaves = PHORL_NEW(&dataset->arena, phorl_leaf, PHORL_MOST_FIELD_COLUMNS);
    PHORL_CHECK_MEMORY(&dataset->arena, error);
    if (field->count == PHORL_MOST_FIELD_COLUMNS)
        return PHORL_REFUSE(error, "%s: '%s' has more parts than the limit of %d",
                            dataset->store.path, phorl_d4rl_names[which], PHORL_MOST_FIELD_COLUMNS);
    field->leaves[field->count++] = leaf;
    return PHORL_OK;
}

static phorl_status read_attributes(phorl_dataset *dataset, phorl_error *error)
{
    const phorl_store *store = &dataset->store;
    int version = 0;
    dataset->own = phorl_store_has_attribute(store->file, PHORL_D4RL_VERSION);
    if ((dataset->own &&
         !phorl_store_number(store, store->file, PHORL_D4RL_VERSION, H5T_NATIVE_INT, &version)) ||
        (phorl_store_has_attribute(store->file, PHORL_D4RL_SAMPLE_TIME) &&
         !phorl_store_number(store, store->file, PHORL_D4RL_SAMPLE_TIME, H5T_NATIVE_DOUBLE,
                             &dataset->sample_seconds)))
        return phorl_store_fault(store, "/", error);
    if (version > PHORL_D4RL_LATEST)
        return PHORL_REFUSE(error, "%s has format version %d; use a newer phorl", store->path,
                            version);
    return PHORL_OK;
}

/* A field that must be there is listed even if it is not, so that reading it says so. */
static phorl_status lay_out_flat(phorl_dataset *dataset, phorl_error *error)
{
    const phorl_store *store = &dataset->store;
    PHORL_TRY(read_attributes(dataset, error));
    dataset->blocks = 1;
    if (H5Lexists(store->file, "episode_terminals", H5P_DEFAULT) > 0)
        dataset->layout = PHORL_LAYOUT_D3RLPY_FLAT;
    for (int which = 0; which < PHORL_D4RL_ARRAYS; which++) {
        bool renamed = which == PHORL_D4RL_TIMEOUTS && dataset->layout == PHORL_LAYOUT_D3RLPY_FLAT;
        const char *name = renamed ? "episode_terminals" : phorl_d4rl_names[which];
        bool counts = which == PHORL_D4RL_EPISODES || which == PHORL_D4RL_SAMPLES;
        bool required = which <= PHORL_D4RL_ACTIONS || which == PHORL_D4RL_TERMINALS || counts;
        if ((which < PHORL_D4RL_EPISODES || dataset->own) &&
            (required || phorl_store_has(store, name)))
            PHORL_TRY(
                phorl_dataset_add_leaf(dataset, which, (phorl_leaf){name, "", .key = ""}, error));
    }
    return PHORL_OK;
}

static phorl_status count_episodes(phorl_dataset *dataset, phorl_error *error)
{
    double count = 0;
    H5G_info_t root = {0};
    phorl_array array;
    phorl_status status = phorl_array_open(&array, &dataset->store, "num_episodes", error);
    if (status == PHORL_OK && array.rows * array.columns == 1)
        status = phorl_array_move(&array, H5T_NATIVE_DOUBLE, 0, 1, &count, error);
    PHORL_TRY(phorl_array_close(&array, status, error));
    if (H5Gget_info(dataset->store.file, &root) < 0 ||
        !(count >= 0 && count <= (double)root.nlinks))
        return phorl_store_fault(&dataset->store, "num_episodes", error);
    dataset->blocks = (size_t)count;
    dataset->numbers = PHORL_NEW(&dataset->arena, size_t, dataset->blocks);
    PHORL_CHECK_MEMORY(&dataset->arena, error);
    for (size_t i = 0; i < dataset->blocks; i++)
        dataset->numbers[i] = i;
    return PHORL_OK;
}

/* The parts of a tuple of observations are observations_0_0, observations_0_1, and so on. */
static phorl_status lay_out_d3rlpy(phorl_dataset *dataset, phorl_error *error)
{
    static const char *const stems[] = {[PHORL_D4RL_OBSERVATIONS] = "observations_",
                                        [PHORL_D4RL_ACTIONS] = "actions_",
                                        [PHORL_D4RL_REWARDS] = "rewards_",
                                        [PHORL_D4RL_TERMINALS] = "terminated_"};
    dataset->layout = PHORL_LAYOUT_D3RLPY;
    PHORL_TRY(count_episodes(dataset, error));
    for (int part = 0;; part++) {
        const char *name = phorl_arena_text(&dataset->arena, "observations_0_%d", part);
        PHORL_CHECK_MEMORY(&dataset->arena, error);
        if (H5Lexists(dataset->store.file, name, H5P_DEFAULT) <= 0)
            break;
        const char *after = strrchr(name, '_');
        phorl_leaf leaf = {stems[PHORL_D4RL_OBSERVATIONS], after, .key = after + 1};
        PHORL_TRY(phorl_dataset_add_leaf(dataset, PHORL_D4RL_OBSERVATIONS, leaf, error));
    }
    for (int which = 0; which < PHORL_COUNT(stems); which++)
        if (stems[which] && dataset->fields[which].count == 0)
            PHORL_TRY(phorl_dataset_add_leaf(dataset, which,
                                             (phorl_leaf){stems[which], "", .key = ""}, error));
    return PHORL_OK;
}

static phorl_status lay_out(phorl_dataset *dataset, phorl_error *error)
{
    const phorl_store *store = &dataset->store;
    if (phorl_store_has(store, "observations"))
        return lay_out_flat(dataset, error);
    PHORL_TRY(phorl_store_has(store, "num_episodes") ? lay_out_d3rlpy(dataset, error)
                                                     : phorl_minari_lay_out(dataset, error));
    if (dataset->blocks == 0)
        return PHORL_REFUSE(error,
                            "%s has no 'observations' and no episodes, so it is not a "
                            "dataset in the layout of D4RL, Minari or d3rlpy",
                            store->path);
    return PHORL_OK;
}

phorl_status phorl_dataset_open(phorl_dataset *dataset, const char *path, phorl_error *error)
{
    *dataset = (phorl_dataset){0};
    if (is_folder(path))
        PHORL_TRY(phorl_minari_find_file(path, &dataset->arena, &path, error));
    PHORL_TRY(phorl_store_open(&dataset->store, path, error));
    return lay_out(dataset, error);
}

void phorl_dataset_close(phorl_dataset *dataset)
{
    if (dataset->store.file > 0)
        phorl_store_close(&dataset->store, PHORL_OK, NULL);
    phorl_arena_free(&dataset->arena);
}

phorl_status phorl_dataset_open_leaf(const phorl_dataset *dataset, size_t block,
                                     const phorl_leaf *leaf, phorl_arena *arena, phorl_array *array,
                                     phorl_error *error)
{
    const char *name = dataset->numbers ? phorl_arena_text(arena, "%s%zu%s", leaf->before,
                                                           dataset->numbers[block], leaf->after)
                                        : leaf->before;
    *array = (phorl_array){0};
    PHORL_CHECK_MEMORY(arena, error);
    return phorl_array_open(array, &dataset->store, name, error);
}

static phorl_status read_names(phorl_dataset *dataset, phorl_field *field, const phorl_array *array,
                               phorl_error *error)
{
    field->is_named = true;
    field->names =
        phorl_store_read_texts(array->id, PHORL_D4RL_VARIABLES, array->columns, &dataset->arena);
    if (!field->names)
        return PHORL_REFUSE(error, "%s: the attribute '%s' of '%s' must name its %zu columns",
                            dataset->store.path, PHORL_D4RL_VARIABLES, array->name, array->columns);
    return PHORL_OK;
}

static phorl_status describe_leaf(phorl_dataset *dataset, phorl_field *field, phorl_leaf *leaf,
                                  const phorl_array *array, phorl_error *error)
{
    field->columns += leaf->columns = array->columns;
    field->is_discrete |= array->whole_bytes > 0;
    if (!dataset->numbers && phorl_store_has_attribute(array->id, PHORL_D4RL_VARIABLES))
        return read_names(dataset, field, array, error);
    if (array->whole_bytes == 1 && (array->rank > 2 || array->columns > PHORL_MOST_FIELD_COLUMNS))
        return PHORL_REFUSE(error, "%s: '%s' holds images, which phorl does not model",
                            dataset->store.path, array->name);
    if (field->columns > PHORL_MOST_FIELD_COLUMNS)
        return PHORL_REFUSE(error, "%s: '%s' has more values in a step than the limit of %d",
                            dataset->store.path, array->name, PHORL_MOST_FIELD_COLUMNS);
    return PHORL_OK;
}

/* Such as obs_3 or obs_goal_0. */
static const char *make_name(phorl_dataset *dataset, const char *stem, const phorl_leaf *leaf,
                             size_t column)
{
    char *name = *leaf->key && leaf->columns == 1
                     ? phorl_arena_text(&dataset->arena, "%s_%.48s", stem, leaf->key)
                     : phorl_arena_text(&dataset->arena, "%s_%.48s%s%zu", stem, leaf->key,
                                        *leaf->key ? "_" : "", column);
    for (char *at = name; at && *at; at++)
        *at = isascii(*at) && isalnum(*at) ? *at : '_';
    return name;
}

phorl_status phorl_dataset_describe(phorl_dataset *dataset, phorl_d4rl_array which,
                                    phorl_error *error)
{
    phorl_field *field = &dataset->fields[which];
    for (phorl_leaf *leaf = field->leaves; leaf && leaf < field->leaves + field->count; leaf++) {
        phorl_array array;
        phorl_status status =
            phorl_dataset_open_leaf(dataset, 0, leaf, &dataset->arena, &array, error);
        if (status == PHORL_OK)
            status = describe_leaf(dataset, field, leaf, &array, error);
        PHORL_TRY(phorl_array_close(&array, status, error));
    }
    if (field->is_named)
        return PHORL_OK;
    const char **name = field->names = PHORL_NEW(&dataset->arena, const char *, field->columns);
    for (int i = 0; name && i < field->count; i++)
        for (size_t column = 0; column < field->leaves[i].columns; column++)
            *name++ = make_name(dataset, which == PHORL_D4RL_ACTIONS ? "act" : "obs",
                                &field->leaves[i], column);
    PHORL_CHECK_MEMORY(&dataset->arena, error);
    return PHORL_OK;
}

phorl_status phorl_dataset_check_actions(const phorl_dataset *dataset, phorl_error *error)
{
    if (dataset->fields[PHORL_D4RL_ACTIONS].is_discrete)
        return PHORL_REFUSE(error,
                            "%s: the actions are stored as integers, as those of a Discrete space "
                            "are, and phorl sets only continuous actions",
                            dataset->store.path);
    return PHORL_OK;
}
