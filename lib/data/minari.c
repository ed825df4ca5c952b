/* Minari's layout: a group for each episode, and a description of the spaces beside the file or, in
 * older versions, in its attributes. */
#include "data/dataset.h"

#include "data/excerpt.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_METADATA = 1 << 24, DEEPEST_SPACE = 16, MOST_PARTS = 4 * PHORL_MOST_FIELD_COLUMNS };

/* Python writes an open bound as Infinity, which is no JSON. The bounds are not needed. */
static json_t *parse_leniently(const char *text, phorl_arena *arena)
{
    static const char infinity[] = "Infinity", number[] = "1.0e+300";
    char *copy = text ? phorl_arena_text(arena, "%s", text) : NULL;
    for (char *at = copy; at && (at = strstr(at, infinity));)
        at = mempcpy(at, number, strlen(number));
    return copy ? json_loads(copy, JSON_DECODE_INT_AS_REAL, NULL) : NULL;
}

/* A text from the metadata.json beside a file, or NULL. */
static const char *metadata_beside(const char *path, const char *key, phorl_arena *arena)
{
    const char *slash = strrchr(path, '/');
    const char *beside =
        phorl_arena_text(arena, "%.*smetadata.json", slash ? (int)(slash + 1 - path) : 0, path);
    char *text = NULL;
    size_t size = 0;
    if (!beside || phorl_file_read(beside, LONGEST_METADATA, arena, &text, &size, NULL) != PHORL_OK)
        return NULL;
    json_t *metadata = parse_leniently(text, arena);
    const char *value = json_string_value(json_object_get(metadata, key));
    value = value ? phorl_arena_text(arena, "%s", value) : NULL;
    json_decref(metadata);
    return value;
}

/* `*path` stays NULL unless the folder is Minari's. */
phorl_status phorl_minari_find_file(const char *folder, phorl_arena *arena, const char **path,
                                    phorl_error *error)
{
    for (int depth = 0; depth < 2; depth++) {
        const char *file =
            phorl_arena_text(arena, "%s/%smain_data.hdf5", folder, depth ? "data/" : "");
        PHORL_CHECK_MEMORY(arena, error);
        const char *format = metadata_beside(file, "data_format", arena);
        if (!format && access(file, F_OK) != 0)
            continue;
        *path = file;
        if (!format || strcmp(format, "hdf5") == 0)
            return PHORL_OK;
        char shown[32];
        phorl_copy_printable(shown, sizeof shown, format);
        return PHORL_REFUSE(error,
                            "%s is a Minari dataset stored as %s, which phorl does not read; "
                            "save it with data_format=\"hdf5\"",
                            folder, shown);
    }
    return PHORL_REFUSE(error, "%s is a folder; give the logs in it", folder);
}

typedef struct explorer {
    phorl_dataset *dataset;
    phorl_d4rl_array which;
    const char *field; /* its path within an episode */
    int parts;
    phorl_error *error;
} explorer;

/* A whole number among real ones can still be modelled, but not on its own, and not as an action.
 */
