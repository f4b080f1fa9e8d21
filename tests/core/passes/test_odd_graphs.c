/* All the passes on graphs that no exporter of BERT would write, against the graph as it is. */
#include "core/passes/passes.h"
#include "tests/support/running.h"

#include <float.h>

/* Everything is the same size, so that one axis can be mistaken for another. */
enum { SIZE = 4, STREAMS = 2, MAX_VALUES = 12 };

typedef struct sketch {
    builder builder;
    const dim *shape[3];
    LIST(named_tensor) feed;
    value *hidden[STREAMS]; /* [batch, 1, keys], true where masked */
} sketch;

static value *add_input(sketch *s, int rank, const dim *const *shape)
{
    int64_t extents[QRT_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        extents[axis] = dim_fixed(shape[axis]) < 0 ? SIZE : dim_fixed(shape[axis]);
    named_tensor given = {arena_printf(test_arena, "input %zu", s->feed.count),
                          random_tensor(rank, extents)};
    LIST_PUSH(test_arena, s->feed, given);
    return graph_add_input(s->builder.graph, given.name, QRT_F32, rank, shape);
}

/* An extent of 0 stands for a symbol. */
static sketch start(int64_t batch, int64_t sequence)
{
    sketch s = {.builder = new_builder()};
    graph *g = s.builder.graph;
    s.shape[0] = batch ? dim_constant(g->dims, batch) : dim_symbol(g->dims, "batch");
    s.shape[1] = sequence ? dim_constant(g->dims, sequence) : dim_symbol(g->dims, "sequence");
    s.shape[2] = dim_constant(g->dims, SIZE);
    const dim *by_key[] = {s.shape[0], dim_constant(g->dims, 1), s.shape[1]};
    for (int i = 0; i < STREAMS; i++)
        s.hidden[i] =
            BUILD(&s.builder, OP_LESS, add_input(&s, 3, by_key), graph_scalar(g, QRT_F32, 0));
    return s;
}

static value *project(builder *b, value *x)
{
    return BUILD(b, OP_MATMUL, x, random_constant(b->graph, 2, (int64_t[]){SIZE, SIZE}));
}

static value *scores_of(builder *b, value *queries, value *keys)
{
    return BUILD(b, OP_MATMUL, project(b, queries),
                 build_transpose(b, project(b, keys), (int64_t[]){0, 2, 1}));
}

static value *filled(builder *b, value *hidden, double fill, value *otherwise)
{
    return BUILD(b, OP_WHERE, hidden, graph_scalar(b->graph, QRT_F32, fill), otherwise);
}

static value *mix(builder *b, value *scores, value *values)
{
    return BUILD(b, OP_MATMUL, BUILD(b, OP_SOFTMAX, scores), project(b, values));
}

static value *attend(builder *b, value *queries, value *keys, value *hidden)
{
    return mix(b, filled(b, hidden, -FLT_MAX, scores_of(b, queries, keys)), keys);
}

static value *pick(builder *b, value *x, int64_t position)
{
    return BUILD_WITH(b, OP_GATHER, ATTRS(ATTR_INT("axis", 1)), x,
                      graph_scalar(b->graph, QRT_I64, (double)position));
}

static qrt_request *run(const sketch *s, session_options options)
{
    options.threads = 1;
    qrt_request *request = open_request(s->builder.graph, options);
    assert_ok(request_run_with(request, s->feed.items, s->feed.count, &test_error));
    return request;
}

static void assert_same_answer(const sketch *s, session_options options)
{
    graph *g = s->builder.graph;
    assert_ok(s->builder.status);
    qrt_request *plain = run(s, (session_options){.device = "REFERENCE"});
    assert_ok(graph_optimize(g, &test_error));
    qrt_request *fast = run(s, options);
    for (size_t i = 0; i < g->outputs.count; i++) {
        tensor expected = output_at(plain, i);
        tensor got = output_at(fast, i);
        assert_close(&got, &expected, 1e-3, 1e-3);
    }
}

static value *random_step(sketch *s, value *x, value *other)
{
    builder *b = &s->builder;
    switch (test_random(13)) {
    case 0:
        return BUILD(b, OP_ADD, project(b, x), other);
    case 1:
        return BUILD(b, OP_MUL, x, add_input(s, 2, s->shape + 1));
    case 2:
        return BUILD_WITH(b, OP_SOFTMAX, ATTRS(ATTR_INT("axis", test_random(3))), x);
    case 3: {
        value *axis = graph_int64s(b->graph, (int64_t[]){test_random(3)}, 1);
        return BUILD(b, OP_SUB, other, BUILD(b, OP_REDUCE_MEAN, x, axis));
    }
    case 4: {
        value *axis = graph_int64s(b->graph, (int64_t[]){1}, 1);
        return BUILD(b, OP_ADD, other, BUILD(b, OP_UNSQUEEZE, pick(b, x, 0), axis));
    }
    case 11: { /* weights of rows that owe nothing to the mask, half of them 0 */
        const dim *shape[] = {s->shape[0], s->shape[1], dim_constant(b->graph->dims, 1)};
        value *weighted = BUILD(b, OP_MUL, x, BUILD(b, OP_RELU, add_input(s, 3, shape)));
        value *axis = graph_int64s(b->graph, (int64_t[]){1}, 1);
        return BUILD(b, OP_ADD, other, BUILD(b, OP_REDUCE_SUM, weighted, axis));
    }
    case 5:
        return attend(b, x, other, s->hidden[test_random(STREAMS)]);
    case 6:
        return BUILD(b, OP_TANH, project(b, x));
    case 7:
        return BUILD(b, OP_LAYER_NORM, x, random_constant(b->graph, 1, (int64_t[]){SIZE}));
    default:
        return BUILD(b, OP_ADD, x, attend(b, x, x, s->hidden[0]));
    }
}

static void random_graphs_keep_their_answer(void **state)
{
    static const int64_t batches[] = {0, 1, SIZE};
    int packed = 0;
    for (int trial = 0; trial < 400; trial++) {
        sketch s = start(batches[test_random(COUNT_OF(batches))], test_random(2) ? SIZE : 0);
        builder *b = &s.builder;
        value *values[MAX_VALUES] = {add_input(&s, 3, s.shape), add_input(&s, 3, s.shape)};
        uint32_t count = STREAMS;
        for (uint32_t steps = 1 + test_random(6); steps; steps--, count++)
            values[count] = random_step(&s, values[count - 1], values[test_random(count)]);
        graph_add_output(b->graph, "y", pick(b, values[count - 1], (int64_t)test_random(4) - 2));
        value *also = values[test_random(count)];
        if (test_random(3) == 0)
            graph_add_output(b->graph, "z", test_random(2) ? also : pick(b, also, test_random(2)));
        assert_same_answer(&s, (session_options){.device = trial % 2 ? "CPU" : "REFERENCE"});
        assert_ok(skip_padding(b->graph, false, &test_error));
        packed += count_ops(b->graph, OP_PACK);
    }
    assert_true(packed > 100);
}

static void queries_of_another_text_are_not_padding(void **state)
{
    sketch s = start(SIZE, SIZE);
    builder *b = &s.builder;
    value *source = add_input(&s, 3, s.shape);
    value *encoded = attend(b, source, source, s.hidden[0]);
    graph_add_output(b->graph, "y", attend(b, add_input(&s, 3, s.shape), encoded, s.hidden[0]));
    assert_same_answer(&s, (session_options){.padded_outputs_unspecified = true});
}

/* As with a causal mask and left padding, some queries have no key that both masks allow. */
static void masks_that_overlap_keep_their_order(void **state)
{
    static const double fills[] = {-1e4, -1e9, -1e30, -FLT_MAX};
    for (int trial = 0; trial < 100; trial++) {
        sketch s = start(0, 0);
        builder *b = &s.builder;
        value *zero = graph_scalar(b->graph, QRT_F32, 0);
        value *x = add_input(&s, 3, s.shape);
        value *pairs = add_input(&s, 2, (const dim *[]){s.shape[1], s.shape[1]});
        value *masks[] = {s.hidden[0], BUILD(b, OP_LESS, pairs, zero)};
        value *scores = scores_of(b, x, x);
        bool fusable = true;
        uint32_t added = test_random(3);
        for (uint32_t i = 0; i < COUNT_OF(masks); i++) {
            value *hidden = masks[(i + (uint32_t)trial) % 2];
            double fill = fills[test_random(COUNT_OF(fills))];
            fusable = fusable && (i == added || fill < fills[0]);
            scores = i == added ? BUILD(b, OP_ADD, scores, filled(b, hidden, fill, zero))
                                : filled(b, hidden, fill, scores);
        }
        graph_add_output(b->graph, "y", mix(b, scores, x));
        assert_same_answer(&s, (session_options){.device = "REFERENCE"});
        assert_int_equal(count_ops(b->graph, OP_ATTENTION), fusable);
    }
}

/* A score above 32 is not absorbed by -1e9, so a wholly masked query would see it. */
static void a_fill_discards_large_scores(void **state)
{
    for (int trial = 0; trial < 20; trial++) {
        sketch s = start(0, 0);
        builder *b = &s.builder;
        value *x = add_input(&s, 3, s.shape);
        value *bias = add_input(&s, 2, (const dim *[]){s.shape[1], s.shape[1]});
        value *scores = BUILD(b, OP_MUL, scores_of(b, x, x), graph_scalar(b->graph, QRT_F32, 300));
        scores = trial % 2 ? BUILD(b, OP_ADD, scores, bias) : filled(b, s.hidden[1], -2e9, scores);
        value *by_query = build_transpose(b, s.hidden[0], (int64_t[]){0, 2, 1});
        graph_add_output(b->graph, "y", mix(b, filled(b, by_query, -1e9, scores), x));
        assert_same_answer(&s, (session_options){.device = "CPU"});
        assert_int_equal(count_ops(b->graph, OP_ATTENTION), 1);
    }
}

static void a_gemm_on_flattened_rows_takes_in_its_bias(void **state)
{
    sketch s = start(0, 0);
    builder *b = &s.builder;
    value *rows = BUILD_WITH(b, OP_FLATTEN, ATTRS(ATTR_INT("axis", 2)), add_input(&s, 3, s.shape));
    value *y = BUILD(b, OP_GEMM, rows, random_constant(b->graph, 2, (int64_t[]){SIZE, SIZE}),
                     random_constant(b->graph, 1, (int64_t[]){SIZE}));
    graph_add_output(b->graph, "y", build_reshape(b, y, s.shape, 3));
    assert_same_answer(&s, (session_options){0});
    assert_ptr_equal(b->graph->first, b->graph->last);
}

static void inputs_that_the_graph_truncates_may_be_longer(void **state)
{
    sketch s = start(0, 0);
    builder *b = &s.builder;
    graph *g = b->graph;
    value *cut[2];
    for (size_t i = 0; i < COUNT_OF(cut); i++)
        cut[i] = BUILD(b, OP_SLICE, add_input(&s, 1, (const dim *[]){dim_symbol(g->dims, "n")}),
                       graph_int64s(g, (int64_t[]){0}, 1), graph_int64s(g, (int64_t[]){2}, 1));
    graph_add_output(g, "y", BUILD(b, OP_ADD, cut[0], cut[1]));
    assert_ok(graph_infer(g, &test_error));
    assert_same_answer(&s, (session_options){0});
}

/* The lengths are refused before any element is read. */
static void more_tokens_than_an_index_can_hold_are_refused(void **state)
{
    sketch s = start(0, 0);
    value *x = add_input(&s, 3, s.shape);
    graph_add_output(s.builder.graph, "y",
                     pick(&s.builder, attend(&s.builder, x, x, s.hidden[0]), 0));
    assert_ok(graph_optimize(s.builder.graph, &test_error));
    for (size_t i = 0; i < s.feed.count; i++) {
        s.feed.items[i].tensor.shape[0] = INT32_MAX;
        s.feed.items[i].tensor.shape[i < STREAMS ? 2 : 1] = 2;
    }
    qrt_request *request = open_request(s.builder.graph, (session_options){0});
    assert_fails(request_run_with(request, s.feed.items, s.feed.count, &test_error), QRT_INVALID,
                 "32-bit");
}

/* Trying each path through these would take 30^7 steps. */
static void the_search_for_gelu_ends_on_wide_nodes(void **state)
{
    sketch s = start(0, 0);
    value *x = add_input(&s, 3, s.shape);
    value *copies[30];
    for (int depth = 0; depth < 7; depth++) {
        for (size_t i = 0; i < COUNT_OF(copies); i++)
            copies[i] = x;
        x = build(&s.builder, OP_MAX, NULL, copies, COUNT_OF(copies));
    }
    graph_add_output(s.builder.graph, "y", BUILD(&s.builder, OP_MUL, x, x));
    assert_same_answer(&s, (session_options){0});
}

/* positions[:min(batch, 1), :min(sequence, 8)], expanded to [batch, sequence] */
static void extents_may_pass_through_floats_for_a_min(void **state)
{
    sketch s = start(0, 0);
    builder *b = &s.builder;
    graph *g = b->graph;
    value *extents = BUILD(b, OP_SHAPE, add_input(&s, 2, s.shape));
    value *caps = graph_constant(g, "caps", &(tensor){QRT_F32, 1, {2}, (float[]){1, 8}});
    value *ends = BUILD_WITH(b, OP_CAST, ATTRS(ATTR_INT("to", QRT_F32)), extents);
    ends = BUILD_WITH(b, OP_CAST, ATTRS(ATTR_INT("to", QRT_I64)), BUILD(b, OP_MIN, ends, caps));
    value *table = random_constant(g, 2, (int64_t[]){1, 8});
    value *cut = BUILD(b, OP_SLICE, table, graph_int64s(g, (int64_t[]){0, 0}, 2), ends);
    graph_add_output(g, "y", BUILD(b, OP_EXPAND, cut, extents));
    assert_ok(b->status);
    assert_ok(graph_optimize(g, &test_error));
    tensor y = output_at(run(&s, (session_options){0}), 0);
    assert_int_equal(tensor_count(&y), SIZE * SIZE);
    for (size_t row = 0; row < SIZE; row++)
        assert_memory_equal((float *)y.data + row * SIZE, table->data, SIZE * sizeof(float));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(random_graphs_keep_their_answer),
        TEST(queries_of_another_text_are_not_padding),
        TEST(masks_that_overlap_keep_their_order),
        TEST(a_fill_discards_large_scores),
        TEST(a_gemm_on_flattened_rows_takes_in_its_bias),
        TEST(inputs_that_the_graph_truncates_may_be_longer),
        TEST(more_tokens_than_an_index_can_hold_are_refused),
        TEST(the_search_for_gelu_ends_on_wide_nodes),
        TEST(extents_may_pass_through_floats_for_a_min),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
