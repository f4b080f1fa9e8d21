/* ModelProto: finds the graph's parts, and refuses early what qrt cannot read at all. */
#include "core/base/settings.h"
#include "core/formats/onnx/onnx.h"
#include "core/formats/onnx/read/scope.h"
#include "core/formats/onnx/schema.h"

#include <inttypes.h>

enum { OLDEST_OPSET = 7, NEWEST_OPSET = 29, MAX_PROPERTIES = 4096 };

static void read_opset(reader *r, bytes proto)
{
    const int64_t version = find_integer(r, proto, OPSET_VERSION, 0);
    if (is_default_domain(find_name(r, proto, OPSET_DOMAIN)))
        r->opset = version;
}

/* Finds the GraphProto, and reads the ModelProto's other fields. */
static qrt_status read_envelope(reader *r, bytes file, bytes *graph_proto)
{
    bool has_version = false;
    bool has_opsets = false;
    message m = wire_open(file, &r->damaged);
    while (wire_next(&m)) {
        if (m.field == MODEL_IR_VERSION) {
            r->ir_version = wire_integer(&m);
            has_version = r->ir_version > 0;
        } else if (m.field == MODEL_GRAPH) {
            *graph_proto = wire_bytes(&m);
        } else if (m.field == MODEL_OPSET_IMPORT) {
            has_opsets = true;
            read_opset(r, wire_bytes(&m));
        } else if (m.field == MODEL_FUNCTION) {
            read_function(r, wire_bytes(&m));
        } else if (m.field == MODEL_METADATA) {
            const graph_property property = read_entry(r, &m);
            graph_set_property(r->model->graph, property.key, property.text);
            if (r->model->graph->properties.count > MAX_PROPERTIES)
                return FAIL(r->error, QRT_UNSUPPORTED, "has more than %d metadata entries",
                            MAX_PROPERTIES);
        }
    }
    if (file.size == 0)
        return FAIL(r->error, QRT_INVALID, "the file is empty");
    if (has_version && (r->damaged || (graph_proto->data && !has_opsets)))
        return FAIL(r->error, QRT_INVALID, "the ONNX file is truncated or damaged%s",
                    r->damaged ? "" : ": it names no opset");
    if (!has_version || !graph_proto->data)
        return FAIL(r->error, QRT_INVALID, "not an ONNX model");
    return QRT_OK;
}

static qrt_status check_format_version(const reader *r)
{
    const char *text = graph_get_property(r->model->graph, FORMAT_VERSION_KEY);
    int64_t version = FORMAT_VERSION;
    if (text)
        TRY(parse_integer(FORMAT_VERSION_KEY, text, 1, INT64_MAX, &version, r->error));
    if (version > FORMAT_VERSION)
        return FAIL(r->error, QRT_UNSUPPORTED,
                    "written by a newer qrt (format version %" PRId64 "; this one reads %d)",
                    version, FORMAT_VERSION);
    return QRT_OK;
}

/* A file from before OLDEST_OPSET can be read unless it has an op whose meaning changed in that
 * opset. Earlier changes only removed attributes, and an unknown attribute is refused anyway. */
static bool has_changed_op(reader *r, const onnx_graph *parts)
{
    const char *changed = " Add And BatchNormalization Div Dropout Equal Gemm Greater Less Mul Or "
                          "Pow PRelu Sub Upsample Xor ";
    for (size_t i = 0; i < parts->nodes.count; i++)
        if (strstr(changed, arena_printf(r->scratch, " %s ", parts->nodes.items[i].op_type)))
            return true;
    return false;
}

static qrt_status check_opset(reader *r, const onnx_graph *parts)
{
    bool has_own_ops = parts->nodes.count == 0;
    for (size_t i = 0; i < parts->nodes.count; i++)
        has_own_ops = has_own_ops || is_default_domain(parts->nodes.items[i].domain);
    if (r->opset == 0 && has_own_ops)
        return FAIL(r->error, QRT_INVALID, "names no opset for ONNX's own ops");
    if (r->opset < OLDEST_OPSET && has_changed_op(r, parts))
        return FAIL(r->error, QRT_UNSUPPORTED,
                    "opset %" PRId64 " is too old; export the model with opset %d or later",
                    r->opset, OLDEST_OPSET);
    if (r->opset > NEWEST_OPSET && !r->model->origin.is_repeat)
        log_warning("%s: opset %" PRId64 " is newer than qrt knows; reading it as opset %d",
                    r->path, r->opset, NEWEST_OPSET);
    return QRT_OK;
}

