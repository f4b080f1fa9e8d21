/* The flags of `qrt bench`, most of them benchmark_app's, and what they ask for. */
#ifndef QRT_CLI_COMMANDS_BENCH_FLAGS_H
#define QRT_CLI_COMMANDS_BENCH_FLAGS_H

#include "cli/command.h"
#include "cli/commands/bench/measure.h"

#define MEDIAN_PERCENTILE 50

extern const option bench_model_option;
extern const option_group bench_input_group, bench_loop_group, bench_device_group,
    bench_search_group, bench_report_group, bench_refused_group;

typedef struct bench_plan {
    const char *cache_folder; /* or NULL */
    bool compile_only;
    session_options session;
    input_options inputs;
    measure_options loop; /* `requests` is 0 for one per stream */
    int percentile;
    bool by_shape, sort_profile;
} bench_plan;

/* Fails on flags that conflict, or that qrt cannot honour. A model that `generates` is measured for
 * latency unless a flag asks otherwise. */
qrt_status bench_plan_from(const arguments *args, bool generates, bench_plan *plan,
                           qrt_error *error);

#endif
