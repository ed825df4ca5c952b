/* Large arrays. HDF5 works on one thread and copies what it is given, so it gets finished chunks.
 */
#include "data/store.h"

#include "base/parallel.h"

#include <endian.h>
#include <fcntl.h>
#include <string.h>

enum { CHUNKS_AT_ONCE = 8 };

/* With no more rows than this, a lane's sums fit in 32 bits. */
enum { LANES = 16, MOST_ROWS = 256 };

typedef struct filling {
    const phorl_array *array;
    phorl_chunk_filler *fill;
    const void *context;
    size_t count, made;                /* chunks in all, and so far */
    char *buffers[2 * CHUNKS_AT_ONCE]; /* one half is written while the other is filled */
    size_t written;
    bool failed;
} filling;

/* Modulo 65535, with 0 kept for a sum of nothing but zeros. */
static uint32_t fold(uint64_t sum)
{
    return sum ? (uint32_t)((sum - 1) % 65535 + 1) : 0;
}

/* Adds words to the sums. Each lane sums every sixteenth word, which makes a vector loop; a word
 * then counts for as many as there are from it to the end. */
static void add_words(const char *bytes, size_t rows, uint64_t *sum, uint64_t *sum_of_sums)
{
    uint32_t sums[LANES] = {0}, sums_of_sums[LANES] = {0};
    for (size_t row = 0; row < rows; row++) {
        uint16_t words[LANES];
        memcpy(words, bytes + row * sizeof words, sizeof words);
#pragma omp simd
        for (int lane = 0; lane < LANES; lane++) {
            sums[lane] += le16toh(words[lane]);
            sums_of_sums[lane] += sums[lane];
        }
    }
    *sum_of_sums += *sum * rows * LANES;
    for (int lane = 0; lane < LANES; lane++) {
        *sum += sums[lane];
        *sum_of_sums +=
            (uint64_t)sums_of_sums[lane] * LANES - (uint64_t)sums[lane] * (uint64_t)lane;
    }
}

/* What HDF5's Fletcher-32 filter appends. An odd number of bytes must be followed by a zero. Its
 * words are big-endian, which modulo 65535 is the same as 256 times the little-endian ones. */
static void append_checksum(char *chunk, size_t size)
{
    const size_t row_size = LANES * sizeof(uint16_t);
    uint64_t sum = 0, sum_of_sums = 0;
    size_t at = 0;
    for (size_t rows; (rows = PHORL_MIN((size - at) / row_size, MOST_ROWS)); at += rows * row_size)
        add_words(chunk + at, rows, &sum, &sum_of_sums);
    for (; at < size; at += 2) {
        sum += (unsigned char)chunk[at] | (unsigned)(unsigned char)chunk[at + 1] << 8;
        sum_of_sums += sum;
    }
    uint32_t checksum = htole32(fold(256 * sum_of_sums) << 16 | fold(256 * sum));
    memcpy(chunk + size, &checksum, sizeof checksum);
}

static char *buffer_of(const filling *job, size_t chunk)
{
    return job->buffers[chunk % PHORL_COUNT(job->buffers)];
}

static void make_chunk(const filling *job, size_t chunk)
{
    const phorl_array *array = job->array;
    char *buffer = buffer_of(job, chunk);
    size_t first = chunk * array->block_rows,
           rows = PHORL_MIN(array->block_rows, array->rows - first);
    size_t filled = array->chunk_size / array->block_rows * rows;
    job->fill(job->context, first, rows, buffer);
    memset(buffer + filled, 0, array->chunk_size + 1 - filled);
    append_checksum(buffer, array->chunk_size);
}

/* The disk starts at once, which shortens the wait when the file is closed. */
static void write_chunks(filling *job)
{
    const phorl_array *array = job->array;
    for (; job->written < job->made && !job->failed; job->written++)
        job->failed =
            H5Dwrite_chunk(array->id, H5P_DEFAULT, 0,
                           (hsize_t[]){job->written * array->block_rows, 0},
                           array->chunk_size + sizeof(uint32_t), buffer_of(job, job->written)) < 0;
    sync_file_range(fileno(array->store->draft.stream), 0, 0, SYNC_FILE_RANGE_WRITE);
}

static void run_task(void *context, size_t task, int worker)
{
    (void)worker;
    filling *job = context;
    if (task == 0)
        PHORL_QUIETLY(write_chunks(job));
    else
        make_chunk(job, job->made + task - 1);
}

phorl_status phorl_array_fill(const phorl_array *array, phorl_chunk_filler *fill,
                              const void *context, int threads, phorl_error *error)
{
    phorl_arena arena = {0};
    filling job = {array, fill, context,
                   .count = array->rows ? (array->rows - 1) / array->block_rows + 1 : 0};
    for (size_t i = 0; i < PHORL_MIN(job.count, PHORL_COUNT(job.buffers)); i++)
        job.buffers[i] = PHORL_NEW(&arena, char, array->chunk_size + sizeof(uint32_t));
    phorl_status status = arena.failed ? PHORL_OUT_OF_MEMORY(error) : PHORL_OK;
    while (status == PHORL_OK && job.written < job.count) {
        size_t more = PHORL_MIN(job.count - job.made, CHUNKS_AT_ONCE);
        phorl_parallel_for(phorl_worker_count(threads, more), more + 1, run_task, &job);
        job.made += more;
        status = job.failed ? phorl_store_fault(array->store, array->name, error) : PHORL_OK;
    }
    phorl_arena_free(&arena);
    return status;
}
