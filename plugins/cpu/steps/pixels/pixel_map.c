#include "steps/pixels/pixel_map.h"

#include "demands.h"
#include "steps/pixels/tail.h"
#include "steps/steps.h"

typedef struct pixel_map {
    const qrt_operand *x, *y;
    pixel_source source;
    const void *op;
    bool resizes;
    slot_id input;
    size_t pixel_bytes, input_stride;
    const char *zeros;  /* one pixel */
    step_output output; /* if there is no tail */
    const tail *tail;
    slot_id list; /* if not 0, the pixels are only listed, and `input_stride` is 1 */
} pixel_map;

/* ---- Choosing ---- */

bool is_nearest_resize(const qrt_node *node)
{
    return is_op(node, "Resize") &&
           strcmp(qrt_node_text(node, "mode", "nearest"), "nearest") == 0 && !claim_resize(node);
}

bool moves_pixels(const qrt_node *node)
{
    const qrt_operand *x = qrt_node_input(node, 0), *y = node->outputs[0];
    if (!x || !y || x->type != QRT_F32 || x->rank < 2 || !fixed_width(x) ||
        fixed_width(x) != fixed_width(y))
        return false;
    return is_nearest_resize(node) || pads_pixels(node) || slices_pixels(node);
}

static head head_of(const lowering *l, const qrt_node *node)
{
    return (head){HEAD_PASSES, node->outputs[0], fixed_width(node->outputs[0]), l->node + 1, true};
}

bool prefers_pixel_map(const lowering *l, const qrt_node *node)
{
    if (!moves_pixels(node))
        return false;
    const head h = head_of(l, node);
    return carried_form(l, node, 0, 0) ||
           (is_nearest_resize(node) && h.width <= TAIL_BLOCK && summarize_tail(l, h).nodes);
}

/* ---- Running. A line is the pixels along the last axis but one. ---- */

/* Returns the first pixel of the input's line for this line of the output, or SIZE_MAX for zeros.
 */
static size_t source_line(const pixel_map *m, const worker *w, size_t line)
{
    const size_t across = m->x->rank - 2;
    size_t pixel = 0;
    for (size_t axis = across, inner = extent(w, m->x->dims[across]); axis--;) {
        const size_t length = extent(w, m->x->dims[axis]), count = extent(w, m->y->dims[axis]);
        const size_t index = m->source(m->op, w, axis, line % count);
        if (index >= length)
            return SIZE_MAX;
        pixel += index * inner;
        inner *= length;
        line /= count;
    }
    return pixel;
}

/* `offsets` holds each pixel's place in `line`, or SIZE_MAX for zeros. */
static void copy_pixels(const pixel_map *m, const char *line, const size_t *offsets, size_t count,
                        char *to, size_t stride)
{
    const size_t bytes = m->pixel_bytes;
    for (size_t i = 0; i < count; i++, to += stride)
        copy_pixel(to, line && offsets[i] != SIZE_MAX ? line + offsets[i] : m->zeros, bytes);
}

static void map_line(const pixel_map *m, const worker *w, size_t line, size_t pixels)
{
    const size_t first = source_line(m, w, line), *offsets = w->scratch;
    if (m->list) {
        size_t *list = (size_t *)w->addresses[m->list] + line * pixels;
        for (size_t i = 0; i < pixels; i++)
            list[i] = first + offsets[i];
        return;
    }
    const char *input = w->addresses[m->input];
    const char *from = first == SIZE_MAX ? NULL : input + first * m->input_stride;
    if (!m->tail) {
        const sink to = open_output(w, &m->output);
        copy_pixels(m, from, offsets, pixels,
                    (char *)to.quantized + line * pixels * to.quantizer.stride,
                    to.quantizer.stride);
        return;
    }
    block_memory gathered;
    const size_t width = m->pixel_bytes / sizeof(float), most = TAIL_BLOCK / width;
    for (size_t done = 0; done < pixels; done += most) {
        const tail_block b = {line * pixels + done, smaller(pixels - done, most), 0, width};
        copy_pixels(m, from, offsets + done, b.rows, (char *)gathered, m->pixel_bytes);
        run_tail(m->tail, w, (float_rows){gathered, width}, &b);
    }
}

