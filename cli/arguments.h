/* The values given to a command's options. They are checked as they are added, so reading them
 * cannot fail. */
#ifndef QRT_CLI_ARGUMENTS_H
#define QRT_CLI_ARGUMENTS_H

#include "cli/command.h"

/* Where a value came from. One from a later origin hides those from earlier ones. */
typedef enum origin { NOT_GIVEN, FROM_CONFIG, FROM_CONFIG_SECTION, FROM_COMMAND_LINE } origin;

typedef struct argument {
    const option *option;
    origin origin;
    const char *text;
    int64_t integer; /* also a switch's state and a choice's index */
    double real;
} argument;

struct arguments {
    arena *arena;
    const command *command;
    LIST(argument) given;
    bool help; /* was asked for, and then the rest of the line has not been read */
};

/* Reads the NULL-terminated words that follow the command's name, and borrows them. */
qrt_status arguments_parse(arguments *args, char *const *words, qrt_error *error);

/* `what` names the option in messages. Giving one twice is an error, unless it is repeatable. */
qrt_status arguments_add(arguments *args, const option *o, origin from, const char *what,
                         const char *text, qrt_error *error);

origin option_origin(const arguments *args, const option *o);
bool option_given(const arguments *args, const option *o);
bool option_on(const arguments *args, const option *o);
const char *option_text(const arguments *args, const option *o);   /* NULL if absent */
const char *option_choice(const arguments *args, const option *o); /* as its table spells it */
int64_t option_integer(const arguments *args, const option *o, int64_t absent);
double option_real(const arguments *args, const option *o, double absent);

/* The values of a repeatable option, in order and NULL-terminated. `count` may be NULL. */
const char *const *option_texts(const arguments *args, const option *o, size_t *count);

/* Of options that exclude each other, the one with the latest origin; NULL if none is given. */
const option *option_among(const arguments *args, const option *const *options);

/* ---- For a command's `check` ---- */

qrt_status require_option(const arguments *args, const option *o, qrt_error *error);

/* Fails if option_among would have to choose between two of one origin. */
qrt_status require_at_most_one(const arguments *args, const option *const *options,
                               qrt_error *error);

/* Fails with "<flag> <reason>" if one of them is on the command line. A config file holds
 * defaults, which may serve another form of the command. */
qrt_status refuse_options(const arguments *args, const option *const *options, const char *reason,
                          qrt_error *error);

#endif
