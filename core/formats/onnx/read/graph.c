/* The main graph's inputs and outputs. */
#include "core/formats/onnx/read/scope.h"
#include "core/formats/onnx/schema.h"

typedef struct input_reader {
    reader *reader;
    graph *graph;
    map symbols; /* by name; used only for files that qrt wrote */
} input_reader;

/* Exporters may give one name to different extents, and several names to one extent. So each gets a
 * new symbol, and the shape rules work out which are equal. In files that qrt wrote, the names are
 * trusted: they are exact, and the ops that proved an equality may have been optimized away. */
static const dim *named_symbol(input_reader *s, const char *name)
{
    const dim *symbol = map_get(&s->symbols, name, strlen(name));
    if (!symbol)
        symbol = dim_symbol(s->graph->dims, name);
    if (graph_get_property(s->graph, FORMAT_VERSION_KEY))
        map_put(s->reader->scratch, &s->symbols, name, strlen(name), (void *)symbol);
    return symbol;
}

static const dim *read_dimension(input_reader *s, bytes proto, const char *input, int axis)
{
    arena *a = s->reader->scratch;
    const int64_t extent = find_integer(s->reader, proto, DIMENSION_VALUE, -1);
    const char *name = find_name(s->reader, proto, DIMENSION_PARAM);
    if (extent >= 0)
        return dim_constant(s->graph->dims, extent);
    return named_symbol(s, *name ? name : arena_printf(a, "%s[%d]", input, axis));
}

static qrt_status read_input(input_reader *s, bytes proto, const char *name, value **input)
{
    reader *r = s->reader;
    bytes tensor_type = find_field(r, find_field(r, proto, VALUE_INFO_TYPE), TYPE_TENSOR);
    if (!tensor_type.data)
        return FAIL(r->error, QRT_UNSUPPORTED, "only tensors are supported");
    qrt_type type = QRT_F32;
    TRY(read_element_type(r, find_integer(r, tensor_type, TENSOR_TYPE_ELEMENT, 0), &type));
    bytes dimensions = find_field(r, tensor_type, TENSOR_TYPE_SHAPE);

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
    *input = origin_add_input(&r->model->origin, s->graph, name, type,
                              dimensions.data ? rank : UNKNOWN_RANK, shape);
    return QRT_OK;
}

/* An input that is also an initializer has that as its default. Before IR version 4 every
 * initializer had to be listed as an input, so there it is only a constant, as it is in ONNX
 * Runtime. */
static qrt_status make_optional(input_reader *s, bytes proto, value **input)
{
    reader *r = s->reader;
    value *constant = *input;
    if (r->ir_version < 4 || !constant->data || !*constant->name)
        return QRT_OK;
    *input = origin_add_default(&r->model->origin, s->graph, constant);
    if (!*input)
        TRY(read_input(s, proto, constant->name, input));
    if ((*input)->type != constant->type)
        return FAIL(r->error, QRT_INVALID, "input \"%s\" and its default differ in type",
                    constant->name);
    return QRT_OK;
}

static qrt_status add_input(input_reader *s, const onnx_graph *source, size_t index, value **input)
{
    const char *name = source->inputs.names.items[index];
    if (!*name)
        return FAIL(s->reader->error, QRT_INVALID, "an input has no name");
    const qrt_status status = read_input(s, source->inputs.protos.items[index], name, input);
    return status == QRT_OK ? QRT_OK : FAIL_AT(s->reader->error, status, "input \"%s\"", name);
}

static qrt_status add_inputs(scope *s, const onnx_graph *source)
{
    reader *r = s->reader;
    input_reader inputs = {r, .graph = s->graph};
    for (size_t i = 0; i < source->inputs.names.count; i++) {
        variable *name = source->inputs.variables.items[i];
        value *input = look_up(s, name).tensor;
        if (input)
            TRY(make_optional(&inputs, source->inputs.protos.items[i], &input));
        else if (r->without_past && strcmp(name->name, USE_CACHE_INPUT) == 0)
            input = graph_scalar(s->graph, QRT_BOOL, 0);
        else
            TRY(add_input(&inputs, source, i, &input));
        define(s, name, (term){.tensor = input});
    }
    return QRT_OK;
}

static qrt_status add_outputs(scope *s, const named_messages *outputs)
{
    reader *r = s->reader;
    if (outputs->names.count == 0)
        return FAIL(r->error, QRT_INVALID, "the graph has no outputs");
    map seen = {0};
    for (size_t i = 0; i < outputs->names.count; i++) {
        const char *name = outputs->names.items[i];
        if (!outputs->variables.items[i])
            return FAIL(r->error, QRT_INVALID, "nothing defines the output \"%s\"", name);
        if (map_get(&seen, name, strlen(name)))
            return FAIL(r->error, QRT_INVALID, "two outputs are named \"%s\"", name);
        value *output = look_up(s, outputs->variables.items[i]).tensor;
        if (!output)
            return FAIL(r->error, QRT_UNSUPPORTED,
                        "output \"%s\" is a sequence; only tensors are supported", name);
        map_put(r->scratch, &seen, name, strlen(name), output);
        graph_add_output(s->graph, name, output);
    }
    return QRT_OK;
}

qrt_status read_graph(reader *r, const onnx_graph *source)
{
    scope s = {.reader = r, .graph = r->model->graph};
    TRY(add_initializers(&s, source));
    TRY(add_inputs(&s, source));
    TRY(add_nodes(&s, source));
    TRY(join_all(&s, source));
    return add_outputs(&s, &source->outputs);
}

void read_inputs_alone(reader *r, const onnx_graph *source)
{
    input_reader inputs = {r, .graph = r->model->graph};
    map constants = {0};
    for (size_t i = 0; i < source->initializers.names.count; i++) {
        const char *name = source->initializers.names.items[i];
        map_put(r->scratch, &constants, name, strlen(name), r);
    }
    for (size_t i = 0; i < source->inputs.names.count; i++) {
        const char *name = source->inputs.names.items[i];
        if (!map_get(&constants, name, strlen(name)))
            add_input(&inputs, source, i, &(value *){NULL});
    }
}
