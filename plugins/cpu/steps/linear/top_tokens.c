/* TopTokens. Each strip of a row of logits first gets its softmax statistics: from the Linear that
 * produces it, if any, while the strip is in the L1 cache. Only the few strips whose maximum can
 * reach the top k are then read again. */
#include "steps/linear/gemm.h"
#include "steps/steps.h"

#include <math.h>

enum input { LOGITS, BANNED };
enum output { SCORES, IDS };

typedef struct top_tokens {
    const qrt_node *node;
    slot_id logits, banned, stats, scores, ids;
    size_t width, strips;
} top_tokens;

/* The `count` greatest scores so far, the greatest first. */
typedef struct ranking {
    size_t count;
    float *scores;
    int32_t *ids;
} ranking;

typedef struct id_list {
    size_t count;
    const int32_t *ids;
} id_list;

const char *claim_top_tokens(const qrt_node *node)
{
    if (!node->outputs[IDS])
        return "the ids output must be present";
    return fixed_width(node->inputs[LOGITS]) ? NULL : "the vocabulary size must be fixed";
}

static void clear(const ranking *r)
{
    for (size_t i = 0; i < r->count; i++) {
        r->scores[i] = -INFINITY;
        r->ids[i] = -1;
    }
}

static bool would_place(const ranking *r, float score)
{
    return score > r->scores[r->count - 1];
}

static void place(const ranking *r, float score, size_t id)
{
    size_t at = r->count - 1;
    for (; at > 0 && score > r->scores[at - 1]; at--) {
        r->scores[at] = r->scores[at - 1];
        r->ids[at] = r->ids[at - 1];
    }
    r->scores[at] = score;
    r->ids[at] = (int32_t)id;
}

static bool is_listed(id_list list, size_t id)
{
    for (size_t i = 0; i < list.count; i++)
        if ((size_t)list.ids[i] == id)
            return true;
    return false;
}

/* Returns a threshold that at least `count` logits reach, or minus infinity if none is known. */
static float find_floor(const top_tokens *t, const softmax_stats *stats, size_t count,
                        void *scratch)
{
    if (count > t->strips)
        return -INFINITY;
    const ranking strips = {count, scratch, (int32_t *)scratch + count};
    clear(&strips);
    for (size_t i = 0; i < t->strips; i++)
        if (would_place(&strips, stats[i].max))
            place(&strips, stats[i].max, i);
    return strips.scores[count - 1];
}

static void choose(const top_tokens *t, const float *logits, const softmax_stats *stats,
                   id_list banned, const ranking *best, void *scratch)
{
    size_t needed = best->count;
    for (size_t i = 0; i < banned.count; i++)
        needed += banned.ids[i] >= 0;
    const float least = find_floor(t, stats, needed, scratch);
    clear(best);
    for (size_t strip = 0; strip < t->strips; strip++) {
        if (stats[strip].max < least)
            continue;
        const size_t first = strip * STRIP_COLUMNS, end = smaller(first + STRIP_COLUMNS, t->width);
        for (size_t id = first; id < end; id++)
            if (logits[id] >= least && would_place(best, logits[id]) && !is_listed(banned, id))
                place(best, logits[id], id);
    }
}

/* Scratch holds the ranking of the strips, and then their statistics. */
static const softmax_stats *find_stats(const top_tokens *t, const worker *w, size_t row,
                                       const float *logits)
{
    if (t->stats)
        return (const softmax_stats *)w->addresses[t->stats] + row * t->strips;
    softmax_stats *own = (softmax_stats *)w->scratch + t->strips;
    for (size_t i = 0; i < t->strips; i++)
        w->kernels->compute_stats(logits + i * STRIP_COLUMNS, 0, 1,
                                  smaller(t->width - i * STRIP_COLUMNS, STRIP_COLUMNS), own + i, 0);
    return own;
}

static void run_top_tokens(const step *s, worker *w)
{
    const top_tokens *t = s->data;
    const qrt_dim *dims = t->node->outputs[SCORES]->dims;
    const size_t k = extent(w, dims[1]), rows = k ? extent(w, dims[0]) : 0;
    const size_t bans = t->banned ? extent(w, t->node->inputs[BANNED]->dims[1]) : 0;
    for (size_t row; take_item(w, rows, &row);) {
        const float *logits = (const float *)w->addresses[t->logits] + row * t->width;
        const softmax_stats *stats = find_stats(t, w, row, logits);
        const id_list banned = {bans, bans ? (const int32_t *)w->addresses[t->banned] + row * bans
                                           : NULL};
        const ranking best = {k, (float *)w->addresses[t->scores] + row * k,
                              (int32_t *)w->addresses[t->ids] + row * k};
        choose(t, logits, stats, banned, &best, w->scratch);
        const softmax_stats whole = w->kernels->merge_stats(stats, t->strips);
        const float log_sum = logf(whole.exp_sum);
        for (size_t i = 0; i < k && best.ids[i] >= 0; i++)
            best.scores[i] = (best.scores[i] - whole.max) - log_sum;
    }
}

static size_t top_tokens_scratch(const step *s, const kernel_set *kernels, const int64_t *capacity)
{
    (void)kernels;
    (void)capacity;
    return 2 * ((const top_tokens *)s->data)->strips * sizeof(softmax_stats);
}

/* Returns the layer that produces the logits if it is in the latest step, or else NULL. */
static layer *find_head(const lowering *l, const top_tokens *t)
{
    const program *p = l->program;
    if (!l->last_gemm || p->steps[p->step_count - 1].data != l->last_gemm)
        return NULL;
    layer *y = &l->last_gemm->layers[l->last_gemm->layer_count - 1];
    return y->output.values == t->logits && y->output.width == t->width ? y : NULL;
}

bool lower_top_tokens(lowering *l, const qrt_node *node)
{
    top_tokens *t = lower_alloc(l, sizeof *t);
    if (!t)
        return false;
    const qrt_operand *logits = node->inputs[LOGITS];
    *t = (top_tokens){.node = node,
                      .logits = lower_values(l, logits),
                      .banned = lower_values(l, qrt_node_input(node, BANNED)),
                      .scores = lower_values(l, node->outputs[SCORES]),
                      .ids = lower_values(l, node->outputs[IDS]),
                      .width = fixed_width(logits),
                      .strips = divide_up(fixed_width(logits), STRIP_COLUMNS)};
    layer *head = find_head(l, t);
    if (head)
        head->stats = t->stats =
            lower_temporary(l, (slot){.count = logits->count,
                                      .unit = t->width,
                                      .unit_bytes = t->strips * sizeof(softmax_stats)});
    lower_step(l, (step){.run = run_top_tokens,
                         .scratch_bytes = top_tokens_scratch,
                         .data = t,
                         .node_count = 1,
                         .kernel = "top_tokens",
                         .precision = "fp32"});
    return true;
}
