/* The graphs that generate, against the one graph that they are derived from. */
#include "core/ops/evaluate.h"
#include "core/passes/specialize/build_step.h"
#include "tests/support/running.h"
#include "tests/support/tiny_t5.h"

#include <math.h>

/* Both lengths reach past the last bucket, and the second past the one at which masks are checked.
 */
enum { SENTENCES = 3, SOURCE = 19, TARGET = 27, VOCABULARY = TINY_T5_VOCABULARY };
enum { HEADS = TINY_T5_HEADS, LAYERS = TINY_T5_DECODER_LAYERS };
enum {
    CACHE_WIDTH = 2 * HEADS * TINY_T5_HEAD_WIDTH,
    STEP_INPUTS = STEP_FIRST_RESIDENT + 3 * LAYERS
};

static const int32_t key_offsets[SENTENCES + 1] = {0, 7, 7 + SOURCE, 8 + SOURCE};

static const named_tensor *random_texts(void)
{
    named_tensor *inputs = ARENA_NEW(test_arena, named_tensor, SEQ2SEQ_INPUTS);
    for (int i = 0; i < SEQ2SEQ_INPUTS; i++) {
        const int length = i == SEQ2SEQ_DECODER_IDS ? TARGET : SOURCE;
        int64_t *data = ARENA_NEW(test_arena, int64_t, SENTENCES * length);
        for (int b = 0; b < SENTENCES; b++)
            for (int at = 0; at < length; at++)
                data[b * length + at] = i == SEQ2SEQ_MASK ? at < key_offsets[b + 1] - key_offsets[b]
                                                          : test_random(VOCABULARY);
        inputs[i] = (named_tensor){seq2seq_input_names[i], {QRT_I64, 2, {SENTENCES, length}, data}};
    }
    return inputs;
}

static qrt_request *run(const graph *g, const named_tensor *inputs, bool keep_padding)
{
    qrt_request *request = open_request(
        g, (session_options){.device = "CPU", .threads = 1, .keep_padding = keep_padding});
    assert_ok(request_run_with(request, inputs, g->inputs.count, &test_error));
    return request;
}

static double log_probability(const float *logits, int32_t id)
{
    double total = 0;
    for (int i = 0; i < VOCABULARY; i++)
        total += exp((double)logits[i] - logits[id]);
    return -log(total);
}

/* Sets the inputs that change, for token number `length` of each sentence. */
static void feed_step(tensor *inputs, const int64_t *targets, const float *table, int length)
{
    int64_t *tokens = ARENA_NEW(test_arena, int64_t, SENTENCES);
    int32_t *entries = ARENA_NEW(test_arena, int32_t, SENTENCES * length);
    float *bias = ARENA_NEW(test_arena, float, HEADS *length);
    for (int b = 0; b < SENTENCES; b++) {
        tokens[b] = targets[b * TARGET + length - 1];
        for (int at = 0; at < length; at++)
            entries[b * length + at] = at * SENTENCES + b;
    }
    for (int head = 0; head < HEADS; head++)
        memcpy(bias + head * length, table + (head + 1) * TARGET - length, length * sizeof *bias);
    inputs[STEP_TOKENS] = (tensor){QRT_I64, 2, {SENTENCES, 1}, tokens};
    inputs[STEP_ENTRIES] = (tensor){QRT_I32, 2, {SENTENCES, length}, entries};
    inputs[STEP_BIAS] = (tensor){QRT_F32, 4, {1, HEADS, 1, length}, bias};
}

static void check_steps(const graph *g, bool keep_padding)
{
    const named_tensor *texts = random_texts();
    const float *logits = output_at(run(g, texts, true), 0).data;
    step_graphs d;
    assert_ok(build_step_graphs(test_arena, g, keep_padding, &d, &test_error));
    assert_int_equal(d.step->inputs.count, STEP_INPUTS);
    float table[HEADS * TARGET];
    assert_ok(step_bias_table(test_arena, &d, TARGET, table, &test_error));
    tensor inputs[STEP_INPUTS] = {
        [STEP_ROW_OFFSETS] = {QRT_I32, 1, {SENTENCES + 1}, (int32_t[]){0, 1, 2, 3}},
        [STEP_KEY_OFFSETS] = {QRT_I32, 1, {SENTENCES + 1}, (void *)key_offsets},
        [STEP_BANNED] = {QRT_I32, 2, {SENTENCES, 1}, (int32_t[]){-1, -1, -1}},
        [STEP_TOP] = {QRT_U8, 1, {VOCABULARY}},
        [STEP_SPAN] = {QRT_U8, 1, {SOURCE}}};
    const qrt_request *prepared = run(d.prepare, texts, true);
    for (int i = 0; i < 2 * LAYERS; i++) {
        inputs[STEP_FIRST_RESIDENT + i] = output_at(prepared, i);
        inputs[STEP_FIRST_RESIDENT + i].shape[1] = key_offsets[SENTENCES];
    }
    for (int i = STEP_INPUTS - LAYERS; i < STEP_INPUTS; i++)
        inputs[i] = random_tensor(2, (int64_t[]){(int64_t)SENTENCES * TARGET, CACHE_WIDTH});
    for (int length = 1; length <= TARGET; length++) {
        feed_step(inputs, texts[SEQ2SEQ_DECODER_IDS].tensor.data, table, length);
        tensor best[STEP_OUTPUTS];
        for (int i = 0; i < STEP_OUTPUTS; i++)
            assert_ok(evaluate_value(test_arena, d.step, d.step->outputs.items[i].value, inputs,
                                     &best[i], &test_error));
        for (int i = 0; i < SENTENCES * VOCABULARY; i++) {
            const float *row = logits + (i / VOCABULARY * TARGET + length - 1) * VOCABULARY;
            assert_float_equal(((float *)best[STEP_SCORES].data)[i],
                               log_probability(row, ((int32_t *)best[STEP_IDS].data)[i]), 1e-4);
        }
    }
}

