/* Python's handler of SIGINT only sets a flag, which nothing reads during a run. So for that long a
 * handler here stands in front of it, and also cancels the request. Handing the run to another
 * thread instead would cost more than a small model takes. */
#include "native.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

static _Atomic(qrt_request *) watched;
static _Atomic(void (*)(int)) python_handler;
static atomic_int handling; /* the signal may go to any thread, and must not outlast the request */

static void on_interrupt(int number)
{
    void (*const first)(int) = python_handler;
    first(number);
    handling++;
    qrt_request *request = watched;
    if (request)
        qrt_request_cancel(request);
    handling--;
}

/* Python installs a plain handler. Any other disposition is the program's own business. */
static bool is_plain_handler(const struct sigaction *action)
{
    return !(action->sa_flags & SA_SIGINFO) && action->sa_handler != SIG_DFL &&
           action->sa_handler != SIG_IGN;
}

qrt_status run_until_interrupted(qrt_request *request, qrt_error *error)
{
    struct sigaction before;
    if (sigaction(SIGINT, NULL, &before) != 0 || !is_plain_handler(&before))
        return qrt_request_run(request, error);
    /* A process that another thread forked during a run starts with this handler in place. */
    if (before.sa_handler != on_interrupt)
        python_handler = before.sa_handler;
    struct sigaction during = before;
    during.sa_handler = on_interrupt;
    watched = request;
    sigaction(SIGINT, &during, NULL);

    const qrt_status status = qrt_request_run(request, error);

    sigaction(SIGINT, &before, NULL);
    watched = NULL;
    while (handling)
        sched_yield();
    return status;
}
