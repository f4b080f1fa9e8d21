/* Merges nodes with the same op, attributes and inputs. Small constants are compared by content. */
#include "core/base/span.h"
#include "core/passes/rewrite.h"

enum { COMPARED_ELEMENTS = 64 };

typedef struct key_writer {
    arena *arena;
    char_list bytes;
} key_writer;

static void put(key_writer *key, const void *data, size_t size)
{
    chars_append(key->arena, &key->bytes, (span){(const char *)&size, sizeof size});
    chars_append(key->arena, &key->bytes, (span){data, size});
}

static void put_tensor(key_writer *key, const tensor *t)
{
    put(key, &t->type, sizeof t->type);
    put(key, t->shape, (size_t)t->rank * sizeof t->shape[0]);
    put(key, t->data, tensor_bytes(t));
}

static void put_node(key_writer *key, const node *n)
{
    int header[] = {n->op, n->input_count, n->output_count};
    put(key, header, sizeof header);
    put(key, n->input_quant, (size_t)n->input_count * sizeof *n->input_quant);
    for (int i = 0; i < n->input_count; i++) {
        const value *v = n->inputs[i];
        if (v && v->data && value_fixed_count(v) <= COMPARED_ELEMENTS) {
            tensor content = value_layout(v);
            put_tensor(key, &content);
        } else {
            put(key, &v, sizeof v);
        }
    }
    for (size_t i = 0; i < n->attributes.count; i++) {
        const attribute *a = &n->attributes.items[i];
        put(key, a->name, strlen(a->name));
        if (a->kind == ATTRIBUTE_TENSOR)
            put_tensor(key, a->data);
        else
            put(key, a->data, attribute_bytes(a));
    }
}

bool merge_duplicates(graph *g)
{
    key_writer key = {.arena = arena_create(g->arena)};
    map seen = {0};
    bool changed = false;
    FOR_EACH_NODE (n, g) {
        if (op_has(n->op, TRAIT_RANDOM))
            continue;
        key.bytes.count = 0;
        put_node(&key, n);
        const node *earlier = map_get(&seen, key.bytes.items, key.bytes.count);
        if (!earlier) {
            const void *kept = arena_copy(key.arena, key.bytes.items, key.bytes.count);
            map_put(key.arena, &seen, kept, key.bytes.count, n);
            continue;
        }
        for (int i = 0; i < n->output_count; i++)
            graph_replace(g, n->outputs[i], earlier->outputs[i]);
        graph_remove_node(g, n);
        changed = true;
    }
    arena_destroy(key.arena);
    return changed;
}
