#include "tests/quant/small_graphs.h"

/* ---- Accuracy ---- */

static void a_plain_layer_is_close_to_the_ideal_error(void **state)
{
    (void)state;
    const graph *g = one_layer(random_floats((size_t)WIDTH * WIDTH));
    const graph *quantized = quantized_copy(g, feed_of(random_floats(ELEMENTS)));
    double error = rms_error(g, quantized, random_floats(ELEMENTS));
    assert_true(error > 0.8 * ideal_error() && error < 1.25 * ideal_error());
}

static void a_planted_outlier_channel_is_smoothed_and_mirrored(void **state)
{
    (void)state;
    const graph *g = one_layer(random_floats((size_t)WIDTH * WIDTH));
    feed f = feed_of(with_outliers());
    add_rule(&f, NULL, "approach", "static");
    const graph *quantized = quantized_copy(g, f);
    const float *pre_scale = quantized->first->input_quant[LINEAR_X]->pre_scale;
    assert_true(pre_scale[3] < 0 && fabsf(pre_scale[3]) < fabsf(pre_scale[4]) / 4);
    assert_true(rms_error(g, quantized, with_outliers()) < 12 * ideal_error());
}

static void rescaling_a_channel_against_its_weights_costs_nothing(void **state)
{
    (void)state;
    float *weight = random_floats((size_t)WIDTH * WIDTH);
    float *data = random_floats(ELEMENTS);
    for (size_t k = 0; k < WIDTH; k++) {
        float factor = powf(10, test_uniform(-2, 2));
        for (size_t n = 0; n < WIDTH; n++)
            weight[k * WIDTH + n] /= factor;
        for (size_t row = 0; row < ROWS; row++)
            data[row * WIDTH + k] *= factor;
    }
    const graph *g = one_layer(weight);
    assert_true(rms_error(g, quantized_copy(g, feed_of(data)), data) < 1.25 * ideal_error());
}

static double greatest_mean_error(const float *expected, const float *got)
{
    double greatest = 0;
    for (size_t n = 0; n < WIDTH; n++) {
        double sum = 0;
        for (size_t row = 0; row < ROWS; row++)
            sum += got[row * WIDTH + n] - expected[row * WIDTH + n];
        greatest = fmax(greatest, fabs(sum) / ROWS);
    }
    return greatest;
}

static void bias_correction_removes_the_mean_error(void **state)
{
    (void)state;
    float *data = random_floats(ELEMENTS);
    for (size_t i = 0; i < ELEMENTS; i++)
        data[i] += 5;
    const graph *g = one_layer(random_floats((size_t)WIDTH * WIDTH));
    graph *quantized = quantized_copy(g, feed_of(data));
    double corrected = greatest_mean_error(run(g, data), run(quantized, data));
    node_set_input(quantized->first, LINEAR_BIAS, NULL);
    assert_true(corrected < greatest_mean_error(run(g, data), run(quantized, data)) / 10);
}

static void a_channel_that_was_silent_in_calibration_has_room_to_fire(void **state)
{
    (void)state;
    float *data = random_floats(ELEMENTS);
    for (size_t row = 0; row < ROWS; row++)
        data[row * WIDTH] = 0;
    const graph *g = one_layer(random_floats((size_t)WIDTH * WIDTH));
    const graph *quantized = quantized_copy(g, feed_of(data));
    for (size_t row = 0; row < ROWS; row++)
        data[row * WIDTH] = test_uniform(-0.75F, 0.75F);
    assert_true(rms_error(g, quantized, data) < 2 * ideal_error());
}

static void one_sample_gives_a_usable_model(void **state)
{
    (void)state;
    const graph *g = one_layer(random_floats((size_t)WIDTH * WIDTH));
    feed f = feed_of(random_floats(ELEMENTS));
    f.samples = 1;
    assert_true(rms_error(g, quantized_copy(g, f), f.data) < 3 * ideal_error());
}

static void zero_inputs_and_zero_weights_give_exact_zeros(void **state)
{
    (void)state;
    float *zeros = ARENA_NEW(test_arena, float, ELEMENTS);
    float *numbers = random_floats(ELEMENTS);
    float *const cases[][2] = {{zeros, numbers}, {numbers, zeros}, {zeros, zeros}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const graph *g = one_layer(cases[i][0]);
        assert_true(rms_error(g, quantized_copy(g, feed_of(cases[i][1])), cases[i][1]) < 1e-15);
    }
}

/* ---- What the result does not depend on ---- */

static void batching_and_threads_change_nothing(void **state)
{
    (void)state;
    const graph *g = three_layers();
    feed f = feed_of(with_outliers());
    f.options.session.threads = 1;
    const graph *first = quantized_copy(g, f);
    f.options.session.threads = 3;
    f.batch = 7;
    assert_same_outputs(first, quantized_copy(g, f));
}

