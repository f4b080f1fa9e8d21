/* Convolutions, pooling and resizing. */
#include "core/formats/openvino/layers.h"

enum { SPATIAL_AXES = 2 }; /* the first of them */

static void push_ints(source_node *d, attribute_list *list, const char *name, integers numbers)
{
    if (numbers.count)
        LIST_PUSH(d->scratch, *list,
                  ATTR_INTS(name, arena_copy(d->scratch, numbers.of, sizeof numbers.of),
                            (size_t)numbers.count));
}

static void push_int(source_node *d, attribute_list *list, const char *name, int64_t number)
{
    LIST_PUSH(d->scratch, *list,
              (attribute){name, ATTRIBUTE_INT, 1, arena_copy(d->scratch, &number, sizeof number)});
}

/* Builds `op` with ONNX's attributes for the layer's window, after those in `list`. */
static value *build_windowed(source_node *d, const char *op, attribute_list list,
                             value *const *inputs, int count)
{
    static const char *const onnx_padding[] = {NULL, NULL, "SAME_UPPER", "SAME_LOWER", "VALID"};
    const char *padding = onnx_padding[layer_choice(
        d, "auto_pad", CHOICES("explicit", "notset", "same_upper", "same_lower", "valid"))];
    integers pads = layer_ints(d, "pads_begin");
    const integers after = layer_ints(d, "pads_end");
    for (int i = 0; i < after.count && pads.count < (int)COUNT_OF(pads.of); i++)
        pads.of[pads.count++] = after.of[i];
    if (padding)
        LIST_PUSH(d->scratch, list, ATTR_TEXT("auto_pad", padding));
    else
        push_ints(d, &list, "pads", pads);
    push_ints(d, &list, "strides", layer_ints(d, "strides"));
    push_ints(d, &list, "dilations", layer_ints(d, "dilations"));
    LIST_PUSH(d->scratch, list, (attribute){0});
    return build_onnx(&d->builder, op, list.items, inputs, count);
}

/* Grouped weights have an axis for the groups before the others. */
static value *lower_convolution(source_node *d)
{
    builder *b = &d->builder;
    value *x = source_input(d, 0), *weights = source_input(d, 1);
    attribute_list list = {0};
    if (strncmp(d->op, "Group", strlen("Group")) == 0 && source_rank(d, weights, 4, QRT_MAX_RANK)) {
        push_int(d, &list, "group", source_extent(d, weights, 0));
        const dim *shape[QRT_MAX_RANK] = {dim_mul(weights->shape[0], weights->shape[1])};
        memcpy(shape + 1, weights->shape + 2, (size_t)(weights->rank - 2) * sizeof *shape);
        weights = build_reshape(b, weights, shape, weights->rank - 1);
    }
    push_ints(d, &list, "output_padding", layer_ints(d, "output_padding"));
    return build_windowed(d, strstr(d->op, "Backprop") ? "ConvTranspose" : "Conv", list,
                          VALUES(x, weights));
}

static value *lower_pool(source_node *d)
{
    const bool averages = strcmp(d->op, "AvgPool") == 0;
    attribute_list list = {0};
    push_ints(d, &list, "kernel_shape", layer_ints(d, "kernel"));
    push_int(d, &list, "ceil_mode",
             layer_choice(d, "rounding_type", CHOICES("floor", "ceil", "ceil_torch")) != 0);
    if (averages)
        push_int(d, &list, "count_include_pad",
                 !layer_flag(d, "exclude-pad", layer_flag(d, "exclude_pad", true)));
    return build_windowed(d, averages ? "AveragePool" : "MaxPool", list, d->inputs.items, 1);
}

static value *lower_adaptive_pool(source_node *d)
{
    value *x = source_input(d, 0);
    const dim_list sizes = input_dims(d, 1);
    integers kernel = {0};
    bool global = true, even = true;
    if (!source_rank(d, x, SPATIAL_AXES + sizes.count, SPATIAL_AXES + sizes.count))
        return x;
    for (int i = 0; i < sizes.count; i++) {
        const int64_t extent = dim_fixed(x->shape[SPATIAL_AXES + i]), size = dim_fixed(sizes.of[i]);
        global &= size == 1;
        even &= size > 0 && extent > 0 && extent % size == 0;
        kernel.of[kernel.count++] = even ? extent / size : 0;
    }
    if (global)
        return build_onnx(&d->builder, "GlobalAveragePool", NULL, &x, 1);
    if (!even)
        return source_fail(d, QRT_UNSUPPORTED, "the result's extents must divide the input's");
    return build_onnx(&d->builder, "AveragePool",
                      ATTRS(ATTR_INTS("kernel_shape", kernel.of, (size_t)kernel.count),
                            ATTR_INTS("strides", kernel.of, (size_t)kernel.count)),
                      &x, 1);
}

