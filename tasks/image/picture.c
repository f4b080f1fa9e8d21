#include "tasks/image/picture.h"

#include "core/base/order.h"
#include "tasks/image/decoders.h"

#define SIGNATURE(offset, literal) offset, literal, sizeof(literal) - 1

/* Formats are told apart by content, since a file's name often lies. */
static const struct image_format {
    size_t offset;
    const char *signature;
    size_t signature_size;
    const char *name;
    image_decoder *decode; /* NULL for a format that is only named in the refusal */
} formats[] = {
    {SIGNATURE(0, "\xFF\xD8"), "JPEG", decode_jpeg},
    {SIGNATURE(0, "\x89PNG"), "PNG", decode_png},
    {SIGNATURE(8, "WEBP"), "WebP", decode_webp},
    {SIGNATURE(4, "ftypavi"), "AVIF", NULL},
    {SIGNATURE(4, "ftyphe"), "HEIC", NULL},
    {SIGNATURE(4, "ftypmif1"), "HEIC or AVIF", NULL},
    {SIGNATURE(4, "ftypmsf1"), "HEIC or AVIF", NULL},
    {SIGNATURE(0, "GIF8"), "GIF", NULL},
    {SIGNATURE(0, "BM"), "BMP", NULL},
    {SIGNATURE(0, "II*\0"), "TIFF", NULL},
    {SIGNATURE(0, "MM\0*"), "TIFF", NULL},
    {SIGNATURE(0, "II+\0"), "TIFF", NULL},
    {SIGNATURE(0, "MM\0+"), "TIFF", NULL},
    {SIGNATURE(4, "jP  "), "JPEG 2000", NULL},
    {SIGNATURE(4, "JXL "), "JPEG XL", NULL},
    {SIGNATURE(0, "\xFF\x0A"), "JPEG XL", NULL},
};

static const struct image_format *format_of(bytes content)
{
    for (const struct image_format *f = formats; f < formats + COUNT_OF(formats); f++)
        if (content.size >= f->offset + f->signature_size &&
            memcmp(content.data + f->offset, f->signature, f->signature_size) == 0)
            return f;
    return NULL;
}

qrt_status picture_check_size(const char *name, image_size size, qrt_error *error)
{
    enum { MAX_SIDE = 1 << 24 };
    if (size.width > MAX_SIDE || size.height > MAX_SIDE ||
        size.width * size.height > MAX_PICTURE_PIXELS)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: %zu by %zu is over the limit of %zu pixels, or of %d on a side", name,
                    size.width, size.height, MAX_PICTURE_PIXELS, MAX_SIDE);
    return QRT_OK;
}

uint8_t *picture_alloc(arena *a, image_size size, size_t channels)
{
    uint8_t *pixels = memory_alloc(size.width * size.height * channels);
    if (!pixels)
        out_of_memory();
    arena_defer(a, memory_free, pixels);
    return pixels;
}

qrt_status picture_decode(arena *a, const char *name, const uint8_t *data, size_t size,
                          size_t channels, picture *p, qrt_error *error)
{
    const bytes content = {data, size};
    const struct image_format *format = format_of(content);
    if (!format)
        return FAIL(error, QRT_UNSUPPORTED, "%s: not a PNG or a JPEG, nor a WebP", name);
    if (!format->decode)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: qrt does not read %s images; convert it to PNG, JPEG or WebP", name,
                    format->name);
    decoded_image image = {0};
    TRY(format->decode(a, name, content, &image, error));
    *p = picture_with_channels(a, upright_picture(a, &image), channels);
    return QRT_OK;
}

qrt_status picture_read(arena *a, const char *path, size_t channels, picture *p, qrt_error *error)
{
    bytes content;
    TRY(file_load(a, path, &content, error));
    return picture_decode(a, path, content.data, content.size, channels, p, error);
}

/* ITU-R 601, with weights of 16 bits as in Pillow. */
static uint8_t luma(const uint8_t rgb[3])
{
    return (uint8_t)((rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + (1 << 15)) >> 16);
}

picture picture_with_channels(arena *a, picture p, size_t channels)
{
    if (p.channels == channels)
        return p;
    const size_t area = p.size.width * p.size.height, step = p.channels > 1;
    uint8_t *pixels = picture_alloc(a, p.size, channels);
    for (size_t i = 0; i < area; i++) {
        const uint8_t *from = p.pixels + i * p.channels;
        if (channels == 1)
            pixels[i] = luma(from);
        else
            for (size_t c = 0; c < 3; c++)
                pixels[i * 3 + c] = from[c * step];
    }
    return (picture){p.size, channels, pixels};
}

picture picture_crop(arena *a, picture p, image_window window, const uint8_t fill[3])
{
    if (window.left == 0 && window.top == 0 && same_size(window.size, p.size))
        return p;
    const int64_t channels = (int64_t)p.channels;
    const int64_t width = (int64_t)window.size.width, height = (int64_t)window.size.height;
    const int64_t left = greatest_int(window.left, 0), top = greatest_int(window.top, 0);
    const int64_t right = least_int(window.left + width, (int64_t)p.size.width);
    const int64_t bottom = least_int(window.top + height, (int64_t)p.size.height);
    uint8_t *pixels = picture_alloc(a, window.size, p.channels);
    if (right - left < width || bottom - top < height)
        for (int64_t i = 0; i < width * height; i++)
            memcpy(pixels + i * channels, fill, p.channels);
    for (int64_t y = top; y < bottom && left < right; y++)
        memcpy(pixels + ((y - window.top) * width + left - window.left) * channels,
               p.pixels + (y * (int64_t)p.size.width + left) * channels,
               (size_t)((right - left) * channels));
    return (picture){window.size, p.channels, pixels};
}
