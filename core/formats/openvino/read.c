/* Joins an IR's layers by their edges, whatever their order. */
#include "core/formats/openvino/layers.h"
#include "core/formats/openvino/network.h"
#include "core/formats/openvino/openvino.h"

#include <stdlib.h>

const lowered_op *const layer_families[] = {
    arithmetic_layers, shape_layers, spatial_layers, quantized_layers, recurrent_layers, NULL,
};

typedef struct pending_layer pending_layer;

typedef struct port_place {
    pending_layer *layer;
    size_t slot;
} port_place;

struct pending_layer {
    const ir_layer *source;
    port_place *inputs; /* the outputs that it reads */
    value **outputs;
    enum { WAITING, ON_STACK, ADDED } progress;
    size_t inputs_ready;
    pending_layer *needed_by; /* the next one down the stack */
};

typedef struct ir_reader {
    arena *arena, *scratch;
    const char *path;
    model *model;
    ir_network net;
    pending_layer *layers;
    map ports, interface_names;
    bytes weights;
    qrt_error *error;
} ir_reader;

static bool is_type(const ir_layer *layer, const char *type)
{
    return strcmp(layer->type, type) == 0;
}

static const lowered_op *find_layer(const ir_layer *layer)
{
    return strncmp(layer->version, "opset", strlen("opset")) == 0
               ? find_lowered(layer_families, layer->type)
               : NULL;
}

/* ---- Edges ---- */

static const char *port_key(const ir_reader *r, bool is_output, const char *layer, const char *port)
{
    return arena_printf(r->scratch, "%d %s %s", is_output, layer, port);
}

static const port_place *find_port(const ir_reader *r, const char *key)
{
    return map_get(&r->ports, key, strlen(key));
}

static qrt_status list_ports(ir_reader *r, pending_layer *layer, bool is_output)
{
    const port_list *ports = is_output ? &layer->source->outputs : &layer->source->inputs;
    for (size_t slot = 0; slot < ports->count; slot++) {
        const char *key = port_key(r, is_output, layer->source->id, ports->items[slot].id);
        if (find_port(r, key))
            return FAIL(r->error, QRT_INVALID,
                        "%s: layer \"%s\" repeats the id of a layer or a port", r->path,
                        layer->source->name);
        map_put(r->scratch, &r->ports, key, strlen(key),
                arena_copy(r->scratch, &(port_place){layer, slot}, sizeof(port_place)));
    }
    return QRT_OK;
}

static qrt_status connect_layers(ir_reader *r)
{
    r->layers = ARENA_NEW(r->scratch, pending_layer, r->net.layers.count);
    for (size_t i = 0; i < r->net.layers.count; i++) {
        const ir_layer *source = &r->net.layers.items[i];
        r->layers[i] =
            (pending_layer){source, ARENA_NEW(r->scratch, port_place, source->inputs.count),
                            .outputs = ARENA_NEW(r->scratch, value *, source->outputs.count)};
        TRY(list_ports(r, &r->layers[i], false));
        TRY(list_ports(r, &r->layers[i], true));
    }
    for (size_t i = 0; i < r->net.edges.count; i++) {
        const ir_edge *e = &r->net.edges.items[i];
        const port_place *from = find_port(r, port_key(r, true, e->from_layer, e->from_port));
        const port_place *to = find_port(r, port_key(r, false, e->to_layer, e->to_port));
        if (!from || !to || to->layer->inputs[to->slot].layer)
            return FAIL(r->error, QRT_INVALID,
                        "%s: the edge from layer %s to layer %s does not join two free ports",
                        r->path, e->from_layer, e->to_layer);
        to->layer->inputs[to->slot] = *from;
    }
    return QRT_OK;
}

/* ---- Inputs, constants and outputs ---- */

/* A tensor has a list of names, in which "\," is a comma. This takes `otherwise` if it is listed,
 * and else the first that is no tracer's number or path. */
static const char *choose_name(arena *a, const char *names, const char *otherwise)
{
    const char *first = NULL, *spoken = NULL;
    for (char *name = ARENA_NEW(a, char, strlen(names) + 1), *end = name; *names; name = ++end) {
        for (; *names && *names != ','; names++)
            *end++ = names[0] == '\\' && names[1] == ',' ? *++names : *names;
        names += *names == ',';
        if (strcmp(name, otherwise) == 0)
            return otherwise;
        first = first || !*name ? first : name;
        if (!spoken && name[strspn(name, "0123456789")] && *name != '/')
            spoken = name;
    }
    return spoken ? spoken : first ? first : otherwise;
}

