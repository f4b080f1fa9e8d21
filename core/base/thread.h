/* Starting threads inside the host program. */
#ifndef QRT_BASE_THREAD_H
#define QRT_BASE_THREAD_H

#include "core/base/error.h"

#include <pthread.h>

/* The new thread blocks all signals but faults and SIGPROF, so that the host program gets them. */
qrt_status thread_start(pthread_t *thread, void *(*body)(void *context), void *context,
                        qrt_error *error);

#endif
