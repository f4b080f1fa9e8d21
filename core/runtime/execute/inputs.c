#include "core/runtime/execute/inputs.h"

#include "core/base/order.h"
#include "core/ops/rule.h"

#include <inttypes.h>
#include <stdio.h>

/* No model needs an input to be longer. */
#define VERY_LONG ((int64_t)1 << 24)

static const char *first_input_with(const graph *g, const dim *symbol)
{
    for (size_t i = 0; i < g->inputs.count; i++)
        for (int axis = 0; axis < g->inputs.items[i]->rank; axis++)
            if (g->inputs.items[i]->shape[axis] == symbol)
                return g->inputs.items[i]->name;
    return "";
}

static qrt_status fail_other_shape(const value *input, qrt_error *error)
{
    return FAIL(error, QRT_INVALID, "but the model needs %s",
                extents_text(input->shape, input->rank).text);
}

static qrt_status bind_axis(const graph *g, const value *input, const tensor *given, int axis,
                            int64_t *extents, qrt_error *error)
{
    const dim *d = input->shape[axis];
    int64_t extent = given->shape[axis];
    if (d->kind == DIM_CONSTANT && d->value != extent)
        return fail_other_shape(input, error);
    if (d->kind != DIM_SYMBOL)
        return QRT_OK;
    if (extents[d->id] >= 0 && extents[d->id] != extent)
        return FAIL(error, QRT_INVALID, "but \"%s\" set \"%s\" to %" PRId64, first_input_with(g, d),
                    d->name, extents[d->id]);
    if (extent > d->limit)
        return FAIL(error, QRT_INVALID, "but \"%s\" can be at most %" PRId64 ", to fit %s", d->name,
                    d->limit, d->limited_by);
    extents[d->id] = extent;
    return QRT_OK;
}

static qrt_status bind_shape(const graph *g, const value *input, const tensor *given,
                             int64_t *extents, qrt_error *error)
{
    if (!given->type)
        return FAIL(error, QRT_INVALID, "input \"%s\" is missing", input->name);
    qrt_error why;
    qrt_status status = given->rank == input->rank ? QRT_OK : fail_other_shape(input, &why);
    for (int axis = 0; axis < input->rank && status == QRT_OK; axis++)
        status = bind_axis(g, input, given, axis, extents, &why);
    if (status != QRT_OK)
        return FAIL(error, status, "input \"%s\" has shape %s, %s", input->name,
                    shape_text(given->shape, (size_t)given->rank).text, why.message);
    return QRT_OK;
}

int64_t first_id_outside(const void *ids, qrt_type type, int64_t count, int64_t least,
                         int64_t limit)
{
    for (int64_t i = 0; i < count; i++) {
        int64_t id = element_integer(ids, type, i);
        if (id < least || id >= limit)
            return i;
    }
    return -1;
}

qrt_status input_check_ids(const frozen_graph *f, size_t index, const tensor *given, int64_t rows,
                           qrt_error *error)
{
    const int64_t least = f->reads_tokens ? 0 : -rows;
    int64_t at =
        rows ? first_id_outside(given->data, given->type, tensor_count(given), least, rows) : -1;
    if (at < 0)
        return QRT_OK;
    int64_t id = element_integer(given->data, given->type, at);
    int64_t position[QRT_MAX_RANK] = {0};
    for (int axis = given->rank - 1; axis >= 0; axis--) {
        position[axis] = at % given->shape[axis];
        at /= given->shape[axis];
    }
    return FAIL(error, QRT_INVALID,
                "input \"%s\" has the id %" PRId64 " at %s, outside the vocabulary of %" PRId64,
                f->graph->inputs.items[index]->name, id,
                shape_text(position, (size_t)given->rank).text, rows);
}

static bool holds(const dim_check *check, const int64_t *extents)
{
    const int64_t left = extents[check->left->id], right = extents[check->right->id];
    return check->equal ? left == right : left <= right;
}

static size_t count_failures(const frozen_graph *f, const int64_t *extents, bool equalities_too)
{
    size_t failures = 0;
    for (size_t i = 0; i < f->checks.count; i++) {
        const dim_check *check = &f->checks.items[i];
        failures += (equalities_too || !check->equal) && !holds(check, extents);
    }
    return failures;
}

size_t inputs_failed_checks(const frozen_graph *f, const int64_t *extents)
{
    return count_failures(f, extents, true);
}

