/* Quantized transformers in the many forms that exporters write them. */
#include "core/formats/onnx/onnx.h"
#include "core/passes/passes.h"
#include "tests/quant/small_graphs.h"

#include <float.h>

enum { HEADS = 2 };

static value *scalar(builder *b, double number)
{
    return graph_scalar(b->graph, QRT_F32, number);
}

static value *channels(builder *b)
{
    return random_constant(b->graph, 1, (int64_t[]){WIDTH});
}

static value *project(builder *b, value *x)
{
    const dim *flat[] = {dim_mul(x->shape[0], x->shape[1]), x->shape[2]};
    value *rows = test_random(4) ? x : build_reshape(b, x, flat, 2);
    value *y = build_reshape(b, BUILD(b, OP_MATMUL, rows, random_square(b->graph)), x->shape, 3);
    return test_random(3) ? BUILD(b, OP_ADD, y, channels(b)) : y;
}

static value *maybe_scaled(builder *b, value *x)
{
    return test_random(2) ? BUILD(b, OP_MUL, x, scalar(b, 0.25)) : x;
}

static value *split_heads(builder *b, value *x, const int64_t *order)
{
    dim_table *dims = b->graph->dims;
    const dim *shape[] = {x->shape[0], x->shape[1], dim_constant(dims, HEADS),
                          dim_constant(dims, WIDTH / HEADS)};
    return build_transpose(b, build_reshape(b, x, shape, 4), order);
}

/* With `plain`, only scales lie between the projection and the scores. */
static value *query_or_key(builder *b, value *x, bool plain, const int64_t *order)
{
    value *y = project(b, x);
    if (!plain)
        y = test_random(2) ? BUILD(b, OP_LAYER_NORM, y, channels(b)) : BUILD(b, OP_MUL, y, x);
    return maybe_scaled(b, split_heads(b, maybe_scaled(b, y), order));
}

static value *attend(builder *b, value *queries, value *x, bool plain)
{
    static const int64_t by_head[] = {0, 2, 1, 3}, keys_last[] = {0, 2, 3, 1};
    value *q = query_or_key(b, queries, plain, by_head), *k = query_or_key(b, x, plain, keys_last);
    value *scores = BUILD(b, OP_DIV, BUILD(b, OP_MATMUL, q, k), scalar(b, 16));
    if (test_random(2))
        scores = BUILD(b, OP_ADD, scores,
                       random_constant(b->graph, 3, (int64_t[]){HEADS, SEQUENCE, SEQUENCE}));
    value *mixed =
        BUILD(b, OP_MATMUL, BUILD(b, OP_SOFTMAX, scores), split_heads(b, project(b, x), by_head));
    return build_reshape(b, build_transpose(b, mixed, by_head), x->shape, 3);
}

/* The same rows for each sample, as a detector's decoder starts with. */
static value *learnt_queries(builder *b, const value *x)
{
    value *rows =
        test_random(2) ? random_constant(b->graph, 2, (int64_t[]){SEQUENCE, WIDTH}) : scalar(b, 0);
    return BUILD(b, OP_EXPAND, rows, build_dims(b, x->shape, 3));
}

static value *in_windows(builder *b, value *x)
{
    const dim *two = dim_constant(b->graph->dims, 2), *three = dim_constant(b->graph->dims, 3);
    value *cut = build_reshape(b, x, (const dim *[]){x->shape[0], two, three, x->shape[2]}, 4);
    value *turned = build_transpose(b, cut, (int64_t[]){0, 2, 1, 3});
    return build_reshape(b, turned, x->shape, 3);
}

static value *random_block(builder *b, value *x, bool plain)
{
    value *y = test_random(2) ? BUILD(b, OP_LAYER_NORM, x, channels(b)) : x;
    if (test_random(3))
        y = attend(b, test_random(3) ? y : learnt_queries(b, x), y, plain);
    else
        y = BUILD(b, test_random(2) ? OP_RELU : OP_GELU, project(b, plain ? y : in_windows(b, y)));
    y = project(b, y);
    if (test_random(2))
        y = BUILD(b, OP_MUL, test_random(2) ? channels(b) : scalar(b, 0.5), y);
    return BUILD(b, OP_ADD, x, y);
}

static graph *random_transformer(bool plain)
{
    builder b = new_builder();
    graph *g = b.graph;
    const dim *shape[] = {dim_symbol(g->dims, "batch"), dim_constant(g->dims, SEQUENCE),
                          dim_constant(g->dims, WIDTH)};
    value *y = graph_add_input(g, "x", QRT_F32, 3, shape);
    for (uint32_t blocks = 1 + test_random(2); blocks; blocks--)
        y = random_block(&b, y, plain);
    assert_ok(b.status);
    graph_add_output(g, "y", y);
    assert_ok(graph_infer(g, &test_error));
    return g;
}

static void assert_alike(const graph *a, const graph *b, double tolerance)
{
    const named_tensor x = input_of(random_floats((size_t)2 * SEQUENCE * WIDTH), 2);
    tensor expected = x.tensor, got = x.tensor;
    expected.data = (void *)output_of(a, x);
    got.data = (void *)output_of(b, x);
    assert_close(&got, &expected, tolerance, tolerance);
}

