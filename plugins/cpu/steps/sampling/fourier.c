/* DFT and STFT. An item of work is as many lines, or frames, as the kernel takes at once. */
#include "kernels/sampling.h"
#include "steps/steps.h"

enum { DFT_LENGTH = 1, STFT_HOP = 1, STFT_WINDOW, STFT_LENGTH };

typedef struct fourier_step {
    const qrt_operand *x, *y, *window, *length, *hop; /* the last three may be NULL */
    slot_id input, output, window_slot, length_slot, hop_slot;
    size_t axis, y_axis;
    bool inverse, one_sided; /* the latter, if y has only half of the frequencies */
} fourier_step;

/* The lines come in groups of `count`. These are the distances between the lines of a group, and
 * between groups, in points. */
typedef struct line_layout {
    size_t count;
    size_t x_line, x_group, y_line, y_group;
} line_layout;

const char *claim_fourier(const qrt_node *node)
{
    (void)node; /* x and the window have the output's type */
    return NULL;
}

/* Reads tensors, so call it within an item. */
static fourier describe(const fourier_step *op, const worker *w, line_layout *lines)
{
    const size_t held = extent(w, op->x->dims[op->axis]);
    fourier f = {.inverse = op->inverse,
                 .x_parts = fixed_width(op->x),
                 .y_parts = fixed_width(op->y),
                 .written = extent(w, op->y->dims[op->y_axis]),
                 .step = elements_in(w, op->x, op->axis + 1, op->x->rank - 1),
                 .window = w->addresses[op->window_slot]};
    f.length = op->inverse  ? f.written
               : op->window ? extent(w, op->window->count)
               : op->length ? (size_t)index_at(w->addresses[op->length_slot], op->length->type, 0)
                            : held;
    f.read = smaller(held, f.y_parts == 1 ? f.length / 2 + 1 : f.length);
    *lines = (line_layout){f.step, 1, held * f.step, 1, f.written * f.step};
    if (op->hop) {
        const size_t frames = extent(w, op->y->dims[1]);
        const size_t hop = (size_t)index_at(w->addresses[op->hop_slot], op->hop->type, 0);
        *lines = (line_layout){frames, hop, held, f.written, frames * f.written};
    }
    return f;
}

static void run_fourier(const step *s, worker *w)
{
    const fourier_step *op = s->data;
    const sampling_kernels *k = w->kernels->sampling;
    const size_t line_floats = extent(w, op->y->dims[op->y_axis]) * fixed_width(op->y);
    const size_t total = line_floats ? extent(w, op->y->count) / line_floats : 0;
    const size_t item_bytes = 4 * k->lines * line_floats * sizeof(float);
    fourier f = {0};
    line_layout lines = {.count = 1};
    for (size_t item, end; take_span(w, divide_up(total, k->lines), item_bytes, &item, &end);) {
        if (!f.length) {
            f = describe(op, w, &lines);
            k->plan_fourier(&f, w->scratch);
        }
        for (size_t first = item * k->lines; item < end; item++, first += k->lines) {
            const size_t count = smaller(k->lines, total - first);
            const float *from[MOST_LINES];
            float *to[MOST_LINES];
            for (size_t i = 0; i < count; i++) {
                const size_t group = (first + i) / lines.count, line = (first + i) % lines.count;
                const size_t start = (group * lines.x_group + line * lines.x_line) * f.x_parts;
                from[i] = f.read ? (const float *)w->addresses[op->input] + start : NULL;
                to[i] = (float *)w->addresses[op->output] +
                        (group * lines.y_group + line * lines.y_line) * f.y_parts;
            }
            k->transform(&f, from, to, count, w->scratch);
        }
    }
}

static size_t fourier_scratch(const step *s, const kernel_set *kernels, const int64_t *capacity)
{
    const fourier_step *op = s->data;
    const size_t written = capacity[op->y->count] ? (size_t)capacity[op->y->dims[op->y_axis]] : 0;
    return kernels->sampling->fourier_bytes(op->one_sided ? 2 * written : written);
}

bool lower_fourier(lowering *l, const qrt_node *node)
{
    fourier_step *op = lower_alloc(l, sizeof *op);
    if (!op)
        return false;
    const bool framed = strcmp(node->op, "STFT") == 0;
    op->x = node->inputs[0];
    op->y = node->outputs[0];
    op->hop = framed ? node->inputs[STFT_HOP] : NULL;
    op->window = qrt_node_input(node, STFT_WINDOW);
    op->length = qrt_node_input(node, framed ? STFT_LENGTH : DFT_LENGTH);
    op->axis = axis_of(op->x, qrt_node_int(node, "axis", 1));
    op->y_axis = op->axis + framed;
    op->inverse = qrt_node_int(node, "inverse", 0) != 0;
    op->one_sided = qrt_node_int(node, "onesided", framed) && !op->inverse;
    op->input = lower_values(l, op->x);
    op->hop_slot = lower_values(l, op->hop);
    op->window_slot = lower_values(l, op->window);
    op->length_slot = lower_values(l, op->length);
    op->output = lower_values(l, op->y);
    lower_step(l, (step){.run = run_fourier,
                         .scratch_bytes = fourier_scratch,
                         .data = op,
                         .node_count = 1,
                         .kernel = "fft",
                         .precision = "fp32"});
    return true;
}
