/* Fails one request for memory, of any kind: a block, an object in an arena, a mapping, a thread,
 * or a malloc by any library. Only the main thread's count. Under AddressSanitizer, which has its
 * own malloc, the last kind is left out. */
#ifndef QRT_TESTS_SHORTAGE_H
#define QRT_TESTS_SHORTAGE_H

#include "tests/support/test.h"

typedef LIST(size_t) request_numbers;

/* Runs `work` with no failure, and lists its requests, counted from 1: the first from each chain of
 * `depth` callers, or every one if that is 0. */
request_numbers shortage_survey(void (*work)(void), int depth);

/* Runs `work` with its nth request failing. */
void shortage_at(size_t n, void (*work)(void));

/* Whether that failure has come since this was last asked. */
bool shortage_struck(void);

/* A number that changes if a heap block, a mapping, a thread or a descriptor is kept. */
size_t resources_held(void);

#endif
