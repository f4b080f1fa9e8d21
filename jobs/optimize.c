#include "jobs/optimize.h"

#include "jobs/options/session.h"
#include "jobs/options/task.h"
#include "jobs/refit.h"
#include "jobs/report/parts.h"
#include "jobs/save/model_output.h"

enum level { CONVERT, SIMPLIFY, FUSE };

static const option level_option = {
    .name = "level",
    WHOLE_NUMBER(CONVERT, FUSE),
    .help = "0 only converts, 1 also folds constants and shapes, and 2, the default, also fuses."};
static const option float16_option = {
    .name = "float16",
    .kind = OPTION_SWITCH,
    .help =
        "Store the weights as FP16, which halves the file. Inputs and outputs keep their types."};
static const option int32_option = {
    .name = "input_int32", .kind = OPTION_SWITCH, .help = "Change int64 inputs to int32."};

const option_group optimize_group = {
    "Optimisation", .options = OPTIONS(&model_output_option, &level_option, &float16_option,
                                       &int32_option, &fold_batch_norm_option)};

static qrt_status rewrite(arena *a, const arguments *args, enum level level, const model *m,
                          qrt_error *error)
{
    graph *g = m->graph;
    const bool float16 = option_on(args, &float16_option), int32 = option_on(args, &int32_option);
    if (m->generates && (level != FUSE || float16 || int32))
        return FAIL(
            error, QRT_UNSUPPORTED,
            "%s: an encoder-decoder model needs {level} 2, without {float16} or {input_int32}",
            g->source);
    if (level != CONVERT)
        TRY(level == FUSE ? graph_optimize_with(g, norm_folding_from(args), error)
                          : graph_simplify(g, error));
    model_keep_any_rank(a, m, level == FUSE, norm_folding_from(args));
    if (int32)
        TRY(take_int32_inputs(g, error));
    return float16 ? store_weights_as_halves(g, error) : QRT_OK;
}

qrt_status optimize_run(arena *a, const arguments *args, watcher w, json_t **report,
                        qrt_error *error)
{
    const enum level level = (enum level)option_integer(args, &level_option, FUSE);
    model source = {0}, written = {0};
    model_output *output = NULL;
    TRY(model_read(a, option_text(args, &model_operand), &source, error));
    model_reading open = source.origin.reading;
    reading_for_writing(a, &source, ASSUME_USUAL, true, &open);
    TRY(model_refit_unoptimized(a, &source, &open, error));
    TRY(rewrite(a, args, level, &source, error));
    TRY(watcher_report(w, "Writing", 0, 0, error));
    TRY(model_output_open(a, option_text(args, &model_output_option), &source, NULL, &output,
                          error));
    TRY(model_output_write(output, source.graph, error));
    TRY(model_read(a, output->model_path, &written, error));
    TRY(watcher_report(w, "Saving", 0, 0, error));
    TRY(model_output_commit(a, output, error));
    *report = json_keep(a, json_object());
    describe_fusions(a, source.graph, level == FUSE, *report);
    put(*report, "bytes_before", count_json(source.bytes));
    put(*report, "bytes_after", count_json(written.bytes));
    return QRT_OK;
}
