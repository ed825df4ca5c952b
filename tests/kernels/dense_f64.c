#define PHORL_REAL_BITS 64
#include "dense_tests.h"
