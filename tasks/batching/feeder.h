/* A feeder turns samples into a model's inputs. There is one each for text, images and arrays. */
#ifndef QRT_TASKS_BATCHING_FEEDER_H
#define QRT_TASKS_BATCHING_FEEDER_H

#include "tasks/batching/batch.h"

typedef struct sample {
    size_t index;  /* in the dataset */
    size_t length; /* in tokens */
    size_t group;  /* only samples of one group share a batch */
    size_t tokens; /* the index of its first token in the text feeder's list */
    bool truncated;
    size_t excerpt; /* its index in the text feeder's list of excerpts, if any */
} sample;

typedef LIST(sample) sample_list;

/* The buffers of one batch, which grow to the largest. */
typedef struct batch_buffers {
    arena *arena;
    named_tensor *inputs; /* with their names and types set */
    size_t *capacities;   /* of the inputs' data, in bytes */
    LIST(uint8_t) real;
    LIST(excerpt) excerpts;
} batch_buffers;

/* The first member of each feeder's own struct. */
typedef struct feeder feeder;
struct feeder {
    bool may_trim; /* trailing padding may be cut from arrays */

    /* Prepares a new window of samples, filling in every field but `index`. It may reorder the
     * list, and append further excerpts of these samples, using the arena that the feeder was
     * opened with. */
    qrt_status (*prepare)(feeder *self, sample_list *samples, qrt_error *error);

    /* Writes the inputs of `b`, whose `samples` and `rows` are set, and sets its `length` and
     * `real`. The samples are of the window, the longest first. Spare rows repeat the last sample,
     * so that they are valid input. A set of arrays that is fed whole sets `rows` to 1. */
    qrt_status (*fill)(feeder *self, const sample *samples, batch_buffers *buffers, batch *b,
                       qrt_error *error);
};

qrt_status text_feeder_open(arena *a, const task *t, const dataset *data, feeder **result,
                            qrt_error *error);
qrt_status image_feeder_open(arena *a, const task *t, const dataset *data, feeder **result,
                             qrt_error *error);
qrt_status array_feeder_open(arena *a, const task *t, const dataset *data, feeder **result,
                             qrt_error *error);

/* Sets the shape of input `index`, and makes room for its data. */
tensor *buffers_shape(batch_buffers *buffers, size_t index, int rank, const int64_t *shape);

/* Sets `b->real` to a zeroed [rows, length] mask, and returns the mask. */
uint8_t *buffers_real(batch_buffers *buffers, batch *b);

#endif
