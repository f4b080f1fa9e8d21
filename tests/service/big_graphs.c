#include "tests/service/big_graphs.h"

#include "tests/support/by_hand.h"
#include "tests/support/cnn.h"

enum { WIDTH = 16, HEADS = 2, VOCABULARY = 32 };

static value *weights(builder *b, int rank, const int64_t *shape)
{
    tensor t = random_tensor(rank, shape);
    for (int64_t i = 0; i < tensor_count(&t); i++)
        ((float *)t.data)[i] /= WIDTH;
    return graph_constant(b->graph, "weights", &t);
}

static value *number(const builder *b, double x)
{
    return graph_scalar(b->graph, QRT_F32, x);
}

static value *vector(builder *b)
{
    return weights(b, 1, (int64_t[]){WIDTH});
}

static value *linear(builder *b, value *x)
{
    value *product = BUILD(b, OP_MATMUL, x, weights(b, 2, (int64_t[]){WIDTH, WIDTH}));
    return BUILD(b, OP_ADD, product, vector(b));
}

static value *rows_input(builder *b)
{
    return hand_input(b, QRT_F32, "[batch,16]");
}

static bool has_room(const builder *b, size_t nodes)
{
    return b->status == QRT_OK && b->graph->node_ids < nodes;
}

/* ---- Deep ---- */

static void layers(builder *b, size_t nodes)
{
    value *x = rows_input(b);
    while (has_room(b, nodes))
        x = BUILD(b, OP_RELU, linear(b, x));
    graph_add_output(b->graph, "y", x);
}

static void arithmetic(builder *b, size_t nodes)
{
    value *x = linear(b, rows_input(b));
    while (has_room(b, nodes))
        x = BUILD(b, OP_TANH, BUILD(b, OP_ADD, BUILD(b, OP_MUL, x, vector(b)), number(b, 0.5)));
    graph_add_output(b->graph, "y", x);
}

static void layouts(builder *b, size_t nodes)
{
    value *x = linear(b, rows_input(b));
    while (has_room(b, nodes)) {
        x = BUILD(b, OP_IDENTITY, build_transpose(b, x, (int64_t[]){1, 0}));
        value *axes = graph_int64s(b->graph, (int64_t[]){0}, 1);
        x = BUILD(b, OP_SQUEEZE, BUILD(b, OP_UNSQUEEZE, x, axes), axes);
        x = build_transpose(b, x, (int64_t[]){1, 0});
    }
    graph_add_output(b->graph, "y", x);
}

/* The reference kernels and the CPU plugin take turns. */
static void partitions(builder *b, size_t nodes)
{
    value *x = rows_input(b);
    while (has_room(b, nodes))
        x = BUILD(b, OP_ATAN, linear(b, x));
    graph_add_output(b->graph, "y", x);
}

static void convolutions(builder *b, size_t nodes)
{
    value *x = cnn_input(b, 4);
    while (has_room(b, nodes)) {
        value *y = cnn_batch_norm(b, cnn_conv(b, "conv", x, 4, 1, 1));
        x = BUILD(b, OP_TANH, BUILD(b, OP_ADD, y, x));
    }
    graph_add_output(b->graph, "y", x);
}

/* Each layer works out a shape in floats, as `x.view(-1, int(width / 1))` is exported. The builder
 * cannot follow that, so the Reshape gets it afterwards. */
static void float_shapes(builder *b, size_t nodes)
{
    value *x = rows_input(b);
    value *shape = graph_int64s(b->graph, (int64_t[]){-1, WIDTH}, 2);
    while (has_room(b, nodes)) {
        value *real = BUILD_WITH(b, OP_CAST, ATTRS(ATTR_INT("to", QRT_F32)), shape);
        real = BUILD(b, OP_FLOOR, BUILD(b, OP_DIV, real, number(b, 1)));
        value *whole = BUILD_WITH(b, OP_CAST, ATTRS(ATTR_INT("to", QRT_I64)), real);
        x = BUILD(b, OP_RESHAPE, linear(b, x), shape);
        node_set_input(x->producer, 1, whole);
    }
    graph_add_output(b->graph, "y", x);
}

/* ---- Wide ---- */

/* Every branch is computed before any is summed, so all are in memory at once. */
static void branches(builder *b, size_t nodes)
{
    value *x = rows_input(b);
    LIST(value *) ends = {0};
    while (has_room(b, nodes - ends.count))
        LIST_PUSH(test_arena, ends, BUILD(b, OP_RELU, linear(b, x)));
    value *sum = x;
    for (size_t i = 0; i < ends.count; i++)
        sum = BUILD(b, OP_ADD, sum, ends.items[i]);
    graph_add_output(b->graph, "y", sum);
}

