/* Claiming nodes, and compiling a partition of them. */
#include "demands.h"
#include "pages.h"
#include "steps/steps.h"

/* These give FP32. For a node that one of them declines, steps/general.c may have a row. */
static const op_lowering ops[] = {
    {"Linear", claim_linear, lower_linear, true},
    {"Conv", claim_convolution, lower_convolution, true},
    {"MaxPool", claim_pool, lower_pool, true},
    {"AveragePool", claim_pool, lower_pool, true},
    {"Resize", claim_resize, lower_resize, false},
    {"Concat", claim_concat, lower_concat, false},
    {"Slice", claim_slice, lower_slice, false},
    {"Split", claim_split, lower_split, false},
    {"Recurrence", claim_recurrence, lower_recurrence, true},
    {"Embedding", claim_embedding, lower_embedding, true},
    {"Attention", claim_attention, lower_attention, false},
    {"CachedAttention", claim_cached_attention, lower_cached_attention, false},
    {"TopTokens", claim_top_tokens, lower_top_tokens, false},
    {"GridSample", claim_grid_sample, lower_grid_sample, false},
    {"RoiAlign", claim_roi_align, lower_roi_align, false},
    {"DFT", claim_fourier, lower_fourier, false},
    {"STFT", claim_fourier, lower_fourier, false},
    {"Random", claim_random, lower_random, false},
    {"LayerNormalization", claim_layer_norm, lower_layer_norm, false},
    {"RMSNormalization", claim_layer_norm, lower_layer_norm, false},
    {"GatherRows", claim_gather_rows, lower_gather_rows, false},
    {"MatMul", claim_floats, lower_matmul, false},
    {"Transpose", claim_floats, lower_any_transpose, false},
};

static const op_lowering *find_op(const qrt_node *node)
{
    const op_lowering *general = find_general_op(node);
    /* A node of a newer version may not have the operands that `claim` expects. */
    const bool gives_floats =
        node->version == 1 && node->outputs[0] && node->outputs[0]->type == QRT_F32;
    for (size_t i = 0; i < sizeof ops / sizeof *ops; i++)
        if (is_op(node, ops[i].op) && (!general || (gives_floats && !ops[i].claim(node))))
            return &ops[i];
    static const op_lowering others = {"", claim_elementwise, lower_elementwise, false};
    return general ? general : &others;
}

static bool gives_any_type(const op_lowering *op, const qrt_node *node)
{
    return op->claim == claim_elementwise || op == find_general_op(node);
}

static bool any_annotated(const qrt_operand *const *operands, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (operands[i] && operands[i]->quant)
            return true;
    return false;
}

const char *claim_node(void *opened, const qrt_node *node)
{
    (void)opened;
    const op_lowering *op = find_op(node);
    if (node->version > (op->claim == claim_convolution ? 3 : is_op(node, "Resize") ? 2 : 1))
        return "this version of the op is newer than the plugin";
    if (any_annotated(node->outputs, node->output_count))
        return "no kernel for a quantized output";
    if (!op->reads_annotations && any_annotated(node->inputs, node->input_count))
        return "no kernel for this op on quantized inputs";
    if (!node->outputs[0] || (node->outputs[0]->type != QRT_F32 && !gives_any_type(op, node)))
        return "no kernel for an output that is not FP32";
    return op->claim(node);
}

/* Allocates the steps and slots, and finds whether each buffer is read as FP32 or quantized. */
static bool find_demands(lowering *l)
{
    program *p = l->program;
    const qrt_partition *part = p->partition;
    l->demands = lower_alloc(l, part->buffer_count * sizeof *l->demands);
    if (!l->demands)
        return false;
    note_demands(l);
    size_t inputs = 0, outputs = 0;
    for (size_t n = 0; n < part->node_count; n++) {
        const qrt_node *node = part->nodes[n];
        inputs += node->input_count;
        outputs += node->output_count;
    }

    /* An input needs at most three slots: a constant, quantized values and row ranges. An output
     * needs at most three steps, and one slot for the constant that a Split cuts it from. A Conv
     * may need one more step for each input. */
    p->slot_count = slot_of_buffer(part->buffer_count);
    p->slots = lower_alloc(l, (p->slot_count + 3 * inputs + outputs) * sizeof *p->slots);
    p->steps = lower_alloc(l, (3 * outputs + inputs) * sizeof *p->steps);
    for (size_t i = 0; p->slots && i < part->buffer_count; i++)
        p->slots[slot_of_buffer(i)] = (slot){.count = part->buffers[i]->count,
                                             .unit = 1,
                                             .unit_bytes = part->buffers[i]->element_bytes};
    return !l->out_of_memory;
}

static bool pack_weights(const lowering *l, qrt_team *team)
{
    const size_t filters = convolution_weight_bytes(l), bytes = filters + gemm_weight_bytes(l);
    if (!bytes)
        return true;
    char *memory = l->program->weights = l->program->device->host->alloc(bytes);
    if (!memory)
        return false;
    fault_in_huge_pages(memory, bytes, team);
    pack_convolutions(l, memory, team);
    pack_gemms(l, memory + filters, team);
    allow_huge_pages(memory, bytes);
    return true;
}

static bool lower_partition(program *p, qrt_team *team, read_outcome *reading)
{
    lowering l = {.program = p, .reading = reading};
    if (!find_demands(&l))
        return false;
    while (l.node < p->partition->node_count) {
        const qrt_node *node = p->partition->nodes[l.node];
        if (!find_op(node)->lower(&l, node) || l.out_of_memory)
            return false;
    }
    return pack_weights(&l, team);
}

qrt_status program_compile(void *opened, const qrt_partition *partition, qrt_team *team,
                           void **compiled, qrt_error *error)
{
    const device *d = opened;
    program *p = d->host->alloc(sizeof *p);
    read_outcome reading = {.error = error};
    if (p) {
        *p = (program){.device = d, .partition = partition};
        if (lower_partition(p, team, &reading) && reading.status == QRT_OK) {
            *compiled = p;
            return QRT_OK;
        }
        program_release(p);
    }
    if (reading.status != QRT_OK)
        return reading.status;
    return report(error, QRT_NO_MEMORY, "out of memory while compiling for the CPU");
}

void program_release(void *compiled)
{
    program *p = compiled;
    const qrt_host *host = p->device->host;
    while (p->allocations) {
        void **link = p->allocations;
        p->allocations = *link;
        host->free(link);
    }
    host->free(p->weights);
    host->free(p);
}
