/* WebP, through libwebp. */
#include "tasks/image/decoders.h"

#include <webp/decode.h>
#include <webp/demux.h>

static void destroy(void *file)
{
    WebPDemuxDelete(file);
}

static bytes chunk_named(const WebPDemuxer *file, const char name[4])
{
    WebPChunkIterator found;
    if (!WebPDemuxGetChunk(file, name, 1, &found))
        return (bytes){0};
    const bytes content = {found.chunk.bytes, found.chunk.size};
    WebPDemuxReleaseChunkIterator(&found);
    return content;
}

/* An animation's first frame may cover only a part of the canvas, whose rest stays black. */
static bool draw_first_frame(const WebPDemuxer *file, image_size size, uint8_t *canvas)
{
    WebPIterator frame;
    WebPDecoderConfig config;
    if (!WebPInitDecoderConfig(&config) || !WebPDemuxGetFrame(file, 1, &frame))
        return false;
    const size_t stride = 3 * size.width;
    const size_t start = (size_t)frame.y_offset * stride + 3 * (size_t)frame.x_offset;
    config.output.colorspace = MODE_RGB;
    config.output.is_external_memory = 1;
    config.output.u.RGBA.rgba = canvas + start;
    config.output.u.RGBA.stride = (int)stride;
    config.output.u.RGBA.size = size.height * stride - start;
    const VP8StatusCode status = WebPDecode(frame.fragment.bytes, frame.fragment.size, &config);
    WebPDemuxReleaseIterator(&frame);
    if (status == VP8_STATUS_OUT_OF_MEMORY)
        out_of_memory();
    return status == VP8_STATUS_OK;
}

qrt_status decode_webp(arena *a, const char *name, bytes content, decoded_image *image,
                       qrt_error *error)
{
    WebPDemuxer *file = WebPDemux(&(WebPData){content.data, content.size});
    if (!file)
        return FAIL(error, QRT_INVALID, "%s: a damaged WebP: it is cut short or malformed", name);
    arena_defer(a, destroy, file);
    const image_size size = {WebPDemuxGetI(file, WEBP_FF_CANVAS_WIDTH),
                             WebPDemuxGetI(file, WEBP_FF_CANVAS_HEIGHT)};
    TRY(picture_check_size(name, size, error));
    uint8_t *pixels = ARENA_NEW(a, uint8_t, size.width * size.height * 3);
    if (!draw_first_frame(file, size, pixels))
        return FAIL(error, QRT_INVALID, "%s: a damaged WebP: its pixels cannot be decoded", name);
    *image =
        (decoded_image){{size, 3, pixels}, chunk_named(file, "EXIF"), chunk_named(file, "XMP ")};
    return QRT_OK;
}
