/* Encodes a graph as a ModelProto, straight from its weights to the file.
 *
 * A nested message is preceded by its length, so each encoder runs first on a stream that only
 * counts. A failed write stays on the file's stream, and is reported when the file is committed. */
#include "core/formats/onnx/onnx.h"
#include "core/formats/onnx/schema.h"
#include "core/formats/onnx/write/data.h"
#include "core/formats/onnx/write/decompose.h"
#include "core/formats/onnx/write/inputs.h"

#include <pb_encode.h>

#define QUOTED(text) #text
#define TEXT_OF(macro) QUOTED(macro)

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

static void encode_property(encoder *e, const void *item)
{
    const graph_property *property = item;
    put_text(e, ENTRY_KEY, property->key);
    put_text(e, ENTRY_VALUE, property->text);
}

/* ---- Tensors ---- */

static void put_place_entry(encoder *e, const char *key, size_t number)
{
    char text[sizeof "18446744073709551615"];
    snprintf(text, sizeof text, "%zu", number);
    put_message(e, TENSOR_EXTERNAL_DATA, encode_property, &(graph_property){key, text});
}

static void put_external_place(encoder *e, const initializer *constant)
{
    put_message(e, TENSOR_EXTERNAL_DATA, encode_property,
                &(graph_property){"location", constant->location});
    put_place_entry(e, "offset", constant->offset);
    put_place_entry(e, "length", tensor_bytes(&constant->content));
    put_integer(e, TENSOR_DATA_LOCATION, LOCATION_EXTERNAL);
}

static void encode_tensor(encoder *e, const void *item)
{
    const initializer *constant = item;
    const tensor *t = &constant->content;
    for (int i = 0; i < t->rank; i++)
        put_integer(e, TENSOR_DIMS, t->shape[constant->transposed ? t->rank - 1 - i : i]);
    put_integer(e, TENSOR_DATA_TYPE, t->type);
    put_text(e, TENSOR_NAME, constant->name);
    if (constant->location)
        put_external_place(e, constant);
    else if (put_length(e, TENSOR_RAW_DATA, tensor_bytes(t)))
        write_content(e->layout->graph->arena, constant, e->stream.state);
}

/* ---- Nodes ---- */

/* The graph holds a list of strings as one text, with commas between them. */
static void encode_text_list(encoder *e, const void *item)
{
    const attribute *a = item;
    put_text(e, ATTRIBUTE_FIELD_NAME, a->name);
    for (const char *text = a->data; *text; text += *text == ',') {
        const size_t length = strcspn(text, ",");
        pb_encode_tag(&e->stream, PB_WT_STRING, ATTRIBUTE_FIELD_STRINGS);
        pb_encode_string(&e->stream, (const pb_byte_t *)text, length);
        text += length;
    }
    put_integer(e, ATTRIBUTE_FIELD_TYPE, HOLDS_STRINGS);
}

