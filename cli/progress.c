#include "cli/print.h"

#include "cli/interrupt.h"
#include "core/base/system.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

static const char full_bar[] = "##############################";
static const double redraw_seconds = 0.1;

static atomic_bool visible;

static void progress_show(const char *label, size_t done, size_t total)
{
    static double drawn_at;
    const double now = system_seconds();
    if (total == 0 || (done < total && now - drawn_at < redraw_seconds))
        return;
    drawn_at = now;
    if (!isatty(STDERR_FILENO))
        return;
    const size_t width = sizeof full_bar - 1;
    fprintf(stderr, CLEAR_LINE "%s [%-*.*s] %zu/%zu", label, (int)width,
            (int)(width * done / total), full_bar, done, total);
    visible = true;
}

void progress_erase(void)
{
    if (atomic_exchange(&visible, false))
        fputs(CLEAR_LINE, stderr);
}

static bool watch_job(void *user, const char *stage, size_t done, size_t total)
{
    static bool deferring;
    (void)user;
    if (!deferring)
        interrupt_defer();
    deferring = true;
    progress_show(stage, done, total);
    return !interrupted();
}

const watcher terminal_watcher = {.progress = watch_job};
