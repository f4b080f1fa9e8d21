/* Claims a Recurrence, and makes its steps. */
#include "steps/recurrent/recurrence.h"
#include "steps/steps.h"

#include <math.h>

enum input { X, WEIGHT, BIAS, LENGTHS, FIRST_H, FIRST_C, PEEPHOLES };
enum output { Y, LAST_H, LAST_C };

enum cell { RNN, GRU, LSTM, CELL_COUNT };
enum direction { FORWARD, REVERSE, BIDIRECTIONAL, DIRECTION_COUNT };

/* The most units at which a sum of 255 x -128 still fits int32. */
enum { MAX_INTEGER_UNITS = INT32_MAX / (QUANTIZED_MAX * -INT8_MIN) };

static enum cell cell_of(const qrt_node *node)
{
    return text_choice(node, "cell", (const char *[]){"RNN", "GRU", "LSTM"}, CELL_COUNT);
}

static enum direction direction_of(const qrt_node *node)
{
    return text_choice(node, "direction", (const char *[]){"forward", "reverse", "bidirectional"},
                       DIRECTION_COUNT);
}

const char *claim_recurrence(const qrt_node *node)
{
    const qrt_operand *weight = node->inputs[WEIGHT];
    const qrt_operand *bias = qrt_node_input(node, BIAS);
    const qrt_operand *peepholes = qrt_node_input(node, PEEPHOLES);
    for (size_t i = 0; i < node->input_count; i++)
        if (i != WEIGHT && node->inputs[i] && node->inputs[i]->quant)
            return "only the weights may be quantized";
    if (!weight->constant || (bias && !bias->constant) || (peepholes && !peepholes->constant))
        return "the weights, the bias and the peepholes must be constants";
    return weight->quant && fixed_width(weight) > MAX_INTEGER_UNITS
               ? "the sums could overflow 32 bits"
               : NULL;
}

static float float_at(const qrt_node *node, const char *name, size_t index, float absent)
{
    const qrt_attribute *list = qrt_node_attribute(node, name);
    return list && list->floats && index < list->count ? list->floats[index] : absent;
}

/* The names of one direction follow those of the direction before it. */
static void read_functions(const qrt_node *node, size_t way, gate_function *found)
{
    static const char *const names[FUNCTION_KINDS] = {"Sigmoid", "Tanh", "Relu", "HardSigmoid"};
    const size_t count = (size_t)cell_of(node) + 1;
    for (size_t i = 0; i < count; i++)
        found[i].kind = i == FUNCTION_F && count > 1 ? FUNCTION_SIGMOID : FUNCTION_TANH;
    const char *name = qrt_node_text(node, "activations", NULL);
    for (size_t i = 0, hard_sigmoids = 0; name && i < (way + 1) * count; i++) {
        function_kind kind = 0;
        while (kind < FUNCTION_HARD_SIGMOID && strncmp(name, names[kind], strlen(names[kind])) != 0)
            kind++;
        found[i % count] =
            (gate_function){kind, float_at(node, "activation_alpha", hard_sigmoids, 0.2F),
                            float_at(node, "activation_beta", hard_sigmoids, 0.5F)};
        hard_sigmoids += kind == FUNCTION_HARD_SIGMOID;
        name += strcspn(name, ",");
        name += *name == ',';
    }
}

/* One direction's part of a constant, padded. An absent constant gives zeros. */
static const float *own_part(lowering *l, const qrt_operand *constant, size_t way, size_t count)
{
    const char *all = constant ? constant->constant : NULL;
    return lower_floats(l, all ? all + way * count * sizeof(float) : NULL, count, 0);
}

