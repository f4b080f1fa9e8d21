/* Constants are hashed by their first bytes, so that only likely duplicates are read in full. */
#include "core/base/order.h"
#include "core/base/stored.h"
#include "core/passes/passes.h"
#include "core/passes/rewrite.h"

enum { SAMPLED_BYTES = 256, PIECE_BYTES = 1 << 20, BAND_ROWS = 64 };

static bool same_content(arena *scratch, const tensor *a, const tensor *b)
{
    for (size_t done = 0, size = tensor_bytes(a); done < size; done += PIECE_BYTES) {
        const size_t piece = size - done < PIECE_BYTES ? size - done : PIECE_BYTES;
        arena *briefly = arena_create(scratch);
        const void *left = stored_borrow(briefly, (const uint8_t *)a->data + done, piece);
        const void *right = stored_borrow(briefly, (const uint8_t *)b->data + done, piece);
        const bool same = memcmp(left, right, piece) == 0;
        arena_destroy(briefly);
        if (!same)
            return false;
    }
    return true;
}

static void share_equal(graph *g, arena *scratch, map *seen, value *v)
{
    const tensor content = value_layout(v);
    if (tensor_bytes(&content) <= SAMPLED_BYTES)
        return;
    uint8_t sample[SAMPLED_BYTES];
    stored_copy(sample, v->data, sizeof sample);
    const char *key = arena_printf(scratch, "%d %s %llx", v->type,
                                   shape_text(content.shape, (size_t)v->rank).text,
                                   (unsigned long long)hash_bytes(sample, sizeof sample));
    value *earlier = map_get(seen, key, strlen(key));
    if (!earlier) {
        map_put(scratch, seen, key, strlen(key), v);
    } else if (earlier != v) {
        const tensor other = value_layout(earlier);
        if (same_content(scratch, &content, &other))
            graph_replace(g, v, earlier);
    }
}

static bool is_transpose_of(arena *a, const value *weight, const value *table)
{
    if (weight->shape[0] != table->shape[1] || weight->shape[1] != table->shape[0])
        return false;
    const size_t rows = (size_t)table->shape[0]->value;
    const size_t columns = (size_t)table->shape[1]->value;
    const size_t row_bytes = columns * sizeof(float);
    arena *scratch = arena_create(a);
    const uint8_t *by_column = stored_borrow(scratch, weight->data, rows * row_bytes);
    uint8_t *band = arena_alloc(scratch, least_size(BAND_ROWS, rows), row_bytes);
    bool same = true;
    for (size_t first = 0; first < rows && same; first += BAND_ROWS) {
        stored_copy(band, (const uint8_t *)table->data + first * row_bytes,
                    least_size(BAND_ROWS, rows - first) * row_bytes);
        for (size_t column = 0; column < columns; column++)
            for (size_t row = first; row < first + BAND_ROWS && row < rows; row++)
                same &=
                    memcmp(band + ((row - first) * columns + column) * sizeof(float),
                           by_column + (column * rows + row) * sizeof(float), sizeof(float)) == 0;
    }
    arena_destroy(scratch);
    return same;
}

static bool is_float_matrix(const value *v)
{
    return v->data && v->type == QRT_F32 && v->rank == 2;
}

/* Exporters store the head that is tied to a table as a transposed copy of it. */
static qrt_status tie_head(graph *g, qrt_error *error)
{
    node *head = producer_of(past_views(g->outputs.items->value), OP_MATMUL);
    if (!head || !is_float_matrix(head->inputs[1]))
        return QRT_OK;
    builder b = {.graph = g, .before = head, .name = head->name, .error = error};
    for (const node *n = g->first; n != head; n = n->next) {
        value *table = n->op == OP_GATHER ? n->inputs[0] : NULL;
        if (table && is_float_matrix(table) && is_transpose_of(g->arena, head->inputs[1], table)) {
            node_set_input(head, 1, build_transpose(&b, table, (int64_t[]){1, 0}));
            break;
        }
    }
    return b.status;
}

qrt_status share_weights(graph *g, qrt_error *error)
{
    arena *scratch = arena_create(g->arena);
    map seen = {0};
    FOR_EACH_NODE (n, g)
        for (int slot = 0; slot < n->input_count; slot++)
            if (n->inputs[slot] && n->inputs[slot]->data)
                share_equal(g, scratch, &seen, n->inputs[slot]);
    arena_destroy(scratch);
    return tie_head(g, error);
}
