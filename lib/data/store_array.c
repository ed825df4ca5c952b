/* Arrays. */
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

static phorl_status refuse_outside(const phorl_array *array, phorl_error *error)
{
    return PHORL_REFUSE(error,
                        "%s: '%s' is an external link or is stored in another file, which is never "
                        "followed; copy the data into this file",
                        array->store->path, array->name);
}

static phorl_status check_storage(const phorl_array *array, hid_t creation, phorl_error *error)
{
    if (H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) > 0)
        return refuse_outside(array, error);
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

static phorl_status check_size(const phorl_array *array, const hsize_t shape[2], size_t value_size,
                               phorl_error *error)
{
    hsize_t file_size = 0;
    H5Fget_filesize(array->store->file, &file_size);
    double values = (double)PHORL_MAX(shape[0], 1) * (double)PHORL_MAX(shape[1], 1);
    bool over = values > most_values;
    if (over || values * (double)value_size > greatest_compression * (double)file_size)
        return PHORL_REFUSE(error, "%s: '%s' declares %.0f values, more than %s",
                            array->store->path, array->name, values,
                            over ? "the limit of 2147483648" : "a file of this size can hold");
    return PHORL_OK;
}

static phorl_status read_shape(phorl_array *array, hid_t creation, phorl_error *error)
{
    hsize_t shape[H5S_MAX_RANK] = {1, 1}, chunk[2] = {1, 1};
    hid_t space = H5Dget_space(array->id), type = H5Dget_type(array->id);
    int rank = H5Sget_simple_extent_dims(space, shape, NULL);
    H5T_class_t kind = H5Tget_class(type);
    size_t value_size = H5Tget_size(type);
    H5Sclose(space);
    H5Tclose(type);
    if (rank < 1 || rank > 2 || (kind != H5T_INTEGER && kind != H5T_FLOAT && kind != H5T_ENUM))
        return PHORL_REFUSE(error, "%s: '%s' must be numbers in one or two dimensions",
                            array->store->path, array->name);
    if (H5Pget_layout(creation) == H5D_CHUNKED && (H5Pget_chunk(creation, 2, chunk) < 0 || !*chunk))
        return phorl_store_fault(array->store, array->name, error);
    PHORL_TRY(check_size(array, shape, value_size, error));
    PHORL_TRY(check_size(array, chunk, value_size, error));
    array->rows = shape[0];
    array->columns = shape[1];
    /* Whole chunks, so that none is unpacked twice. */
    size_t chunks = BLOCK_VALUES / (chunk[0] * PHORL_MAX(shape[1], 1)) + 1;
    array->block_rows = PHORL_MIN(chunks * chunk[0], array->rows);
    return PHORL_OK;
}

phorl_status phorl_array_open(phorl_array *array, const phorl_store *store, const char *name,
                              phorl_error *error)
{
    *array = (phorl_array){.store = store, .name = name};
    bool external = false;
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_elink_cb(access, refuse_link, &external);
    hid_t id = H5Dopen2(store->file, name, access);
    bool absent = id < 0 && H5Lexists(store->file, name, access) == 0;
    H5Pclose(access);
    if (absent)
        return PHORL_REFUSE(error, "%s has no '%s'", store->path, name);
    if (id < 0)
        return external ? refuse_outside(array, error) : phorl_store_fault(store, name, error);
    array->id = id;
    hid_t creation = H5Dget_create_plist(id);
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
    hsize_t start[] = {first, 0}, shape[] = {rows, array->columns};
    hid_t stored = H5Dget_space(array->id);
    hid_t memory = H5Screate_simple(H5Sget_simple_extent_ndims(stored) == 2 ? 2 : 1, shape, NULL);
    herr_t result = H5Sselect_hyperslab(stored, H5S_SELECT_SET, start, NULL, shape, NULL);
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
    if (array->id > 0 && H5Dclose(array->id) < 0 && status == PHORL_OK)
        status = phorl_store_fault(array->store, array->name, error);
    array->id = 0;
    return status;
}
