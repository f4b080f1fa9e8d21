/* If, and the Squeeze without axes that amounts to one. */
#include "core/formats/onnx/read/scope.h"
#include "core/ops/elements.h"
#include "core/ops/evaluate.h"

qrt_status find_subgraph(reader *r, const onnx_node *source, const char *name,
                         const onnx_graph **found)
{
    *found = NULL;
    for (size_t i = 0; i < source->subgraphs.count; i++)
        if (strcmp(source->subgraphs.items[i].attribute, name) == 0)
            *found = source->subgraphs.items[i].graph;
    if (!*found)
        return FAIL(r->error, QRT_INVALID, "%s \"%s\": has no graph \"%s\"", source->op_type,
                    source->name, name);
    const named_messages *outputs = &(*found)->outputs;
    for (size_t i = 0; i < outputs->names.count; i++)
        if (!outputs->variables.items[i])
            return FAIL(r->error, QRT_INVALID, "%s \"%s\": nothing defines its result \"%s\"",
                        source->op_type, source->name, outputs->names.items[i]);
    return QRT_OK;
}

/* ---- Conditions that are known at load ---- */

static qrt_status evaluate_condition(const scope *s, const value *condition, bool *holds)
{
    /* Try the cheap way first: evaluate_value walks the graph, and may run for every layer. */
    const dim *known = value_element(s->graph, condition, 0);
    if (known && known->kind == DIM_CONSTANT) {
        *holds = known->value != 0;
        return QRT_OK;
    }
    arena *scratch = arena_create(s->reader->scratch);
    tensor result;
    const qrt_status status =
        evaluate_value(scratch, s->graph, condition, NULL, &result, s->reader->error);
    *holds = status == QRT_OK && element_integer(result.data, result.type, 0) != 0;
    arena_destroy(scratch);
    return status;
}

/* Fails with QRT_UNSUPPORTED if the condition is known only at run time. */
static qrt_status decide(const scope *s, const value *condition, bool *holds)
{
    if (value_fixed_count(condition) != 1)
        return QRT_UNSUPPORTED;
    const qrt_status status = evaluate_condition(s, condition, holds);
    if (status == QRT_OK || s->graph->dims->has_computed)
        return status;
    /* Nodes that were read after the condition's producer may since have fixed its extents. */
    TRY(graph_infer(s->graph, s->reader->error));
    return evaluate_condition(s, condition, holds);
}

/* ---- Branches ---- */

static qrt_status find_branch(reader *r, const onnx_node *source, bool holds,
                              const onnx_graph **branch)
{
    const char *name = holds ? "then_branch" : "else_branch";
    TRY(find_subgraph(r, source, name, branch));
    const size_t inputs = (*branch)->inputs.names.count, outputs = (*branch)->outputs.names.count;
    if (inputs > 0 || outputs < source->outputs.count)
        return FAIL(r->error, QRT_INVALID,
                    "If \"%s\": its %s has %zu inputs and %zu outputs, not 0 and %zu", source->name,
                    name, inputs, outputs, source->outputs.count);
    return QRT_OK;
}

typedef struct handover {
    const onnx_node *source;
    const onnx_graph *branch;
} handover;

/* Each result of the branch gets an Identity, whose output can take the outer name. */
static qrt_status define_results(scope *s, bool holds, const void *context)
{
    (void)holds;
    const handover *h = context;
    if (s->fork)
        return on_each_side(s, define_results, h);
    builder b = {.graph = s->graph, .name = h->source->name, .error = s->reader->error};
    term *results = ARENA_NEW(s->reader->scratch, term, h->source->outputs.count);
    for (size_t i = 0; i < h->source->outputs.count; i++) {
        results[i] = look_up(s, h->branch->outputs.variables.items[i]);
        if (results[i].tensor)
            results[i].tensor = BUILD(&b, OP_IDENTITY, results[i].tensor);
    }
    define_outputs(s, h->source, results);
    return status_of(s->reader, &b);
}

static qrt_status add_branch(scope *s, bool holds, const void *source)
{
    const onnx_graph *branch = NULL;
    TRY(find_branch(s->reader, source, holds, &branch));
    TRY(add_initializers(s, branch));
    TRY(add_nodes(s, branch));
    return define_results(s, holds, &(handover){source, branch});
}

qrt_status add_if(scope *s, const onnx_node *source)
{
    reader *r = s->reader;
    value *condition = source->inputs.count == 1 ? look_up(s, source->reads.items[0]).tensor : NULL;
    if (!condition || condition->type != QRT_BOOL || value_fixed_count(condition) == 0 ||
        value_fixed_count(condition) > 1)
        return FAIL(r->error, QRT_INVALID, "If \"%s\": needs one bool as its condition",
                    source->name);
    bool holds = false;
    const qrt_status status = decide(s, condition, &holds);
    if (status == QRT_OK)
        return add_branch(s, holds, source);
    if (status != QRT_UNSUPPORTED)
        return FAIL_AT(r->error, status, "If \"%s\"", source->name);
    TRY(find_branch(r, source, true, &(const onnx_graph *){NULL}));
    TRY(find_branch(r, source, false, &(const onnx_graph *){NULL}));
    TRY(fork_scope(s, source, condition));
    return on_each_side(s, add_branch, source);
}

/* ---- Squeeze ---- */

typedef struct squeezing {
    const onnx_node *source;
    unsigned axes; /* the bits of the axes from `next` on that are 1 */
    int next;
} squeezing;

static qrt_status squeeze_rest(scope *s, squeezing state);

static qrt_status squeeze_on_side(scope *side, bool is_one, const void *context)
{
    squeezing state = *(const squeezing *)context;
    state.axes |= (unsigned)is_one << state.next;
    return squeeze_rest(side, state);
}

static qrt_status squeeze_rest(scope *s, squeezing state)
{
    value *x = look_up(s, state.source->reads.items[0]).tensor;
    builder b = {.graph = s->graph, .name = state.source->name, .error = s->reader->error};
    const dim *one = dim_constant(s->graph->dims, 1);
    while (state.next-- > 0) {
        const dim *extent = dim_resolve(x->shape[state.next]);
        const dim *is_one = decide_zero(dim_sub(extent, one));
        if (!is_one) {
            TRY(fork_scope(
                s, state.source,
                BUILD(&b, OP_EQUAL, build_dim(&b, extent, QRT_I64), build_dim(&b, one, QRT_I64))));
            return on_each_side(s, squeeze_on_side, &state);
        }
        state.axes |= (unsigned)is_one->value << state.next;
    }
    int64_t axes[QRT_MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < x->rank; axis++)
        if (state.axes >> axis & 1)
            axes[count++] = axis;
    const term result = {.tensor =
                             count ? BUILD(&b, OP_SQUEEZE, x, graph_int64s(s->graph, axes, count))
                                   : BUILD(&b, OP_IDENTITY, x)};
    define_outputs(s, state.source, &result);
    return status_of(s->reader, &b);
}

qrt_status add_open_squeeze(scope *s, const onnx_node *source)
{
    return squeeze_rest(s, (squeezing){source, 0, look_up(s, source->reads.items[0]).tensor->rank});
}
