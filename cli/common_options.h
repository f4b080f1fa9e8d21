/* The options that every command has. */
#ifndef QRT_CLI_COMMON_OPTIONS_H
#define QRT_CLI_COMMON_OPTIONS_H

#include "cli/command.h"
#include "jobs/options/session.h"
#include "jobs/options/task.h"

extern const option config_option, verbose_option;
extern const option_group general_group;

bool wants_json(const arguments *args);

#endif
