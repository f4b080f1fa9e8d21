/* A product is one step for up to four Linears that read the same input.
 *
 * Their weights are cut into strips of STRIP_COLUMNS columns, which lie one after
 * another. A strip is cut along its depth into slabs, small enough to stay in the second-level
 * cache beside the next one, and each slab is the B operand of a tile. Weights of bytes
 * are kept as signed bytes, whatever the input. Padding is zero. */
#ifndef QRT_CPU_STEPS_LINEAR_PRODUCT_H
#define QRT_CPU_STEPS_LINEAR_PRODUCT_H

#include "steps/row_step.h"

enum { MAX_LAYERS = 4, SLAB_BYTES = 192 << 10 };

typedef struct layer {
    const qrt_operand *weight;
    bool transposed;
    size_t first_strip;   /* unless the product's layers are abreast */
    int32_t *offsets;     /* the input's zero point times each column's sum; NULL if it is floats */
    float *scales;        /* NULL for weights of floats */
    int32_t *zero_points; /* of the signed weights, by column; NULL if all are 0 */
    const float *bias;
    unary_op activation;
    slot_id residual;
    step_output output;
    slot_id summaries; /* if not 0, gets a summary of each strip of each row of the result */
} layer;

typedef struct product {
    tile_kind kind;
    qrt_dim count; /* of the input */
    slot_id input;
    quantizer quantizer;     /* of the input; in FP32, only the stride is set */
    const row_step *adopted; /* or NULL */
    size_t depth, steps;
    size_t step_depth; /* the depth that a step covers */
    size_t step_bytes; /* of one step of a strip */
    size_t slab_steps, strips;
    char *weights;
    bool interleaved; /* there are several layers of one width, whose strips alternate */
    size_t layer_count;
    layer layers[MAX_LAYERS];
    struct product *next; /* in the program */
} product;

/* The part of a layer's weights that makes one panel of one slab. */
typedef struct panel {
    const product *product;
    const layer *layer;
    size_t first_step, steps;
    size_t column, columns; /* those that exist */
    size_t width;           /* with the padding */
} panel;

static inline size_t weight_index(const product *p, const layer *y, size_t k, size_t column)
{
    return y->transposed ? column * p->depth + k : k * y->output.width + column;
}

static inline size_t strip_bytes(const product *p)
{
    return p->steps * p->step_bytes;
}

/* Which of the product's strips holds a column of a layer. */
static inline size_t strip_of_column(const product *p, const layer *y, size_t column)
{
    const size_t own = column / STRIP_COLUMNS;
    return p->interleaved ? own * p->layer_count + (size_t)(y - p->layers) : y->first_strip + own;
}

/* Which scale and zero point of an annotated weight apply at a depth and a column. */
static inline size_t weight_channel(const layer *y, size_t k, size_t column)
{
    const qrt_quant *q = y->weight->quant;
    if (q->granularity != QRT_PER_CHANNEL)
        return 0;
    return q->axis == (y->transposed ? 0 : 1) ? column : k;
}

/* For TILE_INT16. The first adds the step that makes the product's input from `x`. The second sets
 * the scales of up to a strip of columns, which the third needs. */
void lower_int16(lowering *l, product *p, const qrt_operand *x);
void scale_int16_columns(const product *p, const layer *y, size_t first, size_t count);
void pack_int16_panel(const panel *n, int16_t *to);

void run_product(const step *s, worker *w);
size_t product_scratch(const step *s, const kernel_set *kernels, const int64_t *capacity);

#endif
