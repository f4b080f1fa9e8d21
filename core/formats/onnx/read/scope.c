#include "core/formats/onnx/read/scope.h"

/* Loops are read again when a shape changes, and forks repeat nodes, so both can multiply. */
enum { MAX_NODES_READ = 2 * MAX_NODES };

/* ---- Variables ---- */

qrt_status open_body(scope *outer, scope **inner)
{
    reader *r = outer->reader;
    if (r->body_count == MAX_BODIES)
        return FAIL(r->error, QRT_UNSUPPORTED, "its branches and loops need over %d subgraphs",
                    MAX_BODIES);
    body *in = body_open(r->scratch, outer->graph, (uint32_t)++r->body_count);
    *inner = arena_copy(r->scratch, &(scope){r, in->graph, outer, .body = in}, sizeof **inner);
    return QRT_OK;
}

void define(scope *s, variable *name, term meaning)
{
    arena *a = s->reader->scratch;
    map_put(a, &s->terms, &name->id, sizeof name->id, arena_copy(a, &meaning, sizeof meaning));
    if (s->outer)
        LIST_PUSH(a, s->defined, name);
}

bool is_defined(const scope *s, const variable *name)
{
    while (s && !map_get(&s->terms, &name->id, sizeof name->id))
        s = s->outer;
    return s != NULL;
}

term look_up(scope *s, const variable *name)
{
    const term *own = name ? map_get(&s->terms, &name->id, sizeof name->id) : NULL;
    if (own || !name || !s->outer)
        return own ? *own : (term){0};
    return term_capture(s->body, look_up(s->outer, name));
}

void define_outputs(scope *s, const onnx_node *source, const term *results)
{
    for (size_t i = 0; i < source->writes.count; i++) {
        variable *name = source->writes.items[i];
        if (!*name->name)
            continue;
        if (results[i].tensor)
            results[i].tensor->name = arena_text(s->graph->arena, name->name, strlen(name->name));
        define(s, name, results[i]);
    }
}

qrt_status add_initializers(scope *s, const onnx_graph *source)
{
    for (size_t i = 0; i < source->initializers.protos.count; i++) {
        named_tensor read;
        TRY(read_tensor(s->reader, source->initializers.protos.items[i], &read));
        define(s, source->initializers.variables.items[i],
               (term){.tensor = graph_constant(s->graph, read.name, &read.tensor)});
    }
    return QRT_OK;
}

qrt_status status_of(reader *r, const builder *b)
{
    r->path_in_message = b->status != QRT_OK;
    return b->status;
}

/* ---- Nodes ---- */

bool is_supported(reader *r, const onnx_node *source)
{
    const char *op = qualified_op(r->scratch, source);
    return is_known_op(op) || is_control_flow(source) || is_sequence_op(op);
}

static qrt_status add_sequence_node(scope *s, const onnx_node *source, const term *inputs)
{
    source_node src;
    TRY(open_source_node(s->reader, s->graph, source, &src));
    if (source->outputs.count != 1)
        source_fail(&src, QRT_INVALID, "needs one output");
    const size_t before = s->graph->node_ids;
    const term result = lower_sequence_op(&src, inputs, source->inputs.count);
    s->reader->nodes_read += s->graph->node_ids - before; /* a long list makes many */
    TRY(status_of(s->reader, &src.builder));
    define_outputs(s, source, &result);
    return QRT_OK;
}

static qrt_status add_plain_node(scope *s, const onnx_node *source)
{
    reader *r = s->reader;
    const size_t input_count = source->inputs.count, output_count = source->outputs.count;
    term *terms = ARENA_NEW(r->scratch, term, input_count + output_count);
    value **values = ARENA_NEW(r->scratch, value *, input_count + output_count);
    bool reads_sequence = false;
    for (size_t i = 0; i < input_count; i++) {
        terms[i] = look_up(s, source->reads.items[i]);
        values[i] = terms[i].tensor;
        reads_sequence |= terms[i].sequence != NULL;
    }
    if (reads_sequence || is_sequence_op(qualified_op(r->scratch, source)))
        return add_sequence_node(s, source, terms);
    TRY(add_canonical(r, s->graph, source, values, values + input_count));
    for (size_t i = input_count; i < input_count + output_count; i++)
        terms[i].tensor = values[i];
    define_outputs(s, source, terms + input_count);
    return QRT_OK;
}

static bool is_open_squeeze(const onnx_node *source)
{
    return is_op(source, "Squeeze") && source->inputs.count == 1 && source->outputs.count == 1 &&
           source->attributes.count == 0;
}

static qrt_status add_node_here(scope *s, const onnx_node *source)
{
    reader *r = s->reader;
    if (r->nodes_read++ >= MAX_NODES_READ)
        return FAIL(r->error, QRT_UNSUPPORTED,
                    "its branches, loops and sequences need over %d nodes", MAX_NODES_READ);
    if (is_op(source, "If"))
        return add_if(s, source);
    if (is_op(source, "Loop"))
        return add_loop(s, source);
    if (is_op(source, "Scan"))
        return add_scan(s, source);
    if (is_open_squeeze(source) && look_up(s, source->reads.items[0]).tensor)
        return add_open_squeeze(s, source);
    return add_plain_node(s, source);
}

static qrt_status add_node(scope *s, const onnx_node *source);

static qrt_status add_to_side(scope *side, bool holds, const void *source)
{
    (void)holds;
    return add_node(side, source);
}

static qrt_status add_node(scope *s, const onnx_node *source)
{
    bool needs_sides = s->fork && (is_op(source, "If") || is_open_squeeze(source));
    for (size_t i = 0; s->fork && i < source->reads.count; i++)
        needs_sides |= source->reads.items[i] && !is_defined(s, source->reads.items[i]);
    return needs_sides ? on_each_side(s, add_to_side, source) : add_node_here(s, source);
}

qrt_status add_nodes(scope *s, const onnx_graph *source)
{
    for (size_t i = 0; source != s->reader->main && i < source->nodes.count; i++)
        if (!is_supported(s->reader, &source->nodes.items[i]))
            return refuse_unsupported_ops(s->reader);
    for (size_t i = 0; i < source->nodes.count; i++) {
        TRY(add_node(s, &source->nodes.items[i]));
        TRY(join_agreeing(s, source, i + 1));
    }
    return QRT_OK;
}
