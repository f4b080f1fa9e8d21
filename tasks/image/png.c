/* PNG, through libpng. As in Pillow, gamma and colour profiles are not applied. */
#include "tasks/image/decoders.h"

#include <ctype.h>
#include <png.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

/* libpng inflates all the image data, however few the pixels. Limiting the compressed bytes that it
 * may read between one row and the next limits that work. */
enum { MOST_BYTES_FOR_A_PIXEL = 16, SPARE_BYTES = 64 << 10 };

enum { MAX_TEXT_CHUNKS = 64 }; /* libpng keeps up to 8 MB of each */

enum { IDAT = 0x49444154 };

typedef struct png_reader {
    png_structp png;
    png_infop info;
    bytes rest;
    size_t bytes_for_row, most_for_row;
    bool lacks_memory;
    char cause[128];
    jmp_buf failure;
} png_reader;

static _Noreturn void stop(png_structp png, const char *cause)
{
    png_reader *r = png_get_error_ptr(png);
    snprintf(r->cause, sizeof r->cause, "%s", cause);
    longjmp(r->failure, 1);
}

/* libpng only warns if the checksum of the inflated data is wrong. Surplus data is harmless, as are
 * its warnings about other chunks. */
static void stop_if_pixels_are_wrong(png_structp png, const char *warning)
{
    if (png_get_io_chunk_type(png) == IDAT && !strstr(warning, "Too m") &&
        !strstr(warning, "Extra compressed data"))
        stop(png, warning);
}

static void *allocate(png_structp png, png_alloc_size_t size)
{
    void *memory = malloc(size);
    if (!memory)
        ((png_reader *)png_get_mem_ptr(png))->lacks_memory = true;
    return memory;
}

static void read_bytes(png_structp png, png_bytep into, size_t size)
{
    png_reader *r = png_get_io_ptr(png);
    /* A chunk starts with its length, which libpng would allocate before it read the chunk. */
    const bool starts_chunk = png_get_io_state(png) & PNG_IO_CHUNK_HDR;
    if (size > r->rest.size || (starts_chunk && png_get_uint_32(r->rest.data) > r->rest.size))
        stop(png, "the file is cut short");
    if (png_get_io_chunk_type(png) == IDAT && (png_get_io_state(png) & PNG_IO_CHUNK_DATA))
        r->bytes_for_row += size;
    if (r->bytes_for_row > r->most_for_row)
        stop(png, "it has far more data than its pixels need");
    memcpy(into, r->rest.data, size);
    r->rest = (bytes){r->rest.data + size, r->rest.size - size};
}

static void end_row(png_structp png, png_uint_32 row, int pass)
{
    (void)row, (void)pass;
    ((png_reader *)png_get_io_ptr(png))->bytes_for_row = 0;
}

static void destroy(void *reader)
{
    png_reader *r = reader;
    png_destroy_read_struct(&r->png, &r->info, NULL);
}

/* ImageMagick writes EXIF as text: three lines of heading, then lines of hexadecimal digits. */
static bytes raw_profile(arena *a, const char *text)
{
    for (int lines = 0; *text && lines < 3; text++)
        lines += *text == '\n';
    uint8_t *data = ARENA_NEW(a, uint8_t, strlen(text) / 2 + 1);
    size_t digits = 0;
    for (; *text; text++)
        if (isxdigit((unsigned char)*text)) {
            const int digit = *text <= '9' ? *text - '0' : tolower(*text) - 'a' + 10;
            data[digits / 2] = (uint8_t)(data[digits / 2] << 4 | digit);
            digits++;
        }
    return (bytes){data, digits / 2};
}

static void find_metadata(arena *a, const png_reader *r, decoded_image *image)
{
    png_bytep exif;
    png_uint_32 exif_size;
    if (png_get_eXIf_1(r->png, r->info, &exif_size, &exif))
        image->exif = (bytes){exif, exif_size};
    png_textp texts = NULL;
    const int count = png_get_text(r->png, r->info, &texts, NULL);
    for (int i = 0; i < count; i++) {
        if (!image->exif.size && strcmp(texts[i].key, "Raw profile type exif") == 0)
            image->exif = raw_profile(a, texts[i].text);
        if (strcmp(texts[i].key, "XML:com.adobe.xmp") == 0)
            image->xmp = (bytes){(const uint8_t *)texts[i].text, strlen(texts[i].text)};
    }
}

static void open_png(png_reader *r)
{
    r->png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, r, stop, stop_if_pixels_are_wrong, r,
                                      allocate, NULL);
    r->info = png_create_info_struct(r->png);
    if (!r->info)
        out_of_memory();
    png_set_read_fn(r->png, r, read_bytes);
    png_set_read_status_fn(r->png, end_row);
    png_set_crc_action(r->png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    /* Some encoders understate the deflate window. Pillow does not hold them to it. */
    png_set_option(r->png, PNG_MAXIMUM_INFLATE_WINDOW, PNG_OPTION_ON);
    png_set_user_limits(r->png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); /* qrt has its own */
    png_set_chunk_cache_max(r->png, MAX_TEXT_CHUNKS);
    /* Of the optional chunks, parse only those that may hold the orientation. */
    static const png_byte metadata[] = "eXIf\0iTXt\0tEXt\0zTXt";
    png_set_keep_unknown_chunks(r->png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_keep_unknown_chunks(r->png, PNG_HANDLE_CHUNK_AS_DEFAULT, metadata,
                                sizeof metadata / sizeof "eXIf");
}

static qrt_status read_png(arena *a, png_reader *r, const char *name, decoded_image *image,
                           qrt_error *error)
{
    open_png(r);
    png_read_info(r->png, r->info);
    const image_size size = {png_get_image_width(r->png, r->info),
                             png_get_image_height(r->png, r->info)};
    TRY(picture_check_size(name, size, error));
    r->most_for_row = MOST_BYTES_FOR_A_PIXEL * size.width + SPARE_BYTES;

    png_set_expand(r->png);
    png_set_strip_16(r->png); /* also for grey, which Pillow would clip to white */
    png_set_strip_alpha(r->png);
    const int passes = png_set_interlace_handling(r->png);
    png_read_update_info(r->png, r->info);
    const size_t channels = png_get_channels(r->png, r->info);
    uint8_t *pixels = picture_alloc(a, size, channels);
    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < size.height; y++)
            png_read_row(r->png, pixels + y * size.width * channels, NULL);
    png_read_end(r->png, r->info);
    if (r->lacks_memory) /* libpng goes on without metadata that it has no memory for */
        out_of_memory();
    find_metadata(a, r, image);
    image->stored = (picture){size, channels, pixels};
    return QRT_OK;
}

qrt_status decode_png(arena *a, const char *name, bytes content, decoded_image *image,
                      qrt_error *error)
{
    png_reader *const r = ARENA_NEW(a, png_reader, 1);
    r->rest = content;
    arena_defer(a, destroy, r);
    if (setjmp(r->failure) == 0)
        return read_png(a, r, name, image, error);
    if (r->lacks_memory)
        out_of_memory();
    return FAIL(error, QRT_INVALID, "%s: a damaged PNG: %s", name, r->cause);
}
