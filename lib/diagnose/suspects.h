/* The physics' one-step errors, beside the terms that might explain them. */
#ifndef PHORL_DIAGNOSE_SUSPECTS_H
#define PHORL_DIAGNOSE_SUSPECTS_H

#include "model/fitting.h"

typedef enum phorl_suspect_kind {
    PHORL_SUSPECT_VALUE,
    PHORL_SUSPECT_PRODUCT,
    PHORL_SUSPECT_CUBE, /* less its straight part */
    PHORL_SUSPECT_TIME  /* the row's place in the log */
} phorl_suspect_kind;

typedef struct phorl_suspect {
    phorl_suspect_kind kind;
    int column, lag; /* of a value */
    int factors[2];  /* of a product or a cube: other suspects, each about its mean */
} phorl_suspect;

typedef struct phorl_suspects {
    int count;
    phorl_suspect *at;
    phorl_model scaling; /* its features are the suspects, and its targets the errors */
    phorl_examples rows; /* in time order */
    phorl_gram gram;
} phorl_suspects;

phorl_status phorl_suspects_gather(const phorl_fitting *fitting, phorl_suspects *suspects);

/* The index of a column's value at a lag, or -1. */
int phorl_suspects_find(const phorl_suspects *suspects, int column, int lag);

/* Whether any of the equations uses a column at a lag. */
bool phorl_physics_uses(const phorl_plant *plant, int column, int lag);

#endif
