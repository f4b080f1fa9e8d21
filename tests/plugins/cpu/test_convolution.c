/* Random convolutions on every instruction set. Most have only small integers, so even float sums
 * are exact, and each result must equal the reference's to the bit. */
#include "tests/support/cnn.h"
#include "tests/support/instruction_sets.h"

#include <stdlib.h>

enum { AXES = 3, RANK = AXES + 2 };

typedef struct geometry {
    int64_t image[1 + AXES];                       /* samples, depth, height, width */
    int64_t groups, inputs, outputs, kernel[AXES]; /* the channels are those of a group */
    int64_t strides[AXES], dilations[AXES], pads[2 * AXES];
} geometry;

typedef enum arithmetic { WHOLE_FLOATS, FRACTIONS, BYTES, PER_RUN } arithmetic;

typedef struct operands {
    arithmetic how;
    int32_t weight_zero_point;
    int least_weight, weight_values; /* the integer weights' range; all of int8 if they are 0 */
    bool non_negative;               /* the input's zero point is 0, as after a Relu */
    bool sparse;                     /* most stretches of each filter are zeros */
    bool brightest;                  /* the input is 255 throughout */
} operands;

static tensor integers(qrt_type type, const int64_t *shape, int least, uint32_t count)
{
    tensor t = random_tensor(RANK, shape);
    t.type = type;
    for (int64_t i = 0; i < tensor_count(&t); i++)
        element_set_real(t.data, type, i, least + (int)test_random(count));
    return t;
}

static const qrt_quant *unit_scale(qrt_type type, int32_t zero_point)
{
    static const float one = 1;
    const qrt_quant q = {sizeof q, type, .scales = &one,
                         .zero_points = arena_copy(test_arena, &zero_point, sizeof zero_point)};
    return arena_copy(test_arena, &q, sizeof q);
}

static int zero_point_of(operands o)
{
    return o.non_negative ? 0 : 100;
}

static tensor random_image(const geometry *m, operands o)
{
    const int64_t shape[] = {m->image[0], m->image[1], m->image[2], m->image[3],
                             m->groups * m->inputs};
    if (o.how < BYTES)
        return o.how == FRACTIONS ? random_tensor(RANK, shape) : integers(QRT_F32, shape, -4, 9);
    /* With both ends of its range, the per-run scale is 1. */
    const int least = o.how == PER_RUN ? -(int)test_random(256) : -zero_point_of(o);
    const tensor x =
        integers(QRT_F32, shape, o.brightest ? least + 255 : least, o.brightest ? 1 : 256);
    element_set_real(x.data, QRT_F32, 0, least);
    element_set_real(x.data, QRT_F32, tensor_count(&x) - 1,
                     tensor_count(&x) > 1 ? least + 255 : 255);
    return x;
}

static tensor random_filter(const geometry *m, operands o)
{
    const int64_t shape[] = {m->groups * m->outputs, m->inputs, m->kernel[0], m->kernel[1],
                             m->kernel[2]};
    if (o.how == FRACTIONS)
        return random_tensor(RANK, shape);
    const tensor w = o.how == WHOLE_FLOATS ? integers(QRT_F32, shape, -8, 17)
                     : o.weight_values
                         ? integers(QRT_I8, shape, o.least_weight, (uint32_t)o.weight_values)
                         : integers(QRT_I8, shape, INT8_MIN, 256);
    const int64_t taps = m->kernel[0] * m->kernel[1] * m->kernel[2];
    for (int64_t tap = 0; o.sparse && tap < taps; tap++) {
        const int64_t first = test_random((uint32_t)m->inputs),
                      kept = test_random(3) * m->inputs / 3;
        for (int64_t i = 0; i < shape[0] * m->inputs; i++)
            if (i % m->inputs < first || i % m->inputs >= first + kept)
                element_set_real(w.data, w.type, i * taps + tap, o.weight_zero_point);
    }
    return w;
}

static graph *one_layer(const geometry *m, operands o)
{
    static const qrt_quant per_run = {sizeof per_run, QRT_U8, .granularity = QRT_PER_RUN};
    builder b = new_builder();
    graph *g = b.graph;
    const dim *shape[] = {dim_symbol(g->dims, "batch"), dim_symbol(g->dims, "depth"),
                          dim_symbol(g->dims, "height"), dim_symbol(g->dims, "width"),
                          dim_constant(g->dims, m->groups * m->inputs)};
    const tensor weight = random_filter(m, o);
    const qrt_quant *quants[CONV_INPUTS] = {o.how == PER_RUN ? &per_run
                                                             : unit_scale(QRT_U8, zero_point_of(o)),
                                            unit_scale(QRT_I8, o.weight_zero_point)};
    const node *conv = build_node(
        &b, OP_CONV,
        ATTRS(ATTR_INT("group", m->groups), ATTR_INTS("strides", m->strides, AXES),
              ATTR_INTS("dilations", m->dilations, AXES), ATTR_INTS("pads", m->pads, 2 * AXES)),
        VALUES(graph_add_input(g, "x", QRT_F32, RANK, shape), graph_constant(g, "w", &weight), NULL,
               NULL),
        o.how >= BYTES ? quants : NULL, 1);
    assert_ok(b.status);
    graph_add_output(g, "y", conv->outputs[0]);
    return g;
}

