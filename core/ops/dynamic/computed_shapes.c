/* An unknown element is traced back to where it first arises, and measured there. So the known
 * elements of the same vector stay known, and two uses of one number share a symbol. */
#include "core/ops/dynamic/computed_shapes.h"

#include "core/ops/elements.h"
#include "core/ops/rule.h"

enum { MAX_VISITS = 96, MAX_TRACED_INPUTS = 16 };

typedef struct element {
    value *of;
    int64_t index;
} element;

static bool is_small(const value *v)
{
    return value_fixed_count(v) >= 0 && value_fixed_count(v) <= MAX_SYMBOLIC_ELEMENTS;
}

static bool is_measurable(const value *v)
{
    return (INDEX_TYPES & TYPE_SET(v->type)) && element_capacity(v) > 0;
}

/* Element `index` of what `n` would give as `result` on other inputs, or NULL if that is unknown.
 */
static const dim *on_other_inputs(graph *g, const node *n, value *const *inputs, element result)
{
    node *trial = graph_add_node(g, NULL, n->op, n->name, inputs, n->input_count, n->output_count);
    for (size_t i = 0; i < n->attributes.count; i++)
        node_set_attribute(g, trial, n->attributes.items[i]);
    int slot = 0;
    while (n->outputs[slot] != result.of)
        slot++;
    const dim *found = node_infer(g, trial, NULL) == QRT_OK
                           ? value_element(g, trial->outputs[slot], result.index)
                           : NULL;
    graph_remove_node(g, trial);
    return found;
}

/* ---- Tracing ---- */

static int moved_inputs(const node *n)
{
    const bool moves = op_has(n->op, TRAIT_VIEW) || n->op == OP_SLICE || n->op == OP_GATHER ||
                       n->op == OP_TRANSPOSE || n->op == OP_SPLIT || n->op == OP_EXPAND ||
                       n->op == OP_TILE;
    return n->op == OP_CONCAT ? n->input_count : moves;
}

/* If the producer of `*e` only moved that element, steps back to the input that had it. Finds out
 * by applying the op to tensors of serial numbers. */
static bool step_back(graph *g, element *e)
{
    const node *n = e->of->producer;
    if (!n || !moved_inputs(n) || n->input_count > MAX_TRACED_INPUTS)
        return false;
    value *inputs[MAX_TRACED_INPUTS] = {0};
    memcpy(inputs, n->inputs, (size_t)n->input_count * sizeof *inputs);
    for (int slot = 0; slot < moved_inputs(n); slot++) {
        if (!is_small(n->inputs[slot]))
            return false;
        int64_t serials[MAX_SYMBOLIC_ELEMENTS];
        for (int i = 0; i < MAX_SYMBOLIC_ELEMENTS; i++)
            serials[i] = slot * MAX_SYMBOLIC_ELEMENTS + i;
        tensor content = value_layout(n->inputs[slot]);
        content.type = QRT_I64;
        content.data = serials;
        inputs[slot] = graph_constant(g, "", &content);
    }
    const dim *serial = on_other_inputs(g, n, inputs, *e);
    if (serial)
        *e = (element){n->inputs[serial->value / MAX_SYMBOLIC_ELEMENTS],
                       serial->value % MAX_SYMBOLIC_ELEMENTS};
    return serial != NULL;
}

static const dim *measure(builder *b, element e)
{
    const value *measured = NULL;
    FOR_EACH_USE (u, e.of)
        if (u->node->op == OP_MEASURE)
            measured = u->node->outputs[0];
    measured = measured ? measured : BUILD(b, OP_MEASURE, e.of);
    return b->status == QRT_OK ? measured->elements[e.index] : dim_constant(b->graph->dims, 1);
}

static const dim *dim_of(builder *b, element e, int *visits_left);

static const dim *operand_dim(builder *b, element e, int slot, int *visits_left)
{
    value *v = e.of->producer->inputs[slot];
    if (!v || type_is_float(v->type) || (value_fixed_count(v) != 1 && !same_shape(v, e.of)))
        return NULL;
    return dim_of(b, (element){v, value_fixed_count(v) == 1 ? 0 : e.index}, visits_left);
}

