/* Builds If and Loop nodes. A body is a graph of its own, with its own dims, so what a branch
 * requires of an extent holds only when that branch runs. Unlike ONNX's subgraphs, a body reads
 * nothing by name: each outer value that it uses is an input of the body and of the node.
 *
 *   If(condition, inputs of the first body..., inputs of the second...) -> the chosen one's outputs
 *
 *   Loop(trips?, condition?, carried..., other inputs...) -> carried..., stacked...
 *       The body has an input for each slot, the first being the iteration's number. It gives the
 *       next condition, the next carried values, and a row of each stacked output. The attribute
 *       `carried` is their number. If `appended` has a 1 for a carried value, the body gives only
 *       the rows to add at its end.
 *
 * The attribute `bodies` holds the graphs, and `extents` all the outputs' shapes, end to end. */
#ifndef QRT_OPS_DYNAMIC_BODY_H
#define QRT_OPS_DYNAMIC_BODY_H

#include "core/ops/builder.h"

/* The most bodies that a reader opens for one model, counting those that it reads again. */
enum { MAX_BODIES = 8192 };

typedef struct body {
    arena *scratch;
    graph *outer, *graph;
    LIST(value *) arguments; /* the outer value behind each of the body's inputs */
    map values, extents;     /* the body's counterparts of outer ones, by id */
    map names;               /* of the inputs, which must differ */
} body;

/* `id` becomes the graph's body_id. The graph lasts as long as `outer`. */
body *body_open(arena *scratch, graph *outer, uint32_t id);

/* The body's view of an outer value: a constant, or an input that is added at the first call. */
value *body_capture(body *in, value *v);

/* For a branch that runs only if the outer bool `condition` is `holds`. The body then sees it, and
 * whatever it was copied or negated from, as constants. Call it before body_capture. */
void body_know_condition(body *in, const value *condition, bool holds);

/* The bool that `flag` only copies, reshapes or negates, or NULL. A negation flips `*holds`. */
const value *source_of_flag(const value *flag, bool *holds);

/* Adds the two inputs that a Loop's body starts with. Each is a scalar or, if its rank is 1, a
 * vector of one. `trips` and `condition` are the node's inputs, and may be NULL. */
void body_start_loop(body *in, value *trips, value *condition, int number_rank, int condition_rank);

/* Adds the input for a carried value. Bit i of `varying` says that axis i may differ from the
 * first value's in later iterations. */
value *body_carry(body *in, const char *name, value *first, unsigned varying);

/* Once the outputs are added, adds to each carried value's entry of `varying` the axes that an
 * iteration may change. Returns whether any is new; the body must then be built again. */
bool body_note_changes(const body *in, unsigned *varying, size_t carried);

/* These need the bodies' outputs to be added. They return NULL after a failure. */
node *build_if(builder *b, value *condition, body *first, body *second);
node *build_loop(builder *b, body *in, size_t carried);

/* Copies the body's nodes into the outer graph, for a branch that is always taken, and sets one of
 * `outputs` for each of the body's. */
void build_inline(builder *b, body *in, value **outputs);

#endif
