/* Gathers and scatters. Each moves slices between "places" in the data, which the indices name, and
 * a dense tensor: the result of a gather, or the updates of a scatter. */
#include "steps/steps.h"
#include "steps/tensor/elements.h"
#include "steps/tensor/range_step.h"
#include "steps/tensor/walk.h"

enum input { DATA, INDICES, UPDATES };
enum { BATCH = 256 }; /* places that are found at a time */

#define OUT_OF_RANGE "an index is out of range"

/* ---- Finding places ---- */

typedef struct indexing indexing;
struct indexing {
    /* Finds the offsets of `count` slices from `first` on. False if an index is out of range. */
    bool (*find)(const indexing *g, size_t first, size_t count, size_t *places);
    const worker *worker;
    const qrt_operand *data, *indices;
    const void *index_data;
    size_t axis;  /* the first that the indices address */
    size_t width; /* the elements in a slice */
};

/* A negative index counts from the end. The result is at least `bound` if it is out of range. */
static size_t read_index(const indexing *g, size_t i, size_t bound)
{
    const int64_t given = index_at(g->index_data, g->indices->type, i);
    return (size_t)given + (given < 0 ? bound : 0);
}

static bool find_along_axis(const indexing *shared, size_t first, size_t count, size_t *places)
{
    const indexing g = *shared; /* a copy, which the stores cannot alias */
    const size_t bound = extent(g.worker, g.data->dims[g.axis]);
    const size_t listed = extent(g.worker, g.indices->count);
    size_t group = first / listed * bound, at = first % listed;
    for (size_t i = 0; i < count; i++) {
        const size_t index = read_index(&g, at, bound);
        if (index >= bound)
            return false;
        places[i] = (group + index) * g.width;
        if (++at == listed) {
            at = 0;
            group += bound;
        }
    }
    return true;
}

static bool find_by_element(const indexing *shared, size_t first, size_t count, size_t *places)
{
    const indexing g = *shared;
    const worker *w = g.worker;
    const size_t bound = extent(w, g.data->dims[g.axis]);
    const size_t stride = elements_in(w, g.data, g.axis + 1, g.data->rank);
    walk k;
    start_walk(&k);
    for (size_t axis = g.data->rank, inner = 1; axis--; inner *= extent(w, g.data->dims[axis]))
        add_axis(&k, extent(w, g.indices->dims[axis]), axis == g.axis ? 0 : inner);
    for (size_t i = 0; i < count;) {
        /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): there are indices, so no axis is empty */
        const size_t end = smaller(i + k.lengths[0] - (first + i) % k.lengths[0], count);
        for (size_t at = locate(&k, first + i); i < end; i++, at += k.strides[0]) {
            const size_t index = read_index(&g, first + i, bound);
            if (index >= bound)
                return false;
            places[i] = at + index * stride;
        }
    }
    return true;
}

static bool find_by_coordinates(const indexing *g, size_t first, size_t count, size_t *places)
{
    const size_t depth = fixed_width(g->indices);
    const size_t per_batch = elements_in(g->worker, g->indices, g->axis, g->indices->rank - 1);
    for (size_t i = 0; i < count; i++) {
        size_t slice = g->axis ? (first + i) / per_batch : 0;
        for (size_t d = 0; d < depth; d++) {
            const size_t bound = extent(g->worker, g->data->dims[g->axis + d]);
            const size_t index = read_index(g, (first + i) * depth + d, bound);
            if (index >= bound)
                return false;
            slice = slice * bound + index;
        }
        places[i] = slice * g->width;
    }
    return true;
}

static indexing indexing_of(const qrt_node *node, const worker *w, const void *index_data)
{
    const qrt_operand *x = node->inputs[DATA];
    indexing g = {find_by_element,
                  w,
                  x,
                  node->inputs[INDICES],
                  index_data,
                  axis_of(x, qrt_node_int(node, "axis", 0)),
                  1};
    if (is_op(node, "Gather")) {
        g.find = find_along_axis;
        g.width = elements_in(w, x, g.axis + 1, x->rank);
    } else if (strstr(node->op, "ND")) {
        g.find = find_by_coordinates;
        g.axis = (size_t)qrt_node_int(node, "batch_dims", 0);
        g.width = elements_in(w, x, g.axis + fixed_width(g.indices), x->rank);
    }
    return g;
}

/* ---- Gathers ---- */

static inline __attribute__((always_inline)) void copy_slices(size_t bytes, size_t slice_bytes,
                                                              const char *x, const size_t *places,
                                                              size_t count, char *y)
{
    for (size_t i = 0; i < count; i++)
        memcpy(y + i * slice_bytes, x + places[i] * bytes, slice_bytes);
}

