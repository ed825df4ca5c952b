/* Whether a log can show what an action does. If the operator's move follows from the situation,
 * its effect cannot be told from that of the situation, however long the log is. */
#ifndef PHORL_DIAGNOSE_EXCITATION_H
#define PHORL_DIAGNOSE_EXCITATION_H

#include "plant/plant.h"

/* What moves an action. Only the first two let its effect be learned. */
typedef enum phorl_mover {
    PHORL_MOVES_FREELY,
    PHORL_MOVES_WITH_SETPOINTS, /* which reach the plant only through the actions */
    PHORL_MOVES_WITH_ACTIONS,
    PHORL_MOVES_WITH_STATE, /* the measurements and the history */
    PHORL_MOVES_NEVER
} phorl_mover;

typedef struct phorl_excitation {
    phorl_mover mover;
    bool identifiable;
    /* The standard deviation that is left after all that the operator could see, and the other
     * actions: as a share of the action's own, and in its units. */
    double share, spread;
    bool partners[PHORL_MAX_VARIABLES]; /* the columns that it is in lockstep with */
} phorl_excitation;

/* `action` is a column. The log needs a transition, but no estimates of unmeasured states. */
phorl_status phorl_measure_excitation(const phorl_plant *plant, const phorl_log *log, int action,
                                      phorl_excitation *excitation, phorl_error *error);

#endif
