/* A progress bar on standard error, drawn only if that is a terminal. */
#ifndef QRT_CLI_PROGRESS_H
#define QRT_CLI_PROGRESS_H

#include "core/base/watcher.h"

/* Leaves the line clear for other output. Any thread may call it. */
void progress_erase(void);

/* Draws the bar, a few times a second at most, and cancels on Ctrl-C. A job reports to it before it
 * makes its first file; until then, a signal simply ends the process. For one thread. */
extern const watcher terminal_watcher;

#endif
