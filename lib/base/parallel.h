/* The parallel loops. Work is cut up without regard to the number of threads, and tasks write to
 * separate places, so every thread count gives the same bits. Tasks run with denormal numbers
 * flushed to zero. */
#ifndef PHORL_BASE_PARALLEL_H
#define PHORL_BASE_PARALLEL_H

#include <stdbool.h>
#include <stddef.h>

/* The number of workers for `tasks` tasks: at least one. `threads` of 0 means every core. */
int phorl_worker_count(int threads, size_t tasks);

/* `worker` is below the worker count, and picks the task's scratch space. */
typedef void phorl_task(void *context, size_t index, int worker);
void phorl_parallel_for(int workers, size_t count, phorl_task *task, void *context);

/* Takes one turn of a chain, and says whether the chain has more. */
typedef bool phorl_turn(void *context, int chain, int worker);

enum { PHORL_MAX_CHAINS = 64 };

/* Runs chains of turns to their ends. The turns of a chain run in order, but any worker may take
 * the next one, so five chains keep two workers evenly busy. Worker 0 is the calling thread. */
void phorl_parallel_chains(int workers, int chains, phorl_turn *turn, void *context);

#endif
