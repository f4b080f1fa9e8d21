/* qrt's own ops, and the edges of ONNX's, against calculations by hand. */
#include "core/ops/kernel.h"
#include "tests/support/by_hand.h"
#include "tests/support/test.h"

#define REALS(text) hand_constant(&b, QRT_F32, text)
#define INTS(text) hand_constant(&b, QRT_I64, text)
#define ROWS(text) hand_constant(&b, QRT_I32, text)
#define QUANT(...) (&(qrt_quant){.size = sizeof(qrt_quant), __VA_ARGS__})

static qrt_status run(builder *b, int64_t spare_extent, tensor **values)
{
    assert_ok(b->status);
    return hand_run(b->graph, NULL, spare_extent, values);
}

static value *quantized_linear(builder *b, value *x, const qrt_quant *x_quant, value *weight,
                               const qrt_quant *weight_quant)
{
    const qrt_quant *quants[LINEAR_INPUTS] = {x_quant, weight_quant};
    node *n = build_node(b, OP_LINEAR, NULL, VALUES(x, weight, NULL, NULL), quants, 1);
    return n ? n->outputs[0] : NULL;
}

static void linear_adds_the_residual_after_the_activation(void **state)
{
    (void)state;
    builder b = new_builder();
    value *x = REALS("[1,2] 1 2"), *bias = REALS("[3] 1 -20 0"),
          *residual = REALS("[1,3] 1 -1 0.5");
    value *plain = BUILD_WITH(&b, OP_LINEAR, ATTRS(ATTR_TEXT("activation", "relu")), x,
                              REALS("[2,3] 1 2 3 4 5 6"), bias, residual);
    assert_result(&b, plain, "[1,3] 11 -1 15.5");
    value *transposed = BUILD_WITH(&b, OP_LINEAR, ATTRS(ATTR_INT("transposed", 1)), x,
                                   REALS("[3,2] 1 4 2 5 3 6"), NULL, NULL);
    assert_result(&b, transposed, "[1,3] 9 12 15");
}

static void linear_has_each_activation(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"gelu", "[1] -0.1586553"},
                                           {"gelu_tanh", "[1] -0.1588080"},
                                           {"tanh", "[1] -0.7615942"},
                                           {"silu", "[1] -0.2689414"}};
    builder b = new_builder();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        value *y = BUILD_WITH(&b, OP_LINEAR, ATTRS(ATTR_TEXT("activation", cases[i][0])),
                              REALS("[1] -1"), REALS("[1,1] 1"), NULL, NULL);
        assert_result(&b, y, cases[i][1]);
    }
}

static void int8_linear_pre_scales_rounds_to_even_and_saturates(void **state)
{
    (void)state;
    builder b = new_builder();
    value *weight = hand_constant(&b, QRT_U8, "[3,2] 11 20 12 21 13 19");
    const qrt_quant *weight_quant =
        QUANT(.type = QRT_U8, .granularity = QRT_PER_CHANNEL, .axis = 1,
              .scales = (float[]){1, 0.25F}, .zero_points = (int32_t[]){10, 20});
    const qrt_quant *x_quant =
        QUANT(.type = QRT_U8, .scales = (float[]){0.5F}, .zero_points = (int32_t[]){250},
              .pre_scale = (float[]){1, -2, 1});
    /* In steps, x is 2.5, -3.5 and 20, which become 2, -4 and 5. */
    value *x = REALS("[3] 1.25 0.875 10");
    assert_result(&b, quantized_linear(&b, x, x_quant, weight, weight_quant), "[2] 4.5 -1.125");
    assert_result(&b, quantized_linear(&b, x, NULL, weight, weight_quant), "[2] 33 -2.28125");
}

static void each_row_gets_its_own_scale(void **state)
{
    (void)state;
    builder b = new_builder();
    value *y = quantized_linear(
        &b, REALS("[3,2] 127 0.6 -3 -254 0 0"), QUANT(.type = QRT_I8, .granularity = QRT_PER_ROW),
        hand_constant(&b, QRT_I8, "[2,1] 1 -1"), QUANT(.type = QRT_I8, .scales = (float[]){1}));
    assert_result(&b, y, "[3,1] 126 250 0");
}

static void integer_sums_are_exact_beyond_the_precision_of_floats(void **state)
{
    (void)state;
    enum { DEPTH = 4001 };
    static float x[DEPTH];
    static int8_t weights[DEPTH];
    for (int k = 0; k < DEPTH; k++) {
        x[k] = 255;
        weights[k] = k <= DEPTH / 2 ? 127 : -127;
    }
    builder b = new_builder();
    value *y = quantized_linear(
        &b, graph_constant(b.graph, "x", &(tensor){QRT_F32, 1, {DEPTH}, x}),
        QUANT(.type = QRT_U8, .scales = (float[]){1}),
        graph_constant(b.graph, "weight", &(tensor){QRT_I8, 2, {DEPTH, 1}, weights}),
        QUANT(.type = QRT_I8, .scales = (float[]){1}));
    assert_result(&b, y, "[1] 32385");
}

