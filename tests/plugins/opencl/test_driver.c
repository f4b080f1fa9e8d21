/* How the plugin treats a driver: see meddler.h. The device here gets the tiles of a GPU. */
#include "tests/plugins/opencl/meddler.h"
#include "tests/plugins/opencl/trial.h"

#include <stdlib.h>

/* Programs with no use for it come out of the preprocessor alike, and PoCL compiles them once. */
#define PRELUDE(body)                                                                              \
    "#ifdef DOT_KHR\n"                                                                             \
    "#define dot_4x8packed_ss_int pretended_dot\n"                                                 \
    "int pretended_dot(uint a, uint b) {" body "}\n"                                               \
    "#endif\n"

#define DOT_FUNCTION(type)                                                                         \
    PRELUDE("int4 p = convert_int4(as_" type "(a)) * convert_int4(as_char4(b));"                   \
            "return p.x + p.y + p.z + p.w;")

static const char right_dot[] = DOT_FUNCTION("char4");
static const char unsigned_dot[] = DOT_FUNCTION("uchar4");
static const char missing_dot[] = PRELUDE("return undeclared;");

/* Also empties qrt's cache. */
static void start_meddling(meddling how)
{
    meddle = how;
    observed = (observations){0};
    setenv("QRT_CACHE_DIR", test_path("cache"), 1);
    log_restart();
}

static trial int8_trial(const char *x_shape, const char *weight_shape)
{
    trial t = trial_begin();
    trial_output(&t, trial_int8_linear(&t, trial_input(&t, QRT_F32, x_shape),
                                       random_quant(QRT_I8, QRT_PER_ROW, 0, 0),
                                       trial_constant(&t, QRT_I8, weight_shape),
                                       random_quant(QRT_I8, QRT_PER_TENSOR, 0, 1)));
    return t;
}

static void gpus_are_numbered_first_and_listing_makes_nothing(void **state)
{
    (void)state;
    start_meddling((meddling){0});
    const device *second = NULL;
    assert_int_equal(fresh_opencl()->info.kind, QRT_KIND_GPU);
    assert_ok(device_open(test_arena, "OPENCL.1", &second, &test_error));
    assert_int_equal(second->info.kind, QRT_KIND_CPU);
    assert_int_equal(observed.live_objects, 0);
    assert_int_equal(observed.source_builds, 0);
}

static void a_dot_product_that_works_is_used(void **state)
{
    (void)state;
    start_meddling((meddling){.prelude = right_dot});
    trial t = int8_trial("70,130", "130,67");
    trial_check(&t, fresh_opencl(), CLOSE);
    assert_string_equal(t.profile[0].kernel, "quantize+gemm_int8_khr");
}

static void a_dot_product_with_wrong_sums_is_not_used(void **state)
{
    (void)state;
    start_meddling((meddling){.prelude = unsigned_dot});
    trial t = int8_trial("70,130", "130,67");
    trial_check(&t, fresh_opencl(), CLOSE);
    assert_string_equal(t.profile[0].kernel, "quantize+gemm_int8_portable");
    assert_int_equal(log_count("its sums are wrong"), 1);
}

static void a_dot_product_that_does_not_compile_is_tried_only_once(void **state)
{
    (void)state;
    start_meddling((meddling){.prelude = missing_dot});
    trial t = int8_trial("9,3", "3,2");
    trial_check(&t, fresh_opencl(), CLOSE);
    assert_string_equal(t.profile[0].kernel, "quantize+gemm_int8_portable");
    assert_int_equal(log_count("rejected the kernel dot_probe"), 1);

    observed.source_builds = 0;
    trial_check(&t, fresh_opencl(), CLOSE);
    assert_int_equal(observed.source_builds, 0);
}

static void a_binary_that_the_driver_rejects_is_rebuilt(void **state)
{
    (void)state;
    start_meddling((meddling){0});
    trial t = softmax_trial();
    trial_check(&t, fresh_opencl(), CLOSE);
    meddle.garbles_binaries = true;
    trial_check(&t, fresh_opencl(), CLOSE);
    assert_int_equal(log_count("softmax: built from source"), 2);
    assert_int_equal(log_count("loaded from the cache"), 0);
}

static void work_groups_shrink_to_the_kernels_own_limit(void **state)
{
    (void)state;
    start_meddling((meddling){.prelude = right_dot, .kernel_group_limit = 100});
    trial t = int8_trial("70,130", "130,67");
    trial_check(&t, fresh_opencl(), CLOSE);
    assert_int_equal(observed.largest_group, 64);
}

