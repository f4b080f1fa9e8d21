#include "core/passes/independence.h"
#include "tests/support/by_hand.h"

#define INTS(text) hand_constant(b, QRT_I64, text)
#define AXIS(axis) ATTRS(ATTR_INT("axis", axis))
#define DIMS(...) (const dim *[]){__VA_ARGS__}, (int)COUNT_OF(((const dim *[]){__VA_ARGS__}))

static builder *b;

/* Starts a graph, and gives its first input. */
static value *input(const char *shape)
{
    b = ARENA_NEW(test_arena, builder, 1);
    *b = (builder){.graph = graph_create(test_arena, "g"), .name = "n", .error = &test_error};
    return hand_input(b, QRT_F32, shape);
}

static const dim *fixed(int64_t extent)
{
    return dim_constant(b->graph->dims, extent);
}

static independence judge(value *output)
{
    assert_ok(b->status);
    graph_add_output(b->graph, "y", output);
    assert_ok(graph_infer(b->graph, &test_error));
    return graph_independence(test_arena, b->graph);
}

static bool batches(value *output)
{
    const independence verdict = judge(output);
    return !verdict.obstacle && verdict.batches;
}

static bool is_stopped_by(value *output, const char *words)
{
    const independence verdict = judge(output);
    return verdict.obstacle && strstr(verdict.obstacle, words) && !verdict.batches;
}

static value *time_first(value *x)
{
    return build_transpose(b, x, (int64_t[]){1, 0, 2});
}

static void an_op_along_an_axis_mixes_that_axis_alone(void **state)
{
    (void)state;
    static const char *const shapes[] = {"[batch,3,4]", "[3,3,4]"};
    for (int i = 0; i < 4; i++) {
        const char *shape = shapes[i / 2];
        const int axis = i % 2;
        const char *list = axis ? "[1] -2" : "[1] 0";
        value *x = input(shape);
        assert_int_equal(batches(BUILD_WITH(b, OP_SOFTMAX, AXIS(axis), x)), axis);
        x = input(shape);
        assert_int_equal(batches(BUILD(b, OP_SUB, x, BUILD(b, OP_REDUCE_MEAN, x, INTS(list)))),
                         axis);
        x = input(shape);
        assert_int_equal(batches(BUILD(b, OP_CUM_SUM, x, INTS(axis ? "[] 1" : "[] 0"))), axis);
        x = input(shape);
        assert_int_equal(batches(BUILD_WITH(b, OP_CONCAT, AXIS(axis), x, x)), axis);
        x = input(shape);
        assert_int_equal(batches(BUILD_WITH(b, OP_GATHER, AXIS(axis), x, INTS("[3] 2 0 1"))), axis);
        x = input(shape);
        assert_int_equal(
            batches(BUILD(b, OP_SLICE, x, INTS("[1] -1"), INTS("[1] -9223372036854775807"),
                          INTS(list), INTS("[1] -1"))),
            axis);
        x = input(shape);
        assert_int_equal(
            batches(BUILD(b, OP_PAD, x, INTS(axis ? "[6] 0 1 0 0 -1 0" : "[6] 1 0 0 -1 0 0"))),
            axis);
    }
}

static void samples_are_followed_through_transposes_and_reshapes(void **state)
{
    (void)state;
    for (int swapped = 0; swapped < 2; swapped++) {
        value *x = input("[batch,time,4]");
        const dim *batch = x->shape[0], *time = x->shape[1];
        value *rows = build_reshape(b, time_first(x), DIMS(dim_mul(time, batch), fixed(4)));
        rows = BUILD(b, OP_MATMUL, rows, hand_constant(b, QRT_F32, "[4,1] 1 2 3 4"));
        value *y = swapped ? build_reshape(b, rows, DIMS(batch, time, fixed(1)))
                           : time_first(build_reshape(b, rows, DIMS(time, batch, fixed(1))));
        assert_int_equal(batches(y), !swapped);
    }
}

static void a_product_of_rows_with_rows_mixes_them(void **state)
{
    (void)state;
    value *x = input("[3,4]");
    assert_true(is_stopped_by(BUILD(b, OP_MATMUL, x, BUILD(b, OP_TRANSPOSE, x)), "(MatMul)"));
    x = input("[nodes,4]");
    assert_true(is_stopped_by(BUILD(b, OP_MATMUL, hand_input(b, QRT_F32, "[nodes,nodes]"), x),
                              "has shape [nodes,nodes]"));
}

