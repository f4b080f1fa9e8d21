/* Fails the nth request for memory through each kind of work. The call that meets the failure gives
 * QRT_NO_MEMORY or copes; it then succeeds when it is made again; the answer is the same; and
 * nothing is kept.
 *
 *     service.allocations [DEPTH [WORK]]
 *
 * With a depth, each n is tried that is the first from a chain of that many callers; with 0, every
 * n. With no argument, an even sample of those for depth 3. */
#include "core/base/json.h"
#include "core/base/map.h"
#include "core/formats/onnx/onnx.h"
#include "core/ops/dynamic/body.h"
#include "tests/service/process.h"
#include "tests/service/shortage.h"
#include "tests/support/cnn.h"
#include "tests/support/tiny_model.h"
#include "tests/support/tiny_t5.h"
#include "tests/support/tokens.h"

#include <stdlib.h>

static int depth = 3;
static bool sampled = true;
static const char *only_work;

static size_t failing;
static const char *path, *sentences, *output;
static const char *const *options;
static token_batch batches[2];
static tensor image;
static uint64_t digest;

static bool must_repeat(qrt_status status)
{
    const bool struck = shortage_struck();
    if (status != QRT_OK && (status != QRT_NO_MEMORY || !struck))
        fail_msg("with request %zu failing, status %d: %s", failing, status, test_error.message);
    return status != QRT_OK;
}

#define PERSIST(call) while (must_repeat(call))

static void absorb(const void *data, size_t size)
{
    digest = digest * 31 + hash_bytes(data, size);
}

static qrt_status absorb_json(const qrt_result *result)
{
    const char *json = qrt_result_json(result, 0);
    if (json)
        absorb(json, strlen(json));
    return json ? QRT_OK : QRT_NO_MEMORY;
}

/* ---- The work ---- */

static qrt_status run_queued(qrt_request *request)
{
    TRY(qrt_request_start(request, NULL, NULL, &test_error));
    return qrt_request_wait(request, &test_error);
}

/* The second batch is larger, so it needs more memory than the session then has. */
static void open_and_run(void)
{
    qrt_session *session = NULL;
    qrt_request *request = NULL;
    PERSIST(qrt_session_open(path, options, &session, &test_error));
    PERSIST(qrt_request_create(session, &request, &test_error));
    for (size_t i = 0; i < COUNT_OF(batches); i++) {
        assert_ok(image.data ? qrt_request_set_input(request, "x", QRT_F32, 4, image.shape,
                                                     image.data, &test_error)
                             : set_tokens(request, &batches[i], &test_error));
        PERSIST(qrt_request_run(request, &test_error));
        const qrt_tensor *t = qrt_request_output(request, 0);
        absorb(t->data, (size_t)shape_count(t->shape, t->rank) * sizeof(float));
    }
    PERSIST(run_queued(request));
    qrt_request_release(request);
    qrt_session_close(session);
}

/* For x[1:] + y, the second request needs a variant with a 1 fixed, and the third a variant that
 * assumes nothing. */
static void open_and_plan_again(void)
{
    static const float numbers[] = {1, 2, 3, 4};
    static const int64_t lengths[][2] = {{4, 3}, {4, 1}, {2, 3}};
    qrt_session *session = NULL;
    qrt_request *request = NULL;
    PERSIST(qrt_session_open(path, options, &session, &test_error));
    PERSIST(qrt_request_create(session, &request, &test_error));
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        assert_ok(
            qrt_request_set_input(request, "x", QRT_F32, 1, lengths[i], numbers, &test_error));
        assert_ok(
            qrt_request_set_input(request, "y", QRT_F32, 1, lengths[i] + 1, numbers, &test_error));
        PERSIST(qrt_request_run(request, &test_error));
        absorb(qrt_request_output(request, 0)->data, 2 * sizeof(float));
    }
    qrt_request_release(request);
    qrt_session_close(session);
}

static qrt_status (*text_call)(qrt_model *m, qrt_result **result);
static const char *const texts[] = {"a good film", "the plot was dull"};

static qrt_status classify(qrt_model *m, qrt_result **result)
{
    return qrt_classify(m, texts, NULL, 2, NULL, NULL, result, &test_error);
}

static qrt_status answer(qrt_model *m, qrt_result **result)
{
    return qrt_answer(m, texts, texts + 1, 1, NULL, NULL, result, &test_error);
}

