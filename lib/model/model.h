/* The hybrid ensemble. For each member,
 *
 *     residual = linear(x) + gate(x) * network(x) + (1 - gate(x)) * offset + corrector(x)
 *     next measured state   = physics + residual + noise
 *     next unmeasured state = physics + gain * (residual + noise)
 *     reading = measured state + sensor noise
 *
 * The gate is 1 within the range of the training data and falls to 0 outside it, so that there the
 * network fades and the members' offsets, which sum to zero, spread them apart. The corrector
 * is there only if the rest breaks a law, and the next state is projected onto the exact laws. The
 * residual's targets are the measured states, then the reward if it is logged.
 *
 * A model is filtered if it tells sensor noise apart. It then steps from the observer's estimates,
 * and its residual is no surprise to the observer, so only the noise reaches unmeasured states. */
#ifndef PHORL_MODEL_MODEL_H
#define PHORL_MODEL_MODEL_H

#include "data/split.h"
#include "model/features.h"
#include "plant/physics.h"

#include <math.h>

/* What the observer knows of one state's readings. */
typedef struct phorl_sensing {
    double trust;  /* the share of a surprise that is real; 1 if the sensor has no noise */
    double slope;  /* of the state's next value by its own; 0 where the trust is 1 */
    double spread; /* of the surprises */
} phorl_sensing;

/* The share of an error in the estimate that is left a sample later. */
static inline double phorl_sensing_pole(const phorl_sensing *sensing)
{
    return sensing->slope * (1 - sensing->trust);
}

/* The two noises for which the trust is Kalman's gain, as shares of the surprises' spread. */
static inline double phorl_sensor_share(const phorl_sensing *sensing)
{
    return sqrt(1 - sensing->trust);
}

static inline double phorl_process_share(const phorl_sensing *sensing)
{
    double share = sensing->trust * (1 - sensing->slope * phorl_sensing_pole(sensing));
    return fmax(sqrt(fmax(share, 0)), sensing->trust / 2);
}

/* What the observer knows of an unmeasured state's first guess. */
typedef struct phorl_guess {
    double spread;    /* 0 if the guess is not revised */
    double low, high; /* no revision leads beyond these, where the physics may run away */
} phorl_guess;

typedef struct phorl_model {
    phorl_arena arena; /* owns the model itself too */
    const phorl_plant *plant;
    int members, targets;

    phorl_substeps substeps;
    /* The best fit, followed by each member's own if the plant has learned terms. */
    int coefficient_sets;
    double *coefficients; /* [coefficient_sets][plant->coefficient_count] */

    phorl_sensing *sensing; /* [gauges + 1]; the last stands for the reward */
    double *observer_gain;  /* [hidden states][gauges] */
    phorl_guess *guesses;   /* [hidden states] */
    float *filter_map;      /* the observer's linear map; NULL unless the model is filtered */

    phorl_history history;
    phorl_features features;
    int depth;         /* rows of history that a step needs */
    float *low, *high; /* [features] their scaled range in training */
    double *centre;    /* [targets] a residual is centre + scale * the networks' value */
    double *scale;     /* [targets] */
    double *typical;   /* [targets] root-mean-square change in one sample */
    phorl_net linear, net, corrector;
    size_t member_size; /* the network's weights, its variance bounds, the linear map, offsets */
    float *weights;     /* [members][member_size] */

    int *enforcement;   /* [laws] a phorl_enforcement; none for a law that the log contradicts */
    int corrected;      /* whether the corrector is in use */
    float *corrections; /* [members][corrector.weight_count] */

    int noise_count;
    /* [noise_count][targets] the fit's errors in time order, in units of `scale`. Under a filter,
     * an error is the lasting part of a surprise: 1 - pole of it. */
    float *noise;
    double threshold; /* of the disagreement: 99% of the held-out transitions are below it */
    uint64_t seed;    /* of the split into training and held-out pieces */
    json_t *report;
} phorl_model;

static inline float *phorl_member_net(const phorl_model *model, int member)
{
    return model->weights + (size_t)member * model->member_size;
}

static inline float *phorl_member_bounds(const phorl_model *model, int member)
{
    return phorl_member_net(model, member) + model->net.weight_count;
}

static inline float *phorl_member_linear(const phorl_model *model, int member)
{
    return phorl_member_bounds(model, member) + 2 * model->targets;
}

