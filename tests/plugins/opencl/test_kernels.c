/* Our own kernels against the reference. Oclgrind interprets this program too, so shapes are small:
 * each goes just past the edge of a tile. */
#include "tests/plugins/opencl/trial.h"

#include <float.h>
#include <math.h>

static const device *opencl;

static tensor int32s(const int32_t *numbers, int64_t count)
{
    return (tensor){QRT_I32, 1, {count}, arena_copy(test_arena, numbers, count * sizeof *numbers)};
}

/* ---- Attention ---- */

static void add_attention(trial *t, int64_t heads, value *const inputs[ATTENTION_INPUTS])
{
    trial_output(t, build(&t->b, OP_ATTENTION,
                          ATTRS(ATTR_INT("heads", heads), ATTR_FLOAT("scale", 0.3F)), inputs,
                          ATTENTION_INPUTS));
}

static void attention_takes_any_length_and_head_size(void **state)
{
    (void)state;
    static const char *const shapes[][3] = {{"1,33,3", "1,2,3", "1,2,1"},
                                            {"1,2,35", "1,66,35", "1,66,3"},
                                            {"2,1,5", "2,130,5", "2,130,66"},
                                            {"1,2,1", "1,3,1", "1,3,66"},
                                            {"1,2,4", "1,0,4", "1,0,4"}};
    trial t = trial_begin();
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        add_attention(&t, 1,
                      (value *[ATTENTION_INPUTS]){trial_input(&t, QRT_F32, shapes[i][0]),
                                                  trial_input(&t, QRT_F32, shapes[i][1]),
                                                  trial_input(&t, QRT_F32, shapes[i][2])});
    trial_check(&t, opencl, CLOSE);
}

static void attention_adds_both_biases_and_survives_a_fully_masked_sample(void **state)
{
    (void)state;
    static const char *const bias_shapes[] = {"2,2,3,4", "1,2,3,1"};
    float mask[] = {0, -1e4F, 0.5F, -INFINITY, -FLT_MAX, -FLT_MAX, -FLT_MAX, -FLT_MAX};
    trial t = trial_begin();
    for (size_t i = 0; i < COUNT_OF(bias_shapes); i++)
        add_attention(&t, 2,
                      (value *[ATTENTION_INPUTS]){
                          trial_input(&t, QRT_F32, "2,3,6"), trial_input(&t, QRT_F32, "2,4,6"),
                          trial_input(&t, QRT_F32, "2,4,10"),
                          trial_input_of(&t, (tensor){QRT_F32, 2, {2, 4}, mask}),
                          trial_input(&t, QRT_F32, bias_shapes[i])});
    trial_check(&t, opencl, CLOSE);
}

static void packed_keys_serve_packed_and_dense_queries(void **state)
{
    (void)state;
    trial t = trial_begin();
    value *offsets = trial_input_of(&t, int32s((int32_t[]){0, 5, 5, 7}, 4));
    value *k = trial_input(&t, QRT_F32, "1,7,4");
    value *v = trial_input(&t, QRT_F32, "1,7,4");
    value *key_bias = trial_input(&t, QRT_F32, "1,7");
    add_attention(
        &t, 1,
        (value *[]){trial_input(&t, QRT_F32, "1,7,4"), k, v, key_bias, NULL, offsets, offsets});
    add_attention(
        &t, 1, (value *[]){trial_input(&t, QRT_F32, "3,1,4"), k, v, key_bias, NULL, NULL, offsets});
    trial_check(&t, opencl, CLOSE);
}