static bool claim_name(ir_reader *r, source_node *d, const char *name)
{
    const char *key = arena_printf(r->scratch, "%s %s", d->op, name);
    if (!*name || map_get(&r->interface_names, key, strlen(key)))
        source_fail(d, QRT_INVALID, "its name \"%s\" is empty or already in use", name);
    map_put(r->scratch, &r->interface_names, key, strlen(key), r);
    return source_ok(d);
}

static tensor read_layout(source_node *d)
{
    const integers shape = layer_ints(d, "shape");
    tensor t = {.type = layer_type(d, "element_type", 0)};
    int64_t least[QRT_MAX_RANK];
    for (; t.rank < shape.count && t.rank < QRT_MAX_RANK; t.rank++) {
        t.shape[t.rank] = shape.of[t.rank];
        least[t.rank] = shape.of[t.rank] < 0 ? 1 : shape.of[t.rank];
    }
    if (shape.count > QRT_MAX_RANK || shape_count(least, (size_t)t.rank) < 0)
        source_fail(d, QRT_UNSUPPORTED, "has over %d axes or over 2^36 elements", QRT_MAX_RANK);
    return t;
}

static void add_parameter(ir_reader *r, const ir_layer *source, source_node *d)
{
    graph *g = r->model->graph;
    const tensor t = read_layout(d);
    const char *name = choose_name(r->scratch, source->outputs.items[0].names, source->name);
    if (!claim_name(r, d, name))
        return;
    const dim *shape[QRT_MAX_RANK];
    for (int axis = 0; axis < t.rank; axis++)
        shape[axis] = t.shape[axis] >= 0
                          ? dim_constant(g->dims, t.shape[axis])
                          : dim_symbol(g->dims, arena_printf(r->scratch, "%s[%d]", name, axis));
    d->outputs[0] = graph_add_input(g, name, t.type, t.rank, shape);
}

static void add_constant(const ir_reader *r, source_node *d)
{
    tensor t = read_layout(d);
    const int64_t offset = layer_int(d, "offset", -1), size = layer_int(d, "size", -1);
    if (source_ok(d) && (tensor_count(&t) < 0 || size != (int64_t)tensor_bytes(&t)))
        source_fail(d, QRT_INVALID, "a size of %lld bytes does not fit %s %s", (long long)size,
                    type_name(t.type), shape_text(t.shape, (size_t)t.rank).text);
    if (source_ok(d) &&
        ((uint64_t)offset > r->weights.size || (uint64_t)size > r->weights.size - offset))
        source_fail(
            d, QRT_INVALID,
            "needs %lld bytes at offset %lld of the .bin file, which has %zu; is it truncated?",
            (long long)size, (long long)offset, r->weights.size);
    if (!source_ok(d))
        return;
    t.data = size ? (void *)(r->weights.data + offset) : "";
    if (t.type == QRT_BOOL) {
        uint8_t *flags = t.data = arena_copy(r->arena, t.data, (size_t)size);
        for (int64_t i = 0; i < size; i++)
            flags[i] = flags[i] != 0;
    }
    d->outputs[0] = graph_constant(r->model->graph, d->name, &t);
}

static void add_result(ir_reader *r, const pending_layer *layer, source_node *d)
{
    const ir_layer *producer = layer->inputs[0].layer->source;
    const size_t slot = layer->inputs[0].slot;
    const char *names = *layer->source->output_names ? layer->source->output_names
                                                     : producer->outputs.items[slot].names;
    const char *unnamed = producer->outputs.count > 1
                              ? arena_printf(r->scratch, "%s.%zu", producer->name, slot)
                              : producer->name;
    const char *name = choose_name(r->scratch, names, unnamed);
    if (claim_name(r, d, name))
        graph_add_output(r->model->graph, name, source_input(d, 0));
}

/* ---- Layers ---- */

static bool is_interface(const ir_layer *layer)
{
    return is_type(layer, "Parameter") || is_type(layer, "Const") || is_type(layer, "Result");
}

