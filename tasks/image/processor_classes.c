#include "tasks/image/processor_classes.h"

#include "core/formats/checkpoint/versions.h"

#include "core/base/span.h"

const pixel_statistics imagenet_statistics = {{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}};
static const pixel_statistics halves = {{0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}};
static const pixel_statistics unchanged = {{0, 0, 0}, {1, 1, 1}};
static const pixel_statistics clip = {{0.48145466, 0.4578275, 0.40821073},
                                      {0.26862954, 0.26130258, 0.27577711}};

/* With the defaults of transformers 4's Pillow classes. */
static const processor_class classes[] = {
    {"Beit", PROCESSOR_PLAIN, 256, A_SQUARE, CROP_ON, 224, FILTER_BICUBIC, &halves,
     "beit data2vec-vision"},
    {"Bit", PROCESSOR_PLAIN, 224, SHORTER_SIDE, CROP_ON, 224, FILTER_BICUBIC, &clip,
     "bit dinov2 dinov2_with_registers focalnet hiera pixio"},
    {"Blip", PROCESSOR_PLAIN, 384, A_SQUARE, CROP_NOT_IN_4, 0, FILTER_BICUBIC, &clip,
     "blip blip-2 instructblip"},
    {"ChineseCLIP", PROCESSOR_PLAIN, 224, SHORTER_SIDE, CROP_ON, 224, FILTER_BICUBIC, &clip,
     "chinese_clip"},
    {"CLIP", PROCESSOR_PLAIN, 224, SHORTER_SIDE, CROP_ON, 224, FILTER_BICUBIC, &clip,
     "clip clip_vision_model aimv2 aimv2_vision_model altclip git groupvit metaclip_2 mlcd"},
    {"ConvNext", PROCESSOR_CONVNEXT, 384, SHORTER_SIDE, CROP_NOT_IN_4, 0, FILTER_BILINEAR, &halves,
     "convnext convnextv2 cvt regnet resnet van"},
    {"DeiT", PROCESSOR_PLAIN, 256, A_SQUARE, CROP_ON, 224, FILTER_BICUBIC, &halves, "deit"},
    {"DINOv3ViT", PROCESSOR_PLAIN, 224, A_SQUARE, CROP_OFF, 0, FILTER_BILINEAR,
     &imagenet_statistics, "dinov3_vit"},
    {"EfficientFormer", PROCESSOR_PLAIN, 224, A_SQUARE, CROP_ON, 224, FILTER_BICUBIC,
     &imagenet_statistics, "efficientformer"},
    {"EfficientNet", PROCESSOR_EFFICIENTNET, 346, A_SQUARE, CROP_OFF, 289, FILTER_NEAREST, &halves,
     "efficientnet align"},
    {"Levit", PROCESSOR_LEVIT, 224, SHORTER_SIDE, CROP_ON, 224, FILTER_BICUBIC,
     &imagenet_statistics, "levit"},
    {"MobileNetV1", PROCESSOR_PLAIN, 256, SHORTER_SIDE, CROP_ON, 224, FILTER_BILINEAR, &halves,
     "mobilenet_v1"},
    {"MobileNetV2", PROCESSOR_PLAIN, 256, SHORTER_SIDE, CROP_ON, 224, FILTER_BILINEAR, &halves,
     "mobilenet_v2"},
    {"MobileViT", PROCESSOR_MOBILEVIT, 224, SHORTER_SIDE, CROP_ON, 256, FILTER_BILINEAR, &unchanged,
     "mobilevit mobilevitv2"},
    {"PoolFormer", PROCESSOR_POOLFORMER, 224, SHORTER_SIDE, CROP_ON, 224, FILTER_BICUBIC,
     &imagenet_statistics, "poolformer"},
    {"Pvt", PROCESSOR_PLAIN, 224, A_SQUARE, CROP_NOT_IN_4, 0, FILTER_BILINEAR, &imagenet_statistics,
     "pvt pvt_v2"},
    {"Segformer", PROCESSOR_PLAIN, 512, A_SQUARE, CROP_NEVER, 0, FILTER_BILINEAR,
     &imagenet_statistics, "segformer upernet"},
    {"Siglip", PROCESSOR_PLAIN, 224, SQUARE_IF_DEFAULT, CROP_NOT_IN_4, 0, FILTER_BICUBIC, &halves,
     "siglip siglip_vision_model"},
    {"ViT", PROCESSOR_PLAIN, 224, A_SQUARE, CROP_NOT_IN_4, 0, FILTER_BILINEAR, &halves,
     "vit clipseg dinat ijepa mgp-str nat swiftformer swin swinv2 trocr vit_mae vit_msn"},
    {"ViTHybrid", PROCESSOR_PLAIN, 224, SHORTER_SIDE, CROP_ON, 224, FILTER_BICUBIC, &clip,
     "vit_hybrid vit-hybrid"},
};

