/* For tests whose work is done by a script. */
#ifndef QRT_TESTS_SCRIPT_H
#define QRT_TESTS_SCRIPT_H

#include "tests/support/test.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

/* `command` is a path and its arguments, ending in NULL. */
static inline void assert_succeeds(const char *const *command)
{
    pid_t child;
    int status;
    assert_int_equal(posix_spawn(&child, command[0], NULL, NULL, (char **)command, environ), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

#endif
