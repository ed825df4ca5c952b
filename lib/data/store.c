/* Files and attributes. */
#include "data/store.h"

#include "data/seal.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_TEXT = 4096, ROOM_FOR_STRUCTURE = 1 << 16 };

bool phorl_store_recognises(const char *path)
{
    /* A look into a pipe would use up its first bytes. */
    struct stat file;
    bool found = false;
    if (stat(path, &file) == 0 && S_ISREG(file.st_mode))
        PHORL_QUIETLY(found = H5Fis_hdf5(path) > 0);
    return found;
}

/* The 1.10 format has checksums on all of a file's structure. Locks are of no use to files that
 * appear whole, and some network folders refuse them. */
static hid_t access_properties(bool writing)
{
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    if (writing)
        H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110);
    H5Pset_file_locking(access, false, true);
    return access;
}

phorl_status phorl_store_open(phorl_store *store, const char *path, phorl_error *error)
{
    *store = (phorl_store){.path = path};
    if (access(path, R_OK) != 0)
        return PHORL_REFUSE(error, "cannot read %s: %s", path, strerror(errno));
    if (!phorl_store_recognises(path))
        return PHORL_REFUSE(error, "%s is not an HDF5 file, or is damaged", path);
    hid_t properties = access_properties(false);
    store->file = H5Fopen(path, H5F_ACC_RDONLY, properties);
    H5Pclose(properties);
    if (store->file < 0)
        return PHORL_REFUSE(error, "%s is damaged, cut short or still being written", path);
    return PHORL_OK;
}

/* HDF5 cannot close a file after a failed write, and then crashes at exit. So the disk's space is
 * claimed before HDF5 needs it. */
phorl_status phorl_store_reserve(phorl_store *store, size_t bytes, phorl_error *error)
{
    store->promised += bytes;
    int cause = posix_fallocate(fileno(store->draft.stream), 0,
                                (off_t)(store->promised + ROOM_FOR_STRUCTURE));
    if (cause)
        return PHORL_FAIL(error, "cannot write %s: %s", store->path, strerror(cause));
    return PHORL_OK;
}

phorl_status phorl_store_create(phorl_store *store, const char *path, phorl_error *error)
{
    *store = (phorl_store){.path = path, .writing = true};
    PHORL_TRY(phorl_draft_open(&store->draft, path, error));
    if (phorl_store_reserve(store, 0, error) != PHORL_OK)
        return phorl_draft_finish(&store->draft, PHORL_FAILED, error);
    hid_t creation = H5Pcreate(H5P_FILE_CREATE), access = access_properties(true);
    H5Pset_obj_track_times(creation, false);
    store->file = H5Fcreate(store->draft.temporary, H5F_ACC_TRUNC, creation, access);
    H5Pclose(creation);
    H5Pclose(access);
    if (store->file < 0)
        return phorl_draft_finish(&store->draft, phorl_store_fault(store, "/", error), error);
    /* Creating the file gave the space back. */
    if (phorl_store_reserve(store, 0, error) != PHORL_OK)
        return phorl_store_close(store, PHORL_FAILED, error);
    return PHORL_OK;
}

phorl_status phorl_store_close(phorl_store *store, phorl_status status, phorl_error *error)
{
    if (!store->writing) {
        H5Fclose(store->file);
        return status;
    }
    ssize_t size =
        H5Fflush(store->file, H5F_SCOPE_LOCAL) < 0 ? -1 : H5Fget_file_image(store->file, NULL, 0);
    bool whole =
        H5Fclose(store->file) >= 0 && size > 0 && ftruncate(fileno(store->draft.stream), size) == 0;
    if (status == PHORL_OK &&
        (!whole || (store->sealed && !phorl_seal_append(store->draft.temporary))))
        status = phorl_store_fault(store, "/", error);
    return phorl_draft_finish(&store->draft, status, error);
}

phorl_status phorl_store_fault(const phorl_store *store, const char *name, phorl_error *error)
{
    if (store->writing)
        return PHORL_FAIL(error, "cannot write %s: HDF5 failed to store '%s'", store->path, name);
    return PHORL_REFUSE(error, "%s is damaged: '%s' cannot be read", store->path, name);
}

