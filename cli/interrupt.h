/* Defers Ctrl-C and other stop signals while there are temporary files to remove. */
#ifndef QRT_CLI_INTERRUPT_H
#define QRT_CLI_INTERRUPT_H

#include "core/base/error.h"

/* From now on these signals are only recorded, and the command must poll for them. */
void interrupt_defer(void);

/* For a command that writes at most one file and has nothing to save: a signal removes that file's
 * temporary copy and ends the process at once, even within a batch. */
void interrupt_at_once(void);

bool interrupted(void);

/* Clears the signal, for a command that has handled it. */
void interrupt_forget(void);

/* If a signal has come, raises it again with the default action, so that the shell sees it. */
void interrupt_resume(void);

#endif
