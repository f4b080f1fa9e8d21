/* Internals of the ONNX reader. Messages omit the model's path, which read.c adds. If `damaged` is
 * set, read.c replaces any message by one that says so. */
#ifndef QRT_FORMATS_ONNX_READER_H
#define QRT_FORMATS_ONNX_READER_H

#include "core/base/protobuf.h"
#include "core/base/stored.h"
#include "core/formats/lower/source_node.h"
#include "core/formats/model.h"

/* The input that decides the If of a merged decoder. */
#define USE_CACHE_INPUT "use_cache_branch"

typedef struct reader {
    arena *arena;   /* the model's */
    arena *scratch; /* lasts until the reading ends */
    const char *path;
    stored_file *file;
    bytes outline; /* what is parsed; see read_outline.c */
    model *model;
    int64_t opset;
    map external_files; /* location -> stored_file */
    bool without_past;  /* USE_CACHE_INPUT is the constant false */
    int open_branches;
    map functions;
    size_t calls, inlined_bytes; /* of functions, so far */
    bool damaged;
    bool path_in_message; /* the error already has the path, as a shape rule's does */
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

/* Splits a GraphProto into its messages. Lists any unsupported ops in the model, and fails. */
qrt_status read_parts(reader *r, bytes proto, onnx_graph *parts);

/* ---- read_outline.c ---- */

/* Sets `r->outline`, which lasts as long as `r->scratch`. */
void read_outline(reader *r);

/* Whether `content` is a part of the outline, and if so, where it starts in the file. */
bool find_in_file(const reader *r, bytes content, size_t *offset);

/* Returns `content` with all of its bytes, even those in the outline's holes. */
bytes read_past_holes(reader *r, bytes content);

/* ---- read_tensor.c ---- */

qrt_status read_element_type(reader *r, int64_t number, qrt_type *type);

/* The data lasts as long as the model and may be unaligned or stored; the name is in `r->scratch`.
 */
qrt_status read_tensor(reader *r, bytes proto, named_tensor *result);

/* ---- read_external.c ---- */

/* A tensor's external_data entries, as text; NULL for an absent entry. */
typedef struct external_place {
    const char *location, *offset, *length;
} external_place;

/* Finds the file that holds a tensor of `*size` bytes, and where. Sets `*size` to the length that
 * the entries give, if they give one. */
qrt_status find_external(reader *r, const external_place *place, stored_file **file, size_t *start,
                         size_t *size);

/* ---- read_node.c ---- */

onnx_node read_node(reader *r, bytes proto);
void drop_trailing_absent(name_list *names);

/* Reads the current field as a StringStringEntryProto. */
graph_property read_entry(reader *r, const message *m);

/* The last occurrence of a field. If there is none, NULL `data`, "" and `absent` respectively. */
bytes find_field(reader *r, bytes proto, uint32_t field);
const char *find_name(reader *r, bytes proto, uint32_t field);
int64_t find_integer(reader *r, bytes proto, uint32_t field, int64_t absent);

/* Whether `domain` is that of ONNX's own ops. */
bool is_default_domain(const char *domain);

/* The op's name, after its domain unless that is ONNX's. */
const char *qualified_op(arena *a, const onnx_node *source);

/* Appends the graph nodes for a supported node, and sets `outputs`, one for each of its outputs. */
qrt_status add_canonical(reader *r, const onnx_node *source, value *const *inputs, value **outputs);

/* ---- read_if.c ---- */

bool is_if(const onnx_node *source);

/* Evaluates an If's condition, and splits the chosen branch with read_parts. */
qrt_status choose_branch(reader *r, const onnx_node *source, const value *condition,
                         onnx_graph *branch);

/* ---- read_function.c ---- */

void read_function(reader *r, bytes proto);

/* Appends a NodeProto to the graph's nodes or, if it calls a function, that function's nodes. */
qrt_status append_node(reader *r, bytes proto, onnx_graph *parts);

/* ---- read_graph.c ---- */

/* Fills the model's graph, whatever the order of the nodes. */
qrt_status read_graph(reader *r, const onnx_graph *source);

/* For a graph with unsupported ops: adds whichever of its inputs can be read. */
void read_inputs_alone(reader *r, const onnx_graph *source);

#endif
