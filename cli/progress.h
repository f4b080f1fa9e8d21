/* A progress bar on standard error, drawn only if that is a terminal. */
#ifndef QRT_CLI_PROGRESS_H
#define QRT_CLI_PROGRESS_H

#include "core/base/watcher.h"

/* Leaves the line clear for other output. Any thread may call it. */
void progress_erase(void);

/* Draws the bar at most ten times a second, and cancels on Ctrl-C. Its first call starts deferring
 * signals, so a job calls it before creating any file. For use by one thread. */
extern const watcher terminal_watcher;

#endif
