/* A model that is saved as one ONNX file carries its folder's files in its metadata. The key is
 * "qrt.file:NAME" for UTF-8 text, and "qrt.base64:NAME" for any other content. */
#ifndef QRT_FORMATS_PACKED_FILES_H
#define QRT_FORMATS_PACKED_FILES_H

#include "core/formats/model_folder.h"
#include "core/graph/graph.h"

/* The metadata entry for a file. It borrows nothing. */
graph_property packed_file(arena *a, const char *name, bytes content);

/* Moves the packed files out of the graph's metadata, into a folder that `a` owns and the graph
 * must outlast. The folder is NULL if there are none. */
qrt_status packed_files_take(arena *a, graph *g, model_folder **folder, qrt_error *error);

#endif
