#include "tasks/data/images.h"

#include "core/base/folder.h"

#define IMAGENET_CLASSES 1000

typedef struct folder_walk {
    arena *arena;
    entry_names files, labels;
    size_t others; /* files that are not images */
    const char *first_other;
} folder_walk;

/* Such as .DS_Store. */
static bool is_hidden(const char *name)
{
    return name[0] == '.' || strcmp(name, "__MACOSX") == 0;
}

static bool is_image_name(const char *name)
{
    return path_has_suffix(name, ".png") || path_has_suffix(name, ".jpg") ||
           path_has_suffix(name, ".jpeg");
}

static qrt_status visit(folder_walk *w, const char *path, const char *label, int depth,
                        qrt_error *error)
{
    if (!folder_exists(path)) {
        if (is_image_name(path)) {
            LIST_PUSH(w->arena, w->files, path);
            LIST_PUSH(w->arena, w->labels, depth > 1 ? label : NULL);
        } else if (w->others++ == 0) {
            w->first_other = path;
        }
        return QRT_OK;
    }
    if (depth == MAX_FOLDER_DEPTH)
        return FAIL(error, QRT_UNSUPPORTED, "%s: folders are nested over %d deep; is there a loop?",
                    path, MAX_FOLDER_DEPTH);
    entry_names names;
    TRY(folder_list(w->arena, path, &names, error));
    for (size_t i = 0; i < names.count; i++)
        if (!is_hidden(names.items[i]))
            TRY(visit(w, path_join(w->arena, path, names.items[i]), label ? label : names.items[i],
                      depth + 1, error));
    return QRT_OK;
}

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

qrt_status image_folder_read(arena *a, const data_options *options, dataset *data, qrt_error *error)
{
    folder_walk w = {.arena = a};
    TRY(visit(&w, data->path, NULL, 0, error));
    if (w.files.count == 0)
        return FAIL(error, QRT_INVALID, "%s: the folder has no .png, .jpg or .jpeg files",
                    data->path);
    if (w.others > 0)
        log_warning("%s: files that are not PNG or JPEG are left out (%zu, such as %s)", data->path,
                    w.others, w.first_other);
    data->count = w.files.count;
    data->images = ARENA_NEW(a, image_set, 1);
    data->images->files = w.files.items;
    if (!options->labelled || options->labels)
        return QRT_OK;
    for (size_t i = 0; i < w.labels.count; i++)
        if (!w.labels.items[i])
            return FAIL(error, QRT_INVALID,
                        "%s has no label: put it in a folder named for its class, or give --labels",
                        w.files.items[i]);
    number_synsets(a, &w.labels);
    data->images->labels = w.labels.items;
    return QRT_OK;
}