static void find_unsupported_ops(reader *r, const onnx_graph *parts, bool in_subgraphs, map *seen)
{
    for (size_t i = 0; i < parts->nodes.count; i++) {
        const onnx_node *n = &parts->nodes.items[i];
        if (!is_supported(r, n))
            model_note_unsupported(r->arena, r->model, seen, qualified_op(r->scratch, n));
        for (size_t k = 0; in_subgraphs && k < n->subgraphs.count; k++)
            find_unsupported_ops(r, n->subgraphs.items[k].graph, true, seen);
    }
}

qrt_status refuse_unsupported_ops(reader *r)
{
    r->model->unsupported.count = 0;
    find_unsupported_ops(r, r->main, true, &(map){0});
    return model_refuse_unsupported(r->model, r->error);
}

/* An unsupported op in a branch matters only if that branch may be taken. */
static qrt_status read_contents(reader *r, bytes graph_proto)
{
    onnx_graph *parts = ARENA_NEW(r->scratch, onnx_graph, 1);
    r->main = parts;
    TRY(check_format_version(r));
    TRY(split_graph(r, graph_proto, parts));
    find_unsupported_ops(r, parts, false, &(map){0});
    if (r->model->unsupported.count > 0) {
        read_inputs_alone(r, parts);
        return refuse_unsupported_ops(r);
    }
    TRY(check_opset(r, parts));
    TRY(resolve_names(r, parts));
    TRY(read_graph(r, parts));
    r->path_in_message = true;
    return graph_infer(r->model->graph, r->error);
}

/* If the file is damaged, reports that instead of any error that followed from it. */
static qrt_status blame_damage(reader *r, qrt_status status)
{
    if (!r->damaged)
        return status;
    r->path_in_message = false;
    r->model->unsupported.count = 0;
    return FAIL(r->error, QRT_INVALID, "the ONNX file is damaged");
}

static qrt_status finish(reader *r, qrt_status status)
{
    arena_destroy(r->scratch);
    r->model->origin.assumed = r->model->graph->dims->assumptions.count > 0;
    if (status == QRT_OK)
        return QRT_OK;
    if (r->model->unsupported.count == 0)
        r->model->graph = NULL;
    else
        graph_sweep(r->model->graph);
    return r->path_in_message ? status : FAIL_AT(r->error, status, "%s", r->path);
}

static qrt_status read_model(arena *a, const char *path, const model_origin *origin,
                             bool without_past, model *m, qrt_error *error)
{
    *m = (model){.origin = *origin};
    stored_file *file = NULL;
    TRY(origin_open_file(a, &m->origin, path, &file, error));
    m->graph = graph_create(a, path);
    m->graph->dims->allowed = origin->reading.allowed;
    m->bytes = stored_file_content(file).size;
    LIST_PUSH(a, m->files, arena_text(a, path, strlen(path)));
    reader r = {.arena = a,
                .scratch = arena_create(a),
                .path = path,
                .file = file,
                .model = m,
                .without_past = without_past,
                .error = error};
    read_outline(&r);
    bytes graph_proto = {0};
    qrt_status status = read_envelope(&r, r.outline, &graph_proto);
    if (status == QRT_OK)
        status = blame_damage(&r, read_contents(&r, graph_proto));
    return finish(&r, status);
}

qrt_status onnx_read(arena *a, const char *path, model *m, qrt_error *error)
{
    return read_model(a, path, &FIRST_READING, false, m, error);
}

qrt_status onnx_read_from(arena *a, const char *path, const model_origin *origin, model *m,
                          qrt_error *error)
{
    return read_model(a, path, origin, false, m, error);
}

qrt_status onnx_read_decoder(arena *a, const char *path, model *m, qrt_error *error)
{
    return read_model(a, path, &FIRST_READING, true, m, error);
}
