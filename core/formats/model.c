#include "core/formats/model.h"

#include "core/base/file.h"
#include "core/formats/checkpoint/checkpoint.h"
#include "core/formats/onnx/onnx.h"

#include <errno.h>
#include <sys/stat.h>

#define CONVERT_PYTORCH                                                                            \
    "PyTorch's pickle format is not read. Convert it to safetensors in Python, with the class "    \
    "that config.json names: AutoModelForSequenceClassification.from_pretrained(FOLDER)"           \
    ".save_pretrained(FOLDER)"
#define CONVERT_OTHER "only ONNX and safetensors weights are read; export the model to ONNX"
#define NO_OPENVINO "OpenVINO models are not supported yet; use the ONNX file or the checkpoint"
#define DOWNLOAD_FIRST ". qrt does not download models: fetch its folder from Hugging Face first"
#define GIVE_FOLDER "this is one part of a checkpoint; give the folder that holds it"

typedef struct advice {
    const char *name, *text;
} advice;

static const advice by_suffix[] = {
    {".xml", NO_OPENVINO},   {".safetensors", GIVE_FOLDER}, {".json", GIVE_FOLDER},
    {".pt", CONVERT_OTHER},  {".pth", CONVERT_OTHER},       {"pytorch_model.bin", CONVERT_PYTORCH},
    {".h5", CONVERT_OTHER},  {".gguf", CONVERT_OTHER},      {".tflite", CONVERT_OTHER},
    {".ort", CONVERT_OTHER},
};

static const advice by_content[] = {
    {"pytorch_model.bin", CONVERT_PYTORCH},
    {"pytorch_model.bin.index.json", CONVERT_PYTORCH},
    {"openvino_model.xml", NO_OPENVINO},
    {"tf_model.h5", CONVERT_OTHER},
    {"flax_model.msgpack", CONVERT_OTHER},
    {"encoder_model.onnx", "models of several graphs are not supported yet"},
    {"snapshots", "this is a model's folder in Hugging Face's cache; give one of its snapshots"},
};

/* A dangling link counts, so that the error names it instead of passing it over. */
static bool folder_has(arena *a, const char *folder, const char *name)
{
    struct stat entry;
    return lstat(path_join(a, folder, name), &entry) == 0;
}

static qrt_status read_folder(arena *a, const char *folder, model *m, qrt_error *error)
{
    static const char *const onnx_names[] = {"model.onnx", "onnx/model.onnx"};
    for (size_t i = 0; i < COUNT_OF(onnx_names); i++)
        if (folder_has(a, folder, onnx_names[i]))
            return onnx_read(a, path_join(a, folder, onnx_names[i]), m, error);
    if (folder_has(a, folder, CHECKPOINT_WEIGHTS) || folder_has(a, folder, CHECKPOINT_INDEX))
        return checkpoint_read(a, folder, m, error);
    for (size_t i = 0; i < COUNT_OF(by_content); i++)
        if (folder_has(a, folder, by_content[i].name))
            return FAIL(error, QRT_UNSUPPORTED, "%s: %s", path_join(a, folder, by_content[i].name),
                        by_content[i].text);
    return FAIL(error, QRT_NOT_FOUND,
                "%s: the folder has no model.onnx, onnx/model.onnx or " CHECKPOINT_WEIGHTS, folder);
}

/* As in "google-bert/bert-base-uncased", where no folder "google-bert" is at hand. */
static bool looks_like_hub_name(arena *a, const char *path)
{
    const char *slash = strchr(path, '/');
    return slash && slash != path && *path != '.' && slash[1] && !strchr(slash + 1, '/') &&
           !path_has_suffix(path, ".onnx") && !folder_exists(path_folder(a, path));
}

qrt_status model_read(arena *a, const char *path, model *m, qrt_error *error)
{
    *m = (model){0};
    struct stat entry;
    if (stat(path, &entry) != 0) {
        if (errno == ENOENT || errno == ENOTDIR)
            return FAIL(error, QRT_NOT_FOUND, "%s: no such file or folder%s", path,
                        looks_like_hub_name(a, path) ? DOWNLOAD_FIRST : "");
        return FAIL(error, QRT_IO, "%s: %s", path, strerror(errno));
    }
    if (S_ISDIR(entry.st_mode)) {
        qrt_status status = read_folder(a, path, m, error);
        m->folder = arena_text(a, path, strlen(path));
        return status;
    }
    for (size_t i = 0; i < COUNT_OF(by_suffix); i++)
        if (path_has_suffix(path, by_suffix[i].name))
            return FAIL(error, QRT_UNSUPPORTED, "%s: %s", path, by_suffix[i].text);
    return onnx_read(a, path, m, error);
}
