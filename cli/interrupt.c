#include "cli/interrupt.h"

#include <signal.h>
#include <stdatomic.h>

static atomic_int received;

static void note(int number)
{
    received = number;
}

void interrupt_defer(void)
{
    static const int stops[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    const struct sigaction noting = {.sa_handler = note, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(stops); i++) {
        /* One that the parent ignores, as nohup does, stays ignored. */
        struct sigaction current;
        if (sigaction(stops[i], NULL, &current) == 0 && current.sa_handler != SIG_IGN)
            sigaction(stops[i], &noting, NULL);
    }
}

bool interrupted(void)
{
    return received != 0;
}

qrt_status interrupt_check(qrt_error *error)
{
    return interrupted() ? FAIL(error, QRT_CANCELLED, "interrupted") : QRT_OK;
}

void interrupt_forget(void)
{
    received = 0;
}

void interrupt_resume(void)
{
    if (!interrupted())
        return;
    signal(received, SIG_DFL);
    raise(received);
}