static void encode_attribute(encoder *e, const void *item)
{
    static const int holds[] = {[ATTRIBUTE_INT] = HOLDS_INT,     [ATTRIBUTE_INTS] = HOLDS_INTS,
                                [ATTRIBUTE_FLOAT] = HOLDS_FLOAT, [ATTRIBUTE_FLOATS] = HOLDS_FLOATS,
                                [ATTRIBUTE_TEXT] = HOLDS_STRING, [ATTRIBUTE_TENSOR] = HOLDS_TENSOR};
    const attribute *a = item;
    if (strcmp(a->name, "activations") == 0) {
        encode_text_list(e, a);
        return;
    }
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

typedef struct body_attribute {
    const char *name;
    const file_layout *layout;
    size_t input_count;
} body_attribute;

static void put_graph(encoder *e, const char *name, size_t input_count);

static void encode_body(encoder *e, const void *item)
{
    const body_attribute *body = item;
    const file_layout *outer = e->layout;
    e->layout = body->layout;
    put_graph(e, body->name, body->input_count);
    e->layout = outer;
}

static void encode_body_attribute(encoder *e, const void *item)
{
    const body_attribute *body = item;
    put_text(e, ATTRIBUTE_FIELD_NAME, body->name);
    put_message(e, ATTRIBUTE_FIELD_GRAPH, encode_body, body);
    put_integer(e, ATTRIBUTE_FIELD_TYPE, HOLDS_GRAPH);
}

static void put_bodies(encoder *e, const node *n)
{
    const file_layout *layouts = e->layout->bodies[n->id];
    if (n->op == OP_LOOP) {
        put_message(e, NODE_ATTRIBUTE, encode_body_attribute,
                    &(body_attribute){"body", layouts, (size_t)listed_inputs(n)});
        return;
    }
    put_message(e, NODE_ATTRIBUTE, encode_body_attribute,
                &(body_attribute){"then_branch", &layouts[0], 0});
    put_message(e, NODE_ATTRIBUTE, encode_body_attribute,
                &(body_attribute){"else_branch", &layouts[1], 0});
}

static void encode_node(encoder *e, const void *item)
{
    const node *n = item;
    const char *const *names = e->layout->value_names;
    for (int i = 0; i < listed_inputs(n); i++)
        put_text(e, NODE_INPUT, n->inputs[i] ? names[n->inputs[i]->id] : "");
    for (int i = 0; i < n->output_count; i++)
        put_text(e, NODE_OUTPUT, names[n->outputs[i]->id]);
    put_text(e, NODE_NAME, e->layout->node_names[n->id]);
    put_text(e, NODE_OP_TYPE, node_text(n, WRITTEN_AS, op_row_of(n->op)->name));
    if (node_bodies(n).count) {
        put_bodies(e, n);
        return;
    }
    for (size_t i = 0; i < n->attributes.count; i++)
        if (strcmp(n->attributes.items[i].name, WRITTEN_AS) != 0)
            put_message(e, NODE_ATTRIBUTE, encode_attribute, &n->attributes.items[i]);
}

/* ---- Inputs and outputs ---- */

/* An extent that is neither a constant nor a symbol of an input is left unknown. */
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

/* If an input may have any rank, so may the outputs. */
static bool has_stated_rank(const graph *g, const value *v)
{
    for (size_t i = 0; i < g->rankless.count; i++)
        if (v->producer || strcmp(v->name, g->rankless.items[i]) == 0)
            return false;
    return true;
}

static void encode_tensor_type(encoder *e, const void *item)
{
    const value *v = item;
    put_integer(e, TENSOR_TYPE_ELEMENT, v->type);
    if (!v->rank_varies && has_stated_rank(e->layout->graph, v))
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

static void put_graph(encoder *e, const char *name, size_t input_count)
{
    const file_layout *layout = e->layout;
    const graph *g = layout->graph;
    for (size_t i = 0; i < layout->nodes.count; i++)
        put_message(e, GRAPH_NODE, encode_node, layout->nodes.items[i]);
    put_text(e, GRAPH_NAME, name);
    for (size_t i = 0; i < layout->initializers.count; i++)
        put_message(e, GRAPH_INITIALIZER, encode_tensor, &layout->initializers.items[i]);
    for (size_t i = 0; i < input_count; i++)
        put_message(e, GRAPH_INPUT, encode_value_info, g->inputs.items[i]);
    for (size_t i = 0; i < g->outputs.count; i++)
        put_message(e, GRAPH_OUTPUT, encode_value_info, g->outputs.items[i].value);
}

static void encode_graph(encoder *e, const void *item)
{
    put_graph(e, "main", ((const graph *)item)->inputs.count);
}

static void encode_opset(encoder *e, const void *item)
{
    put_text(e, OPSET_DOMAIN, item);
    put_integer(e, OPSET_VERSION, e->layout->opset);
}

/* The opset comes last, so that a file cut short anywhere is refused. */
static void encode_model(encoder *e, const void *item)
{
    const graph *g = item;
    put_integer(e, MODEL_IR_VERSION, ir_version_of(e->layout->opset));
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

/* ---- Files ---- */

typedef struct write_job {
    arena *arena;
    const onnx_part *parts;
    size_t count;
    const char *folder;    /* NULL if the one part's name is its path */
    const char *data_name; /* NULL to keep the weights in the one part, if they fit */
} write_job;

static qrt_status prepare(arena *a, const graph *source, file_layout *layout, qrt_error *error)
{
    graph *g = graph_clone(a, source);
    graph_set_property(g, FORMAT_VERSION_KEY, TEXT_OF(FORMAT_VERSION));
    TRY(restore_optional_inputs(g, error));
    TRY(guard_assumptions(g, error));
    const int opset = opset_to_write(g);
    TRY(decompose(g, opset, error));
    while (g->outputs.count > source->outputs.count)
        graph_remove_output(g, g->outputs.count - 1);
    TRY(lay_out(g, layout, error));
    layout->opset = opset;
    return QRT_OK;
}

qrt_status onnx_fingerprint(arena *a, const graph *g, uint64_t *fingerprint, qrt_error *error)
{
    file_layout layout;
    TRY(prepare(a, g, &layout, error));
    *fingerprint = layout_fingerprint(&layout);
    return QRT_OK;
}

static bool fits_one_file(const file_layout *layout)
{
    return encoded_size(layout, encode_model, layout->graph) <= INT32_MAX;
}

static qrt_status open_data(const write_job *job, data_file *data, qrt_error *error)
{
    arena *a = job->arena;
    if (job->data_name)
        return data_file_open(a, job->folder, job->data_name, data, error);
    const char *path = job->parts->name;
    const char *name = arena_printf(a, "%s" EXTERNAL_DATA_SUFFIX, basename(path));
    return data_file_open(a, path_folder(a, path), name, data, error);
}

static qrt_status write_part(const write_job *job, const onnx_part *part, data_file *data,
                             output_file **file, qrt_error *error)
{
    arena *a = job->arena;
    const char *path = job->folder ? path_join(a, job->folder, part->name) : part->name;
    file_layout layout;
    const qrt_status status = prepare(a, part->graph, &layout, error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "%s", path);
    if (!data->file && (job->data_name || !fits_one_file(&layout)))
        TRY(open_data(job, data, error));
    if (data->file)
        data_file_add(data, &layout);
    if (!fits_one_file(&layout))
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: the nodes alone need more than the 2 GiB that an ONNX file holds", path);
    TRY(output_file_open(a, path, file, error));
    encoder e = {{.callback = write_to_file, .state = (*file)->stream, .max_size = SIZE_MAX},
                 &layout};
    encode_model(&e, layout.graph);
    return QRT_OK;
}

/* No file is committed until all are written, and the weights are committed before the graphs. */
static qrt_status write_parts(void *context, qrt_error *error)
{
    write_job *job = context;
    job->arena = arena_create(NULL);
    output_file **files = ARENA_NEW(job->arena, output_file *, job->count);
    data_file data = {0};
    for (size_t i = 0; i < job->count; i++)
        TRY(write_part(job, &job->parts[i], &data, &files[i], error));
    if (data.file)
        TRY(output_file_commit(data.file, error));
    for (size_t i = 0; i < job->count; i++)
        TRY(output_file_commit(files[i], error));
    return QRT_OK;
}

qrt_status onnx_write_shared(const onnx_part *parts, size_t count, const char *folder,
                             const char *data_name, qrt_error *error)
{
    write_job job = {.parts = parts, .count = count, .folder = folder, .data_name = data_name};
    const qrt_status status = guarded(write_parts, &job, error);
    arena_destroy(job.arena);
    return status;
}

qrt_status onnx_write(const graph *g, const char *path, qrt_error *error)
{
    return onnx_write_shared(&(onnx_part){path, g}, 1, NULL, NULL, error);
}
