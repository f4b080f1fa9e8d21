/* The linear models of ai.onnx.ml, and the ZipMap that follows a classifier. */
#include "core/base/span.h"
#include "core/formats/lower/ml/lists.h"

#include <stdio.h>

/* The scores for `count` targets, before any transform. */
static value *linear_scores(source_node *src, int64_t count, value *intercepts)
{
    builder *b = &src->builder;
    value *x = source_samples(src), *weights = source_list(src, "coefficients", ATTRIBUTE_FLOATS);
    if (!weights || count < 1 || value_fixed_count(weights) % count != 0)
        return source_fail(src, QRT_INVALID, "needs a row of coefficients for each of its outputs");
    const int64_t shape[] = {count, value_fixed_count(weights) / count};
    weights = BUILD(b, OP_RESHAPE, weights, graph_int64s(b->graph, shape, 2));
    return BUILD_WITH(b, OP_GEMM, ATTRS(ATTR_INT("transB", 1)), x, weights, intercepts);
}

/* Runtimes disagree on how to transform a single score. */
static value *transformed(source_node *src, value *scores, int64_t count)
{
    const char *name = source_text(src, "post_transform", "NONE");
    const bool softmax = strcmp(name, "SOFTMAX") == 0;
    if (strcmp(name, "NONE") == 0)
        return scores;
    if (count > 1 && (softmax || strcmp(name, "LOGISTIC") == 0))
        return BUILD(&src->builder, softmax ? OP_SOFTMAX : OP_SIGMOID, scores);
    return source_fail(src, QRT_UNSUPPORTED, "the post_transform \"%s\" is not supported%s", name,
                       count > 1 ? "" : " for a single score");
}

static value *lower_linear_regressor(source_node *src)
{
    const int64_t count = source_int(src, "targets", 1);
    value *intercepts = source_list(src, "intercepts", ATTRIBUTE_FLOATS);
    return transformed(src, linear_scores(src, count, intercepts), count);
}

/* Two classes may share one score. It picks the second class if it is positive, and is given as the
 * pair (1 - score, score). */
static value *lower_linear_classifier(source_node *src)
{
    builder *b = &src->builder;
    source_refuse_strings(src, "classlabels_strings");
    source_ignore(src, "multi_class"); /* says only how the model was trained */
    value *labels = source_list(src, "classlabels_ints", ATTRIBUTE_INTS);
    value *intercepts = source_list(src, "intercepts", ATTRIBUTE_FLOATS);
    const int64_t classes = labels ? value_fixed_count(labels) : 0;
    const int64_t count = intercepts ? value_fixed_count(intercepts) : classes;
    if (classes < 2 || classes != (count == 1 ? 2 : count))
        return source_fail(src, QRT_INVALID, "needs two or more labels, and an intercept for each");
    value *ranked = linear_scores(src, count, intercepts),
          *scores = transformed(src, ranked, count);
    if (count == 1) {
        const attribute *across = ATTRS(ATTR_INT("axis", 1));
        value *opposite = BUILD(b, OP_NEG, scores);
        ranked = BUILD_WITH(b, OP_CONCAT, across, opposite, scores);
        scores = BUILD_WITH(b, OP_CONCAT, across, offset_by(b, opposite, 1), scores);
    }
    source_set_output(src, 1, scores);
    return BUILD(
        b, OP_GATHER, labels,
        BUILD_WITH(b, OP_ARG_MAX, ATTRS(ATTR_INT("axis", 1), ATTR_INT("keepdims", 0)), ranked));
}

/* qrt has no maps, so the scores stay a matrix. With the labels 0, 1, ..., a row is indexed just as
 * its map would be. Other labels go into the model's metadata, and the user is told. */
static value *lower_zip_map(source_node *src)
{
    const attribute numbers = source_take(src, "classlabels_int64s", ATTRIBUTE_INTS);
    const char *labels = source_text(src, "classlabels_strings", "");
    bool are_columns = !*labels;
    char_list listed = {0};
    for (size_t i = 0; i < numbers.count; i++) {
        const int64_t label = ((const int64_t *)numbers.data)[i];
        char text[sizeof ",-9223372036854775808"];
        const int length = snprintf(text, sizeof text, "%s%lld", i ? "," : "", (long long)label);
        chars_append(src->scratch, &listed, (span){text, (size_t)length});
        are_columns = are_columns && label == (int64_t)i;
    }
    if (numbers.count)
        labels = arena_text(src->scratch, listed.items, listed.count);
    value *scores = source_samples(src);
    if (!are_columns && source_ok(src)) {
        graph_set_property(src->builder.graph, "class_labels", labels);
        log_warning(
            "%s: ZipMap \"%s\" gives a matrix in place of maps; its columns are the classes %s",
            src->builder.graph->source, src->name, labels);
    }
    return scores;
}

#define TRANSFORMS "a `post_transform` of NONE or, for several scores, SOFTMAX or LOGISTIC"

const lowered_op predictor_ops[] = {
    {ONNX_ML "LinearRegressor", 1, 1, 1, lower_linear_regressor, TRANSFORMS},
    {ONNX_ML "LinearClassifier", 1, 1, 2, lower_linear_classifier, "numeric labels; " TRANSFORMS},
    {ONNX_ML "ZipMap", 1, 1, 1, lower_zip_map, "gives [a matrix](#scikit-learn) in place of maps"},
    {0},
};
