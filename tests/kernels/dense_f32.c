#define PHORL_REAL_BITS 32
#include "dense_tests.h"
