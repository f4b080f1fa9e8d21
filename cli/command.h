/* Commands, as tables of options. Parsing, config files and help all read these. */
#ifndef QRT_CLI_COMMAND_H
#define QRT_CLI_COMMAND_H

#include "core/base/ini_file.h"
#include "core/options/arguments.h"
#include "jobs/options/session.h"
#include "jobs/options/task.h"

typedef struct command {
    const char *name;
    const char *summary;
    const char *usage;                 /* the forms, one to a line */
    const option *operand;             /* the first positional argument, or NULL */
    const option *second_operand;      /* the second positional argument, or NULL */
    const option_group *const *groups; /* NULL-terminated */
    const option *const *required;     /* NULL, or the options that must be given */
    /* Validates the options without reading files, so a failure is a usage error. May be NULL. */
    qrt_status (*check)(const arguments *args, qrt_error *error);
    qrt_status (*run)(arena *a, const arguments *args, qrt_error *error);
} command;

extern const command devices_command, run_command, quantize_command, eval_command, compare_command,
    bench_command, optimize_command, inspect_command, check_plugin_command;

/* NULL-terminated, in the order of help. */
extern const command *const all_commands[];

/* Finds a command. For an unknown name, the error suggests the nearest. */
qrt_status command_find(arena *a, const char *name, const command **found, qrt_error *error);

/* Parses the NULL-terminated words after the command's name, and borrows them. At -h or --help it
 * sets `help` and stops. */
qrt_status command_parse(const command *c, char *const *words, arguments *args, bool *help,
                         qrt_error *error);

/* An option's name or alias as it is typed: the key max_length is the flag --max-length. */
const char *flag_for(arena *a, const char *name);

/* The option_speller of the program. */
void spell_as_flag(const char *key, qrt_error *spelled);

/* Fails with a usage message unless `o` is given. */
qrt_status require_option(const arguments *args, const option *o, qrt_error *error);

/* The options that every command has. */
extern const option config_option, verbose_option;
extern const option_group general_group;

bool wants_json(const arguments *args);

/* config.c: adds the settings of an INI file for the command of `args`: those in its
 * section, and those before any section for which it has an option. Settings for other commands are
 * only validated. A key is a flag without its leading dashes, and "_" equals "-". Paths are
 * relative to the folder of `path`. The sections [layer PATTERN] and [tuned NAME] hold
 * quant/rules.h's settings for quantize. */
qrt_status config_apply(arguments *args, const char *path, const setting_list *settings,
                        qrt_error *error);

/* help.c: help, from the tables of commands, on standard output. */
void print_overview(void);
void print_command_help(arena *a, const command *c);

#endif
