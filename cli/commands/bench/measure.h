/* The measuring loop: cycles through the input sets for a minimum count and time. */
#ifndef QRT_CLI_COMMANDS_BENCH_MEASURE_H
#define QRT_CLI_COMMANDS_BENCH_MEASURE_H

#include "cli/commands/bench/inputs.h"
#include "tasks/generate/generator.h"

typedef struct measure_options {
    bool async;        /* keep every request in flight, each started again from its callback */
    size_t requests;   /* a multiple of `callers` */
    size_t callers;    /* if not async: how many threads share out the requests */
    size_t iterations; /* the minimum count */
    double seconds;    /* the minimum duration */
    double max_rate;   /* samples a second, or 0 for no limit */
    bool warm_up;      /* with one run that is not counted */
    bool set_inputs_once;
    const search_settings *search; /* for a session that generates; else NULL */
} measure_options;

typedef struct iteration {
    double seconds; /* from start to finish, including any wait for a stream */
    size_t set;
    double first_token_seconds; /* when generating: from the start to the end of the first step */
    size_t tokens;              /* when generating: the total length of the outputs */
} iteration;

typedef struct measurement {
    const iteration *iterations;
    size_t count, samples;
    double seconds, first_seconds;
    qrt_request *request; /* one that has run, for its profile */
} measurement;

qrt_status measure(arena *a, qrt_session *session, const input_sets *sets,
                   const measure_options *options, measurement *result, qrt_error *error);

#endif
