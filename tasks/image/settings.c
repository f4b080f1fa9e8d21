#include "tasks/image/settings.h"

#include <math.h>

/* Where transformers 5 saves a processor, with its parts nested in it. */
#define PROCESSOR_FILE "processor_config.json"

const char *const image_settings_files[] = {PREPROCESSOR_FILE, PROCESSOR_FILE, NULL};

qrt_status member_positive(const config_file *file, const char *key, double *number,
                           qrt_error *error)
{
    const json_t *json = config_member(file->root, key);
    if (!json)
        return QRT_OK;
    *number = json_number_value(json);
    if (*number <= 0)
        return FAIL(error, QRT_INVALID, "%s: \"%s\" must be a number above 0", file->path, key);
    return QRT_OK;
}

static qrt_status read_side(const char *path, const char *key, const json_t *json, size_t *side,
                            qrt_error *error)
{
    const double number = json_number_value(json);
    if (number < 1 || number > MAX_IMAGE_SIDE)
        return FAIL(error, QRT_INVALID, "%s: \"%s\" must give sides of 1 to %d pixels", path, key,
                    MAX_IMAGE_SIDE);
    *side = (size_t)number;
    return QRT_OK;
}

qrt_status member_side(const config_file *file, const char *key, size_t *side, qrt_error *error)
{
    const json_t *json = config_member(file->root, key);
    return json ? read_side(file->path, key, json, side, error) : QRT_OK;
}

qrt_status member_size(const config_file *file, const char *key, image_size *size, qrt_error *error)
{
    const json_t *json = config_member(file->root, key), *height = json, *width = json;
    if (!json)
        return QRT_OK;
    if (json_is_object(json)) {
        height = config_member(json, "height");
        width = config_member(json, "width");
    } else if (json_array_size(json) >= 2) {
        height = json_array_get(json, json_array_size(json) - 2);
        width = json_array_get(json, json_array_size(json) - 1);
    }
    TRY(read_side(file->path, key, height, &size->height, error));
    return read_side(file->path, key, width, &size->width, error);
}

qrt_status member_channels(const config_file *file, const char *key, double numbers[3],
                           qrt_error *error)
{
    const json_t *json = config_member(file->root, key);
    const size_t count = json_array_size(json);
    for (size_t c = 0; json && c < 3; c++) {
        const json_t *item = count == 1 || count == 3 ? json_array_get(json, c % count) : json;
        if (!json_is_number(item))
            return FAIL(error, QRT_INVALID, "%s: \"%s\" must be one number or three", file->path,
                        key);
        numbers[c] = json_number_value(item);
    }
    return QRT_OK;
}

static size_t side_before_crop(size_t side, double share)
{
    return (size_t)fmax(fmin((double)side / share, MAX_IMAGE_SIDE + 1), 1);
}

image_size size_before_crop(image_size crop, double share)
{
    return (image_size){side_before_crop(crop.width, share), side_before_crop(crop.height, share)};
}

static void log_choice_over_older_file(const model_folder *folder, const config_file *chosen)
{
    if (model_folder_has(folder, PREPROCESSOR_FILE))
        log_choice("taking the settings for images from %s, not from " PREPROCESSOR_FILE,
                   chosen->path);
}

/* `file->root` is NULL if the folder has no image processor. Saving with transformers 5 can leave
 * an older PREPROCESSOR_FILE behind, which it then ignores. */
static qrt_status find_processor(arena *a, model_folder *folder, config_file *file,
                                 qrt_error *error)
{
    TRY(model_folder_settings(a, folder, PROCESSOR_FILE, file, error));
    if (config_member(file->root, "image_processor"))
        log_choice_over_older_file(folder, file);
    else
        TRY(model_folder_settings(a, folder, PREPROCESSOR_FILE, file, error));
    if (config_member(file->root, "image_processor"))
        file->root = config_member(file->root, "image_processor");
    if (file->root && !json_is_object(file->root))
        return FAIL(error, QRT_INVALID, "%s: \"image_processor\" must be an object", file->path);
    return QRT_OK;
}

/* Before timm 0.8, the settings were at the top level of config.json. */
static bool is_flat_timm_config(const json_t *config)
{
    return config_member(config, "architecture") && !config_member(config, "model_type") &&
           (config_member(config, "input_size") || config_member(config, "num_features") ||
            config_member(config, "mean"));
}

bool has_timm_settings(model_folder *folder)
{
    config_file config;
    return model_folder_config(folder, &config, NULL) == QRT_OK &&
           (config_member(config.root, "pretrained_cfg") || is_flat_timm_config(config.root));
}

/* The files are tried in the order of transformers 5. */
qrt_status image_settings_read(arena *a, model_folder *folder, preprocessing *p, qrt_error *error)
{
    config_file config, file;
    TRY(model_folder_config(folder, &config, error));
    const json_t *model_args = config_member(config.root, "model_args");
    p->stated = true;
    file = (config_file){config.path, config_member(config.root, "pretrained_cfg")};
    if (file.root) {
        log_choice_over_older_file(folder, &file);
        return timm_settings_read(&file, model_args, p, error);
    }
    TRY(find_processor(a, folder, &file, error));
    /* This is how a TimmWrapperImageProcessor is written out. */
    const config_file wrapped = {file.path, config_member(file.root, "data_config")};
    if (wrapped.root)
        return timm_settings_read(&wrapped, NULL, p, error);
    if (file.root)
        return processor_settings_read(a, &file, &config, p, error);
    if (is_flat_timm_config(config.root))
        return timm_settings_read(&config, model_args, p, error);
    p->stated = false;
    return QRT_OK;
}
