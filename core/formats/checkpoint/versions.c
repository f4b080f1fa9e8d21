#include "core/formats/checkpoint/versions.h"

#include <stdlib.h>

/* Raise these once tests/conformance/settings passes under a later version. */
enum { CHECKED_MAJOR = 5, CHECKED_MINOR = 27 };

library_version version_in(const json_t *object, const char *key)
{
    const char *text = json_string_value(config_member(object, key));
    if (!text)
        return (library_version){0};
    char *end;
    const long major = strtol(text, &end, 10);
    return (library_version){end != text, major, *end == '.' ? strtol(end + 1, NULL, 10) : 0};
}

bool version_is_at_least(library_version v, long major, long minor)
{
    return v.major > major || (v.major == major && v.minor >= minor);
}

library_version transformers_version(const config_file *file)
{
    return version_in(file->root, "transformers_version");
}

bool saved_by_transformers_5(const config_file *config)
{
    return version_is_at_least(transformers_version(config), 5, 0);
}

bool saved_after_key_lists(const config_file *config)
{
    return version_is_at_least(transformers_version(config), CHECKED_MAJOR, CHECKED_MINOR + 1);
}
