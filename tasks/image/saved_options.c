#include "tasks/image/saved_options.h"

#include "core/base/report.h"

#define WHOLE_KEY "whole"

bool image_options_are_whole(arena *a, const graph *g)
{
    const char *text = g ? graph_get_property(g, IMAGE_OPTIONS_PROPERTY) : NULL;
    json_t *saved;
    return text && json_read_bytes(a, "", text, strlen(text), &saved, NULL) == QRT_OK &&
           json_is_true(config_member(saved, WHOLE_KEY));
}

qrt_status image_options_restore(arena *a, const graph *g, image_options *options, qrt_error *error)
{
    static const char *const keys[] = {"mean", "scale", "resize", "crop", "bgr", WHOLE_KEY, NULL};
    const char *text = graph_get_property(g, IMAGE_OPTIONS_PROPERTY);
    if (!text)
        return QRT_OK;
    config_file saved = {.path = arena_printf(a, IMAGE_OPTIONS_PROPERTY " in %s", g->source)};
    TRY(json_read_bytes(a, saved.path, text, strlen(text), &saved.root, error));
    TRY(config_check_keys(saved.path, saved.root, KEY_LISTS(keys), error));
    if (!options->mean)
        TRY(member_text(saved.path, saved.root, "mean", &options->mean, error));
    if (!options->scale)
        TRY(member_text(saved.path, saved.root, "scale", &options->scale, error));
    if (!options->resize)
        TRY(member_within(&saved, "resize", 1, MAX_IMAGE_SIDE, &options->resize, error));
    if (!options->crop)
        TRY(member_within(&saved, "crop", 1, MAX_IMAGE_SIDE, &options->crop, error));
    if (options->order || !config_member(saved.root, "bgr"))
        return QRT_OK;
    bool bgr = false;
    TRY(member_switch(saved.path, saved.root, "bgr", &bgr, error));
    options->order = bgr ? ORDER_BGR : ORDER_RGB;
    return QRT_OK;
}

qrt_status image_options_save(arena *a, graph *g, image_options options, bool whole,
                              qrt_error *error)
{
    TRY(image_options_restore(a, g, &options, error));
    json_t *saved = json_keep(a, json_object());
    if (options.mean)
        put(saved, "mean", text_json(a, options.mean));
    if (options.scale)
        put(saved, "scale", text_json(a, options.scale));
    if (options.resize)
        put(saved, "resize", count_json(options.resize));
    if (options.crop)
        put(saved, "crop", count_json(options.crop));
    if (options.order)
        put(saved, "bgr", json_boolean(options.order == ORDER_BGR));
    put(saved, WHOLE_KEY, json_boolean(whole));
    graph_set_property(g, IMAGE_OPTIONS_PROPERTY, json_text(a, saved, JSON_COMPACT));
    return QRT_OK;
}
