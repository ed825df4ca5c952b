#include "optim/soap.h"

#include "base/lapack.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

enum { STEPS_BETWEEN_TURNS = 4 };
static const float MEAN_MEMORY = 0.9F, SQUARE_MEMORY = 0.95F;

/* One side of a layer's matrix. */
typedef struct side {
    int size;
    float *covariance; /* [size][size] of the gradients */
    float *basis;      /* [size][size] its eigenvectors, one in each row */
} side;

/* A layer's biases are the last column of its matrix. */
typedef struct layer {
    side rows, columns;
    float *mean;   /* of the gradient */
    float *square; /* of the gradient, in the bases */
} layer;

struct phorl_soap {
    phorl_net net;
    layer layers[PHORL_MAX_LAYERS];
    float *gradient, *turned, *between; /* each has room for any matrix here */
    int room;
    long steps;
};

static side create_side(int size, phorl_arena *arena)
{
    side s = {size, PHORL_NEW_GRID(arena, float, size, size),
              PHORL_NEW_GRID(arena, float, size, size)};
    for (int i = 0; i < size && s.basis; i++)
        s.basis[i * size + i] = 1;
    return s;
}

phorl_soap *phorl_soap_create(const phorl_net *net, phorl_arena *arena)
{
    phorl_soap soap = {.net = *net};
    for (int l = 0; l < net->layers; l++) {
        int rows = net->width[l + 1], columns = net->width[l] + 1;
        soap.layers[l] = (layer){create_side(rows, arena), create_side(columns, arena),
                                 PHORL_NEW_GRID(arena, float, rows, columns),
                                 PHORL_NEW_GRID(arena, float, rows, columns)};
        soap.room = PHORL_MAX(soap.room, PHORL_MAX(rows * rows, columns * columns));
    }
    soap.gradient = PHORL_NEW(arena, float, soap.room);
    soap.turned = PHORL_NEW(arena, float, soap.room);
    soap.between = PHORL_NEW(arena, float, soap.room);
    return phorl_arena_copy(arena, &soap, 1, sizeof soap);
}

/* One step of orthogonal iteration follows the eigenvectors closely enough, and keeps their order,
 * on which the running squares depend. */
static void turn(const phorl_soap *soap, const side *s)
{
    int n = s->size, info = 0;
    float trace = 0;
    for (int i = 0; i < n; i++)
        trace += s->covariance[i * n + i];
    if (trace == 0)
        return;
    memcpy(soap->between, s->basis, sizeof(float) * (size_t)(n * n));
    /* The small share of the old basis keeps the directions that no gradient has had. */
    cblas_ssymm(CblasRowMajor, CblasRight, CblasLower, n, n, 1 / trace, s->covariance, n,
                soap->between, n, 1e-6F, s->basis, n);
    sgeqrf_(&n, &n, s->basis, &n, soap->turned, soap->between, &soap->room, &info);
    sorgqr_(&n, &n, &n, s->basis, &n, soap->turned, soap->between, &soap->room, &info);
}

static void observe(const phorl_soap *soap, const layer *l)
{
    int rows = l->rows.size, columns = l->columns.size;
    cblas_ssyrk(CblasRowMajor, CblasLower, CblasNoTrans, rows, columns, 1 - SQUARE_MEMORY,
                soap->gradient, columns, SQUARE_MEMORY, l->rows.covariance, rows);
    cblas_ssyrk(CblasRowMajor, CblasLower, CblasTrans, columns, rows, 1 - SQUARE_MEMORY,
                soap->gradient, columns, SQUARE_MEMORY, l->columns.covariance, columns);
    for (int i = 0; i < rows * columns; i++)
        l->mean[i] += (1 - MEAN_MEMORY) * (soap->gradient[i] - l->mean[i]);
    if (soap->steps <= STEPS_BETWEEN_TURNS || soap->steps % STEPS_BETWEEN_TURNS == 0) {
        turn(soap, &l->rows);
        turn(soap, &l->columns);
    }
}

/* Into the bases, or back out of them. */
static void rotate(const phorl_soap *soap, const layer *l, bool back, const float *from, float *to)
{
    int rows = l->rows.size, columns = l->columns.size;
    cblas_sgemm(CblasRowMajor, back ? CblasTrans : CblasNoTrans, CblasNoTrans, rows, columns, rows,
                1, l->rows.basis, rows, from, columns, 0, soap->between, columns);
    cblas_sgemm(CblasRowMajor, CblasNoTrans, back ? CblasNoTrans : CblasTrans, rows, columns,
                columns, 1, soap->between, columns, l->columns.basis, columns, 0, to, columns);
}

static void normalise(const phorl_soap *soap, const layer *l)
{
    float mean_share = 1 - powf(MEAN_MEMORY, (float)soap->steps);
    float square_share = 1 - powf(SQUARE_MEMORY, (float)soap->steps), total = 0;
    int count = l->rows.size * l->columns.size;
    rotate(soap, l, false, soap->gradient, soap->gradient);
    rotate(soap, l, false, l->mean, soap->turned);
    for (int i = 0; i < count; i++)
        total += l->square[i] +=
            (1 - SQUARE_MEMORY) * (soap->gradient[i] * soap->gradient[i] - l->square[i]);
    /* Directions that hold only rounding errors must not get a full step. */
    float floor = 1e-10F * total + 1e-30F;
    for (int i = 0; i < count; i++) {
        float step = soap->turned[i] / mean_share / sqrtf((l->square[i] + floor) / square_share);
        soap->turned[i] = step < -1 ? -1 : step > 1 ? 1 : step;
    }
    rotate(soap, l, true, soap->turned, soap->gradient);
}

static void exchange(const phorl_soap *soap, int l, float *weights, bool back)
{
    const phorl_net *net = &soap->net;
    size_t inputs = (size_t)net->width[l];
    for (size_t row = 0; row < (size_t)net->width[l + 1]; row++)
        for (size_t i = 0; i <= inputs; i++) {
            float *flat =
                weights + (i < inputs ? net->matrix[l] + row * inputs + i : net->bias[l] + row);
            float *joined = soap->gradient + row * (inputs + 1) + i;
            *(back ? flat : joined) = *(back ? joined : flat);
        }
}

void phorl_soap_direction(phorl_soap *soap, float *gradient)
{
    soap->steps++;
    for (int l = 0; l < soap->net.layers; l++) {
        exchange(soap, l, gradient, false);
        observe(soap, &soap->layers[l]);
        normalise(soap, &soap->layers[l]);
        exchange(soap, l, gradient, true);
    }
}

static void keep_side(const side *s, phorl_snapshot *snapshot)
{
    PHORL_KEEP_ARRAY(snapshot, s->covariance, s->size * s->size);
    PHORL_KEEP_ARRAY(snapshot, s->basis, s->size * s->size);
}

void phorl_soap_keep(phorl_soap *soap, phorl_snapshot *snapshot)
{
    soap->steps = phorl_keep_count(snapshot, soap->steps);
    for (const layer *l = soap->layers; l < soap->layers + soap->net.layers; l++) {
        keep_side(&l->rows, snapshot);
        keep_side(&l->columns, snapshot);
        PHORL_KEEP_ARRAY(snapshot, l->mean, l->rows.size * l->columns.size);
        PHORL_KEEP_ARRAY(snapshot, l->square, l->rows.size * l->columns.size);
    }
}
