#include "cli/interrupt.h"

#include <signal.h>
#include <stdatomic.h>

static atomic_int received;

static void record_signal(int number)
{
    received = number;
}

void interrupt_defer(void)
{
    static const int stops[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    const struct sigaction recording = {.sa_handler = record_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(stops); i++) {
        /* A signal that the parent ignores, as nohup does, stays ignored. */
        struct sigaction current;
        if (sigaction(stops[i], NULL, &current) == 0 && current.sa_handler != SIG_IGN)
            sigaction(stops[i], &recording, NULL);
    }
}

bool interrupted(void)
{
    return received != 0;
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