static void make_gathered(const range_step *s, worker *w, size_t first, size_t end, char *y)
{
    const indexing g = indexing_of(s->node, w, input_data(s, w, INDICES));
    size_t places[BATCH];
    if (g.find == find_along_axis && extent(w, g.indices->count) == 1 && g.find(&g, 0, 1, places)) {
        /* One index makes a strided slice. */
        walk k;
        start_walk(&k);
        add_axis(&k, g.width, 1);
        add_axis(&k, extent(w, s->y->count) / g.width, extent(w, g.data->dims[g.axis]) * g.width);
        gather_walk(&k, s->bytes, (const char *)input_data(s, w, DATA) + places[0] * s->bytes,
                    first, end - first, y);
        return;
    }
    while (first < end) {
        /* A slice that the range cuts is copied alone. */
        const size_t skipped = first % g.width, length = smaller(g.width - skipped, end - first);
        const size_t count = length < g.width ? 1 : smaller((end - first) / g.width, BATCH);
        if (!g.find(&g, first / g.width, count, places)) {
            w->problem = OUT_OF_RANGE;
            return;
        }
        const char *x = (const char *)input_data(s, w, DATA) + skipped * s->bytes;
        const size_t slice_bytes = length * s->bytes;
        if (slice_bytes == sizeof(uint32_t))
            copy_slices(s->bytes, sizeof(uint32_t), x, places, count, y);
        else if (slice_bytes == sizeof(uint64_t))
            copy_slices(s->bytes, sizeof(uint64_t), x, places, count, y);
        else if (slice_bytes == 4 * sizeof(float)) /* a box */
            copy_slices(s->bytes, 4 * sizeof(float), x, places, count, y);
        else
            copy_slices(s->bytes, slice_bytes, x, places, count, y);
        first += count * length;
        y += count * slice_bytes;
    }
}

bool lower_gather(lowering *l, const qrt_node *node)
{
    return lower_range_step(l, node, 0, make_gathered, "gather");
}

/* ---- Scatters ---- */

typedef enum reduction { REPLACE, ADD, MULTIPLY, KEEP_MAX, KEEP_MIN, REDUCTIONS } reduction;

typedef struct scatter {
    const qrt_node *node;
    slot_id inputs[UPDATES + 1], result;
    reduction reduction;
} scatter;

static reduction reduction_of(const qrt_node *node)
{
    static const char *const names[] = {"none", "add", "mul", "max", "min"};
    return (reduction)text_choice(node, "reduction", names, REDUCTIONS);
}

const char *claim_scatter(const qrt_node *node)
{
    const qrt_type type = node->outputs[0]->type;
    const reduction r = reduction_of(node);
    return r == REPLACE || (r != REDUCTIONS && (type == QRT_F32 || type == QRT_I64))
               ? NULL
               : "no kernel for this reduction of this type";
}

static void run_copy(const step *s, worker *w)
{
    const scatter *op = s->data;
    const size_t bytes = element_bytes(s->sized_by);
    const char *x = w->addresses[op->inputs[DATA]];
    char *y = w->addresses[op->result];
    for (size_t first, end; take_span(w, extent(w, s->sized_by->count), bytes, &first, &end);)
        memcpy(y + first * bytes, x + first * bytes, (end - first) * bytes);
}

static void update_slices(const scatter *op, const worker *w, size_t width, const size_t *places,
                          size_t count, const char *updates)
{
    static const binary_op ops[] = {[ADD] = BINARY_ADD,
                                    [MULTIPLY] = BINARY_MUL,
                                    [KEEP_MAX] = BINARY_MAX,
                                    [KEEP_MIN] = BINARY_MIN};
    const size_t bytes = element_bytes(op->node->outputs[0]);
    char *y = w->addresses[op->result];
    for (size_t i = 0; i < count; i++, updates += width * bytes) {
        void *to = y + places[i] * bytes;
        const void *from = updates;
        if (op->reduction == REPLACE)
            memcpy(to, from, width * bytes);
        else if (bytes == sizeof(int64_t))
            integer_binary(ops[op->reduction], to, 1, from, 1, width, to);
        else if (op->reduction == ADD && width == 1)
            *(float *)to += *(const float *)from;
        else
            w->kernels->binary(ops[op->reduction], to, 1, from, 1, width, to);
    }
}

/* One thread applies the updates in order, since several may name one place. */
static void run_updates(const step *s, worker *w)
{
    const scatter *op = s->data;
    const size_t total = extent(w, s->sized_by->count), bytes = element_bytes(s->sized_by);
    for (size_t item; take_item(w, total != 0, &item);) {
        const indexing g = indexing_of(op->node, w, w->addresses[op->inputs[INDICES]]);
        const char *updates = w->addresses[op->inputs[UPDATES]];
        size_t places[BATCH];
        for (size_t first = 0; first < total / g.width && !w->problem; first += BATCH) {
            const size_t count = smaller(total / g.width - first, BATCH);
            if (g.find(&g, first, count, places))
                update_slices(op, w, g.width, places, count, updates + first * g.width * bytes);
            else
                w->problem = OUT_OF_RANGE;
        }
    }
}

bool lower_scatter(lowering *l, const qrt_node *node)
{
    scatter *op = lower_alloc(l, sizeof *op);
    if (!op)
        return false;
    const qrt_operand *x = node->inputs[DATA], *y = node->outputs[0];
    if (x->buffer != node->inputs[INDICES]->buffer && x->buffer != node->inputs[UPDATES]->buffer)
        lower_in_place(l, x, y);
    *op = (scatter){node, {lower_values(l, x)}, lower_values(l, y), reduction_of(node)};
    if (op->inputs[DATA] != op->result)
        lower_step(l, (step){.run = run_copy, .data = op, .sized_by = y});
    for (size_t i = INDICES; i <= UPDATES; i++)
        op->inputs[i] = lower_values(l, node->inputs[i]);
    lower_keep_alive(l, op->result);
    lower_step(l, (step){.run = run_updates,
                         .data = op,
                         .sized_by = node->inputs[UPDATES],
                         .node_count = 1,
                         .kernel = "scatter",
                         .precision = precision_of(y)});
    return true;
}
