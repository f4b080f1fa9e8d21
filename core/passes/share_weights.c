/* Constants are hashed by their first bytes, so that only likely duplicates are read in full. */
#include "core/base/file.h"
#include "core/passes/passes.h"
#include "core/passes/rewrite.h"

enum { SAMPLED_BYTES = 256, PIECE_BYTES = 1 << 20, BAND_ROWS = 64 };

static bool same_content(const tensor *a, const tensor *b)
{
    for (size_t done = 0, size = tensor_bytes(a); done < size; done += PIECE_BYTES) {
        const size_t piece = size - done < PIECE_BYTES ? size - done : PIECE_BYTES;
        const uint8_t *left = (const uint8_t *)a->data + done;
        const uint8_t *right = (const uint8_t *)b->data + done;
        const bool same = memcmp(left, right, piece) == 0;
        file_evict(left, piece);
        file_evict(right, piece);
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
    const char *key = arena_printf(scratch, "%d %s %llx", v->type,
                                   shape_text(content.shape, (size_t)v->rank).text,
                                   (unsigned long long)hash_bytes(v->data, SAMPLED_BYTES));
    value *earlier = map_get(seen, key, strlen(key));
    if (!earlier) {
        map_put(scratch, seen, key, strlen(key), v);
    } else if (earlier != v) {
        const tensor other = value_layout(earlier);
        if (same_content(&content, &other))
            graph_replace(g, v, earlier);
    }
}

static bool is_transpose_of(const value *weight, const value *table)
{
    if (weight->shape[0] != table->shape[1] || weight->shape[1] != table->shape[0])
        return false;
    const size_t rows = (size_t)table->shape[0]->value;
    const size_t columns = (size_t)table->shape[1]->value;
    const uint8_t *by_row = table->data;
    const uint8_t *by_column = weight->data;
    bool same = true;
    for (size_t first = 0; first < rows && same; first += BAND_ROWS)
        for (size_t column = 0; column < columns; column++)
            for (size_t row = first; row < first + BAND_ROWS && row < rows; row++)
                same &=
                    memcmp(by_row + (row * columns + column) * sizeof(float),
                           by_column + (column * rows + row) * sizeof(float), sizeof(float)) == 0;
    file_evict(by_row, rows * columns * sizeof(float));
    file_evict(by_column, rows * columns * sizeof(float));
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
        if (table && is_float_matrix(table) && is_transpose_of(head->inputs[1], table)) {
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
