#include "tests/fuzz/datasets.h"

#include "tasks/data/arrays.h"
#include "tasks/data/images.h"

#include <string.h>

/* Empty samples take no room, so a small file may have any number. */
enum { MOST_SAMPLES = 1000 };

static void require_text(const char *text)
{
    require_utf8(text, strlen(text));
}

static void check_sample(arena *a, const dataset *data, size_t index, bool labelled)
{
    require(*dataset_place(a, data, index), "a sample has a place");
    if (data->text)
        require_text(dataset_text(data, index));
    if (data->has_pairs)
        require_text(dataset_pair(data, index));
    if (labelled)
        require_text(dataset_label(a, data, index));
}

void exercise_dataset(arena *a, const char *path, data_options options, qrt_error *error)
{
    dataset *data = NULL;
    if (!file_exists(path) || !succeeded(dataset_read(a, path, &options, &data, error), error))
        return;
    require(data->count > 0 && (!options.limit || data->count <= options.limit),
            "there are samples, and no more than were asked for");
    for (size_t i = 0; i < data->count && i < MOST_SAMPLES; i++)
        check_sample(a, data, i, options.labelled);
    const image_set *images = data->images;
    if (images && images->pixels)
        require_readable(images->pixels,
                         data->count * images->height * images->width * images->channels);
    const array_set *set = data->arrays ? data->arrays->sets : NULL;
    for (size_t i = 0; set && i < set->array_count; i++)
        require_readable(set->arrays[i].tensor.data, tensor_bytes(&set->arrays[i].tensor));
}
