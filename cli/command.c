#include "cli/command.h"

#include <ctype.h>
#include <string.h>

const command *const all_commands[] = {
    &devices_command, &run_command,      &quantize_command, &eval_command,         &compare_command,
    &bench_command,   &optimize_command, &inspect_command,  &check_plugin_command, NULL};

const option config_option = {.name = "config",
                              .placeholder = "FILE.ini",
                              .help = "Read options from a file. Flags override it."};
const option verbose_option = {.name = "verbose",
                               .kind = OPTION_SWITCH,
                               .help = "Say on standard error what was chosen, and why."};
static const option json_option = {
    .name = "json", .kind = OPTION_SWITCH, .help = "Print the result as one JSON object."};

const option_group general_group = {
    "General", .options = OPTIONS(&json_option, &threads_option, &config_option, &verbose_option)};

bool wants_json(const arguments *args)
{
    return option_on(args, &json_option);
}

qrt_status command_find(arena *a, const char *name, const command **found, qrt_error *error)
{
    const char *names[COUNT_OF(all_commands)] = {0};
    for (size_t i = 0; all_commands[i]; i++) {
        names[i] = all_commands[i]->name;
        if (strcmp(normal_key(a, name), normal_key(a, names[i])) == 0) {
            *found = all_commands[i];
            return QRT_OK;
        }
    }
    return FAIL(error, QRT_INVALID, "no command \"%s\"%s", name, suggestion(a, name, names));
}

void spell_as_flag(const char *key, qrt_error *spelled)
{
    error_set(spelled, "--%s", key);
    for (char *c = strchr(spelled->message, '_'); c; c = strchr(c, '_'))
        *c = '-';
}

const char *flag_for(arena *a, const char *name)
{
    qrt_error spelled;
    if (!islower((unsigned char)*name))
        return name;
    spell_as_flag(name, &spelled);
    return arena_printf(a, "%s", spelled.message);
}

qrt_status require_option(const arguments *args, const option *o, qrt_error *error)
{
    if (option_given(args, o))
        return QRT_OK;
    const char *name = args->command;
    return FAIL(error, QRT_INVALID, "%s needs %s%s%s. See `qrt %s --help`.", name,
                flag_for(args->arena, o->name), o->placeholder ? " " : "",
                o->placeholder ? o->placeholder : "", name);
}
