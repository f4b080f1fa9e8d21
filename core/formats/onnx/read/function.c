/* Splits graphs into their nodes. Each call of one of the model's local functions is inlined before
 * the nodes are connected, so no later code sees functions. */
#include "core/formats/onnx/read/reader.h"
#include "core/formats/onnx/schema.h"

#include <pb_encode.h>

/* Nested calls can multiply the nodes at each level, so the total inlined size is limited. */
enum { MAX_CALL_DEPTH = 64, MAX_INLINED_BYTES = 256 << 20, BYTES_FOR_A_NAME = 64 };
enum { MAX_SUBGRAPH_DEPTH = 32 };

typedef struct function {
    name_list inputs, outputs;
    message_list defaults, body;
} function;

typedef struct call {
    reader *reader;
    const onnx_node *caller;
    const function *function;
    size_t serial;
    map names; /* a name in the body -> its name in the graph */
} call;

static const char *function_key(arena *a, const onnx_node *named)
{
    return arena_printf(a, "%s:%s", qualified_op(a, named), named->overload);
}

void read_function(reader *r, bytes proto)
{
    arena *a = r->scratch;
    function *f = ARENA_NEW(a, function, 1);
    const onnx_node named = {.op_type = find_name(r, proto, FUNCTION_NAME),
                             .domain = find_name(r, proto, FUNCTION_DOMAIN),
                             .overload = find_name(r, proto, FUNCTION_OVERLOAD)};
    for (message m = wire_open(proto, &r->damaged); wire_next(&m);) {
        if (m.field == FUNCTION_INPUT)
            LIST_PUSH(a, f->inputs, wire_text(a, &m));
        else if (m.field == FUNCTION_OUTPUT)
            LIST_PUSH(a, f->outputs, wire_text(a, &m));
        else if (m.field == FUNCTION_DEFAULT)
            LIST_PUSH(a, f->defaults, wire_bytes(&m));
        else if (m.field == FUNCTION_NODE)
            LIST_PUSH(a, f->body, wire_bytes(&m));
    }
    const char *key = function_key(a, &named);
    map_put(a, &r->functions, key, strlen(key), f);
}

static const char *spend_on(reader *r, const char *name)
{
    r->inlined_bytes += BYTES_FOR_A_NAME + strlen(name);
    return name;
}

/* ---- Attributes ---- */

typedef struct attribute_head {
    const char *name, *reference; /* `reference` names the function's attribute, or is empty */
} attribute_head;

static attribute_head read_head(reader *r, bytes proto)
{
    attribute_head head = {"", ""};
    for (message m = wire_open(proto, &r->damaged); wire_next(&m);) {
        if (m.field == ATTRIBUTE_FIELD_NAME)
            head.name = spend_on(r, wire_text(r->scratch, &m));
        else if (m.field == ATTRIBUTE_FIELD_REFERENCE)
            head.reference = spend_on(r, wire_text(r->scratch, &m));
    }
    return head;
}

static const bytes *find_attribute(reader *r, const message_list *attributes, const char *name)
{
    for (size_t i = 0; i < attributes->count && r->inlined_bytes <= MAX_INLINED_BYTES; i++)
        if (strcmp(read_head(r, attributes->items[i]).name, name) == 0)
            return &attributes->items[i];
    return NULL;
}

/* Renames by appending a second name field, since protobuf keeps a field's last occurrence. The
 * copy is in the model's arena, because a tensor may borrow from it. */
static bytes renamed_attribute(reader *r, bytes proto, const char *name)
{
    enum { LONGEST_FIELD_HEADER = 16 };
    size_t room = strlen(name) + LONGEST_FIELD_HEADER;
    uint8_t *copy = ARENA_NEW(r->arena, uint8_t, proto.size + room);
    memcpy(copy, read_past_holes(r, proto).data, proto.size);
    pb_ostream_t stream = pb_ostream_from_buffer(copy + proto.size, room);
    pb_encode_tag(&stream, PB_WT_STRING, ATTRIBUTE_FIELD_NAME);
    pb_encode_string(&stream, (const pb_byte_t *)name, strlen(name));
    r->inlined_bytes += proto.size + room;
    return (bytes){copy, proto.size + stream.bytes_written};
}

