/* Planning again, for a request that a session's first plan cannot take.
 *
 * The first plan is read from the file with every default folded in, one rank for each input, and
 * all the assumptions of graph/assumptions.h. A *variant* is the same file read in another way and
 * compiled for the same streams. These are tried in turn until one takes the request:
 *
 *   1. the first reading, with the request's ranks and optional inputs;
 *   2. that reading with the request's extents of 1 fixed, so that they broadcast and all else
 * fuses;
 *   3. a reading that assumes nothing, which serves all other shapes;
 *   4. a reading with every extent fixed, if the third cannot be read, or Reshape meets a 0.
 *
 * The search ends early at a plan that assumed nothing. A variant is compiled only when a request
 * has passed its checks, so a request that is simply wrong copies no weights. The session keeps the
 * few variants that it used last. */
#ifndef QRT_RUNTIME_VARIANTS_H
#define QRT_RUNTIME_VARIANTS_H

#include "core/runtime/execute/run_state.h"
#include "core/runtime/session_options.h"

typedef struct variant_set variant_set;

/* For a session whose inputs are described, and whose `options` have an origin with a path. `first`
 * is the graph of its first plan. */
variant_set *variants_create(qrt_session *session, const session_options *options,
                             const graph *first);

/* Frees the variants; call it while the session's engine exists. Accepts NULL. */
void variants_release(variant_set *set);

typedef struct variant_request {
    const tensor *given; /* by the session's input; an optional one that is not given has type 0 */
    run_state *run;
    arena *arena; /* the run state's */
} variant_request;

/* Runs the request on a variant. With `misfits_first_plan`, `error` says why, and keeps that
 * message if no variant fits either. Thread-safe, and never unwinds. Call it without the session's
 * lock. */
qrt_status variants_run(variant_set *set, const variant_request *request, bool misfits_first_plan,
                        qrt_error *error);

/* In a forked child; see forks.c. Accepts NULL. */
void variants_after_fork(variant_set *set);

#endif