static inline float *phorl_member_offsets(const phorl_model *model, int member)
{
    return phorl_member_linear(model, member) + model->linear.weight_count;
}

static inline double *phorl_coefficient_set(const phorl_model *model, int set)
{
    return model->coefficients + (size_t)set * (size_t)model->plant->coefficient_count;
}

static inline int phorl_member_set(const phorl_model *model, int member)
{
    return model->coefficient_sets > 1 ? member + 1 : 0;
}

static inline int phorl_target_column(const phorl_plant *plant, int target)
{
    return target < phorl_measured_count(plant) ? plant->observed[target] : plant->reward;
}

static inline float *phorl_member_corrector(const phorl_model *model, int member)
{
    return model->corrections + (size_t)member * model->corrector.weight_count;
}

/* Where a target's weight on a feature is in a linear map; one past the features is the bias. */
static inline size_t phorl_map_index(const phorl_net *map, int target, int feature)
{
    return feature < map->inputs ? (size_t)(target * map->inputs + feature)
                                 : map->bias[0] + (size_t)target;
}

static inline const phorl_sensing *phorl_sensing_of(const phorl_model *model, int target)
{
    const phorl_plant *plant = model->plant;
    return &model->sensing[target < phorl_measured_count(plant) ? target : plant->gauge_count];
}

/* Whether a log or a controller has anything to ask of the observer. */
static inline bool phorl_model_estimates(const phorl_model *model)
{
    return model->filter_map || model->plant->hidden_count > 0 || model->plant->has_feedthrough;
}

/* A completed log has what a controller would see: the readings, and estimates of the unmeasured
 * states. This view of it has estimates of all the states. */
static inline phorl_log phorl_estimates_of(const phorl_log *log)
{
    phorl_log view = *log;
    view.values = log->estimates ? log->estimates : log->values;
    return view;
}

/* A row's [states] as the files had them. */
static inline const double *phorl_readings(const phorl_log *log, int states, size_t row)
{
    return log->readings ? log->readings + row * (size_t)states : phorl_log_row(log, row);
}

/* Each adds [measured][PHORL_TILE] to the measured states of a row, and its share to the rest. */
void phorl_add_surprise(const phorl_model *model, const double *surprise, double *next);
void phorl_add_residual(const phorl_model *model, const double *residual, double *next);
void phorl_add_residual_adjoint(const phorl_model *model, const double *next_adjoint,
                                double *residual_adjoint);

/* Moves the members' linear maps of a target together, so that their mean is `centre`, or zero if
 * that is NULL. They keep their differences, and with them their doubt. */
void phorl_centre_maps(const phorl_model *model, int target, const float *centre);

/* A model of the file's own physics, with no residual yet. The plant must outlive it. */
phorl_status phorl_model_create(const phorl_plant *plant, phorl_model **model, phorl_error *error);

/* Lays out the residual's features for a history. */
phorl_features phorl_model_features(const phorl_plant *plant, phorl_history history,
                                    phorl_arena *arena);

/* Gives the model a residual of all zeros. */
phorl_status phorl_model_shape(phorl_model *model, phorl_history history, phorl_error *error);

/* Saves a model, or loads into one that was just created. */
void phorl_model_archive(phorl_model *model, phorl_archive *archive);

/* Saves or loads a report. */
void phorl_report_archive(json_t **report, phorl_archive *archive);

/* Differs between any two models that predict differently. */
uint64_t phorl_model_fingerprint(const phorl_model *model);

void phorl_model_destroy(phorl_model *model);

/* fit.c: an independent residual on the same physics, from the original's completed log. It borrows
 * from the original, and is to be destroyed even if this fails. */
phorl_status phorl_model_refit(const phorl_model *original, const phorl_log *log,
                               const phorl_options *options, phorl_model **model,
                               phorl_error *error);

/* tabulate.c: adds columns to `table`: a grid of a learned term's arguments over their range in the
 * completed log, the term, and the members' spread. */
phorl_status phorl_tabulate(const phorl_model *model, const phorl_log *log, int term, json_t *table,
                            phorl_arena *arena, phorl_error *error);

/* complete.c: fills in a log's estimates, each from the rows up to its own. */
phorl_status phorl_model_complete(const phorl_model *model, phorl_log *log, int threads,
                                  phorl_error *error);

#endif
