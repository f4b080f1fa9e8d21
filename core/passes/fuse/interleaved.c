/* ConvTranspose and DepthToSpace are read as a Conv whose channels are then interleaved among its
 * pixels, and perhaps cropped. What is applied to each element of that image can be applied by the
 * Conv instead. */
#include "core/passes/fuse/interleaved.h"

#include "core/ops/kernel.h"
#include "core/ops/nn/window.h"

static bool keeps_channels(const graph *g, const node *slice)
{
    const value *x = slice->inputs[0];
    const int last = x->rank - 1;
    return x->shape[last] == slice->outputs[0]->shape[last] &&
           axis_through(g, slice, 0, last) == last;
}

/* The first input of the producer of `v`, if that is an `op` and nothing else reads the input. */
static value *unshared_input(const value *v, op_id op)
{
    const node *n = producer_of(v, op);
    value *x = n ? n->inputs[0] : NULL;
    return x && x->use_count == 1 && !x->output_count ? x : NULL;
}

/* Channel c of the Conv's output `sums` becomes channel c / run % channels of the image. */
typedef struct interleaved {
    const value *sums;
    int64_t channels, run;
} interleaved;

static bool match_interleaved(const graph *g, const value *image, interleaved *found)
{
    if (!image || image->rank < 3)
        return false;
    const value *v = image;
    while (unshared_input(v, OP_SLICE) && keeps_channels(g, v->producer))
        v = v->producer->inputs[0];
    const value *moved = unshared_input(v, OP_RESHAPE),
                *split = unshared_input(moved, OP_TRANSPOSE);
    const value *y = unshared_input(split, OP_RESHAPE);
    if (!producer_of(y, OP_CONV) || y->rank != image->rank ||
        moved->shape[moved->rank - 1] != image->shape[image->rank - 1])
        return false;
    const int axis = transpose_source(moved->producer, moved->rank - 1);
    *found = (interleaved){
        .sums = y,
        .channels = dim_fixed(split->shape[axis]),
        .run = dim_fixed(dim_product(g->dims, split->shape + axis + 1, split->rank - axis - 1))};
    return found->channels > 0 && found->run > 0 &&
           dim_fixed(y->shape[y->rank - 1]) % (found->channels * found->run) == 0;
}

node *conv_behind(const graph *g, const value *v, int readers, conv_stage stage)
{
    interleaved found;
    if (!match_interleaved(g, v, &found))
        return conv_before(v, readers, stage);
    return v->use_count == readers && !v->output_count ? conv_before(found.sums, 1, stage) : NULL;
}

const value *for_conv_channels(graph *g, const value *v, const value *constant)
{
    interleaved found;
    if (value_fixed_count(constant) == 1 || !match_interleaved(g, v, &found))
        return constant;
    const int64_t count = dim_fixed(found.sums->shape[found.sums->rank - 1]);
    float *numbers = ARENA_NEW(g->arena, float, count);
    for (int64_t i = 0; i < count; i++)
        numbers[i] = (float)element_real(constant->data, QRT_F32, i / found.run % found.channels);
    return graph_constant(g, constant->name, &(tensor){QRT_F32, 1, {count}, numbers});
}
