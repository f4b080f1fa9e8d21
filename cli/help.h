/* Help, from the tables of commands, on standard output. */
#ifndef QRT_CLI_HELP_H
#define QRT_CLI_HELP_H

#include "cli/command.h"

void print_overview(void);
void print_command_help(arena *a, const command *c);

#endif
