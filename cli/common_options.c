#include "cli/command.h"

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
