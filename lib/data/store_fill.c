/* Large arrays. HDF5 works on one thread and copies what it is given, so it gets finished chunks.
 */
#include "data/store.h"

#include "base/parallel.h"

#include <endian.h>
#include <fcntl.h>
#include <string.h>

enum { CHUNKS_AT_ONCE = 16 };

typedef struct filling {
    const phorl_array *array;
    phorl_chunk_filler *fill;
    const void *context;
    size_t first_row; /* of the chunks in hand */
    char *chunks[CHUNKS_AT_ONCE];
} filling;

/* Modulo 65535, with 0 kept for a sum of nothing but zeros. */
static uint32_t fold(uint64_t sum)
{
    return sum ? (uint32_t)((sum - 1) % 65535 + 1) : 0;
}

/* What HDF5's Fletcher-32 filter appends. An odd number of bytes must be followed by a zero. */
static void append_checksum(char *chunk, size_t size)
{
    uint64_t sum = 0, sum_of_sums = 0;
    for (size_t at = 0; at < size; at += 2) {
        uint16_t word = 0;
        memcpy(&word, chunk + at, sizeof word);
        sum += be16toh(word);
        sum_of_sums += sum;
    }
    uint32_t checksum = htole32(fold(sum_of_sums) << 16 | fold(sum));
    memcpy(chunk + size, &checksum, sizeof checksum);
}

static void make_chunk(void *context, size_t index, int worker)
{
    (void)worker;
    const filling *job = context;
    const phorl_array *array = job->array;
    size_t first = job->first_row + index * array->block_rows;
    size_t rows = PHORL_MIN(array->block_rows, array->rows - first);
    size_t filled = array->chunk_size / array->block_rows * rows;
    job->fill(job->context, first, rows, job->chunks[index]);
    memset(job->chunks[index] + filled, 0, array->chunk_size + 1 - filled);
    append_checksum(job->chunks[index], array->chunk_size);
}

static phorl_status write_chunks(filling *job, int threads, phorl_error *error)
{
    const phorl_array *array = job->array;
    size_t left = (array->rows - job->first_row - 1) / array->block_rows + 1;
    size_t count = PHORL_MIN(left, CHUNKS_AT_ONCE);
    phorl_parallel_for(phorl_worker_count(threads, count), count, make_chunk, job);
    for (size_t i = 0; i < count; i++, job->first_row += array->block_rows)
        if (H5Dwrite_chunk(array->id, H5P_DEFAULT, 0, (hsize_t[]){job->first_row, 0},
                           array->chunk_size + sizeof(uint32_t), job->chunks[i]) < 0)
            return phorl_store_fault(array->store, array->name, error);
    /* The disk starts now, which shortens the wait when the file is closed. */
    sync_file_range(fileno(array->store->draft.stream), 0, 0, SYNC_FILE_RANGE_WRITE);
    return PHORL_OK;
}

phorl_status phorl_array_fill(const phorl_array *array, phorl_chunk_filler *fill,
                              const void *context, int threads, phorl_error *error)
{
    phorl_arena arena = {0};
    filling job = {.array = array, .fill = fill, .context = context};
    for (int i = 0; i < CHUNKS_AT_ONCE; i++)
        job.chunks[i] = PHORL_NEW(&arena, char, array->chunk_size + sizeof(uint32_t));
    phorl_status status = arena.failed ? PHORL_OUT_OF_MEMORY(error) : PHORL_OK;
    while (status == PHORL_OK && job.first_row < array->rows)
        status = write_chunks(&job, threads, error);
    phorl_arena_free(&arena);
    return status;
}
