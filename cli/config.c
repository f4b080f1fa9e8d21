#include "cli/config.h"

#include "cli/common_options.h"

#include <ctype.h>
#include <string.h>

typedef LIST(const char *) key_list;

static const char *normal_key(arena *a, const char *name)
{
    char *key = arena_printf(a, "%s", name + strspn(name, "-"));
    for (char *c = key; *c; c++)
        *c = *c == '_' ? '-' : (char)tolower((unsigned char)*c);
    return key;
}

static bool matches(arena *a, const char *key, const char *name, key_list *known)
{
    const char *own_key = normal_key(a, name);
    LIST_PUSH(a, *known, own_key);
    return strcmp(key, own_key) == 0;
}

/* The command's option for `key`, or NULL with all of its keys added to `known`. */
static const option *find_key(arena *a, const command *c, const char *key, key_list *known)
{
    if (c->operand) {
        const char *name = c->operand->placeholder ? c->operand->placeholder : c->operand->name;
        if (matches(a, key, name, known))
            return c->operand;
    }
    for (const option *const *o = command_options(a, c); *o; o++)
        if (matches(a, key, (*o)->name, known) ||
            ((*o)->alias && matches(a, key, (*o)->alias, known)))
            return *o;
    return NULL;
}

static qrt_status add_setting(arguments *args, const option *o, const setting *s, qrt_error *error)
{
    if (o == &config_option)
        return FAIL(error, QRT_INVALID, "one config file cannot name another");
    const origin from = s->section[0] ? FROM_CONFIG_SECTION : FROM_CONFIG;
    return arguments_add(args, o, from, s->key, s->value, error);
}

static qrt_status apply_setting(arena *a, arguments *args, const setting *s, qrt_error *error)
{
    const command *section = NULL;
    if (s->section[0]) {
        const qrt_status status = command_find(a, normal_key(a, s->section), &section, error);
        if (status != QRT_OK)
            return FAIL_AT(error, status, "a section is named after a command");
    }
    const char *key = normal_key(a, s->key);
    key_list known = {0};
    bool found = false;
    for (const command *const *c = all_commands; *c; c++) {
        const option *o = !section || *c == section ? find_key(a, *c, key, &known) : NULL;
        if (!o)
            continue;
        found = true;
        arguments unused = {.arena = a, .command = *c};
        TRY(add_setting(*c == args->command ? args : &unused, o, s, error));
    }
    if (found)
        return QRT_OK;
    LIST_PUSH(a, known, NULL);
    return FAIL(error, QRT_INVALID, "unknown key \"%s\"%s", s->key,
                suggestion(a, key, known.items));
}

qrt_status config_apply(arguments *args, const char *path, const setting_list *settings,
                        qrt_error *error)
{
    for (size_t i = 0; i < settings->count; i++) {
        arena *scratch = arena_create(args->arena);
        const qrt_status status = apply_setting(scratch, args, &settings->items[i], error);
        arena_destroy(scratch);
        if (status != QRT_OK)
            return FAIL_AT(error, status, "%s:%d", path, settings->items[i].line);
    }
    return QRT_OK;
}
