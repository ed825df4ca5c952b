/* Fully connected networks, run a tile at a time.
 *
 * A phorl_net is only a shape, so the members of an ensemble share one. Weights are one flat
 * array: for each layer, its matrix [outputs][inputs] and then its biases [outputs]. A network
 * with no hidden layer is a linear map. */
#ifndef PHORL_NN_NET_H
#define PHORL_NN_NET_H

#include "base/random.h"
#include "base/settings.h"
#include "kernels/activation.h"
#include "kernels/kernels.h"

enum { PHORL_MAX_LAYERS = PHORL_MAX_HIDDEN_LAYERS + 1 };

typedef struct phorl_net {
    const phorl_kernels *kernels;
    phorl_activation activation;
    int inputs, outputs;
    int layers;                      /* the hidden ones and the last */
    int width[PHORL_MAX_LAYERS + 1]; /* layer l maps width[l] values to width[l + 1] */
    size_t matrix[PHORL_MAX_LAYERS]; /* where a layer's matrix starts in the weights */
    size_t bias[PHORL_MAX_LAYERS];   /* and its biases */
    size_t weight_count;
    size_t memory_count;  /* values that a forward pass leaves for the backward pass */
    size_t scratch_count; /* values that a backward pass needs only while it runs */
    int lanes;            /* unless 0, only so many are needed, and no backward pass follows */
} phorl_net;

phorl_net phorl_net_shape(int inputs, phorl_widths hidden, int outputs,
                          phorl_activation activation);

/* Random matrices and zero biases. The last layer is multiplied by `last_gain`. */
void phorl_net_randomise_f32(const phorl_net *net, float *weights, double last_gain,
                             phorl_random *random);

/* input [inputs][PHORL_TILE], output [outputs][PHORL_TILE], memory [memory_count]. */
void phorl_net_forward_f32(const phorl_net *net, const float *weights, const float *input,
                           float *memory, float *output);

/* The same outputs, bit for bit, when no backward pass will follow. */
void phorl_net_infer_f32(const phorl_net *net, const float *weights, const float *input,
                         float *memory, float *output);

/* Follows a forward pass on the same input and memory. Adds the sum over the lanes to `gradient`
 * [weight_count], and overwrites `input_adjoint` [inputs][PHORL_TILE]. Either may be NULL.
 * Lanes meet only in that sum, so an unused one needs a zero adjoint and a finite input. */
void phorl_net_backward_f32(const phorl_net *net, const float *weights, const float *input,
                            const float *memory, const float *output_adjoint, float *scratch,
                            float *gradient, float *input_adjoint);

/* The same in float64. */
void phorl_net_randomise_f64(const phorl_net *net, double *weights, double last_gain,
                             phorl_random *random);
void phorl_net_forward_f64(const phorl_net *net, const double *weights, const double *input,
                           double *memory, double *output);
void phorl_net_infer_f64(const phorl_net *net, const double *weights, const double *input,
                         double *memory, double *output);
void phorl_net_backward_f64(const phorl_net *net, const double *weights, const double *input,
                            const double *memory, const double *output_adjoint, double *scratch,
                            double *gradient, double *input_adjoint);

/* Fills tile [width][PHORL_TILE] from PHORL_TILE rows of `table`, a row-major array of `width`
 * values a row. The table must be readable for PHORL_GATHER_SLACK values past its end. */
enum { PHORL_GATHER_SLACK = 16 };
void phorl_net_gather(const phorl_net *net, const float *table, int width, const uint32_t *rows,
                      float *tile);

#endif
