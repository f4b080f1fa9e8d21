#include "tasks/image/picture.h"

#include "core/base/file.h"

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

qrt_status picture_check_size(const char *name, image_size size, qrt_error *error)
{
    enum { MAX_SIDE = 1 << 24 }; /* the decoder's own limit */
    if (size.width > MAX_SIDE || size.height > MAX_SIDE ||
        size.width * size.height > MAX_PICTURE_PIXELS)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: %zu by %zu is over the limit of %zu pixels, or of %d on a side", name,
                    size.width, size.height, MAX_PICTURE_PIXELS, MAX_SIDE);
    return QRT_OK;
}

qrt_status picture_decode(arena *a, const char *name, const uint8_t *data, size_t size,
                          size_t channels, picture *p, qrt_error *error)
{
    const bytes content = {data, size};
    if (!is_png_or_jpeg(content))
        return FAIL(error, QRT_UNSUPPORTED, "%s: not a PNG or a JPEG", name);
    int width = 0;
    int height = 0;
    int stored;
    stbi_info_from_memory(content.data, (int)content.size, &width, &height, &stored);
    TRY(picture_check_size(name, (image_size){(size_t)width, (size_t)height}, error));
    limit_growth(content.size, (size_t)width * (size_t)height);
    uint8_t *pixels = stbi_load_from_memory(content.data, (int)content.size, &width, &height,
                                            &stored, (int)channels);
    if (!pixels)
        return FAIL(error, QRT_INVALID, "%s: a damaged or unusual image: %s", name,
                    growth.reached ? "it unpacks to more than its pixels need"
                                   : stbi_failure_reason());
    arena_defer(a, stbi_image_free, pixels);
    *p = (picture){{(size_t)width, (size_t)height}, channels, pixels};
    return QRT_OK;
}

qrt_status picture_read(arena *a, const char *path, size_t channels, picture *p, qrt_error *error)
{
    bytes content;
    TRY(file_map(a, path, &content, error));
    return picture_decode(a, path, content.data, content.size, channels, p, error);
}

picture picture_with_channels(arena *a, picture p, size_t channels)
{
    if (p.channels == channels)
        return p;
    const size_t area = p.size.width * p.size.height, step = p.channels > 1;
    uint8_t *pixels = ARENA_NEW(a, uint8_t, area * channels);
    for (size_t i = 0; i < area; i++) {
        const uint8_t *from = p.pixels + i * p.channels;
        if (channels == 1) /* stb_image's weights for luma */
            pixels[i] = (uint8_t)((from[0] * 77 + from[1] * 150 + from[2] * 29) >> 8);
        else
            for (size_t c = 0; c < 3; c++)
                pixels[i * 3 + c] = from[c * step];
    }
    return (picture){p.size, channels, pixels};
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
