/* Chooses the opset of a written file. */
#include "core/formats/onnx/write/decompose.h"

enum { OPSET_BIT_CAST = 26 };

static bool has_text(const node *n, const char *name, const char *text)
{
    return strcmp(node_text(n, name, ""), text) == 0;
}

static bool is_dilated(const node *n)
{
    const attribute *dilations = node_attribute(n, "dilations", ATTRIBUTE_INTS);
    for (size_t i = 0; dilations && i < dilations->count; i++)
        if (((const int64_t *)dilations->data)[i] != 1)
            return true;
    return false;
}

/* The opset that introduced the node's form, or 0 if the usual one has it. */
static int opset_of(const node *n)
{
    switch (n->op) {
    case OP_BITWISE_AND:
    case OP_BITWISE_OR:
    case OP_BITWISE_XOR:
        return OPSET_AXES_INPUTS;
    case OP_SCATTER_ELEMENTS:
    case OP_SCATTER_ND:
        return has_text(n, "reduction", "max") || has_text(n, "reduction", "min")
                   ? OPSET_AXES_INPUTS
                   : 0;
    case OP_RESIZE:
        if (has_text(n, "coordinate_transformation_mode", "half_pixel_symmetric"))
            return OPSET_DILATED_AVERAGES;
        return node_int(n, "antialias", 0) ? OPSET_AXES_INPUTS : 0;
    case OP_PAD:
        return has_text(n, "mode", "wrap") ? OPSET_DILATED_AVERAGES : 0;
    case OP_AVERAGE_POOL:
        return is_dilated(n) ? OPSET_DILATED_AVERAGES : 0;
    case OP_GRID_SAMPLE:
        return n->inputs[0]->rank != 4 ? OPSET_GRIDS : 0;
    case OP_REDUCE_MAX:
    case OP_REDUCE_MIN:
        return n->inputs[0]->type == QRT_BOOL ? OPSET_GRIDS : 0;
    case OP_BIT_CAST:
    case OP_CUM_PROD:
        return OPSET_BIT_CAST;
    default:
        return 0;
    }
}

int opset_to_write(const graph *g)
{
    int opset = USUAL_OPSET;
    const graph_list graphs = graph_with_bodies(g->arena, g);
    for (size_t i = 0; i < graphs.count; i++)
        FOR_EACH_NODE (n, graphs.items[i])
            if (opset_of(n) > opset)
                opset = opset_of(n);
    return opset;
}

int ir_version_of(int opset)
{
    enum { UP_TO_OPSET_18 = 8, UP_TO_OPSET_20 = 9, UP_TO_OPSET_27 = 13 };
    return opset <= OPSET_AXES_INPUTS ? UP_TO_OPSET_18
           : opset <= OPSET_GRIDS     ? UP_TO_OPSET_20
                                      : UP_TO_OPSET_27;
}