static tensor run_on_plugin(const graph *g, size_t threads, tensor x)
{
    qrt_request *request =
        open_request(g, (session_options){.device = "CPU", .threads = threads, .profile = true});
    assert_ok(request_run_with(request, &(named_tensor){"x", x}, 1, &test_error));
    const profile_row *rows;
    assert_int_equal(request_profile(request, &rows), 1);
    assert_string_equal(rows[0].device, "CPU");
    return output_at(request, 0);
}

static void check_layer(const geometry *m, operands o)
{
    const graph *g = one_layer(m, o);
    const tensor x = random_image(m, o), expected = cnn_run(g, "REFERENCE", 1, x);
    for (size_t i = 0; i < COUNT_OF(isa_names); i++) {
        setenv("QRT_CPU_ISA", isa_names[i], 1);
        const tensor got = run_on_plugin(g, 1 + test_random(3), x);
        /* The sums of fractions are about 6 in size. */
        assert_close(&got, &expected, o.how == FRACTIONS ? 2e-4 : 0, 0);
    }
    unsetenv("QRT_CPU_ISA");
}

static geometry random_geometry(void)
{
    enum { DENSE, GROUPED, NARROW_GROUPS, DEPTHWISE, KINDS };
    const uint32_t kind = test_random(KINDS), has_depth = test_random(3) == 0;
    geometry m = {.image = {1 + test_random(2), 1},
                  .groups = kind == DENSE ? 1 : 2 + test_random(kind == GROUPED ? 2 : 90),
                  .inputs = kind == DEPTHWISE ? 1 : 1 + test_random(test_random(2) ? 4 : 70),
                  .outputs = kind == DEPTHWISE ? 1 : 1 + test_random(kind == DENSE ? 140 : 20),
                  .kernel = {1},
                  .strides = {1},
                  .dilations = {1}};
    if (kind == NARROW_GROUPS) {
        m.groups = 2 + test_random(20);
        m.inputs = 1 + test_random(8);
        m.outputs = 1 + test_random(8);
    } else if (kind == DENSE && test_random(2)) {
        m.outputs = 1 + test_random(test_random(2) ? 2 : 8);
    }
    for (int axis = !has_depth; axis < AXES; axis++) {
        m.kernel[axis] = 1 + test_random(axis ? 4 : 3);
        m.strides[axis] = 1 + test_random(3);
        m.dilations[axis] = 1 + (test_random(4) == 0);
        m.pads[axis] = test_random(has_depth ? 3 : 5);
        m.pads[AXES + axis] = test_random(3);
        const int64_t least = (m.kernel[axis] - 1) * m.dilations[axis] + 1 - m.pads[axis];
        m.image[1 + axis] = (least > 1 ? least : 1) + test_random(has_depth ? 3 : 5);
    }
    return m;
}

static void any_window_gives_exact_sums(void **state)
{
    (void)state;
    enum { TRIALS = 160 };
    static const arithmetic kinds[] = {WHOLE_FLOATS, BYTES, WHOLE_FLOATS, BYTES, PER_RUN};
    for (size_t trial = 0; trial < TRIALS; trial++) {
        const geometry m = random_geometry();
        operands o = {kinds[trial % COUNT_OF(kinds)], .sparse = trial % 4 == 0,
                      .non_negative = test_random(2)};
        if (o.how >= BYTES && trial % 3 == 0)
            o.weight_zero_point = (int32_t)test_random(256) + INT8_MIN;
        check_layer(&m, o);
    }
}

