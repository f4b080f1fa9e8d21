#include "core/runtime/execute/constants.h"

#include "core/ops/op.h"

/* Copying this much takes a few milliseconds. The INT8 tables of BERT-base and T5 are below it. */
enum { LARGEST_TABLE_COPIED = 32 << 20 };

static bool is_table(const node *n, int slot)
{
    return n->op == OP_EMBEDDING && slot % 2 == 0;
}

static bool plugin_reads(const qrt_plugin *plugin, const node *n, int slot)
{
    return plugin->reads_weights &&
           ((n->op == OP_LINEAR && slot == LINEAR_WEIGHT) ||
            (n->op == OP_RECURRENCE && slot == RECURRENCE_WEIGHT) ||
            (n->op == OP_CONV && slot == CONV_WEIGHT) || (is_table(n, slot) && plugin->alloc));
}

bool find_paged_table(const frozen_graph *f, const qrt_plugin *plugin, const node *n, int slot,
                      paged_table *table)
{
    if (!is_table(n, slot) || !n->inputs[slot] || plugin->alloc || !plugin->reads_weights)
        return false;
    const tensor content = value_layout(storage_of(f, n->inputs[slot]));
    const value *ids = storage_of(f, n->inputs[slot + 1]);
    const bool ids_on_host = !ids->data && (!ids->producer || f->prepares[ids->producer->id]);
    if (!content.data || tensor_bytes(&content) <= LARGEST_TABLE_COPIED || !ids_on_host)
        return false;
    const int64_t rows = dim_fixed(n->inputs[slot]->shape[0]);
    *table = (paged_table){kept_copy_of(content.data, tensor_bytes(&content)), rows,
                           tensor_bytes(&content) / (size_t)rows, ids};
    return table->copy != NULL;
}

const void *constant_for_plugin(const frozen_graph *f, const qrt_plugin *plugin, const node *n,
                                int slot)
{
    const value *storage = n->inputs[slot] ? storage_of(f, n->inputs[slot]) : NULL;
    if (!storage || !storage->data)
        return NULL;
    if (plugin_reads(plugin, n, slot))
        return storage->data;
    paged_table table;
    return find_paged_table(f, plugin, n, slot, &table) ? kept_copy_data(table.copy)
                                                        : constant_elements(storage);
}

qrt_status paged_table_fill(const paged_table *table, const void *ids, int64_t count,
                            qrt_error *error)
{
    for (int64_t i = 0; i < count; i++) {
        const int64_t id = element_integer(ids, table->ids->type, i);
        const int64_t row = id < 0 ? id + table->rows : id;
        if (row >= 0 && row < table->rows)
            TRY(kept_copy_fill(table->copy, (size_t)row * table->row_bytes, table->row_bytes,
                               error));
    }
    return QRT_OK;
}
