/* Cases for qrt's own ops, the arithmetic contract, and the chains that a plugin may fuse. */
#include "check/layers.h"

#include <float.h>
#include <math.h>

/* ---- Linear ---- */

static const precision precisions[] = {
    {"fp32", FLOATS, FLOATS},
    {"uint8 by int8, pre-scaled", SMOOTHED_U8, CHANNELS_I8},
    {"int8 per row", ROWS_I8, CHANNELS_I8},
    {"int8 weights alone", FLOATS, CHANNELS_I8},
    {"uint8 by int8", STATIC_U8, CHANNELS_I8},
    {"int8 by int8, one scale", STATIC_I8, STATIC_I8},
    {"int8 with zero points", {QRT_I8, .asymmetric = true}, {QRT_I8, .asymmetric = true}},
    {"uint8 by uint8", STATIC_U8, CHANNELS_U8},
    {"int8 per row, pre-scaled", {QRT_I8, QRT_PER_ROW, .pre_scaled = true}, CHANNELS_I8},
    {"uint8 per row, pre-scaled", ROWS_U8, CHANNELS_I8},
    {"int8 per row by uint8", ROWS_I8, CHANNELS_U8},
    {"int8 weights alone, one scale and zero point", FLOATS, {QRT_I8, .asymmetric = true}},
    {"uint8 weights alone", FLOATS, CHANNELS_U8},
};

/* The first four precisions are what `qrt quantize` writes, and are tried with every option. */
enum { MAIN_PRECISIONS = 4 };

static void add_linear(suite *s, const precision *p, const dense *d)
{
    double tolerance = p->input.type && d->activation ? INT8_ACTIVATION_TOLERANCE : FP32_TOLERANCE;
    if (d->relaxed)
        tolerance = RELAXED_PRODUCT_TOLERANCE;
    check_case *c = add_case(s, tolerance, "Linear: %s, %s", p->name, d->name);
    c->samples_independent = true;
    value *x = case_input(c, QRT_F32, SHAPE(BATCH, LENGTH, d->depth), REALS);
    value *residual =
        d->with_residual ? case_input(c, QRT_F32, SHAPE(BATCH, LENGTH, d->width), REALS) : NULL;
    case_output(c, linear(c, p, d, x, annotate_input(c, p->input, d->depth), residual));
}

static void add_linear_cases(suite *s)
{
    enum { FOR_EVERY_PRECISION = 2 };
    static const dense layers[] = {
        {"odd sizes", .depth = 67, .width = 83},
        {"transposed, residual", .depth = 64, .width = 48, .transposed = true,
         .with_residual = true},
        {"one output, no bias", .depth = 5, .width = 1, .unbiased = true},
        {"one input", .depth = 1, .width = 130},
        {"deep", .depth = 1030, .width = 17, .transposed = true},
        {"relu, residual", .depth = 18, .width = 21, .activation = "relu", .with_residual = true},
        {"gelu", .depth = 18, .width = 21, .activation = "gelu"},
        {"gelu_tanh", .depth = 18, .width = 21, .activation = "gelu_tanh"},
        {"tanh", .depth = 18, .width = 21, .activation = "tanh"},
        {"silu", .depth = 18, .width = 21, .activation = "silu"},
    };
    for (size_t p = 0; p < COUNT_OF(precisions); p++)
        for (size_t i = 0; i < (p < MAIN_PRECISIONS ? COUNT_OF(layers) : FOR_EVERY_PRECISION); i++)
            add_linear(s, &precisions[p], &layers[i]);
    static const dense relaxed[] = {
        {"relaxed", .depth = 259, .width = 261, .activation = "gelu", .relaxed = true},
        {"relaxed, deep, transposed, residual", .depth = 2051, .width = 33, .transposed = true,
         .with_residual = true, .relaxed = true}};
    for (size_t i = 0; i < COUNT_OF(relaxed); i++)
        add_linear(s, &precisions[0], &relaxed[i]);
}

/* ---- The arithmetic contract: with scales of 1, a result is the integer sum itself ---- */

enum { COLUMNS = 7 };

/* Columns cycle through: all INT8_MAX; all INT8_MIN; and half of each, whose running sum passes the
 * range in which a float is exact and then returns. */
static value *extreme_weights(check_case *c, int64_t depth)
{
    enum { KINDS = 3 };
    tensor t = {QRT_I8, 2, {depth, COLUMNS}, arena_alloc(c->builder.graph->arena, depth, COLUMNS)};
    for (int64_t i = 0; i < depth * COLUMNS; i++) {
        int64_t kind = i % COLUMNS % KINDS;
        bool top = kind == 0 || (kind == 2 && i / COLUMNS < depth / 2);
        element_set_integer(t.data, t.type, i, top ? INT8_MAX : INT8_MIN);
    }
    return case_tensor(c, &t);
}

