#include "cli/interrupt.h"

#include "core/base/file.h"

#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_int received;

static atomic_bool ends_at_once;
static staging only_file; /* its path is NULL until there is one */

/* Makes only calls that are safe in a signal handler. */
static void end_now(void)
{
    if (only_file.path && staging_is_intact(&only_file))
        unlink(only_file.path);
    interrupt_resume();
}

static void record_signal(int number)
{
    received = number;
    if (ends_at_once)
        end_now();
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

/* Signals are deferred while a file is being created, and for good if there is a second. */
static void observe_file(const staging *temporary)
{
    static char path[PATH_MAX];
    static atomic_int files;
    if (!temporary) {
        files++;
        ends_at_once = false;
    } else if (files == 1) {
        snprintf(path, sizeof path, "%s", temporary->path);
        only_file = (staging){path, temporary->descriptor};
        ends_at_once = true;
        if (interrupted())
            end_now();
    }
}

void interrupt_at_once(void)
{
    ends_at_once = true;
    output_file_set_observer(observe_file);
    interrupt_defer();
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
