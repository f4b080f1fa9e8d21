/* Encodes a graph as a ModelProto, straight from its weights to the file.
 *
 * A nested message is preceded by its length, so each encoder runs first on a stream that only
 * counts. A failed write stays on the file's stream, and is reported when the file is committed. */
#include "core/base/file.h"
#include "core/formats/onnx/decompose.h"
#include "core/formats/onnx/layout.h"
#include "core/formats/onnx/onnx.h"
#include "core/formats/onnx/schema.h"

#include <pb_encode.h>

#define QUOTED(text) #text
#define TEXT_OF(macro) QUOTED(macro)

enum {
    WRITTEN_IR_VERSION = 8, /* the first to have opset 17, which the most runtimes load */
    PIECE_BYTES = 4 << 20,
    BAND_COLUMNS = 64
};

typedef struct encoder {
    pb_ostream_t stream;
    const file_layout *layout;
} encoder;

typedef void encode_function(encoder *e, const void *item);

static bool only_counts(const encoder *e)
{
    return e->stream.callback == NULL;
}

static size_t encoded_size(const file_layout *layout, encode_function *encode, const void *item)
{
    encoder counter = {PB_OSTREAM_SIZING, layout};
    encode(&counter, item);
    return counter.stream.bytes_written;
}

/* ---- Fields ---- */

static void put_integer(encoder *e, uint32_t field, int64_t number)
{
    pb_encode_tag(&e->stream, PB_WT_VARINT, field);
    pb_encode_varint(&e->stream, (uint64_t)number);
}

static void put_float(encoder *e, uint32_t field, float number)
{
    pb_encode_tag(&e->stream, PB_WT_32BIT, field);
    pb_encode_fixed32(&e->stream, &number);
}

static void put_text(encoder *e, uint32_t field, const char *text)
{
    pb_encode_tag(&e->stream, PB_WT_STRING, field);
    pb_encode_string(&e->stream, (const pb_byte_t *)text, strlen(text));
}

/* Starts a field of `size` bytes, and returns whether the caller has to write them. */
static bool put_length(encoder *e, uint32_t field, size_t size)
{
    pb_encode_tag(&e->stream, PB_WT_STRING, field);
    pb_encode_varint(&e->stream, size);
    if (only_counts(e))
        pb_write(&e->stream, NULL, size);
    return !only_counts(e);
}

static void put_message(encoder *e, uint32_t field, encode_function *encode, const void *item)
{
    if (put_length(e, field, encoded_size(e->layout, encode, item)))
        encode(e, item);
}

/* ---- Tensors ---- */

static void write_elements(encoder *e, const tensor *t)
{
    const uint8_t *data = t->data;
    for (size_t done = 0, size = tensor_bytes(t); done < size; done += PIECE_BYTES) {
        size_t piece = size - done < PIECE_BYTES ? size - done : PIECE_BYTES;
        pb_write(&e->stream, data + done, piece);
        file_evict(data + done, piece);
    }
}

static inline void copy_columns(uint8_t *band, const uint8_t *first, size_t rows, size_t columns,
                                size_t count, size_t width)
{
    for (size_t row = 0; row < rows; row++)
        for (size_t i = 0; i < count; i++)
            memcpy(band + (i * rows + row) * width, first + (row * columns + i) * width, width);
}

static void write_transposed(encoder *e, const tensor *matrix)
{
    size_t rows = matrix->shape[0];
    size_t columns = matrix->shape[1];
    size_t width = type_bytes(matrix->type);
    arena *scratch = arena_create(e->layout->graph->arena);
    uint8_t *band =
        arena_alloc(scratch, rows * (columns < BAND_COLUMNS ? columns : BAND_COLUMNS), width);
    for (size_t column = 0; column < columns; column += BAND_COLUMNS) {
        size_t count = columns - column < BAND_COLUMNS ? columns - column : BAND_COLUMNS;
        const uint8_t *first = (const uint8_t *)matrix->data + column * width;
        /* A constant width turns each copy into one move. */
        if (width == 1)
            copy_columns(band, first, rows, columns, count, 1);
        else
            copy_columns(band, first, rows, columns, count, width);
        pb_write(&e->stream, band, count * rows * width);
    }
    arena_destroy(scratch);
    file_evict(matrix->data, tensor_bytes(matrix));
}

