/* The products, a block of registers at a time. */
#include "kernels/product.h"

/* The sums take 12 of AVX2's 16 registers, or 24 of AVX-512's 32. */
enum { ROWS = 6, VECTORS = PHORL_VECTOR_BYTES / 16, SPAN = VECTORS * WIDTH };

#define FOR_BLOCK(r, v, rows, vectors)                                                             \
    FOR_UNROLLED (r, rows)                                                                         \
        FOR_UNROLLED (v, vectors)

/* sums[r][v] += sum over k of matrix[r * row_step + k * depth_step] * vector v of input row k */
INLINE void accumulate(int rows, int vectors, wide sums[ROWS][VECTORS], const real *matrix,
                       ptrdiff_t row_step, ptrdiff_t depth_step, const real *input,
                       ptrdiff_t input_step, int depth)
{
    for (int k = 0; k < depth; k++, matrix += depth_step, input += input_step)
        FOR_BLOCK (r, v, rows, vectors)
            sums[r][v] =
                multiply_add(splat(matrix[r * row_step]), load(input + v * WIDTH), sums[r][v]);
}

/* How many rows the next block takes. Two blocks of four beat six and two, since few sums cannot
 * hide the latency of a multiply-add. */
static int block_rows(int left)
{
    if (left <= ROWS)
        return left;
    return left < ROWS + 4 ? (left + 1) / 2 : ROWS;
}

/* Calls function(rows, ...) with `rows` as a constant. */
#define WITH_CONSTANT_ROWS(rows, function, ...)                                                    \
    switch (rows) {                                                                                \
    case 1: function(1, __VA_ARGS__); break;                                                       \
    case 2: function(2, __VA_ARGS__); break;                                                       \
    case 3: function(3, __VA_ARGS__); break;                                                       \
    case 4: function(4, __VA_ARGS__); break;                                                       \
    case 5: function(5, __VA_ARGS__); break;                                                       \
    default: function(ROWS, __VA_ARGS__);                                                          \
    }

INLINE void multiply_rows(int rows, const product *p, int row)
{
    ptrdiff_t row_step = p->transposed ? 1 : p->depth, depth_step = p->transposed ? p->rows : 1;
    for (int lane = 0; lane < PHORL_TILE; lane += SPAN) {
        wide sums[ROWS][VECTORS];
        FOR_BLOCK (r, v, rows, VECTORS)
            sums[r][v] = splat(p->bias ? p->bias[row + r] : 0);
        accumulate(rows, VECTORS, sums, p->matrix + row * row_step, row_step, depth_step,
                   p->input + lane, PHORL_TILE, p->depth);
        FOR_BLOCK (r, v, rows, VECTORS) {
            ptrdiff_t at = (ptrdiff_t)(row + r) * PHORL_TILE + lane + v * WIDTH;
            store(p->output + at, p->scale ? sums[r][v] * load(p->scale + at) : sums[r][v]);
        }
    }
}

void multiply(const product *p)
{
    const product own = *p; /* a copy can stay in registers across stores */
    for (int row = 0; row < own.rows; row += block_rows(own.rows - row))
        WITH_CONSTANT_ROWS(block_rows(own.rows - row), multiply_rows, &own, row)
}

/* panel [PHORL_TILE][SPAN] from `count` rows of a tile. The last vector's spare columns are 0. */
static void transpose_rows(const real *tile, int count, real *panel)
{
    for (int row = 0; row < count; row += WIDTH)
        for (int lane = 0; lane < PHORL_TILE; lane += WIDTH) {
            wide square[WIDTH];
            FOR_UNROLLED (i, WIDTH)
                square[i] = row + i < count ? load(tile + (row + i) * PHORL_TILE + lane) : splat(0);
            transpose(square);
            FOR_UNROLLED (i, WIDTH)
                store(panel + (lane + i) * SPAN + row, square[i]);
        }
}

/* Adds the first `count` elements, or all if there are fewer. */
INLINE void add_first(real *to, wide value, int count)
{
    if (count >= WIDTH) {
        add_to(to, value);
        return;
    }
    real values[WIDTH];
    store(values, value);
    for (int i = 0; i < count; i++)
        to[i] += values[i];
}

INLINE void add_block(int rows, int vectors, const real *left, const real *panel, real *matrix,
                      ptrdiff_t row_step, int count)
{
    wide sums[ROWS][VECTORS] = {0};
    accumulate(rows, vectors, sums, left, PHORL_TILE, 1, panel, SPAN, PHORL_TILE);
    FOR_BLOCK (r, v, rows, vectors)
        add_first(matrix + r * row_step + v * WIDTH, sums[r][v],
                  v < vectors - 1 ? WIDTH : count - v * WIDTH);
}

/* `count` columns of the matrix, which fill `vectors` vectors. */
INLINE void add_panel(int vectors, int rows, const real *left, const real *panel, real *matrix,
                      ptrdiff_t row_step, int count)
{
    for (int row = 0; row < rows; row += block_rows(rows - row))
        WITH_CONSTANT_ROWS(block_rows(rows - row), add_block, vectors, left + row * PHORL_TILE,
                           panel, matrix + row * row_step, row_step, count)
}

/* The sum runs over the lanes, so `right` is transposed first: then a vector holds neighbouring
 * columns of the matrix, and nothing is summed across one. */
void add_outer_products(int rows, int columns, const real *left, const real *right, real *matrix)
{
    _Alignas(64) real panel[PHORL_TILE * SPAN];
    for (int column = 0; column < columns; column += SPAN) {
        int count = columns - column < SPAN ? columns - column : SPAN;
        transpose_rows(right + column * PHORL_TILE, count, panel);
        /* Unrolled, this calls add_panel with a constant. */
        UNROLLED
        for (int vectors = 1; vectors <= VECTORS; vectors++)
            if (vectors == (count + WIDTH - 1) / WIDTH)
                add_panel(vectors, rows, left, panel, matrix + column, columns, count);
    }
}
