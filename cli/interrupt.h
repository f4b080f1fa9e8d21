/* Puts off Ctrl-C and other requests to stop while there are temporary files to remove. */
#ifndef QRT_CLI_INTERRUPT_H
#define QRT_CLI_INTERRUPT_H

#include "core/base/error.h"

/* From now on such a signal is only noted, and the command must look for it regularly. */
void interrupt_defer(void);

bool interrupted(void);

/* QRT_CANCELLED if a signal has come. */
qrt_status interrupt_check(qrt_error *error);

/* For a command that has answered the signal in its own way. */
void interrupt_forget(void);

/* If a signal has come, ends the process by it, so that the shell sees why. */
void interrupt_resume(void);

#endif