/* A reference to an attribute that has no value is left out. */
static void bind_attributes(const call *c, onnx_node *n)
{
    reader *r = c->reader;
    message_list bound = {0};
    for (size_t i = 0; i < n->attributes.count; i++) {
        attribute_head head = read_head(r, n->attributes.items[i]);
        if (!*head.reference) {
            LIST_PUSH(r->scratch, bound, n->attributes.items[i]);
            continue;
        }
        const bytes *given = find_attribute(r, &c->caller->attributes, head.reference);
        if (!given)
            given = find_attribute(r, &c->function->defaults, head.reference);
        if (given)
            LIST_PUSH(r->scratch, bound, renamed_attribute(r, *given, head.name));
    }
    n->attributes = bound;
}

/* ---- Names ---- */

static const char *outer_name(const call *c, const char *name)
{
    const char *bound = *name ? map_get(&c->names, name, strlen(name)) : "";
    return spend_on(c->reader,
                    bound ? bound : arena_printf(c->reader->scratch, "%s#%zu", name, c->serial));
}

static void bind_name(call *c, const char *name, const char *outer)
{
    map_put(c->reader->scratch, &c->names, spend_on(c->reader, name), strlen(name), (void *)outer);
}

/* An output that repeats an input or an earlier output gets an Identity for its second name. */
static void bind_interface(call *c, onnx_graph *parts)
{
    arena *a = c->reader->scratch;
    const onnx_node *caller = c->caller;
    for (size_t i = 0; i < c->function->inputs.count; i++)
        bind_name(c, c->function->inputs.items[i],
                  i < caller->inputs.count ? caller->inputs.items[i] : "");
    for (size_t i = 0; i < caller->outputs.count; i++) {
        const char *name = c->function->outputs.items[i], *outer = caller->outputs.items[i];
        if (*outer && map_get(&c->names, name, strlen(name))) {
            onnx_node copy = {.name = outer, .op_type = "Identity", .domain = "", .overload = ""};
            LIST_PUSH(a, copy.inputs, outer_name(c, name));
            LIST_PUSH(a, copy.outputs, outer);
            LIST_PUSH(a, parts->nodes, copy);
        } else if (*outer) {
            bind_name(c, name, outer);
        }
    }
}

static void rename_node(const call *c, onnx_node *n)
{
    n->name =
        spend_on(c->reader, arena_printf(c->reader->scratch, "%s/%s", c->caller->name, n->name));
    for (size_t i = 0; i < n->inputs.count; i++)
        n->inputs.items[i] = outer_name(c, n->inputs.items[i]);
    for (size_t i = 0; i < n->outputs.count; i++)
        n->outputs.items[i] = outer_name(c, n->outputs.items[i]);
    drop_trailing_absent(&n->inputs);
}

/* ---- Graphs ---- */

/* Where a node stands: in the body of `call`, unless that is NULL, and how deep. */
typedef struct place {
    const call *call;
    int call_depth, subgraph_depth;
} place;

static qrt_status split_at(reader *r, bytes proto, place at, onnx_graph *parts);
static qrt_status append_node(reader *r, bytes proto, place at, onnx_graph *parts);