static qrt_status embed(qrt_model *m, qrt_result **result)
{
    return qrt_embed(m, texts, 2, NULL, NULL, result, &test_error);
}

static qrt_status generate(qrt_model *m, qrt_result **result)
{
    return qrt_generate(m, texts, 2, WORDS("num_beams", "2", "max_new_tokens", "2"), NULL, result,
                        &test_error);
}

static void open_and_call(void)
{
    qrt_model *m = NULL;
    qrt_result *tokens = NULL, *result = NULL;
    PERSIST(qrt_model_open(path, WORDS("threads", "1"), &m, &test_error));
    PERSIST(qrt_tokenize(m, texts, NULL, 1, NULL, NULL, &tokens, &test_error));
    PERSIST(text_call(m, &result));
    PERSIST(absorb_json(tokens));
    PERSIST(absorb_json(result));
    qrt_result_release(tokens);
    qrt_result_release(result);
    qrt_model_close(m);
}

static qrt_status absorb_output(void *context, qrt_error *error)
{
    arena *a = *(arena **)context = arena_create(NULL);
    bytes content;
    TRY(file_load(a, path_join(a, output, "model.onnx"), &content, error));
    absorb(content.data, content.size);
    return QRT_OK;
}

static qrt_status read_output(void)
{
    arena *a = NULL;
    const qrt_status status = guarded(absorb_output, &a, &test_error);
    arena_destroy(a);
    return status;
}

static void quantize(void)
{
    qrt_result *report = NULL;
    PERSIST(qrt_quantize(path, output, WORDS("data", sentences, "threads", "1"), NULL, &report,
                         &test_error));
    qrt_result_release(report);
    PERSIST(read_output());
}

static const char *json_source;

static qrt_status absorb_parsed(void *context, qrt_error *error)
{
    arena *a = *(arena **)context = arena_create(NULL);
    json_t *json = NULL;
    TRY(json_read_bytes(a, "text", json_source, strlen(json_source), &json, error));
    const char *string = json_string_value(json_array_get(json, 1));
    absorb(&(double){json_number_value(json_array_get(json, 0))}, sizeof(double));
    absorb(string, strlen(string));
    return QRT_OK;
}

static void parse_json(void)
{
    arena *a = NULL;
    PERSIST(guarded(absorb_parsed, &a, &test_error))
    {
        arena_destroy(a);
        a = NULL;
    }
    arena_destroy(a);
}

/* ---- The tests ---- */

static void fail_each_request(const char *name, void (*work)(void), size_t sample)
{
    if (only_work && strcmp(name, only_work) != 0)
        return;
    work(); /* loads the plugin, and whatever libraries keep for good */
    digest = 0;
    const request_numbers numbers = shortage_survey(work, depth);
    const uint64_t expected = digest;
    const size_t step = sampled ? 1 + numbers.count / sample : 1;
    if (sample != SIZE_MAX)
        printf("%s: %zu of %zu requests\n", name, (numbers.count + step - 1) / step,
               numbers.items[numbers.count - 1]);
    const size_t held = resources_held();
    for (size_t i = 0; i < numbers.count; i += step) {
        digest = 0;
        shortage_at(failing = numbers.items[i], work);
        if (digest != expected)
            fail_msg("with request %zu failing, the answer is another", failing);
        if (resources_held() != held)
            fail_msg("with request %zu failing, something is kept", failing);
    }
}

static void quantize_classifier(void)
{
    path = tiny_model("model", TINY_CLASSIFIER);
    sentences = sentence_file("sentences.txt", 2);
    output = test_path("int8");
    quantize();
}

static void tensors_through_any_failure(void **state)
{
    quantize_classifier();
    batches[0] = random_tokens(1, 3);
    batches[1] = random_tokens(2, 5);
    options = WORDS("threads", "1");
    fail_each_request("checkpoint", open_and_run, 60);
    path = output;
    fail_each_request("int8", open_and_run, 60);

    path = test_path("cnn.onnx");
    assert_ok(onnx_write(tiny_resnet(), path, &test_error));
    image = random_tensor(4, (int64_t[]){1, 3, 8, 8});
    options = WORDS("threads", "3", "streams", "2");
    fail_each_request("cnn", open_and_run, 40);
}

