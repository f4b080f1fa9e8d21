/* Joins a GraphProto's initializers, inputs, nodes and outputs by their names. */
#include "core/formats/onnx/reader.h"
#include "core/formats/onnx/schema.h"

enum { MAX_OPEN_BRANCHES = 32 };

typedef enum progress { WAITING, ON_STACK, ADDED } progress;

typedef struct pending_node {
    const onnx_node *source;
    struct scope *scope;
    progress progress;
    size_t inputs_ready;
    struct pending_node *needed_by; /* the next one down the stack */
} pending_node;

/* What a name stands for: a value or, until that node is added, the node that will make it. */
typedef struct definition {
    value *value;
    pending_node *producer;
} definition;

typedef struct scope {
    reader *reader;
    graph *graph;
    const struct scope *outer; /* for an If's branch, the enclosing scope */
    map definitions;
    map symbols; /* by name; used only for files that qrt wrote */
} scope;

static definition *look_up(const scope *s, const char *name)
{
    definition *found = NULL;
    for (; s && !found; s = s->outer)
        found = map_get(&s->definitions, name, strlen(name));
    return found;
}

static qrt_status define(scope *s, const char *name, definition meaning)
{
    arena *a = s->reader->scratch;
    if (map_get(&s->definitions, name, strlen(name)))
        return FAIL(s->reader->error, QRT_INVALID, "two values are named \"%s\"", name);
    map_put(a, &s->definitions, name, strlen(name), arena_copy(a, &meaning, sizeof meaning));
    return QRT_OK;
}

static qrt_status add_initializers(scope *s, const onnx_graph *source)
{
    for (size_t i = 0; i < source->initializers.count; i++) {
        named_tensor read;
        TRY(read_tensor(s->reader, source->initializers.items[i], &read));
        value *constant = graph_constant(s->graph, read.name, &read.tensor);
        TRY(define(s, read.name, (definition){.value = constant}));
    }
    return QRT_OK;
}

/* Exporters may give one name to different extents, and several names to one extent. So each gets a
 * new symbol, and the shape rules work out which are equal. In files that qrt wrote, the names are
 * trusted: they are exact, and the ops that proved an equality may have been optimized away. */
static const dim *named_symbol(scope *s, const char *name)
{
    const dim *symbol = map_get(&s->symbols, name, strlen(name));
    if (!symbol)
        symbol = dim_symbol(s->graph->dims, name);
    if (graph_get_property(s->graph, FORMAT_VERSION_KEY))
        map_put(s->reader->scratch, &s->symbols, name, strlen(name), (void *)symbol);
    return symbol;
}

static const dim *read_dimension(scope *s, bytes proto, const char *input, int axis)
{
    arena *a = s->reader->scratch;
    const int64_t extent = find_integer(s->reader, proto, DIMENSION_VALUE, -1);
    const char *name = find_name(s->reader, proto, DIMENSION_PARAM);
    if (extent >= 0)
        return dim_constant(s->graph->dims, extent);
    return named_symbol(s, *name ? name : arena_printf(a, "%s[%d]", input, axis));
}

static qrt_status read_input(scope *s, bytes proto, const char *name, value **input)
{
    reader *r = s->reader;
    bytes tensor_type = find_field(r, find_field(r, proto, VALUE_INFO_TYPE), TYPE_TENSOR);
    if (!tensor_type.data)
        return FAIL(r->error, QRT_UNSUPPORTED, "only tensors are supported");
    qrt_type type = QRT_F32;
    TRY(read_element_type(r, find_integer(r, tensor_type, TENSOR_TYPE_ELEMENT, 0), &type));
    bytes dimensions = find_field(r, tensor_type, TENSOR_TYPE_SHAPE);
    if (!dimensions.data)
        return FAIL(r->error, QRT_UNSUPPORTED, "has no shape; qrt needs to know its rank");

    const dim *shape[QRT_MAX_RANK] = {0};
    int64_t fixed[QRT_MAX_RANK] = {0};
    int rank = 0;
    for (message m = wire_open(dimensions, &r->damaged); wire_next(&m);) {
        if (m.field != SHAPE_DIM)
            continue;
        if (rank == QRT_MAX_RANK)
            return FAIL(r->error, QRT_UNSUPPORTED, "its rank is above the limit of %d", rank);
        shape[rank] = read_dimension(s, wire_bytes(&m), name, rank);
        fixed[rank] = dim_fixed(shape[rank]) > 0 ? dim_fixed(shape[rank]) : 1;
        rank++;
    }
    if (shape_count(fixed, rank) < 0)
        return FAIL(r->error, QRT_INVALID, "shape %s is too large", dims_text(shape, rank).text);
    *input = graph_add_input(s->graph, name, type, rank, shape);
    return QRT_OK;
}

