#include "cli/common_options.h"

#include "core/base/pool.h"

const option model_operand = {.name = "MODEL", .is_path = true};
const option model_output_option = {
    .name = "-o",
    .alias = "--output",
    .placeholder = "OUT",
    .help = "An .onnx file, or with any other name a folder that is a MODEL again.",
    .is_path = true};

const option config_option = {.name = "--config",
                              .placeholder = "FILE.ini",
                              .help = "Read options from a file. Flags win over it."};
const option threads_option = {
    .name = "--threads",
    .kind = OPTION_INTEGER,
    .placeholder = "N",
    .help = "Use at most N threads. Default: one for each core that the process may use.",
    .min = 1,
    .max = MAX_THREADS};
const option verbose_option = {.name = "--verbose",
                               .kind = OPTION_SWITCH,
                               .help = "Say on standard error what was chosen, and why."};
static const option json_option = {
    .name = "--json", .kind = OPTION_SWITCH, .help = "Print the result as one JSON object."};

const option_group general_group = {
    "General", OPTIONS(&json_option, &threads_option, &config_option, &verbose_option)};

const option device_option = {
    .name = "-d",
    .alias = "--device",
    .placeholder = "DEVICE",
    .help = "A name from `qrt devices`, GPU, AUTO (the default), or candidates as AUTO:GPU,CPU."};
const option keep_padding_option = {.name = "--keep-padding",
                                    .kind = OPTION_SWITCH,
                                    .help = "Compute padded tokens, which qrt otherwise skips."};
const option keep_dead_rows_option = {
    .name = "--keep-dead-rows",
    .kind = OPTION_SWITCH,
    .help = "Compute the rows that no output reads, which qrt otherwise skips."};

const option fold_batch_norm_option = {
    .name = "--fold-batch-norm",
    .kind = OPTION_CHOICE,
    .choices = norm_folding_names,
    .help = "The layers that take in a BatchNormalization after them. Default: all."};

const option_group device_group = {
    "Device",
    OPTIONS(&device_option, &keep_padding_option, &keep_dead_rows_option, &fold_batch_norm_option)};

bool wants_json(const arguments *args)
{
    return option_on(args, &json_option);
}

norm_folding norm_folding_from(const arguments *args)
{
    return (norm_folding)option_integer(args, &fold_batch_norm_option, FOLD_INTO_ALL);
}

session_options session_options_from(const arguments *args)
{
    return (session_options){.device = option_text(args, &device_option),
                             .threads = (size_t)option_integer(args, &threads_option, 0),
                             .keep_padding = option_on(args, &keep_padding_option),
                             .keep_dead_rows = option_on(args, &keep_dead_rows_option),
                             .norm_folding = norm_folding_from(args)};
}
