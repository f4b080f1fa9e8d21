#include "core/base/thread.h"

#include <signal.h>
#include <string.h>

qrt_status thread_start(pthread_t *thread, void *(*body)(void *context), void *context,
                        qrt_error *error)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int code = pthread_create(thread, NULL, body, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code ? FAIL(error, QRT_NO_MEMORY, "cannot start a thread: %s", strerror(code)) : QRT_OK;
}
