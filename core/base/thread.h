/* Starting threads inside somebody else's process. */
#ifndef QRT_BASE_THREAD_H
#define QRT_BASE_THREAD_H

#include "core/base/error.h"

#include <pthread.h>

/* The thread blocks the signals that are meant for the host program. */
qrt_status thread_start(pthread_t *thread, void *(*body)(void *context), void *context,
                        qrt_error *error);

#endif
