/* Prepended to every kernel. The host defines GROUP_SIZE, a power of two, and WIDTH, the vector
 * length: 4, 8 or 16.
 *
 * Never divide an integer by zero, even if the result is unused. On a CPU that traps, and qrt
 * removes the signal handler with which the driver would hide the trap. */

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void

#if WIDTH == 16
typedef float16 floatv;
typedef int16 intv;
#define vloadv vload16
#define vstorev vstore16
#define convert_floatv convert_float16
#define convert_intv convert_int16
#elif WIDTH == 8
typedef float8 floatv;
typedef int8 intv;
#define vloadv vload8
#define vstorev vstore8
#define convert_floatv convert_float8
#define convert_intv convert_int8
#else
typedef float4 floatv;
typedef int4 intv;
#define vloadv vload4
#define vstorev vstore4
#define convert_floatv convert_float4
#define convert_intv convert_int4
#endif

/* The work-items in a band (see arguments.h), and the bands in a work-group. */
#define LANES (TILE_COLUMNS / WIDTH)
#define BANDS (GROUP_SIZE / LANES)

/* The work-group's linear index in the 2D launch, which may have surplus work-groups. */
uint group_index(void)
{
    return get_group_id(1) * get_num_groups(0) + get_group_id(0);
}

uint item_index(void)
{
    return group_index() * GROUP_SIZE + get_local_id(0);
}

/* Must end each kernel that has a barrier. Otherwise PoCL 3.1 treats a branch after the last
 * barrier as uniform, and sends every work-item the same way as the first. */
void final_barrier(void)
{
    barrier(CLK_LOCAL_MEM_FENCE);
}

uint divide_up(uint count, uint divisor)
{
    return (count + divisor - 1) / divisor;
}

/* Loads up to `count` elements, and fills the rest of the vector with zeros. */
floatv load_some(global const float *from, int count)
{
    if (count >= WIDTH)
        return vloadv(0, from);
    float elements[WIDTH];
    for (int i = 0; i < WIDTH; i++)
        elements[i] = i < count ? from[i] : 0.0f;
    return vloadv(0, elements);
}

float4 load_four(global const float *from, int count)
{
    if (count >= 4)
        return vload4(0, from);
    return (float4)(count > 0 ? from[0] : 0.0f, count > 1 ? from[1] : 0.0f,
                    count > 2 ? from[2] : 0.0f, 0.0f);
}

void store_some(floatv vector, global float *to, int count)
{
    if (count >= WIDTH) {
        vstorev(vector, 0, to);
        return;
    }
    float elements[WIDTH];
    vstorev(vector, 0, elements);
    for (int i = 0; i < WIDTH; i++)
        if (i < count)
            to[i] = elements[i];
}

/* Loads an element of any type, as an integer's value or a float's bits. */
long load_element(global const uchar *tensor, uint type, uint index)
{
    switch (type) {
    case TYPE_I64:
        return ((global const long *)tensor)[index];
    case TYPE_F32:
    case TYPE_I32:
        return ((global const int *)tensor)[index];
    case TYPE_I8:
        return (char)tensor[index];
    default:
        return tensor[index];
    }
}

void store_element(long element, global uchar *tensor, uint type, uint index)
{
    if (type == TYPE_I64)
        ((global long *)tensor)[index] = element;
    else if (type == TYPE_F32 || type == TYPE_I32)
        ((global int *)tensor)[index] = (int)element;
    else
        tensor[index] = (uchar)element;
}

float element_as_real(long element, uint type)
{
    return type == TYPE_F32 ? as_float((int)element) : (float)element;
}

/* Returns the offset in each tensor for an index below space->count. */
int4 locate(const index_space *space, uint index)
{
    int4 places = 0;
#pragma unroll
    for (uint axis = 0; axis < MAX_AXES; axis++) {
        if (axis < space->rank) {
            const int *strides = space->strides[axis];
            const uint outer = index / space->extents[axis];
            const int position = index - outer * space->extents[axis];
            places += position * (int4)(strides[0], strides[1], strides[2], strides[3]);
            index = outer;
        }
    }
    return places;
}

/* Returns a sample's first row and its number of rows. */
int2 sample_rows(global const int *offsets, uint sample, uint dense_rows)
{
    if (offsets)
        return (int2)(offsets[sample], offsets[sample + 1] - offsets[sample]);
    return (int2)(sample * dense_rows, dense_rows);
}

/* Returns the quantized value minus its zero point. Like apply_qdq, returns x if the scale is 0. */
floatv quantize_centred(qdq g, floatv x)
{
    return g.scale != 0.0f ? fmin(fmax(rint(x / g.scale), g.low), g.high) : x;
}

floatv apply_qdq(qdq g, floatv x)
{
    return g.scale != 0.0f ? quantize_centred(g, x) * g.scale : x;
}

/* Unlike fmax and fmin, these propagate NaN. */
float greater_of(float a, float b)
{
    return a > b || isnan(a) ? a : b;
}

float lesser_of(float a, float b)
{
    return a < b || isnan(a) ? a : b;
}

float combine(uint reduction, float a, float b)
{
    switch (reduction) {
    case REDUCE_MAX:
        return greater_of(a, b);
    case REDUCE_MIN:
        return lesser_of(a, b);
    case REDUCE_PRODUCT:
        return a * b;
    default:
        return a + b;
    }
}

float reduce_vector(uint reduction, floatv vector)
{
    float elements[WIDTH];
    vstorev(vector, 0, elements);
    float result = elements[0];
#pragma unroll
    for (uint i = 1; i < WIDTH; i++)
        result = combine(reduction, result, elements[i]);
    return result;
}

/* Reduces one number per work-item, in a fixed order, and returns the result to all of them. Every
 * work-item of the group must call it. `shared` has GROUP_SIZE elements. */
float group_reduce(uint reduction, float mine, local float *shared)
{
    const uint item = get_local_id(0);
    shared[item] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint distance = GROUP_SIZE / 2; distance > 0; distance /= 2) {
        if (item < distance)
            shared[item] = combine(reduction, shared[item], shared[item + distance]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    const float result = shared[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return result;
}

/* Macros, so that they serve both scalars and vectors. */
#define GELU(x) (0.5f * (x) * (1.0f + erf(M_SQRT1_2_F * (x))))
#define GELU_TANH(x)                                                                               \
    (0.5f * (x) * (1.0f + tanh(0.7978845608f * (x) * (1.0f + 0.044715f * (x) * (x)))))
#define SIGMOID(x) (1.0f / (1.0f + exp(-(x))))
#define HARD_SWISH(x) ((x)*clamp((x) * (1.0f / 6.0f) + 0.5f, 0.0f, 1.0f))
#define SIGNED_BYTE(word, index) ((word) << (24 - 8 * (index)) >> 24)
