/* A hash of a whole file, kept in its last bytes, where HDF5 readers never look.
 *
 * HDF5's own checksums pass a block that has turned to zeros, and it does not recover cleanly from
 * all the damage that it does find. A seal is checked before HDF5 sees the file. */
#ifndef PHORL_DATA_SEAL_H
#define PHORL_DATA_SEAL_H

#include <stdbool.h>

typedef enum phorl_seal { PHORL_SEAL_ABSENT, PHORL_SEAL_BROKEN, PHORL_SEAL_WHOLE } phorl_seal;

bool phorl_seal_append(const char *path);
phorl_seal phorl_seal_check(const char *path);

#endif
