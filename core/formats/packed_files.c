#include "core/formats/packed_files.h"

#include "core/base/base64.h"
#include "core/base/span.h"

#define TEXT_KEY "qrt.file:"
#define BASE64_KEY "qrt.base64:"

graph_property packed_file(arena *a, const char *name, bytes content)
{
    const span whole = {(const char *)content.data, content.size};
    if (span_is_utf8(whole) && !memchr(whole.data, 0, whole.size))
        return (graph_property){arena_printf(a, TEXT_KEY "%s", name),
                                arena_text(a, whole.data, whole.size)};
    return (graph_property){arena_printf(a, BASE64_KEY "%s", name), base64_of(a, content)};
}

/* What follows `prefix` in `key`, or NULL. */
static const char *name_after(const char *prefix, const char *key)
{
    return strncmp(key, prefix, strlen(prefix)) == 0 ? key + strlen(prefix) : NULL;
}

qrt_status packed_files_take(arena *a, graph *g, model_folder **folder, qrt_error *error)
{
    size_t kept = 0;
    *folder = NULL;
    for (size_t i = 0; i < g->properties.count; i++) {
        const graph_property p = g->properties.items[i];
        const char *text_name = name_after(TEXT_KEY, p.key);
        const char *binary_name = name_after(BASE64_KEY, p.key);
        if (!text_name && !binary_name) {
            g->properties.items[kept++] = p;
            continue;
        }
        bytes content = {(const uint8_t *)p.text, strlen(p.text)};
        if (binary_name && !base64_parse(a, p.text, &content))
            return FAIL(error, QRT_INVALID, "%s: the metadata \"%s\" is not Base64", g->source,
                        p.key);
        if (!*folder)
            *folder = model_folder_packed(a, g->source);
        model_folder_add(*folder, text_name ? text_name : binary_name, content);
    }
    g->properties.count = kept;
    return QRT_OK;
}