static void products_agree_with_plain_sums_across_tiles(void **state)
{
    (void)state;
    enum { ROWS = 35, DEPTH = 131, COLUMNS = 67 };
    static float x[ROWS * DEPTH], weights[DEPTH * COLUMNS];
    for (size_t i = 0; i < COUNT_OF(x); i++)
        x[i] = (float)test_random(9);
    for (size_t i = 0; i < COUNT_OF(weights); i++)
        weights[i] = (float)test_random(9);
    builder b = new_builder();
    value *left = graph_constant(b.graph, "x", &(tensor){QRT_F32, 2, {ROWS, DEPTH}, x});
    value *right = graph_constant(b.graph, "w", &(tensor){QRT_F32, 2, {DEPTH, COLUMNS}, weights});
    value *product = BUILD(&b, OP_MATMUL, left, right);
    value *doubled = BUILD(&b, OP_LINEAR, left, right, NULL, product);
    tensor *values;
    assert_ok(run(&b, 0, &values));
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        float sum = 0;
        for (int k = 0; k < DEPTH; k++)
            sum += x[i / COLUMNS * DEPTH + k] * weights[k * COLUMNS + i % COLUMNS];
        assert_true(real_at(&values[product->id], i) == sum);
        assert_true(real_at(&values[doubled->id], i) == 2 * sum);
    }
}

static void an_annotation_that_does_not_fit_is_refused(void **state)
{
    (void)state;
    builder b = new_builder();
    quantized_linear(
        &b, REALS("[1] 1"), NULL, hand_constant(&b, QRT_I8, "[1,1] 1"),
        QUANT(.type = QRT_I8, .scales = (float[]){1}, .zero_points = (int32_t[]){200}));
    assert_fails(b.status, QRT_INVALID, "zero point 200 does not fit int8");
}

/* With this scale, scores of 0 and 1 weigh 1 to 3. */
#define HEADS(count) ATTRS(ATTR_INT("heads", count), ATTR_FLOAT("scale", 1.0986123F))

static void attention_weighs_each_head_and_adds_both_biases(void **state)
{
    (void)state;
    builder b = new_builder();
    value *q = REALS("[1,1,2] 1 1"), *k = REALS("[1,3,2] 0 1 1 0 9 9");
    value *v = REALS("[1,3,2] 0 0 4 4 7 7"), *mask = REALS("[1,3] 0 0 -1e4");
    assert_result(&b, BUILD_WITH(&b, OP_ATTENTION, HEADS(2), q, k, v, mask, NULL, NULL, NULL),
                  "[1,1,2] 3 1");
    value *bias = REALS("[1,2,1,3] -inf 0 0 0 1.0986123 0");
    assert_result(&b, BUILD_WITH(&b, OP_ATTENTION, HEADS(2), q, k, v, mask, bias, NULL, NULL),
                  "[1,1,2] 4 2");
}

static void attention_averages_when_every_key_is_masked(void **state)
{
    (void)state;
    builder b = new_builder();
    value *y = BUILD_WITH(&b, OP_ATTENTION, HEADS(1), REALS("[1,1,1] 1"), REALS("[1,2,1] 0 1"),
                          REALS("[1,2,1] 0 4"), REALS("[1,2] -3.4028234e38 -3.4028234e38"), NULL,
                          NULL, NULL);
    assert_result(&b, y, "[1,1,1] 2");
}

static void packed_attention_keeps_samples_apart(void **state)
{
    (void)state;
    builder b = new_builder();
    value *k = REALS("[1,3,1] 0 1 5"), *v = REALS("[1,3,1] 0 4 9"), *offsets = ROWS("[3] 0 2 3");
    value *packed = BUILD_WITH(&b, OP_ATTENTION, HEADS(1), REALS("[1,3,1] 1 0 1"), k, v, NULL, NULL,
                               offsets, offsets);
    assert_result(&b, packed, "[1,3,1] 3 2 9");
    value *q = REALS("[2,1,1] 1 1");
    assert_result(&b, BUILD_WITH(&b, OP_ATTENTION, HEADS(1), q, k, v, NULL, NULL, NULL, offsets),
                  "[2,1,1] 3 9");
    BUILD_WITH(&b, OP_ATTENTION, HEADS(1), q, k, v, NULL, NULL, NULL, ROWS("[3] 0 2 4"));
    tensor *values;
    assert_fails(run(&b, 0, &values), QRT_INVALID, "offsets 2 to 4 are out of range for 3 rows");
}

