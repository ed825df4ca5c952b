/* The routines of OpenBLAS's LAPACK that phorl uses; it ships no header for them. Their matrices
 * are column-major, and their last arguments are the lengths of the texts. */
#ifndef PHORL_BASE_LAPACK_H
#define PHORL_BASE_LAPACK_H

#include <stddef.h>

void dposv_(const char *triangle, const int *order, const int *sides, double *matrix,
            const int *stride, double *side, const int *side_stride, int *info, size_t length);
void dgesv_(const int *order, const int *sides, double *matrix, const int *stride, int *pivots,
            double *side, const int *side_stride, int *info);
void dtrtri_(const char *triangle, const char *diagonal, const int *order, double *matrix,
             const int *stride, int *info, size_t length, size_t diagonal_length);
void sgeqrf_(const int *rows, const int *columns, float *matrix, const int *stride, float *factors,
             float *work, const int *room, int *info);
void sorgqr_(const int *rows, const int *columns, const int *reflections, float *matrix,
             const int *stride, const float *factors, float *work, const int *room, int *info);

#endif