static void masked_keys_on_the_right_change_no_bit(void **state)
{
    (void)state;
    enum { REAL = 5, PADDED = 70, WIDTH = 4 };
    const tensor padded = seeded_tensor(QRT_F32, "1,70,4");
    const tensor real = {QRT_F32, 3, {1, REAL, WIDTH}, padded.data};
    tensor mask = seeded_tensor(QRT_F32, "1,70");
    for (int key = 0; key < PADDED; key++)
        ((float *)mask.data)[key] = key < REAL ? 0 : -1e4F;

    trial t = trial_begin();
    value *q = trial_input_of(&t, real);
    value *keys = trial_input_of(&t, padded);
    add_attention(&t, 1, (value *[ATTENTION_INPUTS]){q, q, q});
    add_attention(&t, 1, (value *[ATTENTION_INPUTS]){q, keys, keys, trial_input_of(&t, mask)});
    qrt_request *request = NULL;
    assert_ok(trial_run_on(&t, test_arena, opencl, &request));
    assert_string_equal(t.profile[1].kernel, "attention");
    assert_memory_equal(qrt_request_output(request, 0)->data, qrt_request_output(request, 1)->data,
                        tensor_bytes(&real));
}

static void qdq_applies_to_scores_and_weights(void **state)
{
    (void)state;
    static float score_grid[] = {0.5F, 6}, weight_grid[] = {1.0F / 255, 0};
    const attribute attributes[] = {ATTR_INT("heads", 1),
                                    {"score_grid", ATTRIBUTE_FLOATS, 2, score_grid},
                                    {"weight_grid", ATTRIBUTE_FLOATS, 2, weight_grid},
                                    {0}};
    trial t = trial_begin();
    trial_output(&t, BUILD_WITH(&t.b, OP_ATTENTION, attributes, trial_input(&t, QRT_F32, "1,3,4"),
                                trial_input(&t, QRT_F32, "1,66,4"),
                                trial_input(&t, QRT_F32, "1,66,4"), NULL, NULL, NULL, NULL));
    trial_check(&t, opencl, CLOSE);
}

static void beams_find_their_sample_among_those_that_have_none(void **state)
{
    (void)state;
    trial t = trial_begin();
    value *k = trial_input(&t, QRT_F32, "1,9,4");
    add_attention(&t, 2,
                  (value *[]){trial_input(&t, QRT_F32, "1,4,4"), k, k, NULL, NULL,
                              trial_input_of(&t, int32s((int32_t[]){0, 0, 3, 3, 4, 4}, 6)),
                              trial_input_of(&t, int32s((int32_t[]){0, 1, 4, 6, 8, 9}, 6))});
    trial_check(&t, opencl, CLOSE);
    assert_string_equal(t.profile[0].kernel, "attention_row");
}

/* ---- TopTokens ---- */

static void the_best_tokens_are_merged_across_segments(void **state)
{
    (void)state;
    enum { TOKENS = 2050 };
    const tensor logits = seeded_tensor(QRT_F32, "2,2050");
    float *first = logits.data;
    first[7] = first[9] = first[TOKENS - 1] = first[TOKENS - 2] = 3;
    for (int id = 0; id < TOKENS - 2; id++)
        first[TOKENS + id] = -INFINITY;
    trial t = trial_begin();
    value *banned =
        trial_input_of(&t, (tensor){QRT_I32, 2, {2, 2}, (int32_t[]){7, TOKENS - 2, -1, TOKENS}});
    const dim *k = dim_constant(t.b.graph->dims, 3);
    const node *n = build_node(&t.b, OP_TOP_TOKENS, ATTRS(ATTR_DIMS("k", &k, 1)),
                               VALUES(trial_input_of(&t, logits), banned), NULL, TOP_OUTPUTS);
    assert_ok(t.b.status);
    trial_output(&t, n->outputs[TOP_SCORES]);
    trial_output(&t, n->outputs[TOP_IDS]);
    trial_check(&t, opencl, CLOSE);
}

/* ---- Lookups ---- */

