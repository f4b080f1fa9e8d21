/* The values given to the options of a command or a call. They are checked as they are added, so
 * reading them cannot fail. */
#ifndef QRT_OPTIONS_ARGUMENTS_H
#define QRT_OPTIONS_ARGUMENTS_H

#include "core/options/option.h"

/* Where a value came from, by rising precedence. FROM_CALLER is a flag, or an option of a call. */
typedef enum origin { NOT_GIVEN, FROM_CONFIG, FROM_CONFIG_SECTION, FROM_CALLER } origin;

typedef struct argument {
    const option *option;
    origin origin;
    const char *text; /* a choice is spelled as in its table */
    int64_t integer;  /* also a switch's state and a choice's index */
    double real;
    const void *parsed; /* NULL, or a value that the option's owner parsed, in place of `text` */
} argument;

typedef struct arguments {
    arena *arena;
    const char *command; /* or the function of qrt.h, for messages */
    LIST(argument) given;
} arguments;

/* Adds copies of `pairs`, which is NULL or {key, value, ..., NULL} as qrt.h takes them. */
qrt_status arguments_add_pairs(arguments *args, const option_group *const *groups,
                               const char *const *pairs, qrt_error *error);

/* `what` names the option in messages. Giving one twice is an error, unless it is repeatable. */
qrt_status arguments_add(arguments *args, const option *o, origin from, const char *what,
                         const char *text, qrt_error *error);

origin option_origin(const arguments *args, const option *o);
bool option_given(const arguments *args, const option *o);
bool option_on(const arguments *args, const option *o);
const char *option_text(const arguments *args, const option *o); /* NULL if absent */
int64_t option_integer(const arguments *args, const option *o, int64_t absent);
double option_real(const arguments *args, const option *o, double absent);

/* The values of a repeatable option, in order and NULL-terminated. `count` may be NULL. */
const char *const *option_texts(const arguments *args, const option *o, size_t *count);

/* Of mutually exclusive options, the one given with the highest precedence, or NULL if none is. */
const option *option_among(const arguments *args, const option *const *options);

/* ---- Options that do not go together ---- */

/* Fails if two of `options` are given with the same, highest precedence. */
qrt_status require_at_most_one(const arguments *args, const option *const *options,
                               qrt_error *error);

/* Fails with "<option> <reason>" if the caller gave one of `options`. Values from a config file
 * pass, since they are defaults that may serve another form of the command. */
qrt_status refuse_options(const arguments *args, const option *const *options, const char *reason,
                          qrt_error *error);

#endif
