/* Each graph is run on the reference kernels before and after graph_optimize. */
#include "core/passes/passes.h"
#include "tests/support/running.h"

#include <float.h>
#include <math.h>

static LIST(named_tensor) feed;

static builder start(void)
{
    feed.items = NULL;
    feed.count = feed.capacity = 0;
    return new_builder();
}

/* The first extent is symbolic. */
static value *input(builder *b, int rank, const int64_t *shape)
{
    const dim *dims[QRT_MAX_RANK] = {dim_symbol(b->graph->dims, "batch")};
    named_tensor given = {arena_printf(test_arena, "input %zu", feed.count),
                          random_tensor(rank, shape)};
    for (int axis = 1; axis < rank; axis++)
        dims[axis] = dim_constant(b->graph->dims, given.tensor.shape[axis]);
    LIST_PUSH(test_arena, feed, given);
    return graph_add_input(b->graph, given.name, QRT_F32, rank, dims);
}

static value *scalar(builder *b, double number)
{
    return graph_scalar(b->graph, QRT_F32, number);
}

static tensor result_of(const graph *g)
{
    qrt_request *request = open_request(g, (session_options){.device = "REFERENCE", .threads = 1});
    assert_ok(request_run_with(request, feed.items, feed.count, &test_error));
    return output_at(request, 0);
}

static const graph *optimized_alike(builder *b, value *output)
{
    assert_ok(b->status);
    graph_add_output(b->graph, "y", output);
    assert_ok(graph_infer(b->graph, &test_error));
    tensor before = result_of(b->graph);
    assert_ok(graph_optimize(b->graph, &test_error));
    tensor after = result_of(b->graph);
    assert_close(&after, &before, 1e-5, 1e-5);
    return b->graph;
}

static value *shuffled(builder *b, value *x, int64_t *inverse)
{
    int64_t order[QRT_MAX_RANK];
    for (int i = 0; i < x->rank; i++) {
        uint32_t j = test_random((uint32_t)i + 1);
        order[i] = i;
        order[i] = order[j];
        order[j] = i;
    }
    for (int i = 0; i < x->rank; i++)
        inverse[order[i]] = i;
    return build_transpose(b, x, order);
}

/* The same elements under a random factoring of their count, which is batch * 2 * 2 * 3 * 2. */
static value *refactored(builder *b, value *x)
{
    dim_table *dims = b->graph->dims;
    const dim *factors[] = {b->graph->inputs.items[0]->shape[0], dim_constant(dims, 2),
                            dim_constant(dims, 2), dim_constant(dims, 3), dim_constant(dims, 2)};
    int rank = 2 + (int)test_random(3);
    const dim *one = dim_constant(dims, 1);
    const dim *shape[] = {one, one, one, one};
    for (size_t i = 0; i < COUNT_OF(factors); i++) {
        uint32_t axis = test_random((uint32_t)rank);
        shape[axis] = dim_mul(shape[axis], factors[i]);
    }
    return build_reshape(b, x, shape, rank);
}

static void random_layout_chains_keep_their_meaning(void **state)
{
    int64_t inverse[QRT_MAX_RANK];
    for (int trial = 0; trial < 300; trial++) {
        builder b = start();
        value *x = input(&b, 3, (int64_t[]){2, 4, 6});
        for (uint32_t steps = 1 + test_random(5); steps; steps--)
            x = test_random(2) ? shuffled(&b, x, inverse) : refactored(&b, x);
        optimized_alike(&b, x);
    }
}

static void a_layout_chain_that_undoes_itself_disappears(void **state)
{
    int64_t inverse[QRT_MAX_RANK];
    for (int trial = 0; trial < 50; trial++) {
        builder b = start();
        value *x = input(&b, 3, (int64_t[]){3, 4, 6});
        value *there = shuffled(&b, refactored(&b, x), inverse);
        value *back = build_reshape(&b, refactored(&b, there), there->shape, there->rank);
        back = build_reshape(&b, build_transpose(&b, back, inverse), x->shape, x->rank);
        assert_null(optimized_alike(&b, back)->first);
    }
}

static value *gelu_by_tanh(builder *b, value *x, double cubic)
{
    value *cube = BUILD(b, OP_MUL, BUILD(b, OP_POW, x, scalar(b, 3)), scalar(b, cubic));
    value *inner = BUILD(b, OP_MUL, scalar(b, sqrt(2 / M_PI)), BUILD(b, OP_ADD, x, cube));
    value *gate = BUILD(b, OP_ADD, BUILD(b, OP_TANH, inner), scalar(b, 1));
    return BUILD(b, OP_MUL, x, BUILD(b, OP_MUL, gate, scalar(b, 0.5)));
}

