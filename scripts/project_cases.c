/* Reads cases from one file of doubles, and writes the move that the runtime allows to another. */
#include "runtime/fence.h"

#include <stdio.h>
#include <stdlib.h>

enum { ACTIONS = 4, LINES = 5 };

/* As check_projection.py lays it out. */
typedef struct limit_case {
    double low[ACTIONS], high[ACTIONS], max_change[ACTIONS], held[ACTIONS], wanted[ACTIONS];
    double lines[LINES * (ACTIONS + 1)];
} limit_case;

static void project(const limit_case *c, double *move)
{
    double numbers[PHORL_FENCE_NUMBERS(ACTIONS, LINES)];
    int integers[PHORL_FENCE_INTEGERS(ACTIONS, LINES)];
    phorl_actuator actuators[ACTIONS];
    for (int i = 0; i < ACTIONS; i++)
        actuators[i] = (phorl_actuator){c->low[i], c->high[i], .max_change = c->max_change[i]};
    phorl_fence fence = phorl_fence_create(actuators, ACTIONS, ACTIONS, LINES, numbers, integers);
    phorl_fence_project(&fence, c->lines, LINES, c->wanted, c->held, move);
}

int main(int argc, char **argv)
{
    FILE *cases = argc == 3 ? fopen(argv[1], "rb") : NULL;
    FILE *moves = cases ? fopen(argv[2], "wb") : NULL;
    if (!moves) {
        fputs("usage: project-cases CASES MOVES\n", stderr);
        return EXIT_FAILURE;
    }
    double move[ACTIONS];
    for (limit_case c; fread(&c, sizeof c, 1, cases) == 1; fwrite(move, sizeof move, 1, moves))
        project(&c, move);
    return fclose(cases) == 0 && fclose(moves) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
