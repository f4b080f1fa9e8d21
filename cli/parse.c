/* The words of a command line: "--flag value", "--flag=value", operands, and "--". */
#include "cli/command.h"

#include "core/base/settings.h"

#include <string.h>

typedef struct parser {
    arguments *args;
    const option *const *options;
    char *const *next; /* the first word not yet read */
} parser;

static const char *flag_of(arena *a, const char *word)
{
    return arena_text(a, word, strcspn(word, "="));
}

/* On failure, returns NULL and adds the flags that may be suggested to `known`. */
static const option *find_flag(const parser *p, const char *flag, key_list *known)
{
    arena *a = p->args->arena;
    for (const option *const *o = p->options; *o; o++) {
        const char *const names[] = {(*o)->name, (*o)->alias};
        for (size_t i = 0; i < COUNT_OF(names) && names[i]; i++) {
            const char *own = flag_for(a, names[i]);
            if (strcmp(flag, own) == 0)
                return *o;
            if ((*o)->kind != OPTION_REFUSED)
                LIST_PUSH(a, *known, own);
        }
    }
    return NULL;
}

/* The value of a flag that has no "=", or NULL if it is missing. A value may start with a dash,
 * as a sentence can, unless it is one of the command's flags. */
static const char *take_value(parser *p, const option *o)
{
    const char *word = *p->next;
    bool on;
    if (o->kind == OPTION_BOOLEAN && word && parse_switch(o->name, word, &on, NULL) == QRT_OK)
        return *p->next++;
    if (o->kind == OPTION_SWITCH || o->kind == OPTION_BOOLEAN || o->kind == OPTION_REFUSED)
        return "true";
    if (!word || find_flag(p, flag_of(p->args->arena, word), &(key_list){0}))
        return NULL;
    return *p->next++;
}

static qrt_status read_flag(parser *p, const char *word, qrt_error *error)
{
    arena *a = p->args->arena;
    const char *flag = flag_of(a, word);
    key_list known = {0};
    const option *o = find_flag(p, flag, &known);
    if (!o) {
        LIST_PUSH(a, known, "--help");
        LIST_PUSH(a, known, NULL);
        return FAIL(error, QRT_INVALID, "%s has no option \"%s\"%s", p->args->command, flag,
                    suggestion(a, flag, known.items));
    }
    const char *equals = strchr(word, '=');
    const char *text = equals ? equals + 1 : take_value(p, o);
    if (!text)
        return FAIL(error, QRT_INVALID, "%s needs a value", flag);
    return arguments_add(p->args, o, FROM_CALLER, flag, text, error);
}

static qrt_status read_operand(const command *c, arguments *args, const char *word,
                               qrt_error *error)
{
    if (!c->operand)
        return FAIL(error, QRT_INVALID, "unexpected \"%s\": %s takes only options", word, c->name);
    const option *o =
        c->second_operand && option_given(args, c->operand) ? c->second_operand : c->operand;
    if (option_given(args, o))
        return FAIL(error, QRT_INVALID,
                    "unexpected \"%s\": %s is already \"%s\". A value needs its flag before it, "
                    "and quotes if it has spaces.",
                    word, o->name, option_text(args, o));
    return arguments_add(args, o, FROM_CALLER, o->name, word, error);
}

qrt_status command_parse(const command *c, char *const *words, arguments *args, bool *help,
                         qrt_error *error)
{
    parser p = {args, options_of(args->arena, c->groups), words};
    bool flags_ended = false;
    while (*p.next && !*help) {
        const char *word = *p.next++;
        if (flags_ended || word[0] != '-')
            TRY(read_operand(c, args, word, error));
        else if (strcmp(word, "--") == 0)
            flags_ended = true;
        else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
            *help = true;
        else
            TRY(read_flag(&p, word, error));
    }
    return QRT_OK;
}
