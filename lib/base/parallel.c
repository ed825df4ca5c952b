#include "base/parallel.h"

#include <omp.h>
#include <pthread.h>

#ifdef __x86_64__
#include <xmmintrin.h>

static unsigned flush_denormals(void)
{
    enum { FLUSH_RESULTS_AND_OPERANDS = 0x8040 };
    unsigned before = _mm_getcsr();
    _mm_setcsr(before | FLUSH_RESULTS_AND_OPERANDS);
    return before;
}

static void restore_denormals(unsigned before)
{
    _mm_setcsr(before);
}
#else
static unsigned flush_denormals(void)
{
    return 0;
}

static void restore_denormals(unsigned before)
{
    (void)before;
}
#endif

int phorl_worker_count(int threads, size_t tasks)
{
    int workers = threads > 0 ? threads : omp_get_max_threads();
    if (tasks < (size_t)workers)
        workers = (int)tasks;
    return workers > 0 ? workers : 1;
}

void phorl_parallel_for(int workers, size_t count, phorl_task *task, void *context)
{
#pragma omp parallel num_threads(workers) if (count > 1)
    {
        unsigned before = flush_denormals();
#pragma omp for schedule(dynamic) nowait
        for (size_t index = 0; index < count; index++)
            task(context, index, omp_get_thread_num());
        restore_denormals(before);
    }
}

/* The chains that wait for a worker, oldest first. */
typedef struct queue {
    pthread_mutex_t lock;
    int chains[PHORL_MAX_CHAINS];
    size_t head, tail;
} queue;

/* Puts `unfinished` at the back, unless it is -1, and takes the front chain or -1. */
static int exchange(queue *waiting, int unfinished)
{
    pthread_mutex_lock(&waiting->lock);
    if (unfinished >= 0)
        waiting->chains[waiting->tail++ % PHORL_MAX_CHAINS] = unfinished;
    int next = -1;
    if (waiting->head < waiting->tail)
        next = waiting->chains[waiting->head++ % PHORL_MAX_CHAINS];
    pthread_mutex_unlock(&waiting->lock);
    return next;
}

void phorl_parallel_chains(int workers, int chains, phorl_turn *turn, void *context)
{
    queue waiting = {.lock = PTHREAD_MUTEX_INITIALIZER, .tail = (size_t)chains};
    for (int chain = 0; chain < chains; chain++)
        waiting.chains[chain] = chain;
#pragma omp parallel num_threads(workers)
    {
        unsigned before = flush_denormals();
        for (int chain = exchange(&waiting, -1); chain >= 0;)
            chain = exchange(&waiting, turn(context, chain, omp_get_thread_num()) ? chain : -1);
        restore_denormals(before);
    }
    pthread_mutex_destroy(&waiting.lock);
}
