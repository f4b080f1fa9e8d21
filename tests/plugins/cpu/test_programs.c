/* Graphs that take the plugin's lowering and blocking down their less usual paths. */
#include "tests/support/instruction_sets.h"
#include "tests/support/running.h"

#include <stdlib.h>

typedef struct linear {
    value *x, *residual;
    const qrt_quant *quant; /* of x; with none, the weights are floats unless `weights` is set */
    int64_t width;
    bool transposed;
    const qrt_quant *weights;
} linear;

static const qrt_quant *quant_of(qrt_type type, qrt_granularity granularity, float scale)
{
    const qrt_quant q = {.size = sizeof q, .type = type, .granularity = granularity};
    qrt_quant *copy = arena_copy(test_arena, &q, sizeof q);
    if (granularity == QRT_PER_TENSOR)
        copy->scales = arena_copy(test_arena, &scale, sizeof scale);
    if (type == QRT_U8)
        copy->zero_points = arena_copy(test_arena, &(int32_t){101}, sizeof(int32_t));
    return copy;
}

/* Large constants are borrowed, so these stay one byte off their alignment. */
static value *unaligned_weights(graph *g, qrt_type type, int64_t rows, int64_t columns)
{
    tensor t = {type, 2, {rows, columns}};
    t.data = ARENA_NEW(test_arena, char, tensor_bytes(&t) + 1) + 1;
    for (int64_t i = 0; i < rows * columns; i++) {
        const double whole = (double)test_random(256) - (type == QRT_U8 ? 0 : 128);
        element_set_real(t.data, type, i, type == QRT_F32 ? whole / 1024 : whole);
    }
    return graph_constant(g, "weights", &t);
}

static value *add_linear(builder *b, linear l)
{
    const int64_t depth = dim_fixed(l.x->shape[l.x->rank - 1]);
    if (l.quant && !l.weights)
        l.weights = quant_of(QRT_I8, QRT_PER_TENSOR, 1.0F / 1024);
    value *weights =
        unaligned_weights(b->graph, l.weights ? l.weights->type : QRT_F32,
                          l.transposed ? l.width : depth, l.transposed ? depth : l.width);
    const qrt_quant *quant[LINEAR_INPUTS] = {l.quant, l.weights};
    const node *n = build_node(
        b, OP_LINEAR, ATTRS(ATTR_INT("transposed", l.transposed)),
        VALUES(l.x, weights, random_constant(b->graph, 1, &l.width), l.residual), quant, 1);
    assert_ok(b->status);
    return n->outputs[0];
}

static value *add_input(builder *b, int64_t width)
{
    const dim *shape[] = {dim_symbol(b->graph->dims, "rows"), dim_constant(b->graph->dims, width)};
    return graph_add_input(b->graph, "x", QRT_F32, 2, shape);
}

static void add_output(builder *b, value *v)
{
    graph_add_output(b->graph, arena_printf(test_arena, "y%zu", b->graph->outputs.count), v);
}

/* Sixteenths, which the scales here quantize with no rounding that devices could differ on. */
static tensor grid_rows(int64_t rows, int64_t width)
{
    const tensor t = random_tensor(2, (int64_t[]){rows, width});
    for (int64_t i = 0; i < rows * width; i++)
        ((float *)t.data)[i] = ((float)test_random(33) - 16) / 16;
    return t;
}

static qrt_request *run_on(const graph *g, const char *device_name, size_t threads, tensor x)
{
    qrt_request *request = open_request(
        g, (session_options){.device = device_name, .threads = threads, .profile = true});
    assert_ok(request_run_with(request, &(named_tensor){"x", x}, 1, &test_error));
    const profile_row *rows;
    for (size_t i = request_profile(request, &rows); i--;)
        if (strcmp(rows[i].op, "Linear") == 0)
            assert_string_equal(rows[i].device, device_name);
    return request;
}

static void check_against_reference(const graph *g, tensor x, double tolerance)
{
    const qrt_request *reference = run_on(g, "REFERENCE", 1, x);
    for (size_t i = 0; i < COUNT_OF(isa_names); i++) {
        setenv("QRT_CPU_ISA", isa_names[i], 1);
        const qrt_request *request = run_on(g, "CPU", 1 + i, x);
        for (size_t o = 0; o < g->outputs.count; o++) {
            const tensor got = output_at(request, o), expected = output_at(reference, o);
            assert_close(&got, &expected, tolerance, 0);
        }
    }
    unsetenv("QRT_CPU_ISA");
}

