/* TopTokens, as plugin.h defines it. */
#include "core/ops/kernel.h"
#include "core/ops/rule.h"

#include <math.h>

static qrt_status infer_top_tokens(graph *g, node *n, qrt_error *error)
{
    const value *logits = n->inputs[TOP_LOGITS], *banned = node_input(n, TOP_BANNED);
    const attribute *k = resolve_dims_attribute(g, n, "k");
    if (!k || k->count != 1 || n->output_count != TOP_OUTPUTS)
        return FAIL(error, QRT_INVALID, "needs the dimension \"k\" and two outputs");
    TRY(require_type(logits, TYPE_SET(QRT_F32), error));
    TRY(require_rank(logits, 2, QRT_MAX_RANK, error));
    TRY(require_type(banned, TYPE_SET(QRT_I32), error));
    TRY(require_rank(banned, 2, 2, error));
    for (int axis = 1; axis + 1 < logits->rank; axis++)
        TRY(require_equal(n, logits->shape[axis], dim_constant(g->dims, 1),
                          "the logits' positions per row and 1", error));
    if (banned)
        TRY(require_equal(n, banned->shape[0], logits->shape[0], "the numbers of rows", error));
    const dim_shape shape = {2, {logits->shape[0], *(const dim *const *)k->data}};
    set_output(n, TOP_SCORES, QRT_F32, &shape);
    set_output(n, TOP_IDS, QRT_I32, &shape);
    return QRT_OK;
}

static bool is_banned(const tensor *banned, int64_t row, int64_t id)
{
    for (int64_t i = 0; banned && i < banned->shape[1]; i++)
        if (integer_at(banned, row * banned->shape[1] + i) == id)
            return true;
    return false;
}

/* Selects the k greatest logits of a row by insertion. The caller converts them to scores. */
static void choose(const kernel_call *call, int64_t row, const float *logits, int64_t width)
{
    int64_t k = call->outputs->shape[1];
    float *scores = (float *)call->outputs[TOP_SCORES].data + row * k;
    int32_t *ids = (int32_t *)call->outputs[TOP_IDS].data + row * k;
    for (int64_t i = 0; i < k; i++) {
        scores[i] = -INFINITY;
        ids[i] = -1;
    }
    for (int64_t id = 0; id < width; id++) {
        if (!(logits[id] > scores[k - 1]) || is_banned(optional_input(call, TOP_BANNED), row, id))
            continue;
        int64_t place = k - 1;
        for (; place > 0 && logits[id] > scores[place - 1]; place--) {
            scores[place] = scores[place - 1];
            ids[place] = ids[place - 1];
        }
        scores[place] = logits[id];
        ids[place] = (int32_t)id;
    }
}

static qrt_status run_top_tokens(const kernel_call *call)
{
    const tensor *x = &call->inputs[TOP_LOGITS], *result = &call->outputs[TOP_SCORES];
    int64_t width = x->shape[x->rank - 1], k = result->shape[1];
    for (int64_t row = 0; k > 0 && row < result->shape[0]; row++) {
        const float *logits = (const float *)x->data + row * width;
        choose(call, row, logits, width);
        double greatest = -INFINITY, sum = 0;
        for (int64_t id = 0; id < width; id++)
            greatest = larger_real(greatest, logits[id]);
        for (int64_t id = 0; id < width; id++)
            sum += exp(logits[id] - greatest);
        float *scores = (float *)result->data + row * k;
        for (int64_t i = 0; i < k && scores[i] != -INFINITY; i++)
            scores[i] = (float)(scores[i] - greatest - log(sum));
    }
    return QRT_OK;
}

const op_row op_top_tokens = {
    "TopTokens", TRAIT_OWN, 1, TOP_INPUTS, TOP_OUTPUTS, "k", infer_top_tokens, run_top_tokens,
};
