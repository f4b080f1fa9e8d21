/* Splits a seq2seq graph into Optimum's three files: an encoder; a decoder for the first token,
 * which also outputs every layer's keys and values; and a decoder that takes them back as its
 * past. */
#include "core/formats/model.h"
#include "core/formats/onnx/onnx.h"
#include "core/ops/copy.h"
#include "core/ops/nn/heads.h"
#include "core/passes/rewrite.h"
#include "core/passes/specialize/match_decoder.h"

enum { PAST_LENGTH_AXIS = 2 };

typedef struct cutter {
    arena *arena;
    decoder decoder;
    const value *encoded;
    qrt_error *error;
} cutter;

static qrt_status find_encoded(cutter *c)
{
    for (size_t i = 0; i < c->decoder.layers.count; i++) {
        const node *cross = c->decoder.layers.items[i].cross;
        for (int slot = ATTENTION_K; slot <= ATTENTION_V; slot++) {
            const node *linear = producer_of(cross->inputs[slot], OP_LINEAR);
            if (!linear || (c->encoded && linear->inputs[LINEAR_X] != c->encoded))
                return FAIL(c->error, QRT_UNSUPPORTED,
                            "%s: Attention \"%s\" does not read projections of the encoder's "
                            "output, so the model cannot be cut into an encoder and a decoder",
                            c->decoder.graph->source, cross->name);
            c->encoded = linear->inputs[LINEAR_X];
        }
    }
    return QRT_OK;
}

static copier open_part(const cutter *c)
{
    graph *part = graph_create(c->arena, c->decoder.graph->source);
    copy_properties(part, c->decoder.graph);
    return copier_open(c->arena, part, c->decoder.graph, c->error);
}

static const value *model_input(const cutter *c, int index)
{
    return c->decoder.graph->inputs.items[index];
}

static copier cut_encoder(const cutter *c)
{
    copier part = open_part(c);
    copy_input(&part, model_input(c, SEQ2SEQ_IDS));
    copy_input(&part, model_input(c, SEQ2SEQ_MASK));
    graph_add_output(part.builder.graph, ENCODED_OUTPUT, copy_value(&part, c->encoded));
    return part;
}

/* ---- Keys and values between runs, which are [batch, heads, length, width] ---- */

static const char *state_name(const cutter *c, const char *prefix, size_t layer, bool cross,
                              int slot)
{
    return arena_printf(c->arena, "%s.%zu.%s.%s", prefix, layer, cross ? "encoder" : "decoder",
                        slot == ATTENTION_K ? "key" : "value");
}

static value *split_heads(builder *b, const node *attention, value *x)
{
    return heads_split(b, x, node_int(attention, "heads", 1));
}

static value *add_past(graph *g, const char *name, const node *attention, int slot,
                       const dim *length)
{
    const int64_t heads = node_int(attention, "heads", 1);
    const dim *shape[] = {g->inputs.items[0]->shape[0], dim_constant(g->dims, heads), length,
                          dim_constant(g->dims, attention->inputs[slot]->shape[2]->value / heads)};
    return graph_add_input(g, name, QRT_F32, HEADS_RANK, shape);
}

/* ---- The decoders ---- */

static void copy_decoder_inputs(const cutter *c, copier *part)
{
    copy_input(part, model_input(c, SEQ2SEQ_MASK))->name = ENCODED_MASK_INPUT;
    copy_input(part, model_input(c, SEQ2SEQ_DECODER_IDS))->name = seq2seq_input_names[SEQ2SEQ_IDS];
}

static void add_logits(const cutter *c, copier *part)
{
    graph_add_output(part->builder.graph, SEQ2SEQ_LOGITS,
                     copy_value(part, c->decoder.graph->outputs.items->value));
}

static copier cut_decoder(const cutter *c)
{
    copier part = open_part(c);
    builder *b = &part.builder;
    copy_decoder_inputs(c, &part);
    copy_input(&part, c->encoded)->name = ENCODED_INPUT;
    add_logits(c, &part);
    for (size_t i = 0; i < 2 * c->decoder.layers.count; i++) {
        const decoder_layer *layer = &c->decoder.layers.items[i / 2];
        const node *n = i % 2 ? layer->cross : layer->self;
        for (int slot = ATTENTION_K; slot <= ATTENTION_V; slot++) {
            value *x = copy_value(&part, n->inputs[slot]);
            b->name = state_name(c, "present", i / 2, i % 2, slot);
            graph_add_output(b->graph, b->name, split_heads(b, n, x));
        }
    }
    return part;
}

