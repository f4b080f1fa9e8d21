/* Layers with bodies. control.c builds them, and has read.c add each body's layers. */
#ifndef QRT_FORMATS_OPENVINO_CONTROL_H
#define QRT_FORMATS_OPENVINO_CONTROL_H

#include "core/formats/openvino/network.h"
#include "core/ops/dynamic/body.h"

typedef struct ir_reader ir_reader;

/* ---- control.c ---- */

/* Adds an If, a Loop or a TensorIterator, and sets the source node's outputs. */
qrt_status add_control_layer(ir_reader *r, const ir_layer *layer, source_node *src);

/* ---- read.c ---- */

/* Records a failure if the model has too many, but always returns a body. */
body *open_layer_body(ir_reader *r, source_node *src);

/* Adds the network's layers to `g`. `boundary` maps the ids of layers to values: it must have each
 * Parameter's, and gets each Result's. */
qrt_status read_layer_body(const ir_reader *outer, const ir_network *net, graph *g, map *boundary);

#endif