static void scales_biases_and_residuals_join_their_layers(void **state)
{
    for (int trial = 0; trial < 60; trial++) {
        const graph *written = random_transformer(trial % 2);
        graph *g = graph_clone(test_arena, written);
        assert_ok(graph_optimize(g, &test_error));
        assert_alike(written, g, 2e-3);
        assert_int_equal(count_ops(g, OP_SOFTMAX) + count_ops(g, OP_MATMUL), 0);
        assert_int_equal(count_ops(g, OP_RELU) + count_ops(g, OP_GELU) + count_ops(g, OP_ADD), 0);
        if (trial % 2 && !count_ops(g, OP_EXPAND))
            assert_int_equal(count_ops(g, OP_MUL), 0);
    }
}

static int count_int8_layers(const graph *g)
{
    int count = 0;
    FOR_EACH_NODE (n, g)
        count += n->op == OP_LINEAR && n->input_quant[LINEAR_X];
    return count;
}

static int count_relaxed(graph *g)
{
    graph_set_property(g, RECIPE_PROPERTY, "");
    choose_approximations(g);
    int count = 0;
    FOR_EACH_NODE (n, g)
        count += n->op == OP_ATTENTION && node_int(n, "relaxed", 0);
    return count;
}

static graph *quantized_transformer(bool plain, const char *approach)
{
    graph *g = random_transformer(plain);
    assert_ok(graph_optimize(g, &test_error));
    feed f = feed_of(with_outliers());
    f.samples = 8;
    add_rule(&f, NULL, "approach", approach);
    return quantized_copy(g, f);
}

static void a_saved_model_is_fused_as_it_was(void **state)
{
    static const char *const approaches[] = {"static", "dynamic", "weights"};
    static const op_id compared[] = {
        OP_LINEAR,   OP_ATTENTION,  OP_LAYER_NORM, OP_MATMUL, OP_MATMUL_INTEGER,
        OP_QUANTIZE, OP_DEQUANTIZE, OP_ADD,        OP_MUL,    OP_GELU,
        OP_RELU};
    for (int trial = 0; trial < 90; trial++) {
        const graph *g = quantized_transformer(trial % 2, approaches[trial % 3]);
        assert_ok(onnx_write(g, test_path("int8.onnx"), &test_error));
        graph *again = optimized_model(test_path("int8.onnx"));
        for (size_t i = 0; i < COUNT_OF(compared); i++)
            assert_int_equal(count_ops(again, compared[i]), count_ops(g, compared[i]));
        assert_int_equal(count_int8_layers(again), count_int8_layers(g));
        assert_alike(g, again, 1e-4);
    }
}

static void attention_is_relaxed_after_int8_layers_alone(void **state)
{
    for (int trial = 0; trial < 20; trial++) {
        graph *g = quantized_transformer(false, trial % 2 ? "dynamic" : "weights");
        assert_int_equal(count_relaxed(g), trial % 2 ? count_ops(g, OP_ATTENTION) : 0);
    }
}

enum { TOKENS = 37, PADDED = 53 };

/* The padding is in the one bias, and is far larger than the real tokens. */
static tensor attend_with_padding(const float *tokens, int64_t length, const char *device)
{
    builder b = new_builder();
    graph *g = b.graph;
    const dim *shape[] = {dim_constant(g->dims, 1), dim_constant(g->dims, length),
                          dim_constant(g->dims, WIDTH)};
    value *x = graph_add_input(g, "x", QRT_F32, 3, shape);
    float *mask = ARENA_NEW(test_arena, float, length *length);
    for (int64_t i = 0; i < length * length; i++)
        mask[i] = i % length > i / length || i / length >= TOKENS ? -FLT_MAX : 0;
    value *bias = graph_constant(g, "mask", &(tensor){QRT_F32, 4, {1, 1, length, length}, mask});
    graph_add_output(g, "y",
                     BUILD_WITH(&b, OP_ATTENTION,
                                ATTRS(ATTR_INT("heads", HEADS), ATTR_INT("relaxed", 1)), x, x, x,
                                NULL, bias, NULL, NULL));
    assert_ok(b.status);
    const named_tensor input = {"x", {QRT_F32, 3, {1, length, WIDTH}, (void *)tokens}};
    qrt_request *request = open_request(g, (session_options){.device = device, .threads = 2});
    assert_ok(request_run_with(request, &input, 1, &test_error));
    return output_at(request, 0);
}

static void padding_that_a_bias_masks_changes_no_bit(void **state)
{
    float *tokens = random_floats((size_t)PADDED * WIDTH);
    for (size_t i = (size_t)TOKENS * WIDTH; i < (size_t)PADDED * WIDTH; i++)
        tokens[i] *= 100;
    const tensor alone = attend_with_padding(tokens, TOKENS, "CPU");
    const tensor padded = attend_with_padding(tokens, PADDED, "CPU");
    const tensor expected = attend_with_padding(tokens, PADDED, "REFERENCE");
    assert_memory_equal(padded.data, alone.data, tensor_bytes(&alone));
    assert_close(&padded, &expected, 3e-3, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(scales_biases_and_residuals_join_their_layers),
        TEST(a_saved_model_is_fused_as_it_was),
        TEST(attention_is_relaxed_after_int8_layers_alone),
        TEST(padding_that_a_bias_masks_changes_no_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