static void gelu_is_known_by_its_values(void **state)
{
    builder b = start();
    value *x = BUILD(&b, OP_MUL, input(&b, 2, (int64_t[]){2, 50}), scalar(&b, 4));
    const graph *g = optimized_alike(&b, gelu_by_tanh(&b, x, 0.044715));
    assert_string_equal(node_text(g->last, "approximate", ""), "tanh");

    b = start();
    x = input(&b, 2, (int64_t[]){2, 50});
    assert_int_equal(count_ops(optimized_alike(&b, gelu_by_tanh(&b, x, 0.046)), OP_GELU), 0);
}

static void an_epilogue_keeps_the_order_of_its_steps(void **state)
{
    for (int trial = 0; trial < 100; trial++) {
        builder b = start();
        value *x = input(&b, 3, (int64_t[]){2, 4, 4});
        value *y = BUILD(&b, OP_MATMUL, x, random_constant(b.graph, 2, (int64_t[]){4, 4}));
        for (int step = 0; step < 3; step++) {
            value *addends[] = {x, y, random_constant(b.graph, 1, (int64_t[]){4}),
                                random_constant(b.graph, 2, (int64_t[]){4, 1})};
            uint32_t choice = test_random(COUNT_OF(addends) + 2);
            if (choice < COUNT_OF(addends))
                y = BUILD(&b, OP_ADD, addends[choice], y);
            else
                y = choice % 2 ? BUILD(&b, OP_RELU, y)
                               : BUILD(&b, OP_MUL, y, BUILD(&b, OP_SIGMOID, y));
        }
        assert_int_equal(count_ops(optimized_alike(&b, y), OP_LINEAR), 1);
    }
}

static value *random_mask(builder *b, int rank, value *scores)
{
    int64_t shape[] = {2, test_random(2) ? 3 : 1, test_random(2) ? 4 : 1, 5};
    shape[rank - 2] = shape[2];
    shape[rank - 1] = shape[3];
    value *noise = input(b, rank, shape);
    value *hidden = BUILD(b, OP_LESS, noise, scalar(b, 0.3));
    if (test_random(2))
        hidden = BUILD(b, OP_EXPAND, hidden, build_dims(b, scores->shape, rank));
    switch (test_random(3)) {
    case 0:
        return BUILD(b, OP_WHERE, hidden, scalar(b, -1e9), scores);
    case 1:
        return BUILD(b, OP_WHERE, BUILD(b, OP_NOT, hidden), scores, scalar(b, -FLT_MAX));
    default:
        return BUILD(b, OP_ADD, noise, scores);
    }
}

static void attention_is_fused_however_it_is_scaled_and_masked(void **state)
{
    for (int trial = 0; trial < 200; trial++) {
        builder b = start();
        int rank = 3 + (int)test_random(2);
        value *q = input(&b, rank, rank == 4 ? (int64_t[]){2, 3, 4, 6} : (int64_t[]){2, 4, 6});
        value *k = input(&b, rank, rank == 4 ? (int64_t[]){2, 3, 6, 5} : (int64_t[]){2, 6, 5});
        value *v = input(&b, rank, rank == 4 ? (int64_t[]){2, 3, 5, 7} : (int64_t[]){2, 5, 7});
        value *scores =
            BUILD(&b, OP_MATMUL, BUILD(&b, OP_DIV, q, scalar(&b, 1 + test_random(2))), k);
        if (test_random(2))
            scores = BUILD(&b, OP_MUL, scalar(&b, 3), scores);
        scores = random_mask(&b, rank, scores);
        if (test_random(2))
            scores = BUILD(&b, OP_DIV, scores, scalar(&b, 2));
        value *mixed = BUILD(&b, OP_MATMUL, BUILD(&b, OP_SOFTMAX, scores), v);
        assert_int_equal(count_ops(optimized_alike(&b, mixed), OP_ATTENTION), 1);
    }
}

