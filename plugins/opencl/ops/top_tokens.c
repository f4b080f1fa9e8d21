/* TopTokens. The scratch holds three arrays over all segments of all rows: the two softmax terms,
 * the top k scores, and their ids. */
#include "ops/ops.h"

enum { LOGITS, BANNED };
enum { SCORES, IDS };
enum { TERM_WORDS = 2 };

/* The kernel indexes a row's candidates with floats, which are exact up to this. */
enum { MAX_CHOICES = 1 << 24 };

static const char *claim(const qrt_node *node)
{
    return node->inputs[LOGITS]->type == QRT_F32 ? NULL : "the logits must be float32";
}

static qrt_status prepare(preparation *p, step *s)
{
    s->kernel = "top_tokens";
    return require_kernel(p, KERNEL_TOP_TOKENS);
}

static top_tokens_arguments arguments_of(const dispatch *d, const qrt_node *node)
{
    const qrt_operand *logits = node->inputs[LOGITS];
    const qrt_operand *banned = qrt_node_input(node, BANNED);
    const size_t length = extent_of(d, logits, logits->rank - 1);
    return (top_tokens_arguments){.rows = extent_of(d, logits, 0),
                                  .length = length,
                                  .segments = divide_up(length, TOP_SEGMENT),
                                  .k = extent_of(d, node->outputs[SCORES], 1),
                                  .bans = banned ? extent_of(d, banned, 1) : 0};
}

static qrt_status measure(const dispatch *d, const step *s, step_needs *needs)
{
    const top_tokens_arguments a = arguments_of(d, s->node);
    if ((size_t)a.segments * a.k > MAX_CHOICES)
        return FAIL(d->error, QRT_UNSUPPORTED,
                    "%s: cannot choose the top %u tokens of a row; ask for fewer", s->node->name,
                    a.k);
    needs->scratch = (size_t)a.rows * a.segments * (TERM_WORDS + 2 * (size_t)a.k) * WORD_BYTES;
    return QRT_OK;
}

static qrt_status enqueue(dispatch *d, const step *s)
{
    top_tokens_arguments a = arguments_of(d, s->node);
    const size_t segments = (size_t)a.rows * a.segments;
    const qrt_memory scratch = d->scratch[s->index];
    const location none = {0};
    const location terms = {scratch.handle, scratch.offset / WORD_BYTES / TERM_WORDS};
    const location scores = {scratch.handle, (terms.offset + segments) * TERM_WORDS};
    const location ids = {scratch.handle, scores.offset + segments * a.k};
    TRY(launch(
        d, KERNEL_TOP_TOKENS, segments, &a,
        (location[]){input_at(d, s, LOGITS), input_at(d, s, BANNED), none, terms, scores, ids}));
    a.length = a.segments * a.k;
    a.bans = 0;
    return launch(
        d, KERNEL_TOP_TOKENS, a.rows, &a,
        (location[]){scores, none, ids, terms, output_at(d, s, SCORES), output_at(d, s, IDS)});
}

const op token_ops[] = {{"TopTokens", claim, prepare, enqueue, .measure = measure}, {0}};