bool phorl_store_has(const phorl_store *store, const char *name)
{
    return H5Lexists(store->file, name, H5P_DEFAULT) != 0;
}

bool phorl_store_has_attribute(hid_t object, const char *name)
{
    return H5Aexists(object, name) != 0;
}

/* Takes over the space. */
static bool write_attribute(hid_t object, const char *name, hid_t type, hid_t space,
                            const void *values)
{
    hid_t attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    bool written = H5Awrite(attribute, type, values) >= 0;
    H5Sclose(space);
    return H5Aclose(attribute) >= 0 && written;
}

static bool attribute_holds(hid_t attribute, size_t count)
{
    hid_t space = H5Aget_space(attribute);
    bool right = H5Sget_simple_extent_npoints(space) == (hssize_t)count;
    H5Sclose(space);
    return right;
}

bool phorl_store_number(const phorl_store *store, hid_t object, const char *name, hid_t type,
                        void *value)
{
    if (store->writing)
        return write_attribute(object, name, type, H5Screate(H5S_SCALAR), value);
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    bool read = attribute_holds(attribute, 1) && H5Aread(attribute, type, value) >= 0;
    H5Aclose(attribute);
    return read;
}

/* The texts have a fixed length, because HDF5 keeps no checksum on the other kind. */
bool phorl_store_write_texts(hid_t object, const char *name, const char *const *texts, size_t count)
{
    size_t size = 1;
    for (size_t i = 0; i < count; i++)
        size = PHORL_MAX(size, strlen(texts[i]) + 1);
    phorl_arena arena = {0};
    char *padded = phorl_arena_take(&arena, count, size);
    if (!padded)
        return false;
    for (size_t i = 0; i < count; i++)
        memcpy(padded + i * size, texts[i], strlen(texts[i]) + 1);
    hid_t type = H5Tcopy(H5T_C_S1);
    hsize_t shape = count;
    bool written = H5Tset_size(type, size) >= 0 && H5Tset_cset(type, H5T_CSET_UTF8) >= 0 &&
                   write_attribute(object, name, type, H5Screate_simple(1, &shape, NULL), padded);
    H5Tclose(type);
    phorl_arena_free(&arena);
    return written;
}

static bool read_fixed_texts(hid_t attribute, hid_t type, const char **texts, size_t count,
                             phorl_arena *arena)
{
    size_t size = H5Tget_size(type);
    char *padded = size <= LONGEST_TEXT ? phorl_arena_take(arena, count, size) : NULL;
    if (!padded || H5Aread(attribute, type, padded) < 0)
        return false;
    for (size_t i = 0; i < count; i++)
        texts[i] = phorl_arena_text(arena, "%.*s", (int)size, padded + i * size);
    return true;
}

static bool read_variable_texts(hid_t attribute, hid_t type, const char **texts, size_t count,
                                phorl_arena *arena)
{
    char **held = PHORL_NEW(arena, char *, count);
    if (!held || H5Aread(attribute, type, held) < 0)
        return false;
    for (size_t i = 0; i < count; i++) {
        texts[i] = phorl_arena_text(arena, "%s", held[i] ? held[i] : "");
        H5free_memory(held[i]);
    }
    return true;
}

const char **phorl_store_read_texts(hid_t object, const char *name, size_t count,
                                    phorl_arena *arena)
{
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT), type = H5Aget_type(attribute);
    const char **texts = NULL;
    if (H5Tget_class(type) == H5T_STRING && attribute_holds(attribute, count))
        texts = PHORL_NEW(arena, const char *, count);
    bool read = texts && (H5Tis_variable_str(type) > 0
                              ? read_variable_texts(attribute, type, texts, count, arena)
                              : read_fixed_texts(attribute, type, texts, count, arena));
    H5Tclose(type);
    H5Aclose(attribute);
    return read && !arena->failed ? texts : NULL;
}
