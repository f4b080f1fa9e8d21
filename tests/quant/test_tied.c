/* Smoothing a head that shares its table with the embeddings. */
#include "core/formats/model.h"
#include "core/passes/rewrite.h"
#include "core/passes/specialize/build_step.h"
#include "quant/compare.h"
#include "tests/support/running.h"
#include "tests/support/tiny_t5.h"

#include <sys/stat.h>

enum { LENGTH = 37, LOUD_CHANNEL = 7, LOUDNESS = 60 };

static const session_options one_thread = {.device = "CPU", .threads = 1};

static node *head_of(const graph *g)
{
    return g->outputs.items->value->producer;
}

static void scale_loud_channel(graph *g, value *constant, float factor)
{
    tensor t = value_layout(constant);
    float *numbers = t.data = arena_copy(test_arena, t.data, tensor_bytes(&t));
    for (int64_t i = LOUD_CHANNEL; i < tensor_count(&t); i += TINY_T5_WIDTH)
        numbers[i] *= factor;
    graph_replace(g, constant, graph_constant(g, constant->name, &t));
}

/* As in trained models, a huge scale in the final norm meets a tiny column of the table. */
static graph *t5_with_outlier(void)
{
    graph *g = optimized_model(tiny_t5("t5", TINY_T5));
    const node *norm = head_of(g);
    while (norm->op != OP_RMS_NORM)
        norm = norm->previous;
    scale_loud_channel(g, norm->inputs[1], LOUDNESS);
    scale_loud_channel(g, head_of(g)->inputs[LINEAR_WEIGHT], 1.0F / LOUDNESS);
    return g;
}

static const named_tensor *sentence(void)
{
    named_tensor *inputs = ARENA_NEW(test_arena, named_tensor, SEQ2SEQ_INPUTS);
    for (int i = 0; i < SEQ2SEQ_INPUTS; i++) {
        int64_t *data = ARENA_NEW(test_arena, int64_t, LENGTH);
        for (int at = 0; at < LENGTH; at++)
            data[at] = i == SEQ2SEQ_MASK ? 1 : (5 * at + i) % LENGTH;
        inputs[i] = (named_tensor){seq2seq_input_names[i], {QRT_I64, 2, {1, LENGTH}, data}};
    }
    return inputs;
}

static qrt_status give_once(void *given, calibration_batch *batch, qrt_error *error)
{
    (void)error;
    *batch = (calibration_batch){sentence(), SEQ2SEQ_INPUTS, .samples = !*(bool *)given};
    *(bool *)given = true;
    return QRT_OK;
}

static quantizer *quantizer_for(const graph *g, bool with_data)
{
    quantizer *q = NULL;
    const quantize_options options = {.session = one_thread};
    assert_ok(quantizer_create(test_arena, g, &options, &q, &test_error));
    const quantize_callbacks data = {&(bool){false}, give_once};
    if (with_data)
        assert_ok(quantizer_calibrate(q, &data, &test_error));
    return q;
}

static graph *applied(quantizer *q, const char *pattern, const char *key, const char *setting)
{
    rule_list rules = {0};
    assert_ok(
        rules_add(test_arena, &rules, (layer_rule){pattern, key, .value = setting}, &test_error));
    graph *g = NULL;
    quantize_report report;
    assert_ok(quantizer_apply(q, test_arena, &rules, (watcher){0}, &g, &report, &test_error));
    return g;
}

static tensor logits_of(const graph *g)
{
    qrt_request *request = open_request(g, one_thread);
    assert_ok(request_run_with(request, sentence(), SEQ2SEQ_INPUTS, &test_error));
    return output_at(request, 0);
}

/* The power of the logits' error, over theirs. */
static double logit_noise(const graph *original, const graph *changed)
{
    const tensor expected = logits_of(original);
    const float *wanted = expected.data, *got = logits_of(changed).data;
    double signal = 0, noise = 0;
    for (int64_t i = 0; i < tensor_count(&expected); i++) {
        signal += pow(wanted[i], 2);
        noise += pow(got[i] - wanted[i], 2);
    }
    return noise / signal;
}

