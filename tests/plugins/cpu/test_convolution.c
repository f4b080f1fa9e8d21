/* Random convolutions on every instruction set. All numbers are small integers, so even float sums
 * are exact, and each result must equal the reference's to the bit. */
#include "tests/support/cnn.h"
#include "tests/support/instruction_sets.h"

#include <stdlib.h>

typedef struct geometry {
    int64_t image[3];                           /* samples, height, width */
    int64_t groups, inputs, outputs, kernel[2]; /* the channels are those of a group */
    int64_t strides[2], dilations[2], pads[4];
} geometry;

static tensor integers(qrt_type type, const int64_t *shape, int least, uint32_t count)
{
    tensor t = random_tensor(4, shape);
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

static void check_geometry(const geometry *m, bool quantized, int32_t weight_zero_point)
{
    builder b = new_builder();
    graph *g = b.graph;
    const int64_t image[] = {m->image[0], m->image[1], m->image[2], m->groups * m->inputs};
    const int64_t filter[] = {m->groups * m->outputs, m->inputs, m->kernel[0], m->kernel[1]};
    const dim *shape[] = {dim_symbol(g->dims, "batch"), dim_symbol(g->dims, "height"),
                          dim_symbol(g->dims, "width"), dim_constant(g->dims, image[3])};
    const tensor x = integers(QRT_F32, image, quantized ? -100 : -4, quantized ? 256 : 9);
    const tensor weight =
        quantized ? integers(QRT_I8, filter, INT8_MIN, 256) : integers(QRT_F32, filter, -8, 17);
    const qrt_quant *quants[CONV_INPUTS] = {unit_scale(QRT_U8, 100),
                                            unit_scale(QRT_I8, weight_zero_point)};
    const node *conv =
        build_node(&b, OP_CONV,
                   ATTRS(ATTR_INT("group", m->groups), ATTR_INTS("strides", m->strides, 2),
                         ATTR_INTS("dilations", m->dilations, 2), ATTR_INTS("pads", m->pads, 4)),
                   VALUES(graph_add_input(g, "x", QRT_F32, 4, shape),
                          graph_constant(g, "w", &weight), NULL, NULL),
                   quantized ? quants : NULL, 1);
    assert_ok(b.status);
    graph_add_output(g, "y", conv->outputs[0]);
    const tensor expected = cnn_run(g, "REFERENCE", 1, x);
    for (size_t i = 0; i < COUNT_OF(isa_names); i++) {
        setenv("QRT_CPU_ISA", isa_names[i], 1);
        qrt_request *request = open_request(
            g, (session_options){.device = "CPU", .threads = 1 + test_random(3), .profile = true});
        assert_ok(request_run_with(request, &(named_tensor){"x", x}, 1, &test_error));
        const profile_row *rows;
        assert_int_equal(request_profile(request, &rows), 1);
        assert_string_equal(rows[0].device, "CPU");
        const tensor got = output_at(request, 0);
        assert_close(&got, &expected, 0, 0);
    }
    unsetenv("QRT_CPU_ISA");
}

static geometry random_geometry(void)
{
    enum { DENSE, GROUPED, DEPTHWISE, KINDS };
    const uint32_t kind = test_random(KINDS);
    geometry m = {.image = {1 + test_random(2)},
                  .groups = kind == DENSE ? 1 : 2 + test_random(kind == GROUPED ? 2 : 90),
                  .inputs = kind == DEPTHWISE ? 1 : 1 + test_random(test_random(2) ? 4 : 70),
                  .outputs = kind == DEPTHWISE ? 1 : 1 + test_random(kind == DENSE ? 140 : 20)};
    for (int axis = 0; axis < 2; axis++) {
        m.kernel[axis] = 1 + test_random(4);
        m.strides[axis] = 1 + test_random(3);
        m.dilations[axis] = 1 + (test_random(4) == 0);
        m.pads[axis] = test_random(5);
        m.pads[2 + axis] = test_random(3);
        const int64_t least = (m.kernel[axis] - 1) * m.dilations[axis] + 1 - m.pads[axis];
        m.image[1 + axis] = (least > 1 ? least : 1) + test_random(5);
    }
    return m;
}

static void any_window_gives_exact_sums(void **state)
{
    (void)state;
    enum { TRIALS = 60 };
    for (int trial = 0; trial < TRIALS; trial++) {
        const geometry m = random_geometry();
        check_geometry(&m, trial % 3 > 0,
                       trial % 6 == 1 ? (int32_t)test_random(256) + INT8_MIN : 0);
    }
}

static void deep_layers_and_large_images_are_cut_into_slabs_and_blocks(void **state)
{
    (void)state;
    static const geometry layers[] = {
        {{1, 3, 5}, 1, 401, 65, {3, 3}, {1, 1}, {1, 1}, {1, 1, 1, 1}},
        {{1, 1, 7}, 1, 3301, 65, {1, 1}, {1, 1}, {1, 1}, {0}},
        {{3, 19, 17}, 1, 3, 20, {3, 5}, {1, 1}, {1, 1}, {1, 2, 1, 2}},
        {{1, 16, 16}, 3, 1, 1, {15, 15}, {1, 1}, {1, 1}, {7, 7, 7, 7}},
        {{2, 3, 150}, 70, 1, 1, {3, 3}, {1, 1}, {1, 1}, {1, 1, 1, 1}},
        {{2, 6, 71}, 100, 1, 1, {3, 3}, {2, 2}, {1, 1}, {0, 1, 1, 1}},
        {{1, 9, 90}, 20, 1, 1, {5, 3}, {2, 2}, {1, 3}, {2, 3, 2, 3}},
    };
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        for (int quantized = 0; quantized <= 1; quantized++)
            check_geometry(&layers[i], quantized, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(any_window_gives_exact_sums),
        TEST(deep_layers_and_large_images_are_cut_into_slabs_and_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
