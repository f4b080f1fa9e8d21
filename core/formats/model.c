#include "core/formats/model.h"

#include "core/base/file.h"
#include "core/base/folder.h"
#include "core/formats/checkpoint/checkpoint.h"
#include "core/formats/checkpoint/export_check.h"
#include "core/formats/packed_files.h"
#include "core/formats/sentence/modules.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#define CONVERT_PYTORCH                                                                            \
    "PyTorch's pickle format is not read. Convert it to safetensors in Python, with the CLASS "    \
    "that config.json names under \"architectures\": transformers.CLASS.from_pretrained(FOLDER)"   \
    ".save_pretrained(FOLDER)"
#define CONVERT_OTHER "only ONNX, OpenVINO and safetensors are read; export the model to ONNX"
#define ONNX_FILE "model.onnx"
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

/* A model that was exported into a folder: one file, or an encoder and a decoder. */
typedef struct exported_model {
    const char *path; /* of the file, or of the folder that holds the parts */
    optimum_files parts;
} exported_model;

typedef LIST(exported_model) export_list;

/* In the order of preference. */
static export_list find_exports(arena *a, const char *folder)
{
    export_list found = {0};
    const char *const places[] = {folder, path_join(a, folder, "onnx")};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (folder_has(a, places[i], ONNX_FILE))
            LIST_PUSH(a, found, (exported_model){.path = path_join(a, places[i], ONNX_FILE)});
    optimum_files parts;
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (find_optimum(a, places[i], &parts))
            LIST_PUSH(a, found, (exported_model){places[i], parts});
    if (folder_has(a, folder, OPENVINO_FILE))
        LIST_PUSH(a, found, (exported_model){.path = path_join(a, folder, OPENVINO_FILE)});
    return found;
}

static const char *export_name(exported_model e)
{
    return e.parts.encoder ? e.parts.encoder : e.path;
}

static qrt_status read_export(arena *a, exported_model e, model *m, qrt_error *error)
{
    return e.parts.encoder ? read_optimum(a, &e.parts, m, error)
                           : model_read_file(a, e.path, m, error);
}

/* The path of the folder's PyTorch weights, which qrt may be unable to read; or NULL. */
static const char *find_weights(arena *a, const char *folder)
{
    static const char *const names[] = {CHECKPOINT_WEIGHTS, CHECKPOINT_INDEX, "pytorch_model.bin",
                                        "pytorch_model.bin.index.json"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (folder_has(a, folder, names[i]))
            return path_join(a, folder, names[i]);
    return NULL;
}

/* False for timm's checkpoints, and for weights that come with no config. */
static bool is_for_transformers(model_folder *folder)
{
    config_file config;
    return model_folder_config(folder, &config, NULL) != QRT_OK ||
           config_member(config.root, "model_type");
}

/* An export may be older than the checkpoint beside it, so the checkpoint comes first, as it does
 * in transformers. The export serves if qrt wrote it, or lacks the checkpoint's architecture. */
static qrt_status read_checkpoint_or_export(arena *a, model_folder *opened, const char *weights,
                                            exported_model e, model *m, qrt_error *error)
{
    if (strstr(basename(weights), CHECKPOINT_WEIGHTS) && !model_folder_has(opened, MARKER_NAME) &&
        is_for_transformers(opened)) {
        qrt_error why;
        const qrt_status status = checkpoint_read(a, opened, m, &why);
        if (status == QRT_OK) {
            log_choice("reading %s, and not its export %s", weights, export_name(e));
            return QRT_OK;
        }
        if (status != QRT_UNSUPPORTED)
            return FAIL(error, status, "%s. To use the export instead, name %s", why.message,
                        e.parts.encoder ? "a folder that holds it alone" : e.path);
        log_info("%s", why.message);
    }
    TRY(read_export(a, e, m, error));
    const char *changed = model_folder_has(opened, MARKER_NAME)
                              ? NULL
                              : export_differing_weight(a, model_folder_path(opened), m->graph);
    if (changed) {
        m->graph = NULL;
        return FAIL(error, QRT_INVALID,
                    "%s is not an export of %s, whose \"%s\" differs, and qrt cannot read that "
                    "checkpoint. Export it again, or name the export itself to use that",
                    export_name(e), weights, changed);
    }
    log_choice("reading the export %s, and not %s", export_name(e), weights);
    return QRT_OK;
}

static qrt_status read_folder(arena *a, model_folder *opened, model *m, qrt_error *error)
{
    const char *folder = model_folder_path(opened);
    const char *weights = find_weights(a, folder);
    const export_list exports = find_exports(a, folder);
    if (weights && exports.count > 0)
        return read_checkpoint_or_export(a, opened, weights, exports.items[0], m, error);
    if (exports.count > 1)
        log_choice("reading %s, and not %s", export_name(exports.items[0]),
                   export_name(exports.items[1]));
    if (exports.count > 0)
        return read_export(a, exports.items[0], m, error);
    if (folder_has(a, folder, CHECKPOINT_WEIGHTS) || folder_has(a, folder, CHECKPOINT_INDEX))
        return checkpoint_read(a, opened, m, error);
    for (size_t i = 0; i < COUNT_OF(by_file_name); i++)
        if (folder_has(a, folder, by_file_name[i].name))
            return FAIL(error, QRT_UNSUPPORTED, "%s: %s",
                        path_join(a, folder, by_file_name[i].name), by_file_name[i].text);
    entry_names names;
    TRY(folder_list(a, folder, &names, error));
    for (size_t i = 0; i < names.count; i++)
        if (path_has_suffix(names.items[i], ".onnx"))
            return FAIL(error, QRT_NOT_FOUND,
                        "%s: the folder has no model.onnx; name a file, such as %s", folder,
                        path_join(a, folder, names.items[i]));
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
        modules_enter_transformer(a, folder);
        const qrt_status status = read_folder(a, folder, m, error);
        m->folder = folder;
        if (status != QRT_OK && !m->graph)
            TRY(modules_check_first(a, folder, error));
        return status;
    }
    for (size_t i = 0; i < COUNT_OF(by_suffix); i++)
        if (path_has_suffix(path, by_suffix[i].name))
            return FAIL(error, QRT_UNSUPPORTED, "%s: %s", path, by_suffix[i].text);
    return model_read_file(a, path, m, error);
}

