/* Other libraries' datasets, made with HDF5 itself as h5py makes them. */
#ifndef PHORL_TESTS_DATA_FOREIGN_H
#define PHORL_TESTS_DATA_FOREIGN_H

#include "logs.h"

#include <hdf5.h>

/* The file is set.h5, whose path `finish` returns. */
hid_t new_file(void);
const char *finish(hid_t file);

/* A zero ends the shape early. Takes over `creation`. With no values, nothing is stored. */
void put_with(hid_t file, const char *name, hid_t type, const hsize_t shape[2], hid_t creation,
              hid_t memory_type, const void *values);
hid_t gzip(int rank);

/* In single precision, with gzip. */
void put(hid_t file, const char *name, hsize_t rows, hsize_t columns, const double *values);

#endif
