/* Makes each run of a request a search: token ids in, token ids out. */
#ifndef QRT_TASKS_GENERATE_GENERATOR_H
#define QRT_TASKS_GENERATE_GENERATOR_H

#include "core/runtime/session.h"
#include "tasks/generate/search.h"

/* Called after each step, on the thread that runs the request. A failure ends the run. If another
 * device takes over, the search starts again. */
typedef qrt_status (*step_observer)(void *user, qrt_error *error);

typedef struct generator generator;

/* `request` is of a session that generates, and must not be run once `a` is gone, except with
 * another generator. `observer` may be NULL. */
generator *generator_attach(arena *a, qrt_request *request, const search_settings *settings,
                            step_observer observer, void *user);

/* As search_result, for the run that is under way or has just succeeded; valid until the next. */
search_output generator_result(const generator *g, size_t sample);

#endif
