/* An image file with its orientation, fitted as the settings beside it say. */
#include "tasks/image/preprocessing.h"
#include "tests/fuzz/harness.h"

const char first_file[] = "image";

enum { MOST_PIXELS = 1 << 16 };

static bool is_small(image_size size)
{
    return size.width <= MOST_PIXELS && size.width * size.height <= MOST_PIXELS;
}

qrt_status fuzz_folder(arena *a, const char *folder, qrt_error *error)
{
    preprocessing steps = {.channels = choice_below(2) ? 3 : 1};
    picture p;
    TRY(image_settings_read(a, model_folder_at(a, folder), &steps, error));
    TRY(picture_read(a, path_join(a, folder, first_file), steps.channels, &p, error));
    const image_size size = preprocessing_fitted_size(&steps, p.size);
    if (!is_small(size) || !is_small(steps.crop.size))
        return QRT_OK;
    p = preprocessing_fit(a, &steps, p);
    require(same_size(p.size, size), "a fitted picture has the size that was promised");
    require_readable(p.pixels, size.width * size.height * p.channels);
    return QRT_OK;
}
