/* Something that a policy can be rolled out in: a fitted model, or a process's own simulator. */
#ifndef PHORL_CONTROL_WORLD_H
#define PHORL_CONTROL_WORLD_H

#include "plant/plant.h"
#include "plant/track.h"

/* What is, and what the policy sees. In a world without sensor noise they are the same track. */
typedef struct phorl_scene {
    phorl_track truth, seen;
    /* A time in each lane that earlier moves must not prepare for, or 0. */
    int surprises[PHORL_TILE];
} phorl_scene;

/* Names a tile of episodes, and with it everything that is drawn for them. */
typedef struct phorl_draw {
    uint64_t seed, index;
    bool held_out; /* on a part of the world that training does not use */
} phorl_draw;

/* `work` is one thread's workspace. Rows are those of the step's own time. */
typedef struct phorl_world {
    const phorl_plant *plant;
    const void *source;
    int depth;
    bool has_sensors;
    /* The caller checks the arena for failure. */
    void *(*open)(const void *source, const phorl_scene *scene, phorl_arena *arena);
    /* Fills the scene with the operator's behaviour, and says for how many steps in each lane. */
    void (*demonstrate)(void *work, phorl_draw draw, phorl_scene *scene, int *steps);
    void (*start)(void *work, phorl_draw draw, phorl_scene *scene);
    void (*step)(void *work, int time, double *truth, double *seen);
    /* The step's uncertainty in each lane. The function is NULL if the world has none. */
    const double *(*doubt)(void *work, const double *truth);
    /* Adds the step's adjoint, and `weights` [PHORL_TILE] times that of its uncertainty. The
     * weights are NULL unless `doubt` was just asked. */
    void (*adjoint)(void *work, int time, const double *truth, const double *weights,
                    double *adjoint);
} phorl_world;

#endif
