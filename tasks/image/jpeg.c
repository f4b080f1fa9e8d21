/* JPEG, through libjpeg-turbo, with its default arithmetic, which is also Pillow's. */
#include "tasks/image/decoders.h"

#include "core/base/order.h"

#include <setjmp.h>
#include <stdio.h>

/* These need stdio.h, and the second needs the first. */
#include <jpeglib.h>

#include <jerror.h>

/* Each scan of a progressive JPEG takes a pass over the picture, and may be only a few bytes. */
enum { MAX_SCANS = 500 };

enum { METADATA_MARKER = JPEG_APP0 + 1, LENGTH_BYTES = 2 };

#define XMP_PREFIX "http://ns.adobe.com/xap/1.0/\0"

typedef struct jpeg_reader {
    struct jpeg_decompress_struct jpeg; /* first, so that a callback can cast its argument */
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    bool may_lack_end; /* the decoder will itself report any data that is missing */
    bytes exif, xmp;
    jmp_buf failure;
} jpeg_reader;

static _Noreturn void stop(j_common_ptr jpeg)
{
    longjmp(((jpeg_reader *)jpeg)->failure, 1);
}

/* libjpeg only warns when it makes up pixels for data that is missing or undecodable. Its other
 * warnings, such as for stray bytes between segments, are common in sound photographs. */
static void stop_if_pixels_are_lost(j_common_ptr jpeg, int level)
{
    const int code = jpeg->err->msg_code;
    if (level < 0 && (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
                      code == JWRN_ARITH_BAD_CODE || code == JWRN_MUST_RESYNC ||
                      (code == JWRN_JPEG_EOF && !((jpeg_reader *)jpeg)->may_lack_end)))
        stop(jpeg);
}

static void limit_scans(j_common_ptr jpeg)
{
    if (((jpeg_reader *)jpeg)->jpeg.input_scan_number > MAX_SCANS)
        stop(jpeg);
}

static void destroy(void *jpeg)
{
    jpeg_destroy_decompress(jpeg);
}

/* Takes one metadata segment, which starts with its length, straight from the file's content.
 * jpeg_save_markers would take time that is quadratic in the number of segments. */
static boolean read_metadata(j_decompress_ptr jpeg)
{
    jpeg_reader *r = (jpeg_reader *)jpeg;
    const bytes rest = {jpeg->src->next_input_byte, jpeg->src->bytes_in_buffer};
    if (rest.size < LENGTH_BYTES)
        return TRUE;
    const size_t stated = (size_t)rest.data[0] << 8 | rest.data[1];
    const size_t length = least_size(greatest_size(stated, LENGTH_BYTES), rest.size);
    const bytes segment = {rest.data + LENGTH_BYTES, length - LENGTH_BYTES};
    if (!r->exif.size && HAS_LITERAL(segment, 0, EXIF_PREFIX))
        r->exif = segment;
    if (HAS_LITERAL(segment, 0, XMP_PREFIX))
        r->xmp = segment;
    jpeg->src->skip_input_data(jpeg, (long)length);
    return TRUE;
}

/* In place. The inks are stored inverted, as Adobe's programs write them. */
static void cmyk_to_rgb(uint8_t *pixels, size_t area)
{
    for (size_t i = 0; i < area; i++) {
        const int light = pixels[4 * i + 3];
        for (size_t c = 0; c < 3; c++)
            pixels[3 * i + c] = (uint8_t)((pixels[4 * i + c] * light + 127) / 255);
    }
}

/* Whatever follows the last row is not read: a video, a depth map or more pictures. */
static qrt_status read_jpeg(arena *a, jpeg_reader *r, const char *name, bytes content,
                            decoded_image *image, qrt_error *error)
{
    struct jpeg_decompress_struct *jpeg = &r->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &r->progress;
    jpeg_mem_src(jpeg, content.data, content.size);
    jpeg_set_marker_processor(jpeg, METADATA_MARKER, read_metadata);
    jpeg_read_header(jpeg, TRUE);
    const image_size size = {jpeg->image_width, jpeg->image_height};
    TRY(picture_check_size(name, size, error));
    if (jpeg->out_color_space == JCS_UNKNOWN)
        return FAIL(error, QRT_UNSUPPORTED, "%s: a JPEG with %d channels, not 1, 3 or 4", name,
                    jpeg->num_components);
    image->exif = r->exif; /* as in Pillow, only what comes before the first scan counts */
    image->xmp = r->xmp;
    r->may_lack_end = !jpeg_has_multiple_scans(jpeg) && !jpeg->arith_code;

    jpeg_start_decompress(jpeg);
    const size_t channels = (size_t)jpeg->output_components;
    uint8_t *pixels = picture_alloc(a, size, channels);
    while (jpeg->output_scanline < size.height) {
        JSAMPROW row = pixels + jpeg->output_scanline * size.width * channels;
        jpeg_read_scanlines(jpeg, &row, 1);
    }
    if (channels == 4)
        cmyk_to_rgb(pixels, size.width * size.height);
    image->stored = (picture){size, channels == 1 ? 1 : 3, pixels};
    return QRT_OK;
}

static qrt_status explain_failure(jpeg_reader *r, const char *name, qrt_error *error)
{
    if (r->errors.msg_code == JERR_OUT_OF_MEMORY)
        out_of_memory();
    if (r->jpeg.input_scan_number > MAX_SCANS)
        return FAIL(error, QRT_UNSUPPORTED, "%s: over the limit of %d scans in a JPEG", name,
                    MAX_SCANS);
    char cause[JMSG_LENGTH_MAX];
    r->errors.format_message((j_common_ptr)&r->jpeg, cause);
    return FAIL(error, QRT_INVALID, "%s: a damaged or unusual JPEG: %s", name, cause);
}

qrt_status decode_jpeg(arena *a, const char *name, bytes content, decoded_image *image,
                       qrt_error *error)
{
    jpeg_reader *const r = ARENA_NEW(a, jpeg_reader, 1);
    r->jpeg.err = jpeg_std_error(&r->errors);
    r->errors.error_exit = stop;
    r->errors.emit_message = stop_if_pixels_are_lost;
    r->progress.progress_monitor = limit_scans;
    arena_defer(a, destroy, &r->jpeg);
    if (setjmp(r->failure))
        return explain_failure(r, name, error);
    return read_jpeg(a, r, name, content, image, error);
}
