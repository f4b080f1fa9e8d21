/* Symbolic extents: integer polynomials over symbols, quotients, minima and maxima.
 *
 * Dims are interned, so equal expressions are the same pointer. Shape rules state their constraints
 * with dim_require_*, which substitutes or bounds a symbol where it can, and otherwise records a
 * check for run time. A dim made before a substitution is stale until dim_resolve; graph_infer
 * repeats until no dim is stale.
 *
 * Most symbols are axes of the graph's inputs. A computed symbol gets its value during a run, from
 * the first node that lists it in its attribute `extents`. Only such a symbol can be negative.
 * The axes of a body's inputs count as computed too. */
#ifndef QRT_GRAPH_DIM_H
#define QRT_GRAPH_DIM_H

#include "core/base/map.h"
#include "core/base/tensor.h"

typedef struct dim dim;
typedef struct dim_table dim_table;

typedef enum dim_kind {
    DIM_CONSTANT,
    DIM_SYMBOL,
    DIM_SUM,      /* left + right */
    DIM_PRODUCT,  /* left * right */
    DIM_QUOTIENT, /* floor(left / right), or 0 when right is 0 */
    DIM_MIN,
    DIM_MAX,
    DIM_BROADCAST /* left, or right when left is 1 */
} dim_kind;

struct dim {
    dim_table *table;
    qrt_dim id; /* greater than its operands' ids */
    dim_kind kind;
    int64_t value;           /* of a constant; a symbol's least value */
    const dim *left, *right; /* of the binary kinds */
    const char *name;        /* of a symbol, for messages */
    int64_t limit;           /* a symbol's greatest value */
    const char *limited_by;  /* the cause of `limit`, for messages; or NULL */
    const dim *substitute;   /* the dim that a symbol proved equal to, or NULL */
    uint64_t names;          /* the hashes of its symbols' names, joined by OR */
    int64_t low, high;       /* bounds, both included, that hold for all values of the symbols */
    bool computed;           /* a computed symbol, or an expression with one */
};

typedef struct dim_check {
    const dim *left, *right;
    bool equal; /* else left <= right */
    const char *where;
} dim_check;

/* What a shape rule may take for granted beyond ONNX's rules; see assumptions.h. Each level
 * includes those before it. */
typedef enum assumption_level {
    ASSUME_NOTHING,  /* but that no computed extent in a Reshape's target is 0 */
    ASSUME_USUAL,    /* that axes of the same name are equal, and that a sliced axis is not empty */
    ASSUME_FORMULAS, /* relations between constants, and extents that follow from the same axes */
    ASSUME_SIGNS,    /* the sign of a slice's bound such as `length - 5` */
    ASSUME_ANYTHING  /* also that axes of different names are equal */
} assumption_level;

typedef struct assumption {
    dim_check check; /* as it was stated, before any substitution that it caused */
    assumption_level level;
} assumption;

struct dim_table {
    arena *arena;
    LIST(dim *) all; /* by id */
    LIST(dim_check) checks;
    LIST(assumption) assumptions;
    assumption_level allowed; /* ASSUME_ANYTHING in a new table */
    unsigned open_broadcasts; /* rises with each pair of extents that is broadcast at run time */
    map interned, known_checks, known_assumptions;
    size_t resolved_count; /* dims below this id have a cached dim_resolve */
    unsigned generation;   /* rises with each substitution and each new limit */
    bool has_computed;
};

dim_table *dim_table_create(arena *a);

/* A table with the same ids, limits and checks. */
dim_table *dim_table_clone(arena *a, const dim_table *table);

const dim *dim_constant(dim_table *table, int64_t value);
const dim *dim_symbol(dim_table *table, const char *name); /* a new one at each call */

/* New computed symbols: for the length of an axis, and for any integer. */
const dim *dim_computed_extent(dim_table *table, const char *name);
const dim *dim_computed_integer(dim_table *table, const char *name);

/* Arithmetic saturates at the limits of int64. */
const dim *dim_add(const dim *a, const dim *b);
const dim *dim_sub(const dim *a, const dim *b);
const dim *dim_mul(const dim *a, const dim *b);
const dim *dim_div(const dim *a, const dim *b);       /* rounds down */
const dim *dim_div_exact(const dim *a, const dim *b); /* NULL unless b provably divides a */
const dim *dim_min(const dim *a, const dim *b);
const dim *dim_max(const dim *a, const dim *b);
const dim *dim_broadcast(const dim *a, const dim *b);
const dim *dim_combine(dim_kind kind, const dim *a, const dim *b); /* one of the binary kinds */
const dim *dim_product(dim_table *table, const dim *const *dims, int count);

static inline bool dim_is(const dim *d, int64_t value)
{
    return d->kind == DIM_CONSTANT && d->value == value;
}

/* The value of a constant, else -1. For extents, which are never negative. */
static inline int64_t dim_fixed(const dim *d)
{
    return d->kind == DIM_CONSTANT ? d->value : -1;
}

static inline bool dim_may_be_one(const dim *d)
{
    return d->low <= 1 && d->high >= 1;
}

/* Whether `d` is the least of `whole` and a constant. */
static inline bool dim_is_capped(const dim *d, const dim *whole)
{
    return d->kind == DIM_MIN && d->left == whole && d->right->kind == DIM_CONSTANT;
}

/* Both record a constraint, and return false if it can never hold. `where` is copied, and completes
 * the run-time message "the inputs' shapes do not fit <where>". */
bool dim_require_equal(const dim *a, const dim *b, const char *where);
bool dim_require_at_most(const dim *a, const dim *b, const char *where);

const dim *dim_resolve(const dim *d);

/* Computes every entry of `extents`, which is indexed by dim id, from the symbols' entries. */
void dim_evaluate(const dim_table *table, int64_t *extents);

/* Computes the entry of one expression from its operands' entries. */
void dim_evaluate_one(const dim *d, int64_t *extents);

short_text dim_text(const dim *d);
short_text dims_text(const dim *const *dims, int count); /* "[batch,sequence,768]" */

#endif
