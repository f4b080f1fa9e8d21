#include "tasks/image/picture.h"

#include "core/base/file.h"
#include "tasks/image/stb.h"

#include <limits.h>
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <stdlib.h>
#include <string.h>

/* stb unpacks all of a PNG's data, however few its pixels, into a buffer that doubles. */
static _Thread_local struct {
    size_t limit;
    bool reached;
} growth;

void *stb_grow(void *buffer, size_t size)
{
    growth.reached = size > growth.limit;
    return growth.reached ? NULL : realloc(buffer, size);
}

static void limit_growth(size_t file_bytes, size_t pixels)
{
    enum { MOST_BYTES_FOR_A_PIXEL = 9, SLACK = 1 << 20 }; /* four channels of 16 bits, a filter */
    growth.limit = 2 * (file_bytes + MOST_BYTES_FOR_A_PIXEL * pixels + SLACK);
    growth.reached = false;
}

static bool is_png_or_jpeg(bytes content)
{
    return content.size >= 4 && content.size <= INT_MAX &&
           (memcmp(content.data, "\x89PNG", 4) == 0 || memcmp(content.data, "\xFF\xD8", 2) == 0);
}

qrt_status picture_read(arena *a, const char *path, size_t channels, picture *p, qrt_error *error)
{
    bytes content;
    TRY(file_map(a, path, &content, error));
    if (!is_png_or_jpeg(content))
        return FAIL(error, QRT_UNSUPPORTED, "%s: not a PNG or a JPEG", path);
    int width = 0;
    int height = 0;
    int stored;
    stbi_info_from_memory(content.data, (int)content.size, &width, &height, &stored);
    if ((size_t)width * (size_t)height > MAX_PICTURE_PIXELS)
        return FAIL(error, QRT_UNSUPPORTED, "%s: %d by %d is over the limit of %zu pixels", path,
                    width, height, MAX_PICTURE_PIXELS);
    limit_growth(content.size, (size_t)width * (size_t)height);
    uint8_t *pixels = stbi_load_from_memory(content.data, (int)content.size, &width, &height,
                                            &stored, (int)channels);
    if (!pixels)
        return FAIL(error, QRT_INVALID, "%s: a damaged or unusual image: %s", path,
                    growth.reached ? "it unpacks to more than its pixels need"
                                   : stbi_failure_reason());
    arena_defer(a, stbi_image_free, pixels);
    *p = (picture){{(size_t)width, (size_t)height}, channels, pixels};
    return QRT_OK;
}

picture picture_scale(arena *a, picture p, image_size size, resampling filter)
{
    if (size.width == p.size.width && size.height == p.size.height)
        return p;
    /* These are the kernels that Pillow has under the same names. */
    stbir_filter kernel =
        filter == RESAMPLE_BICUBIC ? STBIR_FILTER_CATMULLROM : STBIR_FILTER_TRIANGLE;
    uint8_t *pixels = ARENA_NEW(a, uint8_t, size.width * size.height * p.channels);
    if (!stbir_resize_uint8_generic(p.pixels, (int)p.size.width, (int)p.size.height, 0, pixels,
                                    (int)size.width, (int)size.height, 0, (int)p.channels,
                                    STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP, kernel,
                                    STBIR_COLORSPACE_LINEAR, NULL))
        out_of_memory();
    return (picture){size, p.channels, pixels};
}

picture picture_crop(arena *a, picture p, image_size size)
{
    size_t left = (p.size.width - size.width) / 2;
    size_t top = (p.size.height - size.height) / 2;
    size_t row_bytes = size.width * p.channels;
    uint8_t *pixels = ARENA_NEW(a, uint8_t, size.height * row_bytes);
    for (size_t y = 0; y < size.height; y++)
        memcpy(pixels + y * row_bytes, p.pixels + ((top + y) * p.size.width + left) * p.channels,
               row_bytes);
    return (picture){size, p.channels, pixels};
}
