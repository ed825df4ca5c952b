/* Decimal digits, eight at a time in one word. */
#ifndef PHORL_DATA_DIGITS_H
#define PHORL_DATA_DIGITS_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define PHORL_EACH_BYTE UINT64_C(0x0101010101010101)

/* The first byte is the lowest. */
static inline uint64_t phorl_bytes_load(const char *text)
{
    uint64_t word = 0;
    memcpy(&word, text, sizeof word);
    return le64toh(word);
}

/* Each digit becomes its value. */
static inline uint64_t phorl_digits_load(const char *text)
{
    return phorl_bytes_load(text) ^ ('0' * PHORL_EACH_BYTE);
}

/* The digits before anything else. */
static inline size_t phorl_digits_count(uint64_t word)
{
    uint64_t over_nine = (word | (word + (0x80 - 10) * PHORL_EACH_BYTE)) & (0x80 * PHORL_EACH_BYTE);
    return over_nine ? (size_t)__builtin_ctzll(over_nine) / 8 : 8;
}

/* Drops what follows the digits, then joins neighbours into twos, fours and an eight. */
static inline uint32_t phorl_digits_value(uint64_t word, size_t count)
{
    word = word << (32 - 4 * count) << (32 - 4 * count);
    word = (word * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ff;
    word = (word * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffff;
    return (uint32_t)(word * (1 + (UINT64_C(10000) << 32)) >> 32);
}

static inline uint32_t phorl_digits_scale(size_t count)
{
    static const uint32_t scales[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
    return scales[count];
}

#endif
