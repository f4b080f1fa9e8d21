/* The settings of one of transformers' image processors. A key that belongs to another class has no
 * effect, as in transformers. */
#include "tasks/image/processor_classes.h"
#include "tasks/image/settings.h"

/* From this size on, ConvNeXt's processor stretches the picture and does not crop it. */
enum { UNCROPPED_SIZE = 384 };

static const char *const implemented_keys[] = {"image_processor_type",
                                               "feature_extractor_type",
                                               "auto_map",
                                               "do_resize",
                                               "size",
                                               "default_to_square",
                                               "use_square_size",
                                               "resample",
                                               "crop_pct",
                                               "do_center_crop",
                                               "crop_size",
                                               "do_rescale",
                                               "rescale_factor",
                                               "rescale_offset",
                                               "do_normalize",
                                               "image_mean",
                                               "image_std",
                                               "include_top",
                                               "do_flip_channel_order",
                                               "do_pad",
                                               "pad_size",
                                               NULL};

/* These are for labels, for the form of Python's arguments and results, or for the record; or no
 * class that qrt knows reads them. Pictures are always converted to the model's channels. */
static const char *const harmless_keys[] = {"do_convert_rgb",
                                            "do_reduce_labels",
                                            "reduce_labels",
                                            "ignore_index",
                                            "num_labels",
                                            "data_format",
                                            "input_data_format",
                                            "return_tensors",
                                            "device",
                                            "disable_grouping",
                                            "image_seq_length",
                                            "processor_class",
                                            "_processor_class",
                                            "_valid_processor_keys",
                                            "_valid_kwargs_names",
                                            "_name_or_path",
                                            "_commit_hash",
                                            "_from_auto",
                                            "model_type",
                                            "model_input_names",
                                            "tokenizer_class",
                                            "transformers_version",
                                            "do_flip_channels",
                                            "size_divisor",
                                            NULL};

static const char *const size_keys[] = {
    "height", "width", "shortest_edge", "longest_edge", "max_height", "max_width", NULL};

typedef struct reader {
    const config_file *file;
    processor processor;
    preprocessing *result;
} reader;

static bool is_kind(const reader *r, processor_kind kind)
{
    return r->processor.defaults.kind == kind;
}

/* Whether the keys that are special to `kind` apply. */
static bool has_keys_of(const reader *r, processor_kind kind)
{
    return is_kind(r, kind) || is_kind(r, PROCESSOR_UNNAMED);
}

static centring centring_of(const reader *r)
{
    return r->processor.torchvision ? CENTRE_TRUNCATE : CENTRE_FLOOR;
}

/* Null turns a step off in transformers 4's Pillow classes, and means the default in the others. */
static bool is_turned_off(const reader *r, const char *key)
{
    return r->processor.pillow_4 && json_is_null(json_object_get(r->file->root, key));
}

static qrt_status read_switch(const reader *r, const char *key, bool by_default, bool *on,
                              qrt_error *error)
{
    *on = by_default && !is_turned_off(r, key);
    return member_switch(r->file->path, r->file->root, key, on, error);
}

static qrt_status read_size_object(const reader *r, const config_file *size, qrt_error *error)
{
    preprocessing *p = r->result;
    TRY(config_check_keys(size->path, size->root, KEY_LISTS(size_keys), error));
    if (config_member(size->root, "shortest_edge")) {
        p->scaling = SCALE_SHORTER_SIDE;
        TRY(member_size(size, "shortest_edge", &p->scaled, error));
        return r->processor.pillow_4 ? QRT_OK
                                     : member_side(size, "longest_edge", &p->longest_side, error);
    }
    if (config_member(size->root, "max_height") && config_member(size->root, "max_width")) {
        p->scaling = SCALE_WITHIN_FLOOR;
        TRY(member_side(size, "max_height", &p->scaled.height, error));
        return member_side(size, "max_width", &p->scaled.width, error);
    }
    p->scaling = SCALE_STRETCH;
    return member_size(r->file, "size", &p->scaled, error);
}

static qrt_status read_size(const reader *r, qrt_error *error)
{
    const processor_class *c = &r->processor.defaults;
    preprocessing *p = r->result;
    const config_file size = {r->file->path, config_member(r->file->root, "size")};
    if (json_is_object(size.root))
        return read_size_object(r, &size, error);
    bool square = json_is_array(size.root) || c->size_meaning == A_SQUARE ||
                  (c->size_meaning == SQUARE_IF_DEFAULT && !size.root);
    if (json_is_number(size.root) && !r->processor.pillow_4)
        TRY(member_switch(size.path, r->file->root, "default_to_square", &square, error));
    p->scaled = (image_size){c->size, c->size};
    TRY(member_size(r->file, "size", &p->scaled, error));
    if (p->scaled.width)
        p->scaling = square ? SCALE_STRETCH : SCALE_SHORTER_SIDE;
    return QRT_OK;
}

