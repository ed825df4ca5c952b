/* The products, a block of registers at a time. */
#include "kernels/product.h"

/* The sums take 12 of AVX2's 16 registers, or 24 of AVX-512's 32. */
enum { ROWS = 6, VECTORS = PHORL_VECTOR_BYTES / 16, SPAN = VECTORS * WIDTH };

/* sums[r][v] += sum over k of matrix[r * row_step + k * depth_step] * vector v of input row k */
INLINE void accumulate(int rows, int vectors, wide sums[ROWS][VECTORS], const real *matrix,
                       ptrdiff_t row_step, ptrdiff_t depth_step, const real *input,
                       ptrdiff_t input_step, int depth)
{
    for (int k = 0; k < depth; k++, matrix += depth_step, input += input_step) {
        UNROLLED
        for (int r = 0; r < rows; r++) {
            wide weight = splat(matrix[r * row_step]);
            UNROLLED
            for (int v = 0; v < vectors; v++)
                sums[r][v] = multiply_add(weight, load(input + v * WIDTH), sums[r][v]);
        }
    }
}

/* How many rows the next block takes. Two blocks of four beat six and two, since few sums cannot
 * hide the latency of a multiply-add. */
static int block_rows(int left)
{
    if (left <= ROWS)
        return left;
    return left < ROWS + 4 ? (left + 1) / 2 : ROWS;
}

#define WITH_CONSTANT_ROWS(rows, function, ...)                                                    \
    switch (rows) {                                                                                \
    case 1:                                                                                        \
        function(1, __VA_ARGS__);                                                                  \
        break;                                                                                     \
    case 2:                                                                                        \
        function(2, __VA_ARGS__);                                                                  \
        break;                                                                                     \
    case 3:                                                                                        \
        function(3, __VA_ARGS__);                                                                  \
        break;                                                                                     \
    case 4:                                                                                        \
        function(4, __VA_ARGS__);                                                                  \
        break;                                                                                     \
    case 5:                                                                                        \
        function(5, __VA_ARGS__);                                                                  \
        break;                                                                                     \
    default:                                                                                       \
        function(ROWS, __VA_ARGS__);                                                               \
    }

INLINE void finish_block(int rows, const product *p, finish how, wide sums[ROWS][VECTORS],
                         ptrdiff_t at)
{
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (int v = 0; v < VECTORS; v++)
            finish_vector(p, how, sums[r][v], at + r * PHORL_TILE + v * WIDTH);
    }
}

INLINE void multiply_rows(int rows, const product *p, int row)
{
    for (int lane = 0; lane < PHORL_TILE; lane += SPAN) {
        wide sums[ROWS][VECTORS];
        UNROLLED
        for (int i = 0; i < rows * VECTORS; i++)
            sums[i / VECTORS][i % VECTORS] = splat(p->bias ? p->bias[row + i / VECTORS] : 0);
        accumulate(rows, VECTORS, sums, p->matrix + row * p->row_step, p->row_step, p->depth_step,
                   p->input + lane, PHORL_TILE, p->depth);
        ptrdiff_t at = row * PHORL_TILE + lane;
        switch (p->finish) {
        case FINISH_SILU:
            finish_block(rows, p, FINISH_SILU, sums, at);
            break;
        case FINISH_TANH:
            finish_block(rows, p, FINISH_TANH, sums, at);
            break;
        case FINISH_RELU:
            finish_block(rows, p, FINISH_RELU, sums, at);
            break;
        case FINISH_PLAIN:
            finish_block(rows, p, FINISH_PLAIN, sums, at);
            break;
        case FINISH_SCALED:
            finish_block(rows, p, FINISH_SCALED, sums, at);
            break;
        }
    }
}

void multiply(const product *shared)
{
    const product p = *shared;
    for (int row = 0, rows = 0; row < p.rows; row += rows) {
        rows = block_rows(p.rows - row);
        WITH_CONSTANT_ROWS(rows, multiply_rows, &p, row)
    }
}

/* panel [PHORL_TILE][SPAN] from `count` rows of a tile. The last vector's spare columns are 0. */
static void transpose_rows(const real *tile, int count, real *panel)
{
    for (int row = 0; row < count; row += WIDTH)
        for (int lane = 0; lane < PHORL_TILE; lane += WIDTH) {
            wide square[WIDTH];
            UNROLLED
            for (int i = 0; i < WIDTH; i++)
                square[i] = row + i < count ? load(tile + (row + i) * PHORL_TILE + lane) : splat(0);
            transpose(square);
            UNROLLED
            for (int i = 0; i < WIDTH; i++)
                store(panel + (lane + i) * SPAN + row, square[i]);
        }
}

INLINE void add_first(real *to, wide value, int count)
{
    if (count >= WIDTH) {
        store(to, load(to) + value);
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
    UNROLLED
    for (int i = 0; i < rows * vectors; i++) {
        int r = i / vectors, v = i % vectors;
        add_first(matrix + r * row_step + v * WIDTH, sums[r][v],
                  v < vectors - 1 ? WIDTH : count - v * WIDTH);
    }
}

INLINE void add_panel(int vectors, int total_rows, const real *left, const real *panel,
                      real *matrix, ptrdiff_t row_step, int count)
{
    for (int row = 0, rows = 0; row < total_rows; row += rows) {
        rows = block_rows(total_rows - row);
        WITH_CONSTANT_ROWS(rows, add_block, vectors, left + row * PHORL_TILE, panel,
                           matrix + row * row_step, row_step, count)
    }
}

/* The sum runs over the lanes, so `right` is transposed first: then a vector holds neighbouring
 * columns of the matrix, and nothing is summed across one. */
void add_outer_products(int rows, int columns, const real *left, const real *right, real *matrix)
{
    _Alignas(64) real panel[PHORL_TILE * SPAN];
    for (int column = 0; column < columns; column += SPAN) {
        int count = columns - column < SPAN ? columns - column : SPAN;
        transpose_rows(right + column * PHORL_TILE, count, panel);
        UNROLLED
        for (int vectors = 1; vectors <= VECTORS; vectors++)
            if (vectors == (count + WIDTH - 1) / WIDTH)
                add_panel(vectors, rows, left, panel, matrix + column, columns, count);
    }
}