static void embedding_sums_float_and_quantized_tables(void **state)
{
    (void)state;
    trial t = trial_begin();
    qrt_quant *shifted = random_quant(QRT_U8, QRT_PER_TENSOR, 0, 1);
    shifted->zero_points = (int32_t[]){7};
    const qrt_quant *quants[2 * MAX_EMBEDDING_TABLES] = {
        [2] = random_quant(QRT_I8, QRT_PER_CHANNEL, 0, 10),
        [4] = random_quant(QRT_I8, QRT_PER_CHANNEL, 1, 131),
        [6] = shifted};
    const node *n =
        build_node(&t.b, OP_EMBEDDING, NULL,
                   VALUES(trial_constant(&t, QRT_F32, "10,131"), trial_input(&t, QRT_I64, "2,3"),
                          trial_constant(&t, QRT_I8, "10,131"), trial_input(&t, QRT_I32, "1,3"),
                          trial_constant(&t, QRT_I8, "10,131"), trial_constant(&t, QRT_I64, "3"),
                          trial_constant(&t, QRT_U8, "10,131"), trial_input(&t, QRT_I32, "2,3")),
                   quants, 1);
    assert_ok(t.b.status);
    trial_output(&t, n->outputs[0]);
    trial_check(&t, opencl, CLOSE);
}

static void gathers_count_from_the_end_or_give_zero_rows(void **state)
{
    (void)state;
    trial t = trial_begin();
    trial_output(&t,
                 BUILD_WITH(&t.b, OP_GATHER, ATTRS(ATTR_INT("axis", -2)),
                            trial_input(&t, QRT_I64, "2,10,3"), trial_input(&t, QRT_I32, "2,4")));
    trial_output(&t, BUILD(&t.b, OP_GATHER, trial_input(&t, QRT_BOOL, "10,3"),
                           trial_constant(&t, QRT_I64, "")));
    value *rows = trial_input_of(&t, (tensor){QRT_I32, 2, {2, 2}, (int32_t[]){5, -1, 0, 5}});
    trial_output(&t, BUILD(&t.b, OP_GATHER_ROWS, trial_input(&t, QRT_F32, "2,3,50"), rows));
    trial_check(&t, opencl, EXACT);
}

static void an_index_out_of_range_fails_that_request_alone(void **state)
{
    (void)state;
    trial t = trial_begin();
    const tensor indices = int32s((int32_t[]){0, 3}, 2);
    t.b.name = "picker";
    trial_output(
        &t, BUILD(&t.b, OP_GATHER, trial_input(&t, QRT_F32, "3,2"), trial_input_of(&t, indices)));
    qrt_request *request = NULL;
    assert_fails(trial_run_on(&t, test_arena, opencl, &request), QRT_INVALID,
                 "picker: an index is out of range");
    ((int32_t *)indices.data)[1] = 2;
    assert_ok(request_run_with(request, t.inputs.items, t.inputs.count, &test_error));
}

/* ---- Lines ---- */

static void layer_norm_is_accurate_far_from_zero(void **state)
{
    (void)state;
    tensor x = seeded_tensor(QRT_F32, "3,133");
    for (int64_t i = 0; i < tensor_count(&x); i++)
        ((float *)x.data)[i] += 100;
    trial t = trial_begin();
    trial_output(&t, BUILD(&t.b, OP_LAYER_NORM, trial_input_of(&t, x),
                           trial_constant(&t, QRT_F32, "133"), trial_constant(&t, QRT_F32, "133")));
    trial_output(&t, BUILD_WITH(&t.b, OP_LAYER_NORM, ATTRS(ATTR_FLOAT("epsilon", 0.5F)),
                                trial_input(&t, QRT_F32, "2,3"), trial_input(&t, QRT_F32, "3")));
    trial_output(
        &t, BUILD(&t.b, OP_RMS_NORM, trial_input_of(&t, x), trial_constant(&t, QRT_F32, "133")));
    trial_check(&t, opencl, 1e-4);
}

