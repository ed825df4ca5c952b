/* The layouts of offline RL datasets: D4RL's, Minari's and d3rlpy's. Each is seen as blocks of
 * steps, one for a flat file and else one for each episode, with D4RL's fields. Every call belongs
 * inside PHORL_QUIETLY. */
#ifndef PHORL_DATA_DATASET_H
#define PHORL_DATA_DATASET_H

#include "data/d4rl.h"
#include "data/store.h"

enum { PHORL_MOST_FIELD_COLUMNS = 1020 };

typedef enum phorl_layout {
    PHORL_LAYOUT_FLAT,
    PHORL_LAYOUT_D3RLPY_FLAT, /* its timeouts also mark the terminals */
    PHORL_LAYOUT_D3RLPY,      /* an episode has one flag, and no final observation */
    PHORL_LAYOUT_MINARI       /* an episode has one more observation than it has steps */
} phorl_layout;

/* One of the arrays that lie side by side in a field. Its block's number goes inside its path. */
typedef struct phorl_leaf {
    const char *before, *after;
    const char *key; /* within a Dict or a Tuple, or "" */
    size_t columns;
} phorl_leaf;

typedef struct phorl_field {
    int count; /* 0 if the file lacks the field */
    phorl_leaf *leaves;
    size_t columns;
    const char **names; /* [columns] as the file gives them, or made up */
    bool is_named;      /* by the file */
    bool is_discrete;
} phorl_field;

typedef struct phorl_dataset {
    phorl_arena arena;
    phorl_store store;
    phorl_layout layout;
    bool own;                /* phorl wrote the file */
    double sample_seconds;   /* 0 unless it says */
    size_t blocks, *numbers; /* [blocks]; NULL in a flat file */
    phorl_field fields[PHORL_D4RL_ARRAYS];
} phorl_dataset;

/* Close it even after a failure. `path` may be the folder of a Minari dataset. */
phorl_status phorl_dataset_open(phorl_dataset *dataset, const char *path, phorl_error *error);
void phorl_dataset_close(phorl_dataset *dataset);

/* Finds the field's columns and their names. Refuses text and images. */
phorl_status phorl_dataset_describe(phorl_dataset *dataset, phorl_d4rl_array which,
                                    phorl_error *error);

/* The array's name is allocated in the arena. Close the array even after a failure. */
phorl_status phorl_dataset_open_leaf(const phorl_dataset *dataset, size_t block,
                                     const phorl_leaf *leaf, phorl_arena *arena, phorl_array *array,
                                     phorl_error *error);

/* Refuses actions that are choices, and not amounts. */
phorl_status phorl_dataset_check_actions(const phorl_dataset *dataset, phorl_error *error);

/* For the layouts' own files. */
phorl_status phorl_dataset_add_leaf(phorl_dataset *dataset, phorl_d4rl_array which, phorl_leaf leaf,
                                    phorl_error *error);

/* minari.c */
phorl_status phorl_minari_find_file(const char *folder, phorl_arena *arena, const char **path,
                                    phorl_error *error);
phorl_status phorl_minari_lay_out(phorl_dataset *dataset, phorl_error *error);

#endif
