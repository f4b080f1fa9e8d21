/* The general kernels against the reference, on random shapes, axes and types. Each round builds
 * one graph whose inputs are random, and runs it with each instruction set and several threads. */
#include "tests/support/instruction_sets.h"
#include "tests/support/running.h"

#include <math.h>
#include <stdlib.h>

enum { ROUNDS = 60, MOST_ELEMENTS = 20000, MOST_INPUTS = 16 };

#define PICK(type, ...)                                                                            \
    (((const type[]){__VA_ARGS__})[test_random(COUNT_OF(((type[]){__VA_ARGS__})))])
#define TEXT(name, ...) text_attribute(name, PICK(text, __VA_ARGS__))
#define FLAG(name) ATTR_INT(name, test_random(2))

typedef const char *text;

typedef struct trial {
    builder builder;
    named_tensor inputs[MOST_INPUTS];
    size_t input_count;
} trial;

static attribute text_attribute(const char *name, const char *choice)
{
    return ATTR_TEXT(name, choice);
}

static int64_t between(int64_t least, int64_t greatest)
{
    return least + (int64_t)test_random((uint32_t)(greatest - least + 1));
}

/* Mostly short axes, with some past a vector, a block and a chunk. One in ten is empty. */
static tensor any_layout(qrt_type type, int least_rank, bool may_be_empty)
{
    tensor t = {type, (int)between(least_rank, 5)};
    do {
        for (int axis = 0; axis < t.rank; axis++)
            t.shape[axis] =
                PICK(int64_t, 1, 2, 3, between(4, 20), between(4, 80), between(200, 2500));
    } while (tensor_count(&t) < 0 || tensor_count(&t) > MOST_ELEMENTS);
    if (may_be_empty && t.rank && test_random(10) == 0)
        t.shape[test_random(t.rank)] = 0;
    return t;
}

static qrt_type any_type(void)
{
    return PICK(qrt_type, QRT_F32, QRT_F32, QRT_I64, QRT_I32, QRT_BOOL, QRT_U8, QRT_I16);
}

/* An input of whole numbers from `least` to `greatest`, or for FP32 of their eighths. If `varies`,
 * its extents above 1 are symbols. */
static value *add_input(trial *t, tensor content, int64_t least, int64_t greatest, bool varies)
{
    graph *g = t->builder.graph;
    content.data = arena_alloc(test_arena, tensor_bytes(&content), 1);
    for (int64_t i = 0; i < tensor_count(&content); i++) {
        const int64_t number = content.type == QRT_BOOL ? between(0, 1) : between(least, greatest);
        if (content.type == QRT_F32)
            ((float *)content.data)[i] = (float)number / 8;
        else
            element_set_integer(content.data, content.type, i, number);
    }
    const dim *shape[QRT_MAX_RANK];
    for (int axis = 0; axis < content.rank; axis++)
        shape[axis] = varies && content.shape[axis] > 1
                          ? dim_symbol(g->dims, "extent")
                          : dim_constant(g->dims, content.shape[axis]);
    const char *name = arena_printf(test_arena, "x%zu", t->input_count);
    t->inputs[t->input_count++] = (named_tensor){name, content};
    return graph_add_input(g, name, content.type, content.rank, shape);
}

static value *add_data(trial *t, tensor layout)
{
    return add_input(t, layout, -30, 30, false);
}

static value *add_varying_data(trial *t, tensor layout)
{
    return add_input(t, layout, -30, 30, test_random(2));
}

static value *numbers(trial *t, const int64_t *list, int count)
{
    return graph_int64s(t->builder.graph, list, count);
}

static void add_output(trial *t, value *v)
{
    graph *g = t->builder.graph;
    assert_ok(t->builder.status);
    graph_add_output(g, arena_printf(test_arena, "y%zu", g->outputs.count), v);
}

#define APPLY(t, op, attributes, ...)                                                              \
    add_output(t, BUILD_WITH(&(t)->builder, op, attributes, __VA_ARGS__))