static void softmax_and_reductions_take_any_axes(void **state)
{
    (void)state;
    static const op_id reductions[] = {OP_REDUCE_MEAN, OP_REDUCE_SUM,  OP_REDUCE_MAX,
                                       OP_REDUCE_MIN,  OP_REDUCE_PROD, OP_REDUCE_L2};
    trial t = trial_begin();
    value *x = trial_input(&t, QRT_F32, "2,3,2");
    value *wide = trial_input(&t, QRT_F32, "2,150");
    trial_output(&t, BUILD(&t.b, OP_SOFTMAX, wide));
    trial_output(&t, BUILD_WITH(&t.b, OP_LOG_SOFTMAX, ATTRS(ATTR_INT("axis", 1)), x));
    for (size_t i = 0; i < COUNT_OF(reductions); i++)
        trial_output(&t, BUILD(&t.b, reductions[i], x, INT64S(&t, 0, -1)));
    trial_output(&t, BUILD(&t.b, OP_REDUCE_MEAN, wide));
    trial_output(&t, BUILD(&t.b, OP_REDUCE_MAX, trial_input(&t, QRT_F32, "2,0"), INT64S(&t, 1)));
    trial_check(&t, opencl, CLOSE);
}

/* ---- Elements ---- */

static void unary_ops_agree_on_special_values_too(void **state)
{
    (void)state;
    static const op_id ops[] = {OP_ABS,   OP_NEG,      OP_SQRT,  OP_RECIPROCAL,   OP_EXP,
                                OP_LOG,   OP_ERF,      OP_TANH,  OP_SIGMOID,      OP_RELU,
                                OP_GELU,  OP_IS_NAN,   OP_FLOOR, OP_CEIL,         OP_ROUND,
                                OP_SIGN,  OP_SOFTPLUS, OP_SIN,   OP_COS,          OP_TAN,
                                OP_ASIN,  OP_ACOS,     OP_ATAN,  OP_SINH,         OP_COSH,
                                OP_ASINH, OP_ACOSH,    OP_ATANH, OP_HARD_SIGMOID, OP_HARD_SWISH};
    const tensor x = seeded_tensor(QRT_F32, "20");
    memcpy(x.data, (float[]){0, NAN, INFINITY, -200, 20, 2.5F}, 6 * sizeof(float));
    trial t = trial_begin();
    value *input = trial_input_of(&t, x);
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        trial_output(&t, BUILD(&t.b, ops[i], input));
    trial_output(&t, BUILD_WITH(&t.b, OP_GELU, ATTRS(ATTR_TEXT("approximate", "tanh")), input));
    trial_check(&t, opencl, CLOSE);
}

static void binary_ops_broadcast_in_every_type(void **state)
{
    (void)state;
    static const op_id ops[] = {
        OP_ADD,   OP_SUB,  OP_MUL,           OP_MIN,     OP_MAX,
        OP_EQUAL, OP_LESS, OP_LESS_OR_EQUAL, OP_GREATER, OP_GREATER_OR_EQUAL};
    static const qrt_type types[] = {QRT_F32, QRT_I64, QRT_I32, QRT_U8, QRT_I8};
    trial t = trial_begin();
    value *flags = trial_input(&t, QRT_BOOL, "2,3,1");
    for (size_t type = 0; type < COUNT_OF(types); type++) {
        value *a = trial_input(&t, types[type], "2,1,4");
        value *b = trial_input(&t, types[type], "3,1");
        value *bound = trial_constant(&t, types[type], "");
        for (size_t i = 0; i < COUNT_OF(ops); i++)
            trial_output(&t, BUILD(&t.b, ops[i], a, b));
        trial_output(&t, BUILD(&t.b, OP_WHERE, flags, a, b));
        trial_output(&t, BUILD(&t.b, OP_CLIP, a, NULL, bound));
        trial_output(&t, BUILD(&t.b, OP_CLIP, a, bound, trial_constant(&t, types[type], "")));
    }
    value *x = trial_input(&t, QRT_F32, "3,4");
    trial_output(&t, BUILD(&t.b, OP_DIV, x, trial_input(&t, QRT_F32, "4")));
    trial_output(&t, BUILD(&t.b, OP_PRELU, x, trial_constant(&t, QRT_F32, "4")));
    for (int64_t truncates = 0; truncates < 2; truncates++)
        trial_output(&t, BUILD_WITH(&t.b, OP_MOD, ATTRS(ATTR_INT("fmod", truncates)), x,
                                    trial_input(&t, QRT_F32, "4")));
    trial_output(&t, BUILD(&t.b, OP_POW, x, INT64S(&t, 3)));
    trial_output(&t, BUILD(&t.b, OP_AND, flags, trial_input(&t, QRT_BOOL, "4")));
    trial_output(&t,
                 BUILD(&t.b, OP_OR, BUILD(&t.b, OP_NOT, flags), trial_input(&t, QRT_BOOL, "4")));
    trial_check(&t, opencl, CLOSE);
}

