#include "jobs/measure/ranks.h"

#include "core/base/order.h"
#include "tasks/metrics/probabilities.h"

#include <math.h>

enum { MOST_SAMPLES = 1024, NEIGHBOURS = 10, SAMPLES_PER_NEIGHBOUR = 4 };

void ranks_add(arena *a, rank_meter *m, const sample_output *original, const sample_output *changed)
{
    if (m->count == 0)
        m->width = original->count;
    if (m->count == MOST_SAMPLES || m->width == 0 || original->count != m->width ||
        changed->count != m->width)
        return;
    for (size_t side = 0; side < 2; side++) {
        float *all = LIST_RESERVE(a, m->vectors[side], (m->count + 1) * m->width);
        memcpy(all + m->count * m->width, (side ? changed : original)->numbers,
               m->width * sizeof *all);
    }
    m->count++;
}

static float dot(const float *left, const float *right, size_t width)
{
    float sum = 0;
    for (size_t i = 0; i < width; i++)
        sum += left[i] * right[i];
    return sum;
}

/* [count, count], with -infinity between a sample and itself. */
static float *cosines(arena *a, const float *vectors, size_t count, size_t width)
{
    float *result = ARENA_NEW(a, float, count *count), *lengths = ARENA_NEW(a, float, count);
    for (size_t i = 0; i < count; i++) {
        const float *own = vectors + i * width;
        lengths[i] = sqrtf(dot(own, own, width));
        result[i * count + i] = -INFINITY;
        for (size_t j = 0; j < i; j++) {
            const float both = lengths[i] * lengths[j];
            result[i * count + j] = result[j * count + i] =
                both > 0 ? dot(own, vectors + j * width, width) / both : 0;
        }
    }
    return result;
}

/* Sets the `wanted` greatest of a row to -infinity. */
static void mark_nearest(float *row, size_t count, size_t wanted)
{
    for (size_t i = 0; i < wanted; i++)
        row[index_of_greatest(row, count)] = -INFINITY;
}

double ranks_neighbours_kept(arena *scratch, const rank_meter *m)
{
    const size_t count = m->count;
    const size_t wanted = count ? least_size(NEIGHBOURS, (count - 1) / SAMPLES_PER_NEIGHBOUR) : 0;
    if (wanted == 0)
        return NAN;
    float *before = cosines(scratch, m->vectors[0].items, count, m->width);
    float *after = cosines(scratch, m->vectors[1].items, count, m->width);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++, before += count, after += count) {
        mark_nearest(before, count, wanted);
        mark_nearest(after, count, wanted);
        for (size_t j = 0; j < count; j++)
            kept += j != i && isinf(before[j]) && isinf(after[j]);
    }
    return (double)kept / (double)(count * wanted);
}

double ranks_order_kept(const rank_meter *m)
{
    const float *before = m->vectors[0].items, *after = m->vectors[1].items;
    size_t pairs = 0, kept = 0;
    for (size_t i = 0; i < m->count * m->width; i++)
        for (size_t j = i % m->width; j < i; j += m->width) {
            pairs += before[i] != before[j];
            kept += (before[i] < before[j] && after[i] < after[j]) ||
                    (before[i] > before[j] && after[i] > after[j]);
        }
    return pairs ? (double)kept / (double)pairs : NAN;
}
