/* Builds Conv's indirection buffer. A run's address is in the input, in the layer's padding or, for
 * a merged run that crosses the image's border, in a patch that is assembled after the buffer. */
#include "steps/conv/convolution.h"

/* Limits for one block of pixels, which has at least one tile. Few patches are ever touched. */
enum { MOST_POINTER_BYTES = 128 << 10, MOST_PATCH_BYTES = 512 << 10 };

static size_t patch_bytes(const convolution *c)
{
    const window_axis *across = &c->window.axes[ACROSS];
    const bool padded = c->window.same || across->before || across->after || c->fold > 1;
    return c->merged && padded ? c->run_steps * STEP_BYTES : 0;
}

size_t indirection_bytes(const convolution *c)
{
    return c->runs * sizeof(const char *) + window_rows(&c->window) * patch_bytes(c);
}

size_t indirection_rows(const convolution *c)
{
    const size_t rows =
        smaller(MOST_POINTER_BYTES / (c->runs * sizeof(const char *)),
                MOST_PATCH_BYTES / larger(window_rows(&c->window) * patch_bytes(c), 1));
    return larger(rows / TILE_ROWS, 1) * TILE_ROWS;
}

/* The state for filling one tap's addresses (or one merged run's) along an output line. */
typedef struct line_sources {
    const convolution *layer;
    const window_axis *across;
    ptrdiff_t start;    /* the input's column for the line's first pixel */
    index_range inside; /* the pixels whose run is wholly in the input */
    char *patches;      /* the next free patch */
} line_sources;

static const char *border_source(line_sources *s, const char *row, size_t x)
{
    const convolution *c = s->layer;
    if (!c->merged)
        return c->padding;
    const ptrdiff_t start = s->start + (ptrdiff_t)(x * s->across->stride);
    const index_range taps = indices_within(start, 1, s->across->size, (ptrdiff_t)s->across->input);
    if (taps.first == taps.end)
        return c->padding;
    char *patch = memcpy(s->patches, c->padding, patch_bytes(c));
    memcpy(patch + taps.first * c->input.stride,
           row + ((size_t)start + taps.first) * c->input.stride,
           (taps.end - taps.first) * c->input.stride);
    s->patches += patch_bytes(c);
    return patch;
}

/* Fills the addresses of output pixels [x, end). `row` is NULL if the input row is padding. */
static void fill_line(line_sources *s, const char *row, size_t x, size_t end, const char **to)
{
    const size_t pixel_bytes = s->layer->input.stride, pitch = s->across->stride * pixel_bytes;
    if (!row) {
        for (const char *padding = s->layer->padding; x < end; x++)
            *to++ = padding;
        return;
    }
    for (; x < smaller(end, s->inside.first); x++)
        *to++ = border_source(s, row, x);
    const size_t count = larger(smaller(end, s->inside.end), x) - x;
    const size_t offset = (size_t)s->start * pixel_bytes + x * pitch;
    for (size_t i = 0, at = offset; i < count; i++, at += pitch)
        to[i] = row + at;
    for (x += count, to += count; x < end; x++)
        *to++ = border_source(s, row, x);
}

/* A block of output pixels. */
typedef struct pixel_block {
    const window *opened;
    const char *input;
    output_line line; /* with `x`, the first pixel */
    size_t x, count;
} pixel_block;

static void fill_run(line_sources *s, pixel_block b, size_t tap_deep, size_t tap_down,
                     const char **to)
{
    const size_t line_bytes = s->across->input * s->layer->input.stride;
    for (; b.count; b.x = 0, advance_line(b.opened, &b.line)) {
        const size_t length = smaller(s->across->output - b.x, b.count);
        fill_line(s, source_line(b.opened, b.input, line_bytes, b.line, tap_deep, tap_down), b.x,
                  b.x + length, to);
        to += length;
        b.count -= length;
    }
    for (size_t i = 0; i < TILE_ROWS; i++)
        to[i] = s->layer->padding;
}

void fill_indirection(const convolution *c, const window *opened, const char *input, size_t first,
                      size_t count, const char **table, size_t stride)
{
    const window_axis *across = &opened->axes[ACROSS];
    const size_t run_taps = c->merged ? across->size : 1, runs_across = across->size / run_taps;
    const pixel_block block = {opened, input, line_at(opened, first / across->output),
                               first % across->output, count};
    line_sources s = {.layer = c, .across = across, .patches = (char *)(table + c->runs * stride)};
    for (size_t tap = 0; tap < runs_across; tap++) {
        s.start = (ptrdiff_t)(tap * across->dilation - across->before);
        s.inside = indices_within(s.start, across->stride, across->output,
                                  (ptrdiff_t)(across->input + 1 - run_taps));
        for (size_t deep = 0, run = tap; deep < opened->axes[DEEP].size; deep++)
            for (size_t down = 0; down < opened->axes[DOWN].size; down++, run += runs_across)
                fill_run(&s, block, deep, down, table + run * stride);
    }
    const size_t pass_entries = c->runs / c->passes * stride;
    for (size_t pass = 1; pass < c->passes; pass++)
        memcpy(table + pass * pass_entries, table, pass_entries * sizeof *table);
}
