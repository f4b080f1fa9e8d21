/* Code shared by gemm.cl and gemv.cl. Each is built twice, under a NAME from the host: after dot.cl
 * for exact INT8 sums, where a word is four int8 values from quantize.cl, and without it for FP32.
 *
 * The weights are panels of TILE_COLUMNS columns, each [words][TILE_COLUMNS] and zero-padded, so a
 * tile is contiguous. For INT8 the panels are followed by the column sums, which correct for x's
 * zero point. The host aligns the weights and the quantized x. */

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
    const product_arguments a, global const word *x, uint x_at, global const float2 *x_params,     \
        uint x_params_at, global const wordv *weights, uint weights_at,                            \
        global const float *scales, uint scales_at, global const float *zero_points,               \
        uint zero_points_at, global const float *bias, uint bias_at, global const float *residual, \
        uint residual_at, global float *y, uint y_at

#define PRODUCT_TENSORS                                                                            \
    {                                                                                              \
        x + x_at, x_params + x_params_at, weights + weights_at, scales + scales_at,                \
            zero_points + zero_points_at, bias + bias_at, residual + residual_at, y + y_at         \
    }

typedef struct product_tensors {
    global const word *x;
    global const float2 *x_params; /* the scale and zero point of x, or of each of its rows */
    global const wordv *weights;
    global const float *scales, *zero_points; /* of the weights, by column; may be null */
    global const float *bias, *residual;
    global float *y;
} product_tensors;

/* One vector of columns. */
typedef struct column_vector {
    uint panel, lane;
    uint column; /* of the result */
    int count;   /* columns left in the Conv group from `column`; may be negative */
} column_vector;

uint panels_in_group(const product_arguments *a)
{
    return divide_up(a->group_columns, TILE_COLUMNS);
}

column_vector column_vector_at(const product_arguments *a, uint panel, uint lane)
{
    const uint group = panel / panels_in_group(a);
    const uint within = (panel - group * panels_in_group(a)) * TILE_COLUMNS + lane * WIDTH;
    const column_vector s = {panel, lane, group * a->group_columns + within,
                             a->group_columns - within};
    return s;
}

floatv zero_points_of(const product_tensors *t, column_vector s)
{
    return t->zero_points ? load_some(t->zero_points + s.column, s.count) : (floatv)0.0f;
}

/* Loads word `index` of quad `step`, for one vector of weight columns. */
wordv load_words(const product_arguments *a, const product_tensors *t, column_vector s, uint step,
                 uint index)
{
    return t->weights[((s.panel * a->quads + step) * QUAD_WORDS + index) * LANES + s.lane];
}

#ifdef INTEGERS

#define multiply_add dot_add
#define load_weights(a, t, s, zeros, step, index) load_words(a, t, s, step, index)

/* A quad that represents 0: every byte is x's zero point. */
word4 zero_quad(const product_tensors *t)
{
    return as_int((char4)((char)t->x_params[0].y));
}

word4 load_quad(const product_arguments *a, const product_tensors *t, uint row, uint step)
{
    return ((global const int4 *)t->x)[row * (a->depth / QUAD_WORDS) + step];
}

/* Accumulates a row's sum of x, which is needed to correct for the weights' zero points. */
void add_to_row_sum(const product_tensors *t, word4 words, local int *sum)
{
    if (!t->zero_points)
        return;
    const int16 centred = convert_int16(as_char16(words)) - (int)t->x_params[0].y;
    const int4 parts = centred.lo.lo + centred.lo.hi + centred.hi.lo + centred.hi.hi;
    atomic_add(sum, parts.x + parts.y + parts.z + parts.w);
}

floatv scale_sums(const product_arguments *a, const product_tensors *t, column_vector s, uint row,
                  wordv sums, int row_sum)
{
    const float2 params = t->x_params[a->per_row ? row : 0];
    const uint panels = a->groups * panels_in_group(a);
    sums -= (int)params.y * t->weights[(panels * a->quads * QUAD_WORDS + s.panel) * LANES + s.lane];
    sums -= row_sum * convert_intv(zero_points_of(t, s));
    return convert_floatv(sums) * (params.x * load_some(t->scales + s.column, s.count));
}

#else

wordv multiply_add(word x, wordv weights, wordv sums)
{
    return sums + x * weights;
}

/* Quantized weights are int8, so one 32-bit word holds the weights for a whole quad of x. */
wordv load_weights(const product_arguments *a, const product_tensors *t, column_vector s,
                   floatv zeros, uint step, uint index)
{
    if (!t->scales)
        return load_words(a, t, s, step, index);
    const intv bytes =
        ((global const intv *)t->weights)[(s.panel * a->quads + step) * LANES + s.lane];
    return convert_floatv(SIGNED_BYTE(bytes, (int)index)) - zeros;
}

word4 zero_quad(const product_tensors *t)
{
    return 0.0f;
}

word4 load_quad(const product_arguments *a, const product_tensors *t, uint row, uint step)
{
    return load_four(t->x + row * a->depth + step * QUAD_WORDS, a->depth - step * QUAD_WORDS);
}

void add_to_row_sum(const product_tensors *t, word4 words, local int *sum)
{
}

floatv scale_sums(const product_arguments *a, const product_tensors *t, column_vector s, uint row,
                  wordv sums, int row_sum)
{
    return t->scales ? sums * load_some(t->scales + s.column, s.count) : sums;
}

#endif

void store_sums(const product_arguments *a, const product_tensors *t, column_vector s, uint row,
                wordv sums, int row_sum)
{
    finish(&a->result, row, s.column, s.count, scale_sums(a, t, s, row, sums, row_sum), t->bias,
           t->residual, t->y);
}
