#include "cli/commands/bench/flags.h"

#include "cli/command.h"
#include "core/base/file.h"
#include "core/base/pool.h"
#include "core/base/settings.h"
#include "core/base/system.h"
#include "tasks/generate/settings.h"

#include <strings.h>

enum { DEFAULT_SECONDS = 10, MAX_SECONDS = 7 * 24 * 60 * 60, MAX_REQUESTS = 4096 };
enum { API_SYNC, API_ASYNC };
enum { WANT_LATENCY, WANT_NOTHING }; /* all later choices mean throughput */
enum { PIN_NO, PIN_YES };

#define CHOICES(...) .kind = OPTION_CHOICE, .choices = ((const char *const[]){__VA_ARGS__, NULL})
#define REAL(unit, high) .kind = OPTION_REAL, .placeholder = (unit), .max = (high)
#define REFUSED(flag, long_flag, reason)                                                           \
    (&(const option){flag, long_flag, OPTION_REFUSED, .help = (reason)})

const option bench_model_option = {"-m", "--path_to_model", .placeholder = "MODEL", .is_path = true,
                                   .help = "The model. The flag may be left out."};
static const option files_option = {
    "-i",
    "--paths_to_input",
    .placeholder = "IN.npz",
    .is_path = true,
    .repeatable = true,
    .help = "An array for each model input, by name. Split into batches if -b or -shape gives a "
            "batch size. May be repeated. Default: generated inputs, with masks of all ones."};
static const option shape_option = {
    "-shape", .placeholder = "SHAPES",
    .help = "[1,128] for all inputs, a shape per input in order, or input_ids[1,128],... by name. "
            "Default: 1 sample of 128 tokens."};
static const option data_shape_option = {
    "-data_shape", .placeholder = "SHAPES",
    .help = "Shapes to cycle through, as in [1,16][1,64], within the ranges of -shape."};
static const option batch_size_option = {"-b", "--batch_size", WHOLE_NUMBER(1, MAX_COUNT),
                                         .help = "The first dimension of every input."};
static const option layout_option = {"-layout", .placeholder = "LAYOUTS",
                                     .help = "Must put the batch first, as [NC] does."};
static const option load_from_file_option = {"-lfile", "--load_from_file", OPTION_BOOLEAN,
                                             .help = "No effect: qrt always loads from the file."};

const option_group bench_input_group = {
    "Model and inputs",
    .options = OPTIONS(&bench_model_option, &files_option, &shape_option, &data_shape_option,
                       &batch_size_option, &layout_option, &bind_option, &load_from_file_option)};

const option_group bench_search_group = {"Generation", .options = search_options};

static const option time_option = {
    "-t", "--time", REAL("SECONDS", MAX_SECONDS),
    .help = "Run for at least this long. Default: 10, unless -niter is given."};
static const option iterations_option = {
    "-niter", "--number_iterations", WHOLE_NUMBER(0, MAX_COUNT),
    .help = "Run at least N iterations; 0 only compiles the model."};
static const option api_option = {"-api", "--api_type",
                                  CHOICES([API_SYNC] = "sync", [API_ASYNC] = "async"),
                                  .help = "Default: sync with -hint latency, else async."};
static const option requests_option = {
    "-nireq", "--number_infer_requests", WHOLE_NUMBER(1, MAX_REQUESTS),
    .help = "How many requests. Default: one per stream if async."};
static const option rate_option = {"-max_irate", "--maximum_inference_rate", REAL("FPS", MAX_COUNT),
                                   .help = "Run at most this many samples a second."};
static const option no_warmup_option = {"-no_warmup", .kind = OPTION_SWITCH,
                                        .help = "Include the first inference in the measurement."};
static const option inference_only_option = {
    "-inference_only", "--inference_only", OPTION_BOOLEAN,
    .help = "Set the inputs once, not per iteration. They are never copied either way."};

const option_group bench_loop_group = {
    "Measuring", .options = OPTIONS(&time_option, &iterations_option, &api_option, &requests_option,
                                    &rate_option, &no_warmup_option, &inference_only_option)};

static const option target_option = {"--target_device", .placeholder = "DEVICE",
                                     .help = "The same as -d."};