static value *recur(value *x)
{
    value *weight = hand_constant(b, QRT_F32, "[1,1,1] 1");
    const node *n = build_node(b, OP_RNN, ATTRS(ATTR_INT("hidden_size", 1)),
                               VALUES(x, weight, weight), NULL, 2);
    assert_non_null(n);
    return n->outputs[1];
}

static void a_recurrence_keeps_apart_its_batch_but_not_its_time(void **state)
{
    (void)state;
    assert_true(batches(time_first(recur(time_first(input("[batch,time,1]"))))));
    assert_true(is_stopped_by(recur(input("[time,batch,1]")), "(RNN)"));
    const independence state_first = judge(recur(time_first(input("[batch,time,1]"))));
    assert_null(state_first.obstacle);
    assert_false(state_first.batches);
}

static void a_sample_may_not_depend_on_its_position_or_on_the_count(void **state)
{
    (void)state;
    value *x = input("[2,2]");
    assert_true(batches(BUILD(b, OP_ADD, x, hand_constant(b, QRT_F32, "[2,2] 1 2 1 2"))));
    x = input("[2,2]");
    assert_false(batches(BUILD(b, OP_ADD, x, hand_constant(b, QRT_F32, "[2,2] 1 1 2 2"))));
    x = input("[batch,2]");
    value *count = build_dim(b, x->shape[0], QRT_I64);
    assert_false(batches(
        BUILD(b, OP_DIV, x, BUILD_WITH(b, OP_CAST, ATTRS(ATTR_INT("to", QRT_F32)), count))));
    x = input("[batch]");
    value *first_rows = BUILD(b, OP_SLICE, hand_constant(b, QRT_F32, "[3] 1 2 3"), INTS("[1] 0"),
                              build_dims(b, DIMS(x->shape[0])));
    assert_false(batches(BUILD(b, OP_ADD, x, first_rows)));
}

static void a_constant_may_be_repeated_for_each_sample(void **state)
{
    (void)state;
    value *x = input("[batch,2]");
    value *token = BUILD(b, OP_EXPAND, hand_constant(b, QRT_F32, "[1,1] 7"),
                         build_dims(b, DIMS(x->shape[0], fixed(1))));
    assert_true(batches(BUILD_WITH(b, OP_CONCAT, AXIS(1), token, x)));
}

static void each_sample_may_index_its_own_rows(void **state)
{
    (void)state;
    for (int shifted = 0; shifted < 2; shifted++) {
        value *x = input("[batch,3]");
        value *numbers =
            BUILD(b, OP_RANGE, INTS("[] 0"), build_dim(b, x->shape[0], QRT_I64), INTS("[] 1"));
        value *indices = shifted ? BUILD(b, OP_ADD, numbers, INTS("[] -1")) : numbers;
        assert_int_equal(batches(BUILD(b, OP_GATHER, x, indices)), !shifted);
    }
}

static value *range_from(int64_t start, const value *x)
{
    return BUILD(b, OP_RANGE, build_dim(b, fixed(start), QRT_I64),
                 build_dim(b, dim_add(x->shape[0], fixed(start)), QRT_I64), INTS("[] 1"));
}

static void a_range_numbers_the_samples_only_from_zero(void **state)
{
    (void)state;
    value *x = input("[batch,3]");
    assert_false(batches(BUILD(b, OP_GATHER, x, range_from(-1, x))));
}

static value *flattened(value *x)
{
    return build_reshape(b, x, DIMS(dim_mul(x->shape[0], x->shape[1])));
}

