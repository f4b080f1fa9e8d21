/* An ONNX file's outline: a copy of the file at the same offsets, with holes where the large
 * tensors' elements are. The holes take no memory, and the reader walks past them. */
#include "core/base/order.h"
#include "core/formats/onnx/read/reader.h"
#include "core/formats/onnx/schema.h"

/* READ_AHEAD covers any field's tag and length. Deeper messages are copied whole. */
enum { READ_AHEAD = 4096, LONGEST_HEAD = 32, MAX_DEPTH = 32 };

typedef enum part { OTHER, MODEL, GRAPH, NODE, ATTRIBUTE, TENSOR, ELEMENTS } part;

static const struct {
    part within;
    uint32_t field;
    part holds;
} ways_to_elements[] = {
    {MODEL, MODEL_GRAPH, GRAPH},
    {GRAPH, GRAPH_INITIALIZER, TENSOR},
    {GRAPH, GRAPH_NODE, NODE},
    {NODE, NODE_ATTRIBUTE, ATTRIBUTE},
    {ATTRIBUTE, ATTRIBUTE_FIELD_TENSOR, TENSOR},
    {ATTRIBUTE, ATTRIBUTE_FIELD_GRAPH, GRAPH},
    {TENSOR, TENSOR_RAW_DATA, ELEMENTS},
    {TENSOR, TENSOR_FLOAT_DATA, ELEMENTS},
};

typedef struct outlining {
    bytes file;
    uint8_t *outline;
    size_t done; /* all before this offset is copied or skipped */
} outlining;

static part part_in(part within, uint32_t field)
{
    for (size_t i = 0; i < COUNT_OF(ways_to_elements); i++)
        if (ways_to_elements[i].within == within && ways_to_elements[i].field == field)
            return ways_to_elements[i].holds;
    return OTHER;
}

static void copy_through(outlining *o, const uint8_t *start, size_t size)
{
    const size_t needed = least_size((size_t)(start - o->outline) + size, o->file.size);
    if (needed <= o->done)
        return;
    const size_t end = least_size(needed + READ_AHEAD, o->file.size);
    stored_copy(o->outline + o->done, o->file.data + o->done, end - o->done);
    o->done = end;
}

/* Stops at any damage, as the reader will. */
static void copy_message(outlining *o, bytes content, part kind, int depth)
{
    bool damaged = false;
    message m = wire_open(content, &damaged);
    for (copy_through(o, m.rest.data, LONGEST_HEAD); wire_next(&m);
         copy_through(o, m.rest.data, LONGEST_HEAD)) {
        const bool large = m.content.size >= LEAST_STORED_BYTES && depth < MAX_DEPTH;
        const part inner = large ? part_in(kind, m.field) : OTHER;
        if (inner == OTHER)
            continue;
        if (inner != ELEMENTS)
            copy_message(o, m.content, inner, depth + 1);
        o->done = greatest_size(o->done, (size_t)(m.rest.data - o->outline));
    }
}

void read_outline(reader *r)
{
    const bytes file = r->outline = stored_file_content(r->file);
    if (!is_stored(file.data))
        return;
    outlining o = {.file = file, .outline = memory_alloc_sparse(file.size)};
    if (!o.outline)
        out_of_memory();
    arena_defer(r->scratch, memory_free, o.outline);
    r->outline.data = o.outline;
    copy_message(&o, r->outline, MODEL, 0);
}

bool find_in_file(const reader *r, bytes content, size_t *offset)
{
    *offset = (uintptr_t)content.data - (uintptr_t)r->outline.data;
    return *offset < r->outline.size;
}

bytes read_past_holes(reader *r, bytes content)
{
    size_t offset = 0;
    if (find_in_file(r, content, &offset))
        content.data =
            stored_borrow(r->scratch, stored_file_content(r->file).data + offset, content.size);
    return content;
}
