#include "cli/command.h"

#include "core/base/settings.h"

#include <string.h>

const command *const all_commands[] = {
    &devices_command, &run_command,      &quantize_command, &eval_command,         &compare_command,
    &bench_command,   &optimize_command, &inspect_command,  &check_plugin_command, NULL};

qrt_status command_find(arena *a, const char *name, const command **found, qrt_error *error)
{
    const char *names[COUNT_OF(all_commands)] = {0};
    for (size_t i = 0; all_commands[i]; i++) {
        names[i] = all_commands[i]->name;
        if (strcmp(name, names[i]) == 0) {
            *found = all_commands[i];
            return QRT_OK;
        }
    }
    return FAIL(error, QRT_INVALID, "no command \"%s\"%s", name, suggestion(a, name, names));
}

const option *const *command_options(arena *a, const command *c)
{
    LIST(const option *) options = {0};
    for (const option_group *const *group = c->groups; *group; group++)
        for (const option *const *o = (*group)->options; *o; o++)
            LIST_PUSH(a, options, *o);
    LIST_PUSH(a, options, NULL);
    return options.items;
}

const char *suggestion(arena *a, const char *word, const char *const *names)
{
    const char *nearest = nearest_name(word, names);
    return nearest ? arena_printf(a, ". Did you mean \"%s\"?", nearest) : "";
}
