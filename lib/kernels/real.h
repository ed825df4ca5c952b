/* For files that are compiled once for each precision, with PHORL_REAL_BITS as 32 or 64. */
#ifndef PHORL_KERNELS_REAL_H
#define PHORL_KERNELS_REAL_H

#if PHORL_REAL_BITS == 32
typedef float real;
#define REAL(name) name##_f32
#define BY_PRECISION(f32, f64) f32
#else
typedef double real;
#define REAL(name) name##_f64
#define BY_PRECISION(f32, f64) f64
#endif

#endif
