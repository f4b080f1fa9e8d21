/* An option is one row of a table, and has three spellings: the flag --max-length, and the key
 * max_length in a config file and in a call of qrt.h. One parser reads its value from all three. */
#ifndef QRT_OPTIONS_OPTION_H
#define QRT_OPTIONS_OPTION_H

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

/* The most that a count of samples or iterations may be. */
#define MAX_COUNT 1000000000

typedef struct option_group {
    const char *title;
    const option *const *options;
} option_group;

#define GROUPS(...) ((const option_group *const[]){__VA_ARGS__, NULL})

/* The options of all the groups, NULL-terminated as they are. */
const option *const *options_of(arena *a, const option_group *const *groups);

/* A flag or a key in the form that keys are compared in: max_length. */
const char *normal_key(arena *a, const char *name);

/* The option as a message names it: OPTION(key), or as it is if it is a short flag or an operand.
 */
const char *option_mention(arena *a, const option *o);

typedef LIST(const char *) key_list;

/* The one of `options` that `key` spells; or NULL, with all their keys added to `known`. */
const option *option_with_key(arena *a, const option *const *options, const char *key,
                              key_list *known);

/* A suggestion to end a message with, such as `. Did you mean "run"?`; empty if none of the
 * NULL-terminated `names` is there to suggest. */
const char *suggestion(arena *a, const char *word, const char *const *names);

#endif
