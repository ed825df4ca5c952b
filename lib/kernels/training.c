#include "kernels/training.h"

#include "kernels/functions.h"

static void gather(const float *table, int width, const uint32_t *rows, float *tile)
{
    for (int lane = 0; lane < PHORL_TILE; lane += WIDTH)
        for (int column = 0; column < width; column += WIDTH) {
            wide square[WIDTH];
            UNROLLED
            for (int i = 0; i < WIDTH; i++)
                square[i] = load(table + (size_t)rows[lane + i] * width + column);
            transpose(square);
            UNROLLED
            for (int i = 0; i < WIDTH; i++)
                if (column + i < width)
                    store(tile + (column + i) * PHORL_TILE + lane, square[i]);
        }
}

/* One target's log-variances, and the slopes of the two soft bounds. */
typedef struct bounded {
    wide log_variance[TILE_VECTORS], upper_slope[TILE_VECTORS], lower_slope[TILE_VECTORS];
} bounded;

/* A loop for each bound keeps the chains of dependent instructions short enough to overlap. */
INLINE void bound(const float *raw, float upper, float lower, bounded *result)
{
    for (int v = 0; v < TILE_VECTORS; v++) {
        sloped gap = softplus(upper - load(raw + v * WIDTH));
        result->log_variance[v] = upper - gap.value;
        result->upper_slope[v] = gap.slope;
    }
    for (int v = 0; v < TILE_VECTORS; v++) {
        sloped gap = softplus(result->log_variance[v] - lower);
        result->log_variance[v] = lower + gap.value;
        result->lower_slope[v] = gap.slope;
    }
}

static void gaussian_variance(int targets, const float *bounds, const float *output,
                              float *variance)
{
    for (int t = 0; t < targets; t++) {
        bounded b;
        bound(output + (targets + t) * PHORL_TILE, bounds[t], bounds[targets + t], &b);
        for (int v = 0; v < TILE_VECTORS; v++)
            store(variance + t * PHORL_TILE + v * WIDTH, exponential(b.log_variance[v]));
    }
}

static double gaussian_loss(int targets, const float *bounds, const float *output,
                            const float *target, int lanes, float *output_adjoint,
                            float *bounds_gradient)
{
    double loss = 0;
    for (int t = 0; t < targets; t++) {
        bounded b;
        bound(output + (targets + t) * PHORL_TILE, bounds[t], bounds[targets + t], &b);
        wide sum = {0}, to_upper = {0}, to_lower = {0};
        for (int v = 0, at = t * PHORL_TILE; v < TILE_VECTORS; v++, at += WIDTH) {
            wide_mask used = first_elements(lanes - v * WIDTH);
            wide error = load(output + at) - load(target + at);
            wide pull = error * exponential(-b.log_variance[v]), misfit = pull * error;
            wide to_log_variance = 0.5F * (1 - misfit);
            wide to_capped = to_log_variance * b.lower_slope[v];
            wide to_raw = to_capped * b.upper_slope[v];
            store(output_adjoint + at, only(used, pull));
            store(output_adjoint + targets * PHORL_TILE + at, only(used, to_raw));
            sum += only(used, b.log_variance[v] + misfit);
            to_upper += only(used, to_capped - to_raw);
            to_lower += only(used, to_log_variance - to_capped);
        }
        loss += 0.5 * total(sum);
        bounds_gradient[t] += total(to_upper);
        bounds_gradient[targets + t] += total(to_lower);
    }
    return loss;
}

/* In double, where no float's square overflows. */
static double sum_of_squares(const float *values, size_t count)
{
    enum { SUMS = 2 * WIDTH };
    double sums[SUMS] = {0}, sum = 0;
    size_t whole = count - count % SUMS;
    for (size_t at = 0; at < whole; at += SUMS)
        for (int i = 0; i < SUMS; i++)
            sums[i] += (double)values[at + i] * values[at + i];
    for (size_t at = whole; at < count; at++)
        sum += (double)values[at] * values[at];
    for (int i = 0; i < SUMS; i++)
        sum += sums[i];
    return sum;
}

INLINE wide load_first(const float *from, size_t count)
{
    wide value = {0};
    memcpy(&value, from, count * sizeof(float));
    return value;
}

INLINE void store_first(float *to, wide value, size_t count)
{
    memcpy(to, &value, count * sizeof(float));
}

INLINE void adam_vector(const phorl_adam_update *u, size_t at, size_t count)
{
    wide gradient = u->gradient_scale * load_first(u->gradient + at, count);
    wide mean = load_first(u->mean + at, count), square = load_first(u->square + at, count);
    wide weight = load_first(u->weights + at, count);
    mean = multiply_add(splat(u->mean_uptake), gradient - mean, mean);
    square = multiply_add(splat(u->square_uptake), gradient * gradient - square, square);
    wide move = u->step_size * mean / (square_root(square) + u->epsilon);
    if (u->decay)
        move = multiply_add(u->decay_rate * load_first(u->decay + at, count), weight, move);
    store_first(u->weights + at, weight - move, count);
    store_first(u->mean + at, mean, count);
    store_first(u->square + at, square, count);
    store_first(u->gradient + at, splat(0), count);
}

static void adam(const phorl_adam_update *update, size_t count)
{
    const phorl_adam_update own =
        *update; /* no store can change a copy, so it stays in registers */
    size_t whole = count - count % WIDTH;
    for (size_t at = 0; at < whole; at += WIDTH)
        adam_vector(&own, at, WIDTH);
    adam_vector(&own, whole, count % WIDTH);
}

const phorl_training_kernels IN_SET(phorl_training) = {
    .gather = gather,
    .gaussian_variance = gaussian_variance,
    .gaussian_loss = gaussian_loss,
    .sum_of_squares = sum_of_squares,
    .adam = adam,
};
