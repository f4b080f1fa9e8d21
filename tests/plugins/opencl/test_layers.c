/* Our products and windows against the reference. Oclgrind interprets this program too, so shapes
 * are small: each goes just past the edge of a tile. */
#include "tests/plugins/opencl/trial.h"
#include "tests/support/cnn.h"

#include <math.h>

static const device *opencl;

static qrt_quant *unit_quant(qrt_type type)
{
    static const float one = 1;
    qrt_quant *quant = random_quant(type, QRT_PER_TENSOR, 0, 1);
    quant->scales = &one;
    return quant;
}

/* ---- Linear ---- */

static void int8_sums_are_exact_at_the_extremes(void **state)
{
    (void)state;
    enum { DEPTH = 500 }; /* 255 * 128 * DEPTH is still exact as a float */
    tensor x = seeded_tensor(QRT_F32, "1,500");
    tensor weight = seeded_tensor(QRT_I8, "500,2");
    for (int k = 0; k < DEPTH; k++) {
        ((float *)x.data)[k] = 1000;
        memcpy((int8_t *)weight.data + 2 * k, (int8_t[]){INT8_MIN, INT8_MAX}, 2);
    }
    trial t = trial_begin();
    trial_output(&t, trial_int8_linear(&t, trial_input_of(&t, x), unit_quant(QRT_U8),
                                       trial_constant_of(&t, weight), unit_quant(QRT_I8)));
    qrt_request *request = NULL;
    assert_ok(trial_run_on(&t, test_arena, opencl, &request));
    assert_string_equal(t.profile[0].device, opencl->name);
    const float expected[] = {255 * -128 * DEPTH, 255 * 127 * DEPTH};
    assert_memory_equal(qrt_request_output(request, 0)->data, expected, sizeof expected);
}

static void quantizing_rounds_half_to_even_and_saturates(void **state)
{
    (void)state;
    float x[] = {0.5F, 1.5F, 2.5F, -0.5F, -1.5F, 126.5F, 300, -300, INFINITY};
    const float expected[] = {0, 2, 2, 0, -2, 126, 127, -128, 127};
    trial t = trial_begin();
    value *column = trial_input_of(&t, (tensor){QRT_F32, 2, {COUNT_OF(x), 1}, x});
    value *one = trial_constant_of(&t, (tensor){QRT_I8, 2, {1, 1}, (int8_t[]){1}});
    trial_output(&t, trial_int8_linear(&t, column, unit_quant(QRT_I8), one, unit_quant(QRT_I8)));
    qrt_request *request = NULL;
    assert_ok(trial_run_on(&t, test_arena, opencl, &request));
    assert_string_equal(t.profile[0].device, opencl->name);
    assert_memory_equal(qrt_request_output(request, 0)->data, expected, sizeof expected);
}

static void int8_products_are_exact_across_tile_edges(void **state)
{
    (void)state;
    static const char *const shapes[][2] = {{"65,3", "3,5"},
                                            {"2,130", "130,67"},
                                            {"9,70", "70,65"},
                                            {"9,1,300", "300,3"},
                                            {"0,4", "4,4"}};
    trial t = trial_begin();
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        qrt_quant *x_quant = random_quant(i % 2 ? QRT_U8 : QRT_I8, QRT_PER_TENSOR, 0, 1);
        x_quant->scales = arena_copy(test_arena, &(float){1.0F / 64}, sizeof(float));
        x_quant->zero_points = arena_copy(test_arena, &(int32_t){101}, sizeof(int32_t));
        trial_output(&t, trial_int8_linear(&t, trial_input(&t, QRT_F32, shapes[i][0]), x_quant,
                                           trial_constant(&t, QRT_I8, shapes[i][1]),
                                           unit_quant(QRT_I8)));
    }
    trial_check(&t, opencl, EXACT);
}

static void int8_epilogues_follow_row_scales_and_transposed_weights(void **state)
{
    (void)state;
    static const char *const activations[] = {"none", "relu", "gelu", "gelu_tanh", "tanh", "silu"};
    trial t = trial_begin();
    value *x = trial_input(&t, QRT_F32, "1,3,21");
    qrt_quant *x_quant = random_quant(QRT_I8, QRT_PER_ROW, 0, 0);
    x_quant->pre_scale = seeded_tensor(QRT_F32, "21").data;
    for (size_t i = 0; i < COUNT_OF(activations); i++) {
        const qrt_quant *quants[LINEAR_INPUTS] = {x_quant,
                                                  random_quant(QRT_I8, QRT_PER_CHANNEL, 0, 19)};
        const node *n = build_node(
            &t.b, OP_LINEAR,
            ATTRS(ATTR_INT("transposed", 1), ATTR_TEXT("activation", activations[i])),
            VALUES(x, trial_constant(&t, QRT_I8, "19,21"), trial_constant(&t, QRT_F32, "19"),
                   trial_input(&t, QRT_F32, "1,3,19")),
            quants, 1);
        assert_ok(t.b.status);
        trial_output(&t, n->outputs[0]);
    }
    trial_check(&t, opencl, CLOSE);
}

