/* The time that each node took in one run. */
#ifndef QRT_CLI_PROFILE_H
#define QRT_CLI_PROFILE_H

#include "core/base/json.h"
#include "core/runtime/session.h"

typedef LIST(profile_row) profile;

/* The profile of the request's latest run. Its strings are valid until the next run. */
profile profile_of(arena *a, const qrt_request *request);

void profile_sort_by_time(profile *p);

/* Sets the key "profile". */
void profile_put(arena *a, const profile *p, json_t *object);

/* Prints a row for each node, and then the totals by op. */
void profile_print(arena *a, const profile *p);

#endif
