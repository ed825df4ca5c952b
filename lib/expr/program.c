#include "expr/program.h"

#include <string.h>

/* The arrays follow the places of the walk. */
typedef struct compiler {
    const phorl_graph *graph;
    phorl_program *program;
    phorl_lanes_op *const *ops;
    int *slot;
    int *uses;  /* that are still to come */
    bool *held; /* a product that its one user, a sum, will compute */
    int *spare; /* a stack of free registers */
    int spare_count;
} compiler;

static int first_register(const phorl_program *program)
{
    return program->input_count + program->constant_count;
}

static int take_register(compiler *c)
{
    if (c->spare_count > 0)
        return c->spare[--c->spare_count];
    return first_register(c->program) + c->program->register_count++;
}

static void release(compiler *c, phorl_expr expr)
{
    int place = c->graph->places[expr];
    if (--c->uses[place] == 0 && c->slot[place] >= first_register(c->program))
        c->spare[c->spare_count++] = c->slot[place];
}

static int emit(compiler *c, const phorl_node *node)
{
    phorl_instruction *instruction = &c->program->instructions[c->program->length++];
    if (node->kind == PHORL_NODE_CALL)
        instruction->callee = node->callee;
    else
        instruction->run = c->ops[node->op];
    instruction->count = node->count;
    instruction->result = take_register(c);
    for (int k = 0; k < PHORL_MAX_OPERANDS; k++)
        instruction->operand[k] =
            k < node->count ? c->slot[c->graph->places[node->operand[k]]] : instruction->result;
    for (int k = 0; k < node->count; k++)
        release(c, node->operand[k]);
    return instruction->result;
}

static bool is_operation(const phorl_node *node, phorl_op op)
{
    return node->kind == PHORL_NODE_OPERATION && node->op == op;
}

/* Marks each product that only one sum uses, to be fused with it. */
static void hold_products(compiler *c, const phorl_walk *walk)
{
    for (int i = 0; i < walk->count; i++) {
        const phorl_node *sum = &c->graph->nodes[walk->nodes[i]];
        for (int k = 0; k < 2 && is_operation(sum, PHORL_OP_ADD); k++) {
            int place = c->graph->places[sum->operand[k]];
            if (is_operation(&c->graph->nodes[sum->operand[k]], PHORL_OP_MULTIPLY) &&
                c->uses[place] == 1) {
                c->held[place] = true;
                break;
            }
        }
    }
}

static phorl_node fused(const compiler *c, const phorl_node *node)
{
    for (int k = 0; k < node->count; k++)
        if (c->held[c->graph->places[node->operand[k]]]) {
            const phorl_expr *factors = c->graph->nodes[node->operand[k]].operand;
            return (phorl_node){.op = PHORL_OP_MULTIPLY_ADD,
                                .kind = PHORL_NODE_OPERATION,
                                .count = 3,
                                .operand = {factors[0], factors[1], node->operand[1 - k]}};
        }
    return *node;
}

static void translate(compiler *c, const phorl_walk *walk)
{
    phorl_program *program = c->program;
    for (int i = program->input_count, constants = 0; i < walk->count; i++) {
        const phorl_node *node = &c->graph->nodes[walk->nodes[i]];
        if (node->kind == PHORL_NODE_CONSTANT) {
            for (int lane = 0; lane < PHORL_TILE; lane++)
                program->constants[constants * PHORL_TILE + lane] = node->value;
            c->slot[i] = program->input_count + constants++;
        } else if (!c->held[i]) {
            phorl_node work = fused(c, node);
            c->slot[i] = emit(c, &work);
        }
    }
}

/* An output that is an input or a constant is copied, so that outputs stay where they are. */
static void place_outputs(compiler *c, const phorl_expr *outputs)
{
    for (int k = 0; k < c->program->output_count; k++) {
        int slot = c->slot[c->graph->places[outputs[k]]];
        phorl_node copy = {
            .op = PHORL_OP_COPY, .kind = PHORL_NODE_OPERATION, .count = 1, .operand = {outputs[k]}};
        c->program->outputs[k] = slot >= first_register(c->program) ? slot : emit(c, &copy);
    }
}

