/* Runs whole generations: the `prepare` graph once, then the `step` graph for as long as a search
 * asks. The stepper manages the cache entries, so a search says only which row extends which. */
#ifndef QRT_RUNTIME_GENERATE_STEPPER_H
#define QRT_RUNTIME_GENERATE_STEPPER_H

#include "core/runtime/engine.h"
#include "core/runtime/generate/decoding_step.h"

typedef struct stepper stepper;

/* Derives the graphs from the encoder-decoder graph `g`, which must outlast the stepper, and
 * compiles them on a new engine. */
qrt_status stepper_create(arena *a, const graph *g, const session_options *options,
                          stepper **created, engine **running_on, qrt_error *error);

/* Runs one generation, on one stream and one device. `run` is for the `prepare` graph, with its
 * inputs set; its profile gets both graphs' nodes. Thread-safe, and never unwinds. */
qrt_status stepper_run(stepper *d, run_state *run, const decoding_driver *driver, qrt_error *error);

/* In a forked child, before engine_after_fork. Accepts NULL. */
void stepper_after_fork(stepper *d);

#endif
