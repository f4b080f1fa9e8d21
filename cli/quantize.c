#include "quant/quantize.h"
#include "cli/common_options.h"
#include "cli/files.h"
#include "cli/interrupt.h"
#include "cli/print.h"
#include "cli/progress.h"
#include "cli/spot_check.h"
#include "cli/task_options.h"
#include "core/formats/onnx/onnx.h"
#include "tasks/batch.h"
#include "tasks/model_output.h"

#include <math.h>

enum { PER_CHANNEL, PER_TENSOR };

static const option output_option = {
    .name = "-o",
    .alias = "--output",
    .placeholder = "OUT",
    .help = "An .onnx file, or with any other name a folder that is a MODEL again."};
static const option samples_option = {
    .name = "--samples",
    .kind = OPTION_INTEGER,
    .placeholder = "N",
    .help = "Calibrate on N samples, drawn from the whole file by a fixed seed. Default: 300.",
    .min = 1,
    .max = MAX_COUNT};
static const option approach_option = {
    .name = "--approach",
    .kind = OPTION_CHOICE,
    .help = "How activations get their scales. Both values fix them from the data.",
    .choices = (const char *const[]){"auto", "static", NULL}};
static const option weights_option = {
    .name = "--weights",
    .kind = OPTION_CHOICE,
    .help = "A scale for each output channel (the default), or one for a whole weight.",
    .choices =
        (const char *const[]){[PER_CHANNEL] = "per-channel", [PER_TENSOR] = "per-tensor", NULL}};
static const option ignore_option = {
    .name = "--ignore",
    .placeholder = "PATTERN",
    .help = "Keep in float the layers whose name or op matches, as in '*classifier*' or "
            "Embedding. `qrt inspect` lists them. May be repeated.",
    .repeatable = true};

typedef struct job {
    arena *arena;
    const arguments *args;
    session_options placement;
    dataset *data;
    task *task;
    model source;
    model_output *output;
    batch_source *calibration;
    size_t calibrated; /* samples so far */

    quantize_report report;
    size_t bytes_after;
    spot_check before, after;
    spot_check_difference difference;
} job;

static qrt_status next_batch(void *user, calibration_batch *next, qrt_error *error)
{
    job *j = user;
    batch b;
    TRY(batches_next(j->calibration, &b, error));
    if (b.samples == 0)
        return QRT_OK;
    j->calibrated += b.samples;
    *next = (calibration_batch){.inputs = b.inputs,
                                .input_count = b.input_count,
                                .samples = b.rows,
                                .mask = b.real,
                                .sequence = b.length};
    return QRT_OK;
}

static bool show_progress(void *user, quantize_stage stage, size_t done, size_t total)
{
    const job *j = user;
    if (stage == STAGE_CALIBRATING)
        progress_show("Calibrating", j->calibrated, batches_sample_count(j->calibration));
    else
        progress_show("Quantizing", done, total);
    return !interrupted();
}

/* Everything that can be refused, before the long work. */
static qrt_status prepare(job *j, qrt_error *error)
{
    arena *a = j->arena;
    const data_options columns = data_options_from(j->args);
    const char *output_path = option_text(j->args, &output_option);
    TRY(dataset_read(a, option_text(j->args, &data_option), &columns, &j->data, error));
    TRY(load_model(a, option_text(j->args, &model_operand), &j->source, error));
    TRY(open_task(a, j->args, &j->source, j->data, &j->task, error));
    TRY(calibration_open(a, j->task, j->data, (size_t)option_integer(j->args, &samples_option, 0),
                         &j->calibration, error));
    interrupt_defer();
    return model_output_open(a, output_path, &j->source, option_text(j->args, &tokenizer_option),
                             &j->output, error);
}

/* Quantizes a copy of the graph, so that a mistake in the options shows before the original is
 * timed. */
static qrt_status quantize_and_write(job *j, qrt_error *error)
{
    quantize_options options = {.session = j->placement};
    if (option_integer(j->args, &weights_option, PER_CHANNEL) == PER_TENSOR)
        TRY(rules_add(j->arena, &options.rules,
                      (layer_rule){.key = "weights", .value = "per-tensor"}, error));
    size_t count = 0;
    const char *const *ignored = option_texts(j->args, &ignore_option, &count);
    for (size_t i = 0; i < count; i++)
        TRY(rules_add(j->arena, &options.rules,
                      (layer_rule){ignored[i], "approach", .value = "float"}, error));
    const quantize_callbacks callbacks = {j, next_batch, show_progress};
    graph *g = graph_clone(j->arena, j->source.graph);
    TRY(quantize_graph(g, &options, &callbacks, &j->report, error));
    return onnx_write(g, j->output->onnx_path, error);
}

