#include "assess/trial.h"

#include <math.h>

phorl_trial phorl_trial_create(const phorl_plant *process, phorl_substeps substeps, int depth,
                               phorl_arena *arena)
{
    depth = PHORL_MAX(PHORL_MAX(depth, process->depth), 1);
    return (phorl_trial){
        .simulator = phorl_simulator_create(process, substeps, depth, arena),
        .task = phorl_binding_create(&process->task, arena),
        .truth = phorl_track_create(process->width, depth, 1, arena),
        .seen = phorl_track_create(process->width, depth, 1, arena),
    };
}

void phorl_trial_start(phorl_trial *trial, uint64_t seed, size_t first_episode)
{
    phorl_simulator_start(&trial->simulator, seed, first_episode,
                          phorl_track_at(&trial->truth, 0, 0), phorl_track_at(&trial->seen, 0, 0));
    trial->time = 0;
    for (int lane = 0; lane < PHORL_TILE; lane++)
        trial->running[lane] = true;
}

phorl_status phorl_trial_step(phorl_trial *trial, const double *const **task, phorl_error *error)
{
    const phorl_plant *plant = trial->simulator.plant;
    double *now = phorl_track_at(&trial->truth, 0, 0), *next = phorl_track_at(&trial->truth, 1, 0);
    phorl_simulator_step(&trial->simulator, trial->time, now, phorl_track_at(&trial->seen, 0, 0));
    *task = phorl_evaluate(&trial->simulator.stepper.evaluator, &trial->task, now, next);
    for (int column = plant->elapsed - 1; column >= 0; column--) /* causes before their effects */
        for (int lane = 0; lane < PHORL_TILE; lane++)
            if (trial->running[lane] && !isfinite(next[column * PHORL_TILE + lane]))
                return PHORL_REFUSE(error,
                                    "%s'%s' becomes NaN or infinite at step %d of an episode",
                                    plant->quantities[column].place, plant->quantities[column].name,
                                    trial->time + 1);
    return PHORL_OK;
}

void phorl_trial_advance(phorl_trial *trial)
{
    const double *stop = trial->task.value.output[PHORL_TASK_STOP];
    const double *end = trial->task.value.output[PHORL_TASK_END];
    for (int lane = 0; lane < PHORL_TILE; lane++)
        trial->running[lane] = trial->running[lane] && !(stop[lane] > 0 || end[lane] > 0);
    phorl_track_rewind(&trial->truth, 1);
    phorl_track_rewind(&trial->seen, 1);
    trial->time++;
}
