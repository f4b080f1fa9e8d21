/* TopK. Each candidate becomes one 64-bit key, which is greater for a better value and, among equal
 * values, for a lower index. The keys that beat the k-th best so far collect in a buffer, which is
 * cut back to the best k whenever it fills. NaN counts as the greatest number. */
#include "steps/axis/lines.h"
#include "steps/steps.h"

enum { SPARE_KEYS = 256, FEW_KEYS = 12 };

typedef struct top_k {
    const qrt_operand *x, *y;
    size_t axis;
    slot_id input, values, indices;
    bool largest;
} top_k;

const char *claim_top_k(const qrt_node *node)
{
    const qrt_type type = node->inputs[0]->type;
    if (node->output_count != 2 || !node->outputs[1])
        return "both outputs must be present";
    return type == QRT_F32 || type == QRT_I32 ? NULL : "the input must be FP32 or int32";
}

static size_t buffer_keys(size_t k)
{
    return 2 * k + SPARE_KEYS;
}

/* Maps an element's bits to an unsigned number with the same order. */
static uint32_t ordered_bits(const char *element, bool is_float)
{
    const uint32_t sign = UINT32_C(1) << 31, infinity = 0x7F800000;
    uint32_t bits;
    memcpy(&bits, element, sizeof bits);
    if (!is_float)
        return bits ^ sign;
    const uint32_t size = bits & ~sign, negative = -(bits >> 31);
    return size > infinity ? UINT32_MAX : sign + ((size ^ negative) - negative);
}

/* Moves the keys that exceed a pivot to the front, and returns the pivot's place after them. The
 * pivot is the median of three keys that `seed` scatters, so no order of the input is slow. */
static size_t partition(uint64_t *keys, size_t count, uint64_t *seed)
{
    size_t tried[3];
    for (size_t i = 0; i < 3; i++) {
        *seed = *seed * UINT64_C(6364136223846793005) + 1;
        tried[i] = (size_t)((*seed >> 32) * count >> 32);
    }
    const uint64_t a = keys[tried[0]], b = keys[tried[1]], c = keys[tried[2]];
    const size_t middle = tried[(a < b) == (b < c) ? 1 : (a < b) == (a < c) ? 2 : 0];
    const uint64_t pivot = keys[middle];
    keys[middle] = keys[count - 1];
    size_t front = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        const uint64_t key = keys[i];
        keys[i] = keys[front];
        keys[front] = key;
        front += key > pivot;
    }
    keys[count - 1] = keys[front];
    keys[front] = pivot;
    return front;
}

/* Puts the keys that rank from `first` up to `end` in their places, the greatest first. */
static void sort_ranks(uint64_t *keys, size_t count, size_t first, size_t end, uint64_t *seed)
{
    while (count > FEW_KEYS) {
        const size_t at = partition(keys, count, seed);
        if (end <= at + 1) {
            count = at;
            continue;
        }
        if (first < at)
            sort_ranks(keys, at, first, at, seed);
        keys += at + 1;
        count -= at + 1;
        first = first > at ? first - at - 1 : 0;
        end -= at + 1;
    }
    for (size_t i = 1; i < count; i++) {
        const uint64_t key = keys[i];
        size_t at = i;
        for (; at && keys[at - 1] < key; at--)
            keys[at] = keys[at - 1];
        keys[at] = key;
    }
}

static void rank_line(const top_k *op, const char *x, lines all, size_t k, uint64_t *keys)
{
    const bool is_float = op->x->type == QRT_F32;
    const uint32_t flip = op->largest ? 0 : UINT32_MAX;
    uint64_t threshold = 0, seed = 1;
    size_t count = 0;
    for (size_t i = 0; i < all.length; i++, x += all.inner * sizeof(float)) {
        const uint64_t key = (uint64_t)(ordered_bits(x, is_float) ^ flip) << 32 | ~(uint32_t)i;
        if (key <= threshold)
            continue;
        keys[count++] = key;
        if (count == buffer_keys(k)) {
            sort_ranks(keys, count, k - 1, k, &seed);
            count = k;
            threshold = keys[k - 1];
        }
    }
    sort_ranks(keys, count, 0, k, &seed);
}

static void run_top_k(const step *s, worker *w)
{
    const top_k *op = s->data;
    if (!extent(w, op->y->count))
        return;
    const lines all = lines_along(w, op->x, op->axis);
    const size_t k = extent(w, op->y->dims[op->axis]), bytes = sizeof(float);
    if (k > all.length || all.length > INT32_MAX) {
        w->problem = "k exceeds the length of the axis, or the axis is too long";
        return;
    }
    uint64_t *keys = w->scratch;
    for (size_t line, end; take_span(w, all.outer * all.inner, all.length * bytes, &line, &end);) {
        for (; line < end; line++) {
            const size_t first = line / all.inner * all.inner, column = line - first;
            const char *x =
                (const char *)w->addresses[op->input] + (first * all.length + column) * bytes;
            rank_line(op, x, all, k, keys);
            for (size_t i = 0, at = first * k + column; i < k; i++, at += all.inner) {
                const size_t index = ~(uint32_t)keys[i];
                memcpy((char *)w->addresses[op->values] + at * bytes, x + index * all.inner * bytes,
                       bytes);
                ((int64_t *)w->addresses[op->indices])[at] = (int64_t)index;
            }
        }
    }
}

static size_t key_bytes(const step *s, const kernel_set *kernels, const int64_t *capacity)
{
    (void)kernels;
    const top_k *op = s->data;
    const size_t k =
        smaller((size_t)capacity[op->y->dims[op->axis]], (size_t)capacity[op->y->count]);
    return buffer_keys(k) * sizeof(uint64_t);
}

bool lower_top_k(lowering *l, const qrt_node *node)
{
    top_k *op = lower_alloc(l, sizeof *op);
    if (!op)
        return false;
    const qrt_operand *x = node->inputs[0];
    *op = (top_k){x,
                  node->outputs[0],
                  axis_of(x, qrt_node_int(node, "axis", -1)),
                  lower_values(l, x),
                  lower_values(l, node->outputs[0]),
                  lower_values(l, node->outputs[1]),
                  qrt_node_int(node, "largest", 1)};
    lower_sized_step(
        l, (step){.run = run_top_k, .scratch_bytes = key_bytes, .data = op, .kernel = "top_k"}, x);
    return true;
}
