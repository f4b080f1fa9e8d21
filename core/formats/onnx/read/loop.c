/* Loop, and Scan as a Loop that gathers a slice of each input. A body is first read on the guess
 * that the carried values keep their shapes, and read again for the axes that turn out to change.
 */
#include "core/formats/onnx/read/scope.h"
#include "core/formats/onnx/schema.h"

enum { OPSET_SCAN_WITHOUT_BATCH = 9 };

#define ALL_AXES (~0U)

typedef struct scanned_input {
    value *tensor;
    int axis;
    bool backwards;
} scanned_input;

typedef struct loop {
    const onnx_node *source;
    const onnx_graph *body;
    value *trips, *condition;
    term *firsts; /* the carried values before the loop, with sequences packed */
    size_t carried;
    /* A Scan's body has no iteration number or condition, and takes these after its state. */
    const scanned_input *scanned;
    size_t scanned_count;
} loop;

/* ---- The body ---- */

/* The rank that a Loop's body declares for an input or for its items, or -1. */
static int declared_rank(reader *r, const loop *l, size_t input)
{
    if (l->scanned)
        return -1;
    bytes type = find_field(r, l->body->inputs.protos.items[input], VALUE_INFO_TYPE);
    if (find_field(r, type, TYPE_SEQUENCE).data)
        type = find_field(r, find_field(r, type, TYPE_SEQUENCE), SEQUENCE_TYPE_ITEM);
    const bytes shape = find_field(r, find_field(r, type, TYPE_TENSOR), TENSOR_TYPE_SHAPE);
    int rank = 0;
    for (message m = wire_open(shape, &r->damaged); wire_next(&m) && rank < QRT_MAX_RANK;)
        rank += m.field == SHAPE_DIM;
    return shape.data ? rank : -1;
}

static value *slice_for_iteration(builder *b, body *in, const scanned_input *input)
{
    value *x = body_capture(in, input->tensor), *index = in->graph->inputs.items[LOOP_TRIPS];
    if (input->backwards)
        index = BUILD(b, OP_SUB, graph_scalar(b->graph, QRT_I64, -1), index);
    return BUILD_WITH(b, OP_GATHER, ATTRS(ATTR_INT("axis", input->axis)), x, index);
}

/* `varying` has an entry for each of the carried values' parts: see body_carry. */
static qrt_status define_inputs(scope *s, const loop *l, const unsigned *varying)
{
    variable *const *names = l->body->inputs.variables.items;
    body_start_loop(s->body, l->trips, l->condition, declared_rank(s->reader, l, LOOP_TRIPS) > 0,
                    declared_rank(s->reader, l, LOOP_CONDITION) > 0);
    for (int i = 0; !l->scanned && i < LOOP_FIRST_CARRIED; i++)
        define(s, *names++, (term){.tensor = s->graph->inputs.items[i]});
    for (size_t i = 0; i < l->carried; i++, names++) {
        value *parts[TERM_PARTS], **next = parts;
        for (int k = 0, count = term_parts(l->firsts[i], parts); k < count; k++)
            parts[k] = body_carry(s->body, (*names)->name, parts[k], *varying++);
        define(s, *names, term_from_parts(s->reader->scratch, l->firsts[i], &next));
    }
    builder b = {.graph = s->graph, .name = l->source->name, .error = s->reader->error};
    for (size_t i = 0; i < l->scanned_count; i++)
        define(s, *names++, (term){.tensor = slice_for_iteration(&b, s->body, &l->scanned[i])});
    return status_of(s->reader, &b);
}

/* Sets `results` to the terms of the body's outputs after the condition. */
static qrt_status add_results(scope *s, const loop *l, term *results)
{
    reader *r = s->reader;
    variable *const *names = l->body->outputs.variables.items;
    const size_t count = l->body->outputs.names.count - !l->scanned;
    builder b = {.graph = s->graph, .name = l->source->name, .error = r->error};
    value *condition =
        l->scanned ? graph_scalar(s->graph, QRT_BOOL, 1) : look_up(s, *names++).tensor;
    if (!condition)
        return FAIL(r->error, QRT_INVALID, "Loop \"%s\": its condition is a sequence", b.name);
    graph_add_output(s->graph, "condition", condition);
    for (size_t i = 0; i < count; i++) {
        results[i] = look_up(s, names[i]);
        if (i < l->carried ? !terms_match(l->firsts[i], results[i]) : !results[i].tensor)
            return FAIL(r->error, QRT_INVALID, "%s \"%s\": its result \"%s\" is of the wrong kind",
                        l->source->op_type, b.name, names[i]->name);
        term_add_outputs(&b, names[i]->name, results[i]);
    }
    return status_of(r, &b);
}

