#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/print.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, EXIT_GOAL_MISSED = 3 };

typedef struct invocation {
    char *const *words; /* after the program's name */
    arena *arena;
    bool verbose;
    bool bad_usage;
} invocation;

static void print_message(void *user, qrt_log_level level, const char *message)
{
    const invocation *call = user;
    if (level == QRT_LOG_INFO && !call->verbose)
        return;
    progress_erase();
    fflush(stdout); /* so that lines stay whole where both streams go to one file */
    fprintf(stderr, "qrt: %s%s\n", level == QRT_LOG_WARNING ? "warning: " : "", message);
}

static qrt_status as_usage(invocation *call, qrt_status status)
{
    call->bad_usage = status != QRT_OK;
    return status;
}

static qrt_status read_config(invocation *call, arguments *args, qrt_error *error)
{
    const char *path = option_text(args, &config_option);
    if (!path)
        return QRT_OK;
    setting_list settings = {0};
    TRY(settings_read(call->arena, path, &settings, error));
    return as_usage(call, config_apply(args, path, &settings, error));
}

static qrt_status run(invocation *call, const command *c, qrt_error *error)
{
    arguments args = {.arena = call->arena, .command = c->name};
    bool wants_help = false;
    TRY(as_usage(call, command_parse(c, call->words + 1, &args, &wants_help, error)));
    if (wants_help) {
        print_command_help(call->arena, c);
        return QRT_OK;
    }
    TRY(read_config(call, &args, error));
    for (const option *const *o = c->required; o && *o; o++)
        TRY(as_usage(call, require_option(&args, *o, error)));
    if (c->check)
        TRY(as_usage(call, c->check(&args, error)));
    call->verbose = option_on(&args, &verbose_option);
    return c->run(call->arena, &args, error);
}

static qrt_status help(invocation *call, const char *topic, qrt_error *error)
{
    if (!topic) {
        print_overview();
        return QRT_OK;
    }
    const command *c;
    TRY(as_usage(call, command_find(call->arena, topic, &c, error)));
    print_command_help(call->arena, c);
    return QRT_OK;
}

static qrt_status dispatch(invocation *call, qrt_error *error)
{
    const char *first = call->words[0];
    if (first && (!strcmp(first, "--help") || !strcmp(first, "-h") || !strcmp(first, "help")))
        return help(call, call->words[1], error);
    if (first && strcmp(first, "--version") == 0) {
        printf("qrt %s\n", qrt_version());
        return QRT_OK;
    }
    if (!first || first[0] == '-')
        return as_usage(
            call, FAIL(error, QRT_INVALID, "expected a command first. `qrt --help` lists them."));
    const command *c;
    TRY(as_usage(call, command_find(call->arena, first, &c, error)));
    return run(call, c, error);
}

static qrt_status guarded_main(void *context, qrt_error *error)
{
    invocation *call = context;
    call->arena = arena_create(NULL);
    TRY(dispatch(call, error));
    return flush_results(error);
}

/* Prints any error and returns the exit status, unless a deferred signal ends the process. */
static int exit_status(const invocation *call, qrt_status status, const qrt_error *error)
{
    progress_erase();
    fflush(stdout);
    interrupt_resume();
    if (status == QRT_OK)
        return EXIT_SUCCESS;
    fprintf(stderr, "qrt: %s\n", message_spelled(error->message, spell_as_flag).message);
    if (status == QRT_GOAL_MISSED)
        return EXIT_GOAL_MISSED;
    return call->bad_usage ? EXIT_USAGE : EXIT_FAILURE;
}

/* Opens /dev/null on each closed standard stream. Otherwise an output file could get that
 * descriptor and receive what is printed. It is read-only, so writes to it still fail. */
static void reserve_closed_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
}

int main(int argc, char **argv)
{
    reserve_closed_streams();
    /* A write past the limit on file size then fails like any other, and is cleaned up. */
    signal(SIGXFSZ, SIG_IGN);

    invocation call = {.words = argv + (argc > 0)};
    log_set_handler(print_message, &call, spell_as_flag);
    qrt_error error;
    const qrt_status status = guarded(guarded_main, &call, &error);
    /* Exit without waiting for AUTO's background compile. That skips the arena's clean-up, which is
     * safe: commands with temporary files use one device, and never start such a compile. */
    if (sessions_are_searching())
        _exit(exit_status(&call, status, &error));
    arena_destroy(call.arena);
    qrt_set_log_handler(NULL, NULL);
    return exit_status(&call, status, &error);
}
