#include "tasks/image/preprocessing.h"

#include "core/formats/config.h"

#include <math.h>
#include <string.h>

#define FULL_PIXEL 255.0

enum { PILLOW_BILINEAR = 2, PILLOW_BICUBIC = 3 };

/* From this size on, ConvNeXt's processor stretches the picture and does not crop it. */
enum { UNCROPPED_SIZE = 384 };

/* Processors to which a plain number as the size means the shorter side, not a square. */
static const char *const by_shorter_side[] = {"CLIP", "Bit", "MobileNet", "MobileViT", "Levit"};

static qrt_status read_number(const char *path, const json_t *json, const char *key, double most,
                              double *number, qrt_error *error)
{
    if (!json)
        return QRT_OK;
    *number = json_number_value(json);
    if (*number > 0 && *number <= most)
        return QRT_OK;
    return FAIL(error, QRT_INVALID, "%s: \"%s\" must be above 0 and at most %g", path, key, most);
}

static qrt_status read_side(const char *path, const json_t *json, const char *key, size_t *side,
                            qrt_error *error)
{
    double number = 0;
    TRY(read_number(path, json, key, MAX_IMAGE_SIDE, &number, error));
    *side = (size_t)number;
    return QRT_OK;
}

/* The side before a crop to `share` of it. Clamped to MAX_IMAGE_SIDE + 1, which validation
 * rejects. */
static size_t before_crop(size_t side, double share)
{
    return (size_t)fmin((double)side / share, MAX_IMAGE_SIDE + 1);
}

/* A number, [..., height, width] or {"height": ..., "width": ...}; zero if it is none of them. */
static qrt_status read_extent(const char *path, const json_t *object, const char *key,
                              image_size *size, qrt_error *error)
{
    const json_t *height = config_member(object, key);
    const json_t *width = height;
    if (json_is_object(height)) {
        width = config_member(height, "width");
        height = config_member(height, "height");
    } else if (json_array_size(height) >= 2) {
        width = json_array_get(height, json_array_size(height) - 1);
        height = json_array_get(height, json_array_size(height) - 2);
    }
    TRY(read_side(path, width, key, &size->width, error));
    TRY(read_side(path, height, key, &size->height, error));
    if (!size->width || !size->height)
        *size = (image_size){0};
    return QRT_OK;
}

/* A number, or one for each channel, multiplied by `unit`. */
static qrt_status read_channels(const char *path, const json_t *object, const char *key,
                                double unit, float numbers[3], qrt_error *error)
{
    const json_t *json = config_member(object, key);
    size_t count = json_array_size(json);
    for (size_t c = 0; json && c < 3; c++) {
        const json_t *item = count == 1 || count == 3 ? json_array_get(json, c % count) : json;
        if (!json_is_number(item))
            return FAIL(error, QRT_INVALID, "%s: \"%s\" must be one number or three", path, key);
        numbers[c] = (float)(json_number_value(item) * unit);
    }
    return QRT_OK;
}

static qrt_status read_pixel_range(const char *path, const json_t *root, preprocessing *p,
                                   qrt_error *error)
{
    bool rescales = true;
    bool normalizes = true;
    double factor = 1 / FULL_PIXEL;
    TRY(member_switch(path, root, "do_rescale", &rescales, error));
    TRY(member_switch(path, root, "do_normalize", &normalizes, error));
    TRY(member_switch(path, root, "do_flip_channel_order", &p->bgr, error));
    TRY(read_number(path, config_member(root, "rescale_factor"), "rescale_factor", FULL_PIXEL,
                    &factor, error));
    double unit = rescales ? 1 / factor : 1;
    p->scale[0] = p->scale[1] = p->scale[2] = (float)unit;
    if (!normalizes)
        return QRT_OK;
    TRY(read_channels(path, root, "image_mean", unit, p->mean, error));
    return read_channels(path, root, "image_std", unit, p->scale, error);
}

