/* The approaches, the rules that choose them, and applying settings many times. */
#include "quant/thresholds.h"
#include "tests/quant/small_graphs.h"

/* `settings` are keys and values by turns, for every layer. */
#define WITH(f, ...) with_settings(f, (const char *const[]){__VA_ARGS__, NULL})
static feed with_settings(feed f, const char *const *settings)
{
    for (; *settings; settings += 2)
        add_rule(&f, NULL, settings[0], settings[1]);
    return f;
}

static graph *random_layer(void)
{
    return one_layer(random_floats((size_t)WIDTH * WIDTH));
}

/* ---- Rules ---- */

static void patterns_win_over_general_rules_and_later_over_earlier(void **state)
{
    (void)state;
    const graph *g = three_layers();
    feed f = feed_of(NULL);
    add_rule(&f, "linear", "approach", "weights");
    add_rule(&f, "k*", "Approach", "DYNAMIC");
    add_rule(&f, NULL, "approach", "static");
    add_rule(&f, "key", "weight_range", "asymmetric");
    const layer_rule exact = {"q*", "approach", "float", .exact = true};
    assert_ok(rules_add(test_arena, &f.options.rules, exact, &test_error));
    const rule_list *rules = &f.options.rules;
    assert_int_equal(settings_of(rules, NULL).approach, APPROACH_STATIC);
    assert_int_equal(settings_of(rules, g->first).approach, APPROACH_WEIGHTS);
    assert_int_equal(settings_of(rules, g->first->next).approach, APPROACH_DYNAMIC);
    assert_true(settings_of(rules, g->first->next).asymmetric_weights);
    assert_false(settings_of(rules, g->first).asymmetric_weights);
}

static void bad_settings_say_what_would_do(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"calibrater", "kl", "\"calibrator\"?"},   {"approach", "fast", "dynamic"},
        {"smoothing", "1.5", "from 0 to 1"},       {"smoothing", "nan", "from 0 to 1"},
        {"percentile", "0.999", "from 50 to 100"}, {"percentile", "99,9", "from 50 to 100"}};
    rule_list rules = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const layer_rule rule = {.key = cases[i][0], .value = cases[i][1]};
        assert_fails(rules_add(test_arena, &rules, rule, &test_error), QRT_INVALID, cases[i][2]);
    }
    assert_int_equal(rules.count, 0);
}

static void a_rule_is_described_by_its_option(void **state)
{
    (void)state;
    rule_list rules = {0};
    const layer_rule rule = {.key = "conv-sums", .value = "int8"};
    assert_ok(rules_add(test_arena, &rules, rule, &test_error));
    assert_true(settings_of(&rules, NULL).int8_sums);
    const qrt_error described = rule_description(rule_needing_data(&rules));
    assert_string_equal(described.message, OPTION("conv_sums") " int8");
}

static void a_patterns_auto_undoes_a_smoothing_strength(void **state)
{
    (void)state;
    const graph *g = three_layers();
    feed f = feed_of(NULL);
    add_rule(&f, "key", "smoothing", "AUTO");
    add_rule(&f, NULL, "smoothing", "0.25");
    assert_true(settings_of(&f.options.rules, g->first).strength == 0.25);
    const layer_settings of_key = settings_of(&f.options.rules, g->first->next);
    assert_true(of_key.smoothing == SMOOTHING_AUTO && of_key.strength == 0);
}

static void settings_that_need_data_say_so(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"approach", "static"}, {"calibrator", "kl"}, {"smoothing", "0.5"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        feed f = WITH(feed_of(NULL), cases[i][0], cases[i][1]);
        assert_fails(quantize_with(random_layer(), &f), QRT_INVALID, "needs calibration data");
    }
}

/* ---- Approaches ---- */

static void assert_form(const node *layer, const layer_settings *asked)
{
    const qrt_quant *x = layer->input_quant[LINEAR_X], *weight = layer->input_quant[LINEAR_WEIGHT];
    assert_int_equal(weight->granularity == QRT_PER_TENSOR, asked->per_tensor_weights);
    assert_int_equal(weight->zero_points != NULL, asked->asymmetric_weights);
    assert_int_equal(x == NULL, asked->approach == APPROACH_WEIGHTS);
    if (x && asked->approach != APPROACH_AUTO)
        assert_int_equal(x->granularity == QRT_PER_ROW, asked->approach == APPROACH_DYNAMIC);
    if (x)
        assert_int_equal(x->type == QRT_I8, asked->symmetric_activations);
    if (x && asked->smoothing == SMOOTHING_OFF)
        assert_null(x->pre_scale);
    if (!asked->bias_correction)
        assert_null(layer->inputs[LINEAR_BIAS]);
}

#define ANY(...)                                                                                   \
    (const char *const[]){__VA_ARGS__}[test_random(COUNT_OF(((const char *const[]){__VA_ARGS__})))]

