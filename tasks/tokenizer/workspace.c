#include "tasks/tokenizer/workspace.h"

token_place workspace_place(const workspace *w, span source)
{
    size_t start = (size_t)(source.data - w->original);
    return (token_place){.start = (uint32_t)start, .end = (uint32_t)(start + source.size)};
}

void workspace_trace(workspace *w, span source)
{
    while (w->places && w->origins.count < w->normalized.count)
        LIST_PUSH(w->arena, w->origins, workspace_place(w, source));
}

void workspace_write(workspace *w, span text, span source)
{
    chars_append(w->arena, &w->normalized, text);
    workspace_trace(w, source);
}

void workspace_cut(workspace *w, size_t size)
{
    w->normalized.count = size;
    w->origins.count = w->places ? size : 0;
}

void workspace_add(workspace *w, int32_t id, span piece)
{
    LIST_PUSH(w->arena, *w->ids, id);
    if (!w->places)
        return;
    const token_place *origins = w->origins.items + (piece.data - w->normalized.items);
    LIST_PUSH(w->arena, *w->places,
              (token_place){.start = origins[0].start, .end = origins[piece.size - 1].end});
}

void workspace_end_word(workspace *w, size_t first)
{
    for (size_t i = first + 1; w->places && i < w->places->count; i++)
        w->places->items[i].inside_word = true;
}

void workspace_keep(workspace *w, size_t count)
{
    w->ids->count = count;
    if (w->places)
        w->places->count = count;
}

prefixed_word workspace_word(workspace *w, span prefix, span source, size_t replaced)
{
    w->word.count = 0;
    chars_append(w->arena, &w->word, prefix);
    chars_append(w->arena, &w->word, span_slice(source, replaced, source.size));
    return (prefixed_word){{w->word.items, w->word.count}, source, prefix.size - replaced};
}

void workspace_add_part(workspace *w, int32_t id, const prefixed_word *word, size_t start,
                        size_t end)
{
    start = start > word->shift ? start - word->shift : 0;
    end = end > word->shift ? end - word->shift : 1;
    workspace_add(w, id, span_slice(word->source, start, end));
}

void *workspace_memory(workspace *w, size_t size)
{
    return LIST_RESERVE(w->arena, w->memory, size);
}
