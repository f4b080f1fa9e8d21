#include "core/formats/model.h"

#include "core/base/file.h"
#include "core/formats/checkpoint/checkpoint.h"
#include "core/formats/onnx/onnx.h"
#include "core/formats/sentence/modules.h"

#include <errno.h>
#include <sys/stat.h>

#define CONVERT_PYTORCH                                                                            \
    "PyTorch's pickle format is not read. Convert it to safetensors in Python, with the CLASS "    \
    "that config.json names under \"architectures\": transformers.CLASS.from_pretrained(FOLDER)"   \
    ".save_pretrained(FOLDER)"
#define CONVERT_OTHER "only ONNX, OpenVINO and safetensors are read; export the model to ONNX"
#define OPENVINO_FILE "openvino_model.xml"
#define DOWNLOAD_FIRST ". qrt does not download models: fetch its folder from Hugging Face first"
#define NO_DECODER "there is no " DECODER_FILE " or " MERGED_DECODER_FILE " beside it"
#define NO_ENCODER "there is no " ENCODER_FILE " beside it"
#define GIVE_FOLDER "this is one part of a checkpoint; give the folder that holds it"

typedef struct advice {
    const char *name, *text;
} advice;

static const advice by_suffix[] = {
    {".safetensors", GIVE_FOLDER},
    {".json", GIVE_FOLDER},
    {".pt", CONVERT_OTHER},
    {".pth", CONVERT_OTHER},
    {"pytorch_model.bin", CONVERT_PYTORCH},
    {".h5", CONVERT_OTHER},
    {".gguf", CONVERT_OTHER},
    {".tflite", CONVERT_OTHER},
    {".ort", CONVERT_OTHER},
};

static const advice by_file_name[] = {
    {"pytorch_model.bin", CONVERT_PYTORCH},
    {"pytorch_model.bin.index.json", CONVERT_PYTORCH},
    {"tf_model.h5", CONVERT_OTHER},
    {"flax_model.msgpack", CONVERT_OTHER},
    {ENCODER_FILE, NO_DECODER},
    {"onnx/" ENCODER_FILE, NO_DECODER},
    {DECODER_FILE, NO_ENCODER},
    {MERGED_DECODER_FILE, NO_ENCODER},
    {"snapshots", "this is a model's folder in Hugging Face's cache; give one of its snapshots"},
};

/* Parts of names, in any letter case. The first that matches decides. */
static const struct {
    const char *part;
    input_role role;
} name_parts[] = {{"unique_id", ROLE_ZEROS}, {"mask", ROLE_MASK},          {"type", ROLE_TYPES},
                  {"segment", ROLE_TYPES},   {"position", ROLE_POSITIONS}, {"ids", ROLE_IDS},
                  {"tokens", ROLE_IDS}};

input_role role_of_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(name_parts); i++)
        if (strcasestr(name, name_parts[i].part))
            return name_parts[i].role;
    return ROLE_NONE;
}

/* A dangling link counts, so that the error names it instead of passing it over. */
static bool folder_has(arena *a, const char *folder, const char *name)
{
    struct stat entry;
    return lstat(path_join(a, folder, name), &entry) == 0;
}

void model_count_file(arena *a, model *m, const char *path)
{
    for (size_t i = 0; i < m->files.count; i++)
        if (strcmp(m->files.items[i], path) == 0)
            return;
    struct stat entry;
    if (stat(path, &entry) != 0)
        return;
    LIST_PUSH(a, m->files, path);
    m->bytes += (size_t)entry.st_size;
}

void model_note_unsupported(arena *a, model *m, map *seen, const char *op)
{
    if (map_get(seen, op, strlen(op)))
        return;
    char *kept = arena_text(a, op, strlen(op));
    map_put(a, seen, kept, strlen(kept), kept);
    LIST_PUSH(a, m->unsupported, kept);
}

qrt_status model_refuse_unsupported(const model *m, qrt_error *error)
{
    size_t count = m->unsupported.count;
    char list[sizeof(qrt_error)] = "";
    for (size_t i = 0, length = 0; i < count && length < sizeof list; i++)
        length += snprintf(list + length, sizeof list - length, "%s%s", i > 0 ? ", " : "",
                           m->unsupported.items[i]);
    return FAIL(error, QRT_UNSUPPORTED, "unsupported op%s: %s", count > 1 ? "s" : "", list);
}

/* The paths of Optimum's files, each NULL if there is none. */
typedef struct optimum_files {
    const char *encoder, *decoder, *with_past;
} optimum_files;

