/* MaxPool and AveragePool. The input and the output may each be FP32 or quantized. */
#include "steps/conv/window.h"
#include "steps/steps.h"

typedef struct pool {
    window window;
    image_view input;
    bool averages, padding_counts;
    step_output output;
} pool;

const char *claim_pool(const qrt_node *node)
{
    return node->output_count > 1 ? "no kernel for MaxPool's Indices output" : claim_window(node);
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

/* Pools `columns` channels from `column` on, for the pixels from `pixel` up to `end`. */
static void pool_pixels(const pool *p, const window *opened, const worker *w, size_t pixel,
                        size_t end, size_t column, size_t columns)
{
    const window_axis *down = &opened->axes[DOWN], *across = &opened->axes[ACROSS];
    const size_t stride = p->input.stride, row_bytes = across->input * stride;
    const sink to = open_output(w, &p->output);
    const char *input = w->addresses[p->input.slot];
    pool_window one = {.row_stride = down->dilation * row_bytes,
                       .column_stride = across->dilation * stride,
                       .is_quantized = p->input.is_quantized,
                       .sums = p->averages};
    while (pixel < end) {
        const size_t line = pixel / across->output;
        const overlap high = overlap_at(p, down, line % down->output);
        const size_t top = (line / down->output * down->input + high.first_pixel) * row_bytes;
        for (size_t x = pixel % across->output; x < across->output && pixel < end; x++, pixel++) {
            const overlap wide = overlap_at(p, across, x);
            one.rows = wide.taps ? high.taps : 0;
            one.columns = wide.taps;
            one.first = one.rows ? input + top + wide.first_pixel * stride : NULL;
            one.shift = -(float)p->input.zero_point * (float)(one.sums ? one.rows * wide.taps : 1);
            one.scale = p->input.scale;
            if (one.sums)
                one.scale /= (float)larger(high.counted * wide.counted, 1);
            w->kernels->windows->pool(&one, column, columns, &to, pixel);
        }
    }
}

static void run_pool(const step *s, worker *w)
{
    const pool *p = s->data;
    const window opened = open_window(&p->window, w);
    const size_t count = output_pixels(&opened), width = p->output.width;
    const size_t taps = larger(opened.axes[DOWN].size * opened.axes[ACROSS].size, 1);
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

bool lower_pool(lowering *l, const qrt_node *node)
{
    pool *p = lower_alloc(l, sizeof *p);
    if (!p)
        return false;
    const qrt_attribute *sizes = qrt_node_attribute(node, "kernel_shape");
    p->window = window_of(node, sizes ? sizes->ints : NULL);
    p->averages = strcmp(node->op, "AveragePool") == 0;
    p->padding_counts = qrt_node_int(node, "count_include_pad", 0) != 0;
    p->input = lower_image(l, node->inputs[0]);
    p->output = lower_output(l, node->outputs[0], fixed_width(node->outputs[0]), false);
    lower_step(l, (step){.run = run_pool,
                         .data = p,
                         .node_count = 1,
                         .kernel = "pool",
                         .precision = p->input.is_quantized ? "int8" : "fp32"});
    return true;
}