static void steps_give_the_whole_graphs_probabilities(void **state)
{
    (void)state;
    check_steps(optimized_model(tiny_t5("t5", TINY_T5)), false);
    check_steps(optimized_model(tiny_t5("flan", TINY_FLAN_T5)), true);
}

static void the_encoders_products_skip_padding(void **state)
{
    (void)state;
    const graph *g = optimized_model(tiny_t5("t5", TINY_T5));
    step_graphs d;
    assert_ok(build_step_graphs(test_arena, g, false, &d, &test_error));
    FOR_EACH_NODE (n, d.prepare)
        if (n->op == OP_LINEAR)
            assert_string_equal(dim_text(n->outputs[0]->shape[1]).text, "tokens");

    const named_tensor *texts = random_texts();
    const tensor padded = output_at(run(g, texts, true), 0);
    const tensor packed = output_at(run(g, texts, false), 0);
    assert_close(&packed, &padded, 0, 0);
}

static node *decoders_first(const graph *g, op_id op)
{
    FOR_EACH_NODE (n, g)
        if (n->op == op && strncmp(n->name, "decoder.", strlen("decoder.")) == 0)
            return n;
    fail();
    return NULL;
}

static void a_decoder_that_looks_ahead_is_refused(void **state)
{
    (void)state;
    graph *g = optimized_model(tiny_t5("t5", TINY_T5));
    node *lookup = decoders_first(g, OP_GATHER);
    node_set_input(lookup, 0, random_constant(g, 2, value_layout(lookup->inputs[0]).shape));
    step_graphs d;
    assert_fails(build_step_graphs(test_arena, g, false, &d, &test_error), QRT_UNSUPPORTED,
                 "\"decoder.block.0.layer.0.SelfAttention\" is not causal");
}

static void a_decoder_that_mixes_tokens_elsewhere_is_refused(void **state)
{
    (void)state;
    graph *g = optimized_model(tiny_t5("t5", TINY_T5));
    node *embedding = decoders_first(g, OP_EMBEDDING);
    builder b = {.graph = g, .before = embedding->next, .name = "total", .error = &test_error};
    value *x = embedding->outputs[0];
    graph_replace(g, x, BUILD(&b, OP_CUM_SUM, x, graph_scalar(g, QRT_I64, 1)));
    step_graphs d;
    assert_fails(build_step_graphs(test_arena, g, false, &d, &test_error), QRT_UNSUPPORTED,
                 "CumSum \"total\" is not known to keep tokens apart");
}

static void a_decoder_with_quantized_scores_is_refused(void **state)
{
    (void)state;
    graph *g = optimized_model(tiny_t5("t5", TINY_T5));
    node_set_attribute(g, decoders_first(g, OP_ATTENTION),
                       (attribute){"score_grid", ATTRIBUTE_FLOATS, 2, (float[]){0.1F, 128}});
    step_graphs d;
    assert_fails(build_step_graphs(test_arena, g, false, &d, &test_error), QRT_UNSUPPORTED,
                 "quantizes its scores");
}

static void the_bias_table_is_made_without_its_square(void **state)
{
    (void)state;
    step_graphs d;
    assert_ok(build_step_graphs(test_arena, optimized_model(tiny_t5("t5", TINY_T5)), false, &d,
                                &test_error));
    FOR_EACH_NODE (n, d.bias) {
        int varying = 0;
        for (int axis = 0; axis < n->outputs[0]->rank; axis++)
            varying += dim_fixed(n->outputs[0]->shape[axis]) < 0;
        assert_in_range(varying, 0, 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(steps_give_the_whole_graphs_probabilities),
        TEST(the_encoders_products_skip_padding),
        TEST(a_decoder_that_looks_ahead_is_refused),
        TEST(a_decoder_that_mixes_tokens_elsewhere_is_refused),
        TEST(a_decoder_with_quantized_scores_is_refused),
        TEST(the_bias_table_is_made_without_its_square),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
