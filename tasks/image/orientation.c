/* A camera stores its pixels as the sensor saw them, with a number from 1 to 8 that says how to
 * turn them upright. As in Pillow, that number comes from EXIF or else from XMP, and damaged
 * metadata counts as absent. */
#include "core/base/order.h"
#include "tasks/image/decoders.h"

#include <ctype.h>

enum { ABSENT = -1 };

/* EXIF is a TIFF file. These are from the TIFF specification. */
enum { ORIENTATION_TAG = 274, ENTRY_BYTES = 12, TYPE_SHORT = 3, TYPE_LONG = 4 };

/* The unsigned number of `size` bytes at `offset`, or 0 if that is past the end. */
static size_t tiff_number(bytes tiff, size_t offset, size_t size)
{
    size_t number = 0;
    for (size_t i = 0; i < size && offset + size <= tiff.size; i++)
        number = number << 8 | tiff.data[offset + (tiff.data[0] == 'M' ? i : size - 1 - i)];
    return number;
}

static int64_t exif_orientation(bytes tiff)
{
    const size_t prefix = sizeof EXIF_PREFIX - 1;
    while (HAS_LITERAL(tiff, 0, EXIF_PREFIX))
        tiff = (bytes){tiff.data + prefix, tiff.size - prefix};
    if (!HAS_LITERAL(tiff, 0, "II") && !HAS_LITERAL(tiff, 0, "MM"))
        return ABSENT;
    const size_t directory = tiff_number(tiff, 4, 4), entries = tiff_number(tiff, directory, 2);
    for (size_t i = 0; i < entries; i++) {
        const size_t entry = directory + 2 + i * ENTRY_BYTES; /* tag, type, count and value */
        const size_t type = tiff_number(tiff, entry + 2, 2);
        if (tiff_number(tiff, entry, 2) == ORIENTATION_TAG &&
            (type == TYPE_SHORT || type == TYPE_LONG))
            return (int64_t)tiff_number(tiff, entry + 8, type == TYPE_SHORT ? 2 : 4);
    }
    return ABSENT;
}

/* The property is an attribute or an element. */
static int64_t xmp_orientation(bytes xmp)
{
    for (size_t at = 0; at < xmp.size; at++) {
        if (!HAS_LITERAL(xmp, at, "tiff:Orientation"))
            continue;
        const size_t end = at + strlen("tiff:Orientation");
        const size_t digit = HAS_LITERAL(xmp, end, "=\"") ? end + 2
                             : HAS_LITERAL(xmp, end, ">") ? end + 1
                                                          : xmp.size;
        if (digit < xmp.size && isdigit(xmp.data[digit]))
            return xmp.data[digit] - '0';
    }
    return ABSENT;
}

/* Pixel (x, y) of the result is at `corner + x * across + y * down`. Copies in strips, so that the
 * rows of a transposed source stay in the cache. */
static void gather(const uint8_t *corner, ptrdiff_t across, ptrdiff_t down, image_size size,
                   size_t channels, uint8_t *result)
{
    enum { STRIP = 64 };
    for (size_t left = 0; left < size.width; left += STRIP)
        for (size_t y = 0; y < size.height; y++)
            for (size_t x = left; x < least_size(left + STRIP, size.width); x++) {
                const uint8_t *from = corner + (ptrdiff_t)x * across + (ptrdiff_t)y * down;
                uint8_t *to = result + (y * size.width + x) * channels;
                if (channels == 1)
                    *to = *from;
                else
                    memcpy(to, from, 3);
            }
}

picture upright_picture(arena *a, const decoded_image *image)
{
    const picture p = image->stored;
    int64_t orientation = exif_orientation(image->exif);
    if (orientation == ABSENT)
        orientation = xmp_orientation(image->xmp);
    if (orientation < 2 || orientation > 8)
        return p;

    /* Which stored corner is the upright picture's top left, and whether rows become columns. */
    const bool right = orientation == 2 || orientation == 3 || orientation >= 7;
    const bool bottom =
        orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    const bool transposed = orientation >= 5;

    const size_t row_bytes = p.size.width * p.channels;
    const uint8_t *corner = p.pixels + (right ? row_bytes - p.channels : 0) +
                            (bottom ? (p.size.height - 1) * row_bytes : 0);
    const ptrdiff_t next_column = (right ? -1 : 1) * (ptrdiff_t)p.channels;
    const ptrdiff_t next_row = (bottom ? -1 : 1) * (ptrdiff_t)row_bytes;
    const image_size size = transposed ? (image_size){p.size.height, p.size.width} : p.size;
    uint8_t *pixels = picture_alloc(a, size, p.channels);
    gather(corner, transposed ? next_row : next_column, transposed ? next_column : next_row, size,
           p.channels, pixels);
    return (picture){size, p.channels, pixels};
}
