/* Resize along any axes, with any filter.
 *
 * A "line" is what the last resized axis and the axes after it span. Each line of the result is a
 * weighted sum of a few lines of the input, after those have been resampled along that axis. The
 * latest resampled lines are kept, since neighbouring results share them. Long lines are cut into
 * segments, so that the kept ones stay in the cache.
 *
 * If the last axis itself is resized, its elements cannot be vectors. A group of lines is then
 * transposed, resampled with a vector lane for each line, and transposed back. */
#include "kernels/tensors.h"
#include "steps/axis/coordinates.h"
#include "steps/steps.h"

enum {
    SEGMENT = 4096, /* the most elements in a segment, over all the lines of a group */
    GROUP_LINES = 16,
    MOST_POINTS = 1024,
    KEPT_GROUPS = 8,
    LEAST_WEIGHTS = 8 * MOST_POINTS
};

#define GREATEST_SCALE 0x1p20F

typedef struct resample_step {
    const qrt_operand *x, *y;
    resize_method method;
    slot_id input, scales, output;
} resample_step;

/* A thread's scratch. */
typedef struct workspace {
    float groups[KEPT_GROUPS][SEGMENT + CACHE_LINE / sizeof(float)];
    float turned_input[2 * SEGMENT], turned_output[SEGMENT];
    size_t sources[KEPT_GROUPS]; /* the index of each kept group in the input, or SIZE_MAX */
    size_t last_use[KEPT_GROUPS], clock;
    taps points[MOST_POINTS];
    float weights[]; /* those of `points`, then those of each outer axis */
} workspace;

/* What a thread works out from the extents and the scales. */
typedef struct plan {
    const resize_method *method;
    const kernel_set *kernels;
    workspace *space;
    const float *x;
    resized_axis axes[QRT_MAX_RANK];
    size_t last, inner;        /* the last resized axis, and the elements after it */
    size_t positions, columns; /* in a whole segment: along that axis, and of the `inner` */
    size_t lines, group_lines; /* of the input: in all, and in a group */
    taps outer[QRT_MAX_RANK];  /* for the current line */
    size_t outer_index[QRT_MAX_RANK];
    float *outer_weights[QRT_MAX_RANK];
} plan;

typedef struct segment {
    size_t position, positions, column, columns;
    size_t first_source,
        sources; /* the input's positions that it reads; `points` count from there */
} segment;

const char *claim_any_resize(const qrt_node *node)
{
    const qrt_operand *x = node->inputs[0], *scales = resize_scales(node);
    if (x->type != QRT_F32 || !x->rank || (scales && scales->type != QRT_F32))
        return "only FP32 tensors are resized";
    return read_resize_method(node, &(resize_method){0});
}

/* False if a scale is out of range. */
static bool make_plan(const resample_step *op, const worker *w, plan *p)
{
    const float *scales = w->addresses[op->scales];
    *p = (plan){&op->method, w->kernels, w->scratch, .x = w->addresses[op->input]};
    for (size_t axis = 0; axis < op->x->rank; axis++) {
        const resized_axis a = resized_axis_of(
            extent(w, op->x->dims[axis]), extent(w, op->y->dims[axis]), scales ? scales[axis] : 0);
        if (scales && !(a.scale <= GREATEST_SCALE && a.scale >= 1 / GREATEST_SCALE))
            return false;
        p->axes[axis] = a;
        p->last = a.scale != 1 || a.from != a.to ? axis : p->last;
    }
    p->inner = elements_in(w, op->x, p->last + 1, op->x->rank);
    p->columns = smaller(p->inner, SEGMENT);
    const size_t sources = most_sources(p->method, p->axes[p->last]);
    p->lines = elements_in(w, op->x, 0, p->last);
    p->group_lines = p->inner == 1 && p->lines >= GROUP_LINES / 4 ? GROUP_LINES : 1;
    p->positions = smaller(smaller(SEGMENT / (p->columns * p->group_lines), MOST_POINTS),
                           larger(LEAST_WEIGHTS / sources, 1));
    float *weights = p->space->weights + p->positions * sources;
    for (size_t axis = 0; axis < p->last; axis++) {
        p->outer_index[axis] = SIZE_MAX;
        p->outer_weights[axis] = weights;
        weights += most_sources(p->method, p->axes[axis]);
    }
    return true;
}

