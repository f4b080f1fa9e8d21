/* A scope is where the reader adds nodes: the main graph, or the body of an If or a Loop.
 *
 * An If whose condition is known at load adds its branch to the current scope. Any other If forks
 * the scope into two sides. Every value in a graph has a fixed rank, so the sides can be joined
 * into an If node only when the values that are still needed have the same ranks on both. Until
 * then, each node that reads one of them is added to both sides. That is how `squeeze` works on an
 * extent that may or may not be 1. Values whose ranks differ to the end can only be outputs. */
#ifndef QRT_FORMATS_ONNX_READ_SCOPE_H
#define QRT_FORMATS_ONNX_READ_SCOPE_H

#include "core/formats/lower/sequence.h"
#include "core/formats/onnx/read/reader.h"

typedef struct scope scope;

typedef struct fork_state {
    const onnx_node *source;
    value *condition;
    scope *sides[2]; /* for true and for false; NULL once a side has proved impossible */
} fork_state;

struct scope {
    reader *reader;
    graph *graph;
    scope *outer; /* these two are NULL for the main graph */
    body *body;
    map terms;
    variable_list defined; /* in a side of a fork: those that may still be needed */
    fork_state *fork;      /* NULL unless the scope is forked */
};

/* ---- scope.c ---- */

qrt_status open_body(scope *outer, scope **inner);

void define(scope *s, variable *name, term meaning);

/* Whether the scope, or one around it, has the variable. If not, the sides of its fork do. */
bool is_defined(const scope *s, const variable *name);

/* The variable must be defined, or be NULL. An outer value becomes an input of the body. */
term look_up(scope *s, const variable *name);

/* Whether the reader knows the node's op. */
bool is_supported(reader *r, const onnx_node *source);

qrt_status add_initializers(scope *s, const onnx_graph *source);

/* Adds a graph's nodes to a scope that is not forked, and may leave it forked. */
qrt_status add_nodes(scope *s, const onnx_graph *source);

/* Names the tensors of a node's results, and defines its outputs as them. */
void define_outputs(scope *s, const onnx_node *source, const term *results);

/* Gives the status of a builder, whose messages start with the model's path. */
qrt_status status_of(reader *r, const builder *b);

/* ---- fork.c ---- */

qrt_status fork_scope(scope *s, const onnx_node *source, value *condition);

/* Calls `add` for each side. A side on which it finds the model invalid is dropped, and the graph
 * then requires the shapes that lead to the other. */
typedef qrt_status (*side_work)(scope *side, bool holds, const void *context);
qrt_status on_each_side(scope *s, side_work add, const void *context);

/* Joins the forks under `s` that can be joined once `position` nodes of `source` are added. */
qrt_status join_agreeing(scope *s, const onnx_graph *source, size_t position);

/* Joins all of them, after the last node. */
qrt_status join_all(scope *s, const onnx_graph *source);

/* ---- if.c ---- */

/* Finds the subgraph in the attribute `name`, and checks that its outputs are defined. */
qrt_status find_subgraph(reader *r, const onnx_node *source, const char *name,
                         const onnx_graph **found);

qrt_status add_if(scope *s, const onnx_node *source);

/* For a Squeeze without axes. Forks for each extent that may or may not be 1. */
qrt_status add_open_squeeze(scope *s, const onnx_node *source);

/* ---- loop.c ---- */

qrt_status add_loop(scope *s, const onnx_node *source);
qrt_status add_scan(scope *s, const onnx_node *source);

#endif
