/* Embedding. Only the rows that the ids pick are read, since core may have loaded no others. */
#include "steps/row_step.h"
#include "steps/steps.h"

enum { MAX_LOOKUPS = 4 };

typedef struct lookup {
    const qrt_operand *table, *ids;
    slot_id id_slot;
} lookup;

typedef struct embedding {
    row_step rows;
    size_t count;
    lookup lookups[MAX_LOOKUPS];
} embedding;

const char *claim_embedding(const qrt_node *node)
{
    if (!fixed_width(node->outputs[0]))
        return "the tables are empty";
    for (size_t i = 0; i + 1 < node->input_count; i += 2) {
        const qrt_operand *table = node->inputs[i];
        if (!table)
            continue;
        const bool bytes = table->type == QRT_I8 || table->type == QRT_U8;
        if (!table->constant || (table->quant ? !bytes : table->type != QRT_F32))
            return "a table must be a constant: FP32, or quantized int8 or uint8";
        if (node->inputs[i + 1]->quant)
            return "ids cannot be quantized";
    }
    return NULL;
}

static void add_floats(const char *restrict row, size_t width, float *restrict y)
{
    for (size_t i = 0; i < width; i++) {
        float element;
        memcpy(&element, row + i * sizeof element, sizeof element);
        y[i] += element;
    }
}

/* Flipping the top bit of a signed byte adds 128 to it, which lets one loop serve both types. */
static void add_bytes(const qrt_operand *table, size_t id, size_t width, float *restrict y)
{
    const uint8_t *restrict row = (const uint8_t *)table->constant + id * width;
    const qrt_quant *q = table->quant;
    const int32_t flip = table->type == QRT_I8 ? SIGNED_QUANTIZED_OFFSET : 0;
    const bool per_channel = q->granularity == QRT_PER_CHANNEL;
    if (per_channel && q->axis == 1) {
        for (size_t i = 0; i < width; i++)
            y[i] += (float)((row[i] ^ flip) - flip - zero_point_at(q, i)) * q->scales[i];
        return;
    }
    const float scale = q->scales[per_channel ? id : 0];
    const int32_t zero_point = zero_point_at(q, per_channel ? id : 0) + flip;
    for (size_t i = 0; i < width; i++)
        y[i] += (float)((row[i] ^ flip) - zero_point) * scale;
}

/* Returns the table row for output `row`, or a negative number if the id is out of range. */
static int64_t table_row(const lookup *u, const worker *w, size_t row)
{
    const size_t count = extent(w, u->ids->count);
    if (!count)
        return -1;
    const void *ids = w->addresses[u->id_slot];
    const int64_t id = u->ids->type == QRT_I64 ? ((const int64_t *)ids)[row % count]
                                               : ((const int32_t *)ids)[row % count];
    if (id >= u->table->shape[0])
        return -1;
    return id < 0 ? id + u->table->shape[0] : id;
}

/* A large table is in no cache, and the processor cannot guess which row comes next. */
static void prefetch_lookup(const lookup *u, const worker *w, size_t row, size_t width)
{
    const int64_t id = table_row(u, w, row);
    const size_t bytes = width * (u->table->quant ? 1 : sizeof(float));
    if (id >= 0)
        prefetch_l1((const char *)u->table->constant + (size_t)id * bytes, bytes);
}

static void embed_row(const row_step *s, worker *w, size_t row, float *y)
{
    const embedding *e = (const embedding *)s;
    const size_t width = s->output.width;
    memset(y, 0, width * sizeof *y);
    for (const lookup *u = e->lookups; u < e->lookups + e->count; u++) {
        prefetch_lookup(u, w, row + 1, width);
        const int64_t id = table_row(u, w, row);
        if (id < 0)
            w->problem = "an id is outside its embedding table";
        else if (u->table->quant)
            add_bytes(u->table, (size_t)id, width, y);
        else
            add_floats((const char *)u->table->constant + (size_t)id * width * sizeof *y, width, y);
    }
}

bool lower_embedding(lowering *l, const qrt_node *node)
{
    embedding *e = lower_alloc(l, sizeof *e);
    if (!e)
        return false;
    e->rows.make_row = embed_row;
    for (size_t i = 0; i + 1 < node->input_count; i += 2)
        if (node->inputs[i])
            e->lookups[e->count++] = (lookup){node->inputs[i], node->inputs[i + 1],
                                              lower_values(l, node->inputs[i + 1])};
    lower_row_step(l, &e->rows, node->outputs[0], fixed_width(node->outputs[0]), "embedding");
    return true;
}