static void encode_tensor(encoder *e, const void *item)
{
    const initializer *constant = item;
    const tensor *t = &constant->content;
    for (int i = 0; i < t->rank; i++)
        put_integer(e, TENSOR_DIMS, t->shape[constant->transposed ? t->rank - 1 - i : i]);
    put_integer(e, TENSOR_DATA_TYPE, t->type);
    put_text(e, TENSOR_NAME, constant->name);
    if (!put_length(e, TENSOR_RAW_DATA, tensor_bytes(t)))
        return;
    if (constant->transposed)
        write_transposed(e, t);
    else
        write_elements(e, t);
}

/* ---- Nodes ---- */

static void encode_attribute(encoder *e, const void *item)
{
    static const int holds[] = {[ATTRIBUTE_INT] = HOLDS_INT,     [ATTRIBUTE_INTS] = HOLDS_INTS,
                                [ATTRIBUTE_FLOAT] = HOLDS_FLOAT, [ATTRIBUTE_FLOATS] = HOLDS_FLOATS,
                                [ATTRIBUTE_TEXT] = HOLDS_STRING, [ATTRIBUTE_TENSOR] = HOLDS_TENSOR};
    const attribute *a = item;
    const int64_t *integers = a->data;
    const float *reals = a->data;
    put_text(e, ATTRIBUTE_FIELD_NAME, a->name);
    if (a->kind == ATTRIBUTE_INT)
        put_integer(e, ATTRIBUTE_FIELD_INT, *integers);
    else if (a->kind == ATTRIBUTE_FLOAT)
        put_float(e, ATTRIBUTE_FIELD_FLOAT, *reals);
    else if (a->kind == ATTRIBUTE_TEXT)
        put_text(e, ATTRIBUTE_FIELD_STRING, a->data);
    else if (a->kind == ATTRIBUTE_TENSOR)
        put_message(e, ATTRIBUTE_FIELD_TENSOR, encode_tensor,
                    &(initializer){a->name, .content = *(const tensor *)a->data});
    for (size_t i = 0; a->kind == ATTRIBUTE_INTS && i < a->count; i++)
        put_integer(e, ATTRIBUTE_FIELD_INTS, integers[i]);
    for (size_t i = 0; a->kind == ATTRIBUTE_FLOATS && i < a->count; i++)
        put_float(e, ATTRIBUTE_FIELD_FLOATS, reals[i]);
    put_integer(e, ATTRIBUTE_FIELD_TYPE, holds[a->kind]);
}

static void encode_node(encoder *e, const void *item)
{
    const node *n = item;
    const char *const *names = e->layout->value_names;
    int input_count = n->input_count;
    while (input_count > 0 && !n->inputs[input_count - 1])
        input_count--;
    for (int i = 0; i < input_count; i++)
        put_text(e, NODE_INPUT, n->inputs[i] ? names[n->inputs[i]->id] : "");
    for (int i = 0; i < n->output_count; i++)
        put_text(e, NODE_OUTPUT, names[n->outputs[i]->id]);
    put_text(e, NODE_NAME, e->layout->node_names[n->id]);
    put_text(e, NODE_OP_TYPE, op_row_of(n->op)->name);
    for (size_t i = 0; i < n->attributes.count; i++)
        put_message(e, NODE_ATTRIBUTE, encode_attribute, &n->attributes.items[i]);
}

/* ---- Inputs and outputs ---- */

/* An extent that is neither a number nor an input's is left unknown. */
static void encode_dimension(encoder *e, const void *item)
{
    const dim *d = item;
    if (d->kind == DIM_CONSTANT)
        put_integer(e, DIMENSION_VALUE, d->value);
    else if (e->layout->extent_names[d->id])
        put_text(e, DIMENSION_PARAM, e->layout->extent_names[d->id]);
}

static void encode_shape(encoder *e, const void *item)
{
    const value *v = item;
    for (int i = 0; i < v->rank; i++)
        put_message(e, SHAPE_DIM, encode_dimension, v->shape[i]);
}