/* For the classes that resize to more than the size, so as to crop a margin off. */
static qrt_status add_margin(const reader *r, qrt_error *error)
{
    preprocessing *p = r->result;
    const image_size size = p->scaled;
    double share = is_kind(r, PROCESSOR_CONVNEXT)     ? 0.875
                   : is_kind(r, PROCESSOR_POOLFORMER) ? 0.9
                                                      : 0;
    if (has_keys_of(r, PROCESSOR_CONVNEXT) || is_kind(r, PROCESSOR_POOLFORMER))
        TRY(member_positive(r->file, "crop_pct", &share, error));
    if (is_kind(r, PROCESSOR_LEVIT) && p->scaling == SCALE_SHORTER_SIDE) {
        p->scaled.width = p->scaled.height = (size_t)(256.0 / 224 * (double)size.width);
        p->longest_side = 0;
    }
    if (share == 0 || !size.width ||
        (is_kind(r, PROCESSOR_POOLFORMER) && is_turned_off(r, "crop_pct")))
        return QRT_OK;
    p->longest_side = 0;
    if (has_keys_of(r, PROCESSOR_CONVNEXT) && size.width >= UNCROPPED_SIZE) {
        p->scaling = SCALE_STRETCH;
        return QRT_OK;
    }
    p->scaled = size_before_crop(size, share);
    p->scaling = size.width == size.height ? SCALE_SHORTER_SIDE : SCALE_STRETCH;
    if (has_keys_of(r, PROCESSOR_CONVNEXT))
        p->crop = (image_crop){size, r->processor.fast_4 ? CENTRE_TO_EVEN : centring_of(r)};
    return QRT_OK;
}

static qrt_status read_resizing(const reader *r, qrt_error *error)
{
    preprocessing *p = r->result;
    bool resizes, square;
    TRY(read_switch(r, "do_resize", true, &resizes, error));
    if (!resizes) {
        p->scaling = SCALE_NONE;
        return QRT_OK;
    }
    size_t filter = r->processor.defaults.filter;
    TRY(member_count(r->file->path, r->file->root, "resample", &filter, error));
    if (filter >= FILTER_COUNT)
        return config_refuse_key(r->file->path, "resample", "names a filter that qrt lacks", error);
    p->resampling = (resampling){(image_filter)filter, r->processor.torchvision};
    TRY(read_size(r, error));
    TRY(read_switch(r, "use_square_size", false, &square, error));
    if (square) /* each version of CLIP's processor takes it differently */
        return config_refuse_key(r->file->path, "use_square_size",
                                 "is an override of the size, which qrt lacks", error);
    return add_margin(r, error);
}

static qrt_status read_cropping(const reader *r, qrt_error *error)
{
    const processor_class *c = &r->processor.defaults;
    preprocessing *p = r->result;
    bool crops;
    TRY(read_switch(r, "do_center_crop", c->crop == CROP_ON, &crops, error));
    if (!crops || c->crop == CROP_NEVER || (c->crop == CROP_NOT_IN_4 && r->processor.pillow_4))
        return QRT_OK;
    image_crop *crop = p->crop.size.width ? &p->second_crop : &p->crop;
    *crop = (image_crop){{c->crop_size, c->crop_size}, centring_of(r)};
    TRY(member_size(r->file, "crop_size", &crop->size, error));
    if (!crop->size.width)
        return config_refuse_key(r->file->path, "do_center_crop", "needs a \"crop_size\"", error);
    return QRT_OK;
}

/* With no "pad_size", a batch is padded to its largest picture, and qrt's all have one size. */
static qrt_status refuse_padding(const reader *r, qrt_error *error)
{
    bool pads;
    TRY(read_switch(r, "do_pad", false, &pads, error));
    if (pads && !r->processor.pillow_4 && config_member(r->file->root, "pad_size"))
        return config_refuse_key(r->file->path, "pad_size", "asks for padding, which qrt lacks",
                                 error);
    return QRT_OK;
}

/* A pixel becomes (pixel * factor - offset - mean) / deviation, and EfficientNet's "include_top"
 * divides that by the deviation once more. */
static qrt_status read_arithmetic(const reader *r, qrt_error *error)
{
    preprocessing *p = r->result;
    pixel_statistics pixels = *r->processor.defaults.pixels;
    double factor = 1 / FULL_PIXEL;
    bool rescales, normalizes = false, offsets = false, divides_again = false;
    TRY(read_switch(r, "do_rescale", true, &rescales, error));
    if (rescales)
        TRY(member_positive(r->file, "rescale_factor", &factor, error));
    if (!is_kind(r, PROCESSOR_MOBILEVIT))
        TRY(read_switch(r, "do_normalize", true, &normalizes, error));
    if (has_keys_of(r, PROCESSOR_MOBILEVIT))
        TRY(read_switch(r, "do_flip_channel_order", is_kind(r, PROCESSOR_MOBILEVIT), &p->bgr,
                        error));
    if (has_keys_of(r, PROCESSOR_EFFICIENTNET)) {
        TRY(read_switch(r, "rescale_offset", false, &offsets, error));
        TRY(read_switch(r, "include_top", is_kind(r, PROCESSOR_EFFICIENTNET), &divides_again,
                        error));
    }
    if (normalizes || divides_again) {
        TRY(member_channels(r->file, "image_mean", pixels.mean, error));
        TRY(member_channels(r->file, "image_std", pixels.deviation, error));
    }
    const double unit = rescales ? 1 / factor : 1;
    for (size_t c = 0; c < 3; c++) {
        p->mean[c] = (float)(unit * ((rescales && offsets) + (normalizes ? pixels.mean[c] : 0)));
        p->scale[c] = (float)(unit * (normalizes ? pixels.deviation[c] : 1) *
                              (divides_again ? pixels.deviation[c] : 1));
    }
    return QRT_OK;
}

qrt_status processor_settings_read(arena *a, const config_file *file, const config_file *config,
                                   preprocessing *p, qrt_error *error)
{
    reader r = {.file = file, .result = p};
    TRY(processor_find(a, file, config, &r.processor, error));
    TRY(config_check_keys(file->path, file->root, KEY_LISTS(implemented_keys, harmless_keys),
                          error));
    TRY(read_resizing(&r, error));
    TRY(read_cropping(&r, error));
    TRY(refuse_padding(&r, error));
    return read_arithmetic(&r, error);
}
