#include "core/formats/openvino/network.h"

#include <expat.h>

/* The XML depths of net, layers, layer, input and port. A body is a PART of its layer, and within
 * it the depths count again from NET. */
enum { NET = 1, SECTION, ITEM, PART, PORT };
enum { MAX_DEPTH = 256, MAX_LAYER_ATTRIBUTES = 64, MAX_XML_BYTES = 1 << 30 };

/* Where the parser is within one network. Each pointer but `net` is NULL unless that is open. */
typedef struct place {
    ir_network *net;
    int outer_depth; /* of the element around the network */
    ir_layer *layer;
    port_list *ports;
    ir_body *mapped; /* the owner of a port map or of back edges */
    const struct place *outer;
} place;

typedef struct parser {
    arena *arena;
    XML_Parser expat;
    int depth;
    size_t layer_count;
    place at;
    const char *element, **attributes;
    qrt_status status;
    qrt_error *error;
} parser;

static const char *copy_text(const parser *p, const char *text)
{
    return arena_text(p->arena, text, strlen(text));
}

static const char *text_of(const parser *p, const char *name)
{
    for (const char **pair = p->attributes; *pair; pair += 2)
        if (strcmp(pair[0], name) == 0)
            return copy_text(p, pair[1]);
    return "";
}

static bool is_at(const parser *p, int depth, const char *element)
{
    return p->depth - p->at.outer_depth == depth && strcmp(p->element, element) == 0;
}

static void open_layer(parser *p)
{
    const ir_layer layer = {text_of(p, "id"), text_of(p, "name"), text_of(p, "type"),
                            text_of(p, "version"), .output_names = text_of(p, "output_names")};
    LIST_PUSH(p->arena, p->at.net->layers, layer);
    p->at.layer = &p->at.net->layers.items[p->at.net->layers.count - 1];
    p->layer_count++;
}

static qrt_status read_attributes(parser *p, attribute_list *list, qrt_error *error)
{
    for (const char **pair = p->attributes; *pair; pair += 2) {
        const char *text = copy_text(p, pair[1]);
        LIST_PUSH(p->arena, *list, ATTR_TEXT(copy_text(p, pair[0]), text));
        if (list->count > MAX_LAYER_ATTRIBUTES)
            return FAIL(error, QRT_INVALID, "a layer has more than %d attributes",
                        MAX_LAYER_ATTRIBUTES);
    }
    return QRT_OK;
}

static ir_edge edge_of(const parser *p)
{
    return (ir_edge){text_of(p, "from-layer"), text_of(p, "from-port"), text_of(p, "to-layer"),
                     text_of(p, "to-port")};
}

/* If the element is `part`, or that after "then_" or "else_", the body that it belongs to. */
static ir_body *body_with_part(const parser *p, const char *part)
{
    const bool second = strncmp(p->element, "else_", strlen("else_")) == 0;
    const bool prefixed = second || strncmp(p->element, "then_", strlen("then_")) == 0;
    if (strcmp(p->element + (prefixed ? strlen("then_") : 0), part) != 0)
        return NULL;
    ir_body **body = &p->at.layer->bodies[second];
    return *body = *body ? *body : ARENA_NEW(p->arena, ir_body, 1);
}

static qrt_status read_part(parser *p, qrt_error *error)
{
    ir_layer *layer = p->at.layer;
    if (is_at(p, PART, "data"))
        return read_attributes(p, &layer->data, error);
    p->at.ports = is_at(p, PART, "input")    ? &layer->inputs
                  : is_at(p, PART, "output") ? &layer->outputs
                                             : NULL;
    p->at.mapped = body_with_part(p, is_at(p, PART, "back_edges") ? "back_edges" : "port_map");
    ir_body *body = body_with_part(p, "body");
    if (body)
        p->at = (place){&body->net, p->depth - NET,
                        .outer = arena_copy(p->arena, &p->at, sizeof p->at)};
    return QRT_OK;
}

static qrt_status read_link(parser *p, qrt_error *error)
{
    ir_body *body = p->at.mapped;
    if (is_at(p, PORT, "edge"))
        LIST_PUSH(p->arena, body->back_edges, edge_of(p));
    if (!is_at(p, PORT, "input") && !is_at(p, PORT, "output"))
        return QRT_OK;
    link_list *links = is_at(p, PORT, "input") ? &body->inputs : &body->outputs;
    LIST_PUSH(p->arena, *links, (attribute_list){0});
    return read_attributes(p, &links->items[links->count - 1], error);
}

static qrt_status read_element(void *context, qrt_error *error)
{
    parser *p = context;
    const int depth = p->depth - p->at.outer_depth;
    if (p->depth > MAX_DEPTH)
        return FAIL(error, QRT_INVALID, "elements are nested more than %d deep", MAX_DEPTH);
    if (is_at(p, ITEM, "layer") && p->layer_count == MAX_NODES)
        return FAIL(error, QRT_UNSUPPORTED, "has more than %d layers", MAX_NODES);
    if (depth <= PART)
        p->at = (place){p->at.net, p->at.outer_depth, depth == PART ? p->at.layer : NULL,
                        .outer = p->at.outer};
    if (is_at(p, NET, "net"))
        p->at.net->version = text_of(p, "version");
    else if (is_at(p, ITEM, "layer"))
        open_layer(p);
    else if (is_at(p, ITEM, "edge"))
        LIST_PUSH(p->arena, p->at.net->edges, edge_of(p));
    else if (p->at.layer && depth == PART)
        return read_part(p, error);
    else if (p->at.mapped)
        return read_link(p, error);
    else if (p->at.ports && is_at(p, PORT, "port"))
        LIST_PUSH(p->arena, *p->at.ports, (ir_port){text_of(p, "id"), text_of(p, "names")});
    return QRT_OK;
}

static void start_element(void *context, const char *element, const char **attributes)
{
    parser *p = context;
    p->depth++;
    p->element = element;
    p->attributes = attributes;
    if (p->status == QRT_OK)
        p->status = guarded(read_element, p, p->error);
    if (p->status != QRT_OK)
        XML_StopParser(p->expat, XML_FALSE);
}

static void end_element(void *context, const char *element)
{
    (void)element;
    parser *p = context;
    if (--p->depth == p->at.outer_depth && p->at.outer)
        p->at = *p->at.outer;
}

qrt_status parse_network(arena *a, const char *path, bytes xml, ir_network *net, qrt_error *error)
{
    if (xml.size > MAX_XML_BYTES)
        return FAIL(error, QRT_UNSUPPORTED, "%s: is larger than 1 GiB", path);
    parser p = {.arena = a, .at.net = net, .expat = XML_ParserCreate(NULL), .error = error};
    if (!p.expat)
        out_of_memory();
    XML_SetUserData(p.expat, &p);
    XML_SetElementHandler(p.expat, start_element, end_element);
    if (XML_Parse(p.expat, (const char *)xml.data, (int)xml.size, XML_TRUE) != XML_STATUS_OK) {
        if (p.status == QRT_OK)
            p.status = FAIL(error, QRT_INVALID, "the XML is damaged: %s",
                            XML_ErrorString(XML_GetErrorCode(p.expat)));
        error_prefix(error, "%s:%lu", path, (unsigned long)XML_GetCurrentLineNumber(p.expat));
    }
    XML_ParserFree(p.expat);
    return p.status;
}
