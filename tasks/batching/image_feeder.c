/* Files are decoded a batch at a time, so memory does not grow with their number. */
#include "tasks/batching/feeder.h"
#include "tasks/data/images.h"

#include <math.h>

/* In sizing a batch, an image counts as a token for each patch of 16 by 16, and at least so many.
 */
enum { PIXELS_PER_TOKEN = 256, MIN_TOKENS = 16 };

typedef struct image_feeder {
    feeder feeder;
    const task *task;
    const dataset *data;
    image_size size; /* of the input */
    picture stored;  /* the first, where the pixels are in memory */
    bool planar;     /* those are channel by channel */
} image_feeder;

static qrt_status prepare(feeder *self, sample_list *samples, qrt_error *error)
{
    (void)error;
    const image_feeder *f = (image_feeder *)self;
    for (size_t i = 0; i < samples->count; i++)
        samples->items[i].length = MIN_TOKENS + f->size.width * f->size.height / PIXELS_PER_TOKEN;
    return QRT_OK;
}

static qrt_status load_given(arena *a, const qrt_image *image, const char *name, size_t channels,
                             picture *p, qrt_error *error)
{
    if (!image->channels)
        return picture_decode(a, name, image->data, image->data_size, channels, p, error);
    const picture pixels = {{image->width, image->height}, image->channels, image->data};
    *p = picture_with_channels(a, pixels, channels);
    return QRT_OK;
}

static qrt_status load(arena *a, const image_feeder *f, size_t sample_index, picture *p,
                       qrt_error *error)
{
    const size_t index = dataset_origin(f->data, sample_index), channels = f->task->images.channels;
    const char *file = dataset_file(f->data, sample_index);
    if (file)
        return picture_read(a, file, channels, p, error);
    if (f->data->images->given)
        return load_given(a, &f->data->images->given[index],
                          dataset_place(a, f->data, sample_index), channels, p, error);
    *p = f->stored;
    size_t area = p->size.width * p->size.height;
    p->pixels += index * area * p->channels;
    if (f->planar) {
        uint8_t *interleaved = ARENA_NEW(a, uint8_t, area * p->channels);
        for (size_t i = 0; i < area * p->channels; i++)
            interleaved[i] = p->pixels[i % p->channels * area + i / p->channels];
        p->pixels = interleaved;
    }
    return QRT_OK;
}

static tensor *shape_input(const image_feeder *f, batch_buffers *buffers, size_t rows)
{
    const preprocessing *steps = &f->task->images;
    const int64_t n = (int64_t)rows;
    const int64_t c = (int64_t)steps->channels;
    const int64_t h = (int64_t)f->size.height;
    const int64_t w = (int64_t)f->size.width;
    const int64_t shapes[][4] = {[CHANNELS_FIRST] = {n, c, h, w},
                                 [CHANNELS_LAST] = {n, h, w, c},
                                 [PIXELS_FLAT] = {n, h * w}};
    return buffers_shape(buffers, 0, f->task->inputs[0].rank, shapes[steps->layout]);
}

static qrt_status store(arena *a, image_feeder *f, size_t index, batch_buffers *buffers,
                        const batch *b, size_t row, qrt_error *error)
{
    const preprocessing *steps = &f->task->images;
    picture p;
    TRY(load(a, f, index, &p, error));
    const image_size size = preprocessing_fitted_size(steps, p.size);
    /* A task that runs images alone gives each its own size, if the model takes any. */
    if (f->task->most_batch == 1 && b->rows == 1 && !steps->size.width && !steps->size.height) {
        TRY(picture_check_size(dataset_place(a, f->data, index), size, error));
        f->size = size;
    }
    if (!same_size(size, f->size))
        return FAIL(error, QRT_INVALID,
                    "%s %s %zu by %zu, unlike %s; give the images one size with {resize}",
                    dataset_place(a, f->data, index), same_size(size, p.size) ? "is" : "resizes to",
                    size.width, size.height,
                    same_size(steps->size, f->size) ? "the model's input" : "the first image");
    preprocessing_store(steps, preprocessing_fit(a, steps, p), shape_input(f, buffers, b->rows),
                        row);
    return QRT_OK;
}

static qrt_status fill(feeder *self, const sample *samples, batch_buffers *buffers, batch *b,
                       qrt_error *error)
{
    image_feeder *f = (image_feeder *)self;
    qrt_status status = QRT_OK;
    for (size_t row = 0; row < b->rows && status == QRT_OK; row++) {
        arena *scratch = arena_create(buffers->arena);
        size_t index = samples[row < b->samples ? row : b->samples - 1].index;
        status = store(scratch, f, index, buffers, b, row, error);
        arena_destroy(scratch);
    }
    return status;
}

/* A flat row is the model's input as it stands, if it has as many numbers, or else a grey square.
 */
static qrt_status shape_stored(image_feeder *f, qrt_error *error)
{
    const image_set *set = f->data->images;
    const preprocessing *steps = &f->task->images;
    f->stored = (picture){{set->width, set->height}, set->channels, set->pixels};
    if (set->channels > steps->channels)
        return FAIL(error, QRT_INVALID, "%s has colours, but %s takes grey images", f->data->path,
                    f->task->source);
    if (set->height > 1)
        return QRT_OK;
    size_t side = (size_t)sqrt((double)set->width);
    if (set->width == steps->size.width * steps->size.height * steps->channels) {
        f->stored = (picture){steps->size, steps->channels, set->pixels};
        f->planar = steps->layout == CHANNELS_FIRST && steps->channels > 1;
    } else if (side * side == set->width) {
        f->stored.size = (image_size){side, side};
    } else {
        return FAIL(error, QRT_INVALID,
                    "%s: a row has %zu pixels, which make neither a square nor the input of %s; "
                    "see {label_column}",
                    f->data->path, set->width, f->task->source);
    }
    return QRT_OK;
}

qrt_status image_feeder_open(arena *a, const task *t, const dataset *data, feeder **result,
                             qrt_error *error)
{
    if (!t->images.channels)
        return FAIL(error, QRT_INVALID, "%s holds images, but the other data does not", data->path);
    image_feeder *f = ARENA_NEW(a, image_feeder, 1);
    *f = (image_feeder){.feeder = {.prepare = prepare, .fill = fill},
                        .task = t,
                        .data = data,
                        .size = t->images.size};
    *result = &f->feeder;
    if (data->images->pixels)
        TRY(shape_stored(f, error));
    if (f->size.width && f->size.height)
        return QRT_OK;
    arena *scratch = arena_create(a);
    picture first = {0};
    qrt_status status = load(scratch, f, 0, &first, error);
    arena_destroy(scratch);
    TRY(status);
    f->size = preprocessing_fitted_size(&t->images, first.size);
    return picture_check_size(arena_printf(a, "%s, once resized", dataset_place(a, data, 0)),
                              f->size, error);
}
