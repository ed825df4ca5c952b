#include "model/pool.h"

#include <stdlib.h>

enum { CANDIDATES = 3072 };
static const double NEGLIGIBLE = 1e-4, NEAR_GATE = 0.8;

typedef struct candidate {
    double badness;
    size_t index;
    bool near;
} candidate;

typedef struct search {
    phorl_pool *pool;
    const phorl_collocation *points;
    const phorl_laws *laws;
    int member;
    candidate *candidates; /* [CANDIDATES] */
    double *residuals;     /* [parts][CANDIDATES] */
} search;

static bool is_outside(size_t index)
{
    return index % 8 != 0;
}

static void examine_candidates(const search *s)
{
    phorl_examiner *examiner = &s->pool->examiner;
    for (size_t first = 0; first < CANDIDATES; first += PHORL_TILE) {
        for (size_t i = first; i < first + PHORL_TILE; i++)
            phorl_collocation_load(s->points, i, is_outside(i), &examiner->track, (int)(i - first));
        const double *const *found = phorl_examine(examiner, s->member);
        for (int part = 0; part < s->laws->part_count; part++)
            phorl_lanes_copy(s->residuals + (size_t)part * CANDIDATES + first, found[part], 1);
        const float *gate = phorl_viewpoint_of(&examiner->forecaster, s->member)->gate;
        for (size_t i = first; i < first + PHORL_TILE; i++)
            s->candidates[i] = (candidate){-INFINITY, i, gate[i - first] > NEAR_GATE};
    }
}

/* A part is scaled by its violations, so that small ones are mended with as small a change. */
static phorl_need need_of(const search *s, int part)
{
    const double *residuals = s->residuals + (size_t)part * CANDIDATES;
    phorl_tally logged = {0};
    phorl_need need = {0};
    for (size_t i = 0; i < CANDIDATES; i++) {
        if (!isfinite(residuals[i]))
            continue;
        double violation = phorl_violation(s->laws, part, residuals[i]);
        need.worst = fmax(need.worst, violation);
        need.near |= s->candidates[i].near && violation > 0;
        if (!is_outside(i))
            phorl_tally_add(&logged, residuals[i]);
    }
    if (need.worst <= NEGLIGIBLE * phorl_tally_rms(&logged))
        need = (phorl_need){0};
    need.scale = fmax(need.worst, 0.03 * phorl_tally_rms(&logged));
    return need;
}

static int worst_first(const void *a, const void *b)
{
    const candidate *x = a, *y = b;
    return x->badness != y->badness ? (x->badness < y->badness) - (x->badness > y->badness)
                                    : (x->index > y->index) - (x->index < y->index);
}

/* Those nearest to breaking a law follow those that break one. Says whether any does. */
static bool rank_candidates(const search *s)
{
    bool broken = false;
    for (int part = 0; part < s->laws->part_count; part++) {
        if (!phorl_is_trained_for(s->points->model, part))
            continue;
        phorl_need need = s->pool->needs[part] = need_of(s, part);
        broken |= need.worst > 0;
        for (size_t i = 0; i < CANDIDATES && need.scale > 0; i++) {
            double residual = s->residuals[(size_t)part * CANDIDATES + i] / need.scale;
            if (isfinite(residual))
                s->candidates[i].badness =
                    fmax(s->candidates[i].badness,
                         s->laws->parts[part].equality ? fabs(residual) : residual);
        }
    }
    qsort(s->candidates, CANDIDATES, sizeof *s->candidates, worst_first);
    return broken;
}

/* Half of the points outside are the worst candidates, and the rest are new. */
static void place_points(const search *s)
{
    const candidate *worst = s->candidates;
    for (int lane = 0; lane < PHORL_TILE; lane++)
        for (int tile = 0; tile < PHORL_POOL_TILES; tile++) {
            bool chosen = lane >= PHORL_LOGGED_LANES && lane % 2 == 0;
            size_t index =
                chosen ? worst++->index : CANDIDATES + (size_t)(tile * PHORL_TILE + lane);
            phorl_collocation_load(s->points, index,
                                   chosen ? is_outside(index) : lane >= PHORL_LOGGED_LANES,
                                   &s->pool->tiles[tile].track, lane);
        }
}

/* Where the physics is not a number, neither are the laws, and the point is ignored. */
static void freeze(const search *s, const phorl_pool_tile *tile, int variant)
{
    const phorl_model *model = s->points->model;
    phorl_examiner *examiner = &s->pool->examiner;
    const phorl_viewpoint *view = phorl_viewpoint_of(&examiner->forecaster, s->member);
    double *now = phorl_track_at(&tile->track, 0, 0);
    int values = model->features.count * PHORL_TILE;
    phorl_examiner_nudge(examiner, variant, now);
    phorl_forecaster_propose(&examiner->forecaster, s->member, now);
    phorl_examiner_screen(examiner, s->member, now);
    phorl_examiner_restore(examiner, variant, now);
    phorl_lanes_copy(tile->next + phorl_offset(model->plant->width, 0, variant),
                     phorl_track_at(&tile->track, 1, 0), model->plant->states.count);
    for (int at = 0; at < values; at++)
        tile->features[variant * values + at] =
            fabsf(view->features[at]) < 1e6F ? view->features[at] : 0;
    memcpy(tile->gates + variant * PHORL_TILE, view->gate, PHORL_TILE * sizeof(float));
}

bool phorl_pool_gather(phorl_pool *pool, const phorl_collocation *points, int member,
                       phorl_arena *arena)
{
    const phorl_model *model = points->model;
    const phorl_laws *laws = &model->plant->laws;
    int width = model->plant->width, variants = laws->direction_count + 1,
        features = model->features.count;
    *pool = (phorl_pool){phorl_examiner_create(points, arena),
                         PHORL_NEW(arena, phorl_need, laws->part_count),
                         .coordinates = PHORL_NEW_GRID(arena, float, PHORL_POOL_SIZE, features)};
    for (phorl_pool_tile *tile = pool->tiles; tile < pool->tiles + PHORL_POOL_TILES; tile++)
        *tile = (phorl_pool_tile){phorl_track_create(width, model->depth, 1, arena),
                                  PHORL_NEW_GRID(arena, float, variants, (features * PHORL_TILE)),
                                  PHORL_NEW_GRID(arena, float, variants, PHORL_TILE),
                                  PHORL_NEW(arena, double, phorl_offset(width, 0, variants))};
    search s = {pool,
                points,
                laws,
                member,
                PHORL_NEW(arena, candidate, CANDIDATES),
                PHORL_NEW_GRID(arena, double, laws->part_count, CANDIDATES)};
    if (arena->failed)
        return false;
    examine_candidates(&s);
    if (!rank_candidates(&s))
        return false;
    place_points(&s);
    for (int tile = 0; tile < PHORL_POOL_TILES; tile++)
        for (int variant = 0; variant < variants; variant++)
            freeze(&s, &pool->tiles[tile], variant);
    for (int point = 0; point < PHORL_POOL_SIZE; point++)
        for (int i = 0; i < features; i++)
            pool->coordinates[point * features + i] =
                pool->tiles[point / PHORL_TILE].features[i * PHORL_TILE + point % PHORL_TILE] / 3;
    return true;
}
