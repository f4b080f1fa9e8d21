/* Layers that choose elements by their values. */
#include "core/formats/openvino/layers.h"

#include <float.h>

static value *as_index_type(source_node *src, value *v, const char *name, qrt_type absent)
{
    return build_cast(&src->builder, v, layer_type(src, name, absent));
}

static value *lower_non_zero(source_node *src)
{
    value *places = BUILD(&src->builder, OP_NON_ZERO, source_input(src, 0));
    return as_index_type(src, places, "output_type", QRT_I64);
}

static value *lower_unique(source_node *src)
{
    enum { DISTINCT, FIRSTS, INVERSE, COUNTS, OUTPUTS };
    const bool has_axis = source_input(src, 1) != NULL;
    const attribute *attributes =
        ATTRS(ATTR_INT("sorted", layer_flag(src, "sorted", true)),
              ATTR_INT(has_axis ? "axis" : NULL, has_axis ? input_int(src, 1) : 0));
    const node *n =
        build_node(&src->builder, OP_UNIQUE, attributes, src->inputs.items, 1, NULL, OUTPUTS);
    if (!n)
        return source_input(src, 0);
    const qrt_type index = layer_type(src, "index_element_type", QRT_I64);
    for (size_t i = FIRSTS; i < COUNTS; i++)
        source_set_output(src, i, build_cast(&src->builder, n->outputs[i], index));
    source_set_output(src, COUNTS,
                      as_index_type(src, n->outputs[COUNTS], "count_element_type", QRT_I64));
    return n->outputs[DISTINCT];
}

/* Returns the first `count` of `x` in order along `axis`, and sets `places` to their indices. */
static value *build_top(builder *b, value *x, int axis, const dim *count, bool largest,
                        value **places)
{
    const node *n =
        build_node(b, OP_TOP_K, ATTRS(ATTR_INT("axis", axis), ATTR_INT("largest", largest)),
                   VALUES(x, build_dims(b, &count, 1)), NULL, 2);
    *places = n ? n->outputs[1] : x;
    return n ? n->outputs[0] : x;
}

/* Unlike in ONNX, k may exceed the axis. */
static value *lower_top_k(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0), *places = NULL, *order = NULL;
    const int axis = source_checked_axis(src, layer_int(src, "axis", -1), x->rank);
    const dim_list k = input_dims(src, 1);
    if (k.count != 1 || !source_ok(src))
        return source_fail(src, QRT_INVALID, "k must be one integer");
    const dim *count = dim_min(k.of[0], x->shape[axis]);
    value *y =
        build_top(b, x, axis, count, !layer_choice(src, "mode", CHOICES("max", "min")), &places);
    if (layer_choice(src, "sort", CHOICES("value", "index", "none")) == 1) {
        places = build_top(b, places, axis, count, false, &order);
        y = BUILD_WITH(b, OP_GATHER_ELEMENTS, ATTRS(ATTR_INT("axis", axis)), y, order);
    }
    source_set_output(src, 1, as_index_type(src, places, "index_element_type", QRT_I32));
    return y;
}

/* ---- NonMaxSuppression ---- */

enum { BOXES, SCORES, MOST, OVERLAP, LEAST_SCORE, SOFT_SIGMA, SUPPRESSION_INPUTS };

static value *threshold(source_node *src, size_t slot)
{
    value *given = source_input(src, slot);
    return given ? build_cast(&src->builder, given, QRT_F32)
                 : graph_scalar(src->builder.graph, QRT_F32, 0);
}

/* Rows of a sample, a class and a box. */
static value *select_boxes(source_node *src, value *scores)
{
    builder *b = &src->builder;
    const value *sigma = source_input(src, SOFT_SIGMA);
    const double *softness = sigma ? constant_reals(src, sigma) : NULL;
    if (sigma && (!softness || *softness != 0))
        return source_fail(src, QRT_UNSUPPORTED, "soft_nms_sigma must be a constant 0");
    /* An overlap that equals the threshold suppresses a box here, but not in ONNX. */
    value *overlap = times(b, threshold(src, OVERLAP), 1 - FLT_EPSILON / 2);
    const int centred = layer_choice(src, "box_encoding", CHOICES("corner", "center"));
    return BUILD_WITH(b, OP_NON_MAX_SUPPRESSION, ATTRS(ATTR_INT("center_point_box", centred)),
                      build_cast(b, source_input(src, BOXES), QRT_F32), scores,
                      source_input(src, MOST), overlap, threshold(src, LEAST_SCORE));
}

/* As on OpenVINO's CPU, the outputs have only the valid rows, and no padding. */
static value *lower_suppression(source_node *src)
{
    builder *b = &src->builder;
    value *scores = build_cast(b, source_input(src, SCORES), QRT_F32);
    value *rows = select_boxes(src, scores), *order = NULL;
    if (!source_ok(src))
        return rows;
    const dim *count = rows->shape[0];
    dim_table *table = count->table;
    scores = BUILD(b, OP_GATHER_ND, scores, rows);
    if (layer_flag(src, "sort_result_descending", true)) {
        scores = build_top(b, scores, 0, count, true, &order);
        rows = BUILD(b, OP_GATHER, rows, order);
    }
    value *owners = build_slice(b, rows, 1, dim_constant(table, 0), dim_constant(table, 2));
    value *scored = BUILD_WITH(b, OP_CONCAT, ATTRS(ATTR_INT("axis", 1)),
                               build_cast(b, owners, QRT_F32), with_axis(b, scores, 1));
    const qrt_type type = layer_type(src, "output_type", QRT_I64);
    source_set_output(src, 1, scored);
    source_set_output(src, 2, build_cast(b, build_dims(b, &count, 1), type));
    return build_cast(b, rows, type);
}

const lowered_op selection_layers[] = {
    {"NonZero", 1, 1, 1, lower_non_zero, NULL},
    {"Unique", 1, 2, 4, lower_unique, NULL},
    {"TopK", 2, 2, 2, lower_top_k, NULL},
    {"NonMaxSuppression", MOST, SUPPRESSION_INPUTS, 3, lower_suppression,
     "not soft; gives only the valid rows"},
    {0},
};
