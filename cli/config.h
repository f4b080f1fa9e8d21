/* Options from an INI file. */
#ifndef QRT_CLI_CONFIG_H
#define QRT_CLI_CONFIG_H

#include "cli/command.h"
#include "core/base/ini_file.h"

/* Adds the settings that are for the command of `args`: those in its section, and those before
 * any section that it has an option for. A key is a flag without its leading dashes, in which "_"
 * and "-" are alike. Sections [layer PATTERN] and [tuned NAME] hold the settings of quant/rules.h,
 * for quantize. The settings of other commands are checked too. Paths are relative to the folder of
 * `path`. */
qrt_status config_apply(arguments *args, const char *path, const setting_list *settings,
                        qrt_error *error);

#endif