static void one_concat(builder *b, size_t nodes)
{
    value *x = rows_input(b);
    LIST(value *) ends = {0};
    while (has_room(b, nodes))
        LIST_PUSH(test_arena, ends, linear(b, x));
    graph_add_output(b->graph, "y",
                     build(b, OP_CONCAT, ATTRS(ATTR_INT("axis", 1)), ends.items, (int)ends.count));
}

static void outputs(builder *b, size_t nodes)
{
    value *x = rows_input(b);
    while (has_room(b, nodes))
        graph_add_output(b->graph, arena_printf(test_arena, "y%u", b->graph->node_ids),
                         BUILD(b, OP_RELU, linear(b, x)));
}

/* ---- A transformer ---- */

static value *layer_norm(builder *b, value *x)
{
    value *axes = graph_int64s(b->graph, (int64_t[]){-1}, 1);
    value *centred = BUILD(b, OP_SUB, x, BUILD(b, OP_REDUCE_MEAN, x, axes));
    value *variance = BUILD(b, OP_REDUCE_MEAN, BUILD(b, OP_POW, centred, number(b, 2)), axes);
    value *deviation = BUILD(b, OP_SQRT, BUILD(b, OP_ADD, variance, number(b, 1e-5)));
    return BUILD(b, OP_ADD, BUILD(b, OP_MUL, BUILD(b, OP_DIV, centred, deviation), vector(b)),
                 vector(b));
}

static value *gelu(builder *b, value *x)
{
    value *gate =
        BUILD(b, OP_ADD, BUILD(b, OP_ERF, BUILD(b, OP_DIV, x, number(b, 1.4142135))), number(b, 1));
    return BUILD(b, OP_MUL, BUILD(b, OP_MUL, x, gate), number(b, 0.5));
}

static value *by_head(builder *b, value *x, const int64_t *order)
{
    value *shape = graph_int64s(b->graph, (int64_t[]){0, 0, HEADS, WIDTH / HEADS}, 4);
    return build_transpose(b, BUILD(b, OP_RESHAPE, linear(b, x), shape), order);
}

static value *attention(builder *b, value *x, value *bias)
{
    static const int64_t heads_first[] = {0, 2, 1, 3}, keys_last[] = {0, 2, 3, 1};
    value *q = by_head(b, x, heads_first), *k = by_head(b, x, keys_last);
    value *scores = BUILD(b, OP_DIV, BUILD(b, OP_MATMUL, q, k), number(b, 2));
    value *shares =
        BUILD_WITH(b, OP_SOFTMAX, ATTRS(ATTR_INT("axis", -1)), BUILD(b, OP_ADD, scores, bias));
    value *mixed = BUILD(b, OP_MATMUL, shares, by_head(b, x, heads_first));
    return linear(
        b, BUILD(b, OP_RESHAPE, build_transpose(b, mixed, heads_first), BUILD(b, OP_SHAPE, x)));
}

static void transformer(builder *b, size_t nodes)
{
    value *ids = hand_input(b, QRT_I64, "[batch,sequence]");
    value *mask = hand_input(b, QRT_I64, "[batch,sequence]");
    mask = BUILD(b, OP_UNSQUEEZE, mask, graph_int64s(b->graph, (int64_t[]){1, 2}, 2));
    mask = BUILD_WITH(b, OP_CAST, ATTRS(ATTR_INT("to", QRT_F32)), mask);
    value *bias = BUILD(b, OP_MUL, BUILD(b, OP_SUB, number(b, 1), mask), number(b, -1e9));
    value *x = BUILD(b, OP_GATHER, weights(b, 2, (int64_t[]){VOCABULARY, WIDTH}), ids);
    while (has_room(b, nodes)) {
        x = layer_norm(b, BUILD(b, OP_ADD, attention(b, x, bias), x));
        x = layer_norm(b, BUILD(b, OP_ADD, linear(b, gelu(b, linear(b, x))), x));
    }
    x = BUILD_WITH(b, OP_GATHER, ATTRS(ATTR_INT("axis", 1)), x, graph_scalar(b->graph, QRT_I64, 0));
    graph_add_output(b->graph, "y", linear(b, x));
}

const graph_family graph_families[] = {
    {"layers", layers},
    {"arithmetic", arithmetic},
    {"layouts", layouts},
    {"partitions", partitions},
    {"convolutions", convolutions},
    {"branches", branches},
    {"one_concat", one_concat},
    {"outputs", outputs},
    {"transformer", transformer},
    {"float_shapes", float_shapes},
    {0},
};