static void casts_truncate_saturate_and_wrap(void **state)
{
    (void)state;
    static const qrt_type types[] = {QRT_F32, QRT_I64, QRT_I32, QRT_U8, QRT_I8, QRT_BOOL};
    float reals[] = {0, 0.4F, -1.9F, 300, -3e10F, 1e30F, NAN};
    int64_t integers[] = {0, -1, 256, 200, ((int64_t)1 << 40) + 5};
    trial t = trial_begin();
    value *inputs[] = {trial_input_of(&t, (tensor){QRT_F32, 1, {COUNT_OF(reals)}, reals}),
                       trial_input_of(&t, (tensor){QRT_I64, 1, {COUNT_OF(integers)}, integers}),
                       trial_input(&t, QRT_BOOL, "5")};
    for (size_t from = 0; from < COUNT_OF(inputs); from++)
        for (size_t to = 0; to < COUNT_OF(types); to++)
            trial_output(&t,
                         BUILD_WITH(&t.b, OP_CAST, ATTRS(ATTR_INT("to", types[to])), inputs[from]));
    trial_check(&t, opencl, EXACT);
}

static void quantize_and_dequantize_follow_an_axis_or_the_whole_tensor(void **state)
{
    (void)state;
    trial t = trial_begin();
    value *x = trial_input(&t, QRT_F32, "2,3,5");
    value *scales = trial_constant_of(&t, (tensor){QRT_F32, 1, {3}, (float[]){0.5F, 0x1p-7F, 2}});
    value *zero_points = trial_constant(&t, QRT_I8, "3");
    value *scale = graph_scalar(t.b.graph, QRT_F32, 0x1p-8);
    value *by_axis = trial_output(&t, BUILD(&t.b, OP_QUANTIZE, x, scales, zero_points));
    value *whole = trial_output(&t, BUILD(&t.b, OP_QUANTIZE, x, scale));
    trial_output(&t, BUILD(&t.b, OP_DEQUANTIZE, by_axis, scales, zero_points));
    trial_output(&t, BUILD(&t.b, OP_DEQUANTIZE, whole, scale));
    trial_check(&t, opencl, EXACT);
}

static void moving_ops_put_each_element_in_its_place(void **state)
{
    (void)state;
    static const qrt_type types[] = {QRT_F32, QRT_I64, QRT_U8};
    trial t = trial_begin();
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        value *x = trial_input(&t, types[i], "3,1,7,5");
        trial_output(&t, build_transpose(&t.b, x, (int64_t[]){2, 3, 1, 0}));
        trial_output(&t, BUILD(&t.b, OP_TRANSPOSE, x));
        trial_output(&t, BUILD(&t.b, OP_EXPAND, x, INT64S(&t, 2, 1, 2, 1, 1)));
        trial_output(&t, BUILD(&t.b, OP_SLICE, x, INT64S(&t, 99, -6, 1), INT64S(&t, -99, 6, 3),
                               INT64S(&t, -1, 2, 0), INT64S(&t, -2, 3, INT64_MAX)));
        trial_output(&t, BUILD_WITH(&t.b, OP_CONCAT, ATTRS(ATTR_INT("axis", 2)),
                                    trial_constant(&t, types[i], "3,1,1,5"),
                                    trial_input(&t, types[i], "3,1,0,5"), x));
        const node *split = build_node(&t.b, OP_SPLIT, ATTRS(ATTR_INT("axis", -2)),
                                       VALUES(x, INT64S(&t, 1, 6)), NULL, 2);
        assert_ok(t.b.status);
        trial_output(&t, split->outputs[0]);
        trial_output(&t, split->outputs[1]);
    }
    trial_check(&t, opencl, EXACT);
}

