/* The implicit sub-step: RODAS (Hairer and Wanner, Solving Ordinary Differential Equations II), a
 * Rosenbrock method of order four that is L-stable and stiffly accurate.
 *
 * It never iterates, so like the explicit step it is one expression, from the Jacobian through the
 * elimination to the last stage. The Jacobian's zeros fold away, and the adjoint is exact. */
#include "plant/reader.h"

#include "expr/derive.h"

enum { STAGES = 6 };

static const double DIAGONAL = 0.25;

/* The last row of ADVANCE gives the step's result. */
static const double TIME[STAGES + 1] = {0, 0.386, 0.21, 0.63, 1, 1, 1};
static const double DRIFT[STAGES] = {0.25, -0.1043, 0.1035, -0.0362, 0, 0};
static const double ADVANCE[STAGES + 1][STAGES] = {
    {0},
    {1.544},
    {0.9466785280815826, 0.2557011698983284},
    {3.314825187068521, 2.896124015972201, 0.9986419139977817},
    {1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950},
    {1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950, 1},
    {1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950, 1, 1},
};
static const double COUPLING[STAGES][STAGES] = {
    {0},
    {-5.6688},
    {-2.430093356833875, -0.2063599157091915},
    {-0.1073529058151375, -9.594562251023355, -20.47028614809616},
    {7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160},
    {8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136,
     -6.058818238834054},
};

typedef struct builder {
    phorl_reader *reader;
    phorl_graph *graph;
    int states;
    phorl_expr step, per_step;
    phorl_expr *point;  /* [width] where the rates are taken */
    phorl_expr *drift;  /* [states] the rates' slopes in time */
    phorl_expr *stages; /* [STAGES][states] */
    /* [states][states] the Jacobian less 1 / (DIAGONAL step), and then its factors. Each pivot
     * becomes minus its reciprocal, so that a solution takes only products and sums. */
    phorl_expr *matrix;
    int *order;      /* [states] of the pivots; those from the current one on are still to come */
    int *neighbours; /* [states] entries beside the diagonal in what is left of a row and column */
} builder;

static phorl_expr *entry(const builder *b, int row, int column)
{
    return &b->matrix[row * b->states + column];
}

static phorl_expr scaled(phorl_graph *graph, double factor, phorl_expr term)
{
    return phorl_binary(graph, PHORL_OP_MULTIPLY, phorl_constant(graph, factor), term);
}

static void add_to_entry(builder *b, int row, int column, phorl_expr factor, phorl_expr term)
{
    phorl_expr *sum = entry(b, row, column);
    bool is_new = *sum == PHORL_ZERO && term != PHORL_ZERO && row != column;
    b->neighbours[row] += is_new;
    b->neighbours[column] += is_new;
    *sum = phorl_add_product(b->graph, *sum, factor, term);
}

/* `slopes` [width] is scratch. */
static void differentiate(builder *b, phorl_expr *slopes)
{
    const phorl_plant *plant = b->reader->plant;
    phorl_expr seed = PHORL_ONE, shift = scaled(b->graph, -1 / DIAGONAL, b->per_step);
    for (int column = 0; column < plant->width; column++)
        b->point[column] = phorl_variable(b->graph, column, 1);
    for (int row = 0; row < b->states; row++) {
        phorl_pull_back(b->graph, &b->reader->rates[row], &seed, 1, b->point, slopes, plant->width);
        for (int column = 0; column < b->states; column++)
            add_to_entry(b, row, column, PHORL_ONE, slopes[column]);
        add_to_entry(b, row, row, PHORL_ONE, shift);
        b->drift[row] = slopes[plant->elapsed];
        b->order[row] = row;
    }
}

/* The state with the fewest neighbours makes the fewest new entries. Lanes share their pivots, so
 * these are on the diagonal; a step for which that is poor shows in its measured error. */
static int choose_pivot(builder *b, int turn)
{
    int best = turn;
    for (int i = turn; i < b->states; i++)
        best = b->neighbours[b->order[i]] < b->neighbours[b->order[best]] ? i : best;
    int pivot = b->order[best];
    b->order[best] = b->order[turn];
    return b->order[turn] = pivot;
}

