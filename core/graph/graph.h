/* The one graph type: nodes in an order that can be run, joined by values.
 *
 * A value is a graph input, a constant, or one output of one node. Everything lives in the graph's
 * arena, so a removed node or value stays readable. Change inputs only through these functions,
 * which keep the lists of uses. Names are for people and need not be unique, except those of the
 * graph's inputs and of its outputs. */
#ifndef QRT_GRAPH_GRAPH_H
#define QRT_GRAPH_GRAPH_H

#include "core/graph/dim.h"
#include "core/graph/op_id.h"

/* The most nodes that a model's file may have, once its functions are inlined. */
enum { MAX_NODES = 1 << 20 };

/* Integer and bool tensors up to this size can carry their elements as dims. */
#define MAX_SYMBOLIC_ELEMENTS 64

typedef struct node node;
typedef struct value value;

/* One input slot of a node. */
typedef struct use {
    node *node;
    int slot;
    struct use *previous, *next;
} use;

struct value {
    const char *name;
    uint32_t id;   /* below the graph's value_ids */
    qrt_type type; /* type and shape are set by the reader or by the producer's shape rule */
    int rank;
    const dim *shape[QRT_MAX_RANK];
    const void *data;           /* a constant's elements, immutable; large ones may be unaligned */
    const dim *const *elements; /* of a small tensor that follows from shapes alone, or NULL */
    /* An If's result whose rank differs between the branches. No node reads it: it is only an
     * output of its graph. `rank` is the greatest that it can have. */
    bool rank_varies;
    node *producer;
    use *uses;
    int use_count;    /* by nodes */
    int output_count; /* how many graph outputs name this value */
};

typedef enum attribute_kind {
    ATTRIBUTE_INT,
    ATTRIBUTE_INTS,
    ATTRIBUTE_FLOAT,
    ATTRIBUTE_FLOATS,
    ATTRIBUTE_TEXT,
    ATTRIBUTE_TENSOR,
    ATTRIBUTE_DIMS,
    ATTRIBUTE_GRAPHS
} attribute_kind;

/* `data` points at `count` int64_t, float, char (and a NUL), tensor, const dim * or graph *. */
typedef struct attribute {
    const char *name;
    attribute_kind kind;
    size_t count;
    const void *data;
} attribute;

/* These borrow until the end of the enclosing block; node_set_attribute copies. */
#define ATTR_INT(name, number) ((attribute){name, ATTRIBUTE_INT, 1, (int64_t[]){number}})
#define ATTR_INTS(name, numbers, count) ((attribute){name, ATTRIBUTE_INTS, count, numbers})
#define ATTR_FLOAT(name, number) ((attribute){name, ATTRIBUTE_FLOAT, 1, (float[]){number}})
#define ATTR_TEXT(name, text) ((attribute){name, ATTRIBUTE_TEXT, strlen(text), text})
#define ATTR_DIMS(name, dims, count) ((attribute){name, ATTRIBUTE_DIMS, count, dims})

struct node {
    const char *name;
    uint32_t id; /* below the graph's node_ids */
    op_id op;
    int input_count, output_count;
    value **inputs;  /* an absent input is NULL */
    value **outputs; /* never NULL; an unwanted one has no uses */
    /* Annotations, by slot, as in plugin.h: immutable, shared, and NULL where there is none.
     * Only Linear, Conv, the pools, Embedding and Recurrence have any. */
    const qrt_quant **input_quant;
    LIST(attribute) attributes;
    use *slots;
    node *previous, *next;
    bool removed;
};

typedef struct graph_output {
    const char *name;
    value *value;
} graph_output;

typedef struct graph_property {
    const char *key, *text;
} graph_property;

typedef struct graph {
    arena *arena;
    dim_table *dims;
    const char *source; /* the file or folder, for messages */
    node *first, *last;
    LIST(value *) inputs;
    LIST(graph_output) outputs;
    LIST(named_tensor) defaults;     /* of the inputs that a written file must keep optional */
    LIST(const char *) rankless;     /* the inputs that a written file gives no shape */
    LIST(graph_property) properties; /* ONNX's metadata_props */
    bool exact;                      /* becomes `exact` of each qrt_partition (qrt/plugin.h) */
    uint32_t value_ids, node_ids;    /* handed out so far; for tables indexed by id */
    /* The remaining budget for constant folding, in node_cost's units. It grows with the size of
     * the constants, so that a small file cannot demand much work or memory. */
    double allowance;
    uint32_t body_id; /* 0 for a model's main graph; unique among the model's graphs */
} graph;

