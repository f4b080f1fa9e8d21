/* The ops that move tokens between padded and packed form. */
#include "core/ops/kernel.h"
#include "core/ops/rule.h"

#include <math.h>

enum { NO_ROW = -1 };

static qrt_status check_row(int32_t row, int64_t rows, qrt_error *error)
{
    if (row < NO_ROW || row >= rows)
        return FAIL(error, QRT_INVALID, "index %d is out of range for %lld rows", row,
                    (long long)rows);
    return QRT_OK;
}

/* ---- GatherRows ---- */

static qrt_status infer_gather_rows(graph *g, node *n, qrt_error *error)
{
    (void)g;
    const value *x = n->inputs[0], *index = n->inputs[1];
    TRY(require_rank(x, 2, QRT_MAX_RANK, error));
    TRY(require_rank(index, 2, 2, error));
    TRY(require_type(index, TYPE_SET(QRT_I32), error));
    dim_shape shape = shape_of(index);
    TRY(append_axes(&shape, x, 2, x->rank, error));
    set_output(n, 0, x->type, &shape);
    return QRT_OK;
}

static qrt_status run_gather_rows(const kernel_call *call)
{
    const tensor *x = &call->inputs[0];
    const int32_t *index = call->inputs[1].data;
    size_t row_bytes = extent_product(x, 2, x->rank) * type_bytes(x->type);
    int64_t rows = extent_product(x, 0, 2), count = row_bytes ? tensor_count(&call->inputs[1]) : 0;
    for (int64_t i = 0; i < count; i++) {
        TRY(check_row(index[i], rows, call->error));
        char *to = (char *)call->outputs->data + i * row_bytes;
        if (index[i] == NO_ROW)
            memset(to, 0, row_bytes);
        else
            memcpy(to, (const char *)x->data + index[i] * row_bytes, row_bytes);
    }
    return QRT_OK;
}

const op_row op_gather_rows = {
    "GatherRows", TRAIT_OWN, 2, 2, 1, NULL, infer_gather_rows, run_gather_rows,
};

/* ---- Pack ---- */

static qrt_status infer_pack(graph *g, node *n, qrt_error *error)
{
    const value *bias = n->inputs[0];
    TRY(require_type(bias, TYPE_SET(QRT_F32), error));
    TRY(require_rank(bias, 2, 2, error));
    for (int slot = 1; slot < n->input_count; slot++)
        TRY(require_type(n->inputs[slot], TYPE_SET(QRT_I32) | TYPE_SET(QRT_F32), error));
    const attribute *tokens = resolve_dims_attribute(g, n, "tokens");
    if (!tokens || tokens->count != 1 || n->output_count != PACK_OUTPUTS)
        return FAIL(error, QRT_INVALID, "needs the attribute \"tokens\" and %d outputs",
                    PACK_OUTPUTS);
    const dim *one = dim_constant(g->dims, 1);
    dim_shape packed = {2, {one, *(const dim *const *)tokens->data}}, padded = shape_of(bias);
    set_output(n, PACK_ROWS, QRT_I32, &packed);
    set_output(n, PACK_POSITIONS, QRT_I32, &packed);
    set_output(n, PACK_OFFSETS, QRT_I32, &(dim_shape){1, {dim_add(bias->shape[0], one)}});
    set_output(n, PACK_SLOTS, QRT_I32, &padded);
    return QRT_OK;
}

/* `needed` holds indices of rows, or a weight for each row; it may be NULL. */
static qrt_status keep_needed(const tensor *needed, int64_t total, int32_t *slots, qrt_error *error)
{
    const int64_t count = needed ? tensor_count(needed) : 0;
    for (int64_t i = 0; i < count; i++) {
        const int32_t row = needed->type == QRT_I32 ? ((const int32_t *)needed->data)[i]
                            : ((const float *)needed->data)[i] != 0 ? (int32_t)i
                                                                    : NO_ROW;
        TRY(check_row(row, total, error));
        if (row != NO_ROW)
            slots[row] = 0;
    }
    return QRT_OK;
}

/* Sets the slot of each token to 0 to keep it, or to NO_ROW. */
static qrt_status mark_kept(const kernel_call *call, int32_t *slots)
{
    const float *bias = call->inputs[0].data;
    int64_t total = tensor_count(&call->inputs[0]), length = call->inputs[0].shape[1];
    for (int64_t first = 0; first < total; first += length) {
        double greatest = -INFINITY;
        for (int64_t i = first; i < first + length; i++)
            greatest = bias[i] > greatest ? bias[i] : greatest;
        for (int64_t i = first; i < first + length; i++)
            slots[i] = bias[i] - greatest <= MASKED_BIAS ? NO_ROW : 0;
    }
    for (int slot = 1; slot < call->node->input_count; slot++)
        TRY(keep_needed(optional_input(call, slot), total, slots, call->error));
    return QRT_OK;
}

static qrt_status run_pack(const kernel_call *call)
{
    int64_t batch = call->inputs[0].shape[0], length = call->inputs[0].shape[1];
    int64_t room = least_int(call->outputs[PACK_ROWS].shape[1], INT32_MAX);
    if (batch * length > room)
        return FAIL(call->error, QRT_INVALID, "%lld tokens do not fit in %lld rows",
                    (long long)(batch * length), (long long)room);
    int32_t *rows = call->outputs[PACK_ROWS].data, *positions = call->outputs[PACK_POSITIONS].data;
    int32_t *offsets = call->outputs[PACK_OFFSETS].data, *slots = call->outputs[PACK_SLOTS].data;
    TRY(mark_kept(call, slots));
    int32_t kept = 0;
    for (int64_t b = 0; b < batch; b++) {
        offsets[b] = kept;
        for (int32_t s = 0; s < length; s++) {
            int32_t row = (int32_t)(b * length + s);
            if (slots[row] == NO_ROW)
                continue;
            rows[kept] = row;
            positions[kept] = s;
            slots[row] = kept++;
        }
    }
    offsets[batch] = kept;
    return QRT_OK;
}

const op_row op_pack = {"Pack",       TRAIT_OWN, 1,          ANY_NUMBER,
                        PACK_OUTPUTS, "tokens",  infer_pack, run_pack};
