/* Shape rules on symbolic extents. */
#include "core/ops/kernel.h"
#include "tests/support/by_hand.h"
#include "tests/support/test.h"

#define INTS(text) hand_constant(&b, QRT_I64, text)
#define assert_shape(v, expected) assert_string_equal(settled_shape(&b, v).text, expected)

static short_text settled_shape(builder *b, const value *v)
{
    assert_ok(b->status);
    assert_ok(graph_infer(b->graph, &test_error));
    return dims_text(v->shape, v->rank);
}

static value *extent_of(builder *b, value *x, int axis)
{
    return BUILD_WITH(b, OP_SHAPE, ATTRS(ATTR_INT("start", axis), ATTR_INT("end", axis + 1)), x);
}

static void broadcasting_unifies_symbols_and_lets_one_give_way(void **state)
{
    (void)state;
    builder b = new_builder();
    value *x = hand_input(&b, QRT_F32, "[batch,length,8]"), *y = hand_input(&b, QRT_F32, "[n,1,m]");
    assert_shape(BUILD(&b, OP_ADD, x, y), "[batch,length,8]");
    assert_shape(y, "[batch,1,8]");
    BUILD(&b, OP_ADD, x, hand_input(&b, QRT_F32, "[3]"));
    assert_fails(b.status, QRT_INVALID, "[batch,length,8] and [3] do not broadcast");
}

static void reshape_follows_an_exporters_arithmetic(void **state)
{
    (void)state;
    builder b = new_builder();
    value *x = hand_input(&b, QRT_F32, "[batch,length,768]");
    value *width = BUILD(&b, OP_DIV, extent_of(&b, x, 2), INTS("[] 12"));
    value *target = BUILD_WITH(&b, OP_CONCAT, ATTRS(ATTR_INT("axis", 0)), extent_of(&b, x, 0),
                               INTS("[2] -1 12"), width);
    assert_shape(BUILD(&b, OP_RESHAPE, x, target), "[batch,length,12,64]");
    assert_shape(BUILD(&b, OP_RESHAPE, x, INTS("[2] 0 -1")), "[batch,768*length]");
    value *narrow = BUILD_WITH(&b, OP_CAST, ATTRS(ATTR_INT("to", QRT_I32)), target);
    value *count = BUILD(&b, OP_REDUCE_PROD, BUILD(&b, OP_SHAPE, BUILD(&b, OP_RESHAPE, x, narrow)));
    assert_shape(BUILD(&b, OP_RESHAPE, x, count), "[768*batch*length]");
}

static void an_inexact_reshape_is_checked_at_run_time(void **state)
{
    (void)state;
    builder b = new_builder();
    value *y = BUILD(&b, OP_RESHAPE, hand_input(&b, QRT_F32, "[n]"), INTS("[2] -1 2"));
    assert_shape(y, "[div(n,2),2]");
    tensor *values, x = {QRT_F32, 1, {4}, (float[]){1, 2, 3, 4}};
    assert_ok(hand_run(b.graph, &x, 0, &values));
    assert_tensor(&values[y->id], "[2,2] 1 2 3 4");
    x.shape[0] = 3;
    assert_fails(hand_run(b.graph, &x, 0, &values), QRT_INVALID, "check");
}

static void a_message_names_the_source_of_an_extent_and_not_its_formula(void **state)
{
    (void)state;
    builder b = new_builder();
    value *y = BUILD(&b, OP_RESHAPE, hand_input(&b, QRT_F32, "[n]"), INTS("[2] -1 2"));
    BUILD(&b, OP_ADD, y, hand_input(&b, QRT_F32, "[3]"));
    assert_fails(b.status, QRT_INVALID, "shapes [(computed from n),2] and [3] do not broadcast");
}

static void expand_sees_that_an_extent_is_never_minus_one(void **state)
{
    (void)state;
    builder b = new_builder();
    value *ids = hand_input(&b, QRT_I64, "[batch,length]");
    value *asked = BUILD_WITH(&b, OP_CONCAT, ATTRS(ATTR_INT("axis", 0)), extent_of(&b, ids, 0),
                              INTS("[1] -1"));
    const attribute one = {"value", ATTRIBUTE_TENSOR, 1,
                           &(tensor){QRT_I64, 0, {0}, (int64_t[]){1}}};
    value *ones = BUILD_WITH(&b, OP_CONSTANT_OF_SHAPE, ATTRS(one), BUILD(&b, OP_SHAPE, asked));
    value *open = BUILD(&b, OP_EQUAL, asked, BUILD(&b, OP_NEG, ones));
    value *target = BUILD(&b, OP_WHERE, open, ones, asked);
    assert_shape(BUILD(&b, OP_EXPAND, INTS("[1,3] 1 2 3"), target), "[batch,3]");
}

