/* The layers and edges that an IR's XML lists, as text. */
#ifndef QRT_FORMATS_OPENVINO_NETWORK_H
#define QRT_FORMATS_OPENVINO_NETWORK_H

#include "core/base/file.h"
#include "core/formats/lower/source_node.h"

/* An attribute that the XML lacks is empty. */
typedef struct ir_port {
    const char *id, *names;
} ir_port;
typedef LIST(ir_port) port_list;

typedef struct ir_body ir_body;

typedef struct ir_layer {
    const char *id, *name, *type, *version, *output_names;
    attribute_list data; /* all of them text */
    port_list inputs, outputs;
    ir_body *bodies[2]; /* an If's two, or a loop's one; else NULL */
} ir_layer;

typedef struct ir_edge {
    const char *from_layer, *from_port, *to_layer, *to_port;
} ir_edge;

typedef struct ir_network {
    const char *version; /* NULL if the root is not a <net> */
    LIST(ir_layer) layers;
    LIST(ir_edge) edges;
} ir_network;

/* The attributes of an entry in a port map, which joins a port to a Parameter or a Result. */
typedef LIST(attribute_list) link_list;

struct ir_body {
    ir_network net;
    link_list inputs, outputs;
    LIST(ir_edge) back_edges; /* from a Result to a Parameter */
};

qrt_status parse_network(arena *a, const char *path, bytes xml, ir_network *net, qrt_error *error);

#endif
