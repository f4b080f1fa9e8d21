#include "cli/command.h"

#include "core/base/file.h"
#include "jobs/options/quantize.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

/* The command's option for `key`, or NULL with all of its keys added to `known`. */
static const option *find_key(arena *a, const command *c, const char *key, key_list *known)
{
    for (const option *const *o = OPTIONS(c->operand, c->second_operand); *o; o++) {
        const option unflagged = {.name = (*o)->placeholder ? (*o)->placeholder : (*o)->name};
        if (option_with_key(a, OPTIONS(&unflagged), key, known))
            return *o;
    }
    return option_with_key(a, options_of(a, c->groups), key, known);
}

/* `folder` is what paths are relative to, or NULL for the current one. */
static qrt_status add_setting(arguments *args, const option *o, const setting *s,
                              const char *folder, qrt_error *error)
{
    if (o == &config_option)
        return FAIL(error, QRT_INVALID, "one config file cannot name another");
    const origin from = s->section[0] ? FROM_CONFIG_SECTION : FROM_CONFIG;
    const bool relative =
        o->is_path && s->value[0] && s->value[0] != '/' && strcmp(s->value, "-") != 0;
    const char *text = relative && folder ? path_join(args->arena, folder, s->value) : s->value;
    return arguments_add(args, o, from, s->key, text, error);
}

/* If `section` is [NAME PATTERN], where NAME is the option's name, the pattern; else NULL. */
static const char *section_pattern(const char *section, const option *o)
{
    const char *word = o->name + strspn(o->name, "-");
    const size_t length = strlen(word);
    if (strncasecmp(section, word, length) != 0 || !strchr(" \t:", section[length]))
        return NULL;
    return section + length + strspn(section + length, " \t:");
}

static bool is_running(const arguments *args, const command *c)
{
    return strcmp(args->command, c->name) == 0;
}

static qrt_status apply_layer_setting(arena *a, arguments *args, const option *o,
                                      const char *pattern, const setting *s, qrt_error *error)
{
    size_t length = strlen(pattern);
    if (length >= 2 && strchr("\"'", pattern[0]) && pattern[length - 1] == pattern[0]) {
        pattern++;
        length -= 2;
    }
    if (length == 0)
        return FAIL(error, QRT_INVALID, "the section needs a pattern, as in [layer *classifier*]");
    const layer_rule rule = {arena_text(a, pattern, length), s->key, .value = s->value};
    arguments unused = {.arena = a};
    return arguments_add_rule(is_running(args, &quantize_command) ? args : &unused, o, rule, error);
}

static qrt_status apply_setting(arena *a, arguments *args, const setting *s, const char *folder,
                                qrt_error *error)
{
    for (const option *const *o = OPTIONS(&layer_option, &tuned_option); *o; o++) {
        const char *pattern = section_pattern(s->section, *o);
        if (pattern)
            return apply_layer_setting(a, args, *o, pattern, s, error);
    }
    const command *section = NULL;
    if (s->section[0]) {
        const qrt_status status = command_find(a, s->section, &section, error);
        if (status != QRT_OK)
            return FAIL_AT(error, status, "a section is [layer PATTERN], or named after a command");
    }
    const char *key = normal_key(a, s->key);
    key_list known = {0};
    bool found = false;
    for (const command *const *c = all_commands; *c; c++) {
        const option *o = !section || *c == section ? find_key(a, *c, key, &known) : NULL;
        if (!o)
            continue;
        found = true;
        arguments unused = {.arena = a, .command = (*c)->name};
        TRY(add_setting(is_running(args, *c) ? args : &unused, o, s, folder, error));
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
    /* Paths in a piped file, such as /dev/stdin or <(...), are relative to the current folder. */
    struct stat info;
    const bool in_folder = strchr(path, '/') && strcmp(path, "/dev/stdin") != 0 &&
                           stat(path, &info) == 0 && S_ISREG(info.st_mode);
    const char *folder = in_folder ? path_folder(args->arena, path) : NULL;
    for (size_t i = 0; i < settings->count; i++) {
        arena *scratch = arena_create(args->arena);
        const qrt_status status = apply_setting(scratch, args, &settings->items[i], folder, error);
        arena_destroy(scratch);
        if (status != QRT_OK)
            return FAIL_AT(error, status, "%s:%d", path, settings->items[i].line);
    }
    return QRT_OK;
}