static phorl_status check_space(const explorer *e, const json_t *space, int depth)
{
    const char *type = json_string_value(json_object_get(space, "type"));
    if (!type || strcmp(type, "Box") == 0 || strcmp(type, "Dict") == 0 ||
        strcmp(type, "Tuple") == 0 ||
        (depth > 0 && e->which == PHORL_D4RL_OBSERVATIONS && strcmp(type, "Text") != 0))
        return PHORL_OK;
    char shown[32];
    phorl_copy_printable(shown, sizeof shown, type);
    return PHORL_REFUSE(
        e->error,
        "%s: the %s have a %s space; phorl reads Box spaces, alone or in a Dict or a Tuple",
        e->dataset->store.path, e->field + 1, shown);
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* A Tuple's members go by their numbers, and a Dict's as its description lists them. */
static void order_members(phorl_members members, json_t *subspaces)
{
    if (members.count > 0 && strncmp(members.names[0], "_index_", 7) == 0)
        qsort((void *)members.names, members.count, sizeof *members.names, compare_names);
    size_t placed = 0;
    for (void *at = json_object_iter(subspaces); at; at = json_object_iter_next(subspaces, at))
        for (size_t i = placed; i < members.count; i++)
            if (strcmp(members.names[i], json_object_iter_key(at)) == 0) {
                const char *name = members.names[i];
                members.names[i] = members.names[placed];
                members.names[placed++] = name;
            }
}

static phorl_status explore(explorer *e, const char *after, const char *key, const json_t *space,
                            int depth)
{
    phorl_dataset *dataset = e->dataset;
    phorl_arena *arena = &dataset->arena;
    PHORL_CHECK_MEMORY(arena, e->error);
    const char *path = phorl_arena_text(arena, "episode_%zu%s", dataset->numbers[0], after);
    PHORL_CHECK_MEMORY(arena, e->error);
    PHORL_TRY(check_space(e, space, depth));
    phorl_members members;
    PHORL_TRY(phorl_store_list(&dataset->store, path, arena, &members, e->error));
    if (!members.names)
        return phorl_dataset_add_leaf(dataset, e->which,
                                      (phorl_leaf){"episode_", after, .key = key}, e->error);
    if (depth == DEEPEST_SPACE || members.count > (size_t)(MOST_PARTS - e->parts))
        return PHORL_REFUSE(e->error, "%s: the %s pass the limit of %d levels or %d parts",
                            dataset->store.path, e->field + 1, DEEPEST_SPACE, MOST_PARTS);
    e->parts += (int)members.count;
    json_t *subspaces = json_object_get(space, "subspaces");
    order_members(members, subspaces);
    for (size_t i = 0; i < members.count; i++) {
        const char *name = members.names[i],
                   *part = strncmp(name, "_index_", 7) == 0 ? name + 7 : name;
        PHORL_TRY(explore(e, phorl_arena_text(arena, "%s/%s", after, name),
                          phorl_arena_text(arena, "%s%s%s", key, *key ? "_" : "", part),
                          json_is_array(subspaces) ? json_array_get(subspaces, i)
                                                   : json_object_get(subspaces, name),
                          depth + 1));
    }
    return PHORL_OK;
}

static phorl_status explore_space(explorer e, const char *key)
{
    phorl_dataset *dataset = e.dataset;
    const char **attribute = phorl_store_read_texts(dataset->store.file, key, 1, &dataset->arena);
    json_t *space = parse_leniently(
        attribute ? *attribute : metadata_beside(dataset->store.path, key, &dataset->arena),
        &dataset->arena);
    phorl_status status = explore(&e, e.field, "", space, 0);
    json_decref(space);
    return status;
}

static phorl_status list_episodes(phorl_dataset *dataset, phorl_error *error)
{
    phorl_members members;
    PHORL_TRY(phorl_store_list(&dataset->store, "/", &dataset->arena, &members, error));
    dataset->numbers = PHORL_NEW(&dataset->arena, size_t, members.count);
    PHORL_CHECK_MEMORY(&dataset->arena, error);
    if (members.names)
        qsort((void *)members.names, members.count, sizeof *members.names, compare_names);
    for (size_t i = 0; members.names && i < members.count; i++) {
        const char *number =
            strncmp(members.names[i], "episode_", 8) == 0 ? members.names[i] + 8 : "";
        if (*number && !number[strspn(number, "0123456789")])
            dataset->numbers[dataset->blocks++] = strtoull(number, NULL, 10);
    }
    return PHORL_OK;
}

phorl_status phorl_minari_lay_out(phorl_dataset *dataset, phorl_error *error)
{
    static const char *const plain[] = {[PHORL_D4RL_REWARDS] = "/rewards",
                                        [PHORL_D4RL_TERMINALS] = "/terminations",
                                        [PHORL_D4RL_TIMEOUTS] = "/truncations"};
    dataset->layout = PHORL_LAYOUT_MINARI;
    PHORL_TRY(list_episodes(dataset, error));
    if (dataset->blocks == 0)
        return PHORL_OK;
    PHORL_TRY(
        explore_space((explorer){dataset, PHORL_D4RL_OBSERVATIONS, "/observations", .error = error},
                      "observation_space"));
    PHORL_TRY(explore_space((explorer){dataset, PHORL_D4RL_ACTIONS, "/actions", .error = error},
                            "action_space"));
    dataset->fields[PHORL_D4RL_NEXT] = dataset->fields[PHORL_D4RL_OBSERVATIONS];
    for (int which = 0; which < PHORL_COUNT(plain); which++)
        if (plain[which])
            PHORL_TRY(phorl_dataset_add_leaf(
                dataset, which, (phorl_leaf){"episode_", plain[which], .key = ""}, error));
    return PHORL_OK;
}
