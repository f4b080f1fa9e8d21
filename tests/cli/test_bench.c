#include "tests/cli/program.h"

#include "core/formats/onnx/onnx.h"
#include "core/ops/builder.h"

#include <fnmatch.h>

#define BENCH_JSON(...) QRT_JSON("bench", "-m", "m", "-d", "CPU", "-niter", "6", __VA_ARGS__)
#define BENCH(...) QRT("bench", "-m", "m", "-d", "CPU", "-niter", "6", __VA_ARGS__)

static void the_report_ends_as_benchmark_apps_does(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    const char *text = QRT_TEXT("bench", "-m", "m", "-shape", "[1,8],[1,8]", "-d", "CPU", "-api",
                                "sync", "-niter", "5");
    assert_contains(text, "Inputs are generated");
    static const char ending[] = "*\n"
                                 "[ INFO ] Execution Devices:['CPU']\n"
                                 "[ INFO ] Count:            5 iterations\n"
                                 "[ INFO ] Duration:         *.?? ms\n"
                                 "[ INFO ] Latency:\n"
                                 "[ INFO ]    Median:        *.?? ?s\n"
                                 "[ INFO ]    Average:       *.?? ?s\n"
                                 "[ INFO ]    Min:           *.?? ?s\n"
                                 "[ INFO ]    Max:           *.?? ?s\n"
                                 "[ INFO ] Throughput:   *.?? FPS\n";
    LIST(char) pattern = {0};
    for (size_t i = 0; i < sizeof ending; i++) {
        if (ending[i] == '[')
            LIST_PUSH(test_arena, pattern, '\\');
        LIST_PUSH(test_arena, pattern, ending[i]);
    }
    assert_int_equal(fnmatch(pattern.items, text, 0), 0);
}

static void the_figures_agree_with_each_other(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    for (const char *const *api = WORDS("sync", "async"); *api; api++) {
        const json_t *r =
            BENCH_JSON("-api", *api, "-b", "3", "-nireq", "4", "-latency_percentile", "100");
        assert_int_equal(number_at(r, "iterations"), 6);
        assert_float_equal(number_at(r, "throughput") * number_at(r, "duration_ms") / 1000, 6 * 3,
                           1e-3);
        const json_t *ms = item_at(r, "latency_ms");
        assert_true(0 < number_at(ms, "min") && number_at(ms, "min") <= number_at(ms, "median"));
        assert_true(number_at(ms, "median") <= number_at(ms, "p99"));
        assert_true(number_at(ms, "p100") == number_at(ms, "max"));
        assert_true(number_at(ms, "max") <= number_at(r, "duration_ms"));
        assert_true(number_at(r, "load_ms") > 0 && number_at(r, "first_inference_ms") > 0);
        assert_true(number_at(r, "peak_rss_mib") > 1);
    }
}

static void both_limits_and_the_rate_are_kept(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    const json_t *r = BENCH_JSON("-t", "0.05");
    assert_true(number_at(r, "iterations") >= 6 && number_at(r, "duration_ms") >= 50);
    for (const char *const *api = WORDS("sync", "async"); *api; api++) {
        r = BENCH_JSON("-api", *api, "-nireq", "4", "-max_irate", "100");
        assert_int_equal(number_at(r, "iterations"), 6);
        assert_true(number_at(r, "throughput") <= 100.001);
    }
    r = QRT_JSON("bench", "m", "-niter", "0");
    assert_int_equal(number_at(r, "iterations"), 0);
    assert_true(json_is_null(item_at(r, "latency_ms.median")));
    assert_refused(QRT("bench", "m", "-niter", "0", "-t", "1"), BAD_USAGE, "-t needs a run");
    assert_refused(QRT("bench", "m", "-niter", "0", "-shape", "[8]"), FAILED, "does not fit");
}

