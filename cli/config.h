/* Options from an INI file. */
#ifndef QRT_CLI_CONFIG_H
#define QRT_CLI_CONFIG_H

#include "cli/command.h"
#include "core/base/ini_file.h"

/* Adds the settings for the command of `args`: those in its section, and those before any section
 * for which it has an option. Settings for other commands are only validated. A key is a flag
 * without its leading dashes, and "_" equals "-". Paths are relative to the folder of `path`. The
 * sections [layer PATTERN] and [tuned NAME] hold quant/rules.h's settings for quantize. */
qrt_status config_apply(arguments *args, const char *path, const setting_list *settings,
                        qrt_error *error);

#endif