/* The loop's body may add and remove any nodes, including the current one. */
#define FOR_EACH_NODE(n, g) for (node * (n) = (g)->first; (n); (n) = node_following(n))
/* The body must not change the value's uses. */
#define FOR_EACH_USE(u, v) for (const use *(u) = (v)->uses; (u); (u) = (u)->next)

/* ---- Making ---- Names, shapes and attributes are copied throughout. */

/* The graph's arena is a new child of `parent`. */
graph *graph_create(arena *parent, const char *source);

/* Shares the constants' data and the annotations, so `g` must outlast the copy. Ids are kept. The
 * bodies of If and Loop are cloned too. */
graph *graph_clone(arena *parent, const graph *g);

value *graph_add_input(graph *g, const char *name, qrt_type type, int rank,
                       const dim *const *shape);
void graph_add_output(graph *g, const char *name, value *v);
void graph_set_output(graph *g, size_t index, value *v);
void graph_remove_output(graph *g, size_t index); /* the later outputs move down */

/* Copies data of up to 64 KiB. Larger data is borrowed, and must outlast the graph. */
value *graph_constant(graph *g, const char *name, const tensor *content);
value *graph_scalar(graph *g, qrt_type type, double number);
value *graph_int64s(graph *g, const int64_t *numbers, int count);

/* Inserts before `before`, or at the end if that is NULL. The outputs have no shape yet. */
node *graph_add_node(graph *g, node *before, op_id op, const char *name, value *const *inputs,
                     int input_count, int output_count);

void node_set_attribute(graph *g, node *n, attribute a);
void graph_set_property(graph *g, const char *key, const char *text);

/* ---- Rewriting ---- */

/* `slot` is below the node's input_count, and `v` may be NULL. */
void node_set_input(node *n, int slot, value *v);

/* Makes all readers of `old`, graph outputs included, read `replacement`, except the node that
 * produces `replacement`. */
void graph_replace(graph *g, value *old, value *replacement);

/* The node's outputs must be unused. */
void graph_remove_node(graph *g, node *n);

/* Moves `n` to just before `before`, which must keep the order one that can be run. */
void graph_move_node(graph *g, node *n, node *before);

/* Removes the nodes that no output depends on. */
void graph_sweep(graph *g);

/* ---- Reading ---- */

node *node_following(const node *n);

/* False for a node that computes extents, which other nodes use without reading its outputs. Only
 * graph_sweep finds out whether any does. */
bool node_is_unused(const node *n);

/* The graphs that an If or a Loop runs, from its attribute `bodies`. Other nodes have none. */
typedef struct body_list {
    graph *const *items;
    size_t count;
} body_list;
body_list node_bodies(const node *n);

/* `g`, followed by every body within it, at any depth. An outer graph precedes its bodies. */
typedef LIST(graph *) graph_list;
graph_list graph_with_bodies(arena *a, const graph *g);

static inline value *node_input(const node *n, int slot)
{
    return slot < n->input_count ? n->inputs[slot] : NULL;
}

/* An attribute of another kind counts as absent. */
const attribute *node_attribute(const node *n, const char *name, attribute_kind kind);
int64_t node_int(const node *n, const char *name, int64_t absent);
float node_float(const node *n, const char *name, float absent);
const char *node_text(const node *n, const char *name, const char *absent);
size_t attribute_bytes(const attribute *a);

const char *graph_get_property(const graph *g, const char *key); /* or NULL */

const dim *value_count(const graph *g, const value *v);
int64_t value_fixed_count(const value *v); /* -1 if it varies */
bool same_shape(const value *a, const value *b);

/* The value's type, its shape with -1 for varying extents, and its data if it is a constant. */
tensor value_layout(const value *v);

/* A constant's content. One that is unaligned, or stored (base/stored.h), is copied into `a`. */
tensor constant_tensor(arena *a, const value *v);

/* A constant's elements, which may be unaligned. A stored one stays in memory from now on, so read
 * weights with constant_tensor and a scratch arena. */
const void *constant_elements(const value *v);

/* Element `index` of an integer or bool tensor that is constant or has `elements`; else NULL. */
const dim *value_element(const graph *g, const value *v, int64_t index);

#endif
