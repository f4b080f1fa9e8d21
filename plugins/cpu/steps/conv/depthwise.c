/* INT8 depthwise Conv: splits the output pixels into the depthwise_lines of kernels/windows.h. */
#include "steps/conv/convolution.h"

/* A line's slots stay in the first-level cache. */
enum { LINE_BYTES = 16 << 10, STACK_BYTES = STRIP_COLUMNS * STEP_BYTES };

/* Pixels whose taps overlap, or touch, share their slots. */
static bool shares_slots(const window_axis *across)
{
    return across->dilation == 1 && across->stride <= across->size;
}

static size_t pixel_slots(const window_axis *across)
{
    return shares_slots(across) ? across->stride : across->size;
}

static size_t longest_line(const window_axis *across, size_t stacks)
{
    return larger(LINE_BYTES / (pixel_slots(across) * stacks * STACK_BYTES), DEPTHWISE_PIXELS);
}

static size_t slots_for(const window_axis *across, size_t count)
{
    return (count - 1) * pixel_slots(across) + across->size;
}

static size_t most_slots(const convolution *c)
{
    const window_axis *across = &c->window.axes[ACROSS];
    return slots_for(across, longest_line(across, c->run_steps) + DEPTHWISE_PIXELS);
}

/* Scratch holds the slots, then `slot_columns`, then `rows`. */
size_t lines_scratch_bytes(const convolution *c)
{
    return most_slots(c) * (c->run_steps * STACK_BYTES + sizeof(size_t)) +
           window_rows(&c->window) * sizeof(const char *);
}

depthwise_line start_lines(const convolution *c, const window *opened, void *scratch)
{
    const window_axis *across = &opened->axes[ACROSS];
    const size_t slots = most_slots(c);
    size_t *columns = (size_t *)((char *)scratch + slots * c->run_steps * STACK_BYTES);
    for (size_t i = 0; i < slots; i++)
        columns[i] = shares_slots(across)
                         ? i
                         : i / across->size * across->stride + i % across->size * across->dilation;
    return (depthwise_line){.taps_down = window_rows(opened),
                            .taps_across = across->size,
                            .stacks = c->run_steps,
                            .passes = c->passes,
                            .rows = (const char **)(columns + slots),
                            .padding = c->padding,
                            .input_width = across->input,
                            .pixel_bytes = c->input.stride,
                            .pixel_slots = pixel_slots(across),
                            .slot_columns = columns,
                            .scratch = scratch};
}

size_t multiply_lines(depthwise_line t, const worker *w, const window *opened, const char *input,
                      size_t first, size_t least, size_t most)
{
    const window_axis *down = &opened->axes[DOWN], *across = &opened->axes[ACROSS];
    const size_t row_bytes = across->input * t.pixel_bytes,
                 longest = longest_line(across, t.stacks);
    output_line line = line_at(opened, first / across->output);
    size_t x = first % across->output, done = 0;
    for (; done < least; done += t.pixels) {
        const char **rows = (const char **)t.rows;
        for (size_t deep = 0; deep < opened->axes[DEEP].size; deep++)
            for (size_t tap = 0; tap < down->size; tap++)
                *rows++ = source_line(opened, input, row_bytes, line, deep, tap);
        t.pixels = smaller(smaller(across->output - x, longest), most - done);
        t.slots = slots_for(across, t.pixels);
        t.left = x * across->stride - across->before;
        w->kernels->windows->multiply_line(&t);
        t.sums += t.pixels * STRIP_COLUMNS;
        x = x + t.pixels == across->output ? 0 : x + t.pixels;
        if (x == 0)
            advance_line(opened, &line);
    }
    return done;
}
