/* Resolves names to variables, and sorts each graph's nodes. A subgraph sees the names of the
 * graphs around it, and may reuse them for values of its own. */
#include "core/formats/onnx/read/reader.h"

typedef enum progress { WAITING, ON_STACK, SORTED } progress;

typedef struct pending_node {
    onnx_node *source;
    progress progress;
    size_t reads_ready;
    struct pending_node *needed_by; /* the next one down the stack */
} pending_node;

typedef struct definition {
    variable variable; /* first, so that a variable * casts to a definition * */
    pending_node *producer;
    const onnx_node *captured_by; /* the latest node to list it for its subgraphs */
} definition;

typedef struct namespace
{
    reader *reader;
    onnx_graph *graph;
    const struct namespace *outer;
    onnx_node *holder; /* the node in `outer` that has this graph */
    map definitions;
}
namespace;

static definition *find_here(const namespace *s, const char *name)
{
    return map_get(&s->definitions, name, strlen(name));
}

/* A variable from an outer graph is added to the reads of each node in between. */
static variable *find(const namespace *s, const char *name)
{
    definition *found = *name ? find_here(s, name) : NULL;
    if (found || !*name || !s->outer)
        return found ? &found->variable : NULL;
    variable *outer = find(s->outer, name);
    found = (definition *)outer;
    if (found && found->captured_by != s->holder) {
        found->captured_by = s->holder;
        LIST_PUSH(s->reader->scratch, s->holder->reads, outer);
    }
    return outer;
}

static qrt_status define_name(namespace *s, const char *name, pending_node *producer,
                              variable_list *list)
{
    reader *r = s->reader;
    if (find_here(s, name))
        return FAIL(r->error, QRT_INVALID, "two values are named \"%s\"", name);
    definition *made = ARENA_NEW(r->scratch, definition, 1);
    *made = (definition){{name, r->variable_count++, .owner = s->graph}, .producer = producer};
    if (*name)
        map_put(r->scratch, &s->definitions, name, strlen(name), made);
    LIST_PUSH(r->scratch, *list, &made->variable);
    return QRT_OK;
}

static qrt_status define_all(namespace *s, pending_node *nodes)
{
    onnx_graph *g = s->graph;
    for (size_t i = 0; i < g->initializers.names.count; i++)
        TRY(define_name(s, g->initializers.names.items[i], NULL, &g->initializers.variables));
    const size_t first_input = s->reader->variable_count;
    for (size_t i = 0; i < g->inputs.names.count; i++) {
        definition *initializer = find_here(s, g->inputs.names.items[i]);
        if (initializer && initializer->variable.id < first_input)
            LIST_PUSH(s->reader->scratch, g->inputs.variables, &initializer->variable);
        else
            TRY(define_name(s, g->inputs.names.items[i], NULL, &g->inputs.variables));
    }
    for (size_t i = 0; i < g->nodes.count; i++) {
        onnx_node *n = nodes[i].source = &g->nodes.items[i];
        for (size_t slot = 0; slot < n->outputs.count; slot++)
            TRY(define_name(s, n->outputs.items[slot], &nodes[i], &n->writes));
    }
    return QRT_OK;
}

static qrt_status resolve_in(namespace *s);

static qrt_status resolve_reads(const namespace *s, onnx_node *n)
{
    reader *r = s->reader;
    for (size_t slot = 0; slot < n->inputs.count; slot++) {
        const char *name = n->inputs.items[slot];
        variable *read = find(s, name);
        if (*name && !read)
            return FAIL(r->error, QRT_INVALID, "%s \"%s\": reads \"%s\", which nothing defines",
                        n->op_type, n->name, name);
        LIST_PUSH(r->scratch, n->reads, read);
    }
    for (size_t i = 0; i < n->subgraphs.count; i++)
        TRY(resolve_in(&(namespace){r, n->subgraphs.items[i].graph, s, .holder = n}));
    return QRT_OK;
}

/* Sets `first` to a node that must come before `n`, or to NULL if none is left. */
static qrt_status next_prerequisite(const namespace *s, pending_node *n, pending_node **first)
{
    const variable_list *reads = &n->source->reads;
    *first = NULL;
    while (!*first && n->reads_ready < reads->count) {
        const variable *read = reads->items[n->reads_ready++];
        pending_node *producer =
            read && read->owner == s->graph ? ((const definition *)read)->producer : NULL;
        if (producer && producer->progress == ON_STACK)
            return FAIL(s->reader->error, QRT_INVALID, "the graph has a cycle through \"%s\"",
                        read->name);
        *first = producer && producer->progress == WAITING ? producer : NULL;
    }
    return QRT_OK;
}

/* Depth first, with an explicit stack. */
static qrt_status sort_nodes(const namespace *s, pending_node *nodes)
{
    onnx_graph *g = s->graph;
    onnx_node *sorted = ARENA_NEW(s->reader->scratch, onnx_node, g->nodes.count);
    size_t count = 0;
    for (size_t i = 0; i < g->nodes.count; i++) {
        for (pending_node *top = &nodes[i], *first = NULL; top && top->progress != SORTED;) {
            top->progress = ON_STACK;
            TRY(next_prerequisite(s, top, &first));
            if (first) {
                first->needed_by = top;
            } else {
                sorted[count++] = *top->source;
                top->progress = SORTED;
            }
            top = first ? first : top->needed_by;
        }
    }
    g->nodes.items = sorted;
    return QRT_OK;
}

static void note_use(const onnx_graph *g, variable *used, size_t position)
{
    if (used && used->owner == g)
        used->last_use = position;
}

static qrt_status resolve_in(namespace *s)
{
    onnx_graph *g = s->graph;
    pending_node *nodes = ARENA_NEW(s->reader->scratch, pending_node, g->nodes.count);
    TRY(define_all(s, nodes));
    for (size_t i = 0; i < g->nodes.count; i++)
        TRY(resolve_reads(s, &g->nodes.items[i]));
    TRY(sort_nodes(s, nodes));
    for (size_t i = 0; i < g->nodes.count; i++)
        for (size_t k = 0; k < g->nodes.items[i].reads.count; k++)
            note_use(g, g->nodes.items[i].reads.items[k], i + 1);
    for (size_t i = 0; i < g->outputs.names.count; i++) {
        variable *output = find(s, g->outputs.names.items[i]);
        LIST_PUSH(s->reader->scratch, g->outputs.variables, output);
        note_use(g, output, SIZE_MAX);
    }
    return QRT_OK;
}

qrt_status resolve_names(reader *r, onnx_graph *g)
{
    return resolve_in(&(namespace){r, .graph = g});
}