static void padded_rows_change_nothing(void **state)
{
    (void)state;
    const graph *g = three_layers();
    uint8_t mask[ROWS];
    for (size_t row = 0; row < ROWS; row++)
        mask[row] = test_random(3) != 0;
    feed f = feed_of(random_floats(ELEMENTS));
    f.mask = mask;
    const graph *clean = quantized_copy(g, f);
    for (size_t row = 0; row < ROWS; row++)
        if (!mask[row])
            f.data[row * WIDTH] = row % 2 ? NAN : 1e6F;
    assert_same_outputs(clean, quantized_copy(g, f));
}

/* ---- Annotations ---- */

static void layers_that_share_an_input_share_its_annotation(void **state)
{
    (void)state;
    const graph *g = three_layers();
    feed f = feed_of(random_floats(ELEMENTS));
    const graph *quantized = quantized_copy(g, f);
    const node *query = quantized->first;
    const node *key = query->next;
    assert_int_equal(query->input_quant[LINEAR_X]->type, QRT_U8);
    assert_ptr_equal(query->input_quant[LINEAR_X], key->input_quant[LINEAR_X]);
    assert_ptr_not_equal(query->input_quant[LINEAR_X], quantized->last->input_quant[LINEAR_X]);
    assert_int_equal(key->inputs[LINEAR_WEIGHT]->type, QRT_I8);
    assert_int_equal(key->input_quant[LINEAR_WEIGHT]->granularity, QRT_PER_CHANNEL);
    assert_true(rms_error(g, quantized, f.data) < 15 * ideal_error());

    add_rule(&f, NULL, "weights", "per-tensor");
    quantized = quantized_copy(g, f);
    assert_int_equal(quantized->first->input_quant[LINEAR_WEIGHT]->granularity, QRT_PER_TENSOR);
    assert_true(rms_error(g, quantized, f.data) < 15 * ideal_error());
}

static void a_shared_weight_is_stored_once_for_each_way_round(void **state)
{
    (void)state;
    graph *g = empty_graph();
    float *numbers = random_floats((size_t)WIDTH * WIDTH);
    for (size_t i = 0; i < (size_t)WIDTH * WIDTH; i++)
        numbers[i] *= sqrtf(3.0F / WIDTH);
    value *weight = square(g, numbers);
    value *x = g->inputs.items[0];
    for (int layer = 0; layer < 3; layer++)
        x = add_linear(g, "layer", x, weight, layer == 2)->outputs[0];
    graph_add_output(g, "y", x);
    feed f = feed_of(random_floats(ELEMENTS));
    const graph *quantized = quantized_copy(g, f);
    const value *stored = quantized->first->inputs[LINEAR_WEIGHT];
    assert_ptr_equal(stored, quantized->first->next->inputs[LINEAR_WEIGHT]);
    assert_ptr_not_equal(stored, quantized->last->inputs[LINEAR_WEIGHT]);
    assert_true(rms_error(g, quantized, f.data) < 2 * ideal_error());
}

static void embedding_tables_become_int8_without_calibration(void **state)
{
    (void)state;
    graph *g = graph_create(test_arena, "model.onnx");
    value *ids = graph_add_input(g, "ids", QRT_I32, 1, (const dim *[]){dim_constant(g->dims, 2)});
    value *table = random_square(g);
    builder b = {.graph = g, .name = "lookup", .error = &test_error};
    graph_add_output(g, "y", BUILD(&b, OP_EMBEDDING, table, ids, table, ids));
    assert_ok(b.status);
    const graph *quantized = quantized_copy(g, (feed){0});
    assert_int_equal(quantized->first->inputs[0]->type, QRT_I8);
    assert_ptr_equal(quantized->first->inputs[0], quantized->first->inputs[2]);
    const named_tensor input = {"ids", {QRT_I32, 1, {2}, (int32_t[]){WIDTH - 1, 4}}};
    const float *expected = output_of(g, input);
    const float *got = output_of(quantized, input);
    for (size_t i = 0; i < 2 * (size_t)WIDTH; i++)
        assert_float_equal(got[i], expected[i], 1.0 / 127);
}

/* ---- Options and failures ---- */

static void ignored_layers_stay_float_and_can_be_quantized_later(void **state)
{
    (void)state;
    graph *g = three_layers();
    feed f = feed_of(random_floats(ELEMENTS));
    add_rule(&f, "k*", "approach", "float");
    add_rule(&f, "head[0]", "approach", "float");
    assert_ok(quantize_with(g, &f));
    assert_int_equal(f.report.samples, SAMPLES);
    assert_int_equal(f.report.quantized.count, 1);
    assert_int_equal(f.report.kept_float.count, 2);
    assert_string_equal(f.report.kept_float.items[0].node, "key");
    assert_int_equal(g->last->inputs[LINEAR_WEIGHT]->type, QRT_F32);
    assert_null(g->last->input_quant[LINEAR_X]);

    const void *first_weight = g->first->inputs[LINEAR_WEIGHT]->data;
    f.options.rules.count = 0;
    assert_ok(quantize_with(g, &f));
    assert_int_equal(f.report.quantized.count, 2);
    assert_ptr_equal(g->first->inputs[LINEAR_WEIGHT]->data, first_weight);
    assert_fails(quantize_with(g, &f), QRT_INVALID, "it is quantized already");
}

