/* A whole BERT, from its checkpoint, with every pass on. */
#include "core/formats/model.h"
#include "core/passes/passes.h"
#include "tests/plugins/opencl/trial.h"
#include "tests/support/quantizing.h"
#include "tests/support/tiny_model.h"

#include <stdlib.h>

enum { BATCH = 3, MAX_INPUTS = 3 };

typedef struct batch {
    named_tensor inputs[MAX_INPUTS];
    size_t count;
} batch;

static graph *read_bert(tiny_head head)
{
    model m = {0};
    assert_ok(model_read(test_arena, tiny_model("bert", head), &m, &test_error));
    assert_ok(graph_optimize(m.graph, &test_error));
    return m.graph;
}

/* Each sample has two more padded positions than the one before. */
static batch random_batch(const graph *g, int64_t length)
{
    batch b = {.count = g->inputs.count};
    for (size_t i = 0; i < b.count; i++) {
        const value *input = g->inputs.items[i];
        const tensor t =
            seeded_tensor(input->type, arena_printf(test_arena, "%d,%d", BATCH, (int)length));
        const bool mask = strstr(input->name, "mask");
        const uint32_t limit = strstr(input->name, "type") ? 2 : TINY_VOCABULARY;
        for (int64_t at = 0; at < BATCH * length; at++)
            element_set_integer(t.data, t.type, at,
                                mask ? at % length < length - 2 * (at / length)
                                     : test_random(limit));
        b.inputs[i] = (named_tensor){input->name, t};
    }
    return b;
}

static qrt_request *open_request(const graph *g, const char *device_name)
{
    const session_options options = {.device = device_name, .threads = 1, .profile = true};
    qrt_session *session = NULL;
    qrt_request *request = NULL;
    assert_ok(session_create(test_arena, g, &options, &session, &test_error));
    assert_ok(request_create(test_arena, session, &request, &test_error));
    return request;
}

static void run(qrt_request *request, const batch *b)
{
    assert_ok(request_run_with(request, b->inputs, b->count, &test_error));
}

/* The host prepares masks and indices; from the embedding on, the device does it all. */
static void assert_one_partition(const qrt_request *request, const char *linear_precision)
{
    const profile_row *rows = NULL;
    const size_t count = request_profile(request, &rows);
    size_t on_device = 0;
    size_t linears = 0;
    for (size_t i = 0; i < count; i++) {
        if (on_device == 0 && strcmp(rows[i].op, "Embedding") != 0 &&
            strcmp(rows[i].device, "REFERENCE") == 0)
            continue;
        assert_non_null(strstr(rows[i].device, "OPENCL"));
        assert_true(rows[i].seconds > 0);
        on_device++;
        linears +=
            strcmp(rows[i].op, "Linear") == 0 && strcmp(rows[i].precision, linear_precision) == 0;
    }
    assert_true(linears >= 6 * TINY_LAYERS);
}

static void check_against_reference(const graph *g, const char *precision, double tolerance)
{
    static const int64_t lengths[] = {7, TINY_POSITIONS, 5};
    qrt_request *got = open_request(g, "OPENCL");
    qrt_request *expected = open_request(g, "REFERENCE");
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        const batch b = random_batch(g, lengths[i]);
        run(got, &b);
        run(expected, &b);
        assert_one_partition(got, precision);
        assert_outputs_agree(got, expected, tolerance);
    }
}

static void an_fp32_classifier_is_one_partition_and_matches_the_reference(void **state)
{
    (void)state;
    check_against_reference(read_bert(TINY_CLASSIFIER), "fp32", 1e-4);
}

static void an_fp32_answerer_is_one_partition_and_matches_the_reference(void **state)
{
    (void)state;
    check_against_reference(read_bert(TINY_ANSWERER), "fp32", 1e-4);
}

static qrt_status give_once(void *user, calibration_batch *next, qrt_error *error)
{
    (void)error;
    batch *b = user;
    *next = (calibration_batch){b->inputs, b->count, .samples = b->count ? BATCH : 0};
    b->count = 0;
    return QRT_OK;
}

/* A last bit of a float may move a quantized value by a whole step. */
static void an_int8_classifier_is_one_partition_and_matches_the_reference(void **state)
{
    (void)state;
    graph *g = read_bert(TINY_CLASSIFIER);
    batch data = random_batch(g, TINY_POSITIONS);
    quantize_report report = {0};
    assert_ok(quantize_graph(g, &(quantize_options){.session.device = "REFERENCE"},
                             &(quantize_callbacks){.user = &data, .next_batch = give_once}, &report,
                             &test_error));
    check_against_reference(g, "int8", 2e-2);
}

static void neither_a_new_length_nor_a_second_start_builds_from_source(void **state)
{
    (void)state;
    setenv("QRT_CACHE_DIR", test_path("cache"), 1);
    const graph *g = read_bert(TINY_CLASSIFIER);
    const batch first = random_batch(g, 6);
    const batch longer = random_batch(g, TINY_POSITIONS);

    log_restart();
    qrt_request *request = open_request(g, "OPENCL");
    run(request, &first);
    const size_t kernels = log_count("built from source");
    assert_true(kernels > 0);

    log_restart();
    run(request, &longer);
    assert_int_equal(log_count("OpenCL kernel"), 0);

    qrt_request *second = open_request(g, "OPENCL");
    run(second, &longer);
    assert_int_equal(log_count("built from source"), 0);
    assert_int_equal(log_count("loaded from the cache"), kernels);
    assert_outputs_agree(second, request, EXACT);
}

int main(void)
{
    require_opencl();
    const struct CMUnitTest tests[] = {
        TEST(an_fp32_classifier_is_one_partition_and_matches_the_reference),
        TEST(an_fp32_answerer_is_one_partition_and_matches_the_reference),
        TEST(an_int8_classifier_is_one_partition_and_matches_the_reference),
        TEST(neither_a_new_length_nor_a_second_start_builds_from_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
