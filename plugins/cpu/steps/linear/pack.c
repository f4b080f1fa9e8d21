/* Packs the weights of every Linear, as gemm.h describes. */
#include "pages.h"
#include "steps/linear/gemm.h"
#include "steps/steps.h"

/* Each packing thread keeps one source matrix resident, and more threads add little speed. */
enum { MAX_PACKING_THREADS = 8 };

typedef struct packing {
    const lowering *lowering;
    _Atomic size_t taken; /* the next layer to pack, counted across all GEMM steps */
} packing;

/* For transposed weights, where a column's k-step is contiguous: copies `unit` bytes at a time. */
static inline void copy_columns(const panel *n, size_t steps, size_t unit, char *restrict to)
{
    const size_t element = unit / n->gemm->step_depth, width = n->width;
    const size_t stride = n->gemm->depth * element, columns = n->columns;
    const char *restrict from =
        n->source + (n->column - n->source_column) * stride + n->first_step * unit;
    /* Copy a few columns at a time, because many source rows would map to one cache set. */
    enum { TOGETHER = 8 };
    for (size_t first = 0; first < columns; first += TOGETHER) {
        const size_t end = smaller(first + TOGETHER, columns);
        for (size_t s = 0; s < steps; s++)
            for (size_t c = first; c < end; c++)
                memcpy(to + (s * width + c) * unit, from + c * stride + s * unit, unit);
    }
}

/* For untransposed weights: interleaves `group` rows of bytes into each k-step. */
static inline void interleave_rows(const panel *n, size_t steps, size_t group, char *restrict to)
{
    const size_t stride = n->layer->output.width, columns = n->columns, width = n->width;
    const char *restrict from = n->source + n->first_step * group * stride + n->column;
    for (size_t s = 0; s < steps; s++, from += group * stride, to += width * group)
        for (size_t c = 0; c < columns; c++)
            for (size_t g = 0; g < group; g++)
                to[c * group + g] = from[g * stride + c];
}

static void pack_bytes(const panel *n, char *to)
{
    const size_t group = n->gemm->step_depth, row_bytes = n->width * group;
    const size_t first = n->first_step * group;
    const size_t depth = smaller(n->steps * group, n->gemm->depth - first);
    const size_t whole = depth / group;
    if (n->layer->transposed && group == 1)
        copy_columns(n, whole, 1, to);
    else if (group == 1)
        interleave_rows(n, whole, 1, to);
    else if (n->layer->transposed && group == STEP_BYTES)
        copy_columns(n, whole, STEP_BYTES, to);
    else if (n->layer->transposed)
        copy_columns(n, whole, STEP_BYTES / 2, to);
    else if (group == STEP_BYTES)
        interleave_rows(n, whole, STEP_BYTES, to);
    else
        interleave_rows(n, whole, STEP_BYTES / 2, to);

    /* Pack the last k-step if it is partial, then shift uint8 weights to int8. */
    const char zero = n->layer->weight->type == QRT_U8 ? (char)SIGNED_QUANTIZED_OFFSET : 0;
    for (size_t k = whole * group; k < n->steps * group; k++)
        for (size_t c = 0; c < n->columns; c++)
            to[whole * row_bytes + c * group + k % group] =
                k < depth ? n->source[source_index(n, first + k, n->column + c)] : zero;
    for (size_t s = 0; zero && s < n->steps; s++)
        for (size_t i = 0; i < n->columns * group; i++)
            to[s * row_bytes + i] ^= zero;
}

/* Dequantizes weights to FP32, as is needed when their scales vary along the depth. */
static void widen_bytes(const panel *n, float *to)
{
    const qrt_operand *weight = n->layer->weight;
    for (size_t s = 0; s < n->steps; s++) {
        for (size_t c = 0; c < n->columns; c++) {
            const size_t index = source_index(n, n->first_step + s, n->column + c);
            const size_t channel = weight_channel(n->layer, n->first_step + s, n->column + c);
            const int32_t q = weight->type == QRT_I8 ? ((const int8_t *)n->source)[index]
                                                     : ((const uint8_t *)n->source)[index];
            to[s * n->width + c] =
                (float)(q - zero_point_at(weight->quant, channel)) * weight->quant->scales[channel];
        }
    }
}