static void offsets_into_flat_rows_must_stay_within_their_sample(void **state)
{
    (void)state;
    static const struct {
        const char *stride, *shift, *folded;
        bool apart;
    } cases[] = {{"[] 3", "[] 1", "[2] 1 4", true},
                 {"[] 1", "[] 1", "[2] 1 2", false},
                 {"[] 2", "[] 0", "[2] 0 2", false},
                 {"[] 3", "[] -1", "[2] -1 2", false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        value *x = input("[batch,3]");
        value *starts = BUILD(b, OP_MUL, range_from(0, x), INTS(cases[i].stride));
        value *offsets = BUILD(b, OP_ADD, starts, INTS(cases[i].shift));
        assert_int_equal(batches(BUILD(b, OP_GATHER, flattened(x), offsets)), cases[i].apart);
        x = input("[2,3]");
        value *best =
            BUILD_WITH(b, OP_ARG_MAX, ATTRS(ATTR_INT("axis", 1), ATTR_INT("keepdims", 0)), x);
        offsets = BUILD(b, OP_ADD, best, INTS(cases[i].folded));
        assert_int_equal(batches(BUILD(b, OP_GATHER, flattened(x), offsets)), cases[i].apart);
    }
}

/* x[:, 0] = 0, as PyTorch exports it; or x[0, :batch] = 0. */
static void each_sample_may_assign_to_its_own_row(void **state)
{
    (void)state;
    for (int swapped = 0; swapped < 2; swapped++) {
        value *x = input("[batch,3]");
        const dim *batch = x->shape[0];
        value *rows = build_reshape(b, range_from(0, x), DIMS(batch, fixed(1)));
        value *columns = BUILD(b, OP_EXPAND, INTS("[1] 0"), build_dims(b, DIMS(batch, fixed(1))));
        value *indices =
            BUILD_WITH(b, OP_CONCAT, AXIS(-1), swapped ? columns : rows, swapped ? rows : columns);
        value *zeros = BUILD(b, OP_CONSTANT_OF_SHAPE, build_dims(b, DIMS(batch)));
        assert_int_equal(batches(BUILD(b, OP_SCATTER_ND, x, indices, zeros)), !swapped);
    }
    static const char *const fixed_cases[][2] = {{"[2,2] 0 2 1 2", "[2] 7 7"},
                                                 {"[2,2] 0 2 1 2", "[2] 7 8"},
                                                 {"[2,2] 0 1 1 2", "[2] 7 7"},
                                                 {"[2,2] 1 2 0 2", "[2] 7 7"}};
    for (size_t i = 0; i < COUNT_OF(fixed_cases); i++) {
        value *x = input("[2,3]");
        value *updates = hand_constant(b, QRT_F32, fixed_cases[i][1]);
        assert_int_equal(batches(BUILD(b, OP_SCATTER_ND, x, INTS(fixed_cases[i][0]), updates)),
                         i == 0);
    }
}

static void a_scatter_keeps_apart_the_axes_that_it_does_not_index(void **state)
{
    (void)state;
    value *x = time_first(input("[batch,3,4]"));
    value *last = BUILD(b, OP_GATHER, x, INTS("[1] 2"));
    assert_true(batches(time_first(BUILD(b, OP_SCATTER_ND, x, INTS("[1,1] 0"), last))));
}

/* As Swin's masks are, where a fixed batch is joined with the windows. */
static void a_constant_may_vary_within_a_sample(void **state)
{
    (void)state;
    for (int mixed = 0; mixed < 2; mixed++) {
        value *windows = flattened(input("[2,2]"));
        value *mask = hand_constant(b, QRT_F32, mixed ? "[4] 1 1 2 2" : "[4] 1 2 1 2");
        value *y = BUILD(b, OP_ADD, windows, mask);
        assert_int_equal(batches(build_reshape(b, y, DIMS(fixed(2), fixed(2)))), !mixed);
    }
}

static void every_input_needs_the_batch_first(void **state)
{
    (void)state;
    value *x = input("[batch,4]");
    assert_true(is_stopped_by(BUILD(b, OP_ADD, x, hand_input(b, QRT_F32, "[]")), "is a scalar"));
    x = input("[batch,4]");
    assert_true(is_stopped_by(BUILD(b, OP_ADD, x, hand_input(b, QRT_F32, "[2,batch,4]")),
                              "has shape [2,batch,4]"));
}

static void a_first_axis_of_one_takes_a_stack_whatever_follows(void **state)
{
    (void)state;
    value *x = input("[1,4]");
    const independence verdict = judge(BUILD(b, OP_REDUCE_SUM, x));
    assert_null(verdict.obstacle);
    assert_false(verdict.batches);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_op_along_an_axis_mixes_that_axis_alone),
        TEST(samples_are_followed_through_transposes_and_reshapes),
        TEST(a_product_of_rows_with_rows_mixes_them),
        TEST(a_recurrence_keeps_apart_its_batch_but_not_its_time),
        TEST(a_sample_may_not_depend_on_its_position_or_on_the_count),
        TEST(a_constant_may_be_repeated_for_each_sample),
        TEST(each_sample_may_index_its_own_rows),
        TEST(a_range_numbers_the_samples_only_from_zero),
        TEST(offsets_into_flat_rows_must_stay_within_their_sample),
        TEST(each_sample_may_assign_to_its_own_row),
        TEST(a_scatter_keeps_apart_the_axes_that_it_does_not_index),
        TEST(a_constant_may_vary_within_a_sample),
        TEST(every_input_needs_the_batch_first),
        TEST(a_first_axis_of_one_takes_a_stack_whatever_follows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
