#include "core/options/arguments.h"

#include "core/base/settings.h"

#include <string.h>

static qrt_status parse_positive_real(const char *what, const char *text, int64_t max, double *real,
                                      qrt_error *error)
{
    const qrt_status status = parse_real(what, text, 0, max, real, error);
    if (status == QRT_NO_MEMORY || (status == QRT_OK && *real > 0))
        return status;
    return FAIL(error, QRT_INVALID, "%s must be a number above 0 and up to %lld, not \"%s\"", what,
                (long long)max, text);
}

static qrt_status parse_value(arena *a, argument *given, const char *what, qrt_error *error)
{
    const option *o = given->option;
    const char *const *choices = option_choices(a, o);
    bool on = false;
    int choice = 0;
    switch (o->kind) {
    case OPTION_NAME:
        if (strcmp(given->text, "-") == 0)
            return FAIL(error, QRT_INVALID,
                        "%s takes a name, not \"-\"; standard input is /dev/stdin", what);
        return given->text[0] ? QRT_OK : FAIL(error, QRT_INVALID, "%s is empty", what);
    case OPTION_TEXT:
        return QRT_OK;
    case OPTION_SWITCH:
    case OPTION_BOOLEAN:
        TRY(parse_switch(what, given->text, &on, error));
        given->integer = on;
        return QRT_OK;
    case OPTION_INTEGER:
        return parse_integer(what, given->text, o->min, o->max, &given->integer, error);
    case OPTION_REAL:
        return parse_positive_real(what, given->text, o->max, &given->real, error);
    case OPTION_SIGNED_REAL:
        return parse_real(what, given->text, o->min, o->max, &given->real, error);
    case OPTION_CHOICE:
        TRY(parse_choice(what, given->text, choices, &choice, error));
        given->text = choices[choice];
        given->integer = choice;
        return QRT_OK;
    case OPTION_REFUSED:
        break;
    }
    return FAIL(error, QRT_UNSUPPORTED, "%s is not supported: %s", what, o->help);
}

qrt_status arguments_add(arguments *args, const option *o, origin from, const char *what,
                         const char *text, qrt_error *error)
{
    argument given = {.option = o, .origin = from, .text = text};
    TRY(parse_value(args->arena, &given, what, error));
    for (size_t i = 0; !o->repeatable && i < args->given.count; i++)
        if (args->given.items[i].option == o && args->given.items[i].origin == from)
            return FAIL(error, QRT_INVALID, "%s is given twice", what);
    LIST_PUSH(args->arena, args->given, given);
    return QRT_OK;
}

qrt_status arguments_add_pairs(arguments *args, const option_group *const *groups,
                               const char *const *pairs, qrt_error *error)
{
    arena *a = args->arena;
    const option *const *options = options_of(a, groups);
    for (; pairs && pairs[0]; pairs += 2) {
        key_list known = {0};
        const option *o = option_with_key(a, options, pairs[0], &known);
        LIST_PUSH(a, known, NULL);
        if (!o)
            return FAIL(error, QRT_INVALID, "%s has no option \"%s\"%s", args->command, pairs[0],
                        suggestion(a, pairs[0], known.items));
        const char *name = arena_printf(a, OPTION("%s"), o->alias ? o->alias : o->name);
        if (!pairs[1])
            return FAIL(error, QRT_INVALID, "%s has no value", name);
        TRY(arguments_add(args, o, FROM_CALLER, name, arena_printf(a, "%s", pairs[1]), error));
    }
    return QRT_OK;
}

static const argument *find(const arguments *args, const option *o)
{
    const argument *found = NULL;
    for (size_t i = 0; i < args->given.count; i++) {
        const argument *given = &args->given.items[i];
        if (given->option == o && (!found || given->origin > found->origin))
            found = given;
    }
    return found;
}

origin option_origin(const arguments *args, const option *o)
{
    const argument *given = find(args, o);
    return given ? given->origin : NOT_GIVEN;
}

bool option_given(const arguments *args, const option *o)
{
    return find(args, o) != NULL;
}

bool option_on(const arguments *args, const option *o)
{
    return option_integer(args, o, 0) != 0;
}

const char *option_text(const arguments *args, const option *o)
{
    const argument *given = find(args, o);
    return given ? given->text : NULL;
}

int64_t option_integer(const arguments *args, const option *o, int64_t absent)
{
    const argument *given = find(args, o);
    return given ? given->integer : absent;
}

double option_real(const arguments *args, const option *o, double absent)
{
    const argument *given = find(args, o);
    return given ? given->real : absent;
}

const char *const *option_texts(const arguments *args, const option *o, size_t *count)
{
    const origin latest = option_origin(args, o);
    const char **texts = ARENA_NEW(args->arena, const char *, args->given.count + 1);
    size_t found = 0;
    for (size_t i = 0; i < args->given.count; i++)
        if (args->given.items[i].option == o && args->given.items[i].origin == latest)
            texts[found++] = args->given.items[i].text;
    if (count)
        *count = found;
    return texts;
}

const option *option_among(const arguments *args, const option *const *options)
{
    const option *chosen = NULL;
    for (; *options; options++)
        if (option_origin(args, *options) > option_origin(args, chosen))
            chosen = *options;
    return chosen;
}

qrt_status require_at_most_one(const arguments *args, const option *const *options,
                               qrt_error *error)
{
    const option *chosen = option_among(args, options);
    for (; chosen && *options; options++)
        if (*options != chosen && option_origin(args, *options) == option_origin(args, chosen))
            return FAIL(error, QRT_INVALID, "%s and %s cannot be used together",
                        option_mention(args->arena, chosen), option_mention(args->arena, *options));
    return QRT_OK;
}

qrt_status refuse_options(const arguments *args, const option *const *options, const char *reason,
                          qrt_error *error)
{
    for (; *options; options++)
        if (option_origin(args, *options) == FROM_CALLER)
            return FAIL(error, QRT_INVALID, "%s %s", option_mention(args->arena, *options), reason);
    return QRT_OK;
}
