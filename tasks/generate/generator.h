/* Turns each run of a request into a greedy or beam search: token ids in, token ids out. */
#ifndef QRT_TASKS_GENERATE_GENERATOR_H
#define QRT_TASKS_GENERATE_GENERATOR_H

#include "core/runtime/session.h"
#include "tasks/generate/search.h"

/* Called after each step, on the thread that runs the request. A failure ends the run. If another
 * device takes over, the search starts again. */
typedef qrt_status (*step_observer)(void *user, qrt_error *error);

typedef struct generator generator;

/* Installs the search on `request`, whose session generates. After `a` is destroyed, the request
 * needs a new generator before it runs again. `observer` may be NULL. */
generator *generator_attach(arena *a, qrt_request *request, const search_settings *settings,
                            step_observer observer, void *user);

/* As search_result, for the run that is under way or has just succeeded; valid until the next. */
search_output generator_result(const generator *g, size_t sample);

#endif
