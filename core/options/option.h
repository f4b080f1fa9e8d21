/* An option is a row of a table. Config files and qrt.h name it by its key, such as max_length, and
 * the program makes a flag of that key. One parser reads its value for all three. */
#ifndef QRT_OPTIONS_OPTION_H
#define QRT_OPTIONS_OPTION_H

#include "core/base/memory.h"

typedef enum option_kind {
    OPTION_NAME,        /* a path or another text that cannot be empty */
    OPTION_TEXT,        /* any text */
    OPTION_SWITCH,      /* true or false; as a flag it needs no value */
    OPTION_BOOLEAN,     /* the same, but the next word may be its value, as in benchmark_app */
    OPTION_INTEGER,     /* from `min` to `max` */
    OPTION_REAL,        /* above zero, up to `max` */
    OPTION_SIGNED_REAL, /* from `min` to `max` */
    OPTION_CHOICE,
    OPTION_REFUSED /* another tool's flag; `help` says why qrt cannot honour it */
} option_kind;

/* Code identifies an option by the address of its row. */
typedef struct option {
    /* A key in lower case; or an operand in upper case; or a short flag with its dash. */
    const char *name, *alias;
    option_kind kind;
    bool repeatable;
    bool is_path;            /* in a config file, it is relative to that file */
    const char *placeholder; /* stands for the value in help */
    const char *help;
    int64_t min, max;
    const char *const *choices;                   /* NULL-terminated */
    const char *const *(*list_choices)(arena *a); /* instead, if they come from another table */
} option;

/* The fields of an OPTION_INTEGER's row. */
#define WHOLE_NUMBER(low, high)                                                                    \
    .kind = OPTION_INTEGER, .placeholder = "N", .min = (low), .max = (high)

/* A NULL-terminated list. */
#define OPTIONS(...) ((const option *const[]){__VA_ARGS__, NULL})

/* The most that a count of samples or iterations may be. */
#define MAX_COUNT 1000000000

typedef struct option_group {
    const char *title;
    const option *const *options;
    const option *const *(*more)(arena *a); /* NULL, or lists options from another table */
} option_group;

#define GROUPS(...) ((const option_group *const[]){__VA_ARGS__, NULL})

/* The choices of an OPTION_CHOICE, NULL-terminated; NULL for any other kind. */
const char *const *option_choices(arena *a, const option *o);

/* The options of all the groups, as one NULL-terminated list. */
const option *const *options_of(arena *a, const option_group *const *groups);

/* Turns a flag, or a key as someone typed it, into a key such as max_length. */
const char *normal_key(arena *a, const char *name);

/* The option's name for a message: OPTION(key), or the plain name of a short flag or operand. */
const char *option_mention(arena *a, const option *o);

typedef LIST(const char *) key_list;

/* Finds the option that `key` names. On failure, returns NULL and adds every key to `known`. */
const option *option_with_key(arena *a, const option *const *options, const char *key,
                              key_list *known);

/* The end of a message, such as `. Did you mean "run"?`. It is empty if none of the NULL-terminated
 * `names` is close to `word`. */
const char *suggestion(arena *a, const char *word, const char *const *names);

#endif
