/* The shape rules of If and Loop. body.c has worked out the shapes, and put them in `extents`. */
#include "core/ops/dynamic/sizing.h"

static qrt_status require_single(graph *g, const node *n, int slot, unsigned types,
                                 qrt_error *error)
{
    const value *v = node_input(n, slot);
    TRY(require_type(v, types, error));
    if (v && !dim_require_equal(value_count(g, v), dim_constant(g->dims, 1), n->name))
        return FAIL(error, QRT_INVALID, "input \"%s\" has shape %s, but must have one element",
                    v->name, extents_text(v->shape, v->rank).text);
    return QRT_OK;
}

/* Gives an output the next `rank` dims of the attribute `extents`. */
static void set_from_extents(node *n, int index, qrt_type type, int rank, const dim *const **next)
{
    dim_shape shape = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        shape.dims[axis] = *(*next)++;
    set_output(n, index, type, &shape);
}

static qrt_status infer_if(graph *g, node *n, qrt_error *error)
{
    TRY(require_single(g, n, 0, TYPE_SET(QRT_BOOL), error));
    graph *const *branches = node_bodies(n).items;
    const dim *const *extents = resolve_dims_attribute(g, n, "extents")->data;
    for (int i = 0; i < n->output_count; i++) {
        const value *a = branches[0]->outputs.items[i].value;
        const value *b = branches[1]->outputs.items[i].value;
        if (a->type != b->type)
            return FAIL(error, QRT_INVALID, "its branches give %s and %s as output %d",
                        type_name(a->type), type_name(b->type), i);
        set_from_extents(n, i, a->type, (int)greatest_int(a->rank, b->rank), &extents);
        n->outputs[i]->rank_varies = a->rank != b->rank || a->rank_varies || b->rank_varies;
    }
    return QRT_OK;
}

static qrt_status infer_loop(graph *g, node *n, qrt_error *error)
{
    TRY(require_single(g, n, LOOP_TRIPS, INDEX_TYPES, error));
    TRY(require_single(g, n, LOOP_CONDITION, TYPE_SET(QRT_BOOL), error));
    const graph *body = node_bodies(n).items[0];
    const dim *const *extents = resolve_dims_attribute(g, n, "extents")->data;
    for (int i = 0; i < n->output_count; i++) {
        const value *result = body->outputs.items[1 + i].value;
        const bool is_stacked = i >= node_int(n, "carried", 0);
        set_from_extents(n, i, result->type, result->rank + is_stacked, &extents);
    }
    return QRT_OK;
}

const op_row op_if = {"If",       TRAIT_OWN,        1,        ANY_NUMBER,
                      ANY_NUMBER, "bodies extents", infer_if, run_only_in_requests};
const op_row op_loop = {"Loop",     TRAIT_OWN,           0,
                        ANY_NUMBER, ANY_NUMBER,          "appended bodies carried extents",
                        infer_loop, run_only_in_requests};