static void add_exact_product(suite *s, const char *name, scheme input, scheme weight,
                              int64_t depth, filling f)
{
    const filling one = DRAW(1, 0, 1);
    check_case *c = add_case(s, EXACT, "Arithmetic: %s, %s%s", name, type_name(input.type),
                             input.granularity == QRT_PER_ROW ? " per row" : "");
    value *x = case_input(c, QRT_F32, SHAPE(BATCH, 3, depth), f);
    const qrt_quant *quants[LINEAR_INPUTS] = {annotate(c, input, 0, depth, one),
                                              annotate(c, weight, 1, COLUMNS, one)};
    case_output(
        c, annotated(c, OP_LINEAR, NULL, VALUES(x, extreme_weights(c, depth), NULL, NULL), quants));
}

static void add_contract(suite *s, const char *name, scheme input, int64_t depth, filling f)
{
    add_exact_product(s, name, input, (scheme)CHANNELS_I8, depth, f);
}

static void add_contract_cases(suite *s)
{
    enum { DEEP = 4099, SHALLOW = 67 };
    add_contract(s, "exact sums", (scheme){.type = QRT_U8}, DEEP, DRAW(UINT8_MAX, 0, 1));
    add_contract(s, "exact sums with a zero point", (scheme)STATIC_U8, DEEP, DRAW(-117, 233, 2));
    add_contract(s, "exact sums", (scheme)STATIC_I8, DEEP, DRAW(INT8_MIN, 0, 1));
    add_contract(s, "exact sums", (scheme)ROWS_I8, DEEP, DRAW(INT8_MAX, 0, 1));
    static const scheme inputs[] = {STATIC_U8, STATIC_I8};
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        add_contract(s, "ties go to even", inputs[i], SHALLOW, DRAW(-40.5, 1, 82));
        add_contract(s, "inputs saturate", inputs[i], SHALLOW, DRAW(-600, 1, 1200));
        add_contract(s, "inputs beyond int32 saturate", inputs[i], SHALLOW, DRAW(-6e9, 3e9, 5));
    }
    add_contract(s, "a row of zeros", (scheme)ROWS_I8, SHALLOW, DRAW(0, 0, 1));
    add_exact_product(s, "exact sums with both zero points", (scheme)STATIC_U8,
                      (scheme){QRT_I8, QRT_PER_CHANNEL, .asymmetric = true}, DEEP,
                      DRAW(-117, 233, 2));
}

/* ---- Attention ---- */

typedef enum packing { UNPACKED, PACKED, PACKED_KEYS } packing;

typedef struct attention_form {
    const char *name;
    int64_t heads, depth, value_depth;
    filling mask; /* none if its count is 0 */
    packing packing;
    bool one_query;
    case_shape bias; /* none if its rank is 0 */
} attention_form;

static value *attention(check_case *c, int64_t heads, bool relaxed, value *const *inputs)
{
    float scale = 1 / sqrtf((float)dim_fixed(inputs[ATTENTION_Q]->shape[2]) / (float)heads);
    return build(&c->builder, OP_ATTENTION,
                 ATTRS(ATTR_INT("heads", heads), ATTR_FLOAT("scale", scale),
                       ATTR_INT("relaxed", relaxed), ATTR_DIMS("max_keys", &c->length, 1)),
                 inputs, ATTENTION_INPUTS);
}