static qrt_status add_input(scope *s, bytes proto)
{
    const char *name = find_name(s->reader, proto, VALUE_INFO_NAME);
    if (!*name)
        return FAIL(s->reader->error, QRT_INVALID, "an input has no name");
    /* Older files list every initializer as an input too. */
    const definition *known = look_up(s, name);
    if (known && known->value->data)
        return QRT_OK;
    value *input = NULL;
    qrt_status status = read_input(s, proto, name, &input);
    if (status != QRT_OK)
        return FAIL_AT(s->reader->error, status, "input \"%s\"", name);
    return define(s, name, (definition){.value = input});
}

static qrt_status add_if(scope *s, const onnx_node *source, value *const *inputs, value **outputs);

static qrt_status add_node(scope *s, const onnx_node *source)
{
    arena *a = s->reader->scratch;
    value **inputs = ARENA_NEW(a, value *, source->inputs.count);
    value **outputs = ARENA_NEW(a, value *, source->outputs.count);
    for (size_t i = 0; i < source->inputs.count; i++)
        if (*source->inputs.items[i])
            inputs[i] = look_up(s, source->inputs.items[i])->value;
    TRY(is_if(source) ? add_if(s, source, inputs, outputs)
                      : add_canonical(s->reader, source, inputs, outputs));
    for (size_t i = 0; i < source->outputs.count; i++) {
        const char *name = source->outputs.items[i];
        if (!*name)
            continue;
        outputs[i]->name = arena_text(s->graph->arena, name, strlen(name));
        look_up(s, name)->value = outputs[i];
    }
    return QRT_OK;
}

/* Sets `first` to a node that must be added before `n`, or to NULL if none is left. */
static qrt_status next_prerequisite(pending_node *n, pending_node **first)
{
    const scope *s = n->scope;
    const onnx_node *source = n->source;
    *first = NULL;
    while (!*first && n->inputs_ready < source->inputs.count) {
        const char *name = source->inputs.items[n->inputs_ready++];
        if (!*name)
            continue;
        const definition *input = look_up(s, name);
        if (!input)
            return FAIL(s->reader->error, QRT_INVALID,
                        "%s \"%s\": reads \"%s\", which nothing defines", source->op_type,
                        source->name, name);
        if (!input->value && input->producer->progress == ON_STACK)
            return FAIL(s->reader->error, QRT_INVALID, "the graph has a cycle through \"%s\"",
                        name);
        *first = input->value ? NULL : input->producer;
    }
    return QRT_OK;
}

/* Depth first, so a file that is already in order keeps its order. */
static qrt_status add_with_prerequisites(pending_node *top)
{
    while (top) {
        top->progress = ON_STACK;
        pending_node *first = NULL;
        TRY(next_prerequisite(top, &first));
        if (first) {
            first->needed_by = top;
            top = first;
            continue;
        }
        TRY(add_node(top->scope, top->source));
        top->progress = ADDED;
        top = top->needed_by;
    }
    return QRT_OK;
}

