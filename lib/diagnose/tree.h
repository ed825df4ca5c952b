/* A small regression tree. It follows an on/off rule exactly, which no smooth fit can. */
#ifndef PHORL_DIAGNOSE_TREE_H
#define PHORL_DIAGNOSE_TREE_H

#include "model/regression.h"

/* The mean squared error of the examples' last column, split by the first `features` columns. The
 * caller checks the arena for failure. */
double phorl_tree_error(const phorl_examples *examples, int features, phorl_arena *arena);

#endif
