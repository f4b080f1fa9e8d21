/* Reads INI files: config files, recipes and plugins.ini. settings.h parses their values. */
#ifndef QRT_BASE_INI_FILE_H
#define QRT_BASE_INI_FILE_H

#include "core/base/memory.h"

typedef struct setting {
    const char *section, *key, *value; /* keys are in lower case; values lose their quotes */
    int line;
} setting;
typedef LIST(setting) setting_list;

/* Lists the file's settings in order. Section names and values may be of any length. */
qrt_status settings_read(arena *a, const char *path, setting_list *settings, qrt_error *error);

#endif
