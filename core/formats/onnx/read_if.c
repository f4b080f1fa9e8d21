/* An If is decided as the model is read, and only the branch that it takes becomes part of the
 * graph. So nothing after the reader meets a subgraph. */
#include "core/formats/onnx/reader.h"
#include "core/formats/onnx/schema.h"
#include "core/ops/evaluate.h"

static qrt_status evaluate_condition(reader *r, const value *condition, bool *holds)
{
    /* Try the cheap way first: evaluate_value walks the graph, and may run for every layer. */
    const dim *known = value_element(r->model->graph, condition, 0);
    if (known && known->kind == DIM_CONSTANT) {
        *holds = known->value != 0;
        return QRT_OK;
    }
    arena *scratch = arena_create(r->scratch);
    tensor result;
    const qrt_status status =
        evaluate_value(scratch, r->model->graph, condition, NULL, &result, r->error);
    *holds = status == QRT_OK && element_integer(result.data, result.type, 0) != 0;
    arena_destroy(scratch);
    return status;
}

static qrt_status decide(reader *r, const value *condition, bool *holds)
{
    if (!condition || condition->type != QRT_BOOL || value_fixed_count(condition) != 1)
        return FAIL(r->error, QRT_INVALID, "needs one bool as its condition");
    if (evaluate_condition(r, condition, holds) == QRT_OK)
        return QRT_OK;
    /* Nodes that were read after the condition's producer may since have fixed its extents. */
    TRY(graph_infer(r->model->graph, r->error));
    const qrt_status status = evaluate_condition(r, condition, holds);
    if (status != QRT_UNSUPPORTED)
        return status;
    if (strcmp(condition->name, USE_CACHE_INPUT) == 0)
        return FAIL(r->error, status,
                    "this is a merged decoder; give the folder that holds it and its encoder");
    return FAIL_AT(r->error, status, "only a condition that is known at load is supported");
}

/* `data` is NULL if the node has no such graph. */
static bytes find_branch(reader *r, const onnx_node *source, const char *wanted)
{
    for (size_t i = 0; i < source->attributes.count; i++) {
        const bytes proto = source->attributes.items[i];
        if (strcmp(find_name(r, proto, ATTRIBUTE_FIELD_NAME), wanted) == 0)
            return find_field(r, proto, ATTRIBUTE_FIELD_GRAPH);
    }
    return (bytes){0};
}

bool is_if(const onnx_node *source)
{
    return is_default_domain(source->domain) && strcmp(source->op_type, "If") == 0;
}

qrt_status choose_branch(reader *r, const onnx_node *source, const value *condition,
                         onnx_graph *branch)
{
    bool holds = false;
    TRY(decide(r, condition, &holds));
    const char *name = holds ? "then_branch" : "else_branch";
    const bytes proto = find_branch(r, source, name);
    if (!proto.data)
        return FAIL(r->error, QRT_INVALID, "has no graph \"%s\"", name);
    TRY(read_parts(r, proto, branch));
    if (branch->inputs.count > 0 || branch->outputs.count < source->outputs.count)
        return FAIL(r->error, QRT_INVALID, "its %s has %zu inputs and %zu outputs, not 0 and %zu",
                    name, branch->inputs.count, branch->outputs.count, source->outputs.count);
    return QRT_OK;
}
