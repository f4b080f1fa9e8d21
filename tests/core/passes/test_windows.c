/* Reading, fusing and writing convolutional networks. */
#include "core/formats/lower/source_node.h"
#include "core/formats/onnx/onnx.h"
#include "core/passes/passes.h"
#include "tests/support/by_hand.h"
#include "tests/support/cnn.h"

#define TOLERANCE 1e-4

static tensor random_image(int64_t channels)
{
    return random_tensor(4, (int64_t[]){2, channels, 6, 7});
}

static void assert_same_function(const graph *g, const tensor *x, const tensor *expected)
{
    const tensor got = cnn_run(g, "CPU", 2, *x);
    assert_close(&got, expected, TOLERANCE, TOLERANCE);
}

/* Optimises, and checks that the meaning and the ops last through that and through a file. */
static graph *optimize_and_save(builder *b, value *y, int64_t channels)
{
    assert_ok(b->status);
    graph *g = b->graph;
    graph_add_output(g, "y", y);
    const tensor x = random_image(channels), expected = cnn_run(g, "REFERENCE", 1, x);
    assert_ok(graph_optimize(g, &test_error));
    assert_same_function(g, &x, &expected);
    assert_ok(onnx_write(g, test_path("saved.onnx"), &test_error));
    const graph *again = optimized_model(test_path("saved.onnx"));
    assert_same_function(again, &x, &expected);
    static const op_id kept[] = {OP_CONV, OP_TRANSPOSE, OP_MAX_POOL, OP_AVERAGE_POOL, OP_CLIP};
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        assert_int_equal(count_ops(again, kept[i]), count_ops(g, kept[i]));
    return g;
}

static int count_nodes(const graph *g)
{
    int count = 0;
    FOR_EACH_NODE (n, g)
        count++;
    return count;
}

static void the_setting_chooses_which_layers_take_in_a_batch_norm(void **state)
{
    (void)state;
    static const int norms_left[] = {
        [FOLD_INTO_ALL] = 0, [FOLD_INTO_CONV] = 1, [FOLD_INTO_LINEAR] = 5, [FOLD_INTO_NONE] = 6};
    const graph *original = tiny_resnet();
    const tensor x = random_image(3), expected = cnn_run(original, "REFERENCE", 1, x);
    for (norm_folding folding = FOLD_INTO_ALL; folding <= FOLD_INTO_NONE; folding++) {
        graph *g = graph_clone(test_arena, original);
        assert_ok(graph_optimize_with(g, folding, &test_error));
        assert_int_equal(count_ops(g, OP_MUL), norms_left[folding]);
        assert_int_equal(count_ops(g, OP_TRANSPOSE), 1);
        assert_same_function(g, &x, &expected);
    }
}

static value *number(builder *b, double x)
{
    return graph_scalar(b->graph, QRT_F32, x);
}

static value *spell_activation(builder *b, int spelling, value *y)
{
    value *ramp = BUILD(b, OP_CLIP, BUILD(b, OP_ADD, y, number(b, 3)), number(b, 0), number(b, 6));
    value *hard = BUILD_WITH(b, OP_HARD_SIGMOID, ATTRS(ATTR_FLOAT("alpha", 1.0F / 6)), y);
    value *const spellings[] = {
        BUILD(b, OP_DIV, BUILD(b, OP_MUL, y, ramp), number(b, 6)),
        BUILD(b, OP_MUL, BUILD(b, OP_MUL, ramp, number(b, 1.0 / 6)), y),
        BUILD(b, OP_MUL, y, hard),
        BUILD(b, OP_HARD_SWISH, y),
        BUILD(b, OP_MUL, BUILD(b, OP_SIGMOID, y), y),
        BUILD(b, OP_PRELU, y, number(b, 0.1)),
        BUILD(b, OP_CLIP, BUILD(b, OP_GELU, y), NULL, number(b, 0.5)),
        NULL,
    };
    return spellings[spelling];
}

