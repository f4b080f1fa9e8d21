/* Forks a scope into the two bodies of an If, and joins them again. */
#include "core/formats/onnx/read/scope.h"

#include "core/ops/elements.h"

enum { MAX_FORK_DEPTH = 64 };

qrt_status fork_scope(scope *s, const onnx_node *source, value *condition)
{
    reader *r = s->reader;
    int depth = 0;
    for (const scope *outer = s->outer; outer; outer = outer->outer)
        depth++;
    if (depth >= MAX_FORK_DEPTH)
        return FAIL(r->error, QRT_UNSUPPORTED, "%s \"%s\": its branches are nested over %d deep",
                    source->op_type, source->name, MAX_FORK_DEPTH);
    s->fork =
        arena_copy(r->scratch, &(fork_state){source, .condition = condition}, sizeof *s->fork);
    /* For `break` and `return`, PyTorch tests a condition again to pass over placeholders. */
    for (int side = 0; side < 2; side++) {
        TRY(open_body(s, &s->fork->sides[side]));
        body_know_condition(s->fork->sides[side]->body, condition, side == 0);
    }
    return QRT_OK;
}

/* ---- Impossible sides ---- */

/* Requires that a comparison of extents comes out as `holds`. Returns false if the condition is
 * anything else, or can never come out so. */
static bool require_outcome(graph *g, const value *condition, bool holds, const char *where)
{
    const node *n = NULL;
    for (const value *v = condition; v; v = source_of_flag(v, &holds))
        n = v->producer;
    const bool compares = n && (n->op == OP_EQUAL || n->op == OP_LESS || n->op == OP_GREATER);
    const dim *a = compares ? value_element(g, n->inputs[n->op == OP_GREATER], 0) : NULL;
    const dim *b = compares ? value_element(g, n->inputs[n->op != OP_GREATER], 0) : NULL;
    if (!a || !b)
        return false;
    const dim *one = dim_constant(g->dims, 1);
    if (n->op != OP_EQUAL)
        return holds ? dim_require_at_most(dim_add(a, one), b, where)
                     : dim_require_at_most(b, a, where);
    return holds ? dim_require_equal(a, b, where)
                 : dim_require_at_most(one, dim_max(dim_sub(a, b), dim_sub(b, a)), where);
}

qrt_status on_each_side(scope *s, side_work add, const void *context)
{
    fork_state *f = s->fork;
    for (int side = 0; side < 2; side++) {
        const qrt_status status = f->sides[side] ? add(f->sides[side], side == 0, context) : QRT_OK;
        if (status == QRT_OK)
            continue;
        if (status != QRT_INVALID || !f->sides[!side] ||
            !require_outcome(s->graph, f->condition, side == 1, f->source->name))
            return status;
        log_info("%s \"%s\" always takes one branch, since the other fails: %s", f->source->op_type,
                 f->source->name, s->reader->error->message);
        s->reader->path_in_message = false;
        f->sides[side] = NULL;
    }
    return QRT_OK;
}

/* ---- Joining ---- */

static void keep_needed(scope *side, const onnx_graph *source, size_t position)
{
    size_t kept = 0;
    for (size_t i = 0; i < side->defined.count; i++) {
        variable *name = side->defined.items[i];
        if (name->owner == source && name->last_use > position)
            side->defined.items[kept++] = name;
    }
    side->defined.count = kept;
}

static bool sides_agree(const fork_state *f, const variable_list *needed)
{
    for (size_t i = 0; f->sides[0] && f->sides[1] && i < needed->count; i++) {
        const term a = look_up(f->sides[0], needed->items[i]);
        const term b = look_up(f->sides[1], needed->items[i]);
        if (a.tensor && b.tensor && a.tensor->rank != b.tensor->rank)
            return false;
    }
    return true;
}

/* Makes the needed variables outputs of the sides' bodies. Sets `results` to one side's terms. */
static qrt_status add_results(const scope *s, const variable_list *needed, term *results)
{
    reader *r = s->reader;
    for (size_t i = 0; i < needed->count; i++) {
        for (int k = 0; k < 2; k++) {
            scope *side = s->fork->sides[k];
            if (!side)
                continue;
            const char *name = needed->items[i]->name;
            builder b = {.graph = side->graph, .name = name, .error = r->error};
            const term given = look_up(side, needed->items[i]);
            if (k == 1 && s->fork->sides[0] && !terms_match(results[i], given))
                return FAIL(r->error, QRT_INVALID,
                            "If \"%s\": its branches disagree on what \"%s\" is",
                            s->fork->source->name, name);
            term_add_outputs(&b, name, given);
            TRY(status_of(r, &b));
            if (!results[i].sequence || results[i].sequence->rank < 0)
                results[i] = given;
        }
    }
    return QRT_OK;
}

static qrt_status join(scope *s, const variable_list *needed)
{
    reader *r = s->reader;
    const fork_state *f = s->fork;
    term *results = ARENA_NEW(r->scratch, term, needed->count);
    TRY(add_results(s, needed, results));
    builder b = {.graph = s->graph, .name = f->source->name, .error = r->error};
    value **outputs = ARENA_NEW(r->scratch, value *, TERM_PARTS * needed->count);
    if (f->sides[0] && f->sides[1]) {
        const node *n = build_if(&b, f->condition, f->sides[0]->body, f->sides[1]->body);
        outputs = n ? n->outputs : outputs;
    } else {
        build_inline(&b, f->sides[!f->sides[0]]->body, outputs);
    }
    TRY(status_of(r, &b));
    for (size_t i = 0; i < needed->count; i++) {
        variable *name = needed->items[i];
        const term joined = term_from_parts(r->scratch, results[i], &outputs);
        if (joined.tensor && joined.tensor->producer)
            joined.tensor->name = arena_text(s->graph->arena, name->name, strlen(name->name));
        define(s, name, joined);
    }
    return QRT_OK;
}

static qrt_status join_under(scope *s, const onnx_graph *source, size_t position, bool forced)
{
    const fork_state *f = s->fork;
    if (!f)
        return QRT_OK;
    bool is_open = false;
    for (int k = 0; k < 2; k++) {
        if (!f->sides[k])
            continue;
        TRY(join_under(f->sides[k], source, position, forced));
        keep_needed(f->sides[k], source, position);
        is_open |= f->sides[k]->fork != NULL;
    }
    const variable_list *needed = &f->sides[!f->sides[0]]->defined;
    if (is_open || !(forced || sides_agree(f, needed)))
        return QRT_OK;
    if (needed->count)
        TRY(join(s, needed));
    s->fork = NULL;
    return QRT_OK;
}

qrt_status join_agreeing(scope *s, const onnx_graph *source, size_t position)
{
    return join_under(s, source, position, false);
}

qrt_status join_all(scope *s, const onnx_graph *source)
{
    return join_under(s, source, source->nodes.count, true);
}
