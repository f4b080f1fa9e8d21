/* TopTokens. A row is first summarised strip by strip: by the product that makes it, if there is
 * one, while each strip is in the nearest cache. Only the few strips that can hold a winner are
 * then read again. */
#include "steps/linear/product.h"
#include "steps/steps.h"

#include <math.h>

enum input { LOGITS, BANNED };
enum output { SCORES, IDS };

typedef struct top_tokens {
    const qrt_node *node;
    slot_id logits, banned, summaries, scores, ids;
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
        return "the ids must be wanted";
    return fixed_width(node->inputs[LOGITS]) ? NULL : "the number of tokens must be fixed";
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

/* A number that at least `count` logits reach, if so many can be chosen at all. */
static float find_floor(const top_tokens *t, const summary *summaries, size_t count, void *scratch)
{
    if (count > t->strips)
        return -INFINITY;
    const ranking strips = {count, scratch, (int32_t *)scratch + count};
    clear(&strips);
    for (size_t i = 0; i < t->strips; i++)
        if (would_place(&strips, summaries[i].top))
            place(&strips, summaries[i].top, i);
    return strips.scores[count - 1];
}

static void choose(const top_tokens *t, const float *logits, const summary *summaries,
                   id_list banned, const ranking *best, void *scratch)
{
    size_t needed = best->count;
    for (size_t i = 0; i < banned.count; i++)
        needed += banned.ids[i] >= 0;
    const float least = find_floor(t, summaries, needed, scratch);
    clear(best);
    for (size_t strip = 0; strip < t->strips; strip++) {
        if (summaries[strip].top < least)
            continue;
        const size_t first = strip * STRIP_COLUMNS, end = smaller(first + STRIP_COLUMNS, t->width);
        for (size_t id = first; id < end; id++)
            if (logits[id] >= least && would_place(best, logits[id]) && !is_listed(banned, id))
                place(best, logits[id], id);
    }
}

/* Scratch has room for the ranking of the strips, and then for their summaries. */
static const summary *find_summaries(const top_tokens *t, const worker *w, size_t row,
                                     const float *logits)
{
    if (t->summaries)
        return (const summary *)w->addresses[t->summaries] + row * t->strips;
    summary *own = (summary *)w->scratch + t->strips;
    for (size_t i = 0; i < t->strips; i++)
        w->kernels->summarize(logits + i * STRIP_COLUMNS, 0, 1,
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
        const summary *summaries = find_summaries(t, w, row, logits);
        const id_list banned = {bans, bans ? (const int32_t *)w->addresses[t->banned] + row * bans
                                           : NULL};
        const ranking best = {k, (float *)w->addresses[t->scores] + row * k,
                              (int32_t *)w->addresses[t->ids] + row * k};
        choose(t, logits, summaries, banned, &best, w->scratch);
        const summary whole = w->kernels->merge_summaries(summaries, t->strips);
        const float log_mass = logf(whole.mass);
        for (size_t i = 0; i < k && best.ids[i] >= 0; i++)
            best.scores[i] = (best.scores[i] - whole.top) - log_mass;
    }
}

static size_t top_tokens_scratch(const step *s, const kernel_set *kernels, const int64_t *capacity)
{
    (void)kernels;
    (void)capacity;
    return 2 * ((const top_tokens *)s->data)->strips * sizeof(summary);
}

/* The layer of the latest step that makes the logits, or NULL. */
static layer *find_head(const lowering *l, const top_tokens *t)
{
    const program *p = l->program;
    if (!l->last_product || p->steps[p->step_count - 1].data != l->last_product)
        return NULL;
    layer *y = &l->last_product->layers[l->last_product->layer_count - 1];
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
        head->summaries = t->summaries =
            lower_handover(l, (slot){.count = logits->count,
                                     .unit = t->width,
                                     .unit_bytes = t->strips * sizeof(summary)});
    lower_step(l, (step){.run = run_top_tokens,
                         .scratch_bytes = top_tokens_scratch,
                         .data = t,
                         .node_count = 1,
                         .kernel = "top_tokens",
                         .precision = "fp32"});
    return true;
}