static void a_mask_that_lets_every_query_attend_is_a_key_bias(void **state)
{
    for (int bound = 0; bound < 2; bound++) {
        for (int fixed = 0; fixed < 2; fixed++) {
            builder b = start();
            graph *g = b.graph;
            value *x = input(&b, 3, (int64_t[]){4, 4, 4});
            value *keys = BUILD(&b, OP_LESS, input(&b, 3, (int64_t[]){4, 1, 4}), scalar(&b, 0.5));
            /* Along the samples the count is symbolic; along the queries it folds to a constant. */
            value *count =
                BUILD(&b, OP_RANGE, graph_scalar(g, QRT_I64, 0),
                      build_dim(&b, x->shape[fixed], QRT_I64), graph_scalar(g, QRT_I64, 1));
            count = BUILD(&b, OP_UNSQUEEZE, count, graph_int64s(g, (int64_t[]){!fixed, 2}, 2));
            value *all = BUILD(&b, OP_GREATER_OR_EQUAL, count, graph_scalar(g, QRT_I64, bound));
            value *bias = BUILD(&b, OP_WHERE, BUILD(&b, OP_AND, all, keys), scalar(&b, 0),
                                scalar(&b, -FLT_MAX));
            value *weights =
                BUILD(&b, OP_SOFTMAX, BUILD(&b, OP_ADD, BUILD(&b, OP_MATMUL, x, x), bias));
            optimized_alike(&b, BUILD(&b, OP_MATMUL, weights, x));
            assert_int_equal(g->last->op, OP_ATTENTION);
            assert_int_equal(g->last->inputs[ATTENTION_BIAS] != NULL, bound && fixed);
            assert_int_equal(count_ops(g, OP_RANGE), bound && !fixed);
        }
    }
}

static void a_softmax_along_the_queries_is_not_attention(void **state)
{
    builder b = start();
    value *x = input(&b, 3, (int64_t[]){2, 4, 4});
    value *weights =
        BUILD_WITH(&b, OP_SOFTMAX, ATTRS(ATTR_INT("axis", 1)), BUILD(&b, OP_MATMUL, x, x));
    assert_int_equal(count_ops(optimized_alike(&b, BUILD(&b, OP_MATMUL, weights, x)), OP_ATTENTION),
                     0);
}

static void quantize_and_dequantize_become_one_shared_annotation(void **state)
{
    builder b = start();
    graph *g = b.graph;
    value *x =
        BUILD(&b, OP_MUL, input(&b, 2, (int64_t[]){3, 2}), random_constant(g, 1, (int64_t[]){2}));
    value *scale = scalar(&b, 0x1p-6);
    value *zero = graph_scalar(g, QRT_U8, 100);
    x = BUILD(&b, OP_DEQUANTIZE, BUILD(&b, OP_QUANTIZE, x, scale, zero), scale, zero);
    value *integers =
        graph_constant(g, "w", &(tensor){QRT_I8, 2, {2, 2}, (int8_t[]){1, -128, 127, 4}});
    value *products[2];
    for (int i = 0; i < 2; i++) {
        value *scales =
            graph_constant(g, "s", &(tensor){QRT_F32, 1, {2}, (float[]){0.5F, 0.25F + (float)i}});
        products[i] = BUILD(&b, OP_MATMUL, x, BUILD(&b, OP_DEQUANTIZE, integers, scales));
    }
    optimized_alike(&b, BUILD(&b, OP_SUB, products[0], products[1]));
    const qrt_quant *quant = g->first->input_quant[LINEAR_X];
    assert_true(quant && quant->pre_scale && quant->zero_points[0] == 100);
    assert_ptr_equal(g->first->next->input_quant[LINEAR_X], quant);
}

static void many_columns_are_picked_from_one_transpose(void **state)
{
    enum { COLUMNS = 9 };
    builder b = start();
    value *x = input(&b, 3, (int64_t[]){2, 5, COLUMNS}), *columns[COLUMNS];
    for (int i = 0; i < COLUMNS; i++)
        columns[i] = BUILD_WITH(&b, OP_GATHER, ATTRS(ATTR_INT("axis", -1)), x,
                                graph_scalar(b.graph, QRT_I64, 3 - i));
    const graph *g =
        optimized_alike(&b, build(&b, OP_CONCAT, ATTRS(ATTR_INT("axis", 1)), columns, COLUMNS));
    assert_int_equal(count_ops(g, OP_TRANSPOSE), 1);
    assert_int_equal(x->use_count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(random_layout_chains_keep_their_meaning),
        TEST(a_layout_chain_that_undoes_itself_disappears),
        TEST(many_columns_are_picked_from_one_transpose),
        TEST(gelu_is_known_by_its_values),
        TEST(an_epilogue_keeps_the_order_of_its_steps),
        TEST(attention_is_fused_however_it_is_scaled_and_masked),
        TEST(a_mask_that_lets_every_query_attend_is_a_key_bias),
        TEST(a_softmax_along_the_queries_is_not_attention),
        TEST(quantize_and_dequantize_become_one_shared_annotation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