static qrt_status split_subgraphs(reader *r, onnx_node *n, place at)
{
    if (at.subgraph_depth++ == MAX_SUBGRAPH_DEPTH)
        return FAIL(r->error, QRT_UNSUPPORTED, "%s \"%s\": is nested over %d deep", n->op_type,
                    n->name, MAX_SUBGRAPH_DEPTH);
    message_list others = {0};
    for (size_t i = 0; i < n->attributes.count; i++) {
        const bytes proto = n->attributes.items[i];
        const bytes content = find_field(r, proto, ATTRIBUTE_FIELD_GRAPH);
        if (!content.data) {
            LIST_PUSH(r->scratch, others, proto);
            continue;
        }
        const subgraph inner = {find_name(r, proto, ATTRIBUTE_FIELD_NAME),
                                ARENA_NEW(r->scratch, onnx_graph, 1)};
        TRY(split_at(r, content, at, inner.graph));
        LIST_PUSH(r->scratch, n->subgraphs, inner);
    }
    n->attributes = others;
    return QRT_OK;
}

static qrt_status append_call(reader *r, const onnx_node *n, const function *f, place at,
                              onnx_graph *parts)
{
    if (at.call_depth++ == MAX_CALL_DEPTH)
        return FAIL(r->error, QRT_UNSUPPORTED,
                    "function \"%s\" is recursive, or over %d calls deep", n->op_type,
                    MAX_CALL_DEPTH);
    if (n->inputs.count > f->inputs.count || n->outputs.count > f->outputs.count)
        return FAIL(r->error, QRT_INVALID,
                    "%s \"%s\": has more inputs or outputs than its function", n->op_type, n->name);
    call c = {r, n, f, .serial = ++r->calls};
    at.call = &c;
    bind_interface(&c, parts);
    for (size_t i = 0; i < f->body.count; i++)
        TRY(append_node(r, f->body.items[i], at, parts));
    return QRT_OK;
}

static qrt_status append_node(reader *r, bytes proto, place at, onnx_graph *parts)
{
    onnx_node n = read_node(r, proto);
    if (at.call) {
        r->inlined_bytes += proto.size;
        rename_node(at.call, &n);
        bind_attributes(at.call, &n);
    }
    if (r->inlined_bytes > MAX_INLINED_BYTES)
        return FAIL(r->error, QRT_UNSUPPORTED, "its functions expand to more than %d MiB",
                    MAX_INLINED_BYTES >> 20);
    if (parts->nodes.count >= MAX_NODES)
        return FAIL(r->error, QRT_UNSUPPORTED, "has more than %d nodes", MAX_NODES);
    const char *key = r->functions.count ? function_key(r->scratch, &n) : "";
    const function *f = map_get(&r->functions, key, strlen(key));
    if (f)
        return append_call(r, &n, f, at, parts);
    if (is_control_flow(&n))
        TRY(split_subgraphs(r, &n, at));
    LIST_PUSH(r->scratch, parts->nodes, n);
    return QRT_OK;
}

static void append_named(reader *r, bytes proto, uint32_t name_field, place at, named_messages *to)
{
    const char *name = find_name(r, proto, name_field);
    LIST_PUSH(r->scratch, to->protos, proto);
    LIST_PUSH(r->scratch, to->names, at.call ? outer_name(at.call, name) : name);
}

static qrt_status split_at(reader *r, bytes proto, place at, onnx_graph *parts)
{
    for (message m = wire_open(proto, &r->damaged); wire_next(&m);) {
        if (m.field == GRAPH_NODE)
            TRY(append_node(r, wire_bytes(&m), at, parts));
        else if (m.field == GRAPH_INITIALIZER)
            append_named(r, wire_bytes(&m), TENSOR_NAME, at, &parts->initializers);
        else if (m.field == GRAPH_INPUT)
            append_named(r, wire_bytes(&m), VALUE_INFO_NAME, at, &parts->inputs);
        else if (m.field == GRAPH_OUTPUT)
            append_named(r, wire_bytes(&m), VALUE_INFO_NAME, at, &parts->outputs);
        else if (m.field == GRAPH_SPARSE_INITIALIZER)
            return FAIL(r->error, QRT_UNSUPPORTED, "sparse initializers are not supported");
    }
    return QRT_OK;
}

qrt_status split_graph(reader *r, bytes proto, onnx_graph *parts)
{
    return split_at(r, proto, (place){0}, parts);
}
