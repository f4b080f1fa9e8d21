/* What every call of qrt.h that takes options or hooks does on its way in and out. */
#ifndef QRT_API_CALL_H
#define QRT_API_CALL_H

#include "core/options/arguments.h"

typedef struct call {
    const char *name;                  /* of the function, for messages */
    const option_group *const *groups; /* the options that it takes; NULL if it takes none */
    const char *const *options;
    const qrt_hooks *given_hooks;

    /* For the body. The arena lasts until it returns. */
    arena *arena;
    arguments args;
    qrt_hooks hooks;    /* whatever size the caller's has */
    qrt_result *result; /* once the body has made one */
} call;

typedef qrt_status (*call_body)(call *c, void *context, qrt_error *error);

/* Reads the options and hooks and runs `body`, which may unwind. `error` may be NULL. `result`,
 * which may be too, gets the body's if it succeeded or had made a report, and else NULL. */
qrt_status call_run(call *c, call_body body, void *context, qrt_result **result, qrt_error *error);

#endif