static qrt_status add_layer(ir_reader *r, const pending_layer *layer)
{
    const ir_layer *source = layer->source;
    source_node d = {.builder = {.graph = r->model->graph, .name = source->name, .error = r->error},
                     .scratch = r->scratch,
                     .row = find_layer(source),
                     .op = source->type,
                     .name = source->name,
                     .attributes = source->data,
                     .output_count = source->outputs.count,
                     .outputs = layer->outputs};
    for (size_t i = 0; i < source->inputs.count; i++) {
        const port_place *from = &layer->inputs[i];
        LIST_PUSH(r->scratch, d.inputs, from->layer->outputs[from->slot]);
        if (!source_input(&d, i))
            source_fail(&d, QRT_UNSUPPORTED, "reads output %zu of a %s, which is not supported",
                        from->slot, from->layer->source->type);
    }
    const bool is_result = is_type(source, "Result");
    if (!d.row && (d.inputs.count != is_result || d.output_count != !is_result))
        source_fail(&d, QRT_INVALID, "has the wrong number of ports");
    TRY(d.builder.status);
    if (d.row) {
        d.opset = strtol(source->version + strlen("opset"), NULL, 10);
        return add_source_node(&d);
    }
    if (is_result)
        add_result(r, layer, &d);
    else if (is_type(source, "Const"))
        add_constant(r, &d);
    else
        add_parameter(r, source, &d);
    return d.builder.status;
}

/* Depth first, so a file that is already in order keeps its order. */
static qrt_status add_with_prerequisites(ir_reader *r, pending_layer *top)
{
    while (top) {
        top->progress = ON_STACK;
        if (top->inputs_ready == top->source->inputs.count) {
            TRY(add_layer(r, top));
            top->progress = ADDED;
            top = top->needed_by;
            continue;
        }
        pending_layer *first = top->inputs[top->inputs_ready++].layer;
        if (!first || first->progress == ON_STACK)
            return FAIL(r->error, QRT_INVALID, "%s: layer \"%s\" %s", r->path, top->source->name,
                        first ? "is on a cycle" : "has an input with no edge");
        if (first->progress == WAITING) {
            first->needed_by = top;
            top = first;
        }
    }
    return QRT_OK;
}

static qrt_status add_layers(ir_reader *r, const char *only_type)
{
    for (pending_layer *layer = r->layers; layer < r->layers + r->net.layers.count; layer++)
        if (layer->progress == WAITING && (!only_type || is_type(layer->source, only_type)))
            TRY(add_with_prerequisites(r, layer));
    return QRT_OK;
}

static qrt_status check_layer_types(ir_reader *r)
{
    map seen = {0};
    for (size_t i = 0; i < r->net.layers.count; i++) {
        const ir_layer *layer = &r->net.layers.items[i];
        if (!is_interface(layer) && !find_layer(layer))
            model_note_unsupported(r->arena, r->model, &seen, layer->type);
    }
    if (r->model->unsupported.count == 0)
        return QRT_OK;
    const qrt_status status = model_refuse_unsupported(r->model, r->error);
    return FAIL_AT(r->error, status, "%s", r->path);
}

/* A model with no constants needs no weights. */
static qrt_status map_weights(ir_reader *r)
{
    const char *path =
        arena_printf(r->arena, "%.*s.bin", (int)(strlen(r->path) - strlen(".xml")), r->path);
    for (size_t i = 0; i < r->net.layers.count; i++) {
        if (!is_type(&r->net.layers.items[i], "Const"))
            continue;
        const qrt_status status = file_map(r->arena, path, &r->weights, r->error);
        model_count_file(r->arena, r->model, path);
        return status == QRT_OK ? status : FAIL_AT(r->error, status, "the weights of %s", r->path);
    }
    return QRT_OK;
}

static qrt_status read_network(ir_reader *r)
{
    bytes xml;
    TRY(file_map(r->scratch, r->path, &xml, r->error));
    TRY(parse_network(r->scratch, r->path, xml, &r->net, r->error));
    if (!r->net.version)
        return FAIL(r->error, QRT_INVALID, "%s: not an OpenVINO model", r->path);
    if (strcmp(r->net.version, "10") != 0 && strcmp(r->net.version, "11") != 0)
        return FAIL(r->error, QRT_UNSUPPORTED, "%s: IR version \"%s\" is not read, only 10 and 11",
                    r->path, r->net.version);
    TRY(connect_layers(r));
    TRY(add_layers(r, "Parameter"));
    TRY(check_layer_types(r));
    TRY(map_weights(r));
    TRY(add_layers(r, NULL));
    if (r->model->graph->outputs.count == 0)
        return FAIL(r->error, QRT_INVALID, "%s: the model has no Result", r->path);
    return graph_infer(r->model->graph, r->error);
}

qrt_status openvino_read(arena *a, const char *path, model *m, qrt_error *error)
{
    *m = (model){.graph = graph_create(a, path)};
    model_count_file(a, m, arena_text(a, path, strlen(path)));
    ir_reader r = {
        .arena = a, .scratch = arena_create(a), .path = path, .model = m, .error = error};
    const qrt_status status = read_network(&r);
    arena_destroy(r.scratch);
    if (status != QRT_OK && m->unsupported.count == 0)
        m->graph = NULL;
    return status;
}