static void deep_layers_carry_their_sums_from_slab_to_slab(void **state)
{
    (void)state;
    enum { DEPTH = 3301 };
    builder b = new_builder();
    value *x = add_input(&b, DEPTH);
    for (int transposed = 0; transposed <= 1; transposed++) {
        add_output(&b, add_linear(&b, (linear){x, .width = 65, .transposed = transposed}));
        add_output(&b,
                   add_linear(&b, (linear){x, .quant = quant_of(QRT_U8, QRT_PER_TENSOR, 1.0F / 64),
                                           .width = 65, transposed}));
    }
    check_against_reference(b.graph, grid_rows(8, DEPTH), 1e-5);
}

static void byte_weights_serve_either_input_with_or_without_zero_points(void **state)
{
    (void)state;
    enum { DEPTH = 1601 }; /* several k-blocks, in FP32 and in int16 */
    builder b = new_builder();
    linear l = {add_input(&b, DEPTH), .width = 65};
    for (int form = 0; form < 8; form++) {
        l.quant = form & 4 ? quant_of(QRT_U8, QRT_PER_TENSOR, 1.0F / 64) : NULL;
        l.weights = quant_of(form & 2 ? QRT_U8 : QRT_I8, QRT_PER_TENSOR, 1.0F / 1024);
        l.transposed = form & 1;
        add_output(&b, add_linear(&b, l));
    }
    check_against_reference(b.graph, grid_rows(2, DEPTH), 1e-5);
    check_against_reference(b.graph, grid_rows(49, DEPTH), 1e-5);
}

static value *add_norm(builder *b, value *x)
{
    const int64_t width = dim_fixed(x->shape[1]);
    return BUILD(b, OP_RMS_NORM, x, random_constant(b->graph, 1, &width));
}

/* Each use of a norm but the first forbids leaving it to the layer that follows. */
static void a_norm_is_left_to_its_reader_only_when_nothing_else_needs_it(void **state)
{
    (void)state;
    enum { WIDTH = 200 };
    builder b = new_builder();
    value *x = add_linear(&b, (linear){add_input(&b, 7), .width = WIDTH});
    x = add_linear(&b, (linear){add_norm(&b, x), .width = WIDTH});
    x = add_linear(&b, (linear){add_norm(&b, x), .residual = x, .width = WIDTH});
    value *normed = add_norm(&b, x);
    x = add_linear(&b, (linear){normed, .residual = normed, .width = WIDTH});
    normed = add_norm(&b, x);
    x = BUILD(&b, OP_ADD, add_linear(&b, (linear){normed, .width = WIDTH}), normed);
    normed = add_norm(&b, x);
    add_output(&b, normed);
    add_output(&b, add_linear(&b, (linear){normed, .width = WIDTH}));
    check_against_reference(b.graph, grid_rows(3, 7), 1e-4);
}

static void layers_that_share_an_input_keep_their_own_results(void **state)
{
    (void)state;
    static const int64_t widths[][6] = {{130, 130, 130, 130, 130, 130}, {3, 200, 64, 1, 70, 9}};
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        builder b = new_builder();
        linear l = {add_input(&b, 10), .quant = quant_of(QRT_I8, QRT_PER_TENSOR, 1.0F / 64)};
        for (size_t j = 0; j < COUNT_OF(*widths); j++) {
            l.width = widths[i][j];
            add_output(&b, add_linear(&b, l));
        }
        check_against_reference(b.graph, grid_rows(151, 10), 1e-6);
    }
}

static void a_layer_waits_for_a_sibling_that_is_its_residual(void **state)
{
    (void)state;
    builder b = new_builder();
    linear l = {add_input(&b, 10), .width = 200};
    l.residual = add_linear(&b, l);
    add_output(&b, add_linear(&b, l));
    check_against_reference(b.graph, grid_rows(30, 10), 1e-6);
}

