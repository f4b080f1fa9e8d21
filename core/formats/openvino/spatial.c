/* Convolutions, pooling and resizing. */
#include "core/formats/openvino/layers.h"

enum { SPATIAL_AXES = 2 }; /* the index of the first spatial axis */

static void push_ints(source_node *src, attribute_list *list, const char *name, integers numbers)
{
    if (numbers.count)
        LIST_PUSH(src->scratch, *list,
                  ATTR_INTS(name, arena_copy(src->scratch, numbers.of, sizeof numbers.of),
                            (size_t)numbers.count));
}

static void push_int(source_node *src, attribute_list *list, const char *name, int64_t number)
{
    LIST_PUSH(
        src->scratch, *list,
        (attribute){name, ATTRIBUTE_INT, 1, arena_copy(src->scratch, &number, sizeof number)});
}

/* Builds `op` with ONNX's attributes for the layer's window, after those in `list`. */
static value *build_windowed(source_node *src, const char *op, attribute_list list,
                             value *const *inputs, int count)
{
    static const char *const onnx_padding[] = {NULL, NULL, "SAME_UPPER", "SAME_LOWER", "VALID"};
    const char *padding = onnx_padding[layer_choice(
        src, "auto_pad", CHOICES("explicit", "notset", "same_upper", "same_lower", "valid"))];
    integers pads = layer_ints(src, "pads_begin");
    const integers after = layer_ints(src, "pads_end");
    for (int i = 0; i < after.count && pads.count < (int)COUNT_OF(pads.of); i++)
        pads.of[pads.count++] = after.of[i];
    if (padding)
        LIST_PUSH(src->scratch, list, ATTR_TEXT("auto_pad", padding));
    else
        push_ints(src, &list, "pads", pads);
    push_ints(src, &list, "strides", layer_ints(src, "strides"));
    push_ints(src, &list, "dilations", layer_ints(src, "dilations"));
    LIST_PUSH(src->scratch, list, (attribute){0});
    return build_onnx(&src->builder, op, list.items, inputs, count);
}

/* Grouped weights have an axis for the groups before the others. */
static value *lower_convolution(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0), *weights = source_input(src, 1);
    attribute_list list = {0};
    if (strncmp(src->op, "Group", strlen("Group")) == 0 &&
        source_rank(src, weights, 4, QRT_MAX_RANK)) {
        push_int(src, &list, "group", source_extent(src, weights, 0));
        const dim *shape[QRT_MAX_RANK] = {dim_mul(weights->shape[0], weights->shape[1])};
        memcpy(shape + 1, weights->shape + 2, (size_t)(weights->rank - 2) * sizeof *shape);
        weights = build_reshape(b, weights, shape, weights->rank - 1);
    }
    push_ints(src, &list, "output_padding", layer_ints(src, "output_padding"));
    return build_windowed(src, strstr(src->op, "Backprop") ? "ConvTranspose" : "Conv", list,
                          VALUES(x, weights));
}

static value *lower_pool(source_node *src)
{
    const bool averages = strcmp(src->op, "AvgPool") == 0;
    attribute_list list = {0};
    push_ints(src, &list, "kernel_shape", layer_ints(src, "kernel"));
    push_int(src, &list, "ceil_mode",
             layer_choice(src, "rounding_type", CHOICES("floor", "ceil", "ceil_torch")) != 0);
    if (averages)
        push_int(src, &list, "count_include_pad",
                 !layer_flag(src, "exclude-pad", layer_flag(src, "exclude_pad", true)));
    return build_windowed(src, averages ? "AveragePool" : "MaxPool", list, src->inputs.items, 1);
}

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

/* Before version 11, the sizes and the scales are both inputs. */
static value *lower_interpolate(source_node *src)
{
    enum { OPSET_CALCULATION_MODE = 4, OPSET_ONE_TARGET = 11 };
    static const char *const onnx_modes[] = {"nearest", "linear", "linear", "cubic"};
    const char *mode =
        onnx_modes[layer_choice(src, "mode", CHOICES("nearest", "linear", "linear_onnx", "cubic"))];
    if (src->opset < OPSET_CALCULATION_MODE || layer_flag(src, "antialias", false) ||
        any_nonzero(layer_ints(src, "pads_begin")) || any_nonzero(layer_ints(src, "pads_end")))
        return source_fail(src, QRT_UNSUPPORTED,
                           "version 1, antialiasing and padding are not supported");
    const bool by_scales = layer_choice(src, "shape_calculation_mode", CHOICES("sizes", "scales"));
    const size_t scales_slot = src->opset < OPSET_ONE_TARGET ? 2 : 1;
    const dim_list given = input_dims(src, scales_slot + 1);
    int64_t axes[COUNT_OF(given.of)];
    for (int i = 0; i < given.count; i++)
        axes[i] = given.of[i]->value;
    const char *coordinates = source_text(src, "coordinate_transformation_mode", "half_pixel");
    const char *rounding = source_text(src, "nearest_mode", "round_prefer_floor");
    const attribute *attributes =
        ATTRS(ATTR_TEXT("mode", mode), ATTR_TEXT("coordinate_transformation_mode", coordinates),
              ATTR_TEXT("nearest_mode", rounding),
              ATTR_FLOAT("cubic_coeff_a", (float)layer_real(src, "cube_coeff", -0.75)),
              ATTR_INTS(given.count ? "axes" : NULL, axes, (size_t)given.count));
    return build_onnx(&src->builder, "Resize", attributes,
                      VALUES(source_input(src, 0), NULL,
                             by_scales ? source_input(src, scales_slot) : NULL,
                             by_scales ? NULL : input_vector(src, 1)));
}

const lowered_op spatial_layers[] = {
    {"Convolution", 2, 2, 1, lower_convolution, NULL},
    {"GroupConvolution", 2, 2, 1, lower_convolution, NULL},
    {"ConvolutionBackpropData", 2, 2, 1, lower_convolution, "without an output shape"},
    {"GroupConvolutionBackpropData", 2, 2, 1, lower_convolution, "without an output shape"},
    {"MaxPool", 1, 1, 2, lower_pool, "without indices"},
    {"AvgPool", 1, 1, 1, lower_pool, NULL},
    {"AdaptiveAvgPool", 2, 2, 1, lower_adaptive_pool, "output sizes must divide the input's"},
    {"BatchNormInference", 5, 5, 1, lower_batch_norm, NULL},
    {"DepthToSpace", 1, 1, 1, lower_blocks, NULL},
    {"SpaceToDepth", 1, 1, 1, lower_blocks, NULL},
    {"Interpolate", 2, 4, 1, lower_interpolate, "versions 4 and 11, without antialiasing"},
    {0},
};