static void run_pixel_map(const step *s, worker *w)
{
    const pixel_map *m = s->data;
    const size_t across = m->y->rank - 2, pixels = extent(w, m->y->dims[across]);
    if (!extent(w, m->y->count))
        return;
    if (m->resizes && !extent(w, m->x->count)) {
        w->problem = "cannot enlarge an empty tensor";
        return;
    }
    size_t *offsets = w->scratch;
    for (size_t i = 0; i < pixels; i++) {
        const size_t index = m->source(m->op, w, across, i);
        offsets[i] = index < extent(w, m->x->dims[across]) ? index * m->input_stride : SIZE_MAX;
    }
    const size_t lines = elements_in(w, m->y, 0, across);
    for (size_t line, end; take_span(w, lines, pixels * m->pixel_bytes, &line, &end);)
        for (; line < end; line++)
            map_line(m, w, line, pixels);
}

static size_t offsets_bytes(const step *s, const kernel_set *kernels, const int64_t *capacity)
{
    (void)kernels;
    const qrt_operand *y = ((const pixel_map *)s->data)->y;
    /* An empty result may have any number of pixels in a line. */
    return capacity[y->count] ? (size_t)capacity[y->dims[y->rank - 2]] * sizeof(size_t) : 0;
}

/* ---- Lowering ---- */

static void copy_quantized(lowering *l, pixel_map *m, const quantized_form *form)
{
    const size_t code_bytes = l->program->device->isa.kernels->tiles->quantized_bytes;
    const int16_t zero_point = (int16_t)form->quantizer.zero_point;
    lower_keep_alive(l, form->slot);
    m->input = form->slot;
    m->input_stride = form->quantizer.stride;
    m->pixel_bytes = form->width * code_bytes;
    m->output = lower_output(l, m->y, form->width, false);
    char *zeros = lower_alloc(l, m->pixel_bytes);
    for (size_t i = 0; zeros && i < form->width; i++) {
        if (code_bytes == 1)
            zeros[i] = (char)zero_point;
        else
            memcpy(zeros + i * code_bytes, &zero_point, code_bytes);
    }
    m->zeros = zeros;
}

static pixel_map *new_pixel_map(lowering *l, const qrt_node *node, pixel_source source,
                                const void *op, size_t op_bytes)
{
    pixel_map *m = lower_alloc(l, sizeof *m);
    void *kept = lower_alloc(l, op_bytes);
    if (!m || !kept)
        return NULL;
    *m = (pixel_map){node->inputs[0], node->outputs[0], source, memcpy(kept, op, op_bytes),
                     .resizes = is_nearest_resize(node)};
    return m;
}

slot_id lower_pixel_list(lowering *l, const qrt_node *node, pixel_source source, const void *op,
                         size_t op_bytes)
{
    pixel_map *m = new_pixel_map(l, node, source, op, op_bytes);
    if (!m)
        return 0;
    m->input_stride = 1;
    m->pixel_bytes = sizeof(size_t);
    lower_earlier_step(l, (step){.run = run_pixel_map, .scratch_bytes = offsets_bytes, .data = m});
    m->list = lower_temporary(
        l, (slot){.count = m->y->count, .unit = fixed_width(m->y), .unit_bytes = sizeof(size_t)});
    return m->list;
}

bool lower_pixel_map(lowering *l, const qrt_node *node, pixel_source source, const void *op,
                     size_t op_bytes)
{
    pixel_map *m = new_pixel_map(l, node, source, op, op_bytes);
    if (!m)
        return false;
    const quantized_form *carried = carried_form(l, node, 0, 0);
    if (carried) {
        copy_quantized(l, m, carried);
    } else {
        m->input = lower_values(l, m->x);
        m->pixel_bytes = m->input_stride = fixed_width(m->x) * sizeof(float);
        m->zeros = lower_alloc(l, m->pixel_bytes);
        m->tail = lower_tail(l, head_of(l, node));
    }
    lower_step(l, (step){.run = run_pixel_map,
                         .scratch_bytes = offsets_bytes,
                         .data = m,
                         .sized_by = m->y,
                         .node_count = 1 + tail_nodes(m->tail),
                         .kernel = "pixel_map",
                         .precision = carried ? "int8" : "fp32"});
    return true;
}