static void slices_keep_their_extents_plain(void **state)
{
    (void)state;
    builder b = new_builder();
    value *x = hand_input(&b, QRT_F32, "[length]"), *length = extent_of(&b, x, 0);
    value *last = INTS("[1] 9223372036854775807"), *first = INTS("[1] -9223372036854775808");
    value *zero = INTS("[1] 0"), *minus_one = INTS("[1] -1");
    assert_shape(BUILD(&b, OP_SLICE, x, zero, last), "[length]");
    assert_shape(BUILD(&b, OP_SLICE, x, first, last), "[length]");
    assert_shape(BUILD(&b, OP_SLICE, x, minus_one, first, zero, minus_one), "[length]");
    assert_shape(BUILD(&b, OP_SLICE, x, zero, INTS("[1] 1")), "[1]");
    assert_shape(BUILD(&b, OP_SLICE, x, minus_one, last), "[1]");
    value *joined =
        BUILD_WITH(&b, OP_CONCAT, ATTRS(ATTR_INT("axis", 0)), hand_input(&b, QRT_F32, "[past]"), x);
    assert_shape(BUILD(&b, OP_SLICE, joined, BUILD(&b, OP_NEG, length), last), "[length]");
    value *positions = BUILD(&b, OP_SLICE, hand_input(&b, QRT_F32, "[512]"), zero, length);
    assert_shape(positions, "[min(length,512)]");
    assert_shape(BUILD(&b, OP_ADD, positions, x), "[length]");
}

static int64_t clamp_bound(int64_t bound, int64_t extent, int64_t low, int64_t high)
{
    return least_int(greatest_int(bound < 0 ? bound + extent : bound, low), high);
}

static void slices_of_a_varying_axis_follow_the_specification(void **state)
{
    (void)state;
    enum { TRIALS = 2000, LONGEST = 6 };
    static const int64_t bounds[] = {INT64_MIN, -7, -3, -2, -1, 0, 1, 2, 3, 7, INT64_MAX};
    static const int64_t steps[] = {-INT64_MAX, -3, -2, -1, 1, 2, 3, INT64_MAX};
    int64_t positions[LONGEST] = {0, 1, 2, 3, 4, 5};
    for (int trial = 0; trial < TRIALS; trial++) {
        int64_t start = bounds[test_random(COUNT_OF(bounds))];
        int64_t end = bounds[test_random(COUNT_OF(bounds))];
        int64_t step = steps[test_random(COUNT_OF(steps))], extent = 1 + test_random(LONGEST);
        builder b = new_builder();
        value *y =
            BUILD(&b, OP_SLICE, hand_input(&b, QRT_I64, "[n]"), graph_int64s(b.graph, &start, 1),
                  graph_int64s(b.graph, &end, 1), NULL, graph_int64s(b.graph, &step, 1));
        tensor *values;
        assert_ok(b.status);
        assert_ok(hand_run(b.graph, &(tensor){QRT_I64, 1, {extent}, positions}, 0, &values));
        int64_t direction = step > 0 ? 1 : -1, count = 0;
        start = clamp_bound(start, extent, 0, extent - (step < 0));
        end = clamp_bound(end, extent, -(step < 0), extent - (step < 0));
        step = least_int(greatest_int(step, -LONGEST), LONGEST);
        for (int64_t at = start; at * direction < end * direction; at += step)
            assert_int_equal(integer_at(&values[y->id], count++), at);
        assert_int_equal(values[y->id].shape[0], count);
    }
}

