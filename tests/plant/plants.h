/* What the plant suites share. */
#ifndef PHORL_TESTS_PLANTS_H
#define PHORL_TESTS_PLANTS_H

#include "support/support.h"

#include "plant/physics.h"

/* A plant that uses most of the file, and a process that uses all of its section. */
extern const char *const heated_tank, *const heated_tank_process;

/* These plants last until free_plants, which each suite adds as a fixture. */
phorl_plant *plant_of(const char *text);
phorl_plant *plant_with(const char *text, const char *const *overrides);
phorl_plant *plant_at(const char *path);
void free_plants(void);

/* A plant with the file's own coefficients, and a track of one step. */
typedef struct bench {
    const phorl_plant *plant;
    double *coefficients;
    phorl_stepper stepper;
    phorl_track track;
    double *now, *next;
} bench;

bench bench_with(const phorl_plant *plant, phorl_substeps substeps);
bench bench_of(const phorl_plant *plant, int explicit_substeps);

double *lanes_of(const phorl_plant *plant, double *row, const char *name);

/* Sets every lane. */
void bench_set(const bench *b, const char *name, int time, double value);

/* Takes the step, and gives the named state's first lane. */
double bench_step(bench *b, const char *name);

/* The first lane of one of the task's outputs. */
double bench_task(bench *b, int output);

#endif