static void cached_attention_stores_each_row_and_reads_the_entries_listed(void **state)
{
    (void)state;
    builder b = new_builder();
    value *y =
        BUILD_WITH(&b, OP_CACHED_ATTENTION, HEADS(1), REALS("[2,1,1] 1 1"), REALS("[2,1,1] 1 0"),
                   REALS("[2,1,1] 4 8"), hand_input(&b, QRT_F32, "[3,2]"), ROWS("[2,2] 1 2 1 0"),
                   REALS("[2,1,1,2] 0 0 1.0986123 0"));
    tensor cache = {QRT_F32, 2, {3, 2}, (float[]){9, 9, 0, 0, 9, 9}}, *values;
    assert_ok(b.status);
    assert_ok(hand_run(b.graph, &cache, 0, &values));
    assert_tensor(&values[y->id], "[2,1,1] 3 2");
    assert_tensor(&cache, "[3,2] 0 8 0 0 1 4");
    node_set_input(y->producer, CACHED_ENTRIES, ROWS("[2,2] 1 2 1 3"));
    assert_fails(hand_run(b.graph, &cache, 0, &values), QRT_INVALID,
                 "entry 3 is outside a cache of 3");
}

static void top_tokens_ranks_what_is_not_banned(void **state)
{
    (void)state;
    builder b = new_builder();
    const dim *three = dim_constant(b.graph->dims, 3);
    value *logits = REALS("[2,1,4] 0 1.6094379 0 1.0986123 7 -inf 7 -inf");
    node *n = build_node(&b, OP_TOP_TOKENS, ATTRS(ATTR_DIMS("k", &three, 1)),
                         VALUES(logits, ROWS("[2,2] -1 1 9 -1")), NULL, TOP_OUTPUTS);
    assert_ok(b.status);
    assert_result(&b, n->outputs[TOP_IDS], "[2,3] 3 0 2 0 2 -1");
    assert_result(&b, n->outputs[TOP_SCORES],
                  "[2,3] -1.2039728 -2.3025851 -2.3025851 -0.6931472 -0.6931472 -inf");
}

static void rms_norm_does_not_centre(void **state)
{
    (void)state;
    builder b = new_builder();
    assert_result(&b,
                  BUILD_WITH(&b, OP_RMS_NORM, ATTRS(ATTR_FLOAT("epsilon", 3.5F)),
                             REALS("[1,2] 3 4"), REALS("[2] 2 -1")),
                  "[1,2] 1.5 -1");
}

static void embedding_sums_tables_and_repeats_short_ids(void **state)
{
    (void)state;
    builder b = new_builder();
    const qrt_quant *quants[] = {
        QUANT(.type = QRT_I8, .granularity = QRT_PER_CHANNEL, .scales = (float[]){1, 10}), NULL,
        NULL, NULL};
    node *n = build_node(&b, OP_EMBEDDING, NULL,
                         VALUES(hand_constant(&b, QRT_I8, "[2,2] 1 2 3 4"), INTS("[2,2] 0 1 -1 0"),
                                REALS("[2,2] 0.5 0.5 0.25 0"), ROWS("[1,2] 0 1")),
                         quants, 1);
    assert_result(&b, n->outputs[0], "[2,2,2] 1.5 2.5 30.25 40 30.5 40.5 1.25 2");
    BUILD(&b, OP_EMBEDDING, REALS("[1,1] 0"), INTS("[2,2] 0 0 0 0"), REALS("[1,1] 0"),
          INTS("[2,1] 0 0"));
    assert_fails(b.status, QRT_INVALID, "do not repeat");
}

static void pack_drops_masked_tokens_unless_needed_or_all_are_masked(void **state)
{
    (void)state;
    builder b = new_builder();
    const dim *tokens = hand_symbol(&b, "tokens");
    value *bias = REALS("[3,3] 0 -1e4 -9999 -inf 0 -1e9 -inf -inf -inf");
    node *pack = build_node(&b, OP_PACK, ATTRS(ATTR_DIMS("tokens", &tokens, 1)),
                            VALUES(bias, ROWS("[1] 3")), NULL, PACK_OUTPUTS);
    tensor *values;
    assert_ok(run(&b, 9, &values));
    assert_tensor(&values[pack->outputs[PACK_OFFSETS]->id], "[4] 0 2 4 7");
    assert_tensor(&values[pack->outputs[PACK_SLOTS]->id], "[3,3] 0 -1 1 2 3 -1 4 5 6");
    tensor rows = values[pack->outputs[PACK_ROWS]->id];
    tensor positions = values[pack->outputs[PACK_POSITIONS]->id];
    rows.shape[1] = positions.shape[1] = 7;
    assert_tensor(&rows, "[1,7] 0 2 3 4 6 7 8");
    assert_tensor(&positions, "[1,7] 0 2 0 1 0 1 2");
}

