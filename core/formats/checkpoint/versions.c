#include "core/formats/checkpoint/versions.h"

#include <stdlib.h>

/* Raise these once tests/conformance/settings passes under a later version. */
enum { CHECKED_MAJOR = 5, CHECKED_MINOR = 27 };

static bool is_at_least(const config_file *config, long major, long minor)
{
    const char *text = json_string_value(config_member(config->root, "transformers_version"));
    if (!text)
        return false;
    char *end;
    const long saved_major = strtol(text, &end, 10);
    const long saved_minor = *end == '.' ? strtol(end + 1, NULL, 10) : 0;
    return saved_major > major || (saved_major == major && saved_minor >= minor);
}

bool saved_by_transformers_5(const config_file *config)
{
    return is_at_least(config, 5, 0);
}

bool saved_after_key_lists(const config_file *config)
{
    return is_at_least(config, CHECKED_MAJOR, CHECKED_MINOR + 1);
}