static qrt_status read_body(scope *outer, const loop *l, const unsigned *varying, term *results,
                            scope **inner)
{
    TRY(open_body(outer, inner));
    scope *s = *inner;
    TRY(add_initializers(s, l->body));
    TRY(define_inputs(s, l, varying));
    TRY(add_nodes(s, l->body));
    TRY(join_all(s, l->body));
    return add_results(s, l, results);
}

/* For a body that could not be read. A branch in it may be invalid for the first values, as when it
 * takes the last item of an empty sequence, and run only once they have grown. */
static void guess_nothing(reader *r, const loop *l, unsigned *varying, size_t parts)
{
    for (size_t i = 0; i < parts; i++)
        varying[i] = ALL_AXES;
    for (size_t i = 0; i < l->carried; i++) {
        if (!l->firsts[i].sequence || l->firsts[i].sequence->rank >= 0)
            continue;
        sequence *ranked = arena_copy(r->scratch, l->firsts[i].sequence, sizeof *ranked);
        ranked->rank = declared_rank(r, l, LOOP_FIRST_CARRIED + i);
        l->firsts[i].sequence = ranked;
    }
    r->path_in_message = false;
}

/* Sets `results`, which has room for each of the body's outputs, to the node's. */
static qrt_status add_loop_node(scope *s, const loop *l, term *results)
{
    reader *r = s->reader;
    size_t parts = 0;
    for (size_t i = 0; i < l->carried; i++)
        parts += (size_t)term_parts(l->firsts[i], (value *[TERM_PARTS]){0});
    unsigned *varying = ARENA_NEW(r->scratch, unsigned, parts);
    scope *inner = NULL;
    for (bool again = true; again;) {
        const qrt_status status = read_body(s, l, varying, results, &inner);
        const bool is_refused = status == QRT_INVALID || status == QRT_UNSUPPORTED;
        if (is_refused && parts && varying[0] != ALL_AXES) {
            guess_nothing(r, l, varying, parts);
            continue;
        }
        TRY(status);
        again = body_note_changes(inner->body, varying, parts);
    }
    builder b = {.graph = s->graph, .name = l->source->name, .error = r->error};
    const node *n = build_loop(&b, inner->body, parts);
    TRY(status_of(r, &b));
    value **outputs = n->outputs;
    for (size_t i = 0; outputs < n->outputs + n->output_count; i++)
        results[i] = term_from_parts(r->scratch, results[i], &outputs);
    return QRT_OK;
}

/* Finds the body, and the carried values, which start at the node's input `first`. */
static qrt_status open_loop(scope *s, loop *l, size_t first)
{
    reader *r = s->reader;
    const onnx_node *source = l->source;
    TRY(find_subgraph(r, source, "body", &l->body));
    const size_t inputs = l->body->inputs.names.count, outputs = l->body->outputs.names.count;
    const size_t results = outputs - (outputs > 0 && !l->scanned);
    if (inputs != first + l->carried + l->scanned_count || results == 0 || results < l->carried ||
        results < source->outputs.count)
        return FAIL(r->error, QRT_INVALID,
                    "%s \"%s\": its body has %zu inputs and %zu outputs, which do not fit the node",
                    source->op_type, source->name, inputs, outputs);
    term *firsts = ARENA_NEW(r->scratch, term, l->carried);
    builder b = {.graph = s->graph, .name = source->name, .error = r->error};
    for (size_t i = 0; i < l->carried; i++) {
        if (!source->reads.items[first + i])
            return FAIL(r->error, QRT_INVALID, "%s \"%s\": input %zu is missing", source->op_type,
                        source->name, first + i);
        firsts[i] = term_packed(&b, look_up(s, source->reads.items[first + i]));
    }
    l->firsts = firsts;
    return status_of(r, &b);
}

