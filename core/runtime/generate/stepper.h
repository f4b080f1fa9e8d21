/* Runs whole generations: `prepare` once, and then `step` for as long as a search asks. It keeps
 * the books of the caches, so that a search says only which row extends which. */
#ifndef QRT_RUNTIME_GENERATE_STEPPER_H
#define QRT_RUNTIME_GENERATE_STEPPER_H

#include "core/runtime/engine.h"
#include "core/runtime/generate/decoding_step.h"

typedef struct stepper stepper;

/* Derives the graphs from the encoder-decoder graph `g`, which must outlast the stepper, and
 * compiles them on a new engine. */
qrt_status stepper_create(arena *a, const graph *g, const session_options *options,
                          stepper **created, engine **running_on, qrt_error *error);

/* `run` is a job for the engine's first graph, with its inputs set; its profile gets the nodes of
 * both. One stream and one device do all the work. Thread-safe, and never unwinds. */
qrt_status stepper_run(stepper *d, run_state *run, const decoding_driver *driver, qrt_error *error);

/* In a forked child, before engine_after_fork. Accepts NULL. */
void stepper_after_fork(stepper *d);

#endif