static void padding_and_every_spelling_of_an_activation_join_the_conv(void **state)
{
    (void)state;
    for (int spelling = 0;; spelling++) {
        builder b = new_builder();
        value *pads = graph_int64s(b.graph, (int64_t[]){0, 0, 1, 0, 0, 0, 2, 3}, 8);
        value *x = BUILD(&b, OP_PAD, cnn_input(&b, 3), pads);
        value *y = spell_activation(&b, spelling, cnn_conv(&b, "conv", x, 5, 3, 1));
        if (!y)
            break;
        assert_int_equal(count_nodes(optimize_and_save(&b, y, 3)), 3);
    }
}

static void what_would_change_the_result_stays_outside(void **state)
{
    (void)state;
    builder b = new_builder();
    value *pads = graph_int64s(b.graph, (int64_t[]){0, 0, 1, 1, 0, 0, 1, 1}, 8);
    value *x = BUILD(&b, OP_PAD, cnn_input(&b, 4), pads, number(&b, 1));
    value *shared = cnn_conv(&b, "shared", x, 4, 3, 1);
    value *activated =
        BUILD(&b, OP_RELU, cnn_conv(&b, "activated", cnn_batch_norm(&b, shared), 4, 1, 1));
    const graph *g =
        optimize_and_save(&b, BUILD(&b, OP_ADD, cnn_batch_norm(&b, activated), shared), 4);
    assert_int_equal(count_ops(g, OP_PAD), 1);
    assert_int_equal(count_ops(g, OP_MUL), 2);
}

static void channels_stay_last_through_the_ops_between_convolutions(void **state)
{
    (void)state;
    builder b = new_builder();
    graph *g = b.graph;
    value *x = cnn_conv(&b, "first", cnn_input(&b, 3), 6, 3, 1);
    value *squeezed = build_onnx(&b, "GlobalMaxPool", NULL, VALUES(x));
    x = BUILD(&b, OP_MUL, x, BUILD(&b, OP_SIGMOID, cnn_conv(&b, "excite", squeezed, 6, 1, 1)));
    x = BUILD(&b, OP_SUB, x, BUILD(&b, OP_REDUCE_MEAN, x, graph_int64s(g, (int64_t[]){1}, 1)));
    const node *halves = build_node(
        &b, OP_SPLIT, ATTRS(ATTR_INT("axis", 1), ATTR_INT("num_outputs", 2)), VALUES(x), NULL, 2);
    assert_ok(b.status);
    x = BUILD_WITH(&b, OP_CONCAT, ATTRS(ATTR_INT("axis", -3)), halves->outputs[1], x,
                   halves->outputs[0]);
    x = BUILD_WITH(&b, OP_PAD, ATTRS(ATTR_TEXT("mode", "reflect")), x,
                   graph_int64s(g, (int64_t[]){0, 0, 1, 2, 0, 0, 0, 1}, 8));
    x = BUILD_WITH(&b, OP_RESIZE, ATTRS(ATTR_TEXT("mode", "linear")), x, NULL,
                   hand_constant(&b, QRT_F32, "[4] 1 1 1.5 2"));
    x = build_slice(&b, x, 1, dim_constant(g->dims, 1), dim_constant(g->dims, 9));
    optimize_and_save(&b, cnn_conv(&b, "last", x, 4, 3, 2), 3);
    assert_int_equal(count_ops(g, OP_TRANSPOSE), 2);
}

static void channels_stay_last_through_a_broadcast(void **state)
{
    (void)state;
    builder b = new_builder();
    b.graph->dims->allowed = ASSUME_NOTHING;
    value *x = cnn_conv(&b, "first", cnn_input(&b, 3), 6, 3, 1);
    value *top =
        build_slice(&b, x, 2, dim_constant(b.graph->dims, 0), dim_constant(b.graph->dims, 1));
    graph *g = b.graph;
    graph_add_output(g, "y", cnn_conv(&b, "last", BUILD(&b, OP_ADD, x, top), 4, 3, 1));
    assert_ok(b.status);
    const tensor image = random_image(3), expected = cnn_run(g, "REFERENCE", 1, image);
    assert_ok(graph_optimize(g, &test_error));
    assert_same_function(g, &image, &expected);
    assert_int_not_equal(count_ops(g, OP_BROADCAST), 0);
    assert_int_equal(count_ops(g, OP_TRANSPOSE), 2);
}

