#include "quant/compare.h"
#include "tests/quant/chain.h"

static graph *quantized(const graph *g, quantize_options options, chain_samples *s)
{
    graph *result;
    quantize_report report;
    assert_ok(quantizer_apply(calibrated(g, &options, s), test_arena, NULL, (watcher){0}, &result,
                              &report, &test_error));
    return result;
}

static qrt_status compare(const graph *a, const graph *b, chain_samples *s,
                          layer_comparison *result)
{
    const compare_options options = {{.device = "CPU", .threads = 1}, .histograms = true};
    const quantize_callbacks callbacks = from_the_start(s);
    return compare_layers(test_arena, a, b, &options, &callbacks, result, &test_error);
}

static layer_comparison compared(const graph *a, const graph *b, chain_samples *s)
{
    layer_comparison result;
    assert_ok(compare(a, b, s, &result));
    return result;
}

static node *layer_at(const graph *g, int index)
{
    node *n = g->first;
    while (index-- > 0)
        n = n->next;
    return n;
}

/* Weights and bias; a ReLU passes the factor on to the output. */
static graph *with_layer_scaled(const graph *g, int index, float factor)
{
    graph *copy = graph_clone(test_arena, g);
    node *layer = layer_at(copy, index);
    for (int slot = LINEAR_WEIGHT; slot <= LINEAR_BIAS; slot++) {
        tensor t = value_layout(layer->inputs[slot]);
        float *numbers = t.data = arena_copy(test_arena, t.data, tensor_bytes(&t));
        for (int64_t i = 0; i < tensor_count(&t); i++)
            numbers[i] *= factor;
        node_set_input(layer, slot, graph_constant(copy, "scaled", &t));
    }
    return copy;
}

static void a_layer_has_its_own_error_and_inherits_none(void **state)
{
    (void)state;
    const graph *g = chain_with_outlier(NO_OUTLIER);
    chain_samples s = random_samples();
    const layer_comparison c = compared(g, with_layer_scaled(g, 2, 1.1F), &s);
    assert_int_equal(c.layers.count, CHAIN_LAYERS);
    for (int i = 0; i < CHAIN_LAYERS; i++) /* an error of a tenth is 20 dB */
        assert_float_equal(layer_sqnr_db(&c.layers.items[i]), i == 2 ? 20 : GREATEST_SQNR_DB, 1e-3);
}

static void a_residual_is_no_part_of_a_layers_output(void **state)
{
    (void)state;
    const graph *g = chain_with_outlier(NO_OUTLIER);
    node_set_input(layer_at(g, 2), LINEAR_RESIDUAL, g->inputs.items[0]);
    chain_samples s = random_samples();
    const layer_comparison c = compared(g, with_layer_scaled(g, 2, 1.1F), &s);
    assert_float_equal(layer_sqnr_db(&c.layers.items[2]), 20, 1e-3);
}

static void a_planted_outlier_ranks_first_wherever_it_is(void **state)
{
    (void)state;
    for (int planted = 1; planted < CHAIN_LAYERS; planted++) {
        const graph *g = chain_with_outlier(planted);
        chain_samples s = random_samples();
        const layer_comparison c =
            compared(g, quantized(g, OPTIONS_WITH("calibrator", "minmax"), &s), &s);
        const layer_error **ranked = layers_worst_first(test_arena, &c);
        assert_string_equal(ranked[0]->node, layer_at(g, planted)->name);
        assert_true(layer_sqnr_db(ranked[0]) < 15 && layer_sqnr_db(ranked[1]) > 30);
    }
}

/* One weight of 10,000 makes its channel hold nearly all of the output's power, and the least error
 * for its size, while one scale for the whole weight rounds every other channel to nothing. */
static void a_huge_channel_does_not_hide_the_harm_to_the_others(void **state)
{
    (void)state;
    const graph *g = chain_with_outlier(NO_OUTLIER);
    *(float *)layer_at(g, CHAIN_LAYERS - 1)->inputs[LINEAR_WEIGHT]->data = 1e4F;
    chain_samples s = random_samples();
    const layer_comparison c = compared(
        g, quantized(g, OPTIONS_WITH("approach", "weights", "weights", "per-tensor"), &s), &s);
    assert_true(layer_sqnr_db(&c.layers.items[CHAIN_LAYERS - 1]) < 10);
}

static void padding_counts_for_nothing_and_clipping_is_counted(void **state)
{
    (void)state;
    const graph *g = chain_with_outlier(NO_OUTLIER);
    chain_samples s = random_samples();
    const graph *int8 = quantized(g, OPTIONS_WITH("calibrator", "minmax"), &s);
    uint8_t mask[CHAIN_SAMPLES * CHAIN_LENGTH];
    for (size_t i = 0; i < sizeof mask; i++)
        mask[i] = i % CHAIN_LENGTH < CHAIN_LENGTH / 2;
    s.mask = mask;
    float *x = s.input.tensor.data;
    x[0] = 1.5F;
    x[1] = -1.5F;
    const layer_comparison clean = compared(g, int8, &s);
    for (size_t i = 0; i < sizeof mask * CHAIN_WIDTH; i++)
        x[i] = mask[i / CHAIN_WIDTH] ? x[i] : 1e6F;
    const layer_comparison padded = compared(g, int8, &s);
    for (int i = 0; i < CHAIN_LAYERS; i++)
        assert_true(clean.layers.items[i].noise == padded.layers.items[i].noise);

    const layer_error *first = &padded.layers.items[0];
    assert_int_equal(first->histogram->total, sizeof mask / 2 * CHAIN_WIDTH);
    assert_true(first->has_range && first->histogram->greatest == 1.5F);
    assert_float_equal(first->range.high, 1, 0.01);
    assert_float_equal(first->clipped * (double)first->histogram->total, 2, 1e-3);
}

static void renamed_layers_pair_in_order_and_missing_ones_are_counted(void **state)
{
    (void)state;
    const graph *g = chain_with_outlier(NO_OUTLIER);
    chain_samples s = random_samples();
    graph *other = with_layer_scaled(g, 3, 1.1F);
    layer_at(other, 3)->name = "renamed";
    layer_comparison c = compared(g, other, &s);
    assert_string_equal(layers_worst_first(test_arena, &c)[0]->node, "renamed");
    assert_int_equal(c.unpaired, 0);

    graph_replace(other, other->last->outputs[0], other->last->inputs[LINEAR_X]);
    graph_sweep(other);
    c = compared(g, other, &s);
    assert_int_equal(c.unpaired, 2);
    assert_int_equal(c.layers.count, CHAIN_LAYERS - 2);
}

static void what_is_not_finite_ranks_first_or_is_named(void **state)
{
    (void)state;
    const graph *g = chain_with_outlier(NO_OUTLIER);
    const graph *broken = with_layer_scaled(g, 4, 3e38F);
    chain_samples s = random_samples();
    layer_comparison c = compared(g, broken, &s);
    assert_float_equal(layer_sqnr_db(&c.layers.items[4]), -GREATEST_SQNR_DB, 1e-3);
    assert_fails(compare(broken, g, &s, &c), QRT_INVALID, "\"layer4\": its output holds NaN");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_layer_has_its_own_error_and_inherits_none),
        TEST(a_residual_is_no_part_of_a_layers_output),
        TEST(a_planted_outlier_ranks_first_wherever_it_is),
        TEST(a_huge_channel_does_not_hide_the_harm_to_the_others),
        TEST(padding_counts_for_nothing_and_clipping_is_counted),
        TEST(renamed_layers_pair_in_order_and_missing_ones_are_counted),
        TEST(what_is_not_finite_ranks_first_or_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