/* Copies one decoder layer, and sets presents[0] and presents[1] to its keys and values. */
static void copy_layer_with_past(const cutter *c, copier *part, size_t index, const dim *length,
                                 value *bias, graph_output *presents)
{
    builder *b = &part->builder;
    const decoder_layer *layer = &c->decoder.layers.items[index];
    value *inputs[ATTENTION_INPUTS] = {[ATTENTION_BIAS] = bias};
    inputs[ATTENTION_Q] = copy_value(part, layer->self->inputs[ATTENTION_Q]);
    for (int slot = ATTENTION_K; slot <= ATTENTION_V; slot++) {
        value *past = add_past(b->graph, state_name(c, "past_key_values", index, false, slot),
                               layer->self, slot, length);
        value *latest = copy_value(part, layer->self->inputs[slot]);
        b->name = state_name(c, "present", index, false, slot);
        value *all = BUILD_WITH(b, OP_CONCAT, ATTRS(ATTR_INT("axis", PAST_LENGTH_AXIS)), past,
                                split_heads(b, layer->self, latest));
        *presents++ = (graph_output){b->name, all};
        inputs[slot] = heads_join(b, all);
    }
    b->name = layer->self->name;
    const node *attention = build_like(b, layer->self, inputs);
    part->values[layer->self->outputs[0]->id] = attention ? attention->outputs[0] : NULL;
    for (int slot = ATTENTION_K; slot <= ATTENTION_V; slot++) {
        b->name = state_name(c, "past_key_values", index, true, slot);
        value *past = add_past(b->graph, b->name, layer->cross, slot,
                               part->dims[c->decoder.source_length->id]);
        part->values[layer->cross->inputs[slot]->id] = heads_join(b, past);
    }
}

static copier cut_decoder_with_past(const cutter *c)
{
    const decoder *d = &c->decoder;
    copier part = open_part(c);
    graph *g = part.builder.graph;
    const dim *one = dim_constant(g->dims, 1);
    part.dims[d->target_length->id] = one;
    copy_decoder_inputs(c, &part);

    const dim *length = dim_symbol(g->dims, "past_decoder_sequence");
    copier whole_text = copier_open(c->arena, g, d->graph, c->error);
    whole_text.dims[d->batch->id] = part.dims[d->batch->id];
    whole_text.dims[d->target_length->id] = dim_add(length, one);
    value *bias = copy_value(&whole_text, d->bias_row);
    part.builder.status = whole_text.builder.status;

    graph_output *presents = ARENA_NEW(c->arena, graph_output, 2 * d->layers.count);
    for (size_t i = 0; i < d->layers.count; i++)
        copy_layer_with_past(c, &part, i, length, bias, presents + 2 * i);
    add_logits(c, &part);
    for (size_t i = 0; i < 2 * d->layers.count; i++)
        graph_add_output(g, presents[i].name, presents[i].value);
    return part;
}

typedef struct write_job {
    arena *arena;
    const graph *graph;
    const char *folder;
} write_job;

static qrt_status write_parts(void *context, qrt_error *error)
{
    static copier (*const cuts[])(const cutter *) = {cut_encoder, cut_decoder,
                                                     cut_decoder_with_past};
    onnx_part parts[COUNT_OF(cuts)] = {
        {.name = ENCODER_FILE}, {.name = DECODER_FILE}, {.name = DECODER_WITH_PAST_FILE}};
    write_job *job = context;
    cutter c = {.arena = job->arena = arena_create(NULL), .error = error};
    TRY(match_decoder(c.arena, job->graph, &c.decoder, error));
    TRY(find_encoded(&c));
    for (size_t i = 0; i < COUNT_OF(cuts); i++) {
        const builder made = cuts[i](&c).builder;
        TRY(made.status);
        parts[i].graph = made.graph;
    }
    return onnx_write_shared(parts, COUNT_OF(parts), job->folder, SHARED_WEIGHTS_FILE, error);
}

qrt_status model_write_seq2seq(const graph *g, const char *folder, qrt_error *error)
{
    write_job job = {.graph = g, .folder = folder};
    const qrt_status status = guarded(write_parts, &job, error);
    arena_destroy(job.arena);
    return status;
}
