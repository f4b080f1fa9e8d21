/* benchmark_app's notation for shapes: "[1,128]" for every input, "[1,128],[1,64]" for the inputs
 * in order, or "ids[1,128],mask[1,128]" by name. "[1,16][1,32]" is a sequence of shapes to take in
 * turn, and an extent may be "?", "-1" or a range such as "1..512". */
#ifndef QRT_CLI_COMMANDS_BENCH_SHAPES_H
#define QRT_CLI_COMMANDS_BENCH_SHAPES_H

#include "core/graph/graph.h"

/* Each extent lies from `low` to `high`, both included. */
typedef struct shape_range {
    int rank;
    int64_t low[QRT_MAX_RANK], high[QRT_MAX_RANK];
} shape_range;

typedef LIST(shape_range) shape_sequence;

typedef struct shape_entry {
    const char *input; /* or empty */
    shape_sequence shapes;
} shape_entry;

typedef struct shape_flag {
    const char *name;
    LIST(shape_entry) entries;
} shape_flag;

/* A NULL `text` gives no entries. */
qrt_status shapes_parse(arena *a, const char *name, const char *text, shape_flag *flag,
                        qrt_error *error);

/* Gives each input of `g` its sequence of shapes, which may be empty. Fails if one does not fit. */
qrt_status shapes_assign(arena *a, const shape_flag *flag, const graph *g,
                         shape_sequence **by_input, qrt_error *error);

bool shape_is_fixed(const shape_range *shape);

#endif