/* The most that a comparison finds in the head or in an Embedding. */
static double table_noise(const graph *original, const graph *changed)
{
    layer_comparison result;
    assert_ok(
        compare_layers(test_arena, original, changed, &(compare_options){.session = one_thread},
                       &(quantize_callbacks){&(bool){false}, give_once}, &result, &test_error));
    assert_int_equal(result.unpaired, 0);
    double most = result.layers.items[result.layers.count - 1].noise;
    for (size_t i = 0; i < result.layers.count; i++)
        if (strcmp(result.layers.items[i].op, "Embedding") == 0)
            most = fmax(most, result.layers.items[i].noise);
    return most;
}

static void assert_one_table(const graph *g, bool smoothed)
{
    const qrt_quant *input = head_of(g)->input_quant[LINEAR_X];
    assert_int_equal(input && input->pre_scale, smoothed);
    assert_int_equal(count_ops(g, OP_EMBEDDING), 2);
    FOR_EACH_NODE (n, g) {
        if (n->op != OP_EMBEDDING)
            continue;
        assert_int_equal(n->inputs[0]->type, QRT_I8);
        assert_ptr_equal(n->inputs[0], head_of(g)->inputs[LINEAR_WEIGHT]);
        assert_int_equal(sole_consumer(n->outputs[0], OP_MUL) != NULL, smoothed);
    }
}

/* An SQNR of 33 dB, which a layer with no outliers exceeds. */
#define LAYER_NOISE 5e-4

static void an_outlier_in_the_norm_goes_into_the_one_table(void **state)
{
    (void)state;
    const graph *g = t5_with_outlier();
    static const char *const approaches[] = {"dynamic", "auto", "static"};
    for (size_t i = 0; i < COUNT_OF(approaches); i++) {
        quantizer *q = quantizer_for(g, i > 0);
        const graph *smoothed = applied(q, "lm_head*", "approach", approaches[i]);
        const graph *plain = applied(q, "lm_head*", "smoothing", "off");
        assert_one_table(smoothed, true);
        assert_one_table(plain, false);
        assert_true(logit_noise(g, smoothed) < logit_noise(g, plain) / 5);
        assert_true(table_noise(g, smoothed) < LAYER_NOISE);
        assert_true(table_noise(g, plain) > 10 * LAYER_NOISE);
        assert_true(table_noise(smoothed, g) < LAYER_NOISE);
    }
}

static void either_side_may_stay_in_float(void **state)
{
    (void)state;
    const graph *g = t5_with_outlier();
    quantizer *q = quantizer_for(g, false);
    const double noise = logit_noise(g, applied(q, NULL, "smoothing", "auto"));
    assert_true(logit_noise(g, applied(q, "Embedding", "approach", "float")) < 2 * noise);
    assert_true(logit_noise(g, applied(q, "encoder.embed*", "approach", "float")) < 2 * noise);
    assert_true(logit_noise(g, applied(q, "lm_head*", "approach", "float")) < 2 * noise);
    assert_one_table(applied(q, "lm_head*", "approach", "weights"), false);
}

static void a_norm_with_no_outlier_changes_nothing(void **state)
{
    (void)state;
    quantizer *q = quantizer_for(optimized_model(tiny_t5("t5", TINY_T5)), false);
    assert_one_table(applied(q, NULL, "smoothing", "auto"), false);
}

static void the_saved_model_reads_back_and_can_generate(void **state)
{
    (void)state;
    const graph *original = t5_with_outlier();
    const graph *g = applied(quantizer_for(original, false), NULL, "smoothing", "auto");
    const char *folder = test_path("saved");
    assert_int_equal(mkdir(folder, S_IRWXU), 0);
    assert_ok(model_write_seq2seq(g, folder, &test_error));
    const graph *again = optimized_model(folder);
    assert_one_table(again, true);
    const tensor got = logits_of(again), expected = logits_of(g);
    assert_close(&got, &expected, 0, 0);
    assert_true(table_noise(original, again) < LAYER_NOISE);
    step_graphs derived;
    assert_ok(build_step_graphs(test_arena, again, false, &derived, &test_error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_outlier_in_the_norm_goes_into_the_one_table),
        TEST(either_side_may_stay_in_float),
        TEST(a_norm_with_no_outlier_changes_nothing),
        TEST(the_saved_model_reads_back_and_can_generate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
