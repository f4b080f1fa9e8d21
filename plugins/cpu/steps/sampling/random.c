/* Random. A number depends only on the key and its position, so any thread can draw any span. */
#include "kernels/sampling.h"
#include "steps/steps.h"

typedef struct random_step {
    slot_id key, output;
    qrt_dim count;
    bool normal;
} random_step;

const char *claim_random(const qrt_node *node)
{
    (void)node;
    return NULL;
}

static void run_random(const step *s, worker *w)
{
    const random_step *op = s->data;
    const size_t count = extent(w, op->count), block_bytes = 4 * RANDOM_BLOCK * sizeof(float);
    for (size_t block, end;
         take_span(w, divide_up(count, RANDOM_BLOCK), block_bytes, &block, &end);) {
        const size_t first = block * RANDOM_BLOCK;
        w->kernels->sampling->draw(*(const uint64_t *)w->addresses[op->key], op->normal, block,
                                   smaller(end * RANDOM_BLOCK, count) - first,
                                   (float *)w->addresses[op->output] + first);
    }
}

bool lower_random(lowering *l, const qrt_node *node)
{
    random_step *op = lower_alloc(l, sizeof *op);
    if (!op)
        return false;
    op->count = node->outputs[0]->count;
    op->normal = qrt_node_int(node, "normal", 0) != 0;
    op->key = lower_values(l, node->inputs[0]);
    op->output = lower_values(l, node->outputs[0]);
    lower_sized_step(l, (step){.run = run_random, .data = op, .kernel = "threefry"},
                     node->outputs[0]);
    return true;
}
