/* HDF5 files, with the care that every use of them needs: checksums, no time stamps, atomic
 * writes, limits on declared sizes, and nothing read from other files. */
#ifndef PHORL_DATA_STORE_H
#define PHORL_DATA_STORE_H

#include "base/file.h"

#include <hdf5.h>

/* Runs a statement with HDF5's own error printing off, then puts the host's handler back. Every
 * call below, but the first, belongs inside one. */
#define PHORL_QUIETLY(statement)                                                                   \
    do {                                                                                           \
        H5E_BEGIN_TRY                                                                              \
        {                                                                                          \
            statement;                                                                             \
        }                                                                                          \
        H5E_END_TRY                                                                                \
    } while (0)

typedef struct phorl_store {
    const char *path;
    hid_t file;
    bool writing;
    bool sealed; /* set it to have a written file sealed when it is closed */
    phorl_draft draft;
    size_t promised; /* bytes that the arrays made so far may come to */
} phorl_store;

/* An array of numbers. All its dimensions after the first count as columns. */
typedef struct phorl_array {
    const phorl_store *store;
    const char *name;
    hid_t id; /* 0 unless it is open */
    size_t rows, columns;
    int rank;
    size_t whole_bytes; /* the size of a value that is an integer or a flag; else 0 */
    size_t block_rows;  /* a good number to move at once */
    size_t chunk_size;  /* in bytes, if the array was created */
} phorl_array;

bool phorl_store_recognises(const char *path);

/* After a failure of either there is nothing to close. */
phorl_status phorl_store_open(phorl_store *store, const char *path, phorl_error *error);
phorl_status phorl_store_create(phorl_store *store, const char *path, phorl_error *error);

/* A file being written takes its name only if `status` is PHORL_OK. Returns the first failure. */
phorl_status phorl_store_close(phorl_store *store, phorl_status status, phorl_error *error);

/* Claims room on the disk for `bytes` more. */
phorl_status phorl_store_reserve(phorl_store *store, size_t bytes, phorl_error *error);

/* The failure to report when HDF5 cannot read or write `name`. */
phorl_status phorl_store_fault(const phorl_store *store, const char *name, phorl_error *error);

/* Also true if the file is too damaged to tell, so that the attempt to read reports it. */
bool phorl_store_has(const phorl_store *store, const char *name);
bool phorl_store_has_attribute(hid_t object, const char *name);

typedef struct phorl_members {
    size_t count;
    const char **names; /* in the order of strcmp; NULL for anything but a group */
} phorl_members;

phorl_status phorl_store_list(const phorl_store *store, const char *name, phorl_arena *arena,
                              phorl_members *members, phorl_error *error);

/* Writes or reads an attribute of one number. */
bool phorl_store_number(const phorl_store *store, hid_t object, const char *name, hid_t type,
                        void *value);

bool phorl_store_write_texts(hid_t object, const char *name, const char *const *texts,
                             size_t count);

/* NULL unless the attribute holds exactly `count` texts. */
const char **phorl_store_read_texts(hid_t object, const char *name, size_t count,
                                    phorl_arena *arena);

/* Close the array even after a failure of either. `columns` of 0 makes one dimension. */
phorl_status phorl_array_open(phorl_array *array, const phorl_store *store, const char *name,
                              phorl_error *error);
phorl_status phorl_array_create(phorl_array *array, phorl_store *store, const char *name,
                                hid_t type, size_t rows, size_t columns, phorl_error *error);

/* Writes or reads whole rows, which have the given type in memory. */
phorl_status phorl_array_move(const phorl_array *array, hid_t type, size_t first, size_t rows,
                              void *values, phorl_error *error);

/* The quick way to write, in chunks of `block_rows` rows. `fill` is called on several threads. It
 * writes a chunk's rows, in the type that the array was created with. */
typedef void phorl_chunk_filler(const void *context, size_t first, size_t rows, void *values);
phorl_status phorl_array_fill(const phorl_array *array, phorl_chunk_filler *fill,
                              const void *context, int threads, phorl_error *error);

phorl_status phorl_array_close(phorl_array *array, phorl_status status, phorl_error *error);

#endif
