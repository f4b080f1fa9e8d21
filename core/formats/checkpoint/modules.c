/* PyTorch's Embedding, Linear and norms, and transformers' attention mask. */
#include "core/formats/checkpoint/loader.h"

#include <float.h>

static const char *parameter_name(const loader *l, const char *module, const char *parameter)
{
    return arena_printf(l->scratch, "%s.%s", module, parameter);
}

/* NULL after a failure. */
static value *load_weight(loader *l, const char *name, const int64_t *shape, int rank)
{
    builder *b = &l->builder;
    tensor content;
    if (b->status != QRT_OK)
        return NULL;
    b->status = safetensors_get(l->weights, name, shape, rank, &content, b->error);
    return b->status == QRT_OK ? graph_constant(b->graph, name, &content) : NULL;
}

static int64_t last_extent(const value *x)
{
    return dim_fixed(x->shape[x->rank - 1]);
}

bool has_module(const loader *l, const char *module)
{
    return safetensors_has(l->weights, parameter_name(l, module, "weight"));
}

value *load_table(loader *l, const char *module, int64_t rows, int64_t width)
{
    return load_weight(l, parameter_name(l, module, "weight"), (int64_t[]){rows, width}, 2);
}

value *add_linear(loader *l, value *x, linear_layer layer)
{
    if (l->builder.status != QRT_OK)
        return x;
    value *weight =
        layer.weight ? layer.weight : load_table(l, layer.module, layer.width, last_extent(x));
    value *bias = layer.unbiased
                      ? NULL
                      : load_weight(l, parameter_name(l, layer.module, "bias"), &layer.width, 1);
    const char *activation = layer.activation ? layer.activation : "none";
    l->builder.name = layer.module;
    return BUILD_WITH(&l->builder, OP_LINEAR,
                      ATTRS(ATTR_INT("transposed", 1), ATTR_TEXT("activation", activation)), x,
                      weight, bias, layer.residual);
}

/* Checkpoints that came from TensorFlow keep its names for a norm's parameters. */
static value *load_norm_parameter(loader *l, const char *module, const char *parameter,
                                  const char *old_parameter, int64_t width)
{
    const char *name = parameter_name(l, module, parameter);
    const char *old_name = parameter_name(l, module, old_parameter);
    bool old = !safetensors_has(l->weights, name) && safetensors_has(l->weights, old_name);
    return load_weight(l, old ? old_name : name, &width, 1);
}

value *add_layer_norm(loader *l, value *x, const char *module, float epsilon)
{
    if (l->builder.status != QRT_OK)
        return x;
    value *scale = load_norm_parameter(l, module, "weight", "gamma", last_extent(x));
    value *shift = load_norm_parameter(l, module, "bias", "beta", last_extent(x));
    l->builder.name = module;
    return BUILD_WITH(&l->builder, OP_LAYER_NORM,
                      ATTRS(ATTR_INT("axis", -1), ATTR_FLOAT("epsilon", epsilon)), x, scale, shift);
}

value *add_rms_norm(loader *l, value *x, const char *module, float epsilon)
{
    if (l->builder.status != QRT_OK)
        return x;
    value *scale =
        load_weight(l, parameter_name(l, module, "weight"), (int64_t[]){last_extent(x)}, 1);
    l->builder.name = module;
    return BUILD_WITH(&l->builder, OP_RMS_NORM,
                      ATTRS(ATTR_INT("axis", -1), ATTR_FLOAT("epsilon", epsilon)), x, scale);
}

value *add_key_bias(builder *b, value *mask)
{
    b->name = "key_bias";
    value *kept = build_cast(b, mask, QRT_F32);
    value *masked = BUILD(b, OP_SUB, graph_scalar(b->graph, QRT_F32, 1), kept);
    return BUILD(b, OP_MUL, masked, graph_scalar(b->graph, QRT_F32, -FLT_MAX));
}
