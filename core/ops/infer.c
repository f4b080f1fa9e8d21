/* Shape inference: checks each node against its row, then runs the row's shape rule. */
#include "core/ops/broadcast.h"
#include "core/ops/rule.h"

static bool is_listed(const char *list, const char *name)
{
    size_t length = strlen(name);
    for (const char *word = list; word && *word; word += strspn(word, " ")) {
        size_t word_length = strcspn(word, " ");
        if (word_length == length && memcmp(word, name, length) == 0)
            return true;
        word += word_length;
    }
    return false;
}

/* An attribute's name has the same kind in every op. A name that is not listed is an integer. */
static attribute_kind kind_of(const char *name)
{
    static const char *const names[] = {
        [ATTRIBUTE_INTS] = "appended dilations kernel_shape pads perm shape strides",
        [ATTRIBUTE_FLOAT] = ("alpha beta clip cubic_coeff_a epsilon extrapolation_value max min "
                             "scale seed spatial_scale sum_scale"),
        [ATTRIBUTE_FLOATS] = "activation_alpha activation_beta score_grid weight_grid",
        [ATTRIBUTE_TEXT] = ("activation activations approximate auto_pad cell "
                            "coordinate_transformation_mode direction keep_aspect_ratio_policy "
                            "mode nearest_mode padding_mode reduction round_mode"),
        [ATTRIBUTE_TENSOR] = "value",
        [ATTRIBUTE_DIMS] = "extents k max_keys tokens values",
        [ATTRIBUTE_GRAPHS] = "bodies"};
    for (size_t kind = 0; kind < COUNT_OF(names); kind++)
        if (is_listed(names[kind], name))
            return (attribute_kind)kind;
    return ATTRIBUTE_INT;
}

static qrt_status check_signature(const node *n, const op_row *row, qrt_error *error)
{
    if (n->input_count > row->max_inputs)
        return FAIL(error, QRT_INVALID, "has %d inputs, but takes at most %d", n->input_count,
                    row->max_inputs);
    for (int i = 0; i < row->min_inputs; i++)
        if (!node_input(n, i))
            return FAIL(error, QRT_INVALID, "input %d is missing", i);
    if (n->output_count < 1 || n->output_count > row->max_outputs)
        return FAIL(error, QRT_INVALID, "has %d outputs, but needs from 1 to %d", n->output_count,
                    row->max_outputs);
    for (size_t i = 0; i < n->attributes.count; i++) {
        const attribute *given = &n->attributes.items[i];
        if (!is_listed(row->attributes, given->name))
            return FAIL(error, QRT_UNSUPPORTED, "the attribute \"%s\" is not supported",
                        given->name);
        TRY(require_kind(given, kind_of(given->name), error));
    }
    return QRT_OK;
}

static qrt_status check_size(value *v, qrt_error *error)
{
    int64_t smallest[QRT_MAX_RANK];
    for (int i = 0; i < v->rank; i++) {
        v->shape[i] = dim_resolve(v->shape[i]);
        smallest[i] = v->shape[i]->kind == DIM_CONSTANT ? v->shape[i]->value : 1;
    }
    if (shape_count(smallest, (size_t)v->rank) < 0)
        return FAIL(error, QRT_INVALID, "output shape %s is negative or has over 2^36 elements",
                    extents_text(v->shape, v->rank).text);
    return QRT_OK;
}

static qrt_status apply_rule(graph *g, node *n, qrt_error *error)
{
    const op_row *row = op_row_of(n->op);
    TRY(check_signature(n, row, error));
    for (int i = 0; i < n->output_count; i++)
        n->outputs[i]->elements = NULL;
    const unsigned open_broadcasts = g->dims->open_broadcasts;
    TRY(row->infer(g, n, error));
    if (g->dims->open_broadcasts != open_broadcasts)
        TRY(broadcast_operands(g, n, error));
    for (int i = 0; i < n->output_count; i++)
        TRY(check_size(n->outputs[i], error));
    return QRT_OK;
}

qrt_status node_infer(graph *g, node *n, qrt_error *error)
{
    qrt_status status = apply_rule(g, n, error);
    if (status == QRT_OK)
        return QRT_OK;
    return FAIL_AT(error, status, "%s: %s \"%s\"", g->source, op_row_of(n->op)->name, n->name);
}

qrt_status graph_infer(graph *g, qrt_error *error)
{
    qrt_status status = QRT_OK;
    unsigned generation = 0;
    do {
        generation = g->dims->generation;
        for (size_t i = 0; i < g->inputs.count; i++) {
            value *input = g->inputs.items[i];
            for (int axis = 0; axis < input->rank; axis++)
                input->shape[axis] = dim_resolve(input->shape[axis]);
        }
        /* A rule that fails on stale dims gets another try once they are resolved. */
        status = QRT_OK;
        for (node *n = g->first; n && status == QRT_OK; n = n->next)
            status = node_infer(g, n, error);
    } while (generation != g->dims->generation);
    return status;
}
