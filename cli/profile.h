/* The time that each node took in one run. */
#ifndef QRT_CLI_PROFILE_H
#define QRT_CLI_PROFILE_H

#include "core/base/json.h"
#include "core/runtime/session.h"

typedef struct profile {
    LIST(profile_row) rows;
} profile;

/* The request's latest run; valid until its next. */
profile profile_of(arena *a, const qrt_request *request);

void profile_sort_by_time(profile *p);

/* Sets the key "profile". */
void profile_put(arena *a, const profile *p, json_t *object);

/* The nodes, and then the totals by op. */
void profile_print(arena *a, const profile *p);

#endif
