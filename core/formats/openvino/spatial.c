/* Layers over images. The convolutions and pools are in windows.c. */
#include "core/formats/openvino/layers.h"

enum { SPATIAL_AXES = 2 }; /* the index of the first spatial axis */

static value *lower_adaptive_pool(source_node *src)
{
    value *x = source_input(src, 0);
    const dim_list sizes = input_dims(src, 1);
    integers kernel = {0};
    bool global = true, even = true;
    if (!source_rank(src, x, SPATIAL_AXES + sizes.count, SPATIAL_AXES + sizes.count))
        return x;
    for (int i = 0; i < sizes.count; i++) {
        const int64_t extent = dim_fixed(x->shape[SPATIAL_AXES + i]), size = dim_fixed(sizes.of[i]);
        global &= size == 1;
        even &= size > 0 && extent > 0 && extent % size == 0;
        kernel.of[kernel.count++] = even ? extent / size : 0;
    }
    if (global)
        return build_onnx(&src->builder, "GlobalAveragePool", NULL, &x, 1);
    if (!even)
        return source_fail(src, QRT_UNSUPPORTED,
                           "each output size must be fixed and divide the input's");
    return build_onnx(&src->builder, "AveragePool",
                      ATTRS(ATTR_INTS("kernel_shape", kernel.of, (size_t)kernel.count),
                            ATTR_INTS("strides", kernel.of, (size_t)kernel.count)),
                      &x, 1);
}

/* Version 1 has the data as its third input. */
static value *lower_batch_norm(source_node *src)
{
    value *const *given = src->inputs.items;
    const bool first = src->opset == 1 && given[0]->rank == 1;
    return build_onnx(
        &src->builder, "BatchNormalization",
        ATTRS(ATTR_FLOAT("epsilon", (float)layer_real(src, "epsilon", 0))),
        VALUES(given[first ? 2 : 0], given[!first], given[first ? 1 : 2], given[3], given[4]));
}

static value *lower_blocks(source_node *src)
{
    const char *mode =
        layer_choice(src, "mode", CHOICES("blocks_first", "depth_first")) ? "CRD" : "DCR";
    return build_onnx(
        &src->builder, src->op,
        ATTRS(ATTR_INT("blocksize", layer_int(src, "block_size", 1)), ATTR_TEXT("mode", mode)),
        src->inputs.items, 1);
}

static bool any_nonzero(integers numbers)
{
    for (int i = 0; i < numbers.count; i++)
        if (numbers.of[i])
            return true;
    return false;
}

/* `simple` rounds down where an axis grows, and up where it shrinks. */
static const char *nearest_rounding(source_node *src, const value *scales)
{
    const char *mode = source_text(src, "nearest_mode", "round_prefer_floor");
    if (strcmp(mode, "simple") != 0)
        return mode;
    const double *factors = scales ? constant_reals(src, scales) : NULL;
    bool shrinks = false, grows = false;
    for (int64_t i = 0; factors && i < value_fixed_count(scales); i++) {
        shrinks |= factors[i] < 1;
        grows |= factors[i] > 1;
    }
    if (!factors || (shrinks && grows))
        source_fail(src, QRT_UNSUPPORTED,
                    "nearest_mode \"simple\" needs constant scales that all enlarge or all shrink");
    return shrinks ? "ceil" : "floor";
}

/* Before version 11, the sizes and the scales are both inputs. Pillow's modes antialias, and
 * ignore `cube_coeff`. */
