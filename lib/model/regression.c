#include "model/regression.h"

#include "base/lapack.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

phorl_gram phorl_gram_create(const phorl_examples *examples, const uint32_t *sample, size_t count,
                             phorl_arena *arena)
{
    enum { BLOCK = 256 };
    int order = examples->width + 1;
    phorl_gram gram = {order, PHORL_NEW_GRID(arena, double, order, order)};
    double *block = PHORL_NEW_GRID(arena, double, BLOCK, order);
    if (arena->failed)
        return gram;
    for (size_t first = 0; first < count; first += BLOCK) {
        int rows = (int)PHORL_MIN((size_t)BLOCK, count - first);
        for (int i = 0; i < rows; i++) {
            size_t row = sample ? sample[first + (size_t)i] : first + (size_t)i;
            for (int k = 0; k < examples->width; k++)
                block[i * order + k] = examples->rows[row * (size_t)examples->width + (size_t)k];
            block[i * order + order - 1] = 1;
        }
        cblas_dsyrk(CblasRowMajor, CblasLower, CblasTrans, order, rows, 1, block, order, 1,
                    gram.sums, order);
    }
    for (int i = 0; i < order; i++)
        for (int k = 0; k < i; k++)
            gram.sums[k * order + i] = gram.sums[i * order + k];
    return gram;
}

phorl_regression phorl_regression_create(int order, int targets, phorl_arena *arena)
{
    return (phorl_regression){
        .columns = PHORL_NEW(arena, int, order),
        .ridges = PHORL_NEW(arena, double, order),
        .weights = PHORL_NEW_GRID(arena, double, order, targets),
        .matrix = PHORL_NEW_GRID(arena, double, order, order),
        .diagonal = PHORL_NEW(arena, double, order),
    };
}

void phorl_regression_choose(phorl_regression *regression, int column, double ridge)
{
    regression->columns[regression->count] = column;
    regression->ridges[regression->count++] = ridge;
}

void phorl_regression_solve(phorl_regression *regression, const phorl_gram *gram, int first,
                            int count)
{
    int order = regression->count, info = 0;
    for (int i = 0; i < order; i++) {
        const double *sums = gram->sums + regression->columns[i] * gram->order;
        for (int k = 0; k < order; k++)
            regression->matrix[i * order + k] = sums[regression->columns[k]];
        regression->matrix[i * order + i] += regression->ridges[i];
        for (int target = 0; target < count; target++)
            regression->weights[target * order + i] = sums[first + target];
    }
    dposv_("L", &order, &count, regression->matrix, &order, regression->weights, &order, &info, 1);
    if (info != 0)
        memset(regression->weights, 0, sizeof(double) * (size_t)(order * count));
}

double phorl_regression_error(const phorl_regression *regression, const phorl_gram *gram, int first,
                              int index)
{
    const double *weights = regression->weights + index * regression->count;
    int target = first + index;
    double squares = gram->sums[target * gram->order + target];
    for (int i = 0; i < regression->count; i++) {
        const double *sums = gram->sums + regression->columns[i] * gram->order;
        double fitted = 0;
        for (int k = 0; k < regression->count; k++)
            fitted += sums[regression->columns[k]] * weights[k];
        squares += weights[i] * (fitted - 2 * sums[target]);
    }
    /* Below this floor, the error is float32's rounding of targets of size one. */
    return fmax(squares / phorl_gram_rows(gram), 1e-10);
}

void phorl_regression_store(const phorl_regression *regression, int index, double gain,
                            const phorl_net *map, int output, float *weights)
{
    const double *solution = regression->weights + index * regression->count;
    weights[map->bias[0] + (size_t)output] = (float)(gain * solution[0]);
    for (int i = 1; i < regression->count; i++)
        weights[output * map->inputs + regression->columns[i]] = (float)(gain * solution[i]);
}

/* Follows a solve, and spoils its factor. */
static void invert_diagonal(phorl_regression *regression)
{
    int order = regression->count, info = 0;
    dtrtri_("L", "N", &order, regression->matrix, &order, &info, 1, 1);
    for (int i = 0; i < order; i++) {
        const double *column = regression->matrix + i * order + i;
        regression->diagonal[i] = cblas_ddot(order - i, column, 1, column, 1);
    }
}

/* MacKay's evidence iteration. The caution asks a weight to be about two standard errors from zero
 * rather than one, since most lags of most variables have no effect at all. */
void phorl_regression_sparsify(phorl_regression *regression, const phorl_gram *gram, int target)
{
    static const double caution = 0.3;
    double rows = phorl_gram_rows(gram);
    for (int iteration = 0; iteration < 30; iteration++) {
        phorl_regression_solve(regression, gram, target, 1);
        invert_diagonal(regression);
        double *determined = regression->diagonal, freedom = rows;
        for (int i = 0; i < regression->count; i++)
            freedom -= determined[i] = 1 - regression->ridges[i] * determined[i];
        double noise =
            phorl_regression_error(regression, gram, target, 0) * rows / fmax(freedom, 1);
        int count = regression->count;
        regression->count = 1;
        for (int i = 1; i < count; i++) {
            double weight = regression->weights[i];
            double ridge =
                noise * (determined[i] + (iteration < 10 ? 0 : caution)) / (weight * weight);
            if (ridge < 100 * rows)
                phorl_regression_choose(regression, regression->columns[i],
                                        fmax(ridge, 1e-9 * rows));
        }
    }
}