static void deep_layers_and_large_images_are_cut_into_slabs_and_blocks(void **state)
{
    (void)state;
    static const geometry layers[] = {
        {{1, 1, 3, 5}, 1, 401, 65, {1, 3, 3}, {1, 1, 1}, {1, 1, 1}, {0, 1, 1, 0, 1, 1}},
        {{1, 1, 1, 7}, 1, 3301, 65, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}, {0}},
        {{3, 1, 19, 17}, 1, 3, 20, {1, 3, 5}, {1, 1, 1}, {1, 1, 1}, {0, 1, 2, 0, 1, 2}},
        {{1, 1, 16, 16}, 3, 1, 1, {1, 15, 15}, {1, 1, 1}, {1, 1, 1}, {0, 7, 7, 0, 7, 7}},
        {{2, 1, 3, 150}, 70, 1, 1, {1, 3, 3}, {1, 1, 1}, {1, 1, 1}, {0, 1, 1, 0, 1, 1}},
        {{2, 1, 6, 71}, 100, 1, 1, {1, 3, 3}, {1, 2, 2}, {1, 1, 1}, {0, 0, 1, 0, 1, 1}},
        {{1, 1, 9, 90}, 20, 1, 1, {1, 5, 3}, {1, 2, 2}, {1, 1, 3}, {0, 2, 3, 0, 2, 3}},
        {{1, 1, 9, 45}, 90, 1, 1, {1, 7, 7}, {1, 1, 1}, {1, 1, 1}, {0, 3, 3, 0, 3, 3}},
        {{1, 2, 4, 16}, 37, 1, 1, {2, 5, 5}, {1, 2, 1}, {1, 1, 1}, {1, 2, 2, 0, 2, 1}},
        {{1, 1, 1, 9000}, 1, 1, 18, {1, 1, 2050}, {1, 1, 130}, {1, 1, 1}, {0, 0, 999, 0, 0, 999}},
        {{2, 1, 1, 700}, 1, 40, 1, {1, 1, 7}, {1, 1, 1}, {1, 1, 1}, {0, 0, 3, 0, 0, 3}},
    };
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        check_layer(&layers[i], (operands){WHOLE_FLOATS});
        check_layer(&layers[i], (operands){i % 2 ? BYTES : PER_RUN});
    }
}

/* ---- Winograd. These images are large enough for every instruction set that has it. ---- */

static geometry three_by_three(int64_t height, int64_t width, int64_t inputs, int64_t outputs)
{
    return (geometry){{1, 1, height, width}, 1, inputs, outputs, {1, 3, 3}, {1, 1, 1}, {1, 1, 1},
                      {0, 1, 1, 0, 1, 1}};
}

static void winograd_is_exact_in_int8_and_close_in_fp32(void **state)
{
    (void)state;
    enum { TRIALS = 6 };
    for (int trial = 0; trial < TRIALS; trial++) {
        geometry m = three_by_three(18 + test_random(8), 26 + test_random(12),
                                    trial % 2 ? 32 : 60 + 4 * test_random(4), 30 + test_random(45));
        for (int axis = 1; axis < AXES; axis++) {
            m.pads[axis] = test_random(4);
            m.dilations[axis] = trial < 4 ? 1 : 2 + (trial + axis) % 2;
            m.image[1 + axis] += trial < 4 ? 0 : 9;
            m.pads[AXES + axis] = test_random(3);
        }
        m.image[1] = m.kernel[0] = 1 + (trial == 1);
        m.pads[0] = trial == 1;
        m.image[0] = 1 + (trial == 3);
        check_layer(&m, (operands){FRACTIONS});
        check_layer(&m, (operands){trial == 2 ? PER_RUN : BYTES, trial % 3 ? 0 : 40 - 25 * trial});
    }
}

static void integer_sums_stay_exact_at_and_past_the_limits_of_winograd(void **state)
{
    (void)state;
    /* A column's weights add up to just under, and then just over, 2^25 / 255. */
    geometry m = three_by_three(24, 28, 116, 64);
    check_layer(&m, (operands){BYTES, 0, 126, 1, .brightest = true});
    check_layer(&m, (operands){BYTES, 0, -127, 1, .brightest = true});
    /* A weight of 227 is the greatest whose transform fits int16. */
    m.inputs = 32;
    check_layer(&m, (operands){BYTES, -100, 127, 1});
    check_layer(&m, (operands){BYTES, -101, 127, 1});
    check_layer(&m, (operands){WHOLE_FLOATS});
}

static void fp32_winograd_does_not_depend_on_the_batch_or_the_threads(void **state)
{
    (void)state;
    for (int64_t side = 3; side < 20; side += 4) {
        geometry m = three_by_three(side, side, 72, 70);
        m.image[0] = 5;
        const graph *g = one_layer(&m, (operands){FRACTIONS});
        tensor x = random_image(&m, (operands){FRACTIONS}), batched = run_on_plugin(g, 3, x);
        x.shape[0] = batched.shape[0] = 1;
        const tensor alone = run_on_plugin(g, 1, x);
        assert_close(&batched, &alone, 0, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(any_window_gives_exact_sums),
        TEST(deep_layers_and_large_images_are_cut_into_slabs_and_blocks),
        TEST(winograd_is_exact_in_int8_and_close_in_fp32),
        TEST(integer_sums_stay_exact_at_and_past_the_limits_of_winograd),
        TEST(fp32_winograd_does_not_depend_on_the_batch_or_the_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