static void one_tensor_can_be_read_in_several_forms(void **state)
{
    (void)state;
    builder b = new_builder();
    value *y =
        add_linear(&b, (linear){add_input(&b, 7),
                                .quant = quant_of(QRT_I8, QRT_PER_TENSOR, 1.0F / 16), .width = 64});
    const qrt_quant *fine = quant_of(QRT_U8, QRT_PER_TENSOR, 1.0F / 64);
    const qrt_quant *coarse = quant_of(QRT_I8, QRT_PER_TENSOR, 1.0F / 4);
    const qrt_quant *forms[] = {fine, coarse, NULL, quant_of(QRT_I8, QRT_PER_ROW, 0), fine, coarse};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        add_output(&b, add_linear(&b, (linear){y, .quant = forms[i], .width = 5}));
    const dim *shape[] = {y->shape[0], dim_constant(b.graph->dims, 4),
                          dim_constant(b.graph->dims, 16)};
    add_output(&b,
               add_linear(&b, (linear){build_reshape(&b, y, shape, 3), .quant = fine, .width = 5}));
    check_against_reference(b.graph, grid_rows(9, 7), 1e-5);
}

static graph *small_network(linear form)
{
    enum { WIDTH = 70 };
    builder b = new_builder();
    value *x = add_input(&b, WIDTH);
    value *y =
        add_linear(&b, (linear){x, .quant = form.quant, .width = 130, .weights = form.weights});
    y = add_linear(&b,
                   (linear){BUILD(&b, OP_GELU, y), x, form.quant, WIDTH, .weights = form.weights});
    y = add_linear(&b,
                   (linear){add_norm(&b, y), .quant = form.quant, WIDTH, .weights = form.weights});
    add_output(&b, BUILD(&b, OP_LAYER_NORM, y, random_constant(b.graph, 1, (int64_t[]){WIDTH})));
    return b.graph;
}

static void a_row_is_the_same_however_rows_are_blocked_and_shared(void **state)
{
    (void)state;
    const qrt_quant *per_row = quant_of(QRT_I8, QRT_PER_ROW, 0);
    const linear forms[] = {{0},
                            {.quant = quant_of(QRT_U8, QRT_PER_TENSOR, 0.02F)},
                            {.quant = per_row},
                            {.quant = per_row, .weights = quant_of(QRT_U8, QRT_PER_TENSOR, 0.01F)},
                            {.weights = quant_of(QRT_I8, QRT_PER_TENSOR, 0.01F)}};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const graph *g = small_network(forms[i]);
        tensor x = random_tensor(2, (int64_t[]){450, dim_fixed(g->inputs.items[0]->shape[1])});
        const tensor all = output_at(run_on(g, "CPU", 1, x), 0);
        for (size_t threads = 2; threads <= 7; threads++) {
            x.shape[0] = threads == 2 ? 1 : 1 + test_random(450);
            const tensor some = output_at(run_on(g, "CPU", threads, x), 0);
            assert_memory_equal(some.data, all.data, tensor_bytes(&some));
        }
    }
}

static void the_isa_setting_caps_the_choice_and_refuses_other_names(void **state)
{
    (void)state;
    const device *d;
    setenv("QRT_CPU_ISA", "Portable", 1);
    assert_ok(device_open(test_arena, "CPU", &d, &test_error));
    assert_string_equal(d->info.isa, "portable");
    setenv("QRT_CPU_ISA", "sse9", 1);
    assert_int_not_equal(device_open(test_arena, "CPU", &d, &test_error), QRT_OK);
    assert_non_null(strstr(test_error.message, "QRT_CPU_ISA is \"sse9\""));
    unsetenv("QRT_CPU_ISA");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(deep_layers_carry_their_sums_from_slab_to_slab),
        TEST(byte_weights_serve_either_input_with_or_without_zero_points),
        TEST(a_norm_is_left_to_its_reader_only_when_nothing_else_needs_it),
        TEST(layers_that_share_an_input_keep_their_own_results),
        TEST(a_layer_waits_for_a_sibling_that_is_its_residual),
        TEST(one_tensor_can_be_read_in_several_forms),
        TEST(a_row_is_the_same_however_rows_are_blocked_and_shared),
        TEST(the_isa_setting_caps_the_choice_and_refuses_other_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
