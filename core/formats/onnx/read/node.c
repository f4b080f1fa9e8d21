/* NodeProto and AttributeProto. */
#include "core/formats/onnx/read/reader.h"
#include "core/formats/onnx/schema.h"

/* No op has nearly so many. The limit keeps the search for duplicates quick. */
enum { MAX_ATTRIBUTES = 64 };

typedef struct attribute_fields {
    const char *name;
    int64_t holds, integer;
    float real;
    bytes text, tensor;
    integer_list integers;
    byte_list reals, texts; /* each of the texts is followed by a comma */
} attribute_fields;

graph_property read_entry(reader *r, const message *m)
{
    const bytes proto = wire_bytes(m);
    return (graph_property){find_name(r, proto, ENTRY_KEY), find_name(r, proto, ENTRY_VALUE)};
}

bytes find_field(reader *r, bytes proto, uint32_t field)
{
    bytes found = {0};
    for (message m = wire_open(proto, &r->damaged); wire_next(&m);)
        if (m.field == field)
            found = wire_bytes(&m);
    return found;
}

const char *find_name(reader *r, bytes proto, uint32_t field)
{
    const char *name = "";
    for (message m = wire_open(proto, &r->damaged); wire_next(&m);)
        if (m.field == field)
            name = wire_text(r->scratch, &m);
    return name;
}

int64_t find_integer(reader *r, bytes proto, uint32_t field, int64_t absent)
{
    int64_t number = absent;
    for (message m = wire_open(proto, &r->damaged); wire_next(&m);)
        if (m.field == field)
            number = wire_integer(&m);
    return number;
}

void drop_trailing_absent(name_list *names)
{
    while (names->count > 0 && !*names->items[names->count - 1])
        names->count--;
}

onnx_node read_node(reader *r, bytes proto)
{
    arena *a = r->scratch;
    onnx_node n = {.name = "", .op_type = "", .domain = "", .overload = ""};
    for (message m = wire_open(proto, &r->damaged); wire_next(&m);) {
        if (m.field == NODE_INPUT)
            LIST_PUSH(a, n.inputs, wire_text(a, &m));
        else if (m.field == NODE_OUTPUT)
            LIST_PUSH(a, n.outputs, wire_text(a, &m));
        else if (m.field == NODE_NAME)
            n.name = wire_text(a, &m);
        else if (m.field == NODE_OP_TYPE)
            n.op_type = wire_text(a, &m);
        else if (m.field == NODE_DOMAIN)
            n.domain = wire_text(a, &m);
        else if (m.field == NODE_OVERLOAD)
            n.overload = wire_text(a, &m);
        else if (m.field == NODE_ATTRIBUTE)
            LIST_PUSH(a, n.attributes, wire_bytes(&m));
    }
    drop_trailing_absent(&n.inputs);
    /* The number of a Split's outputs decides their sizes. */
    if (strcmp(n.op_type, "Split") != 0)
        drop_trailing_absent(&n.outputs);
    if (!*n.name && n.outputs.count > 0)
        n.name = n.outputs.items[0];
    return n;
}

static void append_text(arena *a, bytes text, byte_list *texts)
{
    for (size_t i = 0; i < text.size; i++)
        LIST_PUSH(a, *texts, text.data[i]);
    LIST_PUSH(a, *texts, ',');
}

static attribute_fields read_fields(reader *r, bytes proto)
{
    attribute_fields fields = {.name = "", .text = {proto.data, 0}};
    for (message m = wire_open(proto, &r->damaged); wire_next(&m);) {
        if (m.field == ATTRIBUTE_FIELD_NAME)
            fields.name = wire_text(r->scratch, &m);
        else if (m.field == ATTRIBUTE_FIELD_TYPE)
            fields.holds = wire_integer(&m);
        else if (m.field == ATTRIBUTE_FIELD_INT)
            fields.integer = wire_integer(&m);
        else if (m.field == ATTRIBUTE_FIELD_FLOAT)
            fields.real = wire_float(&m);
        else if (m.field == ATTRIBUTE_FIELD_STRING)
            fields.text = wire_bytes(&m);
        else if (m.field == ATTRIBUTE_FIELD_TENSOR)
            fields.tensor = wire_bytes(&m);
        else if (m.field == ATTRIBUTE_FIELD_INTS)
            wire_append_integers(r->scratch, &m, &fields.integers);
        else if (m.field == ATTRIBUTE_FIELD_FLOATS)
            wire_append_fixed(r->arena, &m, sizeof(float), &fields.reals);
        else if (m.field == ATTRIBUTE_FIELD_STRINGS)
            append_text(r->scratch, wire_bytes(&m), &fields.texts);
    }
    return fields;
}

