/* Embedding, as plugin.h defines it. */
#include "core/ops/kernel.h"
#include "core/ops/math/quantize.h"
#include "core/ops/rule.h"

/* The kernel repeats `ids` cyclically, which equals broadcasting only along leading axes. */
static qrt_status require_trailing_axes(const value *ids, const dim_shape *shape, qrt_error *error)
{
    bool spreads = false;
    for (int back = 1; back <= ids->rank; back++) {
        bool unit = dim_is(dim_resolve(ids->shape[ids->rank - back]), 1);
        if (spreads && !unit)
            return FAIL(error, QRT_INVALID, "ids of shape %s do not repeat to make %s",
                        extents_text(ids->shape, ids->rank).text,
                        extents_text(shape->dims, shape->rank).text);
        spreads |= unit && !dim_is(dim_resolve(shape->dims[shape->rank - back]), 1);
    }
    return QRT_OK;
}

static qrt_status infer_embedding(graph *g, node *n, qrt_error *error)
{
    (void)g;
    dim_shape shape = {0};
    for (int slot = 0; slot < n->input_count; slot += 2) {
        const value *table = n->inputs[slot], *ids = node_input(n, slot + 1);
        if (!table || !ids)
            return FAIL(error, QRT_INVALID, "needs pairs of a table and its ids");
        TRY(check_weights(n, slot, error));
        TRY(require_type(ids, INDEX_TYPES, error));
        TRY(require_equal(n, table->shape[1], n->inputs[0]->shape[1], "the tables' widths", error));
        dim_shape ids_shape = shape_of(ids);
        TRY(broadcast(n, &shape, &ids_shape, error));
    }
    for (int slot = 1; slot < n->input_count; slot += 2)
        TRY(require_trailing_axes(n->inputs[slot], &shape, error));
    TRY(append_axes(&shape, n->inputs[0], 1, 2, error));
    set_output(n, 0, QRT_F32, &shape);
    return QRT_OK;
}

static float table_entry(const tensor *table, const qrt_quant *q, int64_t row, int64_t column)
{
    float stored = (float)real_at(table, row * table->shape[1] + column);
    if (!q)
        return stored;
    int64_t channel = q->axis == 0 ? row : column;
    return (stored - (float)quant_zero_point(q, channel)) * quant_scale(q, channel);
}

static qrt_status run_embedding(const kernel_call *call)
{
    float *y = call->outputs->data;
    int64_t width = call->inputs[0].shape[1];
    int64_t rows = width ? tensor_count(call->outputs) / width : 0;
    for (int slot = 0; slot < call->node->input_count; slot += 2) {
        const tensor *table = &call->inputs[slot], *ids = &call->inputs[slot + 1];
        const qrt_quant *q = node_quant(call->node, slot);
        int64_t id_count = tensor_count(ids);
        for (int64_t row = 0; row < rows; row++) {
            int64_t id;
            TRY(read_index(ids, row % id_count, table->shape[0], &id, call->error));
            for (int64_t i = 0; i < width; i++) {
                float entry = table_entry(table, q, id, i);
                y[row * width + i] = slot == 0 ? entry : y[row * width + i] + entry;
            }
        }
    }
    return QRT_OK;
}

const op_row op_embedding = {
    "Embedding", TRAIT_OWN, 2, 2 * MAX_EMBEDDING_TABLES, 1, NULL, infer_embedding, run_embedding,
};
