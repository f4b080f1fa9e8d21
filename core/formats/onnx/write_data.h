/* The bytes of initializers, in a model's own file or in a file of external data. */
#ifndef QRT_FORMATS_ONNX_WRITE_DATA_H
#define QRT_FORMATS_ONNX_WRITE_DATA_H

#include "core/base/file.h"
#include "core/formats/onnx/layout.h"

/* A failure stays on the stream. */
void write_content(arena *a, const initializer *constant, FILE *stream);

typedef struct data_file {
    arena *arena;
    const char *location; /* its name, as the models beside it give it */
    output_file *file;
    size_t size;
    map stored; /* initializer_key -> the first initializer with that content */
} data_file;

qrt_status data_file_open(arena *a, const char *folder, const char *name, data_file *data,
                          qrt_error *error);

/* Appends the layout's large initializers, unless they are there already, and notes their places
 * in it. The layout must outlast `data`. */
void data_file_add(data_file *data, file_layout *layout);

#endif
