/* Expressions compiled to a list of instructions, each of which runs over a whole tile. */
#ifndef PHORL_EXPR_PROGRAM_H
#define PHORL_EXPR_PROGRAM_H

#include "expr/graph.h"

/* Operands and results are slots: first the inputs, then the constants, then the registers. */
typedef struct phorl_instruction {
    phorl_lanes_op *run; /* NULL for a call */
    int result, operand[PHORL_MAX_OPERANDS];
    int count;
    phorl_callee callee;
} phorl_instruction;

typedef struct phorl_program {
    int input_count, constant_count, register_count, output_count, length;
    double *constants;               /* [constant_count][PHORL_TILE] */
    int *outputs;                    /* [output_count] slots, all of them registers */
    phorl_instruction *instructions; /* [length] */
} phorl_program;

/* `inputs` must hold every variable that the outputs use. The program lives in the graph's arena,
 * and a failure shows in the graph's status. */
phorl_program phorl_compile(phorl_graph *graph, const phorl_expr *inputs, int input_count,
                            const phorl_expr *outputs, int output_count);

/* Evaluates the graph's supplied functions. `result` is never one of the arguments. */
typedef struct phorl_functions {
    void (*evaluate)(void *context, phorl_callee callee, const double *const *arguments,
                     double *result, int lanes);
    void *context;
} phorl_functions;

/* One thread's memory for a program. Point each input at its lanes, run, and read the outputs. */
typedef struct phorl_frame {
    const phorl_program *program;
    const double **input;  /* [input_count], followed by the other slots */
    const double **output; /* [output_count] */
    double *registers;     /* [register_count][PHORL_TILE] */
} phorl_frame;

/* The caller checks the arena for failure. */
phorl_frame phorl_frame_create(const phorl_program *program, phorl_arena *arena);
void phorl_frame_run(const phorl_frame *frame, const phorl_functions *functions, int lanes);

#endif