static size_t bounds_broken_at(const frozen_graph *f, const dim *symbol, int64_t extent,
                               int64_t *extents)
{
    extents[symbol->id] = extent;
    dim_evaluate(f->graph->dims, extents);
    return count_failures(f, extents, false);
}

/* The least extent of `symbol` that breaks no more bounds than VERY_LONG does, or 0 if a longer
 * extent would not help. Leaves `extents` unchanged. */
static int64_t least_extent(const frozen_graph *f, const dim *symbol, int64_t *extents)
{
    const int64_t given = extents[symbol->id];
    int64_t too_short = given, enough = least_int(symbol->limit, VERY_LONG);
    const size_t fewest = bounds_broken_at(f, symbol, enough, extents);
    while (enough - too_short > 1) {
        const int64_t middle = too_short + (enough - too_short) / 2;
        *(bounds_broken_at(f, symbol, middle, extents) <= fewest ? &enough : &too_short) = middle;
    }
    return bounds_broken_at(f, symbol, given, extents) > fewest && enough > given ? enough : 0;
}

/* Reports an input too short for a window or a slice, more plainly than check_extents would. */
static qrt_status check_lengths(const frozen_graph *f, const tensor *inputs, int64_t *extents,
                                qrt_error *error)
{
    const graph *g = f->graph;
    for (size_t i = 0; i < g->inputs.count; i++) {
        const value *input = g->inputs.items[i];
        for (int axis = 0; axis < input->rank; axis++) {
            const dim *d = input->shape[axis];
            const int64_t least = d->kind == DIM_SYMBOL ? least_extent(f, d, extents) : 0;
            if (least > 0)
                return FAIL(
                    error, QRT_INVALID,
                    "input \"%s\" is too short: it has shape %s, and the model needs \"%s\" "
                    "to be at least %" PRId64,
                    input->name, shape_text(inputs[i].shape, (size_t)input->rank).text, d->name,
                    least);
        }
    }
    return QRT_OK;
}

/* An extent's value and origin, for a message: "7", "7 (sequence)" or "7 (computed from height)".
 */
static short_text value_text(const dim *d, const int64_t *extents)
{
    short_text result, origin = extent_text(d);
    if (d->kind == DIM_CONSTANT)
        return origin;
    snprintf(result.text, sizeof result.text,
             *origin.text == '(' ? "%" PRId64 " %.100s" : "%" PRId64 " (%.100s)", extents[d->id],
             origin.text);
    return result;
}

qrt_status check_extents(const frozen_graph *f, const check_list *checks, const dim_id_list *sizes,
                         const int64_t *extents, qrt_error *error)
{
    const char *subject = checks == &f->checks ? "the inputs' shapes" : "the computed shapes";
    for (size_t i = 0; i < checks->count; i++) {
        const dim_check *check = &checks->items[i];
        if (!holds(check, extents))
            return FAIL(error, QRT_INVALID, "%s do not fit %s: an extent is %s, but must be %s%s",
                        subject, check->where, value_text(check->left, extents).text,
                        check->equal ? "" : "at most ", value_text(check->right, extents).text);
    }
    for (size_t i = 0; i < sizes->count; i++) {
        qrt_dim size = sizes->items[i];
        if (extents[size] < 0 || extents[size] > MAX_ELEMENTS)
            return FAIL(error, QRT_INVALID,
                        "%s give a tensor the size %s, which is negative or over the limit of 2^36",
                        subject, value_text(f->graph->dims->all.items[size], extents).text);
    }
    return QRT_OK;
}

qrt_status inputs_measure(const frozen_graph *f, const tensor *inputs, int64_t *extents,
                          qrt_error *error)
{
    const graph *g = f->graph;
    for (size_t i = 0; i < f->dim_count; i++)
        extents[i] = -1;
    for (size_t i = 0; i < g->inputs.count; i++)
        TRY(bind_shape(g, g->inputs.items[i], &inputs[i], extents, error));
    dim_evaluate(g->dims, extents);
    for (size_t i = 0; i < f->packs.count; i++) {
        const node *pack = f->packs.items[i];
        extents[pack_tokens(pack)->id] = extents[f->values[pack->inputs[0]->id].count];
        dim_evaluate(g->dims, extents);
    }
    if (count_failures(f, extents, false) > 0)
        TRY(check_lengths(f, inputs, extents, error));
    return check_extents(f, &f->checks, &f->sizes, extents, error);
}
