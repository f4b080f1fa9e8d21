/* Ops that read an image between its pixels. As for a Conv, the graph's form is channels-last. */
#include "core/formats/lower/source_node.h"
#include "core/ops/nn/channels.h"

enum { OPSET_ROI_HALF_PIXEL = 16 };

/* Builds `op` on the source node's inputs and unread attributes, between two Transposes. */
static value *sample_channels_last(source_node *src, op_id op)
{
    value **inputs = src->inputs.items;
    if (!source_rank(src, inputs[0], 3, QRT_MAX_RANK))
        return inputs[0];
    inputs[0] = build_in_order(source_part(src, "channels_last"), CHANNELS_LAST, inputs[0]);
    value *y =
        build(source_part(src, NULL), op, source_take_rest(src), inputs, (int)src->inputs.count);
    return source_ok(src) ? build_in_order(source_part(src, "channels_first"), CHANNELS_FIRST, y)
                          : y;
}

/* Before opset 20, the modes "linear" and "cubic" were "bilinear" and "bicubic". */
static value *lower_grid_sample(source_node *src)
{
    const char *mode = source_text(src, "mode", "linear");
    if (strcmp(mode, "bilinear") == 0 || strcmp(mode, "bicubic") == 0)
        mode += strlen("bi");
    LIST_PUSH(src->scratch, src->attributes, ATTR_TEXT("mode", mode));
    return sample_channels_last(src, OP_GRID_SAMPLE);
}

static value *lower_roi_align(source_node *src)
{
    static const char key[] = "coordinate_transformation_mode";
    const char *mapping = source_text(
        src, key, src->opset < OPSET_ROI_HALF_PIXEL ? "output_half_pixel" : "half_pixel");
    LIST_PUSH(src->scratch, src->attributes, ATTR_TEXT(key, mapping));
    return sample_channels_last(src, OP_ROI_ALIGN);
}

const lowered_op sampling_ops[] = {
    {"GridSample", 2, 2, 1, lower_grid_sample, NULL},
    {"RoiAlign", ROI_INPUTS, ROI_INPUTS, 1, lower_roi_align, NULL},
    {0},
};
