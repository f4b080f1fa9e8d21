/* The bytes of initializers, in a model's own file or in a file of external data. */
#ifndef QRT_FORMATS_ONNX_WRITE_DATA_H
#define QRT_FORMATS_ONNX_WRITE_DATA_H

#include "core/base/file.h"
#include "core/formats/onnx/write/layout.h"

/* Writes an initializer's bytes. A write error is left on the stream for the caller to find. */
void write_content(arena *a, const initializer *constant, FILE *stream);

typedef struct data_file {
    arena *arena;
    const char *location; /* the file's name, as the models beside it refer to it */
    output_file *file;
    size_t size;
    map stored; /* initializer_key -> the first initializer with that content */
} data_file;

qrt_status data_file_open(arena *a, const char *folder, const char *name, data_file *data,
                          qrt_error *error);

/* Appends the layout's large initializers, except those already stored, and records their offsets
 * in the layout. The layout must outlive `data`. */
void data_file_add(data_file *data, file_layout *layout);

#endif
