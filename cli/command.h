/* Commands and their options, as tables. Parsing, config files and help all read these. */
#ifndef QRT_CLI_COMMAND_H
#define QRT_CLI_COMMAND_H

#include "core/base/memory.h"

typedef enum option_kind {
    OPTION_NAME,        /* a path or another text that cannot be empty */
    OPTION_TEXT,        /* any text */
    OPTION_SWITCH,      /* --flag, or --flag=false */
    OPTION_BOOLEAN,     /* the same, and also "-flag false", as benchmark_app has it */
    OPTION_INTEGER,     /* from `min` to `max` */
    OPTION_REAL,        /* above zero, up to `max` */
    OPTION_SIGNED_REAL, /* from `min` to `max` */
    OPTION_CHOICE,
    OPTION_REFUSED /* another tool's flag; `help` says why qrt cannot honour it */
} option_kind;

/* An option is known by its address. */
typedef struct option {
    const char *name, *alias; /* with their dashes; an operand's name has none */
    option_kind kind;
    bool repeatable;
    bool is_path;            /* in a config file, it is relative to that file */
    const char *placeholder; /* stands for the value in help */
    const char *help;
    int64_t min, max;
    const char *const *choices; /* NULL-terminated */
} option;

/* A NULL-terminated list. */
#define OPTIONS(...) ((const option *const[]){__VA_ARGS__, NULL})

typedef struct option_group {
    const char *title;
    const option *const *options;
} option_group;

typedef struct arguments arguments;

typedef struct command {
    const char *name;
    const char *summary;
    const char *usage;                 /* the forms, one to a line */
    const option *operand;             /* what a word with no flag before it sets, or NULL */
    const option *second_operand;      /* what the next such word sets, or NULL */
    const option_group *const *groups; /* NULL-terminated */
    /* Looks at the options alone, so a failure is bad usage. May be NULL. */
    qrt_status (*check)(const arguments *args, qrt_error *error);
    qrt_status (*run)(arena *a, const arguments *args, qrt_error *error);
} command;

#define GROUPS(...) ((const option_group *const[]){__VA_ARGS__, NULL})

extern const command devices_command, run_command, quantize_command, eval_command, compare_command,
    bench_command, optimize_command, inspect_command, check_plugin_command;

/* NULL-terminated, in the order of help. */
extern const command *const all_commands[];

/* An unknown name is an error that suggests the nearest. */
qrt_status command_find(arena *a, const char *name, const command **found, qrt_error *error);

/* The options of all the command's groups, NULL-terminated. */
const option *const *command_options(arena *a, const command *c);

/* A suggestion to end a message with, such as `. Did you mean "run"?`; empty if none of the
 * NULL-terminated `names` is there to suggest. */
const char *suggestion(arena *a, const char *word, const char *const *names);

#endif
