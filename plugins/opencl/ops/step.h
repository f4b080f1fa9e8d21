/* A step is one node, ready to run. These types and helpers let an op prepare and enqueue it. */
#ifndef QRT_OPENCL_STEP_H
#define QRT_OPENCL_STEP_H

#include "device.h"
#include "driver/blas.h"

/* Enough for the scales and the zero points of an Embedding's four tables. */
enum { MAX_DERIVED = 8 };

typedef struct op op;
typedef struct step step;

struct step {
    const qrt_node *node;
    const op *op;
    size_t index;
    const char *kernel, *precision; /* for the profile */
    constant **constants;           /* by input slot */
    constant *derived[MAX_DERIVED]; /* extra constants, such as scales; indexed by each op */

    weight_matrix weights; /* of a Linear or a Conv */

    /* The owner fills its scratch, and later steps up to index `scratch_until` may read it. */
    const step *scratch_owner; /* this step, an earlier one, or NULL for none */
    size_t scratch_until;
    step *next_owner; /* the next step that fills its scratch from the same buffer */
};

typedef struct preparation {
    device *device;
    step **owners;              /* per buffer: the steps that fill their scratch from it */
    bool kernels[KERNEL_COUNT]; /* those required so far */
    bool reports_faults;        /* some step may write to the run's `fault` */
    qrt_error *error;
} preparation;

/* One run of one instance. */
typedef struct dispatch {
    const device *device;
    cl_command_queue queue;
    const cl_kernel *handles; /* by kernel_id */
    const int64_t *extents;
    const qrt_memory *buffers; /* by buffer index */
    const qrt_memory *scratch; /* by step index */
    cl_mem workspace;          /* CLBlast's, or NULL */
    cl_mem fault;              /* one number: 0, or 1 + the index of a step that met a bad index */
    cl_event *first_event;     /* when profiling: of the run, and of the step's latest command */
    cl_event *last_event;
    const char *kernel; /* the profile's name; `enqueue` may replace it for this run */
    qrt_error *error;
} dispatch;

/* The memory that an instance must provide for a step, in bytes. */
typedef struct step_needs {
    size_t scratch, workspace;
} step_needs;

struct op {
    const char *name;
    /* Optional. Returns NULL to accept the node, or the reason for declining it. The version and
     * the types are already checked, and the node has no annotations unless the op is
     * `annotated`. */
    const char *(*claim)(const qrt_node *node);
    /* Builds the kernels and sets s->kernel. Constants that it skips are uploaded unchanged. */
    qrt_status (*prepare)(preparation *p, step *s);
    /* Never called when all the outputs are empty. */
    qrt_status (*enqueue)(dispatch *d, const step *s);
    unsigned code; /* tells apart the ops that share these functions */
    bool annotated;
    /* Optional. Sizes the step's memory. `d` has only a queue, an error and the largest extents. */
    qrt_status (*measure)(const dispatch *d, const step *s, step_needs *needs);
};

/* ---- Operands ---- */

size_t type_bytes(qrt_type type); /* 0 for a type that the kernels do not have */

/* Whether each input that is present has type QRT_F32. */
bool all_inputs_float(const qrt_node *node);

/* The product of the fixed extents, which for a constant is its number of elements. */
size_t constant_count(const qrt_operand *operand);

/* An element of an int32 or int64 constant. */
int64_t constant_integer(const qrt_operand *operand, size_t index);

static inline size_t axis_of(const qrt_operand *operand, int64_t axis)
{
    return axis < 0 ? axis + (int64_t)operand->rank : axis;
}

static inline size_t extent_of(const dispatch *d, const qrt_operand *operand, size_t axis)
{
    return d->extents[operand->dims[axis]];
}

static inline size_t count_of(const dispatch *d, const qrt_operand *operand)
{
    return d->extents[operand->count];
}

/* The product of the extents from `axis` on. */
size_t count_from(const dispatch *d, const qrt_operand *operand, size_t axis);

/* The QDQ of an operand that is quantized per tensor. No QDQ if it is NULL or not annotated. */
qdq qdq_of(const qrt_operand *operand);

/* The QDQ through uint8 with this scale and zero point. */
qdq uint8_qdq(float scale, float zero_point);

/* ---- Preparing ---- */

qrt_status require_kernel(preparation *p, kernel_id id);

/* Uploads `count` 32-bit numbers as s->derived[slot], or nothing if `numbers` is NULL. */
qrt_status derive_constant(preparation *p, step *s, size_t slot, const void *numbers, size_t count);

/* ---- Enqueueing ---- An absent tensor has an all-zero location. */

location input_at(const dispatch *d, const step *s, size_t slot);
location output_at(const dispatch *d, const step *s, size_t slot);
location derived_at(const step *s, size_t slot);

/* Returns how many work-groups a kernel needs for `items` work-items. */
size_t groups_for(const dispatch *d, kernel_id id, size_t items);

qrt_status launch(dispatch *d, kernel_id id, size_t groups, const void *arguments,
                  const location *tensors);

/* Returns where the next command should store its event, or NULL when not profiling. */
cl_event *next_event(dispatch *d);

#endif