static qrt_status read_scaling(const char *path, const json_t *root, preprocessing *p,
                               qrt_error *error)
{
    const char *kind = "";
    double share = 0;
    const json_t *size = config_member(root, "size");
    TRY(member_text(path, root, "feature_extractor_type", &kind, error));
    TRY(member_text(path, root, "image_processor_type", &kind, error));
    TRY(read_number(path, config_member(root, "crop_pct"), "crop_pct", 1, &share, error));
    TRY(read_extent(path, root, "size", &p->scaled, error));
    bool shorter = share > 0;
    for (size_t i = 0; i < COUNT_OF(by_shorter_side); i++)
        shorter = shorter || strncmp(kind, by_shorter_side[i], strlen(by_shorter_side[i])) == 0;
    const json_t *side =
        shorter && json_is_number(size) ? size : config_member(size, "shortest_edge");
    TRY(read_side(path, side, "size", &p->shorter_side, error));

    if (p->shorter_side)
        p->scaled = (image_size){p->shorter_side, p->shorter_side};
    if (p->scaled.width)
        p->size = p->scaled;
    if (share > 0)
        p->shorter_side =
            p->shorter_side < UNCROPPED_SIZE ? before_crop(p->shorter_side, share) : 0;
    if (p->shorter_side)
        p->scaled = (image_size){0};
    return QRT_OK;
}

static qrt_status read_transformers(const config_file *file, preprocessing *p, qrt_error *error)
{
    const char *path = file->path;
    bool resizes = true;
    size_t filter = PILLOW_BILINEAR;
    image_size crop;
    TRY(member_switch(path, file->root, "do_resize", &resizes, error));
    TRY(member_switch(path, file->root, "do_center_crop", &p->crops, error));
    TRY(member_count(path, file->root, "resample", &filter, error));
    TRY(read_extent(path, file->root, "crop_size", &crop, error));
    if (resizes && filter != PILLOW_BILINEAR && filter != PILLOW_BICUBIC)
        log_warning("%s asks for Pillow's filter %zu, but qrt resizes bicubically", path, filter);
    p->filter = filter == PILLOW_BILINEAR ? RESAMPLE_BILINEAR : RESAMPLE_BICUBIC;
    if (resizes)
        TRY(read_scaling(path, file->root, p, error));
    if (p->crops && crop.width)
        p->size = crop;
    return read_pixel_range(path, file->root, p, error);
}

static qrt_status read_timm(const char *path, const json_t *settings, preprocessing *p,
                            qrt_error *error)
{
    const char *filter = "bicubic";
    const char *mode = "center";
    double share = 1;
    image_size size;
    TRY(member_text(path, settings, "interpolation", &filter, error));
    TRY(member_text(path, settings, "crop_mode", &mode, error));
    TRY(read_number(path, config_member(settings, "crop_pct"), "crop_pct", 2, &share, error));
    TRY(read_extent(path, settings, "input_size", &size, error));
    p->filter = strcmp(filter, "bilinear") == 0 ? RESAMPLE_BILINEAR : RESAMPLE_BICUBIC;
    if (size.width)
        p->size = size;
    image_size scaled = {before_crop(size.width, share), before_crop(size.height, share)};
    if (strcmp(mode, "squash") == 0 || size.width != size.height)
        p->scaled = scaled;
    else
        p->shorter_side = scaled.width;
    p->scale[0] = p->scale[1] = p->scale[2] = (float)FULL_PIXEL;
    TRY(read_channels(path, settings, "mean", FULL_PIXEL, p->mean, error));
    return read_channels(path, settings, "std", FULL_PIXEL, p->scale, error);
}

qrt_status image_settings_read(arena *a, model_folder *folder, preprocessing *p, qrt_error *error)
{
    config_file file;
    TRY(model_folder_settings(a, folder, PREPROCESSOR_FILE, &file, error));
    if (file.root)
        return read_transformers(&file, p, error);
    TRY(model_folder_config(folder, &file, error));
    const json_t *timm = config_member(file.root, "pretrained_cfg");
    return timm ? read_timm(file.path, timm, p, error) : QRT_OK;
}