static void linears_quantize_a_shared_input_once_for_each_annotation(void **state)
{
    (void)state;
    trial t = trial_begin();
    value *x = trial_input(&t, QRT_F32, "2,8");
    const qrt_quant *first = random_quant(QRT_I8, QRT_PER_TENSOR, 0, 1);
    const qrt_quant *x_quants[] = {first, random_quant(QRT_I8, QRT_PER_TENSOR, 0, 1), first};
    for (size_t i = 0; i < COUNT_OF(x_quants); i++)
        trial_output(&t, trial_int8_linear(&t, x, x_quants[i], trial_constant(&t, QRT_I8, "8,4"),
                                           unit_quant(QRT_I8)));
    trial_check(&t, opencl, CLOSE);
    assert_non_null(strstr(t.profile[0].kernel, "quantize"));
    assert_non_null(strstr(t.profile[1].kernel, "quantize"));
    assert_null(strstr(t.profile[2].kernel, "quantize"));
    assert_string_equal(t.profile[2].precision, "int8");
}

static qrt_quant *with_zero_points(qrt_type type, int axis, size_t count)
{
    qrt_quant *quant = random_quant(type, QRT_PER_CHANNEL, axis, count);
    int32_t *zero_points = ARENA_NEW(test_arena, int32_t, count);
    for (size_t i = 0; i < count; i++)
        zero_points[i] = (int32_t)test_random(256) + (type == QRT_I8 ? INT8_MIN : 0);
    quant->zero_points = zero_points;
    return quant;
}

static void weights_with_zero_points_meet_every_kind_of_input(void **state)
{
    (void)state;
    static const char *const shapes[] = {"3,21", "9,21"};
    qrt_quant *x_quants[] = {
        random_quant(QRT_U8, QRT_PER_TENSOR, 0, 1), random_quant(QRT_U8, QRT_PER_ROW, 0, 0),
        random_quant(QRT_I8, QRT_PER_ROW, 0, 0), random_quant(QRT_U8, QRT_PER_RUN, 0, 0), NULL};
    x_quants[0]->zero_points = x_quants[1]->zero_points = (int32_t[]){23};
    trial t = trial_begin();
    for (size_t i = 0; i < COUNT_OF(shapes) * COUNT_OF(x_quants); i++) {
        const qrt_type type = i % 3 ? QRT_U8 : QRT_I8;
        trial_output(&t, trial_int8_linear(&t, trial_input(&t, QRT_F32, shapes[i % 2]),
                                           x_quants[i / 2], trial_constant(&t, type, "21,6"),
                                           with_zero_points(type, 1, 6)));
    }
    trial_check(&t, opencl, CLOSE);
}

static void float_rows_take_the_kernel_that_their_shape_calls_for(void **state)
{
    (void)state;
    trial t = trial_begin();
    trial_output(&t, BUILD_WITH(&t.b, OP_LINEAR, ATTRS(ATTR_INT("transposed", 1)),
                                trial_input(&t, QRT_F32, "9,1,70"),
                                trial_constant(&t, QRT_F32, "35,70"), NULL,
                                trial_input(&t, QRT_F32, "9,1,35")));
    trial_output(&t, trial_int8_linear(&t, trial_input(&t, QRT_F32, "1,9,18"), NULL,
                                       trial_constant(&t, QRT_I8, "18,65"),
                                       random_quant(QRT_I8, QRT_PER_TENSOR, 0, 1)));
    trial_check(&t, opencl, CLOSE);
    assert_string_equal(t.profile[0].kernel, "gemv_fp32");
    assert_string_equal(t.profile[1].kernel, "gemm_fp32");
}

/* ---- Conv and the pools ---- */

typedef struct conv_form {
    const char *x, *weight, *y;
    const attribute *attributes;
} conv_form;

/* The scale is a power of two, so that no rounding depends on how a device divides. */
static qrt_quant *image_quant(void)
{
    static const float scale = 1.0F / 64;
    static const int32_t zero_point = 101;
    qrt_quant *quant = unit_quant(QRT_U8);
    quant->scales = &scale;
    quant->zero_points = &zero_point;
    return quant;
}