static qrt_request *run_on(const trial *t, const char *device_name, size_t threads)
{
    const session_options options = {
        .device = device_name, .threads = threads, .profile = true, .verbatim = true};
    qrt_request *request = open_request(t->builder.graph, options);
    assert_ok(request_run_with(request, t->inputs, t->input_count, &test_error));
    const profile_row *rows;
    for (size_t i = request_profile(request, &rows); i--;)
        if (strcmp(rows[i].op, "Dims") != 0 && strcmp(rows[i].device, device_name) != 0)
            fail_msg("%s ran on %s", rows[i].op, rows[i].device);
    return request;
}

static void compare(const tensor *got, const tensor *expected, double tolerance)
{
    for (int64_t i = 0; type_is_float(got->type) && i < tensor_count(got); i++) {
        if (isnan(element_real(got->data, got->type, i)) &&
            isnan(element_real(expected->data, got->type, i))) {
            element_set_real(got->data, got->type, i, 0);
            element_set_real(expected->data, got->type, i, 0);
        }
    }
    assert_close(got, expected, tolerance, tolerance);
}

/* Also requires the same bits from one thread as from three. */
static void check_trial(const trial *t, double tolerance)
{
    qrt_request *reference = run_on(t, "REFERENCE", 1);
    qrt_request *alone = run_on(t, "CPU", 1), *shared = run_on(t, "CPU", 3);
    for (size_t i = 0; i < t->builder.graph->outputs.count; i++) {
        const tensor got = output_at(alone, i), again = output_at(shared, i);
        const tensor expected = output_at(reference, i);
        assert_true(!tensor_bytes(&got) || memcmp(got.data, again.data, tensor_bytes(&got)) == 0);
        compare(&got, &expected, tolerance);
    }
}

static void sweep(void (*write)(trial *t), double tolerance)
{
    for (size_t round = 0; round < ROUNDS; round++) {
        trial t = {new_builder()};
        write(&t);
        setenv("QRT_CPU_ISA", isa_names[round % COUNT_OF(isa_names)], 1);
        check_trial(&t, tolerance);
    }
    unsetenv("QRT_CPU_ISA");
}

