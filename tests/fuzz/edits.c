#include "edits.h"

#include "data/seal.h"
#include "data/store.h"
#include "target.h"

#include <ctype.h>

enum { WORD = 128, MOST_VALUES = 1 << 16 };

typedef struct array {
    hid_t type;
    size_t count, size;
    char *values; /* with room for MOST_VALUES more */
} array;

static bool read_array(hid_t file, const char *name, array *a)
{
    hid_t stored = H5Dopen2(file, name, H5P_DEFAULT);
    if (stored < 0)
        return false;
    hid_t space = H5Dget_space(stored);
    a->type = H5Dget_type(stored);
    a->count = (size_t)H5Sget_simple_extent_npoints(space);
    a->size = H5Tget_size(a->type);
    a->values = phorl_arena_take(&fuzz_arena, a->count + MOST_VALUES, a->size);
    REQUIRE(H5Dread(stored, a->type, H5S_ALL, H5S_ALL, H5P_DEFAULT, a->values) >= 0);
    H5Sclose(space);
    H5Dclose(stored);
    return true;
}

static void write_array(hid_t file, const char *name, const array *a)
{
    hid_t space = H5Screate_simple(1, (hsize_t[]){a->count}, NULL);
    hid_t stored = H5Dcreate2(file, name, a->type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    REQUIRE(H5Dwrite(stored, a->type, H5S_ALL, H5S_ALL, H5P_DEFAULT, a->values) >= 0);
    H5Dclose(stored);
    H5Sclose(space);
}

/* A whole number keeps all its bits, and a negative one wraps. */
static void fill(const array *a, size_t first, size_t count, const char *number)
{
    double real = strtod(number, NULL);
    float single = (float)real;
    uint64_t whole = strtoull(number, NULL, 0);
    const void *value = H5Tget_class(a->type) != H5T_FLOAT ? (void *)&whole
                        : a->size == sizeof real           ? (void *)&real
                                                           : (void *)&single;
    for (size_t i = first; i < first + count; i++)
        memcpy(a->values + i * a->size, value, a->size);
}

static void replace(array *a, const char *old, const char *new)
{
    const char *found = a->size == 1 ? strstr(a->values, old) : NULL;
    if (!found)
        return;
    a->values = phorl_arena_text(&fuzz_arena, "%.*s%s%s", (int)(found - a->values), a->values, new,
                                 found + strlen(old));
    a->count = strlen(a->values);
}

static bool edit_array(hid_t file, const char *name, const char *verb, const char *first,
                       const char *second)
{
    array a;
    if (!read_array(file, name, &a))
        return false;
    size_t number = strtoull(first, NULL, 0);
    if (strcmp(verb, "set") == 0 && a.count > 0)
        fill(&a, number % a.count, 1, second);
    else if (strcmp(verb, "fill") == 0)
        fill(&a, 0, a.count, first);
    else if (strcmp(verb, "resize") == 0)
        a.count = number % MOST_VALUES;
    else if (strcmp(verb, "replace") == 0)
        replace(&a, first, second);
    REQUIRE(H5Ldelete(file, name, H5P_DEFAULT) >= 0);
    if (strcmp(verb, "remove") != 0)
        write_array(file, name, &a);
    H5Tclose(a.type);
    return true;
}

bool apply_edit(const char *folder, const char *line)
{
    char file[WORD], name[WORD], verb[WORD], first[WORD] = "", second[WORD] = "";
    if (sscanf(line, "%127[a-z.5] %127s %127s %127s %127[^\n]", file, name, verb, first, second) <
        3)
        return false;
    phorl_path path = phorl_path_in(folder, file);
    hid_t id = H5Fopen(path.text, H5F_ACC_RDWR, H5P_DEFAULT);
    if (id < 0)
        return false;
    bool edited = edit_array(id, name, verb, first, second);
    REQUIRE(H5Fclose(id) >= 0 && phorl_seal_append(path.text));
    return edited;
}

typedef struct draw {
    phorl_random *random;
    size_t seen;
    char name[WORD];
} draw;

static herr_t consider(hid_t file, const char *name, const H5O_info_t *object, void *context)
{
    (void)file;
    draw *d = context;
    if (object->type == H5O_TYPE_DATASET && phorl_random_below(d->random, ++d->seen) == 0)
        snprintf(d->name, sizeof d->name, "%s", name);
    return 0;
}

#define PICK(choices, random) (choices)[phorl_random_below(random, PHORL_COUNT(choices))]

static const char *const numbers[] = {"0",
                                      "1",
                                      "2",
                                      "3",
                                      "4",
                                      "-1",
                                      "-2",
                                      "5",
                                      "9",
                                      "64",
                                      "65",
                                      "999",
                                      "1000",
                                      "2048",
                                      "1e30",
                                      "-1e30",
                                      "1e300",
                                      "-1e300",
                                      "1e-300",
                                      "1e-40",
                                      "inf",
                                      "-inf",
                                      "nan",
                                      "65536",
                                      "0.5",
                                      "-0.001",
                                      "2147483647",
                                      "4294967296",
                                      "9223372036854775807"};

/* Swaps a name, a number or a JSON value for one of another kind. */
static const char *invent_replacement(const array *a, phorl_random *random)
{
    static const char *const values[] = {"null", "[]", "{}", "[[1],2]", "\"%s\"", "true", "x", "u"};
    const char *at = a->values + phorl_random_below(random, a->count);
    const char *new = phorl_random_below(random, 2) ? PICK(values, random) : PICK(numbers, random);
    const char *key = *a->values == '{' ? strstr(at, ",\"") : NULL;
    int length = (int)strcspn(key ? key : at, key ? ": " : " \n,]}");
    return key ? phorl_arena_text(&fuzz_arena, "replace %.*s %.*s:%s,\"was\"", length, key, length,
                                  key, new)
               : phorl_arena_text(&fuzz_arena, "replace %.*s %s", length, at, new);
}

static const char *invent_change(const array *a, phorl_random *random)
{
    size_t choice = phorl_random_below(random, 10), index = phorl_random_below(random, a->count);
    const size_t counts[] = {0, index, a->count + 1, 2 * a->count};
    if (choice == 0)
        return phorl_arena_text(&fuzz_arena, "resize %zu", PICK(counts, random));
    if (a->size == 1 && isprint((unsigned char)*a->values))
        return invent_replacement(a, random);
    return choice < 5 ? phorl_arena_text(&fuzz_arena, "fill %s", PICK(numbers, random))
                      : phorl_arena_text(&fuzz_arena, "set %zu %s", index, PICK(numbers, random));
}

const char *invent_edit(const char *folder, const char *file, phorl_random *random)
{
    phorl_path path = phorl_path_in(folder, file);
    hid_t id = H5Fopen(path.text, H5F_ACC_RDONLY, H5P_DEFAULT);
    draw d = {.random = random};
    array a;
    REQUIRE(H5Ovisit2(id, H5_INDEX_NAME, H5_ITER_INC, consider, &d, H5O_INFO_BASIC) >= 0);
    REQUIRE(read_array(id, d.name, &a));
    H5Tclose(a.type);
    H5Fclose(id);
    return phorl_arena_text(&fuzz_arena, "%s %s %s\n", file, d.name, invent_change(&a, random));
}
