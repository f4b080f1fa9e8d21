/* NumPy's files. A checksum guards the arrays of an .npz, so they are also fuzzed as loose .npy
 * files, which are then written into one. */
#include "core/base/folder.h"
#include "core/formats/numpy/npz.h"
#include "tests/fuzz/datasets.h"

#include <string.h>

const char first_file[] = "data.npz";

static qrt_status read_loose(arena *a, const char *path, tensor *t, qrt_error *error)
{
    bytes file;
    TRY(file_load(a, path, &file, error));
    return npy_parse(a, arena_copy(a, file.data, file.size), file.size, t, error);
}

static qrt_status pack_loose(arena *a, const char *folder, const char *path, qrt_error *error)
{
    entry_names names;
    TRY(folder_list(a, folder, &names, error));
    named_tensor *arrays = ARENA_NEW(a, named_tensor, names.count);
    for (size_t i = 0; i < names.count; i++) {
        arrays[i].name = arena_text(a, names.items[i], strcspn(names.items[i], "."));
        TRY(read_loose(a, path_join(a, folder, names.items[i]), &arrays[i].tensor, error));
    }
    TRY(npz_write(path, arrays, names.count, error));

    named_tensor *again = NULL;
    size_t count = 0;
    require(npz_read(a, path, &again, &count, error) == QRT_OK && count == names.count,
            "what was written can be read");
    for (size_t i = 0; i < count; i++) {
        const tensor *given = &arrays[i].tensor, *got = &again[i].tensor;
        require(got->type == given->type && tensor_bytes(got) == tensor_bytes(given) &&
                    memcmp(got->data, given->data, tensor_bytes(given)) == 0,
                "an array comes back as it was written");
    }
    return QRT_OK;
}

qrt_status fuzz_folder(arena *a, const char *folder, qrt_error *error)
{
    const char *path = path_join(a, folder, first_file);
    if (!file_exists(path))
        TRY(pack_loose(a, folder, path, error));
    exercise_dataset(a, path, (data_options){.limit = 2}, error);
    exercise_dataset(a, path, (data_options){.labelled = true}, error);
    return QRT_OK;
}
