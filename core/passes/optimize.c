/* The order of the rewrites. Each fusion sees a graph whose constants are folded, shape arithmetic
 * resolved and layout changes cancelled, so it has to match only one form. */
#include "core/passes/layers.h"
#include "core/passes/passes.h"
#include "core/passes/rewrite.h"

/* Real graphs stop changing after three or four rounds. One that is cut off is still correct. */
enum { MAX_ROUNDS = 32 };
enum { MAX_RULES = 24 };

static qrt_status apply_once(graph *g, const rewrite_rule *rules, bool *changed, qrt_error *error)
{
    FOR_EACH_NODE (n, g) {
        builder b = {.graph = g, .before = n, .name = n->name, .error = error};
        for (const rewrite_rule *rule = rules; *rule && !n->removed; rule++) {
            *changed |= (*rule)(&b, n);
            TRY(b.status);
        }
    }
    return QRT_OK;
}

static qrt_status apply_until_unchanged(graph *g, const rewrite_rule *rules, qrt_error *error)
{
    bool changed = true;
    for (int round = 0; changed && round < MAX_ROUNDS; round++) {
        unsigned generation = g->dims->generation;
        changed = merge_duplicates(g);
        TRY(apply_once(g, rules, &changed, error));
        graph_sweep(g);
        if (generation != g->dims->generation)
            TRY(graph_infer(g, error));
    }
    return QRT_OK;
}

#define SIMPLIFY fold_constants, drop_no_ops, cancel_layout, shrink_uniform_flags, sink_expand

#define CONVOLUTIONS                                                                               \
    fuse_convolution, fuse_conv_activation, fold_shift_into_conv, fold_norm_into_conv

/* Removes the Transposes before cancel_layout can disguise some of them as reshapes. */
static qrt_status keep_channels_last(graph *g, qrt_error *error)
{
    if (!has_windows(g))
        return QRT_OK;
    static const rewrite_rule rules[] = {
        dequantize_cast_weights, fold_constants,           drop_no_ops,
        fuse_group_norm,         drop_qdq_between_layouts, NULL};
    TRY(apply_until_unchanged(g, rules, error));
    return sink_transposes(g, CHANNELS_FIRST, g->node_ids, error);
}

static qrt_status simplify(graph *g, norm_folding folding, qrt_error *error)
{
    (void)folding;
    static const rewrite_rule rules[] = {SIMPLIFY,           arrange_qdq_pairs,
                                         look_up_by_head,    pick_before_transpose,
                                         drop_whole_scatter, NULL};
    graph_sweep(g);
    TRY(widen_halves(g, error));
    TRY(apply_once(g, (rewrite_rule[]){dequantize_cast_weights, settle_spectrum_phase, NULL},
                   &(bool){false}, error));
    TRY(keep_channels_last(g, error));
    return apply_until_unchanged(g, rules, error);
}

static qrt_status apply_phase(graph *g, const rewrite_rule *phase, norm_folding folding,
                              qrt_error *error)
{
    const bool convolutions = folding == FOLD_INTO_ALL || folding == FOLD_INTO_CONV;
    const bool linears = folding == FOLD_INTO_ALL || folding == FOLD_INTO_LINEAR;
    rewrite_rule rules[MAX_RULES + 1] = {0};
    for (size_t count = 0; *phase; phase++)
        if ((convolutions || *phase != fold_norm_into_conv) &&
            (linears || *phase != fold_norm_into_linear))
            rules[count++] = *phase;
    return apply_until_unchanged(g, rules, error);
}

const char *const norm_folding_names[] = {"all", "conv", "linear", "none", NULL};

static qrt_status optimize(graph *g, norm_folding folding, qrt_error *error)
{
    static const rewrite_rule phases[][MAX_RULES + 1] = {
        {SIMPLIFY, arrange_qdq_pairs, fuse_gelu, fuse_layer_norm, fuse_rms_norm, fuse_embedding,
         fuse_attention, fuse_group_norm},
        {SIMPLIFY, fuse_linear, fuse_row_scales, fuse_epilogue, fold_norm_into_linear,
         fuse_recurrence, simplify_recurrence, CONVOLUTIONS},
        {SIMPLIFY, fold_dequantized_constants, fuse_embedding, fuse_linear, fuse_epilogue,
         fuse_recurrence, simplify_recurrence, CONVOLUTIONS, fuse_conv_sum_qdq},
        /* Last: these would hide an input's QDQ pair from its Linear, and heads from Attention. */
        {SIMPLIFY, unflatten_rows, fuse_epilogue, merge_transposes, simplify_recurrence,
         fuse_conv_pre_scale, drop_repeated_qdq, split_at_source},
        {index_whole_slices, transpose_columns, fold_constants},
    };
    TRY(simplify(g, folding, error));
    for (size_t i = 0; i < COUNT_OF(phases); i++)
        TRY(apply_phase(g, phases[i], folding, error));
    TRY(fix_layer_channels(g, error));
    order_chains(g);
    FOR_EACH_NODE (n, g) {
        const near_miss miss = near_miss_at(n);
        if (miss.reason)
            log_info("%s \"%s\" is not fused as %s: %s", op_row_of(n->op)->name, n->name,
                     op_row_of(miss.as)->name, miss.reason);
    }
    if (has_windows(g))
        follow_producers(g);
    return QRT_OK;
}

typedef qrt_status (*pipeline)(graph *g, norm_folding folding, qrt_error *error);

static qrt_status apply_with_bodies(graph *g, pipeline apply, norm_folding folding,
                                    qrt_error *error)
{
    TRY(apply(g, folding, error));
    FOR_EACH_NODE (n, g) {
        TRY(bind_constants(n, error));
        for (size_t i = 0; i < node_bodies(n).count; i++)
            TRY(apply_with_bodies(node_bodies(n).items[i], apply, folding, error));
    }
    return QRT_OK;
}

qrt_status graph_simplify(graph *g, qrt_error *error)
{
    return apply_with_bodies(g, simplify, FOLD_INTO_NONE, error);
}

qrt_status graph_optimize_with(graph *g, norm_folding folding, qrt_error *error)
{
    TRY(apply_with_bodies(g, optimize, folding, error));
    name_layers(g);
    return QRT_OK;
}

qrt_status graph_optimize(graph *g, qrt_error *error)
{
    return graph_optimize_with(g, FOLD_INTO_ALL, error);
}