/* ---- Loop ---- */

static value *optional_tensor(scope *s, const onnx_node *source, size_t slot)
{
    return slot < source->inputs.count ? look_up(s, source->reads.items[slot]).tensor : NULL;
}

qrt_status add_loop(scope *s, const onnx_node *source)
{
    const size_t count = source->inputs.count;
    loop l = {.source = source,
              .trips = optional_tensor(s, source, LOOP_TRIPS),
              .condition = optional_tensor(s, source, LOOP_CONDITION),
              .carried = count > LOOP_FIRST_CARRIED ? count - LOOP_FIRST_CARRIED : 0};
    TRY(open_loop(s, &l, LOOP_FIRST_CARRIED));
    term *results = ARENA_NEW(s->reader->scratch, term, l.body->outputs.names.count);
    TRY(add_loop_node(s, &l, results));
    define_outputs(s, source, results);
    return QRT_OK;
}

/* ---- Scan ---- */

static int64_t entry_of(attribute list, size_t index)
{
    return index < list.count ? ((const int64_t *)list.data)[index] : 0;
}

static void find_scanned(scope *s, source_node *src, loop *l)
{
    const attribute axes = source_take(src, "scan_input_axes", ATTRIBUTE_INTS);
    const attribute directions = source_take(src, "scan_input_directions", ATTRIBUTE_INTS);
    scanned_input *scanned = ARENA_NEW(src->scratch, scanned_input, l->scanned_count);
    const dim *length = NULL;
    for (size_t i = 0; i < l->scanned_count && source_ok(src); i++) {
        value *x = optional_tensor(s, l->source, l->carried + i);
        scanned[i] =
            (scanned_input){x, source_checked_axis(src, entry_of(axes, i), x ? x->rank : 0),
                            entry_of(directions, i) != 0};
        if (!x || !source_ok(src))
            return;
        length = length ? length : x->shape[scanned[i].axis];
        if (!dim_require_equal(length, x->shape[scanned[i].axis], src->name))
            source_fail(src, QRT_INVALID, "its inputs differ in length");
    }
    l->scanned = scanned;
    l->trips = length ? build_dim(&src->builder, dim_resolve(length), QRT_I64) : NULL;
}

/* Reverses a stacked output if asked, and moves its first axis to `axis`. */
static value *arrange_stack(source_node *src, value *y, int64_t axis, bool backwards)
{
    builder *b = &src->builder;
    y = backwards ? build_reversed(b, y) : y;
    return build_move_axis(b, y, 0, source_checked_axis(src, axis, y->rank));
}

qrt_status add_scan(scope *s, const onnx_node *source)
{
    reader *r = s->reader;
    source_node src;
    TRY(open_source_node(r, s->graph, source, &src));
    const int64_t scanned = source_int(&src, "num_scan_inputs", 0);
    if (r->opset < OPSET_SCAN_WITHOUT_BATCH)
        source_fail(&src, QRT_UNSUPPORTED, "needs opset %d or later", OPSET_SCAN_WITHOUT_BATCH);
    if (scanned < 1 || (uint64_t)scanned > source->inputs.count)
        source_fail(&src, QRT_INVALID, "\"num_scan_inputs\" does not fit its inputs");
    TRY(status_of(r, &src.builder));
    loop l = {source, .carried = source->inputs.count - (size_t)scanned,
              .scanned_count = (size_t)scanned};
    find_scanned(s, &src, &l);
    TRY(status_of(r, &src.builder));
    TRY(open_loop(s, &l, 0));
    term *results = ARENA_NEW(r->scratch, term, l.body->outputs.names.count);
    TRY(add_loop_node(s, &l, results));
    const attribute axes = source_take(&src, "scan_output_axes", ATTRIBUTE_INTS);
    const attribute directions = source_take(&src, "scan_output_directions", ATTRIBUTE_INTS);
    for (size_t i = l.carried; i < source->outputs.count; i++)
        results[i].tensor = arrange_stack(&src, results[i].tensor, entry_of(axes, i - l.carried),
                                          entry_of(directions, i - l.carried) != 0);
    define_outputs(s, source, results);
    return status_of(r, &src.builder);
}
