/* A benchmark's report. As text, it ends with the lines that benchmark_app ends with. */
#ifndef QRT_CLI_COMMANDS_BENCH_REPORT_H
#define QRT_CLI_COMMANDS_BENCH_REPORT_H

#include "cli/commands/bench/measure.h"
#include "cli/profile.h"

#define MEDIAN_PERCENTILE 50

typedef struct report {
    qrt_session *session;
    double load_seconds;
    const char *const *files; /* of the inputs; NULL-terminated, and empty for generated ones */
    input_sets sets;          /* empty if the model was only compiled */
    measure_options loop;
    measurement measured;
    int percentile;  /* the one that heads the latencies */
    bool by_shape;   /* also give the latencies of each input set */
    profile profile; /* may be empty */
} report;

/* What is about to be measured; goes before report_print. */
void report_print_setting(arena *a, const report *r);

void report_print(arena *a, const report *r);
void report_print_json(arena *a, const report *r);

#endif