static void tensors_are_spread_over_buffers_that_the_device_allows(void **state)
{
    (void)state;
    enum { LIVE_AT_ONCE = 5 }; /* of 100 KiB each */
    start_meddling((meddling){0});
    trial t = trial_begin();
    value *chain[LIVE_AT_ONCE + 1] = {trial_input(&t, QRT_F32, "100,256")};
    for (int i = 1; i <= LIVE_AT_ONCE; i++)
        chain[i] = BUILD(&t.b, OP_TANH, chain[i - 1]);
    value *sum = chain[0];
    for (int i = 1; i <= LIVE_AT_ONCE; i++)
        sum = BUILD(&t.b, OP_ADD, sum, chain[i]);
    trial_output(&t, sum);
    trial_check(&t, fresh_opencl(), CLOSE);
    assert_true(observed.largest_buffer <= MEDDLED_LARGEST_BUFFER);
}

static void what_exceeds_the_largest_buffer_is_declined_or_out_of_memory(void **state)
{
    (void)state;
    start_meddling((meddling){.prelude = right_dot});
    const device *d = fresh_opencl();
    qrt_request *request = NULL;
    trial heavy_weights = int8_trial("1,600", "600,600");
    assert_ok(trial_run_on(&heavy_weights, test_arena, d, &request));
    assert_string_equal(heavy_weights.profile[0].device, "REFERENCE");

    trial many_rows = int8_trial("600,600", "600,1");
    assert_fails(trial_run_on(&many_rows, test_arena, d, &request), QRT_NO_MEMORY,
                 "the device's largest buffer");
}

static void sessions_share_weights_and_a_request_waits_once(void **state)
{
    (void)state;
    start_meddling((meddling){.prelude = right_dot});
    const session_options options = {.sole_device = fresh_opencl(), .verbatim = true, .threads = 1};
    const trial t = int8_trial("9,300", "300,300");
    qrt_session *session = NULL;
    assert_ok(session_create(test_arena, t.b.graph, &options, &session, &test_error));
    observed.largest_buffer = 0;
    assert_ok(session_create(test_arena, t.b.graph, &options, &session, &test_error));
    assert_true(observed.largest_buffer < 300 * 300);

    qrt_request *request = NULL;
    assert_ok(request_create(test_arena, session, &request, &test_error));
    assert_ok(request_run_with(request, t.inputs.items, t.inputs.count, &test_error));
    observed = (observations){0};
    assert_ok(request_run_with(request, t.inputs.items, t.inputs.count, &test_error));
    assert_int_equal(observed.waits, 1);
    assert_int_equal(observed.buffers_made, 0);
}

static qrt_status run_and_close(trial *t)
{
    arena *a = arena_create(test_arena);
    const device *d = NULL;
    qrt_request *request = NULL;
    assert_ok(device_open(a, "OPENCL", &d, &test_error));
    const qrt_status status = trial_run_on(t, a, d, &request);
    arena_destroy(a);
    return status;
}

static void each_failure_of_the_driver_is_reported_and_leaks_nothing(void **state)
{
    (void)state;
    start_meddling((meddling){.prelude = right_dot});
    trial t = int8_trial("9,3", "3,2");
    trial_output(&t, BUILD(&t.b, OP_GATHER, t.b.graph->outputs.items[0].value, INT64S(&t, 1)));
    assert_ok(run_and_close(&t));

    size_t failures = 0;
    for (bool failed = true; failed; failures += failed) {
        meddle.failing_call = failures + 1;
        const qrt_status status = run_and_close(&t);
        failed = meddle.failing_call == 0;
        assert_fails(status, failed ? QRT_NO_MEMORY : QRT_OK, failed ? "out of memory" : NULL);
        assert_int_equal(observed.live_objects, 0);
    }
    assert_true(failures > 20);
}

int main(void)
{
    require_opencl();
    const struct CMUnitTest tests[] = {
        TEST(gpus_are_numbered_first_and_listing_makes_nothing),
        TEST(a_dot_product_that_works_is_used),
        TEST(a_dot_product_with_wrong_sums_is_not_used),
        TEST(a_dot_product_that_does_not_compile_is_tried_only_once),
        TEST(a_binary_that_the_driver_rejects_is_rebuilt),
        TEST(work_groups_shrink_to_the_kernels_own_limit),
        TEST(tensors_are_spread_over_buffers_that_the_device_allows),
        TEST(what_exceeds_the_largest_buffer_is_declined_or_out_of_memory),
        TEST(sessions_share_weights_and_a_request_waits_once),
        TEST(each_failure_of_the_driver_is_reported_and_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
