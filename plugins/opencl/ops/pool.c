/* MaxPool and AveragePool. `op.code` is the slide_kind. */
#include "ops/product.h"
#include "ops/window.h"

static const char *claim(const qrt_node *node)
{
    if (!all_inputs_float(node))
        return "a pool must be float32";
    if (node->output_count > 1 && node->outputs[1])
        return "no kernel for MaxPool's Indices output";
    return window_claim(node);
}

static qrt_status prepare(preparation *p, step *s)
{
    s->kernel = "pool";
    return require_kernel(p, KERNEL_SLIDE);
}

static qrt_status enqueue(dispatch *d, const step *s)
{
    const bool padded = qrt_node_int(s->node, "count_include_pad", 0) != 0;
    const slide_arguments a = {.result = epilogue_of(d, s->node),
                               .kind = padded ? SLIDE_PADDED_MEAN : s->op->code};
    return slide_enqueue(d, s, a, (location){0}, (location){0});
}

const op pool_ops[] = {
    {"AveragePool", claim, prepare, enqueue, .code = SLIDE_MEAN, .annotated = true},
    {"MaxPool", claim, prepare, enqueue, .code = SLIDE_GREATEST, .annotated = true},
    {0},
};
