#include "core/base/file.h"
#include "core/formats/model.h"
#include "core/formats/onnx/onnx.h"
#include "core/ops/copy.h"
#include "core/passes/passes.h"

/* Maps the source graph's input `name` to `v`. */
static qrt_status bind(copier *c, const graph *source, const char *name, value *v)
{
    for (size_t i = 0; i < source->inputs.count; i++) {
        const value *input = source->inputs.items[i];
        if (strcmp(input->name, name) != 0)
            continue;
        const bool narrower = input->type == QRT_I32 && v->type == QRT_I64;
        if (input->rank != v->rank || (input->type != v->type && !narrower))
            return FAIL(c->builder.error, QRT_INVALID, "%s: input \"%s\" is %s %s, not %s %s",
                        source->source, name, type_name(input->type),
                        dims_text(input->shape, input->rank).text, type_name(v->type),
                        dims_text(v->shape, v->rank).text);
        for (int axis = 0; axis < v->rank; axis++)
            if (input->shape[axis]->kind == DIM_SYMBOL)
                c->dims[input->shape[axis]->id] = v->shape[axis];
        c->builder.name = name;
        c->values[input->id] = build_cast(&c->builder, v, input->type);
        return c->builder.status;
    }
    return FAIL(c->builder.error, QRT_UNSUPPORTED,
                "%s: has no input \"%s\"; only models from text to text are supported",
                source->source, name);
}

static qrt_status copy_output(copier *c, const graph *source, const char *name, value **result)
{
    for (size_t i = 0; i < source->outputs.count; i++) {
        if (strcmp(source->outputs.items[i].name, name) == 0) {
            *result = copy_value(c, source->outputs.items[i].value);
            copy_properties(c->builder.graph, source);
            return c->builder.status;
        }
    }
    return FAIL(c->builder.error, QRT_UNSUPPORTED, "%s: has no output \"%s\"", source->source,
                name);
}

static void add_inputs(graph *g)
{
    const dim *shape[2];
    shape[0] = dim_symbol(g->dims, "batch");
    shape[1] = dim_symbol(g->dims, "sequence");
    for (size_t i = 0; i < SEQ2SEQ_INPUTS; i++) {
        if (i == SEQ2SEQ_DECODER_IDS)
            shape[1] = dim_symbol(g->dims, "decoder_sequence");
        graph_add_input(g, seq2seq_input_names[i], QRT_I64, 2, shape);
    }
}

static qrt_status join(arena *scratch, const graph *encoder, const graph *decoder, graph *g,
                       qrt_error *error)
{
    add_inputs(g);
    value *const *inputs = g->inputs.items;
    const char *ids = seq2seq_input_names[SEQ2SEQ_IDS];
    value *result = NULL;
    copier c = copier_open(scratch, g, encoder, error);
    TRY(bind(&c, encoder, ids, inputs[SEQ2SEQ_IDS]));
    TRY(bind(&c, encoder, seq2seq_input_names[SEQ2SEQ_MASK], inputs[SEQ2SEQ_MASK]));
    TRY(copy_output(&c, encoder, ENCODED_OUTPUT, &result));

    c = copier_open(scratch, g, decoder, error);
    TRY(bind(&c, decoder, ids, inputs[SEQ2SEQ_DECODER_IDS]));
    TRY(bind(&c, decoder, ENCODED_MASK_INPUT, inputs[SEQ2SEQ_MASK]));
    TRY(bind(&c, decoder, ENCODED_INPUT, result));
    TRY(copy_output(&c, decoder, SEQ2SEQ_LOGITS, &result));
    graph_add_output(g, SEQ2SEQ_LOGITS, result);
    TRY(share_weights(g, error));
    return graph_infer(g, error);
}

qrt_status optimum_read(arena *a, const char *encoder_path, const char *decoder_path, model *m,
                        qrt_error *error)
{
    TRY(onnx_read(a, encoder_path, m, error));
    const model encoder = *m;
    TRY(onnx_read_decoder(a, decoder_path, m, error));
    for (size_t i = 0; i < encoder.files.count; i++)
        model_count_file(a, m, encoder.files.items[i]);
    const graph *decoder = m->graph;
    m->graph = graph_create(a, path_folder(a, encoder_path));
    arena *scratch = arena_create(a);
    const qrt_status status = join(scratch, encoder.graph, decoder, m->graph, error);
    arena_destroy(scratch);
    if (status != QRT_OK)
        m->graph = NULL;
    return status;
}
