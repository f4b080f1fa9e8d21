#include "jobs/optimize.h"
#include "cli/command.h"
#include "cli/print.h"

static qrt_status run(arena *a, const arguments *args, qrt_error *error)
{
    json_t *report;
    TRY(optimize_run(a, args, terminal_watcher, &report, error));
    if (wants_json(args)) {
        print_json(report);
        return QRT_OK;
    }
    print_fusions(a, report);
    printf("Wrote %s: %.1f MiB, from %.1f MiB\n", option_text(args, &model_output_option),
           json_number_value(json_object_get(report, "bytes_after")) / BYTES_PER_MIB,
           json_number_value(json_object_get(report, "bytes_before")) / BYTES_PER_MIB);
    return QRT_OK;
}

const command optimize_command = {
    .name = "optimize",
    .summary = "Write a simplified, fused model as standard ONNX",
    .usage = "optimize MODEL -o OUT",
    .operand = &model_operand,
    .groups = GROUPS(&optimize_group, &general_group),
    .required = OPTIONS(&model_operand, &model_output_option),
    .run = run,
};
