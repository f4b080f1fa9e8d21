/* Finds the model at a path and reads it. */
#ifndef QRT_FORMATS_MODEL_H
#define QRT_FORMATS_MODEL_H

#include "core/graph/graph.h"

typedef struct model {
    graph *graph;       /* with shapes inferred, and not yet simplified */
    const char *folder; /* the path if it is one, for config.json and a tokenizer; else NULL */
    LIST(const char *) files;       /* those that hold the graph and its weights */
    size_t bytes;                   /* their total size */
    LIST(const char *) unsupported; /* the ops, each once, that made the reading fail */
} model;

/* `path` is an ONNX file, or a folder with model.onnx, onnx/model.onnx or a safetensors
 * checkpoint, tried in that order. Everything, the mapped files too, belongs to `a`. After a
 * failure the graph is NULL unless there are `unsupported` ops; it then has its inputs alone. */
qrt_status model_read(arena *a, const char *path, model *m, qrt_error *error);

#endif
