#include "core/formats/onnx/write/data.h"

#include "core/base/stored.h"

enum { PIECE_BYTES = 4 << 20, BAND_COLUMNS = 64 };

/* Other runtimes infer shapes only from constants that are in the model's own file. */
enum { LARGEST_INLINE = 1024, DATA_ALIGNMENT = 64 };

static void write_elements(arena *a, const tensor *t, FILE *stream)
{
    const uint8_t *data = t->data;
    for (size_t done = 0, size = tensor_bytes(t); done < size; done += PIECE_BYTES) {
        size_t piece = size - done < PIECE_BYTES ? size - done : PIECE_BYTES;
        arena *scratch = arena_create(a);
        fwrite(stored_borrow(scratch, data + done, piece), 1, piece, stream);
        arena_destroy(scratch);
    }
}

static inline void copy_columns(uint8_t *band, const uint8_t *first, size_t rows, size_t columns,
                                size_t count, size_t width)
{
    for (size_t row = 0; row < rows; row++)
        for (size_t i = 0; i < count; i++)
            memcpy(band + (i * rows + row) * width, first + (row * columns + i) * width, width);
}

static void write_transposed(arena *a, const tensor *matrix, FILE *stream)
{
    size_t rows = matrix->shape[0];
    size_t columns = matrix->shape[1];
    size_t width = type_bytes(matrix->type);
    arena *scratch = arena_create(a);
    const uint8_t *elements = stored_borrow(scratch, matrix->data, tensor_bytes(matrix));
    uint8_t *band =
        arena_alloc(scratch, rows * (columns < BAND_COLUMNS ? columns : BAND_COLUMNS), width);
    for (size_t column = 0; column < columns; column += BAND_COLUMNS) {
        size_t count = columns - column < BAND_COLUMNS ? columns - column : BAND_COLUMNS;
        const uint8_t *first = elements + column * width;
        /* A constant width turns each copy into one move. */
        if (width == 1)
            copy_columns(band, first, rows, columns, count, 1);
        else
            copy_columns(band, first, rows, columns, count, width);
        fwrite(band, width, count * rows, stream);
    }
    arena_destroy(scratch);
}

void write_content(arena *a, const initializer *constant, FILE *stream)
{
    if (constant->transposed)
        write_transposed(a, &constant->content, stream);
    else
        write_elements(a, &constant->content, stream);
}

qrt_status data_file_open(arena *a, const char *folder, const char *name, data_file *data,
                          qrt_error *error)
{
    *data = (data_file){.arena = a, .location = name};
    return output_file_replace(a, path_join(a, folder, name), &data->file, error);
}

static void append(data_file *data, initializer *constant)
{
    static const uint8_t zeros[DATA_ALIGNMENT];
    const size_t gap = -data->size % DATA_ALIGNMENT;
    fwrite(zeros, 1, gap, data->file->stream);
    write_content(data->arena, constant, data->file->stream);
    constant->offset = data->size + gap;
    data->size = constant->offset + tensor_bytes(&constant->content);
}

void data_file_add(data_file *data, file_layout *layout)
{
    for (size_t i = 0; i < layout->initializers.count; i++) {
        initializer *constant = &layout->initializers.items[i];
        if (tensor_bytes(&constant->content) <= LARGEST_INLINE)
            continue;
        constant->location = data->location;
        size_t key_bytes = 0;
        const void *key = initializer_key(data->arena, constant, "", &key_bytes);
        const initializer *stored = map_get(&data->stored, key, key_bytes);
        if (stored) {
            constant->offset = stored->offset;
        } else {
            append(data, constant);
            map_put(data->arena, &data->stored, key, key_bytes, constant);
        }
    }
}