static const option hint_option = {
    "-hint", "--perf_hint",
    CHOICES([WANT_LATENCY] = "latency", [WANT_NOTHING] = "none", "throughput", "tput",
            "cumulative_throughput", "ctput"),
    .help = "latency and none give one stream, and the others one for each thread. Default: "
            "latency with -api sync, else throughput."};
static const option streams_option = {"-nstreams", "--number_streams", .placeholder = "N",
                                      .help = "Requests that run at once: N, DEVICE:N or AUTO."};
static const option nthreads_option = {"-nthreads", "--number_threads",
                                       WHOLE_NUMBER(0, MAX_THREADS),
                                       .help = "The same as --threads; 0 is the default."};
static const option pin_option = {"-pin", "--infer_threads_pinning",
                                  CHOICES([PIN_NO] = "NO", [PIN_YES] = "YES"),
                                  .help = "Pin each thread to a core. Default: NO."};
static const option instances_option = {
    "--instances", WHOLE_NUMBER(1, MAX_THREADS),
    .help = "Run N streams side by side, each pinned to cores of its own."};
static const option cores_option = {"--cores-per-instance", WHOLE_NUMBER(1, MAX_THREADS),
                                    .help =
                                        "Default: the cores divided evenly among the instances."};
static const option precision_option = {
    "-infer_precision", .placeholder = "f32",
    .help = "The precision of the layers that are not quantized, which is always f32."};
static const option cache_option = {"-cdir", "--cache_dir", .placeholder = "DIR", .is_path = true,
                                    .help = "The folder for caches, as with QRT_CACHE_DIR."};

const option_group bench_device_group = {
    "Device", .options = OPTIONS(&device_option, &target_option, &hint_option, &streams_option,
                                 &nthreads_option, &pin_option, &instances_option, &cores_option,
                                 &precision_option, &cache_option, &keep_padding_option,
                                 &keep_dead_rows_option, &fold_batch_norm_option)};

static const option percentile_option = {"-latency_percentile", "--latency_percentile",
                                         WHOLE_NUMBER(1, 100),
                                         .help = "Report this percentile in place of the median."};
static const option counters_option = {"-pc", "--perf_counts", OPTION_BOOLEAN,
                                       .help = "Show the time of each node in one run."};
static const option sort_option = {"-pcsort", "--perf_counts_sort",
                                   CHOICES("no_sort", "sort", "simple_sort"),
                                   .help = "Like -pc, with the slowest node first unless no_sort."};
static const option by_shape_option = {"-pcseq", "--pcseq", OPTION_BOOLEAN,
                                       .help = "Also report latency for each set of inputs."};

const option_group bench_report_group = {
    "Report",
    .options = OPTIONS(&percentile_option, &counters_option, &sort_option, &by_shape_option)};

static const char own_types[] = "inputs and outputs keep the model's own types";
static const char no_preprocessing[] = "qrt measures the model alone, with no preprocessing";
static const char use_json[] = "use --json, and redirect it to a file";
static const char use_plugins[] = "qrt is extended by plugins, found through QRT_PLUGIN_PATH";
static const char use_config[] = "qrt's settings go in --config FILE.ini";

const option_group bench_refused_group = {
    "Flags of benchmark_app that are refused",
    .options = OPTIONS(
        REFUSED("-ip", "--input_precision", own_types),
        REFUSED("-op", "--output_precision", own_types),
        REFUSED("-iop", "--input_output_precision", own_types),
        REFUSED("--mean_values", NULL, no_preprocessing),
        REFUSED("--scale_values", NULL, no_preprocessing),
        REFUSED("-report_type", "--report_type", use_json),
        REFUSED("-report_folder", "--report_folder", use_json),
        REFUSED("-json_stats", "--json_stats", use_json),
        REFUSED("-exec_graph_path", "--exec_graph_path", "-pc lists the nodes that ran"),
        REFUSED("-extensions", "--extensions", use_plugins),
        REFUSED("-c", "--path_to_cldnn_config", use_plugins),
        REFUSED("-load_config", NULL, use_config), REFUSED("-dump_config", NULL, use_config))};

