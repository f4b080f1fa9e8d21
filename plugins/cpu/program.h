/* A compiled partition: a list of steps that read and write numbered slots of memory.
 *
 * Every thread runs through the whole list and takes a share of each step's work (see worker.h). A
 * slot is an input or output of the partition, a constant, or a block of the instance's memory that
 * is reused after the slot's last reader has run. */
#ifndef QRT_CPU_PROGRAM_H
#define QRT_CPU_PROGRAM_H

#include "isa.h"
#include "qrt/plugin.h"
#include "worker.h"

typedef struct device {
    const qrt_host *host;
    isa isa;
    char name[64], fingerprint[128];
} device;

/* Slot 0 means "absent" and has the address NULL. The partition's buffers come next. */
typedef size_t slot_id;

static inline slot_id slot_of_buffer(size_t buffer)
{
    return buffer + 1;
}

typedef struct slot {
    const void *constant;
    /* A slot that is not a constant takes count / unit * unit_bytes bytes. */
    qrt_dim count;
    size_t unit, unit_bytes;
    bool used;
    size_t first_step, last_step;
} slot;

/* Where a step writes its result. open_output resolves the slots to addresses, giving a sink. */
typedef struct step_output {
    size_t width;
    slot_id values, quantized;
    size_t quantized_offset; /* in bytes, of the first row within its slot */
    quantizer quantizer;
} step_output;

typedef struct step step;
struct step {
    void (*run)(const step *s, worker *w);
    /* Optional. Returns the bytes of scratch memory that each thread needs. */
    size_t (*scratch_bytes)(const step *s, const kernel_set *kernels, const int64_t *capacity);
    const void *data;
    /* Optional: a tensor whose size measures the step's work. While it is small, one thread runs
     * the step, without waiting for the others (see instance.c). */
    const qrt_operand *sized_by;
    size_t first_node, node_count;
    const char *kernel, *precision; /* NULL for a step that only prepares a node's input */
};

typedef struct program {
    const device *device;
    const qrt_partition *partition;
    step *steps;
    slot *slots;
    size_t step_count, slot_count;
    void *weights;     /* the packed weights of every Conv and Linear */
    void *allocations; /* lower_alloc's blocks; each starts with a pointer to the next */
} program;

qrt_status program_compile(void *opened, const qrt_partition *partition, qrt_team *team,
                           void **compiled, qrt_error *error);
void program_release(void *compiled);

qrt_status instance_bind(void *compiled, const int64_t *capacity, size_t threads, void **bound,
                         qrt_error *error);
qrt_status instance_run(void *bound, const qrt_run *run, qrt_error *error);
void instance_release(void *bound);

/* Returns NULL to accept the node, or the reason for declining it. */
const char *claim_node(void *opened, const qrt_node *node);

/* Writes the message and returns the status. */
qrt_status report(qrt_error *error, qrt_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static inline size_t extent(const worker *w, qrt_dim dim)
{
    return (size_t)w->extents[dim];
}

static inline sink open_output(const worker *w, const step_output *o)
{
    uint8_t *quantized = w->addresses[o->quantized];
    return (sink){o->width, w->addresses[o->values],
                  quantized ? quantized + o->quantized_offset : NULL, o->quantizer};
}

#endif