/* Each has a channel of zeros, a row and a column of zero weights, and an offset. */
static void any_mix_of_settings_has_its_form_and_a_small_error(void **state)
{
    (void)state;
    float *weight = random_floats((size_t)WIDTH * WIDTH), *data = random_floats(ELEMENTS);
    for (size_t i = 0; i < WIDTH; i++)
        weight[(size_t)2 * WIDTH + i] = weight[i * WIDTH + 5] = 0;
    for (size_t i = 0; i < ELEMENTS; i++)
        data[i] = i % WIDTH == 7 ? 0 : data[i] + 0.25F;
    const graph *g = one_layer(weight);
    for (int trial = 0; trial < 80; trial++) {
        const feed f =
            WITH(feed_of(data), "approach", ANY("auto", "static", "dynamic", "weights"),
                 "calibrator", rule_table[RULE_CALIBRATOR].choices[test_random(CALIBRATOR_MSE + 1)],
                 "activations", ANY("symmetric", "asymmetric"), "weights",
                 ANY("per-channel", "per-tensor"), "weight-range", ANY("symmetric", "asymmetric"),
                 "smoothing", ANY("auto", "off", "0.5"), "bias-correction", ANY("on", "off"));
        const layer_settings asked = settings_of(&f.options.rules, NULL);
        const graph *quantized = quantized_copy(g, f);
        assert_form(quantized->first, &asked);
        assert_true(rms_error(g, quantized, data) < 2 * ideal_error());
    }
}

static void zeros_give_zeros_by_every_approach_and_calibrator(void **state)
{
    (void)state;
    float *zeros = ARENA_NEW(test_arena, float, ELEMENTS);
    const graph *graphs[] = {random_layer(), one_layer(zeros)};
    for (size_t i = 0; i < COUNT_OF(graphs); i++)
        for (approach a = APPROACH_AUTO; a < APPROACH_FLOAT; a++)
            for (calibrator c = CALIBRATOR_AUTO; c <= CALIBRATOR_MSE; c++) {
                const feed f = WITH(feed_of(zeros), "approach", approach_names[a], "calibrator",
                                    rule_table[RULE_CALIBRATOR].choices[c], "smoothing",
                                    c % 2 ? "0.5" : "auto");
                assert_true(rms_error(graphs[i], quantized_copy(graphs[i], f), zeros) < 1e-15);
            }
}

static void without_data_rows_get_scales_and_one_sided_inputs_all_the_steps(void **state)
{
    (void)state;
    graph *g = empty_graph();
    node *first = add_linear(g, "first", g->inputs.items[0], random_square(g), false);
    node_set_attribute(g, first, ATTR_TEXT("activation", "relu"));
    const node *second = add_linear(g, "second", first->outputs[0], random_square(g), false);
    graph_add_output(g, "y", second->outputs[0]);
    const graph *quantized = quantized_copy(g, feed_of(NULL));
    assert_int_equal(quantized->first->input_quant[LINEAR_X]->type, QRT_I8);
    assert_int_equal(quantized->last->input_quant[LINEAR_X]->granularity, QRT_PER_ROW);
    assert_int_equal(quantized->last->input_quant[LINEAR_X]->zero_points[0], 1);
    float *data = random_floats(ELEMENTS);
    const graph *symmetric = quantized_copy(g, WITH(feed_of(NULL), "activations", "symmetric"));
    assert_true(rms_error(g, quantized, data) < 0.95 * rms_error(g, symmetric, data));
}

static void smoothing_of_a_set_strength_matches_a_hand_calculation(void **state)
{
    (void)state;
    float *weight = random_floats((size_t)WIDTH * WIDTH);
    weight[(size_t)3 * WIDTH] = -4;
    const feed f = WITH(feed_of(with_outliers()), "approach", "static", "smoothing", "0.5");
    const node *layer = quantized_copy(one_layer(weight), f)->first;
    assert_float_equal(layer->input_quant[LINEAR_X]->pre_scale[3], sqrt(4.0 / 100), 1e-6);
    interval range;
    assert_true(input_threshold(layer, &range));
    assert_float_equal(range.low, -20, 0.05);
}

/* ---- auto ---- */

static void auto_takes_run_time_scales_only_where_rows_differ(void **state)
{
    (void)state;
    const graph *g = random_layer();
    feed f = WITH(feed_of(random_floats(ELEMENTS)), "rounding", "nearest");
    graph *even = graph_clone(test_arena, g);
    assert_ok(quantize_with(even, &f));
    assert_int_equal(f.report.quantized.items[0].approach, APPROACH_STATIC);
    /* An output's power is WIDTH / 9, and the error of the weights counts twice. */
    const double expected = 1.5 * pow(ideal_error(), 2) / (WIDTH / 9.0);
    assert_float_equal(f.report.quantized.items[0].error, expected, 0.3 * expected);

    for (size_t i = 0; i < (size_t)SEQUENCE * WIDTH; i++)
        f.data[i] *= 50;
    graph *uneven = graph_clone(test_arena, g);
    assert_ok(quantize_with(uneven, &f));
    assert_int_equal(f.report.quantized.items[0].approach, APPROACH_DYNAMIC);
    const graph *fixed = quantized_copy(g, WITH(f, "approach", "static"));
    float *quiet = random_floats(ELEMENTS);
    assert_true(rms_error(g, uneven, quiet) < rms_error(g, fixed, quiet) / 4);
}

