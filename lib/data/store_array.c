/* Arrays, and the groups that hold them. */
#include "data/store.h"

#include "data/excerpt.h"

#include <string.h>

enum { BLOCK_VALUES = 1 << 16, ROOM_FOR_AN_ARRAY = 1 << 12, ROOM_FOR_A_CHUNK = 64 };

static const double most_values = 0x1p31;

/* Deflate cannot do better, so an array that claims more is not really in the file. */
static const double greatest_compression = 1100;

static herr_t refuse_link(const char *parent_file, const char *parent_group, const char *file,
                          const char *object, unsigned *flags, // NOLINT: HDF5 fixes the signature
                          hid_t access, void *met)
{
    (void)parent_file, (void)parent_group, (void)file, (void)object, (void)flags, (void)access;
    *(bool *)met = true;
    return -1;
}

static phorl_status refuse_outside(const phorl_store *store, const char *name, phorl_error *error)
{
    return PHORL_REFUSE(error,
                        "%s: '%s' is an external link or is stored in another file, which is never "
                        "followed; copy the data into this file",
                        store->path, name);
}

static phorl_status open_object(const phorl_store *store, const char *name, hid_t *id,
                                phorl_error *error)
{
    bool external = false;
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_elink_cb(access, refuse_link, &external);
    hid_t found = H5Oopen(store->file, name, access);
    bool absent = found < 0 && H5Lexists(store->file, name, access) == 0;
    H5Pclose(access);
    if (absent)
        return PHORL_REFUSE(error, "%s has no '%s'", store->path, name);
    if (found < 0)
        return external ? refuse_outside(store, name, error)
                        : phorl_store_fault(store, name, error);
    *id = found;
    return PHORL_OK;
}

typedef struct listing {
    phorl_members *members;
    size_t room;
    phorl_arena *arena;
} listing;

static herr_t add_member(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    (void)group, (void)link;
    listing *list = context;
    if (list->members->count == list->room)
        return -1;
    list->members->names[list->members->count++] = phorl_arena_text(list->arena, "%s", name);
    return list->arena->failed ? -1 : 0;
}

phorl_status phorl_store_list(const phorl_store *store, const char *name, phorl_arena *arena,
                              phorl_members *members, phorl_error *error)
{
    hid_t id = 0;
    hsize_t file_size = 0;
    H5G_info_t group = {0};
    *members = (phorl_members){0};
    PHORL_TRY(open_object(store, name, &id, error));
    bool listed = H5Iget_type(id) != H5I_GROUP;
    if (!listed && H5Gget_info(id, &group) >= 0 && H5Fget_filesize(store->file, &file_size) >= 0 &&
        group.nlinks < file_size && (members->names = PHORL_NEW(arena, const char *, group.nlinks)))
        listed = H5Literate(id, H5_INDEX_NAME, H5_ITER_INC, NULL, add_member,
                            &(listing){members, group.nlinks, arena}) >= 0;
    H5Oclose(id);
    PHORL_CHECK_MEMORY(arena, error);
    return listed ? PHORL_OK : phorl_store_fault(store, name, error);
}

static phorl_status check_storage(const phorl_array *array, hid_t creation, phorl_error *error)
{
    if (H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) > 0)
        return refuse_outside(array->store, array->name, error);
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        char name[64] = "", shown[sizeof name];
        H5Z_filter_t filter =
            H5Pget_filter2(creation, (unsigned)i, NULL, NULL, NULL, sizeof name, name, NULL);
        phorl_copy_printable(shown, sizeof shown, name);
        if (H5Zfilter_avail(filter) <= 0)
            return PHORL_REFUSE(error,
                                "%s: '%s' needs the filter '%s' (%d), which this HDF5 lacks; save "
                                "it with gzip or without compression",
                                array->store->path, array->name, shown, filter);
    }
    return PHORL_OK;
}

static phorl_status check_size(const phorl_array *array, const hsize_t *shape, size_t value_size,
                               phorl_error *error)
{
    hsize_t file_size = 0;
    H5Fget_filesize(array->store->file, &file_size);
    double values = 1;
    for (int i = 0; i < array->rank; i++)
        values *= (double)PHORL_MAX(shape[i], 1);
    bool over = values > most_values;
    if (over || values * (double)value_size > greatest_compression * (double)file_size)
        return PHORL_REFUSE(error, "%s: '%s' declares %.0f values, more than %s",
                            array->store->path, array->name, values,
                            over ? "the limit of 2147483648" : "a file of this size can hold");
    return PHORL_OK;
}

static phorl_status read_type(phorl_array *array, size_t *value_size, phorl_error *error)
{
    hid_t type = H5Dget_type(array->id);
    H5T_class_t kind = H5Tget_class(type);
    *value_size = H5Tget_size(type);
    H5Tclose(type);
    array->whole_bytes = kind == H5T_INTEGER || kind == H5T_ENUM ? *value_size : 0;
    if (kind == H5T_FLOAT || array->whole_bytes > 0)
        return PHORL_OK;
    return PHORL_REFUSE(error, "%s: '%s' must be numbers, but holds %s", array->store->path,
                        array->name,
                        kind == H5T_STRING ? "text"
                        : kind == H5T_VLEN ? "rows of many lengths, as JPEG images do"
                                           : "some other type");
}