static void add_attention(suite *s, const attention_form *form, bool relaxed)
{
    /* Beside a bias of -1e4, a score keeps only three decimals. */
    double exact_tolerance = form->mask.pattern == ALL_MASKED ? 2e-3 : FP32_TOLERANCE;
    check_case *c = add_case(s, relaxed ? RELAXED_TOLERANCE : exact_tolerance, "Attention: %s%s",
                             form->name, relaxed ? ", relaxed" : "");
    c->samples_independent = form->mask.pattern == PADDED || form->mask.pattern == HOLED;
    int64_t width = form->heads * form->depth;
    value *inputs[ATTENTION_INPUTS] = {0};
    inputs[ATTENTION_Q] =
        case_input(c, QRT_F32, SHAPE(BATCH, form->one_query ? 1 : LENGTH, width), REALS);
    inputs[ATTENTION_K] = case_input(c, QRT_F32, SHAPE(BATCH, LENGTH, width), REALS);
    inputs[ATTENTION_V] =
        case_input(c, QRT_F32, SHAPE(BATCH, LENGTH, form->heads * form->value_depth), REALS);
    if (form->mask.count)
        inputs[ATTENTION_KEY_BIAS] = case_input(c, QRT_F32, SHAPE(BATCH, LENGTH), form->mask);
    if (form->bias.rank)
        inputs[ATTENTION_BIAS] = case_input(c, QRT_F32, form->bias, REALS);

    value **pack = form->packing == UNPACKED ? NULL : pack_by_mask(c, inputs[ATTENTION_KEY_BIAS]);
    bool packs_queries = pack && form->packing == PACKED;
    if (pack) {
        for (int slot = packs_queries ? ATTENTION_Q : ATTENTION_K; slot < ATTENTION_BIAS; slot++)
            inputs[slot] = gather_rows(c, inputs[slot], pack[PACK_ROWS]);
        inputs[ATTENTION_Q_OFFSETS] = packs_queries ? pack[PACK_OFFSETS] : NULL;
        inputs[ATTENTION_KV_OFFSETS] = pack[PACK_OFFSETS];
    }
    value *y = attention(c, form->heads, relaxed, inputs);
    case_output(c, packs_queries ? gather_rows(c, y, pack[PACK_SLOTS]) : y);
}

static void add_attention_cases(suite *s)
{
    const filling padded = MASK(PADDED, -FLT_MAX), holed = MASK(HOLED, MASKED_BIAS);
    const attention_form forms[] = {
        {"no mask", 2, 32, 32, .packing = UNPACKED},
        {"padding", 2, 64, 64, .mask = padded},
        {"odd depths", 3, 5, 7, .mask = MASK(PADDED, MASKED_BIAS)},
        {"a mask with holes", 1, 32, 32, .mask = holed},
        {"a mask of -infinity", 1, 32, 32, .mask = MASK(PADDED, -INFINITY)},
        {"key biases that mask nothing", 1, 32, 32, .mask = REALS},
        {"every key at -1e4", 1, 32, 32, .mask = MASK(ALL_MASKED, MASKED_BIAS)},
        {"every key at -FLT_MAX", 1, 32, 32, .mask = MASK(ALL_MASKED, -FLT_MAX)},
        {"one query", 2, 32, 32, .mask = padded, .one_query = true},
        {"a bias for each head", 2, 16, 16, .mask = padded, .bias = SHAPE(1, 2, LENGTH, LENGTH)},
        {"a bias for each sample", 2, 16, 16, .bias = SHAPE(BATCH, 1, 1, LENGTH)},
        {"packed", 2, 64, 64, .mask = holed, .packing = PACKED},
        {"packed, every key masked", 1, 20, 20, .mask = MASK(ALL_MASKED, -FLT_MAX),
         .packing = PACKED},
        {"packed keys", 2, 20, 12, .mask = padded, .packing = PACKED_KEYS},
        {"packed keys, one query", 2, 32, 32, .mask = padded, .packing = PACKED_KEYS,
         .one_query = true},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        add_attention(s, &forms[i], false);
        add_attention(s, &forms[i], true);
    }
}

/* ---- Embedding and GatherRows ---- */

/* The second lookup has ids for one sample, as positions do, and the third a single id. */
static value *embedding(check_case *c, scheme how, int axis, int tables, int64_t width)
{
    enum { ROWS = 23 };
    const case_shape shapes[MAX_EMBEDDING_TABLES] = {SHAPE(BATCH, LENGTH), SHAPE(1, LENGTH),
                                                     SHAPE(1), SHAPE(BATCH, LENGTH)};
    value *inputs[2 * MAX_EMBEDDING_TABLES] = {0};
    const qrt_quant *quants[2 * MAX_EMBEDDING_TABLES] = {0};
    for (int i = 0; i < tables; i++) {
        weights table =
            random_weights(c, i == 2 ? (scheme)FLOATS : how, SHAPE(ROWS, width), axis, 1);
        inputs[2 * i] = table.value;
        quants[2 * i] = table.quant;
        inputs[2 * i + 1] =
            case_input(c, i % 2 ? QRT_I32 : QRT_I64, shapes[i], DRAW(-ROWS, 1, 2 * ROWS));
    }
    return annotated(c, OP_EMBEDDING, NULL, inputs, 2 * tables, quants);
}