static approach approach_after_a_product(float loudness)
{
    graph *g = empty_graph();
    const node *first = add_linear(g, "first", g->inputs.items[0], random_square(g), false);
    const node *second = add_linear(g, "second", first->outputs[0], random_square(g), false);
    graph_add_output(g, "y", second->outputs[0]);
    feed f = feed_of(random_floats(ELEMENTS));
    for (size_t i = 0; i < (size_t)SEQUENCE * WIDTH; i++)
        f.data[i] *= loudness;
    assert_ok(quantize_with(g, &f));
    assert_int_equal(f.report.quantized.items[0].approach, APPROACH_DYNAMIC);
    return f.report.quantized.items[1].approach;
}

/* Layers this small leave no budget at all. */
static void auto_exceeds_its_budget_of_time_only_to_save_a_layer(void **state)
{
    (void)state;
    assert_int_equal(approach_after_a_product(3), APPROACH_STATIC);
    assert_int_equal(approach_after_a_product(100), APPROACH_DYNAMIC);
}

/* ---- A head that is tied to a table ---- */

static void a_tied_table_is_one_constant(void **state)
{
    (void)state;
    graph *g = empty_graph();
    builder b = {.graph = g, .name = "lookup", .error = &test_error};
    value *table = random_square(g);
    const node *head = add_linear(g, "head", g->inputs.items[0], table, true);
    graph_add_output(g, "y", head->outputs[0]);
    value *ids = graph_int64s(g, (int64_t[]){3, 1}, 2);
    graph_add_output(g, "rows", BUILD(&b, OP_EMBEDDING, table, ids));
    assert_ok(b.status);
    float *data = random_floats(ELEMENTS);
    const feed feeds[] = {feed_of(NULL), feed_of(data), WITH(feed_of(NULL), "approach", "weights")};
    for (size_t i = 0; i < COUNT_OF(feeds); i++) {
        const graph *quantized = quantized_copy(g, feeds[i]);
        assert_int_equal(quantized->last->inputs[0]->type, QRT_I8);
        assert_ptr_equal(quantized->first->inputs[LINEAR_WEIGHT], quantized->last->inputs[0]);
        assert_true(rms_error(g, quantized, data) < 1.25 * ideal_error());
    }
}

/* ---- Applying many times ---- */

static graph *apply(quantizer *q, const char *pattern, const char *key, const char *value)
{
    feed more = {0};
    if (key)
        add_rule(&more, pattern, key, value);
    graph *g = NULL;
    assert_ok(quantizer_apply(q, test_arena, &more.options.rules, (watcher){0}, &g, &more.report,
                              &test_error));
    return g;
}

static void trials_reuse_what_they_do_not_change(void **state)
{
    (void)state;
    const graph *g = three_layers();
    feed f = feed_of(with_outliers());
    quantizer *q = NULL;
    assert_ok(quantizer_create(test_arena, g, &f.options, &q, &test_error));
    assert_ok(quantizer_calibrate(q, &(quantize_callbacks){&f, next_batch}, &test_error));
    const graph *changed = apply(q, "head*", "calibrator", "absmax");
    const graph *plain = apply(q, NULL, NULL, NULL);
    assert_ptr_equal(plain->first->input_quant[LINEAR_WEIGHT],
                     changed->first->input_quant[LINEAR_WEIGHT]);
    assert_ptr_not_equal(plain->last->input_quant[LINEAR_WEIGHT],
                         changed->last->input_quant[LINEAR_WEIGHT]);
    assert_same_outputs(plain, quantized_copy(g, feed_of(f.data)));
    assert_same_outputs(g, apply(q, NULL, "approach", "float"));

    const graph *split = apply(q, "query", "approach", "weights");
    assert_null(split->first->input_quant[LINEAR_X]);
    assert_non_null(split->first->next->input_quant[LINEAR_X]);
    assert_null(g->first->input_quant[LINEAR_WEIGHT]);

    feed more = {0};
    add_rule(&more, "tail", "approach", "float");
    graph *none = NULL;
    assert_fails(quantizer_apply(q, test_arena, &more.options.rules, (watcher){0}, &none,
                                 &more.report, &test_error),
                 QRT_INVALID, "\"tail\" matches no");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(patterns_win_over_general_rules_and_later_over_earlier),
        TEST(bad_settings_say_what_would_do),
        TEST(a_rule_is_described_by_its_option),
        TEST(a_patterns_auto_undoes_a_smoothing_strength),
        TEST(settings_that_need_data_say_so),
        TEST(any_mix_of_settings_has_its_form_and_a_small_error),
        TEST(zeros_give_zeros_by_every_approach_and_calibrator),
        TEST(without_data_rows_get_scales_and_one_sided_inputs_all_the_steps),
        TEST(smoothing_of_a_set_strength_matches_a_hand_calculation),
        TEST(auto_takes_run_time_scales_only_where_rows_differ),
        TEST(auto_exceeds_its_budget_of_time_only_to_save_a_layer),
        TEST(a_tied_table_is_one_constant),
        TEST(trials_reuse_what_they_do_not_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
