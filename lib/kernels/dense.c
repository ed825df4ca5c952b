#include "kernels/dense.h"

#include "kernels/functions.h"
#include "kernels/product.h"

enum { NARROW_ROWS = 8 }; /* enough sums at a time to hide the latency of a multiply-add */

static void affine(const phorl_layer *layer, const real *input, real *output)
{
    multiply(&(product){.rows = layer->outputs,
                        .depth = layer->inputs,
                        .matrix = layer->matrix,
                        .bias = layer->bias,
                        .input = input,
                        .output = output});
}

INLINE void narrow_rows(int rows, int first, const phorl_layer *layer, const real *input,
                        ptrdiff_t input_step, real *output, ptrdiff_t output_step)
{
    const real *matrix = layer->matrix + (ptrdiff_t)first * layer->inputs;
    wide sums[NARROW_ROWS];
    FOR_UNROLLED (r, rows)
        sums[r] = splat(layer->bias[first + r]);
    for (int k = 0; k < layer->inputs; k++, input += input_step)
        FOR_UNROLLED (r, rows)
            sums[r] =
                multiply_add(splat(matrix[(ptrdiff_t)r * layer->inputs + k]), load(input), sums[r]);
    FOR_UNROLLED (r, rows)
        store(output + (first + r) * output_step, sums[r]);
}

static void affine_narrow(const phorl_layer *layer, const real *input, int input_step, real *output,
                          int output_step)
{
    int row = 0;
    for (; row + NARROW_ROWS <= layer->outputs; row += NARROW_ROWS)
        narrow_rows(NARROW_ROWS, row, layer, input, input_step, output, output_step);
    for (; row + 2 <= layer->outputs; row += 2)
        narrow_rows(2, row, layer, input, input_step, output, output_step);
    if (row < layer->outputs)
        narrow_rows(1, row, layer, input, input_step, output, output_step);
}

INLINE void activate_as(phorl_activation activation, int rows, real *values, real *slopes)
{
    for (int at = 0; at < rows * PHORL_TILE; at += GROUP_LANES) {
        sloped y;
        activate_group(activation, values + at, &y);
        store_group(values + at, y.value);
        if (slopes)
            store_group(slopes + at, y.slope);
    }
}

/* A pass of its own is faster than the end of the product, whose sums leave it no registers. */
static void activate(phorl_activation activation, int rows, real *values, real *slopes)
{
    if (activation == PHORL_SILU)
        activate_as(PHORL_SILU, rows, values, slopes);
    else if (activation == PHORL_TANH)
        activate_as(PHORL_TANH, rows, values, slopes);
    else
        activate_as(PHORL_RELU, rows, values, slopes);
}

static void backward(const phorl_layer *layer, const real *adjoint, const real *slopes,
                     real *input_adjoint)
{
    multiply(&(product){.rows = layer->inputs,
                        .depth = layer->outputs,
                        .transposed = true,
                        .matrix = layer->matrix,
                        .input = adjoint,
                        .scale = slopes,
                        .output = input_adjoint});
}

static void gradient(const phorl_layer *layer, const real *input, const real *adjoint, real *matrix,
                     real *bias)
{
    add_outer_products(layer->outputs, layer->inputs, adjoint, input, matrix);
    for (int row = 0; bias && row < layer->outputs; row++, adjoint += PHORL_TILE) {
        wide sum = load(adjoint);
        for (int lane = WIDTH; lane < PHORL_TILE; lane += WIDTH)
            sum += load(adjoint + lane);
        bias[row] += total(sum);
    }
}

/* Where a pair's own channel and those of its directions start, with tiles of `size` values. */
typedef struct pair_places {
    size_t own, first, second;
} pair_places;

static pair_places places_of(const phorl_channels *channels, int pair, size_t size)
{
    return (pair_places){(1 + channels->directions + pair) * size,
                         (1 + channels->pairs[pair].first) * size,
                         (1 + channels->pairs[pair].second) * size};
}

