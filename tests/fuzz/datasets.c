#include "tests/fuzz/datasets.h"

#include "tasks/data/arrays.h"
#include "tasks/data/images.h"
#include "tasks/data/taken_columns.h"

#include <string.h>

/* Empty samples take no room, so a small file may have any number. */
enum { MOST_SAMPLES = 1000 };

static void require_text(const char *text)
{
    require_utf8(text, strlen(text));
}

static json_t *parsed(arena *a, const char *text)
{
    json_t *json = NULL;
    json_read_bytes(a, "", text, strlen(text), &json, NULL);
    return json;
}

static void check_sample(arena *a, const dataset *data, size_t index, bool labelled)
{
    require(*dataset_place(a, data, index), "a sample has a place");
    if (data->text)
        require(is_sample_text(dataset_text(data, index)), "a text is UTF-8");
    if (data->has_pairs)
        require(is_sample_text(dataset_pair(data, index)), "a second text is UTF-8");
    const char *id = dataset_id_json(a, data, index);
    if (id)
        require(json_is_array(parsed(a, arena_printf(a, "[%s]", id))), "an id is JSON");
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
    succeeded(columns_settle(a, data, TEXTS_ONE, error), error);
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
