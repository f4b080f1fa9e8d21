/* What gemm and gemv share. Each is built twice, under a NAME from the host: after dot.cl for exact
 * integer sums, where a word is four signed bytes that `quantize` wrote, and without it for floats.
 *
 * The weights are panels of TILE_COLUMNS columns, each [words][TILE_COLUMNS] and padded with zeros,
 * so that a tile is one run of memory. For integer sums there follow the sums of their columns,
 * which take x's zero point out of the result. The host aligns the weights and the bytes of x. */

#ifdef INTEGERS
typedef int word;
typedef int4 word4;
typedef intv wordv;
#else
typedef float word;
typedef float4 word4;
typedef floatv wordv;
#endif

#define PRODUCT_PARAMETERS                                                                         \
    const product_arguments a, global const word *x, uint x_at, global const float2 *mappings,     \
        uint mappings_at, global const wordv *weights, uint weights_at,                            \
        global const float *scales, uint scales_at, global const float *zero_points,               \
        uint zero_points_at, global const float *bias, uint bias_at, global const float *residual, \
        uint residual_at, global float *y, uint y_at

#define PRODUCT_TENSORS                                                                            \
    {                                                                                              \
        x + x_at, mappings + mappings_at, weights + weights_at, scales + scales_at,                \
            zero_points + zero_points_at, bias + bias_at, residual + residual_at, y + y_at         \
    }

typedef struct product_tensors {
    global const word *x;
    global const float2 *mappings; /* the scale and zero point of x, or of each of its rows */
    global const wordv *weights;
    global const float *scales, *zero_points; /* of the weights, by column; may be null */
    global const float *bias, *residual;
    global float *y;
} product_tensors;

/* One vector of columns. */
typedef struct strand {
    uint panel, lane;
    uint column; /* of the result */
    int count;   /* the columns from there to the end of the group; may be negative */
} strand;

uint panels_in_group(const product_arguments *a)
{
    return divide_up(a->group_columns, TILE_COLUMNS);
}

strand strand_at(const product_arguments *a, uint panel, uint lane)
{
    const uint group = panel / panels_in_group(a);
    const uint within = (panel - group * panels_in_group(a)) * TILE_COLUMNS + lane * WIDTH;
    const strand s = {panel, lane, group * a->group_columns + within, a->group_columns - within};
    return s;
}

floatv zero_points_of(const product_tensors *t, strand s)
{
    return t->zero_points ? load_some(t->zero_points + s.column, s.count) : (floatv)0.0f;
}

/* Word `index` of the four in quad `step` of a strand. */
wordv load_words(const product_arguments *a, const product_tensors *t, strand s, uint step,
                 uint index)
{
    return t->weights[((s.panel * a->quads + step) * QUAD_WORDS + index) * LANES + s.lane];
}

#ifdef INTEGERS

#define multiply_add dot_add
#define load_weights(a, t, s, centre, step, index) load_words(a, t, s, step, index)

/* Four words that stand for zeros. */
word4 blank_quad(const product_tensors *t)
{
    return as_int((char4)((char)t->mappings[0].y));
}

word4 load_quad(const product_arguments *a, const product_tensors *t, uint row, uint step)
{
    return ((global const int4 *)t->x)[row * (a->depth / QUAD_WORDS) + step];
}

/* Adds to a row's sum, which takes the weights' zero points out of the result. */
void tally(const product_tensors *t, word4 words, local int *sum)
{
    if (!t->zero_points)
        return;
    const int16 steps = convert_int16(as_char16(words)) - (int)t->mappings[0].y;
    const int4 parts = steps.lo.lo + steps.lo.hi + steps.hi.lo + steps.hi.hi;
    atomic_add(sum, parts.x + parts.y + parts.z + parts.w);
}

floatv scale_sums(const product_arguments *a, const product_tensors *t, strand s, uint row,
                  wordv sums, int row_sum)
{
    const float2 mapping = t->mappings[a->per_row ? row : 0];
    const uint panels = a->groups * panels_in_group(a);
    sums -=
        (int)mapping.y * t->weights[(panels * a->quads * QUAD_WORDS + s.panel) * LANES + s.lane];
    sums -= row_sum * convert_intv(zero_points_of(t, s));
    return convert_floatv(sums) * (mapping.x * load_some(t->scales + s.column, s.count));
}

#else

wordv multiply_add(word x, wordv weights, wordv sums)
{
    return sums + x * weights;
}

/* Weights that have scales are bytes, so that one word holds a whole quad. */
wordv load_weights(const product_arguments *a, const product_tensors *t, strand s, floatv centre,
                   uint step, uint index)
{
    if (!t->scales)
        return load_words(a, t, s, step, index);
    const intv bytes =
        ((global const intv *)t->weights)[(s.panel * a->quads + step) * LANES + s.lane];
    return convert_floatv(SIGNED_BYTE(bytes, (int)index)) - centre;
}

word4 blank_quad(const product_tensors *t)
{
    return 0.0f;
}

word4 load_quad(const product_arguments *a, const product_tensors *t, uint row, uint step)
{
    return load_four(t->x + row * a->depth + step * QUAD_WORDS, a->depth - step * QUAD_WORDS);
}

void tally(const product_tensors *t, word4 words, local int *sum)
{
}

floatv scale_sums(const product_arguments *a, const product_tensors *t, strand s, uint row,
                  wordv sums, int row_sum)
{
    return t->scales ? sums * load_some(t->scales + s.column, s.count) : sums;
}

#endif

void store_sums(const product_arguments *a, const product_tensors *t, strand s, uint row,
                wordv sums, int row_sum)
{
    finish(&a->result, row, s.column, s.count, scale_sums(a, t, s, row, sums, row_sum), t->bias,
           t->residual, t->y);
}
