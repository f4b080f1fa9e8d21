/* A model's file can be read into more than one graph: with fewer assumptions about its shapes,
 * with some extents fixed, with another rank for an input that has none, or with an input in place
 * of its default. A `reading` says which. model.h has the calls that take one. */
#ifndef QRT_FORMATS_READING_H
#define QRT_FORMATS_READING_H

#include "core/base/stored.h"
#include "core/graph/graph.h"

enum { UNKNOWN_RANK = -1 };

typedef enum default_use {
    DEFAULT_FOLDED,    /* a constant like any other */
    DEFAULT_KEPT,      /* a Default node (ops/op.h), which is written as an optional input */
    DEFAULT_OVERRIDDEN /* an input of the graph, which is written with its default */
} default_use;

typedef struct input_choice {
    const char *name;
    default_use use;               /* matters only if the input has a default */
    int rank;                      /* matters only if the file gives none */
    int64_t extents[QRT_MAX_RANK]; /* each that is not negative fixes a varying axis */
} input_choice;

typedef struct model_reading {
    assumption_level allowed;
    LIST(input_choice) inputs; /* any that are not listed are read as model_read does */
} model_reading;

/* A choice that fixes no extent. */
input_choice input_choice_of(const char *name, default_use how, int rank);

const input_choice *reading_find(const model_reading *r, const char *name); /* or NULL */

/* A copy of `r` with `choice` added, or in place of the choice of that name. */
model_reading reading_with(arena *a, const model_reading *r, input_choice choice);

typedef struct held_file {
    const char *path;
    bytes content; /* in memory, or stored */
} held_file;

/* What it takes to read a model again. No file is opened twice, so a later reading gives the same
 * model even if its files have been deleted or renamed over. */
typedef struct model_origin {
    const char *path;      /* of the .onnx or .xml file; NULL if the model cannot be read again */
    model_reading reading; /* that gave the model's graph */
    bool is_repeat;        /* an earlier reading has given any warnings */
    bool assumed;          /* whether the reading assumed anything, even if it then failed */
    LIST(held_file) files;
    LIST(const char *) rankless; /* the inputs for which the file gives no rank */
    LIST(named_tensor) defaults; /* of the optional inputs */
} model_origin;

/* For a model that has not been read before. */
#define FIRST_READING ((model_origin){.reading.allowed = ASSUME_ANYTHING})

/* `r` with one guess at the ranks of the rankless inputs. The first guesses give them all one rank,
 * from 0 to 5, and the later ones try every mixture among the first few inputs. */
enum { MOST_MIXED_RANKS = 3 };
size_t origin_rank_guesses(const model_origin *o);
model_reading reading_with_ranks(arena *a, const model_origin *o, const model_reading *r,
                                 size_t guess);

bool origin_lacks_rank(const model_origin *o, const char *input);
const named_tensor *origin_default(const model_origin *o, const char *input); /* or NULL */

/* ---- For readers ---- */

/* The content of a file that has been opened before, or NULL. */
stored_file *origin_held_file(arena *a, const model_origin *o, const char *path);

/* stored_file_open, unless the file is held already. */
qrt_status origin_open_file(arena *a, model_origin *o, const char *path, stored_file **file,
                            qrt_error *error);

/* graph_add_input, as the reading asks. `rank` may be UNKNOWN_RANK. */
value *origin_add_input(model_origin *o, graph *g, const char *name, qrt_type type, int rank,
                        const dim *const *shape);

/* Notes that the input of the same name as `constant` is optional. Returns the value that stands
 * for it, or NULL if the reader must add it as an input. */
value *origin_add_default(model_origin *o, graph *g, value *constant);

#endif