/* Applies an elementwise producer to its operands' dims. NULL if that has no answer. */
static const dim *through_arithmetic(builder *b, element e, int *visits_left)
{
    const node *n = e.of->producer;
    if (!n || !op_has(n->op, TRAIT_ELEMENTWISE) || n->input_count > MAX_COMBINED_INPUTS)
        return NULL;
    if (n->op == OP_WHERE) {
        const dim *condition = operand_dim(b, e, 0, visits_left);
        return condition ? operand_dim(b, e, dim_is(condition, 0) ? 2 : 1, visits_left) : NULL;
    }
    value *inputs[MAX_COMBINED_INPUTS];
    for (int slot = 0; slot < n->input_count; slot++) {
        const dim *operand = operand_dim(b, e, slot, visits_left);
        if (!operand)
            return NULL;
        inputs[slot] = build_dim(b, operand, n->inputs[slot]->type);
    }
    return on_other_inputs(b->graph, n, inputs, (element){e.of, 0});
}

/* NULL only for an element that cannot be measured, such as a bool. */
static const dim *dim_of(builder *b, element e, int *visits_left)
{
    const dim *found = value_element(b->graph, e.of, e.index);
    while (!found && (*visits_left)-- > 0 && step_back(b->graph, &e))
        found = value_element(b->graph, e.of, e.index);
    if (!found && *visits_left > 0)
        found = through_arithmetic(b, e, visits_left);
    if (!found && is_measurable(e.of))
        found = measure(b, e);
    return found ? dim_resolve(found) : NULL;
}

static bool needs_measuring(const graph *g, const value *v)
{
    return v && is_measurable(v) && known_elements(g, v) < 0;
}

static void find_dims(builder *b, value *v, const dim **dims)
{
    for (int i = 0; i < element_capacity(v); i++)
        dims[i] = dim_of(b, (element){v, i}, &(int){MAX_VISITS});
}

value *build_measured(builder *b, value *v)
{
    if (!needs_measuring(b->graph, v))
        return v;
    const dim *dims[MAX_SYMBOLIC_ELEMENTS];
    find_dims(b, v, dims);
    const tensor layout = value_layout(v);
    return build_elements(b, dims, &layout);
}

/* ---- Reshape ---- */

static value *integer(builder *b, int64_t number)
{
    return graph_scalar(b->graph, QRT_I64, (double)number);
}

/* Computes the shape that `target` stands for, replacing each 0 and -1 as Reshape does. */
static value *spelled_out(builder *b, const value *x, value *target, bool allow_zero)
{
    graph *g = b->graph;
    const int count = element_capacity(target);
    const dim *copied[QRT_MAX_RANK];
    for (int i = 0; i < count; i++)
        copied[i] = i < x->rank ? x->shape[i] : dim_constant(g->dims, 0);
    target = build_cast(b, target, QRT_I64);
    if (!allow_zero)
        target = BUILD(b, OP_WHERE, BUILD(b, OP_EQUAL, target, integer(b, 0)),
                       build_dims(b, copied, count), target);
    value *others = BUILD(b, OP_ABS, BUILD(b, OP_REDUCE_PROD, target));
    value *rest = BUILD(b, OP_DIV, build_dim(b, value_count(g, x), QRT_I64),
                        BUILD(b, OP_MAX, others, integer(b, 1)));
    return BUILD(b, OP_WHERE, BUILD(b, OP_EQUAL, target, integer(b, -1)), rest, target);
}

/* Whether the element for `axis` may turn out to be -1, or a 0 that copies another extent. */
static bool may_be_special(const value *x, const dim *target, int axis, bool allow_zero)
{
    const bool may_copy = !allow_zero && axis < x->rank && dim_resolve(x->shape[axis]) != target;
    return target->computed && target->low < (may_copy ? 1 : 0);
}

static value *measured_target(builder *b, const value *x, value *target, bool allow_zero)
{
    if (!needs_measuring(b->graph, target) || element_capacity(target) > QRT_MAX_RANK)
        return target;
    const int count = element_capacity(target);
    const dim *dims[QRT_MAX_RANK];
    find_dims(b, target, dims);
    bool any_special = false;
    for (int i = 0; i < count; i++)
        any_special |= may_be_special(x, dims[i], i, allow_zero);
    value *shape = any_special ? spelled_out(b, x, target, allow_zero) : NULL;
    for (int i = 0; shape && i < count; i++)
        if (dim_is(dims[i], -1) || may_be_special(x, dims[i], i, allow_zero))
            dims[i] = measure(b, (element){shape, i});
    return build_dims(b, dims, count);
}

/* ---- Range ---- */

