#include "core/formats/openvino/network.h"

#include <expat.h>

/* The XML depths of net, layers, layer, input and port. Deeper layers belong to subgraphs. */
enum { NET = 1, SECTION, ITEM, PART, PORT };
enum { MAX_DEPTH = 256, MAX_LAYER_ATTRIBUTES = 64, MAX_XML_BYTES = 1 << 30 };

typedef struct parser {
    arena *arena;
    ir_network *net;
    XML_Parser expat;
    int depth;
    ir_layer *layer;  /* the open one, or NULL */
    port_list *ports; /* likewise */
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
    return p->depth == depth && strcmp(p->element, element) == 0;
}

static void open_layer(parser *p)
{
    const ir_layer layer = {text_of(p, "id"), text_of(p, "name"), text_of(p, "type"),
                            text_of(p, "version"), .output_names = text_of(p, "output_names")};
    LIST_PUSH(p->arena, p->net->layers, layer);
    p->layer = &p->net->layers.items[p->net->layers.count - 1];
}

static qrt_status read_data(parser *p, qrt_error *error)
{
    for (const char **pair = p->attributes; *pair; pair += 2) {
        const char *text = copy_text(p, pair[1]);
        LIST_PUSH(p->arena, p->layer->data, ATTR_TEXT(copy_text(p, pair[0]), text));
        if (p->layer->data.count > MAX_LAYER_ATTRIBUTES)
            return FAIL(error, QRT_INVALID, "a layer has more than %d attributes",
                        MAX_LAYER_ATTRIBUTES);
    }
    return QRT_OK;
}

static qrt_status read_element(void *context, qrt_error *error)
{
    parser *p = context;
    if (p->depth > MAX_DEPTH)
        return FAIL(error, QRT_INVALID, "elements are nested more than %d deep", MAX_DEPTH);
    if (is_at(p, ITEM, "layer") && p->net->layers.count == MAX_NODES)
        return FAIL(error, QRT_UNSUPPORTED, "has more than %d layers", MAX_NODES);
    if (p->depth <= ITEM)
        p->layer = NULL;
    if (p->depth <= PART)
        p->ports = NULL;
    if (is_at(p, NET, "net"))
        p->net->version = text_of(p, "version");
    else if (is_at(p, ITEM, "layer"))
        open_layer(p);
    else if (is_at(p, ITEM, "edge"))
        LIST_PUSH(p->arena, p->net->edges,
                  (ir_edge){text_of(p, "from-layer"), text_of(p, "from-port"),
                            text_of(p, "to-layer"), text_of(p, "to-port")});
    else if (p->layer && is_at(p, PART, "data"))
        return read_data(p, error);
    else if (p->layer && is_at(p, PART, "input"))
        p->ports = &p->layer->inputs;
    else if (p->layer && is_at(p, PART, "output"))
        p->ports = &p->layer->outputs;
    else if (p->ports && is_at(p, PORT, "port"))
        LIST_PUSH(p->arena, *p->ports, (ir_port){text_of(p, "id"), text_of(p, "names")});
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
    ((parser *)context)->depth--;
}

qrt_status parse_network(arena *a, const char *path, bytes xml, ir_network *net, qrt_error *error)
{
    if (xml.size > MAX_XML_BYTES)
        return FAIL(error, QRT_UNSUPPORTED, "%s: is larger than 1 GiB", path);
    parser p = {.arena = a, .net = net, .expat = XML_ParserCreate(NULL), .error = error};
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