static qrt_status try_result(job *j, qrt_error *error)
{
    model written = {0};
    TRY(load_model(j->arena, j->output->model_path, &written, error));
    j->bytes_after = written.bytes;
    TRY(spot_check_run(j->arena, written.graph, j->task, j->data, &j->placement, &j->after, error));
    return spot_check_compare(&j->before, &j->after, &j->difference, error);
}

static void print_as_json(const job *j)
{
    arena *a = j->arena;
    json_t *result = json_keep(a, json_object());
    put(result, "quantized", count_json(j->report.quantized.count));
    json_t *kept = put(result, "kept_float", json_array());
    for (size_t i = 0; i < j->report.kept_float.count; i++)
        append(kept, text_json(a, j->report.kept_float.items[i].node));
    put(result, "samples", count_json(j->calibrated));
    put(result, "trials", count_json(0));
    put(result, "bytes_before", count_json(j->source.bytes));
    put(result, "bytes_after", count_json(j->bytes_after));
    put(result, "device", text_json(a, j->after.device));
    put(result, "ms_before", number_json(j->before.seconds_per_sample * MS_PER_SECOND));
    put(result, "ms_after", number_json(j->after.seconds_per_sample * MS_PER_SECOND));
    put(result, "agreement", number_json(j->difference.agreement));
    put(result, "relative_error", number_json(j->difference.relative_error));
    print_json(result);
}

static void print_before_and_after(const job *j)
{
    arena *a = j->arena;
    const double mib_before = (double)j->source.bytes / BYTES_PER_MIB;
    const double mib_after = (double)j->bytes_after / BYTES_PER_MIB;
    const double ms_before = j->before.seconds_per_sample * MS_PER_SECOND;
    const double ms_after = j->after.seconds_per_sample * MS_PER_SECOND;
    table t = {.arena = a, .layout = "lrrl"};
    TABLE_ROW(&t, "", "Before", "After", "Ratio");
    TABLE_ROW(&t, "Size", arena_printf(a, "%.1f MiB", mib_before),
              arena_printf(a, "%.1f MiB", mib_after),
              arena_printf(a, "%.1f%% of the size", 100 * mib_after / mib_before));
    TABLE_ROW(&t, "Time per sample", arena_printf(a, "%.2f ms", ms_before),
              arena_printf(a, "%.2f ms", ms_after),
              arena_printf(a, "%.2fx the speed", ms_before / ms_after));
    table_print(&t);
}

static void print_as_text(const job *j)
{
    progress_erase();
    printf("Wrote %s: %zu layers in INT8, calibrated on %zu samples.\n",
           option_text(j->args, &output_option), j->report.quantized.count, j->calibrated);
    for (size_t i = 0; i < j->report.kept_float.count; i++) {
        const layer_report *layer = &j->report.kept_float.items[i];
        printf("Kept in float: %s (%s)\n", layer->node, layer->reason);
    }
    putchar('\n');
    print_before_and_after(j);
    printf("\nRun on %s with %zu samples of the data, the outputs differ by %.2f%%",
           j->after.device, j->after.samples, 100 * j->difference.relative_error);
    if (!isnan(j->difference.agreement))
        printf(" and %.0f%% of the labels agree", 100 * j->difference.agreement);
    puts(".");
}

static qrt_status run(arena *a, const arguments *args, qrt_error *error)
{
    job j = {.arena = a, .args = args, .placement = session_options_from(args)};
    j.placement.one_device = true;
    TRY(prepare(&j, error));
    TRY(quantize_and_write(&j, error));
    TRY(spot_check_run(a, j.source.graph, j.task, j.data, &j.placement, &j.before, error));
    const qrt_status status = try_result(&j, error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "the quantized model failed its check, and was not kept");
    TRY(interrupt_check(error));
    TRY(model_output_commit(a, j.output, error));
    if (wants_json(args))
        print_as_json(&j);
    else
        print_as_text(&j);
    return QRT_OK;
}

static qrt_status check(const arguments *args, qrt_error *error)
{
    TRY(require_option(args, &model_operand, error));
    TRY(require_option(args, &output_option, error));
    return require_option(args, &data_option, error);
}

static const option_group own_group = {"Quantization",
                                       OPTIONS(&output_option, &data_option, &samples_option,
                                               &approach_option, &weights_option, &ignore_option)};

const command quantize_command = {
    .name = "quantize",
    .summary = "Quantize a model to INT8, calibrating on samples of your data",
    .usage = "quantize MODEL --data FILE -o OUT",
    .operand = &model_operand,
    .groups = GROUPS(&own_group, &task_group, &column_group, &device_group, &general_group),
    .check = check,
    .run = run,
};