static void patterns_that_match_nothing_or_everything_are_errors(void **state)
{
    (void)state;
    feed f = feed_of(random_floats(ELEMENTS));
    add_rule(&f, "sum", "approach", "float");
    assert_fails(quantize_with(three_layers(), &f), QRT_INVALID, "\"sum\" matches no");
    f.options.rules.count = 0;
    add_rule(&f, "linear", "approach", "float");
    assert_fails(quantize_with(three_layers(), &f), QRT_INVALID, "every float layer is ignored");
}

static void having_no_layers_or_no_data_is_an_error(void **state)
{
    (void)state;
    feed f = feed_of(random_floats(ELEMENTS));
    assert_fails(quantize_with(empty_graph(), &f), QRT_INVALID, "no linear layer");
    f.mask = ARENA_NEW(test_arena, uint8_t, ROWS);
    assert_fails(quantize_with(three_layers(), &f), QRT_INVALID, "all padding");
    f.samples = 0;
    assert_fails(quantize_with(three_layers(), &f), QRT_INVALID, "no calibration samples");
}

static void numbers_that_are_not_finite_name_their_layer(void **state)
{
    (void)state;
    feed f = feed_of(random_floats(ELEMENTS));
    float *weight = random_floats((size_t)WIDTH * WIDTH);
    weight[WIDTH + 1] = NAN;
    assert_fails(quantize_with(one_layer(weight), &f), QRT_INVALID,
                 "layer \"layer\": the weights \"weight\" hold NaN");
    weight[WIDTH + 1] = 1.7e38F;
    assert_fails(quantize_with(one_layer(weight), &f), QRT_INVALID, "a number beyond 1e+12");
    f.data[ELEMENTS - 1] = INFINITY;
    assert_fails(quantize_with(three_layers(), &f), QRT_INVALID, "\"query\": its input holds NaN");
}

static void a_layer_whose_sums_could_overflow_stays_float(void **state)
{
    (void)state;
    enum { TOO_DEEP = INT32_MAX / (255 * 127) + 1 };
    graph *g = empty_graph();
    value *widen = random_constant(g, 2, (int64_t[]){WIDTH, TOO_DEEP});
    value *narrow = random_constant(g, 2, (int64_t[]){TOO_DEEP, 1});
    value *wide = add_linear(g, "widen", g->inputs.items[0], widen, false)->outputs[0];
    graph_add_output(g, "y", add_linear(g, "narrow", wide, narrow, false)->outputs[0]);
    feed f = feed_of(random_floats(ELEMENTS));
    f.samples = 1;
    assert_ok(quantize_with(g, &f));
    assert_int_equal(f.report.kept_float.count, 1);
    assert_string_equal(f.report.kept_float.items[0].node, "narrow");
}

static void progress_can_cancel_either_stage(void **state)
{
    (void)state;
    feed f = feed_of(random_floats(ELEMENTS));
    f.batch = SAMPLES;
    for (size_t call = 1; call <= 2; call++) {
        graph *g = three_layers();
        f.cancel_at = call;
        assert_fails(quantize_with(g, &f), QRT_CANCELLED, "cancelled");
        assert_null(g->last->input_quant[LINEAR_X]);
        assert_ok(graph_infer(g, &test_error));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_plain_layer_is_close_to_the_ideal_error),
        TEST(a_planted_outlier_channel_is_smoothed_and_mirrored),
        TEST(rescaling_a_channel_against_its_weights_costs_nothing),
        TEST(bias_correction_removes_the_mean_error),
        TEST(a_channel_that_was_silent_in_calibration_has_room_to_fire),
        TEST(one_sample_gives_a_usable_model),
        TEST(zero_inputs_and_zero_weights_give_exact_zeros),
        TEST(batching_and_threads_change_nothing),
        TEST(padded_rows_change_nothing),
        TEST(layers_that_share_an_input_share_its_annotation),
        TEST(a_shared_weight_is_stored_once_for_each_way_round),
        TEST(embedding_tables_become_int8_without_calibration),
        TEST(ignored_layers_stay_float_and_can_be_quantized_later),
        TEST(patterns_that_match_nothing_or_everything_are_errors),
        TEST(having_no_layers_or_no_data_is_an_error),
        TEST(numbers_that_are_not_finite_name_their_layer),
        TEST(a_layer_whose_sums_could_overflow_stays_float),
        TEST(progress_can_cancel_either_stage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
