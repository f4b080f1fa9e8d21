/* The ops of ai.onnx.ml that prepare numeric features. Where ONNX's text leaves room, they do what
 * ONNX Runtime does. */
#include "core/formats/lower/ml/lists.h"

#include <math.h>

static value *last_axis(builder *b)
{
    return graph_int64s(b->graph, (int64_t[]){-1}, 1);
}

/* Shapes a list with a number for each feature, so that it broadcasts along axis 1 of `x`. */
static value *by_feature(builder *b, value *list, const value *x)
{
    return x->rank > 2 ? along_axis(b, list, 1, x->rank) : list;
}

static value *lower_scaler(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_required(src, 0);
    value *offsets = source_list(src, "offset", ATTRIBUTE_FLOATS);
    value *scales = source_list(src, "scale", ATTRIBUTE_FLOATS);
    if (!offsets || !scales)
        return source_fail(src, QRT_INVALID, "needs an offset and a scale");
    x = build_cast(b, x, x->type == QRT_F64 ? QRT_F64 : QRT_F32);
    value *centred = BUILD(b, OP_SUB, x, build_cast(b, by_feature(b, offsets, x), x->type));
    return BUILD(b, OP_MUL, build_cast(b, centred, QRT_F32), by_feature(b, scales, x));
}

/* MAX divides by the greatest element, whatever its sign. A row whose norm is 0 stays as it is. */
static value *lower_normalizer(source_node *src)
{
    builder *b = &src->builder;
    value *x = build_cast(b, source_required(src, 0), QRT_F32);
    const char *name = source_text(src, "norm", "MAX");
    const char *op = strcmp(name, "MAX") == 0  ? "ReduceMax"
                     : strcmp(name, "L1") == 0 ? "ReduceL1"
                     : strcmp(name, "L2") == 0 ? "ReduceL2"
                                               : NULL;
    if (!op)
        return source_fail(src, QRT_INVALID, "the norm \"%s\" is not MAX, L1 or L2", name);
    source_rank(src, x, 1, 2);
    value *norm = build_onnx(b, op, NULL, VALUES(x, last_axis(b)));
    value *is_zero = BUILD(b, OP_EQUAL, norm, number_like(b, x, 0));
    return BUILD(b, OP_DIV, x, BUILD(b, OP_WHERE, is_zero, number_like(b, x, 1), norm));
}

static value *lower_imputer(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_required(src, 0);
    value *reals = source_list(src, "imputed_value_floats", ATTRIBUTE_FLOATS);
    value *integers = source_list(src, "imputed_value_int64s", ATTRIBUTE_INTS);
    const float real = source_float(src, "replaced_value_float", 0);
    const int64_t integer = source_int(src, "replaced_value_int64", 0);
    const bool is_real = type_is_float(x->type);
    value *imputed = is_real ? reals : integers;
    if (!imputed)
        return source_fail(src, QRT_INVALID, "has no imputed values for %s", type_name(x->type));
    value *replaced = is_real ? number_like(b, x, real)
                              : build_cast(b, graph_int64s(b->graph, &integer, 1), x->type);
    value *missing =
        is_real && isnan(real) ? BUILD(b, OP_IS_NAN, x) : BUILD(b, OP_EQUAL, x, replaced);
    return BUILD(b, OP_WHERE, missing, build_cast(b, by_feature(b, imputed, x), x->type), x);
}

static value *lower_binarizer(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_required(src, 0);
    const float threshold = source_float(src, "threshold", 0);
    value *reals = type_is_float(x->type) ? x : build_cast(b, x, QRT_F64);
    return build_cast(b, BUILD(b, OP_GREATER, reals, number_like(b, reals, threshold)), x->type);
}

static value *lower_feature_extractor(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_required(src, 0);
    if (x->rank == 1)
        x = BUILD(b, OP_UNSQUEEZE, x, graph_int64s(b->graph, (int64_t[]){0}, 1));
    return BUILD_WITH(b, OP_GATHER, ATTRS(ATTR_INT("axis", -1)), x,
                      along_axis(b, source_required(src, 1), 0, 1));
}

/* Each input is cut, or padded with zeros, to its stated number of features. */
static value *lower_feature_vectorizer(source_node *src)
{
    builder *b = &src->builder;
    const attribute widths = source_take(src, "inputdimensions", ATTRIBUTE_INTS);
    if (widths.count != src->inputs.count)
        return source_fail(src, QRT_INVALID, "needs one of \"inputdimensions\" for each input");
    const dim *zero = dim_constant(b->graph->dims, 0);
    value **parts = ARENA_NEW(src->scratch, value *, widths.count);
    for (size_t i = 0; i < widths.count; i++) {
        value *x = source_input(src, i);
        if (!x)
            return source_fail(src, QRT_INVALID, "input %zu is missing", i);
        x = BUILD_WITH(b, OP_FLATTEN, ATTRS(ATTR_INT("axis", x->rank > 1)),
                       build_cast(b, x, QRT_F32));
        if (!source_ok(src))
            return x;
        const dim *width = dim_constant(b->graph->dims, ((const int64_t *)widths.data)[i]);
        const dim *pads[] = {zero, zero, zero, dim_sub(width, x->shape[1])};
        parts[i] = pads[3] == zero ? x : BUILD(b, OP_PAD, x, build_dims(b, pads, COUNT_OF(pads)));
    }
    return build(b, OP_CONCAT, ATTRS(ATTR_INT("axis", 1)), parts, (int)widths.count);
}