static void encode_tensor_type(encoder *e, const void *item)
{
    const value *v = item;
    put_integer(e, TENSOR_TYPE_ELEMENT, v->type);
    put_message(e, TENSOR_TYPE_SHAPE, encode_shape, v);
}

static void encode_type(encoder *e, const void *item)
{
    put_message(e, TYPE_TENSOR, encode_tensor_type, item);
}

static void encode_value_info(encoder *e, const void *item)
{
    const value *v = item;
    put_text(e, VALUE_INFO_NAME, e->layout->value_names[v->id]);
    put_message(e, VALUE_INFO_TYPE, encode_type, v);
}

/* ---- The model ---- */

static void encode_graph(encoder *e, const void *item)
{
    const graph *g = item;
    const file_layout *layout = e->layout;
    for (size_t i = 0; i < layout->nodes.count; i++)
        put_message(e, GRAPH_NODE, encode_node, layout->nodes.items[i]);
    put_text(e, GRAPH_NAME, "main");
    for (size_t i = 0; i < layout->initializers.count; i++)
        put_message(e, GRAPH_INITIALIZER, encode_tensor, &layout->initializers.items[i]);
    for (size_t i = 0; i < g->inputs.count; i++)
        put_message(e, GRAPH_INPUT, encode_value_info, g->inputs.items[i]);
    for (size_t i = 0; i < g->outputs.count; i++)
        put_message(e, GRAPH_OUTPUT, encode_value_info, g->outputs.items[i].value);
}

static void encode_opset(encoder *e, const void *item)
{
    put_text(e, OPSET_DOMAIN, item);
    put_integer(e, OPSET_VERSION, WRITTEN_OPSET);
}

static void encode_property(encoder *e, const void *item)
{
    const graph_property *property = item;
    put_text(e, ENTRY_KEY, property->key);
    put_text(e, ENTRY_VALUE, property->text);
}

/* The opset comes last, so that a file cut short anywhere is refused. */
static void encode_model(encoder *e, const void *item)
{
    const graph *g = item;
    put_integer(e, MODEL_IR_VERSION, WRITTEN_IR_VERSION);
    put_text(e, MODEL_PRODUCER_NAME, "qrt");
    put_message(e, MODEL_GRAPH, encode_graph, g);
    for (size_t i = 0; i < g->properties.count; i++)
        put_message(e, MODEL_METADATA, encode_property, &g->properties.items[i]);
    put_message(e, MODEL_OPSET_IMPORT, encode_opset, "");
}

static bool write_to_file(pb_ostream_t *stream, const pb_byte_t *data, size_t size)
{
    return fwrite(data, 1, size, stream->state) == size;
}

typedef struct write_job {
    arena *arena;
    const graph *graph;
    const char *path;
} write_job;

static qrt_status prepare(graph *g, file_layout *layout, qrt_error *error)
{
    graph_set_property(g, FORMAT_VERSION_KEY, TEXT_OF(FORMAT_VERSION));
    TRY(decompose(g, error));
    TRY(lay_out(g, layout, error));
    size_t size = encoded_size(layout, encode_model, g);
    if (size > INT32_MAX)
        return FAIL(error, QRT_UNSUPPORTED,
                    "the model needs %zu bytes, and an ONNX file holds at most 2 GiB; "
                    "writing external data is not supported yet",
                    size);
    return QRT_OK;
}

static qrt_status write_model(void *context, qrt_error *error)
{
    write_job *job = context;
    job->arena = arena_create(NULL);
    graph *g = graph_clone(job->arena, job->graph);
    file_layout layout;
    qrt_status status = prepare(g, &layout, error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "%s", job->path);
    output_file *file = NULL;
    TRY(output_file_open(job->arena, job->path, &file, error));
    encoder e = {{.callback = write_to_file, .state = file->stream, .max_size = SIZE_MAX}, &layout};
    encode_model(&e, g);
    return output_file_commit(file, error);
}

qrt_status onnx_write(const graph *g, const char *path, qrt_error *error)
{
    write_job job = {.graph = g, .path = path};
    qrt_status status = guarded(write_model, &job, error);
    arena_destroy(job.arena);
    return status;
}
