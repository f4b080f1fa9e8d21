/* The public API on a small BERT. */
#include "core/formats/onnx/onnx.h"
#include "tests/support/child.h"
#include "tests/support/tiny_model.h"
#include "tests/support/tokens.h"

/* Not AUTO, which allocates to try other devices once a slow machine has worked for a second. */
static qrt_request *classifier(void)
{
    return open_request(optimized_model(tiny_model("model", TINY_CLASSIFIER)),
                        (session_options){.device = "CPU"});
}

static void a_session_describes_its_inputs_and_outputs(void **state)
{
    qrt_session *session = NULL;
    assert_ok(qrt_session_open(tiny_model("model", TINY_CLASSIFIER), NULL, &session, &test_error));
    const qrt_tensor *ids = qrt_session_input(session, 0);
    const qrt_tensor *logits = qrt_session_output(session, 0);
    assert_string_equal(ids->name, "input_ids");
    assert_int_equal(ids->type, QRT_I64);
    assert_string_equal(shape_text(logits->shape, logits->rank).text, "[?,2]");
    assert_null(qrt_session_input(session, 3));
    assert_null(qrt_session_output(session, 1));
    qrt_session_close(session);
}

static void the_example_gets_the_same_logits_from_the_shared_library(void **state)
{
    qrt_request *request = classifier();
    token_batch batch = {1, 3, (int64_t[]){2, 9, 3}, (int64_t[]){1, 1, 1}, (int64_t[]){0, 0, 0}};
    const float *logits = run_tokens(request, &batch).data;
    const char *printed = example_output("classify", "model 2 9 3");
    assert_string_equal(
        printed, arena_printf(test_arena, "logit 0: %g\nlogit 1: %g\n", logits[0], logits[1]));
}

static void wrong_options_are_named(void **state)
{
    static const char *const cases[][3] = {{"thread", "2", "Did you mean \"threads\""},
                                           {"colour", "red", "no option \"colour\""},
                                           {"threads", "two", "not \"two\""},
                                           {"hint", "speed", "latency or throughput"},
                                           {"pin", NULL, "has no value"}};
    qrt_session *session = NULL;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(qrt_session_open("model", (const char *[]){cases[i][0], cases[i][1], NULL},
                                      &session, &test_error),
                     QRT_INVALID, cases[i][2]);
}

static void a_wrong_name_type_or_rank_is_refused_at_once(void **state)
{
    qrt_request *request = classifier();
    const int64_t data[] = {1, 1};
    assert_fails(qrt_request_set_input(request, "ids", QRT_I64, 2, data, data, &test_error),
                 QRT_INVALID, "no input \"ids\"; its inputs are input_ids, attention_mask");
    assert_fails(qrt_request_set_input(request, "input_ids", QRT_I32, 2, data, data, &test_error),
                 QRT_INVALID, "is int32, but the model needs int64");
    assert_fails(qrt_request_set_input(request, "input_ids", QRT_I64, 1, data, data, &test_error),
                 QRT_INVALID, "has shape [1], but the model needs [?,?]");
    assert_fails(qrt_request_run(request, &test_error), QRT_INVALID, "\"input_ids\" is missing");
}

static void inputs_that_do_not_fit_are_refused_and_leave_the_request_usable(void **state)
{
    qrt_request *request = classifier();
    token_batch batch = random_tokens(2, TINY_POSITIONS + 1);
    assert_ok(set_tokens(request, &batch, &test_error));
    assert_fails(qrt_request_run(request, &test_error), QRT_INVALID,
                 "\"sequence\" can be at most 32, to fit the position table");

    batch.length = 4;
    assert_ok(set_tokens(request, &batch, &test_error));
    for (int64_t id = -1; id <= TINY_VOCABULARY; id += TINY_VOCABULARY + 1) {
        batch.ids[6] = id;
        assert_fails(qrt_request_run(request, &test_error), QRT_INVALID,
                     "at [1,2], outside the vocabulary of 32");
    }
    batch.ids[6] = 0;
    assert_ok(qrt_request_set_input(request, "attention_mask", QRT_I64, 2, (int64_t[]){2, 3},
                                    batch.mask, &test_error));
    assert_fails(
        qrt_request_run(request, &test_error), QRT_INVALID,
        "input \"attention_mask\" has shape [2,3], but \"input_ids\" set \"sequence\" to 4");
    assert_int_equal(run_tokens(request, &batch).shape[0], 2);
}