static void pads_and_whole_repeats_are_copies(void **state)
{
    (void)state;
    trial t = trial_begin();
    value *x = trial_input(&t, QRT_F32, "2,1,3,2");
    value *scales = trial_constant_of(&t, (tensor){QRT_F32, 1, {4}, (float[]){1, 2, 3, 1}});
    trial_output(&t, BUILD(&t.b, OP_PAD, x, INT64S(&t, 0, 1, 2, 0, 0, 0, 1, 3),
                           trial_constant(&t, QRT_F32, "")));
    trial_output(&t, BUILD(&t.b, OP_PAD, trial_input(&t, QRT_I64, "3"), INT64S(&t, 1, 2)));
    trial_output(&t, BUILD(&t.b, OP_RESIZE, x, NULL, scales));
    trial_output(&t, BUILD_WITH(&t.b, OP_RESIZE,
                                ATTRS(ATTR_TEXT("coordinate_transformation_mode", "asymmetric"),
                                      ATTR_TEXT("nearest_mode", "floor")),
                                x, NULL, NULL, INT64S(&t, 2, 4, 6, 2)));
    trial_check(&t, opencl, EXACT);
}

static void what_has_no_kernel_is_declined_with_a_reason(void **state)
{
    (void)state;
    trial t = trial_begin();
    value *wide = trial_input(&t, QRT_F64, "3");
    trial_output(&t, BUILD(&t.b, OP_ADD, wide, wide));
    trial_output(&t, BUILD(&t.b, OP_DIV, trial_input(&t, QRT_I64, "3"), INT64S(&t, 2)));
    trial_output(&t, trial_int8_linear(&t, trial_input(&t, QRT_F32, "1,40000"),
                                       random_quant(QRT_I8, QRT_PER_ROW, 0, 0),
                                       trial_constant(&t, QRT_U8, "40000,1"),
                                       random_quant(QRT_U8, QRT_PER_TENSOR, 0, 1)));
    qrt_request *request = NULL;
    log_restart();
    assert_ok(trial_run_on(&t, test_arena, opencl, &request));
    assert_int_equal(log_count("only float32, int64"), 1);
    assert_int_equal(log_count("for float32 only"), 1);
    assert_int_equal(log_count("could overflow int32"), 1);
}

int main(void)
{
    opencl = require_opencl();
    const struct CMUnitTest tests[] = {
        TEST(attention_takes_any_length_and_head_size),
        TEST(attention_adds_both_biases_and_survives_a_fully_masked_sample),
        TEST(packed_keys_serve_packed_and_dense_queries),
        TEST(masked_keys_on_the_right_change_no_bit),
        TEST(qdq_applies_to_scores_and_weights),
        TEST(beams_find_their_sample_among_those_that_have_none),
        TEST(the_best_tokens_are_merged_across_segments),
        TEST(embedding_sums_float_and_quantized_tables),
        TEST(gathers_count_from_the_end_or_give_zero_rows),
        TEST(an_index_out_of_range_fails_that_request_alone),
        TEST(layer_norm_is_accurate_far_from_zero),
        TEST(softmax_and_reductions_take_any_axes),
        TEST(unary_ops_agree_on_special_values_too),
        TEST(binary_ops_broadcast_in_every_type),
        TEST(casts_truncate_saturate_and_wrap),
        TEST(quantize_and_dequantize_follow_an_axis_or_the_whole_tensor),
        TEST(moving_ops_put_each_element_in_its_place),
        TEST(pads_and_whole_repeats_are_copies),
        TEST(what_has_no_kernel_is_declined_with_a_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