static value *lower_interpolate(source_node *src)
{
    enum { OPSET_CALCULATION_MODE = 4, OPSET_ONE_TARGET = 11, FIRST_PILLOW_MODE = 4 };
    static const char *const onnx_modes[] = {"nearest", "linear", "linear",
                                             "cubic",   "linear", "cubic"};
    const int mode = layer_choice(
        src, "mode",
        CHOICES("nearest", "linear", "linear_onnx", "cubic", "bilinear_pillow", "bicubic_pillow"));
    const bool pillow = mode >= FIRST_PILLOW_MODE;
    if (src->opset < OPSET_CALCULATION_MODE || (layer_flag(src, "antialias", false) && !pillow) ||
        any_nonzero(layer_ints(src, "pads_begin")) || any_nonzero(layer_ints(src, "pads_end")))
        return source_fail(src, QRT_UNSUPPORTED,
                           "version 1, antialiasing and padding are not supported");
    const bool by_scales = layer_choice(src, "shape_calculation_mode", CHOICES("sizes", "scales"));
    const size_t scales_slot = src->opset < OPSET_ONE_TARGET ? 2 : 1;
    value *scales = by_scales ? source_input(src, scales_slot) : NULL;
    const integers axes = input_ints(src, scales_slot + 1);
    const char *coordinates =
        pillow ? "half_pixel" : source_text(src, "coordinate_transformation_mode", "half_pixel");
    const char *rounding = mode == 0 ? nearest_rounding(src, scales) : "round_prefer_floor";
    attribute attributes[8] = {
        ATTR_TEXT("mode", onnx_modes[mode]),
        ATTR_TEXT("coordinate_transformation_mode", coordinates),
        ATTR_TEXT("nearest_mode", rounding),
        ATTR_FLOAT("cubic_coeff_a", pillow ? -0.5F : (float)layer_real(src, "cube_coeff", -0.75))};
    attribute *next = attributes + 4;
    if (axes.count)
        *next++ = ATTR_INTS("axes", axes.of, (size_t)axes.count);
    next[0] = ATTR_INT(pillow ? "antialias" : NULL, 1);
    next[1] = ATTR_INT("exclude_outside", 1);
    return build_onnx(
        &src->builder, "Resize", attributes,
        VALUES(source_input(src, 0), NULL, scales, by_scales ? NULL : input_vector(src, 1)));
}

static value *lower_grid_sample(source_node *src)
{
    const char *mode = source_text(src, "mode", "bilinear");
    const char *padding = source_text(src, "padding_mode", "zeros");
    return build_onnx(&src->builder, "GridSample",
                      ATTRS(ATTR_TEXT("mode", mode), ATTR_TEXT("padding_mode", padding),
                            ATTR_INT("align_corners", layer_flag(src, "align_corners", false))),
                      src->inputs.items, 2);
}

/* ONNX's `half_pixel` is `half_pixel_for_nn` here, and its mode `max` is not OpenVINO's. */
static value *lower_roi_align(source_node *src)
{
    enum { ASYMMETRIC, SHIFTED_AFTER_SCALING, SHIFTED_BOTH_TIMES };
    builder *b = &src->builder;
    layer_choice(src, "mode", CHOICES("avg"));
    const int aligned =
        layer_choice(src, "aligned_mode", CHOICES("asymmetric", "half_pixel_for_nn", "half_pixel"));
    const char *mapping = aligned == ASYMMETRIC ? "output_half_pixel" : "half_pixel";
    value *boxes = source_input(src, ROI_BOXES);
    boxes = plus(b, boxes, aligned == SHIFTED_BOTH_TIMES ? number_like(b, boxes, 0.5) : NULL);
    return build_onnx(
        b, "RoiAlign",
        ATTRS(ATTR_TEXT("coordinate_transformation_mode", mapping),
              ATTR_INT("output_height", layer_int(src, "pooled_h", 0)),
              ATTR_INT("output_width", layer_int(src, "pooled_w", 0)),
              ATTR_INT("sampling_ratio", layer_int(src, "sampling_ratio", 0)),
              ATTR_FLOAT("spatial_scale", (float)layer_real(src, "spatial_scale", 1))),
        VALUES(source_input(src, ROI_X), boxes, source_input(src, ROI_IMAGES)));
}

const lowered_op spatial_layers[] = {
    {"Convolution", 2, 2, 1, lower_layer_convolution, NULL},
    {"GroupConvolution", 2, 2, 1, lower_layer_convolution, NULL},
    {"ConvolutionBackpropData", 2, 3, 1, lower_layer_convolution, NULL},
    {"GroupConvolutionBackpropData", 2, 3, 1, lower_layer_convolution, NULL},
    {"MaxPool", 1, 1, 2, lower_layer_pool, "without indices"},
    {"AvgPool", 1, 1, 1, lower_layer_pool, NULL},
    {"AdaptiveAvgPool", 2, 2, 1, lower_adaptive_pool, "output sizes must divide the input's"},
    {"BatchNormInference", 5, 5, 1, lower_batch_norm, NULL},
    {"DepthToSpace", 1, 1, 1, lower_blocks, NULL},
    {"SpaceToDepth", 1, 1, 1, lower_blocks, NULL},
    {"Interpolate", 2, 4, 1, lower_interpolate,
     "versions 4 and 11, without `antialias` or padding"},
    {"GridSample", 2, 2, 1, lower_grid_sample, NULL},
    {"ROIAlign", 3, 3, 1, lower_roi_align, "the mode `avg`"},
    {0},
};