static void an_empty_batch_gives_an_empty_answer(void **state)
{
    token_batch batch = random_tokens(0, 5);
    tensor logits = run_tokens(classifier(), &batch);
    assert_string_equal(shape_text(logits.shape, 2).text, "[0,2]");
}

static void a_run_no_larger_than_an_earlier_one_allocates_nothing(void **state)
{
    qrt_request *request = classifier();
    token_batch batch = random_tokens(4, 16);
    run_tokens(request, &batch);
    memory_fail_nth(1);
    for (int trial = 0; trial < 50; trial++) {
        batch.samples = 1 + test_random(4);
        batch.length = 1 + test_random(16);
        batch.mask[test_random(64)] = 0;
        assert_ok(set_tokens(request, &batch, &test_error));
        assert_ok(qrt_request_run(request, &test_error));
    }
    assert_true(memory_fail_nth(0));
}

static qrt_status open_and_run(const char *path, const token_batch *batch, float *logit)
{
    qrt_session *session = NULL;
    qrt_request *request = NULL;
    qrt_status status =
        qrt_session_open(path, (const char *[]){"threads", "1", NULL}, &session, &test_error);
    status = status ? status : qrt_request_create(session, &request, &test_error);
    status = status ? status : set_tokens(request, batch, &test_error);
    status = status ? status : qrt_request_run(request, &test_error);
    if (status == QRT_OK)
        *logit = *(const float *)qrt_request_output(request, 0)->data;
    qrt_request_release(request);
    qrt_session_close(session);
    return status;
}

static void any_failed_allocation_is_an_error_and_no_crash(void **state)
{
    const char *paths[] = {tiny_model("model", TINY_CLASSIFIER), test_path("model.onnx")};
    assert_ok(onnx_write(optimized_model(paths[0]), paths[1], &test_error));
    token_batch batch = random_tokens(2, 5);
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        float expected = 0;
        assert_ok(open_and_run(paths[i], &batch, &expected));
        bool finished = false;
        for (size_t n = 1; !finished; n++) {
            float got = 0;
            memory_fail_nth(n);
            qrt_status status = open_and_run(paths[i], &batch, &got);
            finished = memory_fail_nth(0);
            if (status == QRT_OK)
                assert_true(got == expected);
            else
                assert_fails(status, QRT_NO_MEMORY, "memory");
        }
    }
}

static void a_request_refuses_its_own_output_as_an_input(void **state)
{
    builder b = new_builder();
    const dim *length = dim_symbol(b.graph->dims, "length");
    value *x = graph_add_input(b.graph, "x", QRT_F32, 1, &length);
    graph_add_output(b.graph, "y", BUILD_WITH(&b, OP_CONCAT, ATTRS(ATTR_INT("axis", 0)), x, x));
    qrt_request *request = open_request(b.graph, (session_options){0});
    named_tensor given = {"x", random_tensor(1, (int64_t[]){3})};
    assert_ok(request_run_with(request, &given, 1, &test_error));
    const qrt_tensor *y = qrt_request_output(request, 0);
    assert_fails(qrt_request_set_input(request, "x", y->type, 1, y->shape, y->data, &test_error),
                 QRT_INVALID, "own output \"y\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_session_describes_its_inputs_and_outputs),
        TEST(the_example_gets_the_same_logits_from_the_shared_library),
        TEST(wrong_options_are_named),
        TEST(a_wrong_name_type_or_rank_is_refused_at_once),
        TEST(inputs_that_do_not_fit_are_refused_and_leave_the_request_usable),
        TEST(an_empty_batch_gives_an_empty_answer),
        TEST(a_run_no_larger_than_an_earlier_one_allocates_nothing),
        TEST(any_failed_allocation_is_an_error_and_no_crash),
        TEST(a_request_refuses_its_own_output_as_an_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