static void eliminate(builder *b, int turn)
{
    int pivot = choose_pivot(b, turn);
    phorl_expr *inverse = entry(b, pivot, pivot);
    *inverse = phorl_binary(b->graph, PHORL_OP_DIVIDE, phorl_constant(b->graph, -1), *inverse);
    for (int i = turn + 1; i < b->states; i++) {
        int row = b->order[i];
        phorl_expr *factor = entry(b, row, pivot);
        b->neighbours[row] -= (*factor != PHORL_ZERO) + (*entry(b, pivot, row) != PHORL_ZERO);
        *factor = phorl_binary(b->graph, PHORL_OP_MULTIPLY, *factor, *inverse);
        for (int j = turn + 1; j < b->states && *factor != PHORL_ZERO; j++)
            add_to_entry(b, row, b->order[j], *factor, *entry(b, pivot, b->order[j]));
    }
}

/* Adds the products of one row's entries, in the pivots from `first` to before `end`. */
static void substitute_row(const builder *b, int row, int first, int end, phorl_expr *x)
{
    for (const int *column = b->order + first; column < b->order + end; column++)
        x[row] = phorl_add_product(b->graph, x[row], *entry(b, row, *column), x[*column]);
}

static void solve(const builder *b, phorl_expr *x)
{
    for (int turn = 0; turn < b->states; turn++)
        substitute_row(b, b->order[turn], 0, turn, x);
    for (int turn = b->states - 1; turn >= 0; turn--) {
        int row = b->order[turn];
        substitute_row(b, row, turn + 1, b->states, x);
        x[row] = phorl_binary(b->graph, PHORL_OP_MULTIPLY, x[row], *entry(b, row, row));
    }
}

static phorl_expr add_stages(const builder *b, phorl_expr sum, const double *weights, int state)
{
    for (int k = 0; k < STAGES; k++)
        sum = phorl_add_product(b->graph, sum, phorl_constant(b->graph, weights[k]),
                                b->stages[k * b->states + state]);
    return sum;
}

static void move_point(const builder *b, int stage)
{
    int elapsed = b->reader->plant->elapsed;
    for (int i = 0; i < b->states; i++)
        b->point[i] = add_stages(b, phorl_variable(b->graph, i, 1), ADVANCE[stage], i);
    b->point[elapsed] = phorl_add_product(b->graph, phorl_variable(b->graph, elapsed, 1),
                                          phorl_constant(b->graph, TIME[stage]), b->step);
}

static void take_stage(const builder *b, int stage)
{
    phorl_graph *graph = b->graph;
    phorl_expr *x = b->stages + stage * b->states;
    move_point(b, stage);
    for (int i = 0; i < b->states; i++)
        x[i] = b->reader->rates[i];
    phorl_substitute(graph, x, b->states, b->point, b->reader->plant->width, 1);
    for (int i = 0; i < b->states; i++) {
        phorl_expr earlier = add_stages(b, PHORL_ZERO, COUPLING[stage], i);
        x[i] = phorl_add_product(graph, x[i], b->per_step, earlier);
        x[i] = phorl_add_product(graph, x[i], scaled(graph, DRIFT[stage], b->step), b->drift[i]);
    }
    solve(b, x);
}

phorl_status phorl_compile_implicit(phorl_reader *reader)
{
    phorl_plant *plant = reader->plant;
    phorl_graph *graph = reader->graph;
    phorl_arena *scratch = reader->scratch;
    int states = plant->states.count;
    phorl_expr step = phorl_variable(graph, plant->width + phorl_knob_of_substep(plant), 0);
    builder b = {reader,
                 graph,
                 states,
                 step,
                 .per_step = phorl_binary(graph, PHORL_OP_DIVIDE, PHORL_ONE, step),
                 .point = PHORL_NEW(scratch, phorl_expr, plant->width),
                 .drift = PHORL_NEW(scratch, phorl_expr, states),
                 .stages = PHORL_NEW_GRID(scratch, phorl_expr, STAGES, states),
                 .matrix = PHORL_NEW_GRID(scratch, phorl_expr, states, states),
                 .order = PHORL_NEW(scratch, int, states),
                 .neighbours = PHORL_NEW(scratch, int, states)};
    phorl_expr *slopes = PHORL_NEW(scratch, phorl_expr, plant->width);
    PHORL_CHECK_MEMORY(scratch, reader->error);
    differentiate(&b, slopes);
    for (int turn = 0; turn < states && !graph->failed; turn++)
        eliminate(&b, turn);
    for (int stage = 0; stage < STAGES && !graph->failed; stage++)
        take_stage(&b, stage);
    move_point(&b, STAGES);
    b.point[states] = b.point[plant->elapsed];
    plant->implicit_substep = phorl_reader_compile(reader, b.point, states + 1);
    plant->has_implicit = !graph->failed;
    return PHORL_OK;
}
