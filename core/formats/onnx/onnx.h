/* ONNX files, read into the graph and written from it. */
#ifndef QRT_FORMATS_ONNX_ONNX_H
#define QRT_FORMATS_ONNX_ONNX_H

#include "core/formats/model.h"

/* Sets the model's graph, files and bytes. Every opset becomes the form of op_id.h, and large
 * constants may stay stored (base/stored.h). All unsupported ops are named in one QRT_UNSUPPORTED.
 */
qrt_status onnx_read(arena *a, const char *path, model *m, qrt_error *error);

/* onnx_read, with the reading and the held files of `origin`. */
qrt_status onnx_read_from(arena *a, const char *path, const model_origin *origin, model *m,
                          qrt_error *error);

/* onnx_read, but for an Optimum merged decoder, reads only the branch without a past. */
qrt_status onnx_read_decoder(arena *a, const char *path, model *m, qrt_error *error);

/* Writes a graph as standard ONNX, atomically and deterministically. `g` must have its
 * shapes inferred, may be optimized or annotated, and is not changed. Weights that do not fit in 2
 * GiB go to a second file, whose path ends in EXTERNAL_DATA_SUFFIX. */
#define EXTERNAL_DATA_SUFFIX "_data"
qrt_status onnx_write(const graph *g, const char *path, qrt_error *error);

/* A hash of the nodes and constants that onnx_write would write, but for the large constants'
 * elements. */
qrt_status onnx_fingerprint(arena *a, const graph *g, uint64_t *fingerprint, qrt_error *error);

typedef struct onnx_part {
    const char *name;
    const graph *graph;
} onnx_part;

/* onnx_write for several files in `folder`. Each large constant is stored once, in `data_name`. */
qrt_status onnx_write_shared(const onnx_part *parts, size_t count, const char *folder,
                             const char *data_name, qrt_error *error);

/* Moves the file `staged` from onnx_write, and any external weights, to `target`, which has the
 * same base name. `target` is a complete model even if the process is killed part way. */
qrt_status onnx_replace(arena *a, const char *staged, const char *target, qrt_error *error);

#endif
