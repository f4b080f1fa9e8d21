/* A step is one node, ready to run. This is what the ops are given to prepare and to enqueue one.
 */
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
    constant *derived[MAX_DERIVED]; /* made from the annotations; each op numbers its own */

    weight_matrix weights; /* of a product */

    /* Scratch memory is filled by its owner, and may be read by later steps up to `scratch_until`.
     */
    const step *scratch_owner; /* this step, an earlier one, or NULL for none */
    size_t scratch_until;
    step *next_owner; /* among those whose scratch comes from the same buffer */
};

typedef struct preparation {
    device *device;
    step **owners;              /* by buffer: the list of steps that make scratch from it */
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
    const char
        *kernel; /* the step's, which it may replace with the one that it chose for this run */
    qrt_error *error;
} dispatch;

/* What an instance must hold for a step, in bytes. */
typedef struct step_needs {
    size_t scratch, workspace;
} step_needs;

struct op {
    const char *name;
    /* Optional: NULL to take the node. Its version and types are known to be ours, and unless the
     * op is `annotated`, it has no annotations. */
    const char *(*claim)(const op *row, const qrt_node *node);
    /* Requires kernels and names the step. Constant inputs that it leaves are uploaded as they are.
     */
    qrt_status (*prepare)(preparation *p, step *s);
    /* Never called when all the outputs are empty. */
    qrt_status (*enqueue)(dispatch *d, const step *s);
    unsigned code; /* tells apart the ops that share these functions */
    bool annotated;
    /* Optional. `d` has only a queue, an error, and the instance's capacity as its extents. */
    qrt_status (*measure)(const dispatch *d, const step *s, step_needs *needs);
};

/* ---- Operands ---- */

size_t type_bytes(qrt_type type); /* 0 for a type that the kernels do not have */

/* Whether each input that is present has type QRT_F32. */
bool all_inputs_float(const qrt_node *node);

/* The product of the extents that are fixed: all of a constant's. */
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

/* Of a float operand whose annotation, if it has one, is per tensor. Accepts NULL. */
grid grid_of(const qrt_operand *operand);

/* Of uint8, with this scale and zero point. */
grid unsigned_grid(float scale, float zero_point);

/* ---- Preparing ---- */

qrt_status require_kernel(preparation *p, kernel_id id);

/* Uploads `count` 32-bit numbers as s->derived[slot], or nothing if `numbers` is NULL. */
qrt_status derive_constant(preparation *p, step *s, size_t slot, const void *numbers, size_t count);

/* ---- Enqueueing ---- What is absent has an empty location. */

location input_at(const dispatch *d, const step *s, size_t slot);
location output_at(const dispatch *d, const step *s, size_t slot);
location derived_at(const step *s, size_t slot);

/* The work-groups in which a kernel has `items` items. */
size_t groups_for(const dispatch *d, kernel_id id, size_t items);

qrt_status launch(dispatch *d, kernel_id id, size_t groups, const void *arguments,
                  const location *tensors);

/* Where the next command is to leave its event; NULL unless profiling. */
cl_event *next_event(dispatch *d);

#endif