static const char *setting_of(const json_t *r)
{
    return arena_printf(test_arena, "%s %g/%g/%g", text_at(r, "api"), number_at(r, "requests"),
                        number_at(r, "streams"), number_at(r, "threads"));
}

static void flags_set_the_api_requests_streams_and_threads(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    assert_string_equal(setting_of(BENCH_JSON("-nthreads", "2")), "async 2/2/2");
    assert_string_equal(setting_of(BENCH_JSON("-nthreads", "2", "-hint", "latency")), "sync 1/1/2");
    assert_string_equal(setting_of(BENCH_JSON("-nthreads", "2", "-api", "sync")), "sync 1/1/2");
    assert_string_equal(setting_of(BENCH_JSON("--threads", "4", "-hint", "none", "-nstreams",
                                              "CPU:2", "-nireq", "5")),
                        "async 5/2/4");
    assert_string_equal(setting_of(BENCH_JSON("--instances", "1", "--cores-per-instance", "1")),
                        "async 1/1/1");
    assert_string_equal(
        setting_of(BENCH_JSON("--instances", "2", "--threads", "4", "-pin", "NO", "-api", "sync")),
        "sync 2/2/4");
    assert_refused(BENCH("--instances", "1000", "--cores-per-instance", "1000"), BAD_USAGE,
                   "need 1000000");
    assert_refused(BENCH("--instances", "1", "-nstreams", "2"), BAD_USAGE, "-nstreams cannot");
}

static void assert_shape(const json_t *r, const char *shape)
{
    assert_string_equal(text_at(r, "shape"),
                        arena_printf(test_arena, "input_ids%s,attention_mask%s,token_type_ids%s",
                                     shape, shape, shape));
}

static void every_notation_gives_the_shape_meant(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    assert_shape(BENCH_JSON("-shape", "[2,9]"), "[2,9]");
    assert_shape(BENCH_JSON("-shape", "[2, 9], [2, 9], [2, 9]"), "[2,9]");
    assert_shape(BENCH_JSON("-shape", "attention_mask[2,9]"), "[2,9]");
    assert_shape(BENCH_JSON("-shape", "[?,9]", "-b", "2", "-layout", "[NC]"), "[2,9]");
    assert_shape(BENCH_JSON("-shape", "[-1,1..20]", "-data_shape", "[2,9]"), "[2,9]");
    assert_shape(BENCH_JSON("-no_warmup"), "[1,32]");

    const json_t *r = BENCH_JSON("-data_shape", "[1,4][3,7]", "-pcseq");
    assert_shape(item_at(r, "by_shape.1"), "[3,7]");
    assert_int_equal(number_at(r, "by_shape.1.iterations"), 3);
}

static void token_inputs_share_a_shape_though_the_graph_does_not_tie_them(void **state)
{
    (void)state;
    graph *g = graph_create(test_arena, "untied");
    builder b = {.graph = g, .name = "copy", .error = &test_error};
    for (const char *const *name = WORDS("input_ids", "attention_mask", "token_type_ids"); *name;
         name++) {
        const dim *shape[] = {dim_symbol(g->dims, "batch"), dim_symbol(g->dims, "sequence")};
        value *input = graph_add_input(g, *name, QRT_I64, 2, shape);
        graph_add_output(g, arena_printf(test_arena, "%s_copy", *name),
                         BUILD(&b, OP_IDENTITY, input));
    }
    assert_ok(onnx_write(g, test_path("m.onnx"), &test_error));
    assert_shape(QRT_JSON("bench", "m.onnx", "-d", "REFERENCE", "-niter", "1", "-shape",
                          "attention_mask[2,9]"),
                 "[2,9]");
}

