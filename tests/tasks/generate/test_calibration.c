#include "core/passes/passes.h"
#include "tasks/generate/generate.h"
#include "tests/support/running.h"
#include "tests/support/tiny_t5.h"
#include "tests/tasks/fixture.h"

static void assert_follows_its_own_best_tokens(qrt_request *whole, const batch *b)
{
    assert_ok(request_run_with(whole, b->inputs, b->input_count, &test_error));
    const float *logits = output_at(whole, 0).data;
    const tensor *seen = &b->inputs[SEQ2SEQ_DECODER_IDS].tensor;
    const int64_t *ids = seen->data;
    assert_int_equal(ids[0], TINY_T5_PAD);
    assert_int_equal(seen->shape[1], 6);
    for (int64_t at = 1; at < seen->shape[1]; at++, logits += TINY_T5_VOCABULARY)
        for (int token = 0; token < TINY_T5_VOCABULARY; token++)
            assert_true(token == TINY_T5_END || logits[token] <= logits[ids[at]] + 1e-4F);
}

static void each_sample_comes_alone_with_its_greedy_output(void **state)
{
    static const char *const texts[] = {"a film", "it was very dull but warm", "good"};
    static const size_t lengths[] = {3, 7, 2};
    const session_options placement = {.device = "CPU", .threads = 1};
    const task_options options = {
        .given = GIVEN("num_beams", "4", "max_new_tokens", "6", "min_new_tokens", "6")};
    model m = {0};
    dataset *data;
    task *t;
    batch_source *source;
    assert_ok(model_read(test_arena, tiny_t5("model", TINY_FLAN_T5), &m, &test_error));
    assert_ok(graph_optimize(m.graph, &test_error));
    assert_ok(dataset_of_texts(test_arena, texts, NULL, COUNT_OF(texts), &data, &test_error));
    assert_ok(task_open(test_arena, &m, &options, data, &t, &test_error));
    assert_ok(calibration_open(test_arena, t, data, 0, (pass_options){0}, &source, &test_error));
    assert_ok(calibration_complete(test_arena, t, m.graph, &placement, &source, &test_error));

    qrt_request *whole = open_request(m.graph, placement);
    for (int pass = 0; pass < 2; pass++, batches_rewind(source)) {
        batch b;
        for (size_t i = 0; i < COUNT_OF(texts); i++) {
            assert_ok(batches_next(source, &b, &test_error));
            assert_int_equal(b.samples, 1);
            assert_int_equal(b.inputs[SEQ2SEQ_IDS].tensor.shape[1], lengths[b.indices[0]]);
            assert_follows_its_own_best_tokens(whole, &b);
        }
        assert_ok(batches_next(source, &b, &test_error));
        assert_int_equal(b.samples, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(each_sample_comes_alone_with_its_greedy_output)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
