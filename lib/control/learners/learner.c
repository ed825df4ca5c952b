#include "control/learners/learner.h"

#include "base/checkpoint.h"
#include "base/json.h"
#include "base/progress.h"
#include "control/review.h"
#include "control/study.h"

enum { BATCH = 256, IMAGINED = 64 };

/* Episodes are imagined so many tiles at a time, and stay in the buffer for a quarter of the
 * training, but no longer than this many updates. */
enum { TILES_IN_A_ROUND = 4, LONGEST_STAY = 5000 };

static const double POLYAK = 0.05, WARM_UP = 0.2;

/* Under good physics the members may agree to a hundredth of a typical step. Several times that is
 * still no ignorance, and a value that must allow for halting there learns little else. */
static const double LEAST_THRESHOLD = 0.125;

typedef struct learner {
    const phorl_imagination *source;
    const phorl_method *method;
    const phorl_options *options;
    phorl_policy *policy;
    int updates, imagined, horizon;
    double real;
    bool stops_early;
    phorl_arena arena;
    phorl_world world;
    phorl_objective objective;
    phorl_scribe scribe;
    phorl_rollout *rollouts; /* [agent.workers] */
    /* The rest is all that an update changes. */
    phorl_review review;
    phorl_agent agent;
    phorl_buffer buffer;
    phorl_dreams dreams;
    json_t *curve;
} learner;

const phorl_method *phorl_method_of(phorl_algorithm algorithm)
{
    switch (algorithm) {
    case PHORL_MOPO_SAC:
        return &phorl_mopo_sac;
    case PHORL_MOREL_SAC:
        return &phorl_morel_sac;
    case PHORL_TD3BC:
        return &phorl_td3bc;
    case PHORL_IQL:
        return &phorl_iql;
    case PHORL_CQL:
        return &phorl_cql;
    case PHORL_COMBO:
        return &phorl_combo;
    default:
        return NULL;
    }
}

static bool imagines(const learner *l)
{
    return l->real < 1;
}

/* How many samples ahead values look. All beyond what the plant needs is noise to them, which a log
 * alone has too few rows to average out. A batch may be paid only at its end. */
static double outlook(const learner *l, int span)
{
    if (l->policy->plant->batch.steps > 0)
        return span + 1;
    return imagines(l) ? fmin(span / 1.6, 32) : fmin(span / 4.0, 20);
}

static phorl_agent_settings agent_settings(const learner *l, int span)
{
    const phorl_plant *plant = l->policy->plant;
    const phorl_policy_settings *given = &plant->policy;
    return (phorl_agent_settings){
        .features = l->policy->features.count,
        .actions = plant->actions.count,
        .hidden = given->hidden,
        .batch = (int)phorl_given_or(given->batch, BATCH),
        .samples = l->method->samples ? (int)phorl_given_or(given->samples, l->method->samples) : 0,
        .discount = phorl_given_or(given->discount, 1 - 1 / outlook(l, span)),
        .polyak = phorl_given_or(given->polyak, POLYAK),
        .rate = phorl_given_or(given->rate, l->method->rate),
        .critic_rate = phorl_given_or(given->critic_rate, l->method->critic_rate),
        .exploration = phorl_given_or(given->exploration, l->method->exploration),
        .decay = given->decay,
        .pessimism = given->pessimism,
        .expectile = given->expectile};
}

static phorl_status equip(learner *l, int span, phorl_error *error)
{
    const phorl_model *model = l->source->model;
    phorl_agent_settings settings = agent_settings(l, span);
    l->agent = phorl_agent_create(&settings, l->options->seed, l->options->threads, &l->arena);
    l->rollouts = PHORL_NEW(&l->arena, phorl_rollout, l->agent.workers);
    for (int worker = 0; worker < l->agent.workers && !l->arena.failed; worker++)
        l->rollouts[worker] =
            phorl_rollout_create(&l->world, l->policy, model->coefficients, l->horizon, &l->arena);
    l->review = phorl_review_create(l->rollouts, l->agent.workers, &l->objective, l->options->seed,
                                    l->policy, &l->arena);
    PHORL_CHECK_MEMORY(&l->arena, error);
    return phorl_calibrate_tariffs(model, l->source->log, &l->arena, &l->objective.tariffs, error);
}

static phorl_status start_dreams(learner *l, phorl_error *error)
{
    const phorl_model *model = l->source->model;
    l->dreams =
        (phorl_dreams){&l->scribe,
                       l->method,
                       .pessimism = {.strength = model->plant->policy.pessimism,
                                     .threshold = fmax(model->threshold, LEAST_THRESHOLD)},
                       .gauge = phorl_gauge_calibrate(model, model->plant->policy.uncertainty,
                                                      l->source->log, l->source->held, &l->arena),
                       .seed = l->options->seed,
                       .rollouts = l->rollouts};
    phorl_dreams_equip(&l->dreams, model, &l->arena);
    PHORL_CHECK_MEMORY(&l->arena, error);
    return PHORL_OK;
}

static size_t round_size(const learner *l)
{
    return (size_t)TILES_IN_A_ROUND * PHORL_TILE * (size_t)l->horizon;
}

