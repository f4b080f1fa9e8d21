/* timm's `pretrained_cfg`, as its resolve_data_config and create_transform read it for inference.
 */
#include "tasks/image/processor_classes.h"
#include "tasks/image/settings.h"

#include <math.h>
#include <string.h>

static const char *const implemented_keys[] = {
    "input_size", "fixed_input_size", "interpolation", "crop_pct", "crop_mode", "mean", "std",
    NULL};

/* timm uses the "test_" keys only when its caller asks for them. */
static const char *const harmless_keys[] = {"test_input_size",
                                            "test_crop_pct",
                                            "test_pool_size",
                                            "min_input_size",
                                            "pool_size",
                                            "url",
                                            "file",
                                            "state_dict",
                                            "hf_hub",
                                            "hf_hub_id",
                                            "hf_hub_filename",
                                            "source",
                                            "architecture",
                                            "tag",
                                            "custom_load",
                                            "num_classes",
                                            "num_features",
                                            "global_pool",
                                            "model_args",
                                            "labels",
                                            "label_offset",
                                            "label_names",
                                            "label_descriptions",
                                            "id2label",
                                            "label2id",
                                            "first_conv",
                                            "classifier",
                                            "license",
                                            "description",
                                            "origin_url",
                                            "paper_name",
                                            "paper_ids",
                                            "notes",
                                            "export_model_type",
                                            "transformers_version",
                                            NULL};

static qrt_status read_filter(const config_file *file, image_filter *filter, qrt_error *error)
{
    static const char *const names[FILTER_COUNT] = {
        [FILTER_NEAREST] = "nearest", [FILTER_LANCZOS] = "lanczos", [FILTER_BILINEAR] = "bilinear",
        [FILTER_BICUBIC] = "bicubic", [FILTER_BOX] = "box",         [FILTER_HAMMING] = "hamming"};
    const char *name = "";
    TRY(member_text(file->path, file->root, "interpolation", &name, error));
    for (*filter = 0; *filter < FILTER_COUNT; ++*filter)
        if (strcmp(*name ? name : "bicubic", names[*filter]) == 0)
            return QRT_OK;
    return config_refuse_key(file->path, "interpolation", "names a filter that qrt lacks", error);
}

/* A model that works at one size alone takes the size that it was built with. */
static qrt_status read_size(const config_file *file, const json_t *model_args, image_size *size,
                            qrt_error *error)
{
    bool fixed = false;
    *size = (image_size){224, 224};
    TRY(member_size(file, "input_size", size, error));
    TRY(member_switch(file->path, file->root, "fixed_input_size", &fixed, error));
    if (!fixed || json_is_true(config_member(model_args, "dynamic_img_size")) ||
        json_is_true(config_member(model_args, "use_naflex")) ||
        json_is_false(config_member(model_args, "strict_img_size")))
        return QRT_OK;
    return member_size(&(config_file){file->path, (json_t *)model_args}, "img_size", size, error);
}

qrt_status timm_settings_read(const config_file *file, const json_t *model_args, preprocessing *p,
                              qrt_error *error)
{
    if (!json_is_object(file->root))
        return FAIL(error, QRT_INVALID, "%s: timm's \"pretrained_cfg\" must be an object",
                    file->path);
    const char *mode = "center";
    double share = 0.875;
    pixel_statistics pixels = imagenet_statistics;
    TRY(config_check_keys(file->path, file->root, KEY_LISTS(implemented_keys, harmless_keys),
                          error));
    TRY(read_filter(file, &p->resampling.filter, error));
    TRY(read_size(file, model_args, &p->crop.size, error));
    TRY(member_text(file->path, file->root, "crop_mode", &mode, error));
    TRY(member_positive(file, "crop_pct", &share, error));
    TRY(member_channels(file, "mean", pixels.mean, error));
    TRY(member_channels(file, "std", pixels.deviation, error));

    p->scaled = size_before_crop(p->crop.size, share);
    p->crop.centring = CENTRE_TO_EVEN;
    if (strcmp(mode, "squash") == 0)
        p->scaling = SCALE_STRETCH;
    else if (strcmp(mode, "border") == 0)
        p->scaling = SCALE_WITHIN;
    else /* timm takes any other mode for "center" */
        p->scaling = p->scaled.width == p->scaled.height ? SCALE_SHORTER_SIDE : SCALE_COVER;
    for (size_t c = 0; c < 3; c++) {
        p->mean[c] = (float)(pixels.mean[c] * FULL_PIXEL);
        p->scale[c] = (float)(pixels.deviation[c] * FULL_PIXEL);
        if (p->scaling == SCALE_WITHIN)
            p->fill[c] = (uint8_t)nearbyint(fmin(fmax(pixels.mean[c], 0), 1) * FULL_PIXEL);
    }
    return QRT_OK;
}