static const processor_class unnamed = {"", PROCESSOR_UNNAMED, 0,          A_SQUARE, CROP_OFF,
                                        0,  FILTER_BILINEAR,   &unchanged, ""};

/* The defaults that changed with the Fast classes, and with transformers 5. */
static void update_defaults(processor_class *c, bool torchvision, bool version_5)
{
    if (torchvision && strcmp(c->name, "Beit") == 0) {
        c->size = 224;
        c->crop = CROP_OFF;
    }
    if (version_5 && (c->kind == PROCESSOR_CONVNEXT || c->kind == PROCESSOR_MOBILEVIT ||
                      c->kind == PROCESSOR_EFFICIENTNET || strcmp(c->name, "Pvt") == 0))
        c->filter = FILTER_BICUBIC;
}

/* `*suffix` is what follows the class's own name. */
static const processor_class *class_named(const char *name, const char **suffix)
{
    static const char *const suffixes[] = {"ImageProcessor", "ImageProcessorFast",
                                           "ImageProcessorPil", "FeatureExtractor"};
    for (const processor_class *c = classes; c < classes + COUNT_OF(classes); c++)
        for (size_t i = 0; i < COUNT_OF(suffixes); i++)
            if (strncmp(name, c->name, strlen(c->name)) == 0 &&
                strcmp(name + strlen(c->name), suffixes[i]) == 0) {
                *suffix = suffixes[i];
                return c;
            }
    return NULL;
}

static const processor_class *class_of_model(const char *model_type)
{
    for (const processor_class *c = classes; c < classes + COUNT_OF(classes); c++) {
        span rest = span_of(c->model_types);
        for (span type; span_split(&rest, " ", &type);)
            if (type.size == strlen(model_type) && memcmp(type.data, model_type, type.size) == 0)
                return c;
    }
    return NULL;
}

static qrt_status find_class(arena *a, const config_file *file, const config_file *config,
                             const processor_class **found, const char **suffix, qrt_error *error)
{
    const struct {
        const config_file *file;
        const char *key;
    } places[] = {{file, "image_processor_type"},
                  {file, "feature_extractor_type"},
                  {config, "image_processor_type"}};
    const char *name = NULL;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *path = places[i].file->path, *key = places[i].key;
        TRY(member_text(path, places[i].file->root, key, &name, error));
        if (!name)
            continue;
        *found = class_named(name, suffix);
        const char *problem = arena_printf(a, "is %s, an image processor that qrt lacks",
                                           span_quoted(span_of(name)).text);
        return *found ? QRT_OK : config_refuse_key(path, key, problem, error);
    }
    const json_t *code = config_member(file->root, "auto_map");
    if (config_member(code, "AutoImageProcessor") || config_member(code, "AutoFeatureExtractor"))
        return config_refuse_key(file->path, "auto_map", "names an image processor in Python",
                                 error);
    TRY(member_text(config->path, config->root, "model_type", &name, error));
    *found = name ? class_of_model(name) : &unnamed;
    if (*found)
        return QRT_OK;
    const char *problem =
        arena_printf(a, "is %s, whose image processor qrt lacks", span_quoted(span_of(name)).text);
    return config_refuse_key(config->path, "model_type", problem, error);
}

qrt_status processor_find(arena *a, const config_file *file, const config_file *config,
                          processor *found, qrt_error *error)
{
    const processor_class *c = &unnamed;
    const char *suffix = "";
    TRY(find_class(a, file, config, &c, &suffix, error));
    const library_version version = transformers_version(config);
    const bool from_5 = saved_by_transformers_5(config);
    const bool fast = strstr(suffix, "Fast"), pillow_5 = strstr(suffix, "Pil");
    *found = (processor){.defaults = *c,
                         .torchvision = fast || (from_5 && !pillow_5),
                         .fast_4 = fast && !from_5,
                         .pillow_4 = version.is_known && !from_5 && !fast && !pillow_5};
    update_defaults(&found->defaults, found->torchvision || pillow_5, from_5 || pillow_5);
    return QRT_OK;
}