static segment begin_segment(const plan *p, size_t index)
{
    const resized_axis axis = p->axes[p->last];
    const size_t strips = divide_up(p->inner, p->columns);
    segment s = {.position = index / strips * p->positions, .column = index % strips * p->columns};
    s.positions = smaller(axis.to - s.position, p->positions);
    s.columns = smaller(p->inner - s.column, p->columns);
    float *weights = p->space->weights;
    for (size_t i = 0; i < s.positions; i++) {
        taps *t = &p->space->points[i];
        t->count = weigh_sources(p->method, axis, s.position + i, &t->first, weights);
        t->weights = weights;
        weights += t->count;
    }
    size_t end = 0;
    s.first_source = SIZE_MAX;
    for (size_t i = 0; i < s.positions; i++) {
        s.first_source = smaller(s.first_source, p->space->points[i].first);
        end = larger(end, p->space->points[i].first + p->space->points[i].count);
    }
    s.sources = end - s.first_source;
    for (size_t i = 0; i < s.positions; i++)
        p->space->points[i].first -= s.first_source;
    for (size_t i = 0; i < KEPT_GROUPS; i++) {
        p->space->sources[i] = SIZE_MAX;
        p->space->last_use[i] = p->space->clock = 0;
    }
    return s;
}

/* Resamples the segment of each line in a group, into consecutive rows of `y`. */
static void resample_group(const plan *p, const segment *s, size_t group, float *y)
{
    workspace *space = p->space;
    const size_t first = group * p->group_lines, lines = smaller(p->lines - first, p->group_lines);
    const size_t pitch = p->axes[p->last].from * p->inner;
    const float *x = p->x + first * pitch + s->first_source * p->inner + s->column;
    if (p->group_lines == 1) {
        p->kernels->tensors->interpolate(x, p->inner, s->columns, space->points, s->positions, y);
        return;
    }
    /* When shrinking, the sources of a whole segment may not fit the buffer. */
    if (s->sources * lines > sizeof space->turned_input / sizeof(float)) {
        for (size_t i = 0; i < lines; i++)
            p->kernels->tensors->interpolate(x + i * pitch, 1, 1, space->points, s->positions,
                                             y + i * s->positions);
        return;
    }
    p->kernels->transpose(x, pitch, lines, s->sources, space->turned_input, lines);
    p->kernels->tensors->interpolate(space->turned_input, lines, lines, space->points, s->positions,
                                     space->turned_output);
    p->kernels->transpose(space->turned_output, lines, s->positions, lines, y, s->positions);
}

/* Returns a resampled line. If its group is not kept, it replaces the least recently used one. */
static const float *kept_line(const plan *p, const segment *s, size_t line)
{
    workspace *space = p->space;
    const size_t group = p->group_lines == 1 ? line : line / GROUP_LINES;
    size_t at = 0, oldest = 0;
    for (; at < KEPT_GROUPS && space->sources[at] != group; at++)
        oldest = space->last_use[at] < space->last_use[oldest] ? at : oldest;
    if (at == KEPT_GROUPS) {
        at = oldest;
        space->sources[at] = group;
        resample_group(p, s, group, space->groups[at]);
    }
    space->last_use[at] = ++space->clock;
    return space->groups[at] + (line - group * p->group_lines) * s->positions;
}

/* Sets p->outer for a line of the result. Returns how many lines of the input it sums. */
static size_t weigh_outer_axes(plan *p, size_t line)
{
    size_t count = 1;
    for (size_t axis = p->last; axis--; line /= p->axes[axis].to) {
        taps *t = &p->outer[axis];
        if (p->outer_index[axis] != line % p->axes[axis].to) {
            p->outer_index[axis] = line % p->axes[axis].to;
            t->count = weigh_sources(p->method, p->axes[axis], p->outer_index[axis], &t->first,
                                     p->outer_weights[axis]);
        }
        count *= t->count;
    }
    return count;
}