static void a_transposed_convolution_spreads_each_pixel(void **state)
{
    (void)state;
    builder b = new_builder();
    value *x = hand_constant(&b, QRT_F32, "[1,1,3] 1 10 100");
    value *weight = hand_constant(&b, QRT_F32, "[1,1,3] 1 2 3");
    value *bias = hand_constant(&b, QRT_F32, "[1] 0.5");
    const attribute *cropped =
        ATTRS(INTS("strides", 2), INTS("pads", 1, 0), INTS("output_padding", 1));
    assert_result(&b, build_onnx(&b, "ConvTranspose", cropped, VALUES(x, weight, bias)),
                  "[1,1,7] 2.5 13.5 20.5 130.5 200.5 300.5 0.5");
    const attribute *dilated = ATTRS(INTS("strides", 3), INTS("dilations", 2));
    assert_result(&b, build_onnx(&b, "ConvTranspose", dilated, VALUES(x, weight)),
                  "[1,1,11] 1 0 2 10 3 20 100 30 200 0 300");
}

static void bad_windows_are_refused_with_their_cause(void **state)
{
    (void)state;
    const struct {
        const char *op, *cause;
        const attribute *attributes;
    } cases[] = {
        {"Conv", "\"strides\" holds 0", ATTRS(INTS("strides", 1, 0))},
        {"Conv", "\"pads\" must be a list of 4", ATTRS(INTS("pads", 1, 1))},
        {"Conv", "do not divide into 3 groups", ATTRS(ATTR_INT("group", 3))},
        {"Conv", "the channels of the input", ATTRS(ATTR_INT("group", 2))},
        {"Conv", "a kernel spanning 7 does not fit", ATTRS(INTS("dilations", 3, 1))},
        {"Conv", "equal to kernel_shape", ATTRS(INTS("kernel_shape", 2, 2))},
        {"Conv", "unknown auto_pad", ATTRS(ATTR_TEXT("auto_pad", "SAME"))},
        {"ConvTranspose", "\"dilations\" holds -1", ATTRS(INTS("dilations", 1, -1))},
        {"MaxPool", "\"kernel_shape\" is missing", ATTRS(INTS("strides", 2, 2))},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        builder b = new_builder();
        value *inputs[] = {hand_input(&b, QRT_F32, "[1,2,5,5]"),
                           hand_input(&b, QRT_F32, "[2,2,3,3]")};
        build_onnx(&b, cases[i].op, cases[i].attributes, inputs,
                   strstr(cases[i].op, "Pool") ? 1 : 2);
        assert_fails(b.status, QRT_INVALID, cases[i].cause);
    }
}

static void an_image_too_small_for_a_window_is_refused(void **state)
{
    (void)state;
    graph *g = tiny_resnet();
    assert_ok(graph_optimize(g, &test_error));
    const named_tensor x = {"x", random_tensor(4, (int64_t[]){1, 3, 1, 8})};
    assert_fails(
        request_run_with(open_request(g, (session_options){.device = "CPU"}), &x, 1, &test_error),
        QRT_INVALID, "at least 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_setting_chooses_which_layers_take_in_a_batch_norm),
        TEST(padding_and_every_spelling_of_an_activation_join_the_conv),
        TEST(what_would_change_the_result_stays_outside),
        TEST(channels_stay_last_through_the_ops_between_convolutions),
        TEST(channels_stay_last_through_a_broadcast),
        TEST(a_transposed_convolution_spreads_each_pixel),
        TEST(bad_windows_are_refused_with_their_cause),
        TEST(an_image_too_small_for_a_window_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