static void add_conv(trial *t, const conv_form *form, bool bytes, const qrt_quant *x_quant)
{
    value *weight = trial_constant(t, bytes ? QRT_U8 : QRT_F32, form->weight);
    const int64_t outputs = dim_fixed(weight->shape[0]);
    const qrt_quant *quants[CONV_INPUTS] = {
        x_quant, bytes ? with_zero_points(QRT_U8, 0, outputs) : NULL, NULL, x_quant};
    value *bias = trial_constant(t, QRT_F32, arena_printf(test_arena, "%d", (int)outputs));
    const node *n = build_node(
        &t->b, OP_CONV, form->attributes,
        VALUES(trial_input(t, QRT_F32, form->x), weight, bias, trial_input(t, QRT_F32, form->y)),
        quants, 1);
    assert_ok(t->b.status);
    trial_output(t, n->outputs[0]);
}

static void convolutions_take_any_window_in_every_precision(void **state)
{
    (void)state;
    const conv_form forms[] = {
        {"2,4,3,3", "5,3,3,2", "2,3,2,5",
         ATTRS(INTS("pads", 1, 0, 2, 1), INTS("strides", 2, 1), INTS("dilations", 1, 2),
               ATTR_TEXT("activation", "relu"), ATTR_FLOAT("max", 6))},
        {"1,3,34", "4,17,2", "1,3,4",
         ATTRS(ATTR_INT("group", 2), ATTR_TEXT("auto_pad", "SAME_LOWER"),
               ATTR_TEXT("activation", "hardswish"))},
        {"1,2,2,3,1", "3,1,2,2,2", "1,1,1,2,3",
         ATTRS(ATTR_FLOAT("sum_scale", 0.25F), ATTR_INT("sum_zero_point", 9))},
        {"2,3,4,19", "19,1,3,2", "2,2,2,19",
         ATTRS(ATTR_INT("group", 19), ATTR_TEXT("auto_pad", "SAME_UPPER"), INTS("strides", 2, 2),
               ATTR_TEXT("activation", "leaky_relu"), ATTR_FLOAT("alpha", 0.1F))},
    };
    trial t = trial_begin();
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        add_conv(&t, &forms[i], false, NULL);
        add_conv(&t, &forms[i], true, image_quant());
        if (i % 3 == 0)
            add_conv(&t, &forms[i], true, NULL);
    }
    trial_check(&t, opencl, CLOSE);
    assert_string_equal(t.profile[t.profile_count - 1].kernel, "depthwise");
}

static void pools_count_their_padding_as_asked(void **state)
{
    (void)state;
#define WINDOW                                                                                     \
    INTS("kernel_shape", 3, 2), INTS("strides", 2, 2), INTS("pads", 1, 1, 1, 0),                   \
        INTS("dilations", 1, 2), ATTR_INT("ceil_mode", 1)
    const struct {
        op_id op;
        const attribute *attributes;
    } forms[] = {{OP_MAX_POOL, ATTRS(WINDOW)},
                 {OP_AVERAGE_POOL, ATTRS(WINDOW)},
                 {OP_AVERAGE_POOL, ATTRS(WINDOW, ATTR_INT("count_include_pad", 1))},
                 {OP_MAX_POOL, NULL},
                 {OP_AVERAGE_POOL, NULL}};
#undef WINDOW
    trial t = trial_begin();
    value *x = trial_input(&t, QRT_F32, "2,4,5,35");
    for (size_t i = 0; i < 2 * COUNT_OF(forms); i++) {
        const qrt_quant *quant = i % 2 ? image_quant() : NULL;
        const node *n =
            build_node(&t.b, forms[i / 2].op, forms[i / 2].attributes, VALUES(x), &quant, 1);
        assert_ok(t.b.status);
        trial_output(&t, n->outputs[0]);
    }
    trial_check(&t, opencl, CLOSE);
}

int main(void)
{
    opencl = require_opencl();
    const struct CMUnitTest tests[] = {
        TEST(int8_sums_are_exact_at_the_extremes),
        TEST(quantizing_rounds_half_to_even_and_saturates),
        TEST(int8_products_are_exact_across_tile_edges),
        TEST(int8_epilogues_follow_row_scales_and_transposed_weights),
        TEST(linears_quantize_a_shared_input_once_for_each_annotation),
        TEST(weights_with_zero_points_meet_every_kind_of_input),
        TEST(float_rows_take_the_kernel_that_their_shape_calls_for),
        TEST(convolutions_take_any_window_in_every_precision),
        TEST(pools_count_their_padding_as_asked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
