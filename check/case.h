/* A case is a small graph over the symbols `batch` and `length`, and a recipe for its inputs.
 *
 * An input element's value depends only on its coordinates, so a sample has the same content in any
 * batch and with any padding. */
#ifndef QRT_CHECK_CASE_H
#define QRT_CHECK_CASE_H

#include "core/ops/builder.h"
#include "core/runtime/devices/registry.h"

/* The name of the nodes that a case is about. Others only prepare their operands. */
#define SUBJECT "subject"

/* A result may differ from the reference by tolerance * (1 + |reference|). */
#define EXACT 0.0
#define FP32_TOLERANCE 1e-4

typedef enum pattern {
    SCATTERED,  /* first + step * k, for a random k below count */
    PADDED,     /* key biases: 0 up to the sample's real length, and `first` beyond */
    HOLED,      /* the same, with some of the real keys masked too */
    ALL_MASKED, /* as PADDED, but sample 1 has no real key */
    BEAMS,      /* cache entries: a random sample's for past tokens, the row's own for the last */
} pattern;

typedef struct filling {
    double first, step;
    uint32_t count;
    pattern pattern;
} filling;

#define DRAW(first, step, count) ((filling){first, step, count, SCATTERED})
#define MASK(pattern, masked) ((filling){masked, 0, 1, pattern})

/* Odd multiples of 1/32 between -2 and 2. Divided by a scale that is an odd multiple of a power of
 * two no greater than 1/32, they are never near a tie, so each has one right quantized value. */
#define REALS DRAW(-63.0 / 32, 1.0 / 16, 64)
#define POSITIVE_REALS DRAW(1.0 / 32, 1.0 / 16, 64)

/* Extents, among which BATCH and LENGTH stand for the symbols. */
enum { BATCH = -1, LENGTH = -2 };
typedef struct case_shape {
    int rank;
    int64_t of[QRT_MAX_RANK];
} case_shape;

#define SHAPE(...) ((case_shape){COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define SCALAR ((case_shape){0})

typedef struct input_recipe {
    case_shape shape;
    filling filling;
} input_recipe;

typedef struct check_case {
    const char *name;
    builder builder;
    const dim *batch, *length;
    LIST(input_recipe) recipes; /* one for each input of the graph */
    double tolerance;
    /* Outputs are [batch, length, ...] or have one row for each sample, and must be the same to the
     * bit when a sample runs alone and unpadded. */
    bool samples_independent;
    /* The input that a CachedAttention writes, or NULL. It is filled by one run for each token. */
    const value *cache;
} check_case;

typedef struct suite {
    arena *arena;
    LIST(check_case *) cases;
    qrt_error *error; /* of the builders */
} suite;

/* ---- Writing a case ---- */

check_case *add_case(suite *s, double tolerance, const char *format, ...) PRINTF_LIKE(3);

value *case_input(check_case *c, qrt_type type, case_shape shape, filling f);

/* Both add a constant whose data is unaligned, as in an ONNX file. */
value *case_constant(check_case *c, qrt_type type, case_shape shape, filling f);
value *case_tensor(check_case *c, const tensor *content);

/* An array of quantization parameters, such as scales. */
void *case_array(check_case *c, qrt_type type, int64_t count, filling f);

void case_output(check_case *c, value *v);

/* ---- Running it ---- */

/* The samples from `first_sample` on, cut or padded to `length`. */
typedef struct batch_shape {
    int64_t batch, length, first_sample;
} batch_shape;

/* The largest batch and length that a case with a cache is given. */
enum { MOST_DECODED_ROWS = 3, MOST_DECODED_STEPS = 37 };

/* How many keys of a sample are not padding, if the batch is long enough. */
int64_t real_length(int64_t sample);

/* Makes a tensor for each input of the graph. A cache gets no data, and the other inputs of a case
 * with a cache have new content at each length. */
named_tensor *case_inputs(arena *a, const check_case *c, batch_shape shape);

/* Runs one case on one device. Fails with the first fault found. If the device claims none of the
 * case's subject nodes, succeeds with the device's reason in `refusal`, which is otherwise NULL.
 * Leaves sessions in `scratch`. */
qrt_status trial_run(arena *scratch, const check_case *c, const device *d, const char **refusal,
                     qrt_error *error);

/* ---- The cases ---- */

void add_onnx_cases(suite *s);
void add_own_cases(suite *s);
void add_window_cases(suite *s);
void add_sampling_cases(suite *s);
void add_decoding_cases(suite *s);
void add_recurrence_cases(suite *s);

#endif
