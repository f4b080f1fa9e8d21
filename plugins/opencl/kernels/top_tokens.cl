/* TopTokens, in two launches so that a single row keeps many work-groups busy.
 *
 * In the first, a work-group stores the top k of one segment of a row, and the segment's softmax
 * terms: its maximum and its sum of e^(x - maximum). In the second, which gets `given_ids`, a
 * work-group merges a row's segments. In both, a tie goes to the earlier place: the lower id. */

typedef struct choice {
    float score;
    float place; /* a float, for group_reduce */
} choice;

bool is_banned(global const int *banned, uint count, int id)
{
    for (uint i = 0; i < count; i++)
        if (banned[i] == id)
            return true;
    return false;
}

/* Returns the best choice ranked after `last`, or a score of -inf. x[0] has the id `first_id`. */
choice next_choice(global const float *x, uint length, choice last, global const int *banned,
                   uint bans, uint first_id, local float *shared)
{
    choice mine = {-INFINITY, INFINITY};
    for (uint i = get_local_id(0); i < length; i += GROUP_SIZE) {
        const choice next = {x[i], i};
        const bool later =
            next.score < last.score || (next.score == last.score && next.place > last.place);
        if (later && next.score > mine.score && !is_banned(banned, bans, first_id + i))
            mine = next;
    }
    choice best;
    best.score = group_reduce(REDUCE_MAX, mine.score, shared);
    best.place = group_reduce(REDUCE_MIN, mine.score == best.score ? mine.place : INFINITY, shared);
    return best;
}

/* Merges the softmax terms of `count` segments or, if `terms` is null, of `count` logits. */
float2 softmax_terms(global const float *x, global const float2 *terms, uint count,
                     local float *shared)
{
    float row_max = -FLT_MAX, total = 0.0f;
    for (uint i = get_local_id(0); i < count; i += GROUP_SIZE)
        row_max = fmax(row_max, terms ? terms[i].x : x[i]);
    row_max = group_reduce(REDUCE_MAX, row_max, shared);
    for (uint i = get_local_id(0); i < count; i += GROUP_SIZE) {
        const float2 term = terms ? terms[i] : (float2)(x[i], 1.0f);
        total += term.y * exp(term.x - row_max);
    }
    return (float2)(row_max, group_reduce(REDUCE_SUM, total, shared));
}

KERNEL top_tokens(const top_tokens_arguments a, global const float *x, uint x_at,
                  global const int *banned, uint banned_at, global const int *given_ids,
                  uint given_ids_at, global float2 *terms, uint terms_at, global float *scores,
                  uint scores_at, global int *ids, uint ids_at)
{
    local float shared[GROUP_SIZE];
    const uint row_groups = given_ids ? 1 : a.segments;
    if (group_index() >= a.rows * row_groups)
        return;
    const uint row = group_index() / row_groups;
    const uint first = group_index() % row_groups * TOP_SEGMENT;
    const uint length = given_ids ? a.length : min((uint)TOP_SEGMENT, a.length - first);
    const uint start = row * a.length + first;
    x += x_at + start;
    terms += terms_at + row * a.segments;

    const float2 whole =
        softmax_terms(x, given_ids ? terms : 0, given_ids ? a.segments : length, shared);
    if (!given_ids && get_local_id(0) == 0)
        terms[first / TOP_SEGMENT] = whole;

    choice last = {INFINITY, -1.0f};
    for (uint rank = 0; rank < a.k; rank++) {
        last =
            next_choice(x, length, last, banned + banned_at + row * a.bans, a.bans, first, shared);
        if (get_local_id(0) == 0) {
            const uint to = group_index() * a.k + rank;
            const bool found = last.score > -INFINITY;
            const uint place = found ? last.place : 0;
            scores[scores_at + to] =
                found && given_ids ? last.score - whole.x - log(whole.y) : last.score;
            ids[ids_at + to] = !found      ? -1
                               : given_ids ? given_ids[given_ids_at + start + place]
                                           : first + place;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    final_barrier();
}