static void describe_phases(lowering *l, recurrence *p, const qrt_node *node, size_t way)
{
    const qrt_operand *peepholes = qrt_node_input(node, PEEPHOLES);
    const bool rough = p->kind == TILE_BYTES && qrt_node_int(node, "relaxed", 0);
    const enum cell cell = cell_of(node);
    cell_phase c = {.size = p->size,
                    .byte_rows = p->kind == TILE_FLOATS ? 0 : 2 - rough,
                    .reset_bias = own_part(l, qrt_node_input(node, BIAS), way, p->size),
                    .peepholes =
                        peepholes ? own_part(l, peepholes, way, CELL_GATE * p->size) : NULL,
                    .clip = qrt_node_float(node, "clip", INFINITY),
                    .coupled = qrt_node_int(node, "input_forget", 0)};
    read_functions(node, way, c.functions);
    const bool plain =
        !peepholes && !c.coupled && isinf(c.clip) && !qrt_node_attribute(node, "activations");
    c.style = !plain ? CELL_GENERAL : rough ? CELL_ROUGH : CELL_PLAIN;
    c.kind = cell == LSTM ? PHASE_LSTM : cell == GRU ? PHASE_GRU : PHASE_RNN;
    for (size_t i = 0; i < p->phase_count; i++) {
        if (p->phase_count > 1)
            c.kind = i ? PHASE_GRU_HIDDEN : PHASE_GRU_GATES;
        const size_t columns = round_up(p->size, CELL_GROUP) * phase_gates(c.kind);
        p->phases[way][i] = (phase){c, .strips = divide_up(columns, STRIP_COLUMNS)};
    }
}

static void describe(lowering *l, recurrence *p, const qrt_node *node)
{
    const qrt_operand *x = node->inputs[X], *weight = node->inputs[WEIGHT];
    const size_t quantized_bytes = l->program->device->isa.kernels->tiles->quantized_bytes;
    const bool batch_first = qrt_node_int(node, "layout", 0);
    const bool resets_first = cell_of(node) == GRU && !qrt_node_int(node, "linear_before_reset", 0);
    *p = (recurrence){.size = fixed_width(weight),
                      .gates = (size_t)(x->shape[2] / node->outputs[Y]->shape[2]),
                      .directions = 1 + (direction_of(node) == BIDIRECTIONAL),
                      .phase_count = 1 + resets_first,
                      .reversed = direction_of(node) == REVERSE,
                      .batch_first = batch_first,
                      .time = x->dims[batch_first],
                      .batch = x->dims[!batch_first],
                      .kind = weight->quant ? TILE_BYTES : TILE_FLOATS,
                      .step_depth = weight->quant ? STEP_BYTES / quantized_bytes : 1};
    p->steps = divide_up(p->size, p->step_depth);
    p->strip_bytes = p->steps * STRIP_COLUMNS * (weight->quant ? p->step_depth : sizeof(float));
    for (size_t way = 0; way < p->directions; way++)
        describe_phases(l, p, node, way);
}

bool lower_recurrence(lowering *l, const qrt_node *node)
{
    recurrence *p = lower_alloc(l, sizeof *p);
    if (!p)
        return false;
    describe(l, p, node);
    if (!pack_recurrence(l, p, node->inputs[WEIGHT]))
        return false;
    lower_step(l, (step){.run = start_recurrence, .data = p});
    p->states = lower_temporary(l, (slot){.count = node->outputs[LAST_H]->count,
                                          .unit = p->size,
                                          .unit_bytes = state_bytes(p)});
    p->x = lower_values(l, node->inputs[X]);
    p->lengths = lower_values(l, qrt_node_input(node, LENGTHS));
    p->first_h = lower_values(l, qrt_node_input(node, FIRST_H));
    p->first_c = lower_values(l, qrt_node_input(node, FIRST_C));
    p->y = lower_output(l, node->outputs[Y], p->directions * p->size, false);
    p->last_h = lower_values(l, node->outputs[LAST_H]);
    p->last_c = lower_values(l, node->output_count > LAST_C ? node->outputs[LAST_C] : NULL);
    const size_t byte_rows = p->phases[0][0].cell.byte_rows;
    lower_step(l, (step){.run = run_recurrence,
                         .scratch_bytes = recurrence_scratch,
                         .data = p,
                         .node_count = 1,
                         .kernel = "recurrence",
                         .precision = (const char *[]){"fp32", "int8", "int16"}[byte_rows]});
    return true;
}