static phorl_status read_shape(phorl_array *array, hid_t creation, phorl_error *error)
{
    hsize_t shape[H5S_MAX_RANK] = {1}, chunk[H5S_MAX_RANK] = {1};
    size_t value_size = 0;
    hid_t space = H5Dget_space(array->id);
    array->rank = H5Sget_simple_extent_type(space) == H5S_NULL
                      ? -1
                      : H5Sget_simple_extent_dims(space, shape, NULL);
    H5Sclose(space);
    PHORL_TRY(read_type(array, &value_size, error));
    if (array->rank < 0 || (H5Pget_layout(creation) == H5D_CHUNKED &&
                            (H5Pget_chunk(creation, H5S_MAX_RANK, chunk) < 0 || !*chunk)))
        return phorl_store_fault(array->store, array->name, error);
    PHORL_TRY(check_size(array, shape, value_size, error));
    PHORL_TRY(check_size(array, chunk, value_size, error));
    array->rows = shape[0];
    array->columns = 1;
    for (int i = 1; i < array->rank; i++)
        array->columns *= shape[i];
    /* Whole chunks, so that none is unpacked twice. */
    size_t chunks = BLOCK_VALUES / (chunk[0] * PHORL_MAX(array->columns, 1)) + 1;
    array->block_rows = PHORL_MIN(chunks * chunk[0], array->rows);
    return PHORL_OK;
}

phorl_status phorl_array_open(phorl_array *array, const phorl_store *store, const char *name,
                              phorl_error *error)
{
    *array = (phorl_array){.store = store, .name = name};
    PHORL_TRY(open_object(store, name, &array->id, error));
    if (H5Iget_type(array->id) != H5I_DATASET)
        return PHORL_REFUSE(error, "%s: '%s' must be an array, but is a group", store->path, name);
    hid_t creation = H5Dget_create_plist(array->id);
    phorl_status status = check_storage(array, creation, error);
    if (status == PHORL_OK)
        status = read_shape(array, creation, error);
    H5Pclose(creation);
    return status;
}

/* Groups that HDF5 makes along the way would carry time stamps. A failure shows afterwards. */
static void make_groups(const phorl_store *store, const char *name)
{
    hid_t creation = H5Pcreate(H5P_GROUP_CREATE);
    H5Pset_obj_track_times(creation, false);
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        char group[256];
        snprintf(group, sizeof group, "%.*s", (int)(slash - name), name);
        if (!phorl_store_has(store, group))
            H5Gclose(H5Gcreate2(store->file, group, H5P_DEFAULT, creation, H5P_DEFAULT));
    }
    H5Pclose(creation);
}

phorl_status phorl_array_create(phorl_array *array, phorl_store *store, const char *name,
                                hid_t type, size_t rows, size_t columns, phorl_error *error)
{
    *array = (phorl_array){store, name, .rows = rows, .columns = PHORL_MAX(columns, 1)};
    /* A chunk takes its full size even when part filled, so they are made equal. */
    size_t chunks = rows * array->columns / BLOCK_VALUES + 1;
    array->block_rows = (rows + chunks - 1) / chunks;
    array->chunk_size = array->block_rows * array->columns * H5Tget_size(type);
    PHORL_TRY(phorl_store_reserve(
        store, chunks * (array->chunk_size + ROOM_FOR_A_CHUNK) + ROOM_FOR_AN_ARRAY, error));
    int rank = columns ? 2 : 1;
    hsize_t shape[] = {rows, columns}, chunk[] = {array->block_rows, columns};
    hid_t space = H5Screate_simple(rank, shape, NULL), creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_obj_track_times(creation, false);
    make_groups(store, name);
    if (rows == 0 || (H5Pset_chunk(creation, rank, chunk) >= 0 && H5Pset_fletcher32(creation) >= 0))
        array->id = H5Dcreate2(store->file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    H5Pclose(creation);
    H5Sclose(space);
    return array->id > 0 ? PHORL_OK : phorl_store_fault(store, name, error);
}

phorl_status phorl_array_move(const phorl_array *array, hid_t type, size_t first, size_t rows,
                              void *values, phorl_error *error)
{
    if (rows == 0 || array->columns == 0)
        return PHORL_OK;
    hsize_t start[H5S_MAX_RANK] = {first}, shape[H5S_MAX_RANK];
    hid_t stored = H5Dget_space(array->id);
    int rank = H5Sget_simple_extent_dims(stored, shape, NULL);
    shape[0] = rows;
    hid_t memory = H5Screate_simple(PHORL_MAX(rank, 1), shape, NULL);
    herr_t result =
        rank == 0 ? 0 : H5Sselect_hyperslab(stored, H5S_SELECT_SET, start, NULL, shape, NULL);
    if (result >= 0 && array->store->writing)
        result = H5Dwrite(array->id, type, memory, stored, H5P_DEFAULT, values);
    else if (result >= 0)
        result = H5Dread(array->id, type, memory, stored, H5P_DEFAULT, values);
    H5Sclose(memory);
    H5Sclose(stored);
    return result < 0 ? phorl_store_fault(array->store, array->name, error) : PHORL_OK;
}

phorl_status phorl_array_close(phorl_array *array, phorl_status status, phorl_error *error)
{
    if (array->id > 0 && H5Oclose(array->id) < 0 && status == PHORL_OK)
        status = phorl_store_fault(array->store, array->name, error);
    array->id = 0;
    return status;
}
