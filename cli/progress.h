/* A progress bar on standard error, drawn only if that is a terminal. */
#ifndef QRT_CLI_PROGRESS_H
#define QRT_CLI_PROGRESS_H

#include <stdbool.h>
#include <stddef.h>

/* Replaces the bar on the screen, a few times a second at most. Call it from one thread. */
void progress_show(const char *label, size_t done, size_t total);

/* Leaves the line clear for other output. Any thread may call it. */
void progress_erase(void);

/* For a job_watcher: draws the bar and heeds Ctrl-C. A job calls it before it makes its first file;
 * until then, a signal simply ends the process. */
bool watch_job(void *user, const char *stage, size_t done, size_t total);

#endif
