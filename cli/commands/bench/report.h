/* A benchmark's report. As text, it ends with the lines that benchmark_app ends with. */
#ifndef QRT_CLI_COMMANDS_BENCH_REPORT_H
#define QRT_CLI_COMMANDS_BENCH_REPORT_H

#include "cli/commands/bench/flags.h"
#include "cli/profile.h"

typedef struct report {
    bench_plan plan;
    qrt_session *session;
    double load_seconds;
    input_sets sets; /* empty if the model was only compiled */
    measurement measured;
    profile profile; /* may be empty */
} report;

/* Prints what is about to be measured. Call it before report_print. */
void report_print_setting(arena *a, const report *r);

void report_print(arena *a, const report *r);
void report_print_json(arena *a, const report *r);

#endif
