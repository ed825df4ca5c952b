#include "data/seal.h"

#include "base/arena.h"
#include "base/random.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MARK "\nphorl seal "

enum { MARK_SIZE = sizeof MARK - 1, SEAL_SIZE = MARK_SIZE + 16 };

/* The seal for the stream's first `size` bytes. */
static bool make_seal(FILE *stream, long size, char seal[SEAL_SIZE + 1])
{
    uint64_t hash = 1;
    char block[1 << 14];
    rewind(stream);
    for (size_t left = (size_t)size, count = 0; left > 0; left -= count) {
        count = fread(block, 1, PHORL_MIN(left, sizeof block), stream);
        if (count == 0)
            return false;
        hash = phorl_hash(hash, block, count);
    }
    snprintf(seal, SEAL_SIZE + 1, MARK "%016" PRIx64, hash);
    return true;
}

bool phorl_seal_append(const char *path)
{
    FILE *stream = fopen(path, "r+b");
    if (!stream)
        return false;
    char seal[SEAL_SIZE + 1];
    bool written = fseek(stream, 0, SEEK_END) == 0 && make_seal(stream, ftell(stream), seal) &&
                   fseek(stream, 0, SEEK_END) == 0 && fputs(seal, stream) >= 0;
    return fclose(stream) == 0 && written;
}

phorl_seal phorl_seal_check(const char *path)
{
    FILE *stream = fopen(path, "rb");
    if (!stream)
        return PHORL_SEAL_ABSENT;
    char found[SEAL_SIZE], expected[SEAL_SIZE + 1];
    bool present = fseek(stream, -SEAL_SIZE, SEEK_END) == 0 &&
                   fread(found, SEAL_SIZE, 1, stream) == 1 && memcmp(found, MARK, MARK_SIZE) == 0;
    bool whole = present && make_seal(stream, ftell(stream) - SEAL_SIZE, expected) &&
                 memcmp(found, expected, SEAL_SIZE) == 0;
    fclose(stream);
    return whole ? PHORL_SEAL_WHOLE : present ? PHORL_SEAL_BROKEN : PHORL_SEAL_ABSENT;
}