static void planning_again_through_any_failure(void **state)
{
    builder b = new_builder();
    graph *g = b.graph;
    g->dims->allowed = ASSUME_NOTHING;
    value *x = graph_add_input(g, "x", QRT_F32, 1, (const dim *[]){dim_symbol(g->dims, "m")});
    value *y = graph_add_input(g, "y", QRT_F32, 1, (const dim *[]){dim_symbol(g->dims, "n")});
    value *rest = BUILD(&b, OP_SLICE, x, graph_int64s(g, (int64_t[]){1}, 1),
                        graph_int64s(g, (int64_t[]){9}, 1));
    graph_add_output(g, "sum", BUILD(&b, OP_ADD, rest, y));
    path = test_path("sum.onnx");
    assert_ok(onnx_write(g, path, &test_error));
    options = WORDS("threads", "1", "device", "CPU");
    fail_each_request("variants", open_and_plan_again, 60);
}

/* y, followed 3 times by the places of the nonzero numbers in x. */
static void loops_through_any_failure(void **state)
{
    builder b = new_builder();
    graph *g = b.graph;
    value *x = graph_add_input(g, "x", QRT_F32, 1, (const dim *[]){dim_symbol(g->dims, "m")});
    value *y = graph_add_input(g, "y", QRT_F32, 1, (const dim *[]){dim_symbol(g->dims, "n")});
    body *in = body_open(test_arena, g, 1);
    builder inner = {.graph = in->graph, .name = "step", .error = &test_error};
    body_start_loop(in, graph_scalar(g, QRT_I64, 3), NULL, 0, 0);
    value *so_far = body_carry(in, "so_far", y, 1);
    value *places = BUILD(&inner, OP_NON_ZERO, body_capture(in, x));
    value *added = build_cast(&inner, build_reshape(&inner, places, places->shape + 1, 1), QRT_F32);
    graph_add_output(in->graph, "condition", graph_scalar(in->graph, QRT_BOOL, 1));
    graph_add_output(in->graph, "more",
                     BUILD_WITH(&inner, OP_CONCAT, ATTRS(ATTR_INT("axis", 0)), so_far, added));
    graph_add_output(g, "all", build_loop(&b, in, 1)->outputs[0]);
    path = test_path("loop.onnx");
    assert_ok(onnx_write(g, path, &test_error));
    options = WORDS("threads", "1", "device", "CPU");
    fail_each_request("loop", open_and_plan_again, 60);
}

static void text_through_any_failure(void **state)
{
    const struct {
        const char *name, *path;
        qrt_status (*call)(qrt_model *m, qrt_result **result);
    } works[] = {{"classify", tiny_model("classifier", TINY_CLASSIFIER), classify},
                 {"answer", tiny_model("answerer", TINY_ANSWERER), answer},
                 {"embed", tiny_model("encoder", TINY_ENCODER), embed},
                 {"generate", tiny_t5("t5", TINY_T5), generate}};
    for (size_t i = 0; i < COUNT_OF(works); i++) {
        path = works[i].path;
        text_call = works[i].call;
        fail_each_request(works[i].name, open_and_call, 25);
    }
}

static void quantizing_through_any_failure(void **state)
{
    quantize_classifier();
    const size_t entries = count_entries(test_path(""));
    fail_each_request("quantize", quantize, 25);
    assert_int_equal(count_entries(test_path("")), entries);
}

/* jansson's buffer grows at one byte of a token, which these lengths put at every place in it. */
static void json_tokens_of_any_length_through_any_failure(void **state)
{
    const int usual_depth = depth;
    depth = 0;
    for (int length = 1; length < 70; length++) {
        json_source = arena_printf(test_arena, "[1%0*d,\"\"]", length, 0);
        fail_each_request("json", parse_json, SIZE_MAX);
        json_source = arena_printf(test_arena, "[1,\"%0*d\\n\",2]", length, 0);
        fail_each_request("json", parse_json, SIZE_MAX);
    }
    depth = usual_depth;
}

int main(int argc, char **argv)
{
    sampled = argc == 1;
    depth = sampled ? depth : (int)strtol(argv[1], NULL, 10);
    only_work = argc > 2 ? argv[2] : NULL;
    const struct CMUnitTest tests[] = {
        TEST(json_tokens_of_any_length_through_any_failure),
        TEST(tensors_through_any_failure),
        TEST(planning_again_through_any_failure),
        TEST(loops_through_any_failure),
        TEST(text_through_any_failure),
        TEST(quantizing_through_any_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
