#include "foreign.h"

hid_t new_file(void)
{
    return H5Fcreate(scratch_path("set.h5"), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
}

const char *finish(hid_t file)
{
    ck_assert_int_ge(H5Fclose(file), 0);
    return scratch_path("set.h5");
}

void put_with(hid_t file, const char *name, hid_t type, const hsize_t shape[2], hid_t creation,
              hid_t memory_type, const void *values)
{
    hid_t space = H5Screate_simple(shape[1] ? 2 : shape[0] > 0, shape, NULL);
    hid_t links = H5Pcreate(H5P_LINK_CREATE);
    H5Pset_create_intermediate_group(links, 1);
    hid_t set = H5Dcreate2(file, name, type, space, links, creation, H5P_DEFAULT);
    ck_assert_int_ge(set, 0);
    if (values)
        ck_assert_int_ge(H5Dwrite(set, memory_type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values), 0);
    H5Dclose(set);
    H5Sclose(space);
    H5Pclose(links);
    H5Pclose(creation);
}

hid_t gzip(int rank)
{
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, rank, (hsize_t[]){1, 1});
    H5Pset_deflate(creation, 4);
    return creation;
}

void put(hid_t file, const char *name, hsize_t rows, hsize_t columns, const double *values)
{
    put_with(file, name, H5T_IEEE_F32LE, (hsize_t[]){rows, columns}, gzip(columns ? 2 : 1),
             H5T_NATIVE_DOUBLE, values);
}
