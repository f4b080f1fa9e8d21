/* Internals of the ONNX reader. Messages omit the model's path, which model.c adds. If `damaged` is
 * set, model.c replaces any message by one that says so. */
#ifndef QRT_FORMATS_ONNX_READ_READER_H
#define QRT_FORMATS_ONNX_READ_READER_H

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
    bytes outline; /* what is parsed; see outline.c */
    model *model;
    int64_t ir_version, opset;
    map external_files; /* location -> stored_file */
    bool without_past;  /* USE_CACHE_INPUT is the constant false */
    size_t variable_count, body_count, nodes_read;
    const struct onnx_graph *main;
    map functions;
    size_t calls, inlined_bytes; /* of functions, so far */
    bool damaged;
    bool path_in_message; /* the error already has the path, as a shape rule's does */
    qrt_error *error;
} reader;

typedef LIST(bytes) message_list;
typedef LIST(const char *) name_list;

/* What a name stands for, within the graph that defines it and that graph's subgraphs. */
typedef struct variable {
    const char *name;
    size_t id;
    const struct onnx_graph *owner;
    size_t
        last_use; /* the position of its last reader in `owner`, from 1; SIZE_MAX for an output */
} variable;
typedef LIST(variable *) variable_list;

typedef struct subgraph {
    const char *attribute;
    struct onnx_graph *graph;
} subgraph;

/* A NodeProto. An absent input or output has an empty name. */
typedef struct onnx_node {
    const char *name, *op_type, *domain, *overload;
    name_list inputs, outputs;
    message_list attributes; /* but for the subgraphs */
    LIST(subgraph) subgraphs;
    /* Set by resolve_names. `reads` has one entry for each input, NULL if it is absent, and then
     * the outer variables that the subgraphs read. */
    variable_list reads, writes;
} onnx_node;

/* A graph's initializers, inputs or outputs. */
typedef struct named_messages {
    message_list protos;
    name_list names;
    variable_list variables; /* set by resolve_names; NULL for an output that nothing defines */
} named_messages;

/* The messages of a GraphProto. */
typedef struct onnx_graph {
    LIST(onnx_node) nodes;
    named_messages initializers, inputs, outputs;
} onnx_graph;

/* ---- model.c ---- */

/* Lists in the model the unsupported ops of the whole file, subgraphs included, and fails. */
qrt_status refuse_unsupported_ops(reader *r);

/* ---- outline.c ---- */

/* Sets `r->outline`, which lasts as long as `r->scratch`. */
void read_outline(reader *r);

/* Whether `content` is a part of the outline, and if so, where it starts in the file. */
bool find_in_file(const reader *r, bytes content, size_t *offset);

/* Returns `content` with all of its bytes, even those in the outline's holes. */
bytes read_past_holes(reader *r, bytes content);

/* ---- tensor.c ---- */

qrt_status read_element_type(reader *r, int64_t number, qrt_type *type);

/* The data lasts as long as the model and may be unaligned or stored; the name is in `r->scratch`.
 */
qrt_status read_tensor(reader *r, bytes proto, named_tensor *result);

/* ---- external.c ---- */

/* A tensor's external_data entries, as text; NULL for an absent entry. */
typedef struct external_place {
    const char *location, *offset, *length;
} external_place;

/* Finds the file that holds a tensor of `*size` bytes, and where. Sets `*size` to the length that
 * the entries give, if they give one. */
qrt_status find_external(reader *r, const external_place *place, stored_file **file, size_t *start,
                         size_t *size);

/* ---- node.c ---- */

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

/* Whether the node is ONNX's own op of that name. */
bool is_op(const onnx_node *source, const char *op_type);

/* Whether the node is one that runs subgraphs. */
bool is_control_flow(const onnx_node *source);

/* Sets up `src` to build in `g`, with the node's attributes and with no inputs or outputs. */
qrt_status open_source_node(reader *r, graph *g, const onnx_node *source, source_node *src);

/* Appends the graph nodes for a supported node, and sets `outputs`, one for each of its outputs. */
qrt_status add_canonical(reader *r, graph *g, const onnx_node *source, value *const *inputs,
                         value **outputs);

/* ---- function.c ---- */

void read_function(reader *r, bytes proto);

/* Splits a GraphProto and its subgraphs into their messages, and inlines the calls of functions. */
qrt_status split_graph(reader *r, bytes proto, onnx_graph *parts);

/* ---- names.c ---- */

/* Gives each name in the graph and its subgraphs a variable, and puts the nodes in an order that
 * can be run. A file that is already in order keeps its order. */
qrt_status resolve_names(reader *r, onnx_graph *g);

/* ---- graph.c ---- */

/* Fills the model's graph. The names must be resolved. */
qrt_status read_graph(reader *r, const onnx_graph *source);

/* For a graph with unsupported ops: adds whichever of its inputs can be read. */
void read_inputs_alone(reader *r, const onnx_graph *source);

#endif
