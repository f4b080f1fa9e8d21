/* What the parts of the ONNX reader share. Their messages leave out the model's path, and give way
 * to one about damage if the reader's flag is set. */
#ifndef QRT_FORMATS_ONNX_READER_H
#define QRT_FORMATS_ONNX_READER_H

#include "core/formats/lower/source_node.h"
#include "core/formats/model.h"
#include "core/formats/onnx/wire.h"

/* The input that decides the If of a merged decoder. */
#define USE_CACHE_INPUT "use_cache_branch"

typedef struct reader {
    arena *arena;   /* the model's */
    arena *scratch; /* lasts until the reading ends */
    const char *path;
    model *model;
    int64_t opset;
    map external_files; /* location -> bytes */
    bool without_past;  /* USE_CACHE_INPUT is the constant false */
    int open_branches;
    map functions;
    size_t calls, inlined_bytes; /* of functions, so far */
    bool damaged;
    bool path_in_message; /* as it is when a shape rule has failed */
    qrt_error *error;
} reader;

typedef LIST(bytes) message_list;
typedef LIST(const char *) name_list;

/* A NodeProto. An absent input or output has an empty name. */
typedef struct onnx_node {
    const char *name, *op_type, *domain, *overload;
    name_list inputs, outputs;
    message_list attributes;
} onnx_node;

/* The messages of a GraphProto. */
typedef struct onnx_graph {
    LIST(onnx_node) nodes;
    message_list initializers, inputs, outputs;
} onnx_graph;

/* ---- read.c ---- */

/* Splits a GraphProto. If it has unsupported ops, lists them in the model and fails. */
qrt_status read_parts(reader *r, bytes proto, onnx_graph *parts);

/* ---- read_tensor.c ---- */

qrt_status read_element_type(reader *r, int64_t number, qrt_type *type);

/* The data lasts as long as the model and may be unaligned; the name is scratch. */
qrt_status read_tensor(reader *r, bytes proto, named_tensor *result);

/* ---- read_external.c ---- */

/* Where a tensor's `size` bytes lie, from the texts of its external_data; an absent one is NULL. */
typedef struct external_place {
    const char *location, *offset, *length;
} external_place;

qrt_status read_external(reader *r, const external_place *place, size_t size, bytes *content);

/* ---- read_node.c ---- */

onnx_node read_node(reader *r, bytes proto);
void drop_trailing_absent(name_list *names);

/* Whether `domain` is that of ONNX's own ops. */
bool is_default_domain(const char *domain);

/* The op's name, after its domain unless that is ONNX's. */
const char *qualified_op(arena *a, const onnx_node *source);

/* Appends what a supported node means, and sets one of `outputs` for each of its own. */
qrt_status add_canonical(reader *r, const onnx_node *source, value *const *inputs, value **outputs);

/* ---- read_if.c ---- */

bool is_if(const onnx_node *source);

/* Decides an If, and splits the branch that it takes. */
qrt_status choose_branch(reader *r, const onnx_node *source, const value *condition,
                         onnx_graph *branch);

/* ---- read_function.c ---- */

void read_function(reader *r, bytes proto);

/* Appends a NodeProto to the graph's nodes or, if it calls a function, that function's nodes. */
qrt_status append_node(reader *r, bytes proto, onnx_graph *parts);

/* ---- read_graph.c ---- */

/* Fills the model's graph, whatever the order of the nodes. */
qrt_status read_graph(reader *r, const onnx_graph *source);

/* For a graph that cannot be read: adds those of its inputs that can. */
void read_inputs_alone(reader *r, const onnx_graph *source);

#endif