static void wrong_shapes_are_refused(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    for (const char *const *text =
             WORDS("1,8", "[1,8", "[1,0]", "[1,x]", "[1,8],", "[1,1,1,1,1,1,1,1,1]");
         *text; text++)
        assert_refused(BENCH("-shape", *text), BAD_USAGE, "expected dimensions");
    assert_refused(BENCH("-data_shape", "[1,?]"), BAD_USAGE, "a number for every dimension");
    assert_refused(BENCH("-shape", "inputs_ids[1,8]"), FAILED, "Did you mean \"input_ids\"?");
    assert_refused(BENCH("-shape", "[8]"), FAILED, "does not fit input \"input_ids\"");
    assert_refused(BENCH("-shape", "[1,8],[1,9]"), FAILED, "the model has 3 inputs");
    assert_refused(BENCH("-shape", "[1,8],[1,9],[1,8]", "--json"), FAILED, "[1,9]");
    assert_refused(BENCH("-shape", "[1,1..4]", "-data_shape", "[1,5]"), FAILED, "-shape rules out");
    assert_refused(BENCH("-shape", "[99999999999999999999,8]"), FAILED, "too large");
}

static void a_file_is_cut_into_batches_and_every_batch_is_run(void **state)
{
    (void)state;
    named_tensor inputs[TINY_INPUTS];
    tiny_model("m", TINY_CLASSIFIER);
    make_inputs(inputs, 4, 5);
    write_arrays("in.npz", inputs, TINY_INPUTS);
    assert_shape(BENCH_JSON("-i", "in.npz"), "[4,5]");
    const json_t *r = BENCH_JSON("-i", "in.npz", "-b", "2");
    assert_shape(r, "[2,5]");
    assert_string_equal(text_at(r, "inputs"), "file");
    assert_refused(BENCH("-i", "in.npz", "-shape", "[1,9]"), FAILED, "-shape rules out");
    assert_refused(BENCH("-i", "in.npz", "-b", "5"), FAILED, "too few");

    ((int64_t *)inputs[0].tensor.data)[4 * 5 - 1] = 777;
    write_arrays("in.npz", inputs, TINY_INPUTS);
    for (const char *const *api = WORDS("sync", "async"); *api; api++)
        assert_refused(BENCH("-i", "in.npz", "-b", "1", "-api", *api, "--json"), FAILED, "777");
}

static void counters_come_when_asked_for(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    assert_true(json_array_size(item_at(BENCH_JSON("-pc"), "profile")) > 0);
    assert_null(json_object_get(BENCH_JSON("-pc", "false"), "profile"));
    const json_t *sorted = item_at(BENCH_JSON("-pcsort", "sort"), "profile");
    for (size_t i = 1; i < json_array_size(sorted); i++)
        assert_true(number_at(json_array_get(sorted, i - 1), "ms") >=
                    number_at(json_array_get(sorted, i), "ms"));
}

static void a_flag_that_cannot_be_honoured_is_refused_with_the_reason(void **state)
{
    (void)state;
    assert_refused(BENCH("-ip", "u8"), BAD_USAGE, "-ip is not supported: inputs and outputs keep");
    assert_refused(BENCH("-report_type", "no_counters"), BAD_USAGE, "use --json");
    assert_refused(BENCH("-infer_precision", "bf16"), BAD_USAGE, "run in f32");
    assert_refused(BENCH("-nstreams", "GPU:2"), BAD_USAGE, "for the device in use");
    assert_refused(BENCH("-layout", "[CN]"), BAD_USAGE, "batch must come first");
    assert_refused(BENCH("-i", "images/"), BAD_USAGE, "expected an .npz");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_report_ends_as_benchmark_apps_does),
        TEST(the_figures_agree_with_each_other),
        TEST(both_limits_and_the_rate_are_kept),
        TEST(flags_set_the_api_requests_streams_and_threads),
        TEST(every_notation_gives_the_shape_meant),
        TEST(token_inputs_share_a_shape_though_the_graph_does_not_tie_them),
        TEST(wrong_shapes_are_refused),
        TEST(a_file_is_cut_into_batches_and_every_batch_is_run),
        TEST(counters_come_when_asked_for),
        TEST(a_flag_that_cannot_be_honoured_is_refused_with_the_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