static void gather_rows_gives_zeros_for_minus_one(void **state)
{
    (void)state;
    builder b = new_builder();
    value *y = BUILD(&b, OP_GATHER_ROWS, REALS("[2,1,2] 1 2 3 4"), ROWS("[1,3] 1 -1 0"));
    assert_result(&b, y, "[1,3,2] 3 4 0 0 1 2");
}

static void int64_stays_exact_and_wraps(void **state)
{
    (void)state;
    builder b = new_builder();
    value *x = INTS("[2] 9007199254740993 -9223372036854775808");
    assert_result(&b, BUILD(&b, OP_DIV, x, INTS("[] -1")),
                  "[2] -9007199254740993 -9223372036854775808");
    assert_result(&b, BUILD(&b, OP_GREATER, x, INTS("[] 9007199254740992")), "[2] 1 0");
    assert_result(&b, BUILD(&b, OP_REDUCE_MAX, x), "[1] 9007199254740993");
    assert_result(&b, BUILD(&b, OP_POW, INTS("[] 3"), INTS("[2] 39 -1")),
                  "[2] 4052555153018976267 0");
}

static void bad_data_is_an_error_that_names_it(void **state)
{
    (void)state;
    tensor *values;
    builder b = new_builder();
    BUILD(&b, OP_DIV, INTS("[] 1"), INTS("[2] 1 0"));
    assert_fails(run(&b, 0, &values), QRT_INVALID, "division by zero");
    b = new_builder();
    BUILD(&b, OP_GATHER, INTS("[2] 1 2"), INTS("[] -3"));
    assert_fails(run(&b, 0, &values), QRT_INVALID,
                 "index -3 is out of range for an axis of size 2");
    b = new_builder();
    BUILD(&b, OP_EMBEDDING, REALS("[2,1] 1 2"), INTS("[1] 2"));
    assert_fails(run(&b, 0, &values), QRT_INVALID, "index 2 is out of range for an axis of size 2");
}

static void empty_tensors_reduce_to_identities(void **state)
{
    (void)state;
    builder b = new_builder();
    assert_result(&b, BUILD(&b, OP_REDUCE_MAX, REALS("[2,0]"), INTS("[1] 1")), "[2,1] -inf -inf");
    assert_result(&b, BUILD(&b, OP_REDUCE_MIN, ROWS("[0]")), "[1] 2147483647");
    assert_result(&b, BUILD(&b, OP_MATMUL, REALS("[1,0]"), REALS("[0,2]")), "[1,2] 0 0");
    assert_result(&b, BUILD(&b, OP_SOFTMAX, REALS("[2,0]")), "[2,0]");
}

static void only_onnx_ops_are_found_by_name(void **state)
{
    (void)state;
    for (op_id op = 0; op < OP_COUNT; op++)
        assert_int_equal(op_find(op_row_of(op)->name), op_has(op, TRAIT_OWN) ? OP_COUNT : op);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(linear_adds_the_residual_after_the_activation),
        TEST(linear_has_each_activation),
        TEST(int8_linear_pre_scales_rounds_to_even_and_saturates),
        TEST(each_row_gets_its_own_scale),
        TEST(integer_sums_are_exact_beyond_the_precision_of_floats),
        TEST(products_agree_with_plain_sums_across_tiles),
        TEST(an_annotation_that_does_not_fit_is_refused),
        TEST(attention_weighs_each_head_and_adds_both_biases),
        TEST(attention_averages_when_every_key_is_masked),
        TEST(packed_attention_keeps_samples_apart),
        TEST(cached_attention_stores_each_row_and_reads_the_entries_listed),
        TEST(top_tokens_ranks_what_is_not_banned),
        TEST(rms_norm_does_not_centre),
        TEST(embedding_sums_tables_and_repeats_short_ids),
        TEST(pack_drops_masked_tokens_unless_needed_or_all_are_masked),
        TEST(gather_rows_gives_zeros_for_minus_one),
        TEST(int64_stays_exact_and_wraps),
        TEST(bad_data_is_an_error_that_names_it),
        TEST(empty_tensors_reduce_to_identities),
        TEST(only_onnx_ops_are_found_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