static qrt_status add_nodes(scope *s, const onnx_graph *source)
{
    pending_node *nodes = ARENA_NEW(s->reader->scratch, pending_node, source->nodes.count);
    for (size_t i = 0; i < source->nodes.count; i++) {
        nodes[i] = (pending_node){.source = &source->nodes.items[i], .scope = s};
        const name_list *outputs = &nodes[i].source->outputs;
        for (size_t slot = 0; slot < outputs->count; slot++)
            if (*outputs->items[slot])
                TRY(define(s, outputs->items[slot], (definition){.producer = &nodes[i]}));
    }
    for (size_t i = 0; i < source->nodes.count; i++)
        if (nodes[i].progress == WAITING)
            TRY(add_with_prerequisites(&nodes[i]));
    return QRT_OK;
}

/* Each result of the branch gets an Identity, whose output can take the outer name. */
static qrt_status add_branch(const scope *outer, const onnx_node *source, const onnx_graph *branch,
                             value **outputs)
{
    reader *r = outer->reader;
    scope s = {.reader = r, .graph = outer->graph, .outer = outer};
    TRY(add_initializers(&s, branch));
    TRY(add_nodes(&s, branch));
    builder b = {.graph = s.graph, .name = source->name, .error = r->error};
    for (size_t i = 0; i < source->outputs.count; i++) {
        const char *name = find_name(r, branch->outputs.items[i], VALUE_INFO_NAME);
        const definition *result = look_up(&s, name);
        if (!result || !result->value)
            return FAIL(r->error, QRT_INVALID, "If \"%s\": nothing defines its result \"%s\"",
                        source->name, name);
        outputs[i] = BUILD(&b, OP_IDENTITY, result->value);
    }
    return b.status;
}

static qrt_status add_if(scope *s, const onnx_node *source, value *const *inputs, value **outputs)
{
    reader *r = s->reader;
    onnx_graph branch = {0};
    qrt_status status =
        r->open_branches == MAX_OPEN_BRANCHES
            ? FAIL(r->error, QRT_UNSUPPORTED, "is nested over %d deep", MAX_OPEN_BRANCHES)
            : choose_branch(r, source, source->inputs.count == 1 ? inputs[0] : NULL, &branch);
    if (status != QRT_OK)
        return FAIL_AT(r->error, status, "If \"%s\"", source->name);
    r->open_branches++;
    status = add_branch(s, source, &branch, outputs);
    r->open_branches--;
    return status;
}

static qrt_status add_outputs(scope *s, const message_list *outputs)
{
    reader *r = s->reader;
    if (outputs->count == 0)
        return FAIL(r->error, QRT_INVALID, "the graph has no outputs");
    map seen = {0};
    for (size_t i = 0; i < outputs->count; i++) {
        const char *name = find_name(r, outputs->items[i], VALUE_INFO_NAME);
        definition *output = *name ? look_up(s, name) : NULL;
        if (!output)
            return FAIL(r->error, QRT_INVALID, "nothing defines the output \"%s\"", name);
        if (map_get(&seen, name, strlen(name)))
            return FAIL(r->error, QRT_INVALID, "two outputs are named \"%s\"", name);
        map_put(r->scratch, &seen, name, strlen(name), output);
        graph_add_output(s->graph, name, output->value);
    }
    return QRT_OK;
}

qrt_status read_graph(reader *r, const onnx_graph *source)
{
    scope s = {.reader = r, .graph = r->model->graph};
    if (r->without_past)
        TRY(define(&s, USE_CACHE_INPUT, (definition){.value = graph_scalar(s.graph, QRT_BOOL, 0)}));
    TRY(add_initializers(&s, source));
    for (size_t i = 0; i < source->inputs.count; i++)
        TRY(add_input(&s, source->inputs.items[i]));
    TRY(add_nodes(&s, source));
    return add_outputs(&s, &source->outputs);
}

void read_inputs_alone(reader *r, const onnx_graph *source)
{
    scope s = {.reader = r, .graph = r->model->graph};
    definition constant = {.value = graph_scalar(s.graph, QRT_F32, 0)};
    for (size_t i = 0; i < source->initializers.count; i++)
        define(&s, find_name(r, source->initializers.items[i], TENSOR_NAME), constant);
    for (size_t i = 0; i < source->inputs.count; i++)
        add_input(&s, source->inputs.items[i]);
}