/* The input's line for one term of that sum, and its weight. */
static size_t source_line(const plan *p, size_t term, float *weight)
{
    size_t line = 0;
    *weight = 1;
    for (size_t axis = p->last, stride = 1; axis--; stride *= p->axes[axis].from) {
        /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): each axis has at least one tap */
        const size_t count = p->outer[axis].count, tap = term < count ? term : term % count;
        term = term < count ? 0 : term / count;
        line += (p->outer[axis].first + tap) * stride;
        *weight *= p->outer_weights[axis][tap];
    }
    return line;
}

static void make_line(plan *p, const segment *s, size_t line, bool shares_lines, float *y)
{
    if (!shares_lines && p->group_lines == 1) {
        resample_group(p, s, line, y);
        return;
    }
    const size_t terms = weigh_outer_axes(p, line);
    for (size_t first = 0; first < terms; first += MOST_BLENDED) {
        const size_t count = smaller(terms - first, MOST_BLENDED);
        const float *lines[MOST_BLENDED];
        float weights[MOST_BLENDED];
        for (size_t i = 0; i < count; i++)
            lines[i] = kept_line(p, s, source_line(p, first + i, &weights[i]));
        p->kernels->tensors->blend(lines, weights, count, first > 0, s->positions * s->columns, y);
    }
}

/* Makes one of `parts` equal shares of the result. */
static void make_share(plan *p, size_t share, size_t parts, float *y)
{
    size_t lines = 1;
    bool shares_lines = false;
    for (size_t axis = 0; axis < p->last; axis++) {
        lines *= p->axes[axis].to;
        shares_lines |= p->axes[axis].scale != 1 || p->axes[axis].from != p->axes[axis].to;
    }
    const size_t length = p->axes[p->last].to;
    const size_t total = divide_up(length, p->positions) * divide_up(p->inner, p->columns) * lines;
    for (size_t at = part_start(total, parts, share), end = part_start(total, parts, share + 1);
         at < end;) {
        const segment s = begin_segment(p, at / lines);
        for (size_t line = at % lines; line < lines && at < end; line++, at++)
            make_line(p, &s, line, shares_lines,
                      y + (line * length + s.position) * p->inner + s.column);
    }
}

static void run_resample(const step *s, worker *w)
{
    const resample_step *op = s->data;
    const size_t count = extent(w, op->y->count), read = extent(w, op->x->count);
    if (count && !read)
        w->problem = "cannot enlarge an empty tensor";
    if (!count || !read)
        return;
    /* The scales may be read only within an item, so the items are just shares of the work. */
    const size_t parts = smaller(divide_up(larger(count, read), SEGMENT), 2 * w->threads);
    for (size_t share; take_item(w, parts, &share);) {
        plan p;
        if (make_plan(op, w, &p))
            make_share(&p, share, parts, w->addresses[op->output]);
        else
            w->problem = "a scale is out of range";
    }
}

static size_t workspace_bytes(const step *s, const kernel_set *kernels, const int64_t *capacity)
{
    (void)kernels;
    const resample_step *op = s->data;
    size_t weights = LEAST_WEIGHTS + op->x->rank;
    for (size_t axis = 0; op->method.mode != NEAREST && axis < op->x->rank; axis++)
        weights += op->method.antialias ? smaller((size_t)capacity[op->x->dims[axis]],
                                                  (size_t)capacity[op->x->count])
                                        : most_sources(&op->method, (resized_axis){SIZE_MAX, 1, 1});
    return sizeof(workspace) + weights * sizeof(float);
}

bool lower_any_resize(lowering *l, const qrt_node *node)
{
    resample_step *op = lower_alloc(l, sizeof *op);
    if (!op)
        return false;
    *op = (resample_step){node->inputs[0], node->outputs[0],
                          .input = lower_values(l, node->inputs[0]),
                          .scales = lower_values(l, resize_scales(node)),
                          .output = lower_values(l, node->outputs[0])};
    read_resize_method(node, &op->method);
    lower_sized_step(l,
                     (step){.run = run_resample,
                            .scratch_bytes = workspace_bytes,
                            .data = op,
                            .kernel = "resample"},
                     op->y);
    return true;
}