/* Whether each element is each key, along a new last axis. NaN matches NaN. */
static value *matches_of(builder *b, value *x, value *keys)
{
    x = BUILD(b, OP_UNSQUEEZE, build_cast(b, x, keys->type), last_axis(b));
    value *equal = BUILD(b, OP_EQUAL, x, keys);
    if (!type_is_float(keys->type))
        return equal;
    return BUILD(b, OP_OR, equal,
                 BUILD(b, OP_AND, BUILD(b, OP_IS_NAN, x), BUILD(b, OP_IS_NAN, keys)));
}

static value *lower_one_hot_encoder(source_node *src)
{
    builder *b = &src->builder;
    source_refuse_strings(src, "cats_strings");
    value *categories = source_list(src, "cats_int64s", ATTRIBUTE_INTS);
    if (!categories)
        return source_fail(src, QRT_INVALID, "has no categories");
    value *hot = build_cast(b, matches_of(b, source_required(src, 0), categories), QRT_F32);
    if (source_int(src, "zeros", 1))
        return hot;
    /* An unknown category must fail the run. It does so as the index 1 into a list of one. */
    value *unknown = offset_by(b, BUILD(b, OP_NEG, BUILD(b, OP_REDUCE_MAX, hot, last_axis(b))), 1);
    value *ones =
        BUILD(source_part(src, "unknown category"), OP_GATHER,
              along_axis(b, number_like(b, hot, 1), 0, 1), build_cast(b, unknown, QRT_I64));
    return BUILD(source_part(src, NULL), OP_MUL, hot, ones);
}

/* Reads whichever of a LabelEncoder's attributes "<role>_..." it has, as a vector; or gives NULL.
 */
static value *encoder_list(source_node *src, const char *role)
{
    arena *a = src->scratch;
    source_refuse_strings(src, arena_printf(a, "%s_strings", role));
    const attribute given = source_take(src, arena_printf(a, "%s_tensor", role), ATTRIBUTE_TENSOR);
    value *reals = source_list(src, arena_printf(a, "%s_floats", role), ATTRIBUTE_FLOATS);
    value *integers = source_list(src, arena_printf(a, "%s_int64s", role), ATTRIBUTE_INTS);
    if (given.name)
        return along_axis(&src->builder, graph_constant(src->builder.graph, src->name, given.data),
                          0, 1);
    return reals ? reals : integers;
}

static value *lower_label_encoder(source_node *src)
{
    builder *b = &src->builder;
    source_refuse_strings(src, "classes_strings");
    source_ignore(src, "default_string");
    value *keys = encoder_list(src, "keys"), *values = encoder_list(src, "values");
    value *otherwise = encoder_list(src, "default");
    const float real = source_float(src, "default_float", -0.0F);
    const int64_t integer = source_int(src, "default_int64", -1);
    if (!keys || !values || value_fixed_count(keys) != value_fixed_count(values))
        return source_fail(src, QRT_INVALID, "needs as many values as keys");
    if (!otherwise)
        otherwise = type_is_float(values->type) ? along_axis(b, number_like(b, values, real), 0, 1)
                                                : graph_int64s(b->graph, &integer, 1);
    const dim *count = value_count(b->graph, keys);
    value *places = BUILD(b, OP_WHERE, matches_of(b, source_required(src, 0), keys),
                          build_positions(b, count, 0), build_dim(b, count, QRT_I64));
    value *first =
        BUILD_WITH(b, OP_REDUCE_MIN, ATTRS(ATTR_INT("keepdims", 0)), places, last_axis(b));
    value *table = BUILD_WITH(b, OP_CONCAT, ATTRS(ATTR_INT("axis", 0)), values,
                              build_cast(b, otherwise, values->type));
    return BUILD(b, OP_GATHER, table, first);
}

const lowered_op feature_ops[] = {
    {ONNX_ML "Scaler", 1, 1, 1, lower_scaler, NULL},
    {ONNX_ML "Normalizer", 1, 1, 1, lower_normalizer, NULL},
    {ONNX_ML "Imputer", 1, 1, 1, lower_imputer, NULL},
    {ONNX_ML "Binarizer", 1, 1, 1, lower_binarizer, NULL},
    {ONNX_ML "ArrayFeatureExtractor", 2, 2, 1, lower_feature_extractor, NULL},
    {ONNX_ML "FeatureVectorizer", 1, INT_MAX, 1, lower_feature_vectorizer, NULL},
    {ONNX_ML "OneHotEncoder", 1, 1, 1, lower_one_hot_encoder, "numbers only"},
    {ONNX_ML "LabelEncoder", 1, 1, 1, lower_label_encoder, "numbers only"},
    {0},
};