/* With a = f(z):  a_i = f' z_i;  a_ij = f' z_ij + f'' z_i z_j */
static void activate_channels(phorl_activation activation, const phorl_channels *channels, int rows,
                              const real *sums, real *values)
{
    size_t size = (size_t)rows * PHORL_TILE, end = phorl_channel_count(channels) * size;
    for (size_t group = 0; group < size; group += GROUP_LANES) {
        sloped f;
        activate_group(activation, sums + group, &f);
        FOR_GROUP (i) {
            const real *z = sums + group + i * WIDTH;
            real *a = values + group + i * WIDTH;
            store(a, f.value[i]);
            for (size_t c = size; c < end; c += size)
                store(a + c, f.slope[i] * load(z + c));
            for (int pair = 0; pair < channels->pair_count; pair++) {
                pair_places p = places_of(channels, pair, size);
                add_to(a + p.own, f.second[i] * load(z + p.first) * load(z + p.second));
            }
        }
    }
}

/* One vector of each channel. Every term above is differentiated by each z in it. */
INLINE void backward_vector(const phorl_channels *channels, size_t size, const sloped *f, int i,
                            const real *z, real *adjoint)
{
    wide to_value = f->slope[i] * load(adjoint);
    for (size_t c = size; c <= channels->directions * size; c += size) {
        to_value += f->second[i] * load(z + c) * load(adjoint + c);
        store(adjoint + c, f->slope[i] * load(adjoint + c));
    }
    for (int pair = 0; pair < channels->pair_count; pair++) {
        pair_places p = places_of(channels, pair, size);
        wide own = load(adjoint + p.own), first = load(z + p.first), second = load(z + p.second);
        to_value += own * (f->second[i] * load(z + p.own) + f->third[i] * first * second);
        add_to(adjoint + p.first, own * f->second[i] * second);
        add_to(adjoint + p.second, own * f->second[i] * first);
        store(adjoint + p.own, own * f->slope[i]);
    }
    store(adjoint, to_value);
}

static void backward_channels(phorl_activation activation, const phorl_channels *channels, int rows,
                              const real *sums, real *adjoint)
{
    size_t size = (size_t)rows * PHORL_TILE;
    for (size_t group = 0; group < size; group += GROUP_LANES) {
        sloped f;
        activate_group(activation, sums + group, &f);
        FOR_GROUP (i)
            backward_vector(channels, size, &f, i, sums + group + i * WIDTH,
                            adjoint + group + i * WIDTH);
    }
}

/* One weight's row: its input times its output's adjoint, summed over the channels. */
INLINE void jacobian_row(const phorl_layer *layer, int channels, const real *input,
                         const real *adjoint, real *row)
{
    for (int lane = 0; lane < PHORL_TILE; lane += GROUP_LANES) {
        wide sums[GROUP] = {0}, x[GROUP], y[GROUP];
        for (size_t c = 0; c < (size_t)channels; c++) {
            load_group(input + c * layer->inputs * PHORL_TILE + lane, x);
            load_group(adjoint + c * layer->outputs * PHORL_TILE + lane, y);
            FOR_GROUP (i)
                sums[i] = multiply_add(x[i], y[i], sums[i]);
        }
        store_group(row + lane, sums);
    }
}

static void jacobian(const phorl_layer *layer, int channels, const real *input, const real *adjoint,
                     real *rows, size_t stride)
{
    size_t inputs = layer->inputs, biases = inputs * layer->outputs;
    for (int o = 0; o < layer->outputs; o++, adjoint += PHORL_TILE) {
        for (size_t i = 0; i < inputs; i++)
            jacobian_row(layer, channels, input + i * PHORL_TILE, adjoint,
                         rows + (o * inputs + i) * stride);
        memcpy(rows + (biases + o) * stride, adjoint, PHORL_TILE * sizeof(real));
    }
}

const phorl_dense_kernels IN_SET(REAL(phorl_dense)) = {
    .affine = affine,
    .width = WIDTH,
    .affine_narrow = affine_narrow,
    .activate = activate,
    .backward = backward,
    .gradient = gradient,
    .activate_channels = activate_channels,
    .backward_channels = backward_channels,
    .jacobian = jacobian,
};
