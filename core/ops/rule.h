/* Helpers for shape rules. Their messages omit the node's name, which node_infer adds. */
#ifndef QRT_OPS_RULE_H
#define QRT_OPS_RULE_H

#include "core/ops/op.h"

#include <limits.h>

#define ANY_NUMBER INT_MAX /* of inputs or outputs */

/* Each row of the op table is defined in the file of its family. It lists its fields by position,
 * and leaves out the optional hooks at the end. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define DECLARE_ROW(ID, id) extern const op_row op_##id;
ALL_OPS(DECLARE_ROW)
#undef DECLARE_ROW

/* ---- Types and attributes ---- */

/* Sets of types. Kernels compute integers in int64, so NUMBER_TYPES leaves out uint64. */
#define TYPE_SET(type) (1U << (type))
#define FLOAT_TYPES (TYPE_SET(QRT_F16) | TYPE_SET(QRT_BF16) | TYPE_SET(QRT_F32) | TYPE_SET(QRT_F64))
#define BYTE_TYPES (TYPE_SET(QRT_U8) | TYPE_SET(QRT_I8))
#define SHORT_TYPES (TYPE_SET(QRT_U16) | TYPE_SET(QRT_I16))
#define INDEX_TYPES (TYPE_SET(QRT_I32) | TYPE_SET(QRT_I64))
#define NUMBER_TYPES (FLOAT_TYPES | BYTE_TYPES | SHORT_TYPES | INDEX_TYPES | TYPE_SET(QRT_U32))

/* These three succeed if `v` is NULL, as for an absent optional input. */
qrt_status require_type(const value *v, unsigned types, qrt_error *error);
qrt_status require_same_type(const value *v, const value *model, qrt_error *error);
qrt_status require_rank(const value *v, int min, int max, qrt_error *error);

/* Reads an attribute that holds an element type. `absent` is the default; 0 makes it required. */
qrt_status read_type(const node *n, const char *name, qrt_type absent, qrt_type *type,
                     qrt_error *error);

/* Reads a string attribute as an index into the NULL-terminated `words`; 0 if it is absent. */
qrt_status read_word(const node *n, const char *name, const char *const *words, int *index,
                     qrt_error *error);

/* Fails unless the attribute is of `kind`. */
qrt_status require_kind(const attribute *given, attribute_kind kind, qrt_error *error);

/* Applies dim_resolve to the dims of an attribute, and returns it; NULL if it is absent. */
const attribute *resolve_dims_attribute(graph *g, node *n, const char *name);

/* ---- Extents ---- */

typedef struct dim_shape {
    int rank;
    const dim *dims[QRT_MAX_RANK];
} dim_shape;

/* As dim_text and dims_text, for error messages: a formula with more than sums and products is
 * shown as "(computed from sequence)". */
short_text extent_text(const dim *d);
short_text extents_text(const dim *const *dims, int count);

dim_shape shape_of(const value *v);
void set_output(node *n, int index, qrt_type type, const dim_shape *shape);

/* Appends the axes of `v` from `first` up to `end`; fails beyond QRT_MAX_RANK. */
qrt_status append_axes(dim_shape *shape, const value *v, int first, int end, qrt_error *error);

/* `what` is the subject of the message: "the inner extents". */
qrt_status require_equal(const node *n, const dim *a, const dim *b, const char *what,
                         qrt_error *error);
qrt_status require_at_least(const node *n, const dim *d, int64_t least, const char *what,
                            qrt_error *error);

/* Succeeds if `v` is NULL. */
qrt_status require_shape(const node *n, const value *v, const dim_shape *shape, qrt_error *error);

/* Broadcasts `shape` with `other`, in place. broadcast.c says what is assumed. An op that is
 * not elementwise must also be listed there, in axes_left_out. */
qrt_status broadcast(const node *n, dim_shape *shape, const dim_shape *other, qrt_error *error);

/* Gives output 0 `type` and the shape that all the inputs broadcast to. */
qrt_status broadcast_inputs(node *n, qrt_type type, qrt_error *error);

/* Requires that `v`, which may be NULL, broadcasts to `shape` without enlarging `shape`. */
qrt_status require_broadcasts_to(const node *n, const value *v, const dim_shape *shape,
                                 qrt_error *error);

/* How many of start, start + step, ... come before `end`. `step` is not 0. */
const dim *count_steps(const dim *start, const dim *end, int64_t step);

/* ---- Axes, and inputs that decide a shape ---- */

/* Reads the attribute `axis`, whose default is `absent`. Negative axes count from the end. */
qrt_status read_axis(const node *n, int64_t absent, int rank, int *axis, qrt_error *error);

/* Reads the elements of an integer vector, which must follow from constants and shapes alone. */
qrt_status read_dims(const graph *g, const value *v, int capacity, const dim **dims, int *count,
                     qrt_error *error);

/* read_dims for a shape: no element may be negative. */
qrt_status read_shape(const graph *g, const node *n, const value *v, dim_shape *shape,
                      qrt_error *error);

typedef struct axis_list {
    int count;
    int axes[QRT_MAX_RANK];
    bool has[QRT_MAX_RANK];
} axis_list;

/* Reads constant, distinct axes of a tensor of `rank`. The list is empty if `v` is NULL. */
qrt_status read_axes(const graph *g, const value *v, int rank, axis_list *list, qrt_error *error);

#endif
