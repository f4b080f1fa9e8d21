#include "core/options/option.h"

#include "core/base/settings.h"

#include <ctype.h>
#include <string.h>

const char *const *option_choices(arena *a, const option *o)
{
    return o->list_choices ? o->list_choices(a) : o->choices;
}

const option *const *options_of(arena *a, const option_group *const *groups)
{
    LIST(const option *) options = {0};
    for (; *groups; groups++) {
        for (const option *const *o = (*groups)->options; o && *o; o++)
            LIST_PUSH(a, options, *o);
        for (const option *const *o = (*groups)->more ? (*groups)->more(a) : NULL; o && *o; o++)
            LIST_PUSH(a, options, *o);
    }
    LIST_PUSH(a, options, NULL);
    return options.items;
}

const char *normal_key(arena *a, const char *name)
{
    name += strspn(name, "-");
    char *key = arena_text(a, name, strlen(name));
    for (char *c = key; *c; c++)
        *c = (char)(*c == '-' ? '_' : tolower((unsigned char)*c));
    return key;
}

const char *option_mention(arena *a, const option *o)
{
    return islower((unsigned char)*o->name) ? arena_printf(a, OPTION("%s"), o->name) : o->name;
}

const option *option_with_key(arena *a, const option *const *options, const char *key,
                              key_list *known)
{
    key = normal_key(a, key);
    for (; *options; options++) {
        const option *o = *options;
        const char *const names[] = {o->name, o->alias};
        for (size_t i = 0; i < COUNT_OF(names) && names[i]; i++) {
            const char *own = normal_key(a, names[i]);
            if (strcmp(key, own) == 0)
                return o;
            LIST_PUSH(a, *known, own);
        }
    }
    return NULL;
}

const char *suggestion(arena *a, const char *word, const char *const *names)
{
    const char *nearest = nearest_name(word, names);
    return nearest ? arena_printf(a, ". Did you mean \"%s\"?", nearest) : "";
}
