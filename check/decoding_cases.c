/* Cases for what a step of decoding runs. */
#include "check/layers.h"

#include <float.h>
#include <math.h>

static const precision precisions[] = {
    {"fp32", FLOATS, FLOATS},
    {"int8 per row", ROWS_I8, CHANNELS_I8},
    {"uint8 by int8", STATIC_U8, CHANNELS_I8},
    {"int8 weights alone", FLOATS, CHANNELS_I8},
};

typedef struct heads_form {
    const char *name;
    int64_t heads, depth, value_depth;
    case_shape bias; /* none if its rank is 0 */
} heads_form;

static check_case *add_heads_case(suite *s, const char *op, const heads_form *form, bool relaxed)
{
    return add_case(s, relaxed ? RELAXED_TOLERANCE : FP32_TOLERANCE, "%s%s%s", op, form->name,
                    relaxed ? ", relaxed" : "");
}

static void add_qkv(check_case *c, const heads_form *form, int64_t positions, value **inputs)
{
    for (int slot = ATTENTION_Q; slot <= ATTENTION_V; slot++) {
        int64_t depth = slot == ATTENTION_V ? form->value_depth : form->depth;
        inputs[slot] = case_input(c, QRT_F32, SHAPE(BATCH, positions, form->heads * depth), REALS);
    }
}

#define HEAD_ATTRIBUTES(form, relaxed)                                                             \
    ATTR_INT("heads", (form)->heads), ATTR_FLOAT("scale", 1 / sqrtf((float)(form)->depth)),        \
        ATTR_INT("relaxed", relaxed)

static void add_cached_attention(suite *s, const heads_form *form, bool relaxed)
{
    check_case *c = add_heads_case(s, "CachedAttention: ", form, relaxed);
    value *inputs[CACHED_INPUTS] = {0};
    add_qkv(c, form, 1, inputs);
    const case_shape entries = SHAPE(MOST_DECODED_ROWS * MOST_DECODED_STEPS,
                                     form->heads * (form->depth + form->value_depth));
    c->cache = inputs[CACHED_CACHE] = case_input(c, QRT_F32, entries, REALS);
    inputs[CACHED_ENTRIES] = case_input(c, QRT_I32, SHAPE(BATCH, LENGTH), MASK(BEAMS, 0));
    if (form->bias.rank)
        inputs[CACHED_BIAS] = case_input(c, QRT_F32, form->bias, REALS);
    case_output(c, build(&c->builder, OP_CACHED_ATTENTION, ATTRS(HEAD_ATTRIBUTES(form, relaxed)),
                         inputs, CACHED_INPUTS));
}

/* Queries and keys are packed by different masks, so their numbers differ. */
static void add_cross_attention(suite *s, const heads_form *form, bool relaxed)
{
    check_case *c = add_heads_case(s, "Attention: queries packed apart, ", form, relaxed);
    c->samples_independent = true;
    value *inputs[ATTENTION_INPUTS] = {0};
    add_qkv(c, form, LENGTH, inputs);
    const case_shape mask = SHAPE(BATCH, LENGTH);
    value **queries = pack_by_mask(c, case_input(c, QRT_F32, mask, MASK(HOLED, -FLT_MAX)));
    value **keys = pack_by_mask(c, case_input(c, QRT_F32, mask, MASK(PADDED, -FLT_MAX)));
    if (!queries || !keys)
        return;
    for (int slot = ATTENTION_Q; slot <= ATTENTION_V; slot++)
        inputs[slot] =
            gather_rows(c, inputs[slot], (slot == ATTENTION_Q ? queries : keys)[PACK_ROWS]);
    inputs[ATTENTION_Q_OFFSETS] = queries[PACK_OFFSETS];
    inputs[ATTENTION_KV_OFFSETS] = keys[PACK_OFFSETS];
    value *y = build(&c->builder, OP_ATTENTION,
                     ATTRS(HEAD_ATTRIBUTES(form, relaxed), ATTR_DIMS("max_keys", &c->length, 1)),
                     inputs, ATTENTION_INPUTS);
    case_output(c, gather_rows(c, y, queries[PACK_SLOTS]));
}

static void add_attention_cases(suite *s)
{
    const heads_form forms[] = {
        {"heads of 64", 2, 64, 64, .bias = SHAPE(1, 2, 1, LENGTH)},
        {"odd depths", 3, 5, 7, .bias = SCALAR},
        {"a bias for each row", 2, 20, 70, .bias = SHAPE(BATCH, 1, 1, LENGTH)},
        {"a bias for each row and head", 5, 8, 8, .bias = SHAPE(BATCH, 5, 1, LENGTH)},
    };
    enum { WITHOUT_THEIR_BIAS = 2 };
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        add_cached_attention(s, &forms[i], false);
    for (size_t i = 0; i < WITHOUT_THEIR_BIAS; i++)
        add_cross_attention(s, &forms[i], false);
    add_cached_attention(s, forms, true);
    add_cross_attention(s, forms, true);
}