/* Whether `folder` is one of those that exporters make inside a model's folder. */
static bool is_export_folder(const char *folder)
{
    char resolved[PATH_MAX];
    const char *name = realpath(folder, resolved) ? basename(resolved) : "";
    return strcmp(name, "onnx") == 0 || strcmp(name, "openvino") == 0;
}

/* A model with packed files is complete, so what lies beside it belongs to some other model. */
static qrt_status find_other_settings(arena *a, const char *path, model *m, qrt_error *error)
{
    model_folder *packed;
    TRY(packed_files_take(a, m->graph, &packed, error));
    if (packed) {
        LIST_PUSH(a, m->elsewhere, packed);
        return QRT_OK;
    }
    const char *folder = m->folder ? path : path_folder(a, path);
    if (!m->folder)
        LIST_PUSH(a, m->elsewhere, modules_folder_around(a, folder));
    if (!is_export_folder(folder))
        return QRT_OK;
    const char *above = path_folder(a, folder), *dots = path_join(a, folder, "..");
    LIST_PUSH(a, m->elsewhere, modules_folder_around(a, same_file(above, dots) ? above : dots));
    return QRT_OK;
}

/* A bare file keeps its own outputs, unless it is a cross-encoder's, whose scores come only from
 * the graph. */
static const model_folder *folder_of_added_modules(arena *a, const model *m)
{
    bool is_cross_encoder = false;
    for (size_t i = 0; !folder_has_modules(m->folder) && i < m->elsewhere.count; i++) {
        const model_folder *f = m->elsewhere.items[i];
        if (folder_is_cross_encoder(a, f, &is_cross_encoder, NULL) == QRT_OK && is_cross_encoder)
            return f;
    }
    return m->folder;
}

qrt_status model_read(arena *a, const char *path, model *m, qrt_error *error)
{
    *m = (model){0};
    TRY(read_path(a, path, m, error));
    TRY(find_other_settings(a, path, m, error));
    m->generates = graph_is_seq2seq(m->graph);
    const model_folder *modules = folder_of_added_modules(a, m);
    modules_add_to_graph(a, modules, m->graph);
    if (m->generates || folder_has_modules(modules)) /* the graph is more than the file's */
        m->origin.path = NULL;
    return QRT_OK;
}
