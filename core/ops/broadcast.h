/* Adding and removing Broadcast nodes. rule.h has the helpers that shape rules use. */
#ifndef QRT_OPS_BROADCAST_H
#define QRT_OPS_BROADCAST_H

#include "core/ops/op.h"

/* For a node whose shape rule has left a broadcast to run time: puts a Broadcast before each input
 * that has a varying extent other than the output's. */
qrt_status broadcast_operands(graph *g, node *n, qrt_error *error);

/* For writing: bypasses each Broadcast that ONNX's own broadcasting makes needless, and turns the
 * others into Expand. The graph cannot be inferred again. */
void broadcast_implicitly(graph *g);

#endif