static phorl_status init(learner *l, int span, phorl_error *error)
{
    size_t stay = (size_t)PHORL_MIN(l->updates / 4, LONGEST_STAY);
    size_t room = imagines(l) ? stay * (size_t)l->imagined + round_size(l) : 0;
    l->scribe = (phorl_scribe){l->policy, &l->agent, .objective = &l->objective};
    PHORL_TRY(equip(l, span, error));
    PHORL_TRY(phorl_study_operator(l->rollouts, l->options->seed, l->policy, &l->objective,
                                   &l->scribe.logged_reward, &l->arena, error));
    phorl_agent_adopt(&l->agent, l->policy->weights);
    PHORL_TRY(phorl_record_log(&l->scribe, l->source, room, &l->buffer, &l->arena, error));
    return imagines(l) ? start_dreams(l, error) : PHORL_OK;
}

/* The rates fall along a cosine. The actor starts gently, while the critics still know nothing. */
static void set_paces(learner *l)
{
    double done = (l->agent.updates + 0.5) / l->updates;
    l->agent.pace = (1 + cos(M_PI * done)) / 2;
    l->agent.actor_pace = l->agent.pace * pow(fmin(done / WARM_UP, 1), 2);
}

static void step(learner *l)
{
    size_t due = (size_t)(l->agent.updates + 1) * (size_t)l->imagined;
    while (imagines(l) && l->dreams.tiles / TILES_IN_A_ROUND * round_size(l) < due)
        phorl_dream(&l->dreams, TILES_IN_A_ROUND, &l->buffer);
    set_paces(l);
    phorl_buffer_deal(&l->buffer, &l->agent, l->real, l->method->normals, l->options->seed);
    l->method->update(&l->agent);
    l->agent.updates++;
}

/* The share of imagined steps that halted since the review before. */
static double halt_rate(const phorl_dreams *dreams)
{
    return (dreams->all.halts - dreams->settled.halts) /
           fmax(dreams->all.steps - dreams->settled.steps, 1);
}

static void review(learner *l)
{
    phorl_agent_export(&l->agent, l->policy->weights);
    phorl_review_candidate(&l->review, l->agent.updates);
    json_array_append_new(l->curve, json_pack("[iof]", l->agent.updates,
                                              phorl_json_number(phorl_review_reward(&l->review)),
                                              halt_rate(&l->dreams)));
    if (l->agent.updates < l->updates)
        l->dreams.settled = l->dreams.all;
}

static void report(learner *l)
{
    json_t *report = l->policy->report;
    json_object_update_new(report, json_pack("{si sf sO}", "updates", l->agent.updates, "discount",
                                             l->agent.settings.discount, "curve", l->curve));
    phorl_review_conclude(&l->review, l->stops_early && imagines(l), l->scribe.logged_reward);
    if (l->method == &phorl_morel_sac) {
        json_t *in_model = phorl_json_enter(report, "in_model");
        phorl_json_set(in_model, "halted", halt_rate(&l->dreams));
        phorl_json_set(in_model, "threshold",
                       phorl_pessimism_frontier(&l->dreams.pessimism) / l->dreams.gauge.scale);
    }
}

static void keep_learner(void *context, phorl_snapshot *snapshot)
{
    learner *l = context;
    l->agent.updates = (int)phorl_keep_within(snapshot, l->agent.updates, 0, l->updates);
    phorl_agent_keep(&l->agent, snapshot);
    phorl_review_keep(&l->review, snapshot);
    phorl_keep_json(snapshot, &l->curve);
    PHORL_KEEP(snapshot, l->dreams.tiles);
    PHORL_KEEP(snapshot, l->dreams.all);
    PHORL_KEEP(snapshot, l->dreams.settled);
    if (l->agent.updates < l->updates)
        phorl_buffer_keep(&l->buffer, snapshot);
}

static phorl_status run_updates(void *context, phorl_error *error)
{
    learner *l = context;
    while (l->agent.updates < l->updates) {
        PHORL_TRY(phorl_report_progress(l->options, "training the controller",
                                        (double)l->agent.updates / l->updates, error));
        step(l);
        if (phorl_review_is_due(&l->review, l->agent.updates, l->updates))
            review(l);
    }
    return PHORL_OK;
}

static phorl_status train(learner *l, int span, phorl_error *error)
{
    PHORL_TRY(init(l, span, error));
    review(l);
    PHORL_TRY(phorl_run_resumable(l->options, keep_learner, run_updates, l, error));
    report(l);
    return PHORL_OK;
}

/* A learner without a model goes on to learn a short log's noise by heart, so its updates grow with
 * the log. */
static double usual_updates(const phorl_method *method, const phorl_log *log)
{
    double growth = method->real < 1 ? 1 : sqrt((double)log->rows / 4000);
    return method->steps * phorl_clamp(growth, 0.5, 16);
}

phorl_status phorl_learn(const phorl_imagination *source, const phorl_method *method, int updates,
                         int span, const phorl_options *options, phorl_policy *policy,
                         phorl_error *error)
{
    const phorl_policy_settings *given = &policy->plant->policy;
    int horizon = (int)phorl_given_or(given->horizon, span), whole = policy->plant->batch.steps;
    learner l = {source,
                 method,
                 options,
                 policy,
                 .updates = (int)phorl_given_or(updates, usual_updates(method, source->log)),
                 .imagined = (int)phorl_given_or(given->imagined, IMAGINED),
                 .horizon = whole > 0 ? PHORL_MIN(horizon, whole) : horizon,
                 .real = method->real < 1 ? phorl_given_or(given->real, method->real) : 1,
                 .stops_early = updates == PHORL_AUTO,
                 .world = phorl_imagination_world(source),
                 .curve = json_pack("[[sss]]", "updates", "held_out_reward", "halted")};
    phorl_status status = train(&l, span, error);
    json_decref(l.curve);
    phorl_arena_free(&l.arena);
    return status;
}