/* Defines a test that sweeps the graphs which the following block writes into `t`. */
#define SWEEP(name, tolerance)                                                                     \
    static void write_##name(trial *t);                                                            \
    static void name(void **state)                                                                 \
    {                                                                                              \
        (void)state;                                                                               \
        sweep(write_##name, tolerance);                                                            \
    }                                                                                              \
    static void write_##name(trial *t)

/* ---- Along axes ---- */

SWEEP(softmax_takes_any_axis, 2e-6)
{
    const tensor layout = any_layout(QRT_F32, 1, true);
    value *x = add_varying_data(t, layout);
    for (int axis = 0; axis < layout.rank; axis++)
        APPLY(t, PICK(op_id, OP_SOFTMAX, OP_LOG_SOFTMAX), ATTRS(ATTR_INT("axis", axis)), x);
}

SWEEP(reductions_take_any_set_of_axes, 1e-6)
{
    const tensor layout =
        any_layout(PICK(qrt_type, QRT_F32, QRT_F32, QRT_I64, QRT_I32, QRT_BOOL), 0, true);
    value *x = add_varying_data(t, layout);
    for (int i = 0; i < 6; i++) {
        int64_t axes[QRT_MAX_RANK];
        int count = 0;
        for (int axis = 0; axis < layout.rank; axis++)
            if (test_random(2))
                axes[count++] = axis - (int64_t)test_random(2) * layout.rank;
        const bool real = layout.type == QRT_F32;
        op_id op = PICK(op_id, OP_REDUCE_MAX, OP_REDUCE_MIN);
        if (layout.type != QRT_BOOL && i > 1)
            op = PICK(op_id, OP_REDUCE_SUM, OP_REDUCE_MEAN, OP_REDUCE_PROD,
                      real ? OP_REDUCE_L2 : OP_REDUCE_SUM);
        APPLY(t, op, ATTRS(FLAG("keepdims"), FLAG("noop_with_empty_axes")),
              real && op == OP_REDUCE_PROD ? BUILD(&t->builder, OP_SIGN, x) : x,
              numbers(t, axes, count));
    }
}

SWEEP(ranks_and_running_sums_are_exact, 0)
{
    const tensor layout = any_layout(PICK(qrt_type, QRT_F32, QRT_F32, QRT_I32, QRT_I64), 1, false);
    const int64_t spread = PICK(int64_t, 2, 3000);
    value *x = add_input(t, layout, -spread, spread, test_random(2));
    for (int64_t axis = 0; axis < layout.rank; axis++) {
        APPLY(t, PICK(op_id, OP_ARG_MAX, OP_ARG_MIN),
              ATTRS(ATTR_INT("axis", axis), FLAG("select_last_index")), x);
        APPLY(t, OP_CUM_SUM, ATTRS(FLAG("exclusive"), FLAG("reverse")), x, numbers(t, &axis, 1));
        if (layout.type == QRT_I64)
            continue;
        const int64_t k = between(0, layout.shape[axis]) / PICK(int64_t, 1, 20);
        const node *top =
            build_node(&t->builder, OP_TOP_K, ATTRS(ATTR_INT("axis", axis), FLAG("largest")),
                       VALUES(x, numbers(t, &k, 1)), NULL, 2);
        for (int i = 0; i < 2; i++)
            add_output(t, top ? top->outputs[i] : NULL);
    }
}

SWEEP(norms_take_either_layout_and_computed_scales, 5e-5)
{
    builder *b = &t->builder;
    tensor layout = any_layout(QRT_F32, 2, true);
    const int axis = test_random(2) ? 1 : layout.rank - 1;
    if (test_random(4) == 0) /* enough pixels for several parts */
        layout = (tensor){QRT_F32, 3, {2, axis == 1 ? 2 : 700, axis == 1 ? 33000 : 18}};
    const int at = axis == 1 ? 1 : layout.rank - 1;
    layout.shape[at] += !layout.shape[at];
    int64_t groups = between(1, layout.shape[at]);
    while (layout.shape[at] % groups)
        groups--;
    value *x = add_input(t, layout, -20, 30, test_random(2));
    const tensor vector = {QRT_F32, 1, {layout.shape[at]}};
    value *scale = add_input(t, vector, -8, 8, false), *bias = add_data(t, vector);
    const attribute epsilon = ATTR_FLOAT("epsilon", 0.01F);
    value *y = BUILD_WITH(b, OP_GROUP_NORM,
                          ATTRS(ATTR_INT("axis", at), epsilon, ATTR_INT("num_groups", groups)), x,
                          scale, bias);
    APPLY(t, OP_ADD, NULL, BUILD(b, OP_RELU, y), x);
    APPLY(t, OP_GROUP_NORM, ATTRS(ATTR_INT("axis", at), epsilon), x, scale, bias);
    const attribute *over = ATTRS(ATTR_INT("axis", between(0, layout.rank - 1)), epsilon);
    value *number = add_data(t, (tensor){QRT_F32, 1, {1}});
    APPLY(t, OP_TANH, NULL,
          BUILD_WITH(b, OP_LAYER_NORM, over, x, number, test_random(2) ? x : NULL));
    APPLY(t, OP_RMS_NORM, over, x, number);
}

SWEEP(resize_takes_any_axes_and_filter, 2e-5)
{
    tensor layout = any_layout(QRT_F32, 1, false);
    float scales[QRT_MAX_RANK];
    int64_t sizes[QRT_MAX_RANK];
    for (int axis = 0, left = 3; axis < layout.rank; axis++) {
        scales[axis] = left && test_random(3) ? PICK(float, 0.3F, 0.5F, 0.75F, 1.1F, 1.5F, 2) : 1;
        scales[axis] = (float)layout.shape[axis] * scales[axis] < 1 ? 1 : scales[axis];
        sizes[axis] = (int64_t)((float)layout.shape[axis] * scales[axis]);
        left -= scales[axis] != 1;
    }
    value *x = add_data(t, layout);
    value *factors =
        graph_constant(t->builder.graph, "scales", &(tensor){QRT_F32, 1, {layout.rank}, scales});
    for (int i = 0; i < 2; i++)
        APPLY(
            t, OP_RESIZE,
            ATTRS(TEXT("mode", "nearest", "linear", "cubic"), FLAG("antialias"),
                  FLAG("exclude_outside"),
                  TEXT("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
                  TEXT("coordinate_transformation_mode", "half_pixel", "half_pixel_symmetric",
                       "pytorch_half_pixel", "align_corners", "asymmetric")),
            x, NULL, i ? factors : NULL, i ? NULL : numbers(t, sizes, layout.rank));
}

SWEEP(products_take_any_sizes, 0)
{
    const int64_t rows = PICK(int64_t, 1, between(0, 30), 151),
                  columns = PICK(int64_t, 1, between(0, 140));
    const int64_t depth = PICK(int64_t, between(0, 20), between(120, 270));
    const tensor left[] = {
        {QRT_F32, 1, {depth}}, {QRT_F32, 2, {rows, depth}}, {QRT_F32, 4, {2, 1, rows, depth}}};
    const tensor right[] = {
        {QRT_F32, 1, {depth}}, {QRT_F32, 2, {depth, columns}}, {QRT_F32, 3, {2, depth, columns}}};
    value *a = add_data(t, left[test_random(3)]);
    APPLY(t, OP_MATMUL, NULL, a, add_data(t, right[test_random(3)]));
}

/* ---- Elementwise ---- */

static tensor broadcasting_to(tensor layout, qrt_type type)
{
    tensor t = {type, (int)between(0, layout.rank)};
    for (int back = 1; back <= t.rank; back++)
        t.shape[t.rank - back] = test_random(3) ? layout.shape[layout.rank - back] : 1;
    return t;
}

/* Every step is exact, and a remainder or a clip keeps the numbers small. */
static value *extend_chain(trial *t, tensor layout, value *x, value *earlier)
{
    builder *b = &t->builder;
    value *y = test_random(3) ? add_input(t, broadcasting_to(layout, x->type), 1, 30, false) : NULL;
    const op_id comparison =
        PICK(op_id, OP_EQUAL, OP_LESS, OP_LESS_OR_EQUAL, OP_GREATER, OP_GREATER_OR_EQUAL);
    earlier = build_cast(b, earlier, x->type);
    switch (test_random(5)) {
    case 0:
        return y ? BUILD_WITH(b, OP_MOD, ATTRS(FLAG("fmod")), BUILD(b, OP_MUL, x, earlier), y)
                 : BUILD(b, OP_NEG, x);
    case 1:
        return BUILD(b, OP_WHERE,
                     BUILD(b, PICK(op_id, OP_AND, OP_OR), BUILD(b, comparison, x, earlier),
                           BUILD(b, OP_NOT, build_cast(b, y ? y : x, QRT_BOOL))),
                     y ? y : earlier, x);
    case 2:
        return build_cast(
            b, build_cast(b, x, PICK(qrt_type, QRT_U8, QRT_I8, QRT_I32, QRT_I64, QRT_F32)),
            PICK(qrt_type, QRT_F32, QRT_I32, QRT_I64));
    case 3:
        return y && value_fixed_count(y) == 1 ? BUILD(b, OP_CLIP, x, NULL, y)
                                              : BUILD(b, PICK(op_id, OP_ABS, OP_RELU, OP_SIGN), x);
    default:
        return y ? BUILD(
                       b,
                       PICK(op_id, OP_ADD, OP_SUB, OP_PRELU, x->type == QRT_F32 ? OP_MIN : OP_DIV),
                       x, y)
                 : BUILD(b, PICK(op_id, OP_SUB, OP_MIN, OP_MAX), earlier, x);
    }
}

SWEEP(chains_mix_types_and_broadcasts, 0)
{
    const tensor layout = any_layout(PICK(qrt_type, QRT_F32, QRT_F32, QRT_I64, QRT_I32), 0, true);
    value *values[MOST_INPUTS] = {
        BUILD(&t->builder, OP_TRANSPOSE, BUILD(&t->builder, OP_TRANSPOSE, add_data(t, layout)))};
    for (size_t i = 1; i < MOST_INPUTS; i++) {
        values[i] = extend_chain(t, layout, values[i - 1], values[test_random(i)]);
        if (test_random(4) == 0 || i + 1 == MOST_INPUTS)
            add_output(t, values[i]);
    }
}

/* Every half, and every float that is a quarter, a half or three quarters of the way to the next.
 */
static void halves_and_doubles_are_converted_exactly(void **state)
{
    (void)state;
    enum { HALVES = 1 << 16 };
    trial t = {new_builder()};
    value *halves = add_data(&t, (tensor){QRT_F16, 1, {HALVES}});
    value *floats = add_data(&t, (tensor){QRT_F32, 1, {4 * HALVES}});
    for (int64_t i = 0; i < 4 * HALVES; i++) {
        const uint16_t pair[] = {(uint16_t)(i / 4), (uint16_t)(i / 4 + 1)};
        const double low = element_real(pair, QRT_F16, 0), high = element_real(pair, QRT_F16, 1);
        const double gap = isinf(high) ? copysign(32, high) : high - low;
        ((uint16_t *)t.inputs[0].tensor.data)[i / 4] = pair[0];
        ((float *)t.inputs[1].tensor.data)[i] =
            (float)(i % 4 ? low + gap * (double)(i % 4) / 4 : low);
    }
    add_output(&t, build_cast(&t.builder, halves, QRT_F32));
    for (int i = 0; i < 2; i++) {
        value *converted = build_cast(&t.builder, floats, i ? QRT_F64 : QRT_F16);
        add_output(&t, converted);
        add_output(&t, build_cast(&t.builder, converted, QRT_F32));
    }
    check_trial(&t, 0);
}

/* ---- Movement ---- */

static void add_slice(trial *t, value *x, tensor layout)
{
    int64_t starts[QRT_MAX_RANK], ends[QRT_MAX_RANK], steps[QRT_MAX_RANK];
    for (int axis = 0; axis < layout.rank; axis++) {
        steps[axis] = PICK(int64_t, 1, 1, 2, -1, -3);
        starts[axis] = steps[axis] > 0 ? between(0, layout.shape[axis] / 2) : between(-2, -1);
        ends[axis] = steps[axis] > 0 ? INT64_MAX : INT64_MIN;
    }
    APPLY(t, OP_SLICE, NULL, x, numbers(t, starts, layout.rank), numbers(t, ends, layout.rank),
          NULL, numbers(t, steps, layout.rank));
}

SWEEP(copies_take_any_type_and_shape, 0)
{
    const tensor layout = any_layout(any_type(), 1, true);
    value *x = add_data(t, layout);
    int64_t order[QRT_MAX_RANK] = {0}, repeats[QRT_MAX_RANK], pads[2 * QRT_MAX_RANK] = {0};
    for (int axis = 0; axis < layout.rank; axis++) {
        const uint32_t other = test_random(axis + 1);
        order[axis] = order[other];
        order[other] = axis;
        repeats[axis] = PICK(int64_t, 1, 1, 2);
        for (int side = 0; side < 2 && test_random(2); side++)
            pads[side * layout.rank + axis] = between(layout.shape[axis] > 1 ? -1 : 0, 3);
    }
    add_output(t, build_transpose(&t->builder, x, order));
    APPLY(t, OP_TILE, NULL, x, numbers(t, repeats, layout.rank));
    APPLY(t, OP_EXPAND, NULL, add_data(t, broadcasting_to(layout, layout.type)),
          numbers(t, layout.shape, layout.rank));
    APPLY(t, OP_PAD, ATTRS(TEXT("mode", "constant", "edge", "reflect", "wrap")), x,
          numbers(t, pads, 2 * layout.rank),
          test_random(2) ? add_data(t, (tensor){.type = layout.type}) : NULL);
    add_slice(t, x, layout);
    const int axis = (int)test_random(layout.rank);
    tensor other = layout;
    other.shape[axis] = between(0, 2);
    value *joined =
        BUILD_WITH(&t->builder, OP_CONCAT, ATTRS(ATTR_INT("axis", axis)), x, add_data(t, other), x);
    add_output(t, joined);
    const int64_t sizes[] = {other.shape[axis], 2 * layout.shape[axis]};
    const node *split = build_node(&t->builder, OP_SPLIT, ATTRS(ATTR_INT("axis", axis)),
                                   VALUES(joined, numbers(t, sizes, 2)), NULL, 2);
    for (int i = 0; i < 2; i++)
        add_output(t, split ? split->outputs[i] : NULL);
}

/* Adds a gather, and the scatter that writes other numbers to the same places. */
static void add_both_ways(trial *t, op_id gather, op_id scatter, attribute axis, value *x,
                          value *indices)
{
    value *picked = BUILD_WITH(&t->builder, gather, ATTRS(axis), x, indices);
    add_output(t, picked);
    const bool reduces = x->type == QRT_F32 || x->type == QRT_I64;
    const attribute how =
        reduces ? TEXT("reduction", "none", "add", "max", "min") : TEXT("reduction", "none");
    value *copy = BUILD_WITH(&t->builder, OP_CONCAT, ATTRS(ATTR_INT("axis", 0)), x);
    value *y = BUILD_WITH(&t->builder, scatter, ATTRS(how, axis), copy, indices,
                          add_data(t, value_layout(picked)));
    APPLY(t, OP_TRANSPOSE, NULL, y);
}

SWEEP(gathers_and_scatters_take_any_axis, 0)
{
    const tensor layout = any_layout(any_type(), 1, false);
    const qrt_type type = PICK(qrt_type, QRT_I64, QRT_I32);
    const int axis = (int)test_random(layout.rank);
    const int64_t bound = layout.shape[axis], listed = between(0, bound);
    value *x = add_data(t, layout);
    APPLY(t, OP_GATHER, ATTRS(ATTR_INT("axis", axis)), x,
          add_input(t, (tensor){type, 2, {2, listed}}, -bound, bound - 1, false));
    APPLY(t, OP_GATHER, ATTRS(ATTR_INT("axis", axis)), x,
          add_input(t, (tensor){.type = type}, -bound, bound - 1, false));
    tensor indices = layout;
    indices.type = type;
    for (int i = 0; i < layout.rank; i++)
        indices.shape[i] = between(i != axis, layout.shape[i]);
    add_both_ways(t, OP_GATHER_ELEMENTS, OP_SCATTER_ELEMENTS, ATTR_INT("axis", axis), x,
                  add_input(t, indices, -bound, bound - 1, false));
    int64_t shortest = bound;
    for (int i = 0; i < axis; i++)
        shortest = layout.shape[i] < shortest ? layout.shape[i] : shortest;
    add_both_ways(
        t, OP_GATHER_ND, OP_SCATTER_ND, (attribute){0}, x,
        add_input(t, (tensor){type, 2, {listed, axis + 1}}, -shortest, shortest - 1, false));
    indices = (tensor){type, 3, {layout.shape[0], 3, 1}};
    if (layout.rank > 1)
        APPLY(t, OP_GATHER_ND, ATTRS(ATTR_INT("batch_dims", 1)), x,
              add_input(t, indices, 0, layout.shape[1] - 1, false));
}

static void bad_data_ends_the_run_with_its_cause(void **state)
{
    (void)state;
    static const op_id ops[] = {OP_GATHER, OP_GATHER_ELEMENTS, OP_GATHER_ND, OP_SCATTER_ELEMENTS,
                                OP_DIV};
    for (size_t i = 0; i < 2 * COUNT_OF(ops); i++) {
        trial t = {new_builder()};
        const op_id op = ops[i / 2];
        const tensor layout = {QRT_I64, 2, {i % 2 ? 9000 : 3, 1}};
        const int64_t bad = op == OP_DIV ? 0 : layout.shape[0];
        value *x = add_data(&t, layout), *y = add_input(&t, layout, bad, bad, false);
        add_output(&t, build(&t.builder, op, NULL, (value *[]){x, y, x},
                             op == OP_SCATTER_ELEMENTS ? 3 : 2));
        qrt_request *request = open_request(
            t.builder.graph, (session_options){.device = "CPU", .threads = 2, .verbatim = true});
        assert_int_equal(request_run_with(request, t.inputs, t.input_count, &test_error),
                         QRT_INVALID);
        assert_non_null(strstr(test_error.message,
                               op == OP_DIV ? "division by zero" : "an index is out of range"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(softmax_takes_any_axis),
        TEST(reductions_take_any_set_of_axes),
        TEST(ranks_and_running_sums_are_exact),
        TEST(norms_take_either_layout_and_computed_scales),
        TEST(resize_takes_any_axes_and_filter),
        TEST(products_take_any_sizes),
        TEST(chains_mix_types_and_broadcasts),
        TEST(halves_and_doubles_are_converted_exactly),
        TEST(copies_take_any_type_and_shape),
        TEST(gathers_and_scatters_take_any_axis),
        TEST(bad_data_ends_the_run_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