static qrt_status plan_shapes(const arguments *args, input_options *inputs, qrt_error *error)
{
    arena *a = args->arena;
    TRY(shapes_parse(a, shape_option.name, option_text(args, &shape_option), &inputs->shape,
                     error));
    TRY(shapes_parse(a, data_shape_option.name, option_text(args, &data_shape_option),
                     &inputs->data_shape, error));
    for (size_t e = 0; e < inputs->shape.entries.count; e++)
        if (inputs->shape.entries.items[e].shapes.count > 1)
            return FAIL(error, QRT_INVALID,
                        "-shape takes one shape for an input, and -data_shape several");
    for (size_t e = 0; e < inputs->data_shape.entries.count; e++) {
        const shape_sequence *shapes = &inputs->data_shape.entries.items[e].shapes;
        for (size_t i = 0; i < shapes->count; i++)
            if (!shape_is_fixed(&shapes->items[i]))
                return FAIL(error, QRT_INVALID, "-data_shape needs a number for every dimension");
    }
    return QRT_OK;
}

static qrt_status check_layout(const char *layout, qrt_error *error)
{
    const char *bracket = strchr(layout, '[');
    bool batch_first = bracket != NULL;
    for (; bracket; bracket = strchr(bracket + 1, '['))
        batch_first = batch_first && strncasecmp(bracket, "[N", 2) == 0;
    if (batch_first)
        return QRT_OK;
    return FAIL(error, QRT_UNSUPPORTED, "-layout %s: the batch must come first, as in [NC]",
                layout);
}

static qrt_status plan_inputs(const arguments *args, input_options *inputs, qrt_error *error)
{
    inputs->batch = option_integer(args, &batch_size_option, 0);
    inputs->files = option_texts(args, &files_option, NULL);
    inputs->binds = option_texts(args, &bind_option, NULL);
    for (const char *const *file = inputs->files; *file; file++)
        if (!path_has_suffix(*file, ".npz"))
            return FAIL(error, QRT_UNSUPPORTED,
                        "-i %s: expected an .npz file with an array for each input", *file);
    if (inputs->files[0])
        TRY(refuse_options(args, OPTIONS(&data_shape_option, &bind_option),
                           "is for generated inputs, and cannot be used with -i", error));
    if (option_given(args, &layout_option))
        TRY(check_layout(option_text(args, &layout_option), error));
    return plan_shapes(args, inputs, error);
}

/* A value may be written as DEVICE:VALUE, for the device in use or one of AUTO's candidates. */
static qrt_status value_for_device(const arguments *args, const option *o, const char *target,
                                   const char **text, qrt_error *error)
{
    *text = option_text(args, o);
    const char *colon = *text ? strchr(*text, ':') : NULL;
    if (!colon)
        return QRT_OK;
    const char *named = arena_text(args->arena, *text, (size_t)(colon - *text));
    const bool any_device = !target || strcasecmp(target, "AUTO") == 0;
    if (strchr(*text, ',') || !(any_device || strcasestr(target, named)))
        return FAIL(error, QRT_UNSUPPORTED, "%s %s: give one value, for the device in use", o->name,
                    *text);
    *text = colon + 1;
    return QRT_OK;
}

static qrt_status plan_streams(const arguments *args, session_options *session, qrt_error *error)
{
    const char *text;
    TRY(value_for_device(args, &streams_option, session->device, &text, error));
    if (text && strcasecmp(text, "AUTO") == 0) {
        session->hint = HINT_THROUGHPUT;
    } else if (text) {
        int64_t streams;
        TRY(parse_integer(streams_option.name, text, 1, MAX_THREADS, &streams, error));
        session->streams = (size_t)streams;
    }
    return QRT_OK;
}

static qrt_status plan_instances(const arguments *args, bench_plan *plan, qrt_error *error)
{
    TRY(refuse_options(args, OPTIONS(&streams_option, &requests_option),
                       "cannot be used with instances, which are one stream and request each",
                       error));
    const size_t available = plan->session.threads ? plan->session.threads : system_threads();
    size_t instances = (size_t)option_integer(args, &instances_option, 0);
    size_t cores = (size_t)option_integer(args, &cores_option, 0);
    if (cores == 0)
        cores = instances && available > instances ? available / instances : 1;
    if (instances == 0)
        instances = available > cores ? available / cores : 1;
    int cpus[MAX_THREADS];
    const size_t limit =
        plan->session.threads ? plan->session.threads : system_cpus(cpus, MAX_THREADS);
    if (instances * cores > limit)
        return FAIL(error, QRT_INVALID, "%zu instances of %zu cores need %zu, but %zu may be used",
                    instances, cores, instances * cores, limit);
    plan->session.streams = instances;
    plan->session.threads = instances * cores;
    plan->session.pin = option_integer(args, &pin_option, PIN_YES) == PIN_YES;
    plan->loop.requests = instances;
    plan->loop.callers = plan->loop.async ? 1 : instances;
    return QRT_OK;
}

