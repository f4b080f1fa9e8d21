#include "tasks/data/images.h"

#define IMAGENET_CLASSES 1000

static bool is_synset(const char *name)
{
    return name[0] == 'n' && strlen(name) == sizeof "n01440764" - 1 &&
           strspn(name + 1, "0123456789") == strlen(name + 1);
}

/* ImageNet's folders are named by synset, and its classes are numbered in their order. */
static void number_synsets(arena *a, entry_names *labels)
{
    size_t classes = 0;
    for (size_t i = 0; i < labels->count; i++) {
        if (!is_synset(labels->items[i]))
            return;
        classes += i == 0 || labels->items[i] != labels->items[i - 1];
    }
    const char *synset = NULL;
    for (size_t i = 0, class = 0; classes == IMAGENET_CLASSES && i < labels->count; i++) {
        bool is_new = labels->items[i] != synset;
        synset = labels->items[i];
        labels->items[i] = is_new ? arena_printf(a, "%zu", class ++) : labels->items[i - 1];
    }
}

qrt_status image_files_read(arena *a, folder_files *files, const data_options *options,
                            dataset *data, qrt_error *error)
{
    data->count = files->paths.count;
    data->images = ARENA_NEW(a, image_set, 1);
    data->images->files = files->paths.items;
    if (!options->labelled || options->labels)
        return QRT_OK;
    for (size_t i = 0; i < files->top_folders.count; i++)
        if (!files->top_folders.items[i])
            return FAIL(error, QRT_INVALID,
                        "%s has no label: put it in a folder named for its class, or give {labels}",
                        files->paths.items[i]);
    number_synsets(a, &files->top_folders);
    data->images->labels = files->top_folders.items;
    return QRT_OK;
}