static void pack_panel(const panel *n, void *to)
{
    if (n->gemm->kind == TILE_INT16)
        pack_int16_panel(n, to);
    else if (n->gemm->kind != TILE_FLOATS)
        pack_bytes(n, to);
    else if (n->layer->weight->quant)
        widen_bytes(n, to);
    else if (n->layer->transposed)
        copy_columns(n, n->steps, sizeof(float), to);
    else
        for (size_t s = 0; s < n->steps; s++)
            memcpy((float *)to + s * n->width,
                   n->source + source_index(n, n->first_step + s, n->column) * sizeof(float),
                   n->columns * sizeof(float));
}

/* Accumulates the columns' zero-point offsets: a row of zero points times the k-block. */
static void add_offsets(const tile_set *tiles, const panel *n, const char *k_block, size_t column)
{
    const uint32_t ones = tiles->quantized_bytes == 1 ? 0x01010101 : 0x00010001;
    uint32_t zero_points[K_BLOCK_BYTES / (STRIP_COLUMNS * STEP_BYTES / sizeof(int16_t))];
    for (size_t s = 0; s < n->steps; s++)
        zero_points[s] = ones * (uint32_t)n->gemm->quantizer.zero_point;
    tiles->multiply[TILE_BYTES](&(tile){.rows = 1,
                                        .columns = STRIP_COLUMNS,
                                        .steps = n->steps,
                                        .a = zero_points,
                                        .b = k_block,
                                        .sums = n->layer->offsets + column,
                                        .resume = true,
                                        .prefetch = (uintptr_t)k_block});
}

/* Packs one k-block of a strip, and returns its end. */
static char *pack_k_block(const tile_set *tiles, panel n, size_t strip, char *k_block)
{
    const size_t width = n.layer->output.width, bytes = n.steps * n.gemm->step_bytes;
    for (n.column = strip; n.column < smaller(strip + STRIP_COLUMNS, width); n.column += n.width) {
        n.columns = smaller(width - n.column, n.width);
        pack_panel(&n, k_block + bytes / STRIP_COLUMNS * (n.column - strip));
    }
    if (n.gemm->kind == TILE_BYTES)
        add_offsets(tiles, &n, k_block, strip);
    return k_block + bytes;
}

/* Transposed weights are read a strip at a time, which is then packed from the cache. */
static void pack_layer(const device *d, weight_reader *reader, const gemm *p, const layer *y)
{
    const size_t width = y->output.width;
    panel n = {.gemm = p, .layer = y, .width = d->isa.kernels->tiles->panel_columns};
    for (size_t strip = 0; strip < width; strip += STRIP_COLUMNS) {
        const size_t columns = smaller(width - strip, STRIP_COLUMNS);
        if (y->transposed || strip == 0) {
            n.source_column = strip;
            n.source = read_weights(reader, y->weight, strip * p->depth,
                                    (y->transposed ? columns : width) * p->depth);
        }
        if (!n.source)
            return;
        char *to = p->weights + strip_of_column(p, y, strip) * strip_bytes(p);
        fault_in(to, strip_bytes(p));
        if (columns < STRIP_COLUMNS)
            memset(to, 0, strip_bytes(p));
        if (p->kind == TILE_INT16)
            scale_int16_columns(&n, strip, columns);
        for (n.first_step = 0; n.first_step < p->steps; n.first_step += p->block_steps) {
            n.steps = smaller(p->block_steps, p->steps - n.first_step);
            to = pack_k_block(d->isa.kernels->tiles, n, strip, to);
        }
    }
}

static void pack_layers(void *context, size_t thread)
{
    packing *job = context;
    if (thread >= MAX_PACKING_THREADS)
        return;
    weight_reader reader = weight_reader_for(job->lowering);
    size_t index = 0, mine = job->taken++;
    for (const gemm *p = job->lowering->first_gemm; p; p = p->next) {
        for (size_t i = 0; i < p->layer_count; i++) {
            if (index++ == mine) {
                pack_layer(job->lowering->program->device, &reader, p, &p->layers[i]);
                mine = job->taken++;
            }
        }
    }
    weight_reader_release(&reader);
}

size_t gemm_weight_bytes(const lowering *l)
{
    size_t bytes = 0;
    for (const gemm *p = l->first_gemm; p; p = p->next)
        bytes += p->strips * strip_bytes(p);
    return bytes;
}

void pack_gemms(const lowering *l, char *memory, qrt_team *team)
{
    for (gemm *p = l->first_gemm; p; p = p->next) {
        p->weights = memory;
        memory += p->strips * strip_bytes(p);
    }
    team->enter(team, pack_layers, &(packing){.lowering = l});
}
