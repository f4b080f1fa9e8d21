/* What a written file says about its inputs, beyond their shapes. */
#ifndef QRT_FORMATS_ONNX_WRITE_INPUTS_H
#define QRT_FORMATS_ONNX_WRITE_INPUTS_H

#include "core/graph/graph.h"

/* Gives each of the graph's `defaults` an input of its name and type, in place of its Default node.
 */
qrt_status restore_optional_inputs(graph *g, qrt_error *error);

/* The passes may have built the shape rules' assumptions into the graph (graph/assumptions.h). This
 * adds nodes that fail, in any runtime, on inputs that break an assumption which the source's axis
 * names did not promise. The nodes' results are appended to the outputs, so that they outlast
 * `decompose`; remove those outputs afterwards. */
qrt_status guard_assumptions(graph *g, qrt_error *error);

#endif
