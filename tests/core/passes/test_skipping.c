/* The padding and dead-row passes, against the graph as it was read. */
#include "core/formats/model.h"
#include "core/passes/passes.h"
#include "tests/support/tiny_model.h"
#include "tests/support/tokens.h"

typedef enum mask_kind { RIGHT, LEFT, HOLES, ALL_ZERO, NOT_BINARY, MASK_KINDS } mask_kind;

static token_batch randomly_masked(mask_kind kinds)
{
    token_batch batch = random_tokens(1 + test_random(4), 1 + test_random(20));
    for (int64_t sample = 0; sample < batch.samples; sample++) {
        mask_kind kind = (mask_kind)test_random(kinds);
        int64_t real = 1 + test_random((uint32_t)batch.length);
        int64_t odd_one = test_random((uint32_t)batch.length);
        for (int64_t i = 0; i < batch.length; i++) {
            int64_t forms[] = {[RIGHT] = i < real,
                               [LEFT] = i >= batch.length - real,
                               [HOLES] = test_random(2),
                               [ALL_ZERO] = 0,
                               [NOT_BINARY] = i == odd_one ? 2 : i < real};
            batch.mask[sample * batch.length + i] = forms[kind];
        }
    }
    return batch;
}

static graph *after_skipping(const graph *g, bool unspecified)
{
    graph *copy = graph_clone(test_arena, g);
    assert_ok(skip_dead_rows(copy, &test_error));
    assert_ok(skip_padding(copy, unspecified, &test_error));
    return copy;
}

static int linears_on(const graph *g, const char *rows)
{
    int count = 0;
    FOR_EACH_NODE (n, g)
        count += n->op == OP_LINEAR && strcmp(dims_text(n->outputs[0]->shape, 2).text, rows) == 0;
    return count;
}

static qrt_request *unoptimized(const char *path)
{
    model m = {0};
    assert_ok(model_read(test_arena, path, &m, &test_error));
    return open_request(
        m.graph,
        (session_options){.device = "REFERENCE", .keep_padding = true, .keep_dead_rows = true});
}

static void check_any_mask(const char *path)
{
    qrt_request *plain = unoptimized(path);
    const graph *g = optimized_model(path);
    qrt_request *fast[] = {
        open_request(g, (session_options){.device = "REFERENCE"}),
        open_request(g, (session_options){.device = "CPU"}),
        open_request(g, (session_options){.device = "CPU", .keep_padding = true}),
        open_request(g, (session_options){.device = "CPU", .keep_dead_rows = true})};
    for (int trial = 0; trial < 25; trial++) {
        token_batch batch = randomly_masked(MASK_KINDS);
        tensor expected = run_tokens(plain, &batch);
        for (size_t i = 0; i < COUNT_OF(fast); i++) {
            tensor got = run_tokens(fast[i], &batch);
            assert_close(&got, &expected, 1e-4, 1e-4);
        }
    }
}

static void a_classifier_computes_real_tokens_and_one_last_row(void **state)
{
    const char *path = tiny_model("model", TINY_CLASSIFIER);
    const graph *g = after_skipping(optimized_model(path), false);
    assert_int_equal(linears_on(g, "[1,tokens]"), 6 * (TINY_LAYERS - 1) + 2);
    assert_int_equal(linears_on(g, "[batch,1]"), 4);
    check_any_mask(path);
}

static void outputs_that_show_padded_rows_are_left_alone(void **state)
{
    const char *path = tiny_model("model", TINY_ENCODER);
    assert_int_equal(count_ops(after_skipping(optimized_model(path), false), OP_PACK), 0);
    check_any_mask(path);
}

static void stock_exports_are_packed_and_give_their_own_answer(void **state)
{
    static const char *const cases[] = {"bert_eager_opset11", "bert_sdpa_opset14", "bert_dynamo",
                                        "distilbert"};
    if (!folder_exists(shared_path("corpus")))
        skip();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *path = path_join(test_arena, shared_path("corpus"), cases[i]);
        const graph *g = after_skipping(optimized_model(path), false);
        assert_int_equal(linears_on(g, "[1,tokens]"), 8);
        assert_int_equal(linears_on(g, "[batch,1]"), 4);
        check_any_mask(path);
    }
}

static void unspecified_outputs_are_right_where_the_mask_is_set(void **state)
{
    for (tiny_head head = TINY_ENCODER; head <= TINY_ANSWERER; head++) {
        const char *path = tiny_model(arena_printf(test_arena, "model%d", head), head);
        const graph *g = optimized_model(path);
        assert_int_equal(linears_on(after_skipping(g, true), "[batch,sequence]"), 0);
        qrt_request *plain = unoptimized(path);
        qrt_request *fast =
            open_request(g, (session_options){.device = "CPU", .padded_outputs_unspecified = true});
        for (int trial = 0; trial < 25; trial++) {
            token_batch batch = randomly_masked(NOT_BINARY);
            tensor expected = run_tokens(plain, &batch);
            tensor got = run_tokens(fast, &batch);
            int64_t width = tensor_count(&got) / (batch.samples * batch.length);
            for (int64_t i = 0; i < tensor_count(&got); i++)
                if (!batch.mask[i / width])
                    ((float *)got.data)[i] = ((float *)expected.data)[i];
            assert_close(&got, &expected, 1e-4, 1e-4);
        }
    }
}

/* Pooling that ignores the mask reads padded rows, whatever the caller says of the outputs. */
static void an_unmasked_mean_keeps_the_padding(void **state)
{
    graph *g = optimized_model(tiny_model("model", TINY_ENCODER));
    builder b = {.graph = g, .name = "mean", .error = &test_error};
    value *hidden = g->outputs.items[0].value;
    graph_add_output(g, "mean",
                     BUILD(&b, OP_REDUCE_MEAN, hidden, graph_int64s(g, (int64_t[]){1}, 1)));
    assert_ok(b.status);
    assert_int_equal(count_ops(after_skipping(g, true), OP_PACK), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_classifier_computes_real_tokens_and_one_last_row),
        TEST(outputs_that_show_padded_rows_are_left_alone),
        TEST(stock_exports_are_packed_and_give_their_own_answer),
        TEST(unspecified_outputs_are_right_where_the_mask_is_set),
        TEST(an_unmasked_mean_keeps_the_padding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