static void count_uses(compiler *c, const phorl_walk *walk, const phorl_expr *outputs)
{
    for (int i = 0; i < walk->count; i++) {
        const phorl_node *node = &c->graph->nodes[walk->nodes[i]];
        c->slot[i] = i;
        c->program->constant_count += node->kind == PHORL_NODE_CONSTANT;
        for (int k = 0; k < node->count; k++)
            c->uses[c->graph->places[node->operand[k]]]++;
    }
    for (int k = 0; k < c->program->output_count; k++)
        c->uses[c->graph->places[outputs[k]]]++;
}

phorl_program phorl_compile(phorl_graph *graph, const phorl_expr *inputs, int input_count,
                            const phorl_expr *outputs, int output_count)
{
    phorl_arena scratch = {0};
    phorl_program program = {.input_count = input_count, .output_count = output_count};
    phorl_expr *roots = PHORL_NEW(&scratch, phorl_expr, input_count + output_count);
    phorl_walk walk = {0};
    if (roots) {
        /* With the inputs walked first, their places are their slots. */
        for (int i = 0; i < input_count + output_count; i++)
            roots[i] = i < input_count ? inputs[i] : outputs[i - input_count];
        walk = phorl_graph_walk(graph, roots, input_count + output_count, &scratch);
    }
    compiler c = {.graph = graph,
                  .program = &program,
                  .ops = phorl_kernels_ops(phorl_kernels_best()),
                  .slot = PHORL_NEW(&scratch, int, walk.count),
                  .uses = PHORL_NEW(&scratch, int, walk.count),
                  .held = PHORL_NEW(&scratch, bool, walk.count),
                  .spare = PHORL_NEW(&scratch, int, walk.count)};
    graph->failed |= scratch.failed;
    if (!graph->failed)
        count_uses(&c, &walk, outputs);
    program.constants = PHORL_NEW_GRID(graph->arena, double, program.constant_count, PHORL_TILE);
    program.outputs = PHORL_NEW(graph->arena, int, output_count);
    program.instructions = PHORL_NEW(graph->arena, phorl_instruction, walk.count + output_count);
    if (roots && !graph->failed && !graph->arena->failed) {
        hold_products(&c, &walk);
        translate(&c, &walk);
        place_outputs(&c, outputs);
    }
    phorl_arena_free(&scratch);
    return program;
}

phorl_frame phorl_frame_create(const phorl_program *program, phorl_arena *arena)
{
    int registers = first_register(program);
    phorl_frame frame = {
        .program = program,
        .input = PHORL_NEW(arena, const double *, registers + program->register_count),
        .output = PHORL_NEW(arena, const double *, program->output_count),
        .registers = PHORL_NEW_GRID(arena, double, program->register_count, PHORL_TILE),
    };
    if (arena->failed)
        return frame;
    for (int i = 0; i < program->constant_count; i++)
        frame.input[program->input_count + i] = program->constants + i * PHORL_TILE;
    for (int i = 0; i < program->register_count; i++)
        frame.input[registers + i] = frame.registers + i * PHORL_TILE;
    for (int k = 0; k < program->output_count; k++)
        frame.output[k] = frame.input[program->outputs[k]];
    return frame;
}

void phorl_frame_run(const phorl_frame *frame, const phorl_functions *functions, int lanes)
{
    const phorl_program *program = frame->program;
    const double *const *slot = frame->input;
    for (int i = 0; i < program->length; i++) {
        const phorl_instruction *step = &program->instructions[i];
        const int *operand = step->operand;
        double *result = frame->registers + (step->result - first_register(program)) * PHORL_TILE;
        if (step->run) {
            step->run(result, slot[operand[0]], slot[operand[1]], slot[operand[2]], lanes);
            continue;
        }
        const double *arguments[PHORL_MAX_OPERANDS];
        for (int k = 0; k < step->count; k++)
            arguments[k] = slot[operand[k]];
        functions->evaluate(functions->context, step->callee, arguments, result, lanes);
    }
}