/* The first version has the input third. */
static value *lower_batch_norm(source_node *d)
{
    value *const *given = d->inputs.items;
    const bool first = d->opset == 1 && given[0]->rank == 1;
    return build_onnx(
        &d->builder, "BatchNormalization",
        ATTRS(ATTR_FLOAT("epsilon", (float)layer_real(d, "epsilon", 0))),
        VALUES(given[first ? 2 : 0], given[!first], given[first ? 1 : 2], given[3], given[4]));
}

static value *lower_blocks(source_node *d)
{
    const char *mode =
        layer_choice(d, "mode", CHOICES("blocks_first", "depth_first")) ? "CRD" : "DCR";
    return build_onnx(
        &d->builder, d->op,
        ATTRS(ATTR_INT("blocksize", layer_int(d, "block_size", 1)), ATTR_TEXT("mode", mode)),
        d->inputs.items, 1);
}

static bool any_nonzero(integers numbers)
{
    for (int i = 0; i < numbers.count; i++)
        if (numbers.of[i])
            return true;
    return false;
}

/* Before version 11, the sizes and the scales are both inputs. */
static value *lower_interpolate(source_node *d)
{
    enum { OPSET_CALCULATION_MODE = 4, OPSET_ONE_TARGET = 11 };
    static const char *const onnx_modes[] = {"nearest", "linear", "linear", "cubic"};
    const char *mode =
        onnx_modes[layer_choice(d, "mode", CHOICES("nearest", "linear", "linear_onnx", "cubic"))];
    if (d->opset < OPSET_CALCULATION_MODE || layer_flag(d, "antialias", false) ||
        any_nonzero(layer_ints(d, "pads_begin")) || any_nonzero(layer_ints(d, "pads_end")))
        return source_fail(d, QRT_UNSUPPORTED,
                           "version 1, antialiasing and padding are not supported");
    const bool by_scales = layer_choice(d, "shape_calculation_mode", CHOICES("sizes", "scales"));
    const size_t scales_slot = d->opset < OPSET_ONE_TARGET ? 2 : 1;
    const dim_list given = input_dims(d, scales_slot + 1);
    int64_t axes[COUNT_OF(given.of)];
    for (int i = 0; i < given.count; i++)
        axes[i] = given.of[i]->value;
    const char *coordinates = source_text(d, "coordinate_transformation_mode", "half_pixel");
    const char *rounding = source_text(d, "nearest_mode", "round_prefer_floor");
    const attribute *attributes =
        ATTRS(ATTR_TEXT("mode", mode), ATTR_TEXT("coordinate_transformation_mode", coordinates),
              ATTR_TEXT("nearest_mode", rounding),
              ATTR_FLOAT("cubic_coeff_a", (float)layer_real(d, "cube_coeff", -0.75)),
              ATTR_INTS(given.count ? "axes" : NULL, axes, (size_t)given.count));
    return build_onnx(&d->builder, "Resize", attributes,
                      VALUES(source_input(d, 0), NULL,
                             by_scales ? source_input(d, scales_slot) : NULL,
                             by_scales ? NULL : input_vector(d, 1)));
}

const lowered_op spatial_layers[] = {
    {"Convolution", 2, 2, 1, lower_convolution, NULL},
    {"GroupConvolution", 2, 2, 1, lower_convolution, NULL},
    {"ConvolutionBackpropData", 2, 2, 1, lower_convolution, "without an output shape"},
    {"GroupConvolutionBackpropData", 2, 2, 1, lower_convolution, "without an output shape"},
    {"MaxPool", 1, 1, 2, lower_pool, "without indices"},
    {"AvgPool", 1, 1, 1, lower_pool, NULL},
    {"AdaptiveAvgPool", 2, 2, 1, lower_adaptive_pool, "to extents that divide the input's"},
    {"BatchNormInference", 5, 5, 1, lower_batch_norm, NULL},
    {"DepthToSpace", 1, 1, 1, lower_blocks, NULL},
    {"SpaceToDepth", 1, 1, 1, lower_blocks, NULL},
    {"Interpolate", 2, 4, 1, lower_interpolate, "versions 4 and 11, without antialiasing"},
    {0},
};
