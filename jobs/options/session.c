#include "jobs/options/session.h"

#include "core/base/pool.h"

enum { MAX_QUEUE = 1 << 20 };

const option threads_option = {
    .name = "threads",
    WHOLE_NUMBER(1, MAX_THREADS),
    .help = "Use at most N threads. Default: one for each core that the process may use."};
const option device_option = {
    .name = "-d",
    .alias = "device",
    .placeholder = "DEVICE",
    .help = "A name from `qrt devices`, GPU, AUTO (the default), or candidates as AUTO:GPU,CPU."};
const option keep_padding_option = {.name = "keep_padding",
                                    .kind = OPTION_SWITCH,
                                    .help = "Compute padded tokens, which qrt otherwise skips."};
const option keep_dead_rows_option = {
    .name = "keep_dead_rows",
    .kind = OPTION_SWITCH,
    .help = "Compute the rows that no output reads, which qrt otherwise skips."};

const option fold_batch_norm_option = {
    .name = "fold_batch_norm",
    .kind = OPTION_CHOICE,
    .choices = norm_folding_names,
    .help = "Which layers a following BatchNormalization is folded into. Default: all."};

static const option seed_option = {
    .name = "seed",
    WHOLE_NUMBER(0, INT64_MAX),
    .help = "Give the model's random ops the same numbers in every run. Default: new ones."};

const option_group device_group = {
    "Device", .options = OPTIONS(&device_option, &keep_padding_option, &keep_dead_rows_option,
                                 &fold_batch_norm_option, &seed_option)};

static const option hint_option = {
    .name = "hint",
    .kind = OPTION_CHOICE,
    .choices =
        (const char *const[]){[HINT_LATENCY] = "latency", [HINT_THROUGHPUT] = "throughput", NULL}};
static const option streams_option = {
    .name = "streams", .kind = OPTION_INTEGER, .min = 1, .max = MAX_THREADS};
static const option pin_option = {.name = "pin", .kind = OPTION_SWITCH};
static const option queue_limit_option = {
    .name = "queue_limit", .kind = OPTION_INTEGER, .min = 1, .max = MAX_QUEUE};
static const option padded_outputs_option = {
    .name = "padded_outputs",
    .kind = OPTION_CHOICE,
    .choices = (const char *const[]){[false] = "computed", [true] = "unspecified", NULL}};

const option_group stream_group = {
    .options = OPTIONS(&threads_option, &hint_option, &streams_option, &pin_option)};
const option_group request_group = {.options =
                                        OPTIONS(&queue_limit_option, &padded_outputs_option)};

norm_folding norm_folding_from(const arguments *args)
{
    return (norm_folding)option_integer(args, &fold_batch_norm_option, FOLD_INTO_ALL);
}

session_options session_options_from(const arguments *args)
{
    return (session_options){.device = option_text(args, &device_option),
                             .threads = (size_t)option_integer(args, &threads_option, 0),
                             .streams = (size_t)option_integer(args, &streams_option, 0),
                             .queue_limit = (size_t)option_integer(args, &queue_limit_option, 0),
                             .hint = (session_hint)option_integer(args, &hint_option, HINT_LATENCY),
                             .pin = option_on(args, &pin_option),
                             .keep_padding = option_on(args, &keep_padding_option),
                             .keep_dead_rows = option_on(args, &keep_dead_rows_option),
                             .padded_outputs_unspecified = option_on(args, &padded_outputs_option),
                             .seeded = option_integer(args, &seed_option, -1) >= 0,
                             .seed = (uint64_t)option_integer(args, &seed_option, 0),
                             .norm_folding = norm_folding_from(args)};
}
