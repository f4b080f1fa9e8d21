/* MaxPool and AveragePool. The input and the output may each be FP32 or quantized. */
#include "demands.h"
#include "steps/conv/window.h"
#include "steps/steps.h"

typedef struct pool {
    window window;
    image_view input;
    bool averages, padding_counts, keeps_codes;
    step_output output;
} pool;

const char *claim_pool(const qrt_node *node)
{
    if (node->output_count > 1)
        return "no kernel for MaxPool's Indices output";
    const char *refusal = claim_window(node);
    return refusal ? refusal : claim_quantized_image(node->inputs[0]->quant);
}

/* Along one axis: the window's taps that lie inside the image, and the divisor for a mean. */
typedef struct overlap {
    size_t first_pixel, taps, counted;
} overlap;

static overlap overlap_at(const pool *p, const window_axis *s, size_t position)
{
    const ptrdiff_t start = (ptrdiff_t)(position * s->stride - s->before);
    const index_range inside = indices_within(start, s->dilation, s->size, (ptrdiff_t)s->input);
    overlap found = {.taps = inside.end - inside.first, .counted = inside.end - inside.first};
    if (found.taps)
        found.first_pixel = (size_t)start + inside.first * s->dilation;
    if (p->padding_counts)
        found.counted =
            indices_within(start, s->dilation, s->size, (ptrdiff_t)(s->input + s->after)).end;
    return found;
}

/* The pixels of a line whose windows lie wholly inside the image. */
static index_range whole_windows(const window_axis *s)
{
    const ptrdiff_t reach = (ptrdiff_t)((s->size - 1) * s->dilation);
    return indices_within(-(ptrdiff_t)s->before, s->stride, s->output, (ptrdiff_t)s->input - reach);
}

/* Pools `columns` channels from `column` on, for the pixels from `pixel` up to `end`. */
static void pool_pixels(const pool *p, const window *opened, const worker *w, size_t pixel,
                        size_t end, size_t column, size_t columns)
{
    const window_axis *deep = &opened->axes[DEEP], *down = &opened->axes[DOWN];
    const window_axis *across = &opened->axes[ACROSS];
    const size_t stride = p->input.stride, row_bytes = across->input * stride;
    const index_range whole = whole_windows(across);
    const sink to = open_output(w, &p->output);
    const char *input = w->addresses[p->input.slot];
    pool_window one = {.plane_stride = deep->dilation * down->input * row_bytes,
                       .row_stride = down->dilation * row_bytes,
                       .column_stride = across->dilation * stride,
                       .pixel_stride = across->stride * stride,
                       .is_quantized = p->input.is_quantized,
                       .sums = p->averages,
                       .keeps_codes = p->keeps_codes};
    for (output_line line = line_at(opened, pixel / across->output); pixel < end;
         advance_line(opened, &line)) {
        const overlap thick = overlap_at(p, deep, line.z), high = overlap_at(p, down, line.y);
        const size_t plane = line.sample * deep->input + thick.first_pixel;
        const size_t top = (plane * down->input + high.first_pixel) * row_bytes;
        for (size_t x = pixel % across->output; x < across->output && pixel < end;
             x += 1 + one.more_pixels, pixel += 1 + one.more_pixels) {
            const overlap wide = overlap_at(p, across, x);
            const size_t taps = thick.taps * high.taps * wide.taps;
            const bool is_whole = taps && x >= whole.first && x < whole.end;
            one.more_pixels = is_whole ? smaller(whole.end - x, end - pixel) - 1 : 0;
            one.more_planes = taps ? thick.taps - 1 : 0;
            one.rows = taps ? high.taps : 0;
            one.columns = wide.taps;
            one.first = taps ? input + top + wide.first_pixel * stride : NULL;
            one.shift = -(float)p->input.zero_point * (float)(one.sums ? taps : 1);
            one.scale = p->input.scale;
            if (one.sums)
                one.scale /= (float)larger(thick.counted * high.counted * wide.counted, 1);
            w->kernels->windows->pool(&one, column, columns, &to, pixel);
        }
    }
}

static void run_pool(const step *s, worker *w)
{
    const pool *p = s->data;
    const window opened = open_window(&p->window, w);
    const size_t count = output_pixels(&opened), width = p->output.width;
    const size_t taps = larger(window_rows(&opened) * opened.axes[ACROSS].size, 1);
    size_t first, end;
    if (!opened.global) {
        while (take_span(w, count, taps * p->input.stride, &first, &end))
            pool_pixels(p, &opened, w, first, end, 0, width);
        return;
    }
    /* A global pool may have a single output pixel, so the threads divide the channels. */
    const size_t strips = divide_up(width, STRIP_COLUMNS);
    while (take_span(w, count * strips, taps * STRIP_COLUMNS, &first, &end)) {
        for (; first < end; first++) {
            const size_t pixel = first / strips, column = first % strips * STRIP_COLUMNS;
            pool_pixels(p, &opened, w, pixel, pixel + 1, column,
                        smaller(width - column, STRIP_COLUMNS));
        }
    }
}

/* Reads the input in the output's own quantization, so that the two differ in no parameter. */
static void pool_carried_form(lowering *l, pool *p, const quantized_form *form)
{
    lower_keep_alive(l, form->slot);
    p->input = (image_view){.slot = form->slot,
                            .stride = form->quantizer.stride,
                            .is_quantized = true,
                            .zero_point = form->quantizer.zero_point,
                            .scale = 1};
    p->output.quantizer.multipliers = lower_floats(l, NULL, p->output.width, 1);
}

static bool is_quantized_like_its_input(const pool *p)
{
    const quantizer *q = &p->output.quantizer;
    if (p->output.values || !p->input.is_quantized || q->zero_point != p->input.zero_point)
        return false;
    for (size_t i = 0; i < p->output.width; i++)
        if (q->multipliers[i] != 1 / p->input.scale)
            return false;
    return true;
}

bool lower_pool(lowering *l, const qrt_node *node)
{
    pool *p = lower_alloc(l, sizeof *p);
    if (!p)
        return false;
    const qrt_attribute *sizes = qrt_node_attribute(node, "kernel_shape");
    p->window = window_of(node, sizes ? sizes->ints : NULL);
    p->averages = strcmp(node->op, "AveragePool") == 0;
    p->padding_counts = qrt_node_int(node, "count_include_pad", 0) != 0;
    const quantized_form *carried = carried_form(l, node, 0, 0);
    if (!carried)
        p->input = lower_image(l, node->inputs[0]);
    p->output = lower_output(l, node->outputs[0], fixed_width(node->outputs[0]), false);
    if (carried)
        pool_carried_form(l, p, carried);
    p->keeps_codes = !p->averages && !l->out_of_memory && is_quantized_like_its_input(p);
    lower_step(l, (step){.run = run_pool,
                         .data = p,
                         .node_count = 1,
                         .kernel = "pool",
                         .precision = p->input.is_quantized ? "int8" : "fp32"});
    return true;
}