static void range_and_split_count_symbolically(void **state)
{
    (void)state;
    builder b = new_builder();
    value *x = hand_input(&b, QRT_F32, "[length,7]");
    value *length = BUILD(&b, OP_GATHER, BUILD(&b, OP_SHAPE, x), INTS("[] 0"));
    assert_shape(BUILD(&b, OP_RANGE, INTS("[] 0"), length, INTS("[] 1")), "[length]");
    assert_shape(BUILD(&b, OP_RANGE, length, INTS("[] 0"), INTS("[] -1")), "[length]");
    value *real = BUILD_WITH(&b, OP_CAST, ATTRS(ATTR_INT("to", QRT_F32)), length);
    assert_shape(BUILD(&b, OP_RANGE, hand_constant(&b, QRT_F32, "[] 0"), real,
                       hand_constant(&b, QRT_F32, "[] 1")),
                 "[length]");
    node *split = build_node(&b, OP_SPLIT, ATTRS(ATTR_INT("axis", 1), ATTR_INT("num_outputs", 3)),
                             VALUES(x), NULL, 3);
    assert_shape(split->outputs[1], "[length,3]");
    assert_shape(split->outputs[2], "[length,1]");
    build_node(&b, OP_SPLIT, ATTRS(ATTR_INT("axis", 1)), VALUES(x), NULL, 3);
    assert_fails(b.status, QRT_INVALID, "7 and 9");
}

static void division_is_not_followed_where_it_might_round_up(void **state)
{
    (void)state;
    builder b = new_builder();
    value *length = extent_of(&b, hand_input(&b, QRT_F32, "[length]"), 0);
    assert_non_null(BUILD(&b, OP_DIV, length, INTS("[] 2"))->elements);
    assert_null(BUILD(&b, OP_DIV, length, INTS("[] -2"))->elements);
    assert_null(BUILD(&b, OP_EQUAL, length, INTS("[] 2"))->elements);
    assert_true(dim_is(BUILD(&b, OP_DIV, INTS("[] -7"), INTS("[] 2"))->elements[0], -3));
}

static void a_shape_or_rank_that_depends_on_data_is_refused(void **state)
{
    (void)state;
    builder b = new_builder();
    BUILD(&b, OP_RESHAPE, hand_input(&b, QRT_F32, "[6]"), hand_input(&b, QRT_I64, "[2]"));
    assert_fails(b.status, QRT_UNSUPPORTED, "depends on tensor data");
    b = new_builder();
    BUILD(&b, OP_SQUEEZE, hand_input(&b, QRT_F32, "[batch,1]"));
    assert_fails(b.status, QRT_UNSUPPORTED, "batch may or may not be 1");
}

static void an_attribute_of_the_wrong_kind_is_refused(void **state)
{
    (void)state;
    builder b = new_builder();
    BUILD_WITH(&b, OP_SOFTMAX, ATTRS(ATTR_FLOAT("axis", 0)), hand_input(&b, QRT_F32, "[2,3]"));
    assert_fails(b.status, QRT_INVALID, "\"axis\" must be an integer");
}

static void dims_in_attributes_follow_later_substitutions(void **state)
{
    (void)state;
    builder b = new_builder();
    value *x = hand_input(&b, QRT_F32, "[a]"), *y = hand_input(&b, QRT_F32, "[b]");
    value *extents = build_dims(&b, y->shape, 1);
    value *filled = BUILD(&b, OP_CONSTANT_OF_SHAPE, extents);
    BUILD(&b, OP_ADD, x, y);
    assert_shape(filled, "[a]");
    const attribute *values = node_attribute(extents->producer, "values", ATTRIBUTE_DIMS);
    assert_ptr_equal(*(const dim *const *)values->data, x->shape[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(broadcasting_unifies_symbols_and_lets_one_give_way),
        TEST(reshape_follows_an_exporters_arithmetic),
        TEST(an_inexact_reshape_is_checked_at_run_time),
        TEST(a_message_names_the_source_of_an_extent_and_not_its_formula),
        TEST(expand_sees_that_an_extent_is_never_minus_one),
        TEST(slices_keep_their_extents_plain),
        TEST(slices_of_a_varying_axis_follow_the_specification),
        TEST(range_and_split_count_symbolically),
        TEST(division_is_not_followed_where_it_might_round_up),
        TEST(a_shape_or_rank_that_depends_on_data_is_refused),
        TEST(an_attribute_of_the_wrong_kind_is_refused),
        TEST(dims_in_attributes_follow_later_substitutions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
