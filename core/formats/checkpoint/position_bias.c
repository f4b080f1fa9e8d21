/* The relative position bias of T5 and MPNet. Each head learns one bias on the attention score for
 * each bucket of distances between a query and a key. */
#include "core/formats/checkpoint/loader.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

/* Half of the buckets hold one distance each, and the rest widen up to `max_distance`. The
 * arithmetic is in FP32, as PyTorch's is: some distances lie exactly on a bucket's edge. */
static int64_t bucket_of(int64_t distance, int64_t buckets, int64_t max_distance)
{
    const int64_t exact = buckets / 2;
    if (distance < exact)
        return distance;
    const float share =
        logf((float)distance / (float)exact) / (float)log((double)max_distance / (double)exact);
    const int64_t bucket = exact + (int64_t)(share * (float)(buckets - exact));
    return bucket < buckets ? bucket : buckets - 1;
}

/* The bias of a key `offset` positions after its query. A causal bias masks the later keys. */
static float bias_at(const bias_buckets *t, const value *learned, int64_t head, int64_t offset)
{
    if (t->causal && offset > 0)
        return -FLT_MAX;
    const int64_t side = t->causal ? t->count : t->count / 2;
    const int64_t bucket =
        (offset > 0 ? side : 0) + bucket_of(imaxabs(offset), side, t->max_distance);
    return (float)element_real(constant_elements(learned), QRT_F32, bucket * t->heads + head);
}

/* [heads, 2 max_distance + 1], for the offsets from -max_distance on. NULL after a failure. */
static value *load_bias_by_offset(loader *l, const char *module, const bias_buckets *t)
{
    const value *learned = load_table(l, module, t->count, t->heads);
    if (!learned)
        return NULL;
    graph *g = l->builder.graph;
    const int64_t count = 2 * t->max_distance + 1;
    float *table = ARENA_NEW(g->arena, float, t->heads *count);
    for (int64_t head = 0; head < t->heads; head++)
        for (int64_t i = 0; i < count; i++)
            table[head * count + i] = bias_at(t, learned, head, i - t->max_distance);
    return graph_constant(g, learned->name, &(tensor){QRT_F32, 2, {t->heads, count}, table});
}

value *add_position_bias(loader *l, const char *module, const bias_buckets *t, const dim *length)
{
    builder *b = &l->builder;
    graph *g = b->graph;
    value *table = load_bias_by_offset(l, module, t);
    b->name = module;
    const dim *one = dim_constant(g->dims, 1);
    value *zero = graph_scalar(g, QRT_I64, 0);
    value *keys =
        BUILD(b, OP_RANGE, zero, build_dim(b, length, QRT_I64), graph_scalar(g, QRT_I64, 1));
    value *queries = build_reshape(b, keys, (const dim *[]){length, one}, 2);
    value *shifted = BUILD(b, OP_ADD, keys, graph_scalar(g, QRT_I64, (double)t->max_distance));
    value *index = BUILD(b, OP_CLIP, BUILD(b, OP_SUB, shifted, queries), zero,
                         graph_scalar(g, QRT_I64, (double)(2 * t->max_distance)));
    value *bias = BUILD_WITH(b, OP_GATHER, ATTRS(ATTR_INT("axis", 1)), table, index);
    return build_reshape(b, bias,
                         (const dim *[]){one, dim_constant(g->dims, t->heads), length, length}, 4);
}
