/* Linear regression from a Gram matrix, on a chosen subset of its columns. */
#ifndef PHORL_MODEL_REGRESSION_H
#define PHORL_MODEL_REGRESSION_H

#include "nn/net.h"

/* Transitions as the networks see them: a row holds the features, then the targets. */
typedef struct phorl_examples {
    size_t count;
    int width;
    float *rows;
} phorl_examples;

/* Sums of products of the examples' columns, and of a last column of ones. */
typedef struct phorl_gram {
    int order; /* the examples' width, plus one */
    double *sums;
} phorl_gram;

/* Of the first `count` rows in `sample`, or of every row if that is NULL. The caller checks the
 * arena for failure. */
phorl_gram phorl_gram_create(const phorl_examples *examples, const uint32_t *sample, size_t count,
                             phorl_arena *arena);

static inline double phorl_gram_rows(const phorl_gram *gram)
{
    return gram->sums[gram->order * gram->order - 1];
}

typedef struct phorl_regression {
    int count;       /* of the chosen columns */
    int *columns;    /* [order] */
    double *ridges;  /* [order] added to the diagonal, for each chosen column */
    double *weights; /* [targets][count] */
    double *matrix; /* [order][order]; after a solve, row i holds column i of the Cholesky factor */
    double *diagonal;
} phorl_regression;

/* Room for every column and `targets` targets. The caller checks the arena for failure. */
phorl_regression phorl_regression_create(int order, int targets, phorl_arena *arena);

void phorl_regression_choose(phorl_regression *regression, int column, double ridge);

/* Fits `count` targets from the column `first` on. A singular problem gives zero weights. */
void phorl_regression_solve(phorl_regression *regression, const phorl_gram *gram, int first,
                            int count);

/* The mean squared error of the `index`th of those targets, over any Gram matrix's rows. */
double phorl_regression_error(const phorl_regression *regression, const phorl_gram *gram, int first,
                              int index);

/* What the first target's fit gives for one row of examples. The first chosen column must be the
 * ones. */
static inline double phorl_regression_value(const phorl_regression *regression, const float *row)
{
    double value = regression->weights[0];
    for (int i = 1; i < regression->count; i++)
        value += regression->weights[i] * row[regression->columns[i]];
    return value;
}

/* Writes `gain` times that target's weights as one output of a linear map. The first chosen column
 * must be the ones. */
void phorl_regression_store(const phorl_regression *regression, int index, double gain,
                            const phorl_net *map, int output, float *weights);

/* Gives each chosen column the ridge that the evidence for it suggests, and drops those that have
 * none. The first chosen column is left as it is. */
void phorl_regression_sparsify(phorl_regression *regression, const phorl_gram *gram, int target);

#endif
