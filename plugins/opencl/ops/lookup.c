/* The ops that pick rows by index. */
#include "ops/ops.h"

/* ---- Embedding ---- Inputs are (table, ids) pairs, and derived constants are pairs too. */

enum { TABLE, IDS, PAIR };
enum { SCALES, ZERO_POINTS };
enum { ROW_AXIS, COLUMN_AXIS };

static const char *claim_embedding(const qrt_node *node)
{
    if (node->input_count > MAX_DERIVED || node->outputs[0]->type != QRT_F32)
        return "an Embedding must be a float32 sum of four lookups at most";
    for (size_t pair = 0; pair < node->input_count; pair += PAIR) {
        const qrt_operand *table = node->inputs[pair + TABLE];
        const bool bytes = table->type == QRT_I8 || table->type == QRT_U8;
        if (table->quant ? !bytes || !table->quant->scales : table->type != QRT_F32)
            return "a table must be float32, or int8 or uint8 with fixed scales";
        if (constant_count(table) == 0)
            return "a table is empty";
    }
    return NULL;
}

static bool scaled_along(const qrt_operand *table, int32_t axis)
{
    const qrt_quant *quant = table->quant;
    return quant && quant->granularity == QRT_PER_CHANNEL && quant->axis == axis;
}

static qrt_status prepare_embedding(preparation *p, step *s)
{
    s->kernel = "embedding";
    s->precision = "fp32";
    for (size_t pair = 0; pair < s->node->input_count; pair += PAIR) {
        const qrt_operand *table = s->node->inputs[pair + TABLE];
        const qrt_quant *quant = table->quant;
        if (!quant)
            continue;
        const size_t count = quant->granularity == QRT_PER_CHANNEL ? table->shape[quant->axis] : 1;
        TRY(derive_constant(p, s, pair + SCALES, quant->scales, count));
        TRY(derive_constant(p, s, pair + ZERO_POINTS, quant->zero_points, count));
        s->precision = "int8";
    }
    return require_kernel(p, KERNEL_EMBEDDING);
}

static qrt_status enqueue_embedding(dispatch *d, const step *s)
{
    for (size_t pair = 0; pair < s->node->input_count; pair += PAIR) {
        const qrt_operand *table = s->node->inputs[pair + TABLE];
        const qrt_operand *ids = s->node->inputs[pair + IDS];
        if (count_of(d, ids) == 0)
            return FAIL(d->error, QRT_INVALID, "there are rows to look up, but no ids");
        const embedding_arguments a = {.rows = count_of(d, s->node->outputs[0]) /
                                               table->shape[COLUMN_AXIS],
                                       .columns = table->shape[COLUMN_AXIS],
                                       .table_rows = table->shape[ROW_AXIS],
                                       .id_count = count_of(d, ids),
                                       .table_type = table->type,
                                       .id_type = ids->type,
                                       .scale_row_stride = scaled_along(table, ROW_AXIS),
                                       .scale_column_stride = scaled_along(table, COLUMN_AXIS),
                                       .accumulate = pair > 0};
        const location tensors[] = {input_at(d, s, pair + TABLE), input_at(d, s, pair + IDS),
                                    derived_at(s, pair + SCALES), derived_at(s, pair + ZERO_POINTS),
                                    output_at(d, s, 0)};
        TRY(launch(d, KERNEL_EMBEDDING, a.rows, &a, tensors));
    }
    return QRT_OK;
}

/* ---- Gather and GatherRows ---- */

enum { GATHER_X, GATHER_INDICES };
enum { ALONG_AXIS, WHOLE_ROWS };

/* GatherRows picks from its first two axes as if they were one. */
enum { ROW_AXES = 2 };

static qrt_status prepare_gather(preparation *p, step *s)
{
    s->kernel = "gather";
    p->reports_faults |= s->op->code == ALONG_AXIS;
    return require_kernel(p, KERNEL_GATHER);
}

static qrt_status enqueue_gather(dispatch *d, const step *s)
{
    const qrt_operand *x = s->node->inputs[GATHER_X];
    const qrt_operand *indices = s->node->inputs[GATHER_INDICES];
    const bool rows = s->op->code == WHOLE_ROWS;
    const size_t axis = axis_of(x, qrt_node_int(s->node, "axis", 0));
    const size_t inner = count_from(d, x, rows ? ROW_AXES : axis + 1);
    const gather_arguments a = {.count = count_of(d, s->node->outputs[0]),
                                .choices = rows ? count_of(d, x) / inner : extent_of(d, x, axis),
                                .picks = count_of(d, indices),
                                .inner = inner,
                                .type = x->type,
                                .index_type = indices->type,
                                .negative_is_zero = rows,
                                .fault_code = s->index + 1};
    const location tensors[] = {input_at(d, s, GATHER_X),
                                input_at(d, s, GATHER_INDICES),
                                output_at(d, s, 0),
                                {rows ? NULL : d->fault, 0}};
    return launch(d, KERNEL_GATHER, groups_for(d, KERNEL_GATHER, a.count), &a, tensors);
}

const op lookup_ops[] = {
    {"Embedding", claim_embedding, prepare_embedding, enqueue_embedding, .annotated = true},
    {"Gather", NULL, prepare_gather, enqueue_gather, .code = ALONG_AXIS},
    {"GatherRows", NULL, prepare_gather, enqueue_gather, .code = WHOLE_ROWS},
    {0},
};
