/* Reads a model that is one .onnx or .xml file, for the first time or again. */
#include "core/formats/model.h"
#include "core/formats/onnx/onnx.h"

static qrt_status read_from(arena *a, const char *path, const model_origin *origin, model *m,
                            qrt_error *error)
{
    const qrt_status status = (path_has_suffix(path, ".xml") ? openvino_read_from : onnx_read_from)(
        a, path, origin, m, error);
    m->origin.path = path;
    return status;
}

qrt_status model_read_again(arena *a, const model_origin *first, const model_reading *r, model *m,
                            qrt_error *error)
{
    model_origin origin = {.reading = *r, .is_repeat = true};
    for (size_t i = 0; i < first->files.count; i++)
        LIST_PUSH(a, origin.files, first->files.items[i]);
    return read_from(a, first->path, &origin, m, error);
}

/* `assumed` tells whether a reading that failed had assumed anything. */
static bool try_guess(arena *a, const model_origin *first, size_t guess, assumption_level allowed,
                      model *m, bool *assumed)
{
    arena *attempt = arena_create(a);
    const model_reading r =
        reading_with_ranks(attempt, first, &(model_reading){.allowed = allowed}, guess);
    model read;
    if (model_read_again(attempt, first, &r, &read, &(qrt_error){""}) == QRT_OK) {
        *m = read;
        return true;
    }
    *assumed = read.origin.assumed;
    arena_destroy(attempt);
    return false;
}

qrt_status model_read_file(arena *a, const char *path, model *m, qrt_error *error)
{
    const qrt_status status = read_from(a, arena_printf(a, "%s", path), &FIRST_READING, m, error);
    if ((status != QRT_INVALID && status != QRT_UNSUPPORTED) || m->unsupported.count > 0)
        return status;
    const model_origin first = m->origin;
    bool assumed = first.assumed; /* the first guess has just been tried */
    for (size_t guess = 0; guess < origin_rank_guesses(&first); guess++)
        if ((guess > 0 && try_guess(a, &first, guess, ASSUME_ANYTHING, m, &assumed)) ||
            (assumed && try_guess(a, &first, guess, ASSUME_NOTHING, m, &assumed)))
            return QRT_OK;
    return status;
}
