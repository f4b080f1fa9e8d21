/* qrt fuses again whatever it wrote: random convolutional networks, quantized, saved and read. */
#include "core/formats/lower/source_node.h"
#include "core/formats/onnx/onnx.h"
#include "core/passes/rewrite.h"
#include "tests/quant/small_cnns.h"

enum { WIDTH = 8, CHANNELS = 1 };

#define LIST_OF(b, ...)                                                                            \
    graph_int64s((b)->graph, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

/* ---- Blocks. Each takes and gives an image of WIDTH channels. ---- */

static value *conv(builder *b, value *x, int64_t outputs)
{
    return cnn_conv(b, arena_printf(test_arena, "conv%u", b->graph->node_ids), x, outputs,
                    test_random(2) ? 1 : 3, 1);
}

static value *layer(builder *b, value *x, int64_t outputs)
{
    return activate(b, conv(b, x, outputs), test_random(ACTIVATIONS));
}

static value *joined(builder *b, value *const *parts, int count)
{
    return build(b, OP_CONCAT, ATTRS(ATTR_INT("axis", CHANNELS)), parts, count);
}

static value *const *halves(builder *b, value *x)
{
    return build_node(b, OP_SPLIT, ATTRS(ATTR_INT("axis", CHANNELS)),
                      VALUES(x, LIST_OF(b, WIDTH / 2, WIDTH / 2)), NULL, 2)
        ->outputs;
}

static value *pooled(builder *b, value *x, int64_t stride)
{
    return build_onnx(b, test_random(3) ? "MaxPool" : "AveragePool",
                      ATTRS(INTS("kernel_shape", 3, 3), INTS("strides", stride, stride),
                            INTS("pads", 1, 1, 1, 1)),
                      VALUES(x));
}

static value *enlarged(builder *b, value *x)
{
    const tensor scales = {QRT_F32, 1, {4}, (float[]){1, 1, 2, 2}};
    const char *mode = test_random(2) ? "nearest" : "linear";
    return BUILD_WITH(b, OP_RESIZE, ATTRS(ATTR_TEXT("mode", mode)), x, NULL,
                      graph_constant(b->graph, "scales", &scales));
}

static value *residual_block(builder *b, value *x)
{
    value *sum = BUILD(b, OP_ADD, layer(b, layer(b, x, WIDTH), WIDTH), x);
    return activate(b, sum, test_random(ACTIVATIONS));
}

static value *preactivated_block(builder *b, value *x)
{
    value *y = activate(b, test_random(2) ? cnn_batch_norm(b, x) : x, test_random(ACTIVATIONS));
    return test_random(2) ? BUILD(b, OP_ADD, conv(b, y, WIDTH), x)
                          : conv(b, cnn_batch_norm(b, joined(b, VALUES(x, conv(b, y, 3)))), WIDTH);
}

static value *split_block(builder *b, value *x)
{
    value *const *parts = halves(b, layer(b, x, WIDTH));
    value *sum = BUILD(b, OP_ADD, parts[1], layer(b, parts[1], WIDTH / 2));
    return layer(b, joined(b, VALUES(parts[0], parts[1], sum)), WIDTH);
}

static value *shuffle_block(builder *b, value *x)
{
    value *const *parts = halves(b, x);
    value *y = joined(b, VALUES(parts[0], layer(b, parts[1], WIDTH / 2)));
    dim_table *dims = b->graph->dims;
    const dim *groups[] = {y->shape[0], dim_constant(dims, 2), dim_constant(dims, WIDTH / 2),
                           y->shape[2], y->shape[3]};
    value *moved = build_transpose(b, build_reshape(b, y, groups, 5), (int64_t[]){0, 2, 1, 3, 4});
    return build_reshape(b, moved, y->shape, 4);
}

static value *pyramid_block(builder *b, value *x)
{
    value *y = enlarged(b, layer(b, pooled(b, x, 2), WIDTH));
    return test_random(2) ? BUILD(b, OP_ADD, conv(b, x, WIDTH), y)
                          : layer(b, joined(b, VALUES(y, x, pooled(b, x, 1))), WIDTH);
}

static value *gated_block(builder *b, value *x)
{
    value *y = activate(b, cnn_conv(b, "depthwise", x, WIDTH, 3, WIDTH), test_random(ACTIVATIONS));
    value *means = build_onnx(b, "GlobalAveragePool", NULL, VALUES(y));
    value *gate = BUILD(b, OP_SIGMOID, cnn_conv(b, "gate", means, WIDTH, 1, 1));
    return conv(b, BUILD(b, OP_MUL, y, gate), WIDTH);
}

static value *padded_block(builder *b, value *x)
{
    const char *mode = test_random(2) ? "reflect" : "constant";
    value *y = BUILD_WITH(b, OP_PAD, ATTRS(ATTR_TEXT("mode", mode)), x,
                          LIST_OF(b, 0, 0, 1, 1, 0, 0, 1, 1));
    return BUILD(b, OP_SLICE, layer(b, y, WIDTH), LIST_OF(b, 1, 1), LIST_OF(b, -1, -1),
                 LIST_OF(b, 2, 3));
}

static graph *random_network(void)
{
    static value *(*const blocks[])(builder *, value *) = {
        residual_block, preactivated_block, split_block, shuffle_block,
        pyramid_block,  gated_block,        padded_block};
    builder b = new_builder();
    dim_table *dims = b.graph->dims;
    const dim *shape[] = {dim_symbol(dims, "batch"), dim_constant(dims, 3), dim_constant(dims, 8),
                          dim_constant(dims, 8)};
    value *x = layer(&b, graph_add_input(b.graph, "x", QRT_F32, 4, shape), WIDTH);
    for (int i = 0; i < 3; i++)
        x = blocks[test_random(COUNT_OF(blocks))](&b, x);
    return finish_network(&b, conv(&b, x, 4));
}

/* ---- Comparing ---- */

static int count_annotations(const graph *g)
{
    int count = 0;
    FOR_EACH_NODE (n, g)
        for (int slot = 0; slot < n->input_count; slot++)
            count += n->input_quant[slot] != NULL;
    return count;
}

static int count_layout_changes(const graph *g)
{
    int count = 0;
    FOR_EACH_NODE (n, g)
        count += n->op == OP_TRANSPOSE && n->outputs[0]->rank == 4;
    return count;
}

static void assert_same_ops(const graph *written, const graph *read)
{
    const graph *both[] = {written, read};
    for (size_t i = 0; i < COUNT_OF(both); i++)
        FOR_EACH_NODE (n, both[i])
            if (n->op != OP_DIMS && count_ops(written, n->op) != count_ops(read, n->op))
                fail_msg("%d %s were written, and %d read", (int)count_ops(written, n->op),
                         op_row_of(n->op)->name, (int)count_ops(read, n->op));
    /* A pool may gain one, from the QDQ pair of the sums before it. */
    assert_true(count_annotations(read) >= count_annotations(written));
}

static void a_saved_network_has_the_same_ops_and_answers(void **state)
{
    (void)state;
    enum { TRIALS = 80 };
    static const layer_rule rules[] = {{0},
                                       {.key = "conv-sums", .value = "int8"},
                                       {.key = "smoothing", .value = "off"},
                                       {.key = "activations", .value = "symmetric"}};
    for (int trial = 0; trial < TRIALS; trial++) {
        graph *g = random_network();
        const tensor images = random_images();
        assert_int_equal(count_layout_changes(g), 2);
        assert_ok(quantize_with(g, &images, rules[trial % COUNT_OF(rules)], &(quantize_report){0}));
        assert_ok(onnx_write(g, test_path("int8.onnx"), &test_error));
        const graph *again = optimized_model(test_path("int8.onnx"));
        assert_same_ops(g, again);
        assert_int_equal(count_ops(again, OP_QUANTIZE) + count_ops(again, OP_DEQUANTIZE), 0);
        const tensor before = cnn_run(g, "CPU", 1, images),
                     after = cnn_run(again, "CPU", 2, images);
        assert_close(&after, &before, 1e-6, 1e-6);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_saved_network_has_the_same_ops_and_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
