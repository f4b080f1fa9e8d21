/* What lies between convolutions, against the reference kernels on every instruction set. */
#include "tests/support/cnn.h"
#include "tests/support/instruction_sets.h"

#include <stdlib.h>

enum { LAST = 3, MOST_CHANNELS = 200, MOST_IMAGES = 128 };

#define LIST_OF(b, ...)                                                                            \
    graph_int64s((b)->graph, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

static tensor small_integers(qrt_type type, int rank, const int64_t *shape, int bound)
{
    tensor t = random_tensor(rank, shape);
    t.type = type;
    for (int64_t i = 0; i < tensor_count(&t); i++)
        element_set_real(t.data, type, i, (int)test_random(2 * bound + 1) - bound);
    return t;
}

static value *image_input(builder *b, int64_t channels)
{
    dim_table *dims = b->graph->dims;
    const dim *shape[] = {dim_symbol(dims, "batch"), dim_symbol(dims, "height"),
                          dim_symbol(dims, "width"), dim_constant(dims, channels)};
    return graph_add_input(b->graph, "x", QRT_F32, 4, shape);
}

static void add_output(builder *b, value *v)
{
    assert_ok(b->status);
    graph_add_output(b->graph, arena_printf(test_arena, "y%zu", b->graph->outputs.count), v);
}

static bool prepares_indices(const profile_row *row)
{
    return strcmp(row->precision, "int64") == 0 || strcmp(row->precision, "int32") == 0;
}

static void check_everywhere(graph *g, tensor x, double tolerance)
{
    graph_sweep(g);
    qrt_request *reference = open_request(g, (session_options){.device = "REFERENCE"});
    assert_ok(request_run_with(reference, &(named_tensor){"x", x}, 1, &test_error));
    for (size_t i = 0; i < COUNT_OF(isa_names); i++) {
        setenv("QRT_CPU_ISA", isa_names[i], 1);
        qrt_request *request = open_request(
            g, (session_options){.device = "CPU", .threads = 1 + test_random(3), .profile = true});
        assert_ok(request_run_with(request, &(named_tensor){"x", x}, 1, &test_error));
        const profile_row *rows;
        for (size_t row = request_profile(request, &rows); row--;)
            if (!prepares_indices(&rows[row]) && strcmp(rows[row].device, "CPU") != 0)
                fail_msg("%s runs on %s", rows[row].op, rows[row].device);
        for (size_t j = 0; j < g->outputs.count; j++) {
            const tensor got = output_at(request, j), expected = output_at(reference, j);
            assert_close(&got, &expected, tolerance, tolerance);
        }
    }
    unsetenv("QRT_CPU_ISA");
}

/* ---- Random networks. All numbers are small integers, so the results must be equal. ---- */

typedef struct network {
    builder b;
    value *images[MOST_IMAGES]; /* of one height and width */
    uint32_t count;
} network;

static int64_t channels_of(const value *v)
{
    return dim_fixed(v->shape[LAST]);
}

/* Mostly one of the latest, so that many have a single reader. */
static value *some_image(const network *n)
{
    const uint32_t reach = test_random(4) && n->count > 2 ? 2 : n->count;
    return n->images[n->count - 1 - test_random(reach)];
}

static const qrt_quant *with_pre_scale(const qrt_quant *quant, int64_t channels)
{
    qrt_quant *scaled = arena_copy(test_arena, quant, sizeof *quant);
    scaled->pre_scale = small_integers(QRT_F32, 1, &channels, 2).data;
    return scaled;
}

static value *pointwise_conv(builder *b, value *x, bool adds)
{
    static const float scales[] = {1, 2};
    static const int32_t zero_points[] = {100, 7};
    static const qrt_quant weights = {sizeof weights, QRT_I8, .scales = scales};
    static const qrt_quant choices[] = {
        {sizeof weights, QRT_U8, .scales = scales, .zero_points = zero_points},
        {sizeof weights, QRT_I8, .scales = scales + 1, .zero_points = zero_points + 1}};
    assert_ok(b->status);
    const int64_t outputs = adds ? channels_of(x) : 1 + test_random(test_random(2) ? 8 : 80);
    const tensor w = small_integers(QRT_I8, 4, (int64_t[]){outputs, channels_of(x), 1, 1}, 1);
    const qrt_quant *quant = &choices[test_random(2)];
    const qrt_quant *quants[CONV_INPUTS] = {quant, &weights, NULL, adds ? quant : NULL};
    if (test_random(3) == 0)
        quants[CONV_X] = with_pre_scale(quant, channels_of(x));
    return build_node(b, OP_CONV, NULL,
                      VALUES(x, graph_constant(b->graph, "w", &w), NULL, adds ? x : NULL), quants,
                      1)
        ->outputs[0];
}

static value *for_each_channel(builder *b, op_id op, value *x)
{
    const tensor numbers = small_integers(QRT_F32, 1, (int64_t[]){channels_of(x)}, 1);
    value *row = graph_constant(b->graph, "row", &numbers);
    return test_random(2) ? BUILD(b, op, x, row) : BUILD(b, op, row, x);
}

static value *normalized(builder *b, value *x)
{
    x = test_random(4) ? for_each_channel(b, OP_MUL, x) : x;
    x = test_random(4) ? for_each_channel(b, OP_ADD, x) : x;
    if (test_random(2))
        return BUILD(b, OP_RELU, x);
    return BUILD(b, OP_CLIP, x, graph_scalar(b->graph, QRT_F32, -9),
                 graph_scalar(b->graph, QRT_F32, 30));
}

static value *gated(builder *b, value *x)
{
    value *gate = BUILD(b, OP_CLIP, BUILD(b, OP_MAX_POOL, x), graph_scalar(b->graph, QRT_F32, -1),
                        graph_scalar(b->graph, QRT_F32, 3));
    return test_random(2) ? BUILD(b, OP_MUL, x, gate) : BUILD(b, OP_MUL, gate, x);
}

static value *joined(network *n)
{
    value *parts[] = {some_image(n), some_image(n), some_image(n)};
    const int count = 1 + (int)test_random(3);
    value *y = build(&n->b, OP_CONCAT, ATTRS(ATTR_INT("axis", -1)), parts, count);
    return channels_of(y) > MOST_CHANNELS ? pointwise_conv(&n->b, y, false) : y;
}

static value *parted(network *n, value *x)
{
    builder *b = &n->b;
    const int64_t all = channels_of(x), cut = test_random((uint32_t)all);
    if (cut == 0 || test_random(2))
        return BUILD(b, OP_SLICE, x, LIST_OF(b, cut - all), LIST_OF(b, all), LIST_OF(b, LAST));
    const node *split = build_node(b, OP_SPLIT, ATTRS(ATTR_INT("axis", LAST)),
                                   VALUES(x, LIST_OF(b, cut, all - cut)), NULL, 2);
    n->images[n->count++] = split->outputs[0];
    return split->outputs[1];
}

/* An earlier image with as many channels as `x`, which may be `x` itself. */
static value *image_like(const network *n, value *x)
{
    for (uint32_t i = test_random(n->count); i < n->count; i++)
        if (channels_of(n->images[i]) == channels_of(x))
            return n->images[i];
    return x;
}

static value *clipped(builder *b, value *x)
{
    return BUILD(b, OP_CLIP, x, graph_scalar(b->graph, QRT_F32, -60),
                 graph_scalar(b->graph, QRT_F32, 50));
}

static value *rounded(builder *b, value *x)
{
    value *scale = graph_scalar(b->graph, QRT_F32, 1 + test_random(2));
    value *zero = graph_scalar(b->graph, test_random(2) ? QRT_U8 : QRT_I8, test_random(100));
    return BUILD(b, OP_DEQUANTIZE, BUILD(b, OP_QUANTIZE, x, scale, zero), scale, zero);
}

/* A few elementwise ops in a row, any of whose results may be read again. */
static value *arithmetic(network *n, value *x)
{
    static const op_id binaries[] = {OP_ADD, OP_MUL, OP_SUB, OP_MIN, OP_MAX, OP_PRELU};
    builder *b = &n->b;
    for (uint32_t count = 1 + test_random(6); count-- && n->count < MOST_IMAGES / 2;) {
        const op_id op = binaries[test_random(COUNT_OF(binaries))];
        const uint32_t kind = test_random(6);
        if (kind < 2)
            x = clipped(b, BUILD(b, op, x, image_like(n, x)));
        else if (kind == 2)
            x = for_each_channel(b, op == OP_PRELU ? OP_SUB : op, x);
        else if (kind == 3)
            x = BUILD(b, op, x, graph_scalar(b->graph, QRT_F32, -1));
        else
            x = kind == 4 ? rounded(b, x) : BUILD(b, test_random(2) ? OP_ABS : OP_NEG, x);
        if (test_random(2))
            n->images[n->count++] = x;
    }
    return x;
}

static value *shuffled(network *n, value *x)
{
    builder *b = &n->b;
    dim_table *dims = b->graph->dims;
    const int64_t groups = 2 + test_random(2);
    value *parts[] = {x, image_like(n, x), image_like(n, x)};
    if (channels_of(x) % groups)
        x = build(b, OP_CONCAT, ATTRS(ATTR_INT("axis", LAST)), parts, (int)groups);
    const dim *split[] = {x->shape[0], x->shape[1], x->shape[2], dim_constant(dims, groups),
                          dim_constant(dims, channels_of(x) / groups)};
    value *y = build_transpose(b, build_reshape(b, x, split, 5), (int64_t[]){0, 1, 2, 4, 3});
    y = build_reshape(b, y, x->shape, 4);
    return channels_of(y) > MOST_CHANNELS ? pointwise_conv(b, y, false) : y;
}

/* Enlarges the image, and brings it back to its size. */
static value *moved(network *n, value *x)
{
    static const char *const modes[] = {"constant", "edge", "reflect"};
    builder *b = &n->b;
    const char *mode = modes[test_random(COUNT_OF(modes))];
    value *y;
    if (test_random(2)) {
        y = BUILD_WITH(b, OP_PAD, ATTRS(ATTR_TEXT("mode", mode)), x,
                       LIST_OF(b, 0, 0, 2, 0, 0, 0, 1, 0),
                       graph_scalar(b->graph, QRT_F32, test_random(4) ? 0 : 5));
        y = BUILD(b, OP_SLICE, y, LIST_OF(b, 1), LIST_OF(b, -2), LIST_OF(b, 2));
    } else {
        const tensor scales = {QRT_F32, 1, {4}, (float[]){1, 2, 2, 1}};
        value *factors = graph_constant(b->graph, "scales", &scales);
        const char *method = test_random(3) ? "nearest" : "linear";
        y = BUILD_WITH(b, OP_RESIZE, ATTRS(ATTR_TEXT("mode", method)), x, NULL, factors);
        y = test_random(2) ? y : normalized(b, y);
        if (test_random(2)) { /* as in a feature pyramid */
            y = test_random(2) ? y : pointwise_conv(b, y, true);
            y = BUILD(b, OP_ADD, y, BUILD(b, OP_RESIZE, image_like(n, x), NULL, factors));
        }
        y = method[0] == 'l' ? BUILD(b, OP_ROUND, y) : y;
        y = BUILD_WITH(
            b, OP_MAX_POOL,
            ATTRS(INTS("kernel_shape", 3, 3), INTS("strides", 2, 2), INTS("pads", 1, 1, 0, 0)), y);
    }
    return test_random(2) ? y : pointwise_conv(b, y, false);
}

static value *some_layer(network *n)
{
    value *x = some_image(n);
    switch (test_random(16)) {
    case 0:
        return normalized(&n->b, x);
    case 1:
        return gated(&n->b, pointwise_conv(&n->b, x, false));
    case 2:
        return parted(n, test_random(2) ? x : pointwise_conv(&n->b, x, false));
    case 3:
        return BUILD_WITH(&n->b, OP_MAX_POOL, ATTRS(INTS("kernel_shape", 1, 1)), x);
    case 4:
    case 5:
    case 6:
        return joined(n);
    case 7:
    case 8:
        return arithmetic(n, test_random(2) ? x : pointwise_conv(&n->b, x, test_random(2)));
    case 9:
        return shuffled(n, x);
    case 10:
    case 11:
        return moved(n, x);
    default:
        return pointwise_conv(&n->b, x, test_random(3) == 0);
    }
}

static void parts_and_scalings_reach_the_next_layer_exactly(void **state)
{
    (void)state;
    enum { TRIALS = 120, LAYERS = 14 };
    for (int trial = 0; trial < TRIALS; trial++) {
        network n = {new_builder(), .count = 1};
        const int64_t channels = 1 + test_random(40);
        n.images[0] = image_input(&n.b, channels);
        for (int i = 0; i < LAYERS; i++) {
            value *y = some_layer(&n);
            n.images[n.count++] = y;
        }
        add_output(&n.b, pointwise_conv(&n.b, joined(&n), false));
        for (uint32_t more = test_random(4); more--;) {
            value *x = n.images[test_random(n.count)];
            add_output(&n.b, more % 2 ? pointwise_conv(&n.b, x, false) : BUILD(&n.b, OP_NEG, x));
        }
        const int64_t shape[] = {1 + test_random(3), 1 + test_random(6), 7 + test_random(20),
                                 channels};
        check_everywhere(n.b.graph, small_integers(QRT_F32, 4, shape, 5), 0);
    }
}

/* A ConvTranspose as it reaches the plugin, with so few outputs that several pixels share a row. */
static value *narrow_upsampler(builder *b, value *x, bool phase_is_minor)
{
    static const float one = 1;
    static const qrt_quant bytes = {sizeof bytes, QRT_I8, .scales = &one};
    const int64_t down = 1 + test_random(2), across = 2 + test_random(2), side = 1 + test_random(2);
    const int64_t channels = 1 + test_random(2), outputs = down * across * channels;
    const tensor w = small_integers(QRT_I8, 4, (int64_t[]){outputs, channels_of(x), side, side}, 1);
    const tensor bias = small_integers(QRT_F32, 1, &outputs, 9);
    const qrt_quant *quants[CONV_INPUTS] = {&bytes, &bytes};
    value *y = build_node(b, OP_CONV, NULL,
                          VALUES(x, graph_constant(b->graph, "w", &w),
                                 graph_constant(b->graph, "bias", &bias), NULL),
                          quants, 1)
                   ->outputs[0];
    dim_table *dims = b->graph->dims;
    const dim *split[] = {y->shape[0], y->shape[1], y->shape[2], NULL, NULL, NULL};
    split[phase_is_minor ? 3 : 5] = dim_constant(dims, channels);
    split[3 + phase_is_minor] = dim_constant(dims, down);
    split[4 + phase_is_minor] = dim_constant(dims, across);
    return build_transpose(b, build_reshape(b, y, split, 6),
                           phase_is_minor ? (int64_t[]){0, 1, 4, 2, 5, 3}
                                          : (int64_t[]){0, 1, 3, 2, 4, 5});
}

static void narrow_upsamplers_store_every_pixel_in_its_place(void **state)
{
    (void)state;
    enum { TRIALS = 40 };
    for (int trial = 0; trial < TRIALS; trial++) {
        builder b = new_builder();
        const int64_t shape[] = {1 + test_random(2), 2 + test_random(4), 2 + test_random(30),
                                 1 + test_random(30)};
        add_output(&b, narrow_upsampler(&b, image_input(&b, shape[LAST]), trial % 2));
        check_everywhere(b.graph, small_integers(QRT_F32, 4, shape, 5), 0);
    }
}

/* ---- One op at a time ---- */

static void add_copies(builder *b, value *x)
{
    add_output(b, BUILD(b, OP_SLICE, x, LIST_OF(b, 1, -3), LIST_OF(b, INT64_MAX, INT64_MAX),
                        LIST_OF(b, 1, -2), LIST_OF(b, 2, 1)));
    add_output(
        b, BUILD(b, OP_SLICE, x, LIST_OF(b, -99), LIST_OF(b, 99), LIST_OF(b, LAST), LIST_OF(b, 3)));
    const node *halves = build_node(
        b, OP_SPLIT, ATTRS(ATTR_INT("axis", 1), ATTR_INT("num_outputs", 2)),
        VALUES(BUILD_WITH(b, OP_CONCAT, ATTRS(ATTR_INT("axis", 1)), x, BUILD(b, OP_NEG, x))), NULL,
        2);
    assert_ok(b->status);
    add_output(b, halves->outputs[1]);
    add_output(b, BUILD_WITH(b, OP_TRANSPOSE, ATTRS(INTS("perm", 0, 3, 1, 2)), x));
    add_output(b, BUILD_WITH(b, OP_TRANSPOSE, ATTRS(INTS("perm", 1, 0, 3, 2)), x));
    static const char *const modes[] = {"constant", "edge", "reflect"};
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        add_output(b, BUILD_WITH(b, OP_PAD, ATTRS(ATTR_TEXT("mode", modes[i])), x,
                                 LIST_OF(b, 0, 2, 0, (int64_t)i, 0, 1, 3, 1),
                                 graph_scalar(b->graph, QRT_F32, 7)));
}

static void add_arithmetic(builder *b, value *x)
{
    add_output(b, BUILD(b, OP_REDUCE_MEAN, x, LIST_OF(b, 2, 1)));
    add_output(b, BUILD(b, OP_REDUCE_MEAN, x, LIST_OF(b, 1, 2, LAST)));
    add_output(b, BUILD_WITH(b, OP_REDUCE_SUM, ATTRS(ATTR_INT("keepdims", 0)), x, LIST_OF(b, -1)));
    add_output(b, BUILD(b, OP_REDUCE_SUM, x, LIST_OF(b, 0)));
    add_output(b, BUILD(b, OP_AVERAGE_POOL, x));
    value *wide = BUILD(b, OP_MUL, x, graph_scalar(b->graph, QRT_F32, 80));
    add_output(b, BUILD(b, OP_LOG_SOFTMAX, wide));
    add_output(b, BUILD(b, OP_EXP, wide));
    add_output(b, BUILD(b, OP_SOFTPLUS, wide));
}

static void copies_and_reductions_take_any_extents(void **state)
{
    (void)state;
    static const int64_t shapes[][4] = {{1, 4, 4, 3}, {2, 5, 37, 17}, {3, 21, 25, 70}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        builder b = new_builder();
        value *x = image_input(&b, shapes[i][LAST]);
        add_copies(&b, x);
        add_arithmetic(&b, x);
        check_everywhere(b.graph, random_tensor(4, shapes[i]), 1e-5);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(parts_and_scalings_reach_the_next_layer_exactly),
        TEST(narrow_upsamplers_store_every_pixel_in_its_place),
        TEST(copies_and_reductions_take_any_extents),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