/* For floats, and for a step that is not a constant: start + step * (0, 1, ...). */
static node *build_counted_range(builder *b, value *const *inputs)
{
    enum { START, LIMIT, STEP };
    value *start = build_reshape(b, inputs[START], NULL, 0);
    value *step = build_reshape(b, inputs[STEP], NULL, 0);
    value *distance = BUILD(b, OP_SUB, build_reshape(b, inputs[LIMIT], NULL, 0), start);
    value *steps = BUILD(b, OP_DIV, build_cast(b, distance, QRT_F64), build_cast(b, step, QRT_F64));
    value *count = build_measured(b, build_cast(b, BUILD(b, OP_CEIL, steps), QRT_I64));
    value *numbers =
        build_cast(b, BUILD(b, OP_RANGE, integer(b, 0), count, integer(b, 1)), start->type);
    return build_node(b, OP_ADD, NULL, VALUES(BUILD(b, OP_MUL, numbers, step), start), NULL, 1);
}

static bool is_counted_range(const graph *g, op_id op, value *const *inputs, int count)
{
    if (op != OP_RANGE || count != 3 || !inputs[0] || !inputs[1] || !inputs[2])
        return false;
    const dim *step = value_element(g, inputs[2], 0);
    return !is_measurable(inputs[0]) || !step || step->kind != DIM_CONSTANT;
}

/* ---- Resize ---- */

static bool is_one(graph *g, element e)
{
    for (int visits = 0; visits < MAX_VISITS && !e.of->data && step_back(g, &e); visits++)
        continue;
    return e.of->data && element_real(constant_elements(e.of), e.of->type, e.index) == 1;
}

/* The shape of `x` after a Resize by `scales`, as the attribute `values`. */
static attribute scaled_shape(builder *b, const value *x, value *scales, const dim **shape)
{
    value *extents = build_cast(b, build_dims(b, x->shape, x->rank), QRT_F32);
    value *sizes = build_cast(b, BUILD(b, OP_MUL, extents, scales), QRT_I64);
    for (int i = 0; i < x->rank; i++)
        shape[i] =
            is_one(b->graph, (element){scales, i}) ? x->shape[i] : measure(b, (element){sizes, i});
    return ATTR_DIMS("values", shape, (size_t)x->rank);
}

static const attribute *with_attribute(arena *a, const attribute *attributes, attribute added)
{
    LIST(attribute) all = {0};
    for (; attributes && attributes->name; attributes++)
        LIST_PUSH(a, all, *attributes);
    LIST_PUSH(a, all, added);
    LIST_PUSH(a, all, (attribute){0});
    return all.items;
}

/* ---- Any node ---- */

static bool decides_shape(op_id op, int slot)
{
    switch (op) {
    case OP_CONSTANT_OF_SHAPE:
    case OP_RANGE:
        return true;
    case OP_EXPAND:
    case OP_TILE:
    case OP_PAD:
    case OP_SPLIT:
    case OP_TOP_K:
        return slot == 1;
    case OP_SLICE:
        return slot == SLICE_STARTS || slot == SLICE_ENDS;
    case OP_RESIZE:
        return slot == RESIZE_SIZES;
    default:
        return false;
    }
}

static bool allows_zero(const attribute *attributes)
{
    for (; attributes && attributes->name; attributes++)
        if (strcmp(attributes->name, "allowzero") == 0 && attributes->kind == ATTRIBUTE_INT)
            return *(const int64_t *)attributes->data != 0;
    return false;
}

static node *measure_and_build(builder *b, op_id op, const attribute *attributes,
                               value *const *given, int count, int output_count)
{
    graph *g = b->graph;
    if (output_count == 1 && is_counted_range(g, op, given, count))
        return build_counted_range(b, given);
    value **inputs = arena_copy(g->arena, given, (size_t)count * sizeof *inputs);
    for (int slot = 0; slot < count; slot++)
        if (decides_shape(op, slot))
            inputs[slot] = build_measured(b, given[slot]);
    if (op == OP_RESHAPE && count == 2 && inputs[0])
        inputs[1] = measured_target(b, inputs[0], inputs[1], allows_zero(attributes));
    value *scales = op == OP_RESIZE && count > RESIZE_SCALES ? inputs[RESIZE_SCALES] : NULL;
    const dim *shape[QRT_MAX_RANK];
    if (scales && !scales->data && inputs[0] && inputs[0]->rank > 0 && scales->rank == 1 &&
        value_fixed_count(scales) == inputs[0]->rank)
        attributes =
            with_attribute(g->arena, attributes, scaled_shape(b, inputs[0], scales, shape));
    return build_node(b, op, attributes, inputs, count, NULL, output_count);
}

node *build_with_computed_shape(builder *b, op_id op, const attribute *attributes,
                                value *const *inputs, int input_count, int output_count)
{
    b->measures = false;
    node *n = measure_and_build(b, op, attributes, inputs, input_count, output_count);
    b->measures = true;
    return n;
}
