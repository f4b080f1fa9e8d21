#include "core/ops/dynamic/sizing.h"
#include "core/ops/elements.h"

const dim *computed_extent(graph *g, node *n)
{
    const attribute *made = resolve_dims_attribute(g, n, "extents");
    if (made && made->count == 1)
        return *(const dim *const *)made->data;
    const dim *extent =
        dim_computed_extent(g->dims, arena_printf(g->arena, "the count of %s", n->name));
    node_set_attribute(g, n, ATTR_DIMS("extents", &extent, 1));
    return extent;
}

qrt_status run_only_in_requests(const kernel_call *call)
{
    return FAIL(call->error, QRT_UNSUPPORTED, "%s \"%s\" cannot be computed at load",
                op_row_of(call->node->op)->name, call->node->name);
}

static void add_symbols(graph *g, node *n, int count)
{
    const char *name = n->inputs[0]->name;
    const dim *symbols[MAX_SYMBOLIC_ELEMENTS];
    for (int i = 0; i < count; i++)
        symbols[i] = dim_computed_integer(
            g->dims, count == 1 ? name : arena_printf(g->arena, "%s[%d]", name, i));
    node_set_attribute(g, n, ATTR_DIMS("extents", symbols, (size_t)count));
}

static qrt_status infer_measure(graph *g, node *n, qrt_error *error)
{
    const value *v = n->inputs[0];
    TRY(require_type(v, INDEX_TYPES, error));
    const int count = element_capacity(v);
    if (count <= 0)
        return FAIL(error, QRT_INVALID, "input \"%s\" is not a small tensor", v->name);
    if (!node_attribute(n, "extents", ATTRIBUTE_DIMS))
        add_symbols(g, n, count);
    const dim *const *symbols = resolve_dims_attribute(g, n, "extents")->data;
    /* Folding may since have worked an element out. */
    for (int i = 0; i < count; i++) {
        const dim *known = value_element(g, v, i);
        if (known && !known->left)
            TRY(require_equal(n, symbols[i], known, "a computed extent and its use", error));
    }
    const dim_shape shape = shape_of(v);
    set_output(n, 0, v->type, &shape);
    set_elements(g, n->outputs[0], symbols);
    return QRT_OK;
}

static qrt_status run_measure(const sizing_call *call)
{
    TRY(call->allocate(call, 0));
    copy_elements(call->outputs, 0, call->inputs, 0, tensor_count(call->inputs));
    return QRT_OK;
}

const op_row op_measure = {"Measure",
                           TRAIT_OWN,
                           1,
                           1,
                           1,
                           "extents",
                           infer_measure,
                           run_only_in_requests,
                           .size_and_run = run_measure};
