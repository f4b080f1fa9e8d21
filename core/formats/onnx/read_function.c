/* A model's local functions. Each call is inlined before the nodes are connected, so no later code
 * sees functions. */
#include "core/formats/onnx/reader.h"
#include "core/formats/onnx/schema.h"

#include <pb_encode.h>

/* Nested calls can multiply the nodes at each level, so the total inlined size is limited. */
enum { MAX_CALL_DEPTH = 64, MAX_INLINED_BYTES = 256 << 20, BYTES_FOR_A_NAME = 64 };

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
    bool holds_graph;
} attribute_head;

static attribute_head read_head(reader *r, bytes proto)
{
    attribute_head head = {"", "", false};
    for (message m = wire_open(proto, &r->damaged); wire_next(&m);) {
        if (m.field == ATTRIBUTE_FIELD_NAME)
            head.name = spend_on(r, wire_text(r->scratch, &m));
        else if (m.field == ATTRIBUTE_FIELD_REFERENCE)
            head.reference = spend_on(r, wire_text(r->scratch, &m));
        head.holds_graph |= m.field == ATTRIBUTE_FIELD_GRAPH;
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
static qrt_status bind_attributes(const call *c, onnx_node *n)
{
    reader *r = c->reader;
    message_list bound = {0};
    for (size_t i = 0; i < n->attributes.count; i++) {
        attribute_head head = read_head(r, n->attributes.items[i]);
        if (head.holds_graph)
            return FAIL(r->error, QRT_UNSUPPORTED,
                        "function \"%s\": a subgraph inside a function is not supported",
                        c->caller->op_type);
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
    return QRT_OK;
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

static qrt_status append_at_depth(reader *r, const onnx_node *n, int depth, onnx_graph *parts)
{
    const char *key = r->functions.count ? function_key(r->scratch, n) : "";
    const function *f = map_get(&r->functions, key, strlen(key));
    if (parts->nodes.count >= MAX_NODES)
        return FAIL(r->error, QRT_UNSUPPORTED, "has more than %d nodes", MAX_NODES);
    if (!f) {
        LIST_PUSH(r->scratch, parts->nodes, *n);
        return QRT_OK;
    }
    if (depth == MAX_CALL_DEPTH)
        return FAIL(r->error, QRT_UNSUPPORTED,
                    "function \"%s\" is recursive, or over %d calls deep", n->op_type,
                    MAX_CALL_DEPTH);
    if (n->inputs.count > f->inputs.count || n->outputs.count > f->outputs.count)
        return FAIL(r->error, QRT_INVALID,
                    "%s \"%s\": has more inputs or outputs than its function", n->op_type, n->name);
    call c = {r, n, f, .serial = ++r->calls};
    bind_interface(&c, parts);
    for (size_t i = 0; i < f->body.count; i++) {
        onnx_node inner = read_node(r, f->body.items[i]);
        r->inlined_bytes += f->body.items[i].size;
        rename_node(&c, &inner);
        TRY(bind_attributes(&c, &inner));
        if (r->inlined_bytes > MAX_INLINED_BYTES)
            return FAIL(r->error, QRT_UNSUPPORTED, "its functions expand to more than %d MiB",
                        MAX_INLINED_BYTES >> 20);
        TRY(append_at_depth(r, &inner, depth + 1, parts));
    }
    return QRT_OK;
}

qrt_status append_node(reader *r, bytes proto, onnx_graph *parts)
{
    onnx_node n = read_node(r, proto);
    return append_at_depth(r, &n, 0, parts);
}