static qrt_status make_attribute(reader *r, const attribute_fields *fields, attribute *result)
{
    arena *a = r->scratch;
    const char *name = fields->name;
    switch (fields->holds) {
    case HOLDS_INT:
        *result = (attribute){name, ATTRIBUTE_INT, 1,
                              arena_copy(a, &fields->integer, sizeof fields->integer)};
        return QRT_OK;
    case HOLDS_FLOAT:
        *result = (attribute){name, ATTRIBUTE_FLOAT, 1,
                              arena_copy(a, &fields->real, sizeof fields->real)};
        return QRT_OK;
    case HOLDS_INTS:
        *result = ATTR_INTS(name, fields->integers.items, fields->integers.count);
        return QRT_OK;
    case HOLDS_FLOATS:
        *result = (attribute){name, ATTRIBUTE_FLOATS, fields->reals.count / sizeof(float),
                              fields->reals.items};
        return QRT_OK;
    case HOLDS_STRING:
        *result = (attribute){name, ATTRIBUTE_TEXT, fields->text.size,
                              arena_text(a, (const char *)fields->text.data, fields->text.size)};
        return QRT_OK;
    case HOLDS_STRINGS: {
        const size_t size = fields->texts.count ? fields->texts.count - 1 : 0;
        *result = (attribute){name, ATTRIBUTE_TEXT, size,
                              size ? arena_text(a, (const char *)fields->texts.items, size) : ""};
        return QRT_OK;
    }
    case HOLDS_TENSOR: {
        named_tensor *content = ARENA_NEW(a, named_tensor, 1);
        *result = (attribute){name, ATTRIBUTE_TENSOR, 1, &content->tensor};
        return read_tensor(r, fields->tensor, content);
    }
    default:
        return FAIL(r->error, QRT_UNSUPPORTED, "has a type that qrt does not support");
    }
}

static qrt_status read_attributes(reader *r, const onnx_node *source, attribute_list *attributes)
{
    if (source->attributes.count > MAX_ATTRIBUTES)
        return FAIL(r->error, QRT_INVALID, "has more than %d attributes", MAX_ATTRIBUTES);
    for (size_t i = 0; i < source->attributes.count; i++) {
        attribute_fields fields = read_fields(r, source->attributes.items[i]);
        attribute made = {0};
        qrt_status status = make_attribute(r, &fields, &made);
        if (status != QRT_OK)
            return FAIL_AT(r->error, status, "attribute \"%s\"", fields.name);
        for (size_t earlier = 0; earlier < attributes->count; earlier++)
            if (strcmp(attributes->items[earlier].name, fields.name) == 0)
                return FAIL(r->error, QRT_INVALID, "has attribute \"%s\" twice", fields.name);
        LIST_PUSH(r->scratch, *attributes, made);
    }
    return QRT_OK;
}

bool is_default_domain(const char *domain)
{
    return !*domain || strcmp(domain, "ai.onnx") == 0;
}

const char *qualified_op(arena *a, const onnx_node *source)
{
    if (is_default_domain(source->domain))
        return arena_printf(a, "%s", *source->op_type ? source->op_type : "(unnamed)");
    return arena_printf(a, "%s.%s", source->domain, source->op_type);
}

bool is_op(const onnx_node *source, const char *op_type)
{
    return strcmp(source->op_type, op_type) == 0 && is_default_domain(source->domain);
}

bool is_control_flow(const onnx_node *source)
{
    return is_op(source, "If") || is_op(source, "Loop") || is_op(source, "Scan");
}

qrt_status open_source_node(reader *r, graph *g, const onnx_node *source, source_node *src)
{
    *src = (source_node){.builder = {.graph = g, .name = source->name, .error = r->error},
                         .scratch = r->scratch,
                         .opset = r->opset,
                         .op = qualified_op(r->scratch, source),
                         .name = source->name};
    const qrt_status status = read_attributes(r, source, &src->attributes);
    return status == QRT_OK ? QRT_OK : FAIL_AT(r->error, status, "%s \"%s\"", src->op, src->name);
}

qrt_status add_canonical(reader *r, graph *g, const onnx_node *source, value *const *inputs,
                         value **outputs)
{
    source_node src;
    TRY(open_source_node(r, g, source, &src));
    src.inputs.items = (value **)inputs;
    src.inputs.count = source->inputs.count;
    src.output_count = source->outputs.count;
    src.outputs = outputs;
    const qrt_status status = add_source_node(&src);
    r->path_in_message = status != QRT_OK;
    TRY(status);
    for (size_t i = 0; i < src.output_count; i++)
        if (!outputs[i] && *source->outputs.items[i])
            return FAIL(r->error, QRT_UNSUPPORTED, "%s \"%s\": output %zu is not supported", src.op,
                        src.name, i);
    return QRT_OK;
}
