/* Elementwise ops with broadcasting, and every op that only moves elements. A work-item computes
 * one element. The types and the operation are run-time arguments, so one build serves every op;
 * that is cheap because the branches are uniform and the kernel is memory-bound. */

float floored_remainder(float a, float b)
{
    const float rest = fmod(a, b);
    return rest != 0.0f && (rest < 0.0f) != (b < 0.0f) ? rest + b : rest;
}

float compute_real(uint operation, float a, float b, float c)
{
    switch (operation) {
    case DO_RELU:
        return greater_of(a, 0.0f);
    case DO_GELU:
        return GELU(a);
    case DO_GELU_TANH:
        return GELU_TANH(a);
    case DO_TANH:
        return tanh(a);
    case DO_SIGMOID:
        return SIGMOID(a);
    case DO_ABS:
        return fabs(a);
    case DO_NEG:
        return -a;
    case DO_SQRT:
        return sqrt(a);
    case DO_RECIPROCAL:
        return 1.0f / a;
    case DO_EXP:
        return exp(a);
    case DO_LOG:
        return log(a);
    case DO_ERF:
        return erf(a);
    case DO_FLOOR:
        return floor(a);
    case DO_CEIL:
        return ceil(a);
    case DO_ROUND:
        return rint(a);
    case DO_SIGN:
        return isnan(a) ? a : sign(a);
    case DO_SOFTPLUS:
        return greater_of(a, 0.0f) + log1p(exp(-fabs(a)));
    case DO_SIN:
        return sin(a);
    case DO_COS:
        return cos(a);
    case DO_TAN:
        return tan(a);
    case DO_ASIN:
        return asin(a);
    case DO_ACOS:
        return acos(a);
    case DO_ATAN:
        return atan(a);
    case DO_SINH:
        return sinh(a);
    case DO_COSH:
        return cosh(a);
    case DO_ASINH:
        return asinh(a);
    case DO_ACOSH:
        return acosh(a);
    case DO_ATANH:
        return atanh(a);
    case DO_HARD_SIGMOID:
        return lesser_of(greater_of(a * b + c, 0.0f), 1.0f);
    case DO_HARD_SWISH:
        return HARD_SWISH(a);
    case DO_PRELU:
        return a < 0.0f ? a * b : a;
    case DO_MOD:
        return floored_remainder(a, b);
    case DO_FMOD:
        return fmod(a, b);
    case DO_IS_NAN:
        return isnan(a);
    case DO_ADD:
        return a + b;
    case DO_SUB:
        return a - b;
    case DO_MUL:
        return a * b;
    case DO_DIV:
        return a / b;
    case DO_POW:
        return pow(a, b);
    case DO_MIN:
        return lesser_of(a, b);
    case DO_MAX:
        return greater_of(a, b);
    case DO_EQUAL:
        return a == b;
    case DO_LESS:
        return a < b;
    case DO_LESS_OR_EQUAL:
        return a <= b;
    case DO_GREATER:
        return a > b;
    case DO_GREATER_OR_EQUAL:
        return a >= b;
    case DO_CLIP:
        return lesser_of(greater_of(a, b), c);
    case DO_QUANTIZE:
        return fmax(rint(a / b) + c, -FLT_MAX);
    default:
        return a;
    }
}

/* Arithmetic wraps. */
long compute_integer(uint operation, long a, long b, long c)
{
    switch (operation) {
    case DO_RELU:
        return max(a, 0L);
    case DO_ABS:
        return abs(a);
    case DO_NEG:
        return -(ulong)a;
    case DO_SIGN:
        return (a > 0) - (a < 0);
    case DO_NOT:
        return !a;
    case DO_ADD:
        return (ulong)a + (ulong)b;
    case DO_SUB:
        return (ulong)a - (ulong)b;
    case DO_MUL:
        return (ulong)a * (ulong)b;
    case DO_MIN:
        return min(a, b);
    case DO_MAX:
        return max(a, b);
    case DO_EQUAL:
        return a == b;
    case DO_LESS:
        return a < b;
    case DO_LESS_OR_EQUAL:
        return a <= b;
    case DO_GREATER:
        return a > b;
    case DO_GREATER_OR_EQUAL:
        return a >= b;
    case DO_AND:
        return a && b;
    case DO_OR:
        return a || b;
    case DO_CLIP:
        return min(max(a, b), c);
    case DO_WHERE:
        return a ? b : c;
    default:
        return a;
    }
}

/* An integer result is truncated and saturates, and NaN becomes 0. */
long element_from_real(float number, uint type)
{
    switch (type) {
    case TYPE_F32:
        return as_int(number);
    case TYPE_BOOL:
        return number != 0.0f;
    case TYPE_U8:
        return isnan(number) ? 0 : convert_uchar_sat(number);
    case TYPE_I8:
        return isnan(number) ? 0 : convert_char_sat(number);
    case TYPE_I32:
        return isnan(number) ? 0 : convert_int_sat(number);
    default:
        return isnan(number) ? 0 : convert_long_sat(number);
    }
}

long element_from_integer(long number, uint type)
{
    if (type == TYPE_F32)
        return as_int((float)number);
    return type == TYPE_BOOL ? number != 0 : number;
}

KERNEL elementwise(const elementwise_arguments a, global uchar *y, uint y_at,
                   global const uchar *first, uint first_at, global const uchar *second,
                   uint second_at, global const uchar *third, uint third_at)
{
    if (item_index() >= a.space.count)
        return;
    const int4 at = locate(&a.space, item_index());
    const long x1 = load_element(first, a.types[1], first_at + at.s1);
    const long x2 = second ? load_element(second, a.types[2], second_at + at.s2) : 0;
    const long x3 = third ? load_element(third, a.types[3], third_at + at.s3) : 0;

    long result;
    if (a.operation == DO_DEQUANTIZE) {
        result = as_int((x1 - x3) * as_float((int)x2));
    } else if (a.types[1] == TYPE_F32) {
        const float number =
            compute_real(a.operation, as_float((int)x1), element_as_real(x2, a.types[2]),
                         element_as_real(x3, a.types[3]));
        result = element_from_real(number, a.types[0]);
    } else {
        result = compute_integer(a.operation, x1, x2, x3);
        if (a.operation != DO_WHERE)
            result = element_from_integer(result, a.types[0]);
    }
    store_element(result, y, a.types[0], y_at + at.s0);
}
