/* Running part of a test in another process: a fork, an example or a script. */
#ifndef QRT_TESTS_CHILD_H
#define QRT_TESTS_CHILD_H

#include "tests/support/test.h"

#include <sys/types.h>

enum { EXIT_SKIPPED = 77 };

/* The child exits with what `body` returns. A failed assertion aborts it, and a hang ends in
 * SIGALRM. */
pid_t child_start(int (*body)(void));

/* The exit status, or minus the signal that ended it. */
int child_finish(pid_t child);

int in_child(int (*body)(void));

/* Skips the test if the child returns EXIT_SKIPPED, and fails it for anything else but 0. */
void assert_child_passes(int (*body)(void));

/* For a child: says why, and is EXIT_SKIPPED. */
int child_skips(const char *reason);

/* What one of the examples prints when it succeeds in the scratch folder. `words` are for the
 * shell. */
const char *example_output(const char *name, const char *words);

/* `command` is a path and its arguments, ending in NULL. */
void assert_succeeds(const char *const *command);

#endif
