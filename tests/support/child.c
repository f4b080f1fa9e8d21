#include "tests/support/child.h"

#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 240, MAX_OUTPUT = 4096 };

pid_t child_start(int (*body)(void))
{
    fflush(NULL);
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child > 0)
        return child;
    /* A failed assertion or a crash must end the child, not go on to the next test. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    for (int number = 1; number < SIGSYS; number++)
        signal(number, SIG_DFL);
    alarm(PATIENCE_SECONDS);
    exit(body());
}

int child_finish(pid_t child)
{
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

int in_child(int (*body)(void))
{
    return child_finish(child_start(body));
}

void assert_child_passes(int (*body)(void))
{
    const int status = in_child(body);
    if (status == EXIT_SKIPPED)
        skip();
    assert_int_equal(status, EXIT_SUCCESS);
}

int child_skips(const char *reason)
{
    printf("skipped: %s\n", reason);
    fflush(stdout);
    return EXIT_SKIPPED;
}

const char *example_output(const char *name, const char *words)
{
    FILE *output = popen(arena_printf(test_arena, "cd '%s' && '%s/bin/%s' %s", test_path("."),
                                      BUILD_DIR, name, words),
                         "r");
    assert_non_null(output);
    char *printed = ARENA_NEW(test_arena, char, MAX_OUTPUT);
    assert_true(fread(printed, 1, MAX_OUTPUT - 1, output) > 0);
    assert_int_equal(pclose(output), 0);
    return printed;
}

void assert_succeeds(const char *const *command)
{
    pid_t child;
    assert_int_equal(posix_spawn(&child, command[0], NULL, NULL, (char **)command, environ), 0);
    assert_int_equal(child_finish(child), EXIT_SUCCESS);
}