static qrt_status plan_session(const arguments *args, bench_plan *plan, qrt_error *error)
{
    const option *const *devices = OPTIONS(&device_option, &target_option);
    const option *const *threads = OPTIONS(&threads_option, &nthreads_option);
    TRY(require_at_most_one(args, devices, error));
    TRY(require_at_most_one(args, threads, error));
    session_options *session = &plan->session;
    *session = session_options_from(args);
    session->device = option_text(args, option_among(args, devices));
    session->threads = (size_t)option_integer(args, option_among(args, threads), 0);
    session->pin = option_integer(args, &pin_option, PIN_NO) == PIN_YES;
    session->queue_limit = MAX_REQUESTS;
    session->profile = option_on(args, &counters_option) || option_given(args, &sort_option);
    if (option_given(args, &hint_option) ? option_integer(args, &hint_option, 0) > WANT_NOTHING
                                         : plan->loop.async)
        session->hint = HINT_THROUGHPUT;

    const char *precision;
    TRY(value_for_device(args, &precision_option, session->device, &precision, error));
    if (precision && strcasecmp(precision, "f32") != 0 && strcasecmp(precision, "fp32") != 0)
        return FAIL(error, QRT_UNSUPPORTED,
                    "-infer_precision %s is not supported: float layers run in f32, and `qrt "
                    "quantize` makes an INT8 model",
                    precision);
    if (option_given(args, &instances_option) || option_given(args, &cores_option))
        return plan_instances(args, plan, error);
    return plan_streams(args, session, error);
}

static void plan_loop(const arguments *args, bool generates, measure_options *loop)
{
    const bool several_at_once = option_among(
        args, OPTIONS(&streams_option, &requests_option, &instances_option, &cores_option));
    const int usual = generates && !several_at_once ? WANT_LATENCY : WANT_NOTHING;
    const bool for_latency = option_integer(args, &hint_option, usual) == WANT_LATENCY;
    loop->async =
        option_integer(args, &api_option, for_latency ? API_SYNC : API_ASYNC) == API_ASYNC;
    loop->requests = (size_t)option_integer(args, &requests_option, loop->async ? 0 : 1);
    loop->callers = 1;
    loop->iterations = (size_t)option_integer(args, &iterations_option, 0);
    loop->seconds = option_real(args, &time_option, loop->iterations ? 0 : DEFAULT_SECONDS);
    loop->max_rate = option_real(args, &rate_option, 0);
    loop->warm_up = !option_on(args, &no_warmup_option);
    loop->set_inputs_once = option_on(args, &inference_only_option);
}

qrt_status bench_plan_from(const arguments *args, bool generates, bench_plan *plan,
                           qrt_error *error)
{
    *plan =
        (bench_plan){.cache_folder = option_text(args, &cache_option),
                     .compile_only = option_integer(args, &iterations_option, 1) == 0,
                     .percentile = (int)option_integer(args, &percentile_option, MEDIAN_PERCENTILE),
                     .by_shape = option_on(args, &by_shape_option),
                     .sort_profile = option_integer(args, &sort_option, 0) != 0};
    if (plan->compile_only) {
        static const char no_run[] = "needs a run, and -niter 0 only compiles";
        TRY(refuse_options(args,
                           OPTIONS(&time_option, &files_option, &data_shape_option,
                                   &requests_option, &rate_option, &no_warmup_option,
                                   &inference_only_option),
                           no_run, error));
        TRY(refuse_options(args, bench_report_group.options, no_run, error));
    }
    TRY(plan_inputs(args, &plan->inputs, error));
    plan_loop(args, generates, &plan->loop);
    return plan_session(args, plan, error);
}