/* The path of `file` with `suffix` before its ".onnx", or NULL if there is no such file. */
static const char *find_part(arena *a, const char *folder, const char *file, const char *suffix)
{
    const char *name =
        arena_printf(a, "%.*s%s.onnx", (int)(strlen(file) - strlen(".onnx")), file, suffix);
    return folder_has(a, folder, name) ? path_join(a, folder, name) : NULL;
}

static bool find_optimum(arena *a, const char *folder, optimum_files *found)
{
    static const char *const suffixes[] = {"", "_quantized"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        const char *plain = find_part(a, folder, DECODER_FILE, suffixes[i]);
        *found = (optimum_files){
            .encoder = find_part(a, folder, ENCODER_FILE, suffixes[i]),
            .decoder = plain ? plain : find_part(a, folder, MERGED_DECODER_FILE, suffixes[i]),
            .with_past = plain ? find_part(a, folder, DECODER_WITH_PAST_FILE, suffixes[i]) : NULL};
        if (found->encoder && found->decoder)
            return true;
    }
    return false;
}

static qrt_status read_optimum(arena *a, const optimum_files *files, model *m, qrt_error *error)
{
    TRY(optimum_read(a, files->encoder, files->decoder, m, error));
    if (files->with_past)
        model_count_file(a, m, files->with_past);
    return QRT_OK;
}

static qrt_status read_folder(arena *a, model_folder *opened, model *m, qrt_error *error)
{
    const char *folder = model_folder_path(opened);
    static const char *const onnx_names[] = {"model.onnx", "onnx/model.onnx"};
    for (size_t i = 0; i < COUNT_OF(onnx_names); i++)
        if (folder_has(a, folder, onnx_names[i]))
            return onnx_read(a, path_join(a, folder, onnx_names[i]), m, error);
    optimum_files files;
    if (find_optimum(a, folder, &files))
        return read_optimum(a, &files, m, error);
    /* Prefer a checkpoint to its export, whose decoder may not support step-by-step decoding. */
    const bool exported = find_optimum(a, path_join(a, folder, "onnx"), &files);
    if (folder_has(a, folder, CHECKPOINT_WEIGHTS) || folder_has(a, folder, CHECKPOINT_INDEX)) {
        const qrt_status status = checkpoint_read(a, opened, m, error);
        if (status != QRT_UNSUPPORTED || !exported)
            return status;
    }
    if (exported)
        return read_optimum(a, &files, m, error);
    if (folder_has(a, folder, OPENVINO_FILE))
        return openvino_read(a, path_join(a, folder, OPENVINO_FILE), m, error);
    for (size_t i = 0; i < COUNT_OF(by_file_name); i++)
        if (folder_has(a, folder, by_file_name[i].name))
            return FAIL(error, QRT_UNSUPPORTED, "%s: %s",
                        path_join(a, folder, by_file_name[i].name), by_file_name[i].text);
    return FAIL(error, QRT_NOT_FOUND,
                "%s: the folder has no model.onnx, onnx/model.onnx, " ENCODER_FILE
                " or " CHECKPOINT_WEIGHTS,
                folder);
}

/* Whether `path` looks like "google-bert/bert-base-uncased", with no folder "google-bert". */
static bool looks_like_hub_name(arena *a, const char *path)
{
    const char *slash = strchr(path, '/');
    return slash && slash != path && *path != '.' && slash[1] && !strchr(slash + 1, '/') &&
           !path_has_suffix(path, ".onnx") && !folder_exists(path_folder(a, path));
}

static qrt_status read_path(arena *a, const char *path, model *m, qrt_error *error)
{
    struct stat entry;
    if (stat(path, &entry) != 0) {
        if (errno == ENOENT || errno == ENOTDIR)
            return FAIL(error, QRT_NOT_FOUND, "%s: no such file or folder%s", path,
                        looks_like_hub_name(a, path) ? DOWNLOAD_FIRST : "");
        return FAIL(error, QRT_IO, "%s: %s", path, strerror(errno));
    }
    if (S_ISDIR(entry.st_mode)) {
        model_folder *folder = model_folder_at(a, path);
        const qrt_status status = read_folder(a, folder, m, error);
        m->folder = folder;
        return status;
    }
    for (size_t i = 0; i < COUNT_OF(by_suffix); i++)
        if (path_has_suffix(path, by_suffix[i].name))
            return FAIL(error, QRT_UNSUPPORTED, "%s: %s", path, by_suffix[i].text);
    return (path_has_suffix(path, ".xml") ? openvino_read : onnx_read)(a, path, m, error);
}

qrt_status model_read(arena *a, const char *path, model *m, qrt_error *error)
{
    *m = (model){0};
    TRY(read_path(a, path, m, error));
    m->generates = graph_is_seq2seq(m->graph);
    modules_add_to_graph(a, m->folder, m->graph);
    return QRT_OK;
}