/* `k` may be LENGTH. */
static void output_top_tokens(check_case *c, value *logits, value *banned, int64_t k)
{
    const dim *count = k == LENGTH ? c->length : dim_constant(c->builder.graph->dims, k);
    node *n = build_node(&c->builder, OP_TOP_TOKENS, ATTRS(ATTR_DIMS("k", &count, 1)),
                         VALUES(logits, banned), NULL, TOP_OUTPUTS);
    for (int i = 0; n && i < TOP_OUTPUTS; i++)
        case_output(c, n->outputs[i]);
}

static value *bans(check_case *c, int64_t tokens)
{
    return case_input(c, QRT_I32, SHAPE(BATCH, LENGTH), DRAW(-1, 1, (uint32_t)tokens + 2));
}

static void add_top_token_cases(suite *s)
{
    const struct {
        const char *name;
        int64_t tokens, k;
        filling logits;
        bool bans;
    } forms[] = {
        {"the best of many", 3001, 1, DRAW(-90, 0.001, 100000), false},
        {"ties go to the lower id", 1000, 8, REALS, false},
        {"banned ids", 700, 8, DRAW(-9, 0.001, 10000), true},
        {"choices run out", 40, LENGTH, REALS, true},
        {"every logit minus infinity", 70, 2, DRAW(-INFINITY, 0, 1), false},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        check_case *c = add_case(s, FP32_TOLERANCE, "TopTokens: %s", forms[i].name);
        c->samples_independent = !forms[i].bans;
        value *logits = case_input(c, QRT_F32, SHAPE(BATCH, 1, forms[i].tokens), forms[i].logits);
        output_top_tokens(c, logits, forms[i].bans ? bans(c, forms[i].tokens) : NULL, forms[i].k);
    }
}

static void add_head(suite *s, const precision *p)
{
    static const dense head = {.depth = 40, .width = 777, .transposed = true, .unbiased = true};
    check_case *c = add_case(s, FP32_TOLERANCE, "Output head: %s", p->name);
    value *x = case_input(c, QRT_F32, SHAPE(BATCH, head.depth), REALS);
    value *logits = linear(c, p, &head, x, annotate_input(c, p->input, head.depth), NULL);
    output_top_tokens(c, logits, bans(c, head.width), 4);
}

/* ---- RMSNormalization, alone and before a gated layer ---- */

enum { HIDDEN = 72, INTERMEDIATE = 136 };

static value *rms_norm(check_case *c, value *x, float epsilon)
{
    value *scale = case_constant(c, QRT_F32, SHAPE(HIDDEN), DRAW(0.5, 0.01, 60));
    return BUILD_WITH(&c->builder, OP_RMS_NORM, ATTRS(ATTR_FLOAT("epsilon", epsilon)), x, scale);
}

static void add_norm(suite *s, const char *name, filling f, float epsilon)
{
    check_case *c = add_case(s, FP32_TOLERANCE, "RMSNormalization: %s", name);
    c->samples_independent = true;
    case_output(c, rms_norm(c, case_input(c, QRT_F32, SHAPE(BATCH, LENGTH, HIDDEN), f), epsilon));
}

static void add_gated_layer(suite *s, const precision *p)
{
    static const dense gate = {.depth = HIDDEN, .width = INTERMEDIATE, .activation = "gelu_tanh"},
                       up = {.depth = HIDDEN, .width = INTERMEDIATE, .unbiased = true},
                       down = {.depth = INTERMEDIATE, .width = HIDDEN, .transposed = true};
    check_case *c = add_case(s, p->input.type ? INT8_CHAIN_TOLERANCE : FP32_TOLERANCE,
                             "Gated layers: %s", p->name);
    c->samples_independent = true;
    value *x = case_input(c, QRT_F32, SHAPE(BATCH, LENGTH, HIDDEN), REALS);
    for (int layer = 0; layer < 2; layer++) {
        value *normed = rms_norm(c, x, 1e-6F);
        const qrt_quant *shared = annotate_input(c, p->input, HIDDEN);
        value *opening = linear(c, p, &gate, normed, shared, NULL);
        value *y = BUILD(&c->builder, OP_MUL, opening, linear(c, p, &up, normed, shared, NULL));
        x = linear(c, p, &down, y, annotate_input(c, p->input, INTERMEDIATE), x);
    }
    case_output(c, x);
}

void add_decoding_cases(suite *s)
{
    add_attention_cases(s);
    add_top_token_cases(s);
    add_norm(s, "large inputs off centre", DRAW(-1e4, 1e3, 90), 1e-6F);
    add_norm(s, "large epsilon", REALS, 0.5F);
    for (size_t p = 0; p < COUNT_OF(precisions); p++) {
        add_head(s, &precisions[p]);
        add_gated_layer(s, &precisions[p]);
    }
}