static void add_lookup_cases(suite *s)
{
    enum { WIDTH = 37 };
    static const struct {
        const char *name;
        scheme scheme;
        int axis, tables;
    } forms[] = {
        {"one table", FLOATS, 0, 1},
        {"four tables", FLOATS, 0, 4},
        {"int8, a scale for each row", CHANNELS_I8, 0, 3},
        {"uint8, a scale for each row", CHANNELS_U8, 0, 2},
        {"uint8, a scale for each column", CHANNELS_U8, 1, 2},
        {"uint8, one scale", STATIC_U8, 0, 2},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        check_case *c = add_case(s, FP32_TOLERANCE, "Embedding: %s", forms[i].name);
        c->samples_independent = true;
        case_output(c, embedding(c, forms[i].scheme, forms[i].axis, forms[i].tables, WIDTH));
    }
    static const qrt_type types[] = {QRT_F32, QRT_I64, QRT_BOOL};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        check_case *c = add_case(s, EXACT, "GatherRows: %s", type_name(types[i]));
        case_shape shape = types[i] == QRT_F32 ? SHAPE(BATCH, LENGTH, WIDTH) : SHAPE(BATCH, LENGTH);
        value *x = case_input(c, types[i], shape, DRAW(0, 1, types[i] == QRT_BOOL ? 2 : 1000));
        value **pack =
            pack_by_mask(c, case_input(c, QRT_F32, SHAPE(BATCH, LENGTH), MASK(HOLED, -FLT_MAX)));
        if (!pack)
            continue;
        value *packed = BUILD(&c->builder, OP_GATHER_ROWS, x, pack[PACK_ROWS]);
        case_output(c, BUILD(&c->builder, OP_GATHER_ROWS, packed, pack[PACK_SLOTS]));
    }
}

/* ---- A whole encoder layer ---- */

enum { HIDDEN = 64, HEADS = 2, INTERMEDIATE = 136 };

typedef enum layer_form { LAYER_PLAIN, LAYER_PACKED, LAYER_TAPPED, LAYER_FORMS } layer_form;

static value *layer_norm(check_case *c, value *x)
{
    value *scale = case_constant(c, QRT_F32, SHAPE(HIDDEN), DRAW(0.5, 0.01, 60));
    value *bias = case_constant(c, QRT_F32, SHAPE(HIDDEN), DRAW(-0.2, 0.01, 40));
    return BUILD(&c->builder, OP_LAYER_NORM, x, scale, bias);
}

static void add_layer(suite *s, const precision *p, layer_form form)
{
    static const char *const form_names[] = {"", ", packed", ", every tensor returned"};
    static const dense square = {.depth = HIDDEN, .width = HIDDEN},
                       up = {.depth = HIDDEN, .width = INTERMEDIATE, .activation = "gelu"};
    static const dense down = {.depth = INTERMEDIATE, .width = HIDDEN, .transposed = true};
    check_case *c = add_case(s, p->input.type ? INT8_CHAIN_TOLERANCE : FP32_TOLERANCE,
                             "Encoder layer: %s%s", p->name, form_names[form]);
    c->samples_independent = true;
    value *mask = case_input(c, QRT_F32, SHAPE(BATCH, LENGTH), MASK(PADDED, -FLT_MAX));
    value **pack = form == LAYER_PACKED ? pack_by_mask(c, mask) : NULL;
    value *x = layer_norm(c, embedding(c, p->weight, 0, 2, HIDDEN));
    value *inputs[ATTENTION_INPUTS] = {[ATTENTION_KEY_BIAS] = pack ? NULL : mask};
    if (pack) {
        x = gather_rows(c, x, pack[PACK_ROWS]);
        inputs[ATTENTION_Q_OFFSETS] = inputs[ATTENTION_KV_OFFSETS] = pack[PACK_OFFSETS];
    }
    const qrt_quant *shared = annotate_input(c, p->input, HIDDEN);
    for (int slot = ATTENTION_Q; slot <= ATTENTION_V; slot++)
        inputs[slot] = linear(c, p, &square, x, shared, NULL);
    value *y = attention(c, HEADS, p->input.type != 0, inputs);
    x = layer_norm(c, linear(c, p, &square, y, annotate_input(c, p->input, HIDDEN), x));
    y = linear(c, p, &up, x, annotate_input(c, p->input, HIDDEN), NULL);
    x = layer_norm(c, linear(c, p, &down, y, annotate_input(c, p->input, INTERMEDIATE), x));
    if (form == LAYER_TAPPED)
        FOR_EACH_NODE (n, c->builder.graph)
            case_output(c, n->outputs[0]);
    else
        case_output(c, pack ? gather_rows(c, x, pack[PACK_SLOTS]) : x);
}

void add_own_cases(suite *s)
{
    add_linear_cases(s);
    add_contract_cases(s);
    add_attention_cases(s);
    add_lookup_cases(s);
    for (size_t p = 0; p < MAIN_PRECISIONS; p++)
        for (layer_form form = 0; form < LAYER_FORMS; form++)
            add_layer(s, &precisions[p], form);
}
