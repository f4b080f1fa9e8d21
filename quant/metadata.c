#include "quant/metadata.h"

json_t *metadata_object(arena *a, const graph *g, const char *key)
{
    const char *text = graph_get_property(g, key);
    json_t *root = NULL;
    const bool read = text && json_read_bytes(a, key, text, strlen(text), &root, NULL) == QRT_OK;
    return read && json_is_object(root) ? root : json_keep(a, json_object());
}

void metadata_set_layer(json_t *layers, const node *layer, json_t *entry)
{
    json_error_t failure;
    json_t *member = entry ? json_pack_ex(&failure, 0, "{so}", layer->name, entry) : NULL;
    const bool no_memory = member ? json_object_update_new(layers, member) != 0
                                  : !entry || json_error_code(&failure) == json_error_out_of_memory;
    if (no_memory)
        out_of_memory();
}
