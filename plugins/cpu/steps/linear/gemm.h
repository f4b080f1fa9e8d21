/* A GEMM step computes up to four Linears ("layers") that read the same input.
 *
 * The weights are cut into strips of STRIP_COLUMNS columns, stored one after another. A strip is
 * cut along its depth into k-blocks, small enough that two fit the L2 cache, and each k-block is a
 * B operand of the micro-kernel (kernels/tile.h). Quantized weights are stored as int8, whatever
 * the input's type. Padding is zero. */
#ifndef QRT_CPU_STEPS_LINEAR_GEMM_H
#define QRT_CPU_STEPS_LINEAR_GEMM_H

#include "steps/row_step.h"

enum { MAX_LAYERS = 4, K_BLOCK_BYTES = 192 << 10 };

typedef struct layer {
    const qrt_operand *weight;
    bool transposed;
    size_t first_strip;   /* unused if the layers are interleaved */
    int32_t *offsets;     /* input zero point times column sum; NULL for float sums */
    float *scales;        /* NULL for TILE_FLOATS */
    int32_t *zero_points; /* of the signed weights, by column; NULL if all are 0 */
    const float *bias;
    unary_op activation;
    slot_id residual;
    step_output output;
    slot_id stats; /* if not 0, receives the softmax_stats of each strip of each row */
} layer;

typedef struct gemm {
    tile_kind kind;
    qrt_dim count; /* of the input */
    slot_id input;
    quantizer quantizer;   /* of the input; in FP32, only the stride is set */
    const row_step *fused; /* the fused producer of the input, or NULL */
    size_t depth, steps;
    size_t step_depth; /* the depth that a k-step covers */
    size_t step_bytes; /* of one k-step of a strip */
    size_t block_steps, strips;
    char *weights;
    bool interleaved; /* several layers of equal width, whose strips alternate */
    size_t layer_count;
    layer layers[MAX_LAYERS];
    struct gemm *next; /* in the program */
} gemm;

/* The part of a layer's weights that makes one panel of one k-block. */
typedef struct panel {
    const gemm *gemm;
    const layer *layer;
    size_t first_step, steps;
    size_t column, columns; /* `columns` excludes the padding */
    size_t width;           /* with the padding */
    const char *source;     /* the weights as the model has them, from column `source_column` on */
    size_t source_column;
} panel;

static inline size_t source_index(const panel *n, size_t k, size_t column)
{
    return n->layer->transposed ? (column - n->source_column) * n->gemm->depth + k
                                : k * n->layer->output.width + column;
}

static inline size_t strip_bytes(const gemm *p)
{
    return p->steps * p->step_bytes;
}

/* Returns the index of the strip that holds a column of a layer. */
static inline size_t strip_of_column(const gemm *p, const layer *y, size_t column)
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

/* For TILE_INT16. lower_int16 adds the step that quantizes `x`. scale_int16_columns sets the scales
 * of up to one strip of columns, and must run before pack_int16_panel packs them. */
void lower_int16(lowering *l, gemm *p, const qrt_operand *x);
void scale_int16_columns(const panel *n, size_t first, size_t count);
void pack_int16_panel(const panel *n, int16_t *to);

void run_gemm(const step *s, worker *w);
size_t gemm_scratch(const step *s, const kernel_set *kernels, const int64_t *capacity);

#endif
