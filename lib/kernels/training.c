#include "kernels/training.h"

#include "kernels/functions.h"

static void gather(const float *table, int width, const uint32_t *rows, float *tile)
{
    for (int lane = 0; lane < PHORL_TILE; lane += WIDTH)
        for (int column = 0; column < width; column += WIDTH) {
            wide square[WIDTH];
            FOR_UNROLLED (i, WIDTH)
                square[i] = load(table + (size_t)rows[lane + i] * width + column);
            transpose(square);
            FOR_UNROLLED (i, WIDTH)
                if (column + i < width)
                    store(tile + (column + i) * PHORL_TILE + lane, square[i]);
        }
}

/* Turns raw log-variances into bounded ones, by way of their soft distances below the upper bound
 * and above the lower. */
INLINE void bound(wide x[GROUP], float upper, float lower, sloped *below, sloped *above)
{
    FOR_GROUP (i)
        x[i] = upper - x[i];
    softplus(x, below);
    FOR_GROUP (i)
        x[i] = upper - below->value[i] - lower;
    softplus(x, above);
    FOR_GROUP (i)
        x[i] = lower + above->value[i];
}

static void gaussian_variance(int targets, const float *bounds, const float *output,
                              float *variance)
{
    for (int at = 0; at < targets * PHORL_TILE; at += GROUP_LANES) {
        wide x[GROUP];
        sloped below, above;
        load_group(output + targets * PHORL_TILE + at, x);
        bound(x, bounds[at / PHORL_TILE], bounds[targets + at / PHORL_TILE], &below, &above);
        exponentiate(x);
        store_group(variance + at, x);
    }
}

/* One target's arrays of lanes, and its sums over them. */
typedef struct head {
    float upper, lower;
    const float *mean, *raw, *target;
    wide twice_loss, to_upper, to_lower;
} head;

INLINE void score_group(head *h, int first, int lanes, float *mean_adjoint, float *raw_adjoint)
{
    wide log_variance[GROUP], precision[GROUP];
    sloped below, above;
    load_group(h->raw + first, log_variance);
    bound(log_variance, h->upper, h->lower, &below, &above);
    FOR_GROUP (i)
        precision[i] = -log_variance[i];
    exponentiate(precision);
    FOR_GROUP (i) {
        int lane = first + i * WIDTH;
        wide_mask used = first_elements(lanes - lane);
        wide error = load(h->mean + lane) - load(h->target + lane);
        wide to_mean = error * precision[i], misfit = to_mean * error;
        wide to_log_variance = 0.5F * (1 - misfit);
        wide to_capped = to_log_variance * above.slope[i], to_raw = to_capped * below.slope[i];
        store(mean_adjoint + lane, only(used, to_mean));
        store(raw_adjoint + lane, only(used, to_raw));
        h->twice_loss += only(used, log_variance[i] + misfit);
        h->to_upper += only(used, to_capped - to_raw);
        h->to_lower += only(used, to_log_variance - to_capped);
    }
}

static double gaussian_loss(int targets, const float *bounds, const float *output,
                            const float *target, int lanes, float *output_adjoint,
                            float *bounds_gradient)
{
    double loss = 0;
    for (int t = 0; t < targets; t++) {
        int mean = t * PHORL_TILE, raw = (targets + t) * PHORL_TILE;
        head h = {.upper = bounds[t],
                  .lower = bounds[targets + t],
                  .mean = output + mean,
                  .raw = output + raw,
                  .target = target + mean};
        for (int first = 0; first < PHORL_TILE; first += GROUP_LANES)
            score_group(&h, first, lanes, output_adjoint + mean, output_adjoint + raw);
        loss += 0.5 * total(h.twice_loss);
        bounds_gradient[t] += total(h.to_upper);
        bounds_gradient[targets + t] += total(h.to_lower);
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

INLINE void adam_vector(const phorl_adam_update *u, float *weights, size_t at, size_t count)
{
    wide gradient = u->gradient_scale * load_first(u->gradient + at, count);
    wide mean = load_first(u->mean + at, count), square = load_first(u->square + at, count);
    wide weight = load_first(weights + at, count);
    mean = multiply_add(splat(u->mean_uptake), gradient - mean, mean);
    square = multiply_add(splat(u->square_uptake), gradient * gradient - square, square);
    wide move = u->step_size * mean / (square_root(square) + u->epsilon);
    if (u->decay)
        move = multiply_add(u->decay_rate * load_first(u->decay + at, count), weight, move);
    store_first(weights + at, weight - move, count);
    store_first(u->mean + at, mean, count);
    store_first(u->square + at, square, count);
    store_first(u->gradient + at, splat(0), count);
}

static void adam(const phorl_adam_update *update, float *weights, size_t count)
{
    const phorl_adam_update own = *update; /* a copy can stay in registers across stores */
    size_t whole = count - count % WIDTH;
    for (size_t at = 0; at < whole; at += WIDTH)
        adam_vector(&own, weights, at, WIDTH);
    adam_vector(&own, weights, whole, count % WIDTH);
}

const phorl_training_kernels IN_SET(phorl_training) = {
    .gather = gather,
    .gaussian_variance = gaussian_variance,
    .gaussian_loss = gaussian_loss,
    .sum_of_squares = sum_of_squares,
    .adam = adam,
};
