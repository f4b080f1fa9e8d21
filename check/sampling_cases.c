/* Cases for GridSample, RoiAlign, the Fourier transforms and Random. */
#include "check/case.h"

static void add_grid_sample(suite *s, const char *mode, const char *padding)
{
    static const int64_t widths[] = {1, 3, 83};
    check_case *c = add_case(s, FP32_TOLERANCE, "GridSample: %s, %s", mode, padding);
    c->samples_independent = true;
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        const attribute *method = ATTRS(ATTR_TEXT("mode", mode), ATTR_TEXT("padding_mode", padding),
                                        ATTR_INT("align_corners", i == 1));
        value *image = case_input(c, QRT_F32, SHAPE(BATCH, 5, 8, widths[i]), REALS);
        value *grid = case_input(c, QRT_F32, SHAPE(BATCH, LENGTH, 3, 2), REALS);
        case_output(c, BUILD_WITH(&c->builder, OP_GRID_SAMPLE, method, image, grid));
        if (i == 2)
            continue;
        value *volume = case_input(c, QRT_F32, SHAPE(BATCH, 3, 1, 4, widths[i]), REALS);
        grid = case_input(c, QRT_F32, SHAPE(BATCH, LENGTH, 1, 2, 3), REALS);
        case_output(c, BUILD_WITH(&c->builder, OP_GRID_SAMPLE, method, volume, grid));
    }
}

/* Corners are drawn independently, so some boxes are inside out. */
static void add_roi_align(suite *s, const char *mode, const char *mapping, int64_t ratio)
{
    check_case *c = add_case(s, FP32_TOLERANCE, "RoiAlign: %s, %s", mode, mapping);
    value *x = case_input(c, QRT_F32, SHAPE(2, 9, 7, ratio ? 83 : 3), REALS);
    value *boxes = case_input(c, QRT_F32, SHAPE(LENGTH, 4), DRAW(-7.3, 1, 32));
    value *images = case_input(c, QRT_I64, SHAPE(LENGTH), DRAW(0, 1, 2));
    case_output(
        c, BUILD_WITH(&c->builder, OP_ROI_ALIGN,
                      ATTRS(ATTR_TEXT("mode", mode),
                            ATTR_TEXT("coordinate_transformation_mode", mapping),
                            ATTR_INT("sampling_ratio", ratio), ATTR_FLOAT("spatial_scale", 0.5F),
                            ATTR_INT("output_height", 3), ATTR_INT("output_width", 2)),
                      x, boxes, images));
}

/* The lengths have small factors, a larger one, and a large prime. */
static void add_dft(suite *s, bool inverse, bool onesided)
{
    static const int64_t lengths[] = {1, 24, 35, 134};
    check_case *c = add_case(s, FP32_TOLERANCE, "DFT: %s, %s", inverse ? "inverse" : "forward",
                             onesided ? "one-sided" : "two-sided");
    c->samples_independent = true;
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        const int64_t parts = onesided ? 1 + inverse : 1 + (int64_t)i % 2;
        value *x = case_input(c, QRT_F32, SHAPE(BATCH, LENGTH, 30, 1 + (i == 1), parts), REALS);
        case_output(c, BUILD_WITH(&c->builder, OP_DFT,
                                  ATTRS(ATTR_INT("axis", 2), ATTR_INT("inverse", inverse),
                                        ATTR_INT("onesided", onesided)),
                                  x, graph_scalar(c->builder.graph, QRT_I64, (double)lengths[i])));
    }
}

static void add_stft(suite *s)
{
    check_case *c = add_case(s, FP32_TOLERANCE, "STFT");
    graph *g = c->builder.graph;
    value *hop = graph_scalar(g, QRT_I32, 3), *window = case_constant(c, QRT_F32, SHAPE(20), REALS);
    value *reals = case_input(c, QRT_F32, SHAPE(BATCH, 90, 1), REALS);
    value *pairs = case_input(c, QRT_F32, SHAPE(LENGTH, 25, 2), REALS);
    case_output(c, BUILD(&c->builder, OP_STFT, reals, hop, window));
    case_output(c, BUILD(&c->builder, OP_STFT, reals, hop, NULL, graph_scalar(g, QRT_I64, 9)));
    case_output(
        c, BUILD_WITH(&c->builder, OP_STFT, ATTRS(ATTR_INT("onesided", 0)), pairs, hop, window));
}

static void add_random(suite *s, bool normal)
{
    check_case *c =
        add_case(s, normal ? FP32_TOLERANCE : EXACT, "Random: %s", normal ? "normal" : "uniform");
    value *key = case_input(c, QRT_I64, SCALAR, DRAW(-0x1p50, 0x1p44 + 12345, 64));
    case_input(c, QRT_F32, SHAPE(BATCH, LENGTH), REALS); /* sets the symbols */
    const dim *shape[] = {c->batch, c->length, dim_constant(c->builder.graph->dims, 45)};
    case_output(c, BUILD_WITH(&c->builder, OP_RANDOM, ATTRS(ATTR_INT("normal", normal)), key,
                              build_dims(&c->builder, shape, COUNT_OF(shape))));
}

void add_sampling_cases(suite *s)
{
    static const char *const modes[] = {"linear", "nearest", "cubic"};
    static const char *const paddings[] = {"zeros", "border", "reflection"};
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        for (size_t j = 0; j < COUNT_OF(paddings); j++)
            add_grid_sample(s, modes[i], paddings[j]);
    add_roi_align(s, "avg", "half_pixel", 0);
    add_roi_align(s, "avg", "output_half_pixel", 2);
    add_roi_align(s, "max", "half_pixel", 0);
    for (int form = 0; form < 4; form++)
        add_dft(s, form / 2, form % 2);
    add_stft(s);
    add_random(s, false);
    add_random(s, true);
}
