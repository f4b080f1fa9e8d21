/* The measuring loop: requests on the input sets in turn, until both limits are reached. */
#ifndef QRT_CLI_COMMANDS_BENCH_MEASURE_H
#define QRT_CLI_COMMANDS_BENCH_MEASURE_H

#include "cli/commands/bench/inputs.h"
#include "tasks/generate/generator.h"

typedef struct measure_options {
    bool async;        /* keep every request in flight, each started again from its callback */
    size_t requests;   /* a multiple of `callers` */
    size_t callers;    /* if not async: the threads that run requests, each its own in turn */
    size_t iterations; /* at least so many */
    double seconds;    /* and for at least so long */
    double max_rate;   /* if not async: samples a second, or 0 for no limit */
    bool warm_up;      /* with one run that is not counted */
    bool set_inputs_once;
    const search_settings *search; /* for a session that generates; else NULL */
} measure_options;

typedef struct iteration {
    double seconds; /* from start to finish, so with any wait for a stream */
    size_t set;
    double first_token_seconds; /* when generating: from the start to the end of the first step */
    size_t tokens;              /* and the length of all the outputs */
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
