/* A whole T5, from its checkpoint, against the CPU. */
#include "core/passes/passes.h"
#include "tasks/generate/search.h"
#include "tests/plugins/opencl/trial.h"
#include "tests/support/quantizing.h"
#include "tests/support/tiny_t5.h"
#include "tests/tasks/fixture.h"

enum { TEXTS = 3, NEW_TOKENS = 6 };

/* Each layer has four Linears and an Attention, twice in the decoder, and two Linears more. */
enum { PRODUCTS = 7 * TINY_T5_ENCODER_LAYERS + 12 * TINY_T5_DECODER_LAYERS };

typedef struct outputs {
    int32_t tokens[TEXTS][NEW_TOKENS];
} outputs;

static qrt_status keep(void *user, const prediction *p, qrt_error *error)
{
    (void)error;
    const search_output *output = p->details;
    assert_in_range(output->length, 1, NEW_TOKENS);
    memcpy(((outputs *)user)->tokens[p->index], output->tokens, output->length * sizeof(int32_t));
    return QRT_OK;
}

static outputs translate(const model *m, const char *device_name, const char *beams)
{
    static const char *const texts[TEXTS] = {"a film", "it was very dull but warm", "good"};
    const task_options options = {.given =
                                      GIVEN("num_beams", beams, "max_new_tokens", "6",
                                            "min_new_tokens", "3", "no_repeat_ngram_size", "2")};
    const session_options placement = {.device = device_name, .threads = 1, .profile = true};
    dataset *data = NULL;
    task *t = NULL;

    qrt_request *request = NULL;
    outputs result = {0};
    assert_ok(dataset_of_texts(test_arena, texts, NULL, TEXTS, &data, &test_error));
    assert_ok(task_open(test_arena, m, &options, data, &t, &test_error));
    assert_ok(task_request(test_arena, t, m->graph, &placement, &request, &test_error));
    assert_ok(task_predict(test_arena, (task_run){t, data, request, .sink = keep, .user = &result},
                           &test_error));
    if (strcmp(device_name, "OPENCL") == 0)
        assert_true(products_on_opencl(request) > PRODUCTS);
    return result;
}

/* The reference stands in for the CPU in INT8, where that may relax its attention. */
static void check(tiny_t5_kind kind, const char *approach_name, const char *weight_range)
{
    static const char *const beams[] = {"1", "4"};
    model m = {0};
    assert_ok(model_read(test_arena, tiny_t5("model", kind), &m, &test_error));
    assert_ok(graph_optimize(m.graph, &test_error));
    if (approach_name) {
        layer_rule rules[] = {{.key = "approach", .value = approach_name},
                              {.key = "weight-range", .value = weight_range}};
        quantize_options options = {0};
        quantize_report report = {0};
        for (size_t i = 0; i < COUNT_OF(rules); i++)
            assert_ok(rules_add(test_arena, &options.rules, rules[i], &test_error));
        assert_ok(
            quantize_graph(m.graph, &options, &(quantize_callbacks){0}, &report, &test_error));
    }
    for (size_t i = 0; i < COUNT_OF(beams); i++) {
        const outputs expected = translate(&m, approach_name ? "REFERENCE" : "CPU", beams[i]);
        const outputs got = translate(&m, "OPENCL", beams[i]);
        assert_memory_equal(&got, &expected, sizeof got);
    }
}

static void fp32_gives_the_cpus_tokens(void **state)
{
    (void)state;
    check(TINY_T5, NULL, NULL);
}

static void a_gated_model_with_run_time_scales_gives_the_references_tokens(void **state)
{
    (void)state;
    check(TINY_FLAN_T5, "dynamic", "asymmetric");
}

static void a_tied_model_with_int8_weights_alone_gives_the_references_tokens(void **state)
{
    (void)state;
    check(TINY_T5, "weights", "symmetric");
}

int main(void)
{
    require_opencl();
    const struct CMUnitTest tests[] = {
        TEST(fp32_gives_the_cpus_tokens),
        TEST(a_gated_model_with_run_time_scales_gives_the_references_tokens),
        TEST(a_tied_model_with_int8_weights_alone_gives_the_references_tokens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
