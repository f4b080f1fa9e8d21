#include "cli/common_options.h"
#include "cli/fusions.h"
#include "cli/interrupt.h"
#include "core/passes/passes.h"
#include "jobs/save/model_output.h"

#include <stdio.h>

enum level { CONVERT, SIMPLIFY, FUSE };

static const option level_option = {
    .name = "--level",
    .kind = OPTION_INTEGER,
    .placeholder = "N",
    .help = "0 only converts, 1 also folds constants and shapes, and 2, the default, also fuses.",
    .min = CONVERT,
    .max = FUSE};
static const option float16_option = {
    .name = "--float16",
    .kind = OPTION_SWITCH,
    .help =
        "Store the weights as FP16, which halves the file. Inputs and outputs keep their types."};
static const option int32_option = {
    .name = "--input-int32", .kind = OPTION_SWITCH, .help = "Make the int64 inputs int32."};

static qrt_status rewrite(const arguments *args, enum level level, graph *g, qrt_error *error)
{
    const bool halves = option_on(args, &float16_option), int32 = option_on(args, &int32_option);
    if (graph_is_seq2seq(g) && (level != FUSE || halves || int32))
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: an encoder-decoder model takes level 2 alone, without %s or %s", g->source,
                    float16_option.name, int32_option.name);
    if (level != CONVERT)
        TRY(level == FUSE ? graph_optimize_with(g, norm_folding_from(args), error)
                          : graph_simplify(g, error));
    if (int32)
        TRY(take_int32_inputs(g, error));
    return halves ? store_weights_as_halves(g, error) : QRT_OK;
}

static void report(arena *a, const arguments *args, const model *source, const model *written,
                   bool fuses)
{
    if (wants_json(args)) {
        json_t *result = json_keep(a, json_object());
        describe_fusions(a, source->graph, fuses, result);
        put(result, "bytes_before", count_json(source->bytes));
        put(result, "bytes_after", count_json(written->bytes));
        print_json(result);
        return;
    }
    print_fusions(a, source->graph, fuses);
    printf("Wrote %s: %.1f MiB, from %.1f MiB\n", option_text(args, &model_output_option),
           (double)written->bytes / BYTES_PER_MIB, (double)source->bytes / BYTES_PER_MIB);
}

static qrt_status run(arena *a, const arguments *args, qrt_error *error)
{
    const enum level level = (enum level)option_integer(args, &level_option, FUSE);
    model source = {0}, written = {0};
    model_output *output = NULL;
    TRY(model_read(a, option_text(args, &model_operand), &source, error));
    TRY(rewrite(args, level, source.graph, error));
    interrupt_defer();
    TRY(model_output_open(a, option_text(args, &model_output_option), &source, NULL, &output,
                          error));
    TRY(model_output_write(output, source.graph, error));
    TRY(model_read(a, output->model_path, &written, error));
    TRY(interrupt_check(error));
    TRY(model_output_commit(a, output, error));
    report(a, args, &source, &written, level == FUSE);
    return QRT_OK;
}

static qrt_status check(const arguments *args, qrt_error *error)
{
    TRY(require_option(args, &model_operand, error));
    return require_option(args, &model_output_option, error);
}

static const option_group own_group = {"Optimisation",
                                       OPTIONS(&model_output_option, &level_option, &float16_option,
                                               &int32_option, &fold_batch_norm_option)};

const command optimize_command = {
    .name = "optimize",
    .summary = "Write a simplified, fused model as standard ONNX",
    .usage = "optimize MODEL -o OUT",
    .operand = &model_operand,
    .groups = GROUPS(&own_group, &general_group),
    .check = check,
    .run = run,
};
