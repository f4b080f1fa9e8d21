#include "tasks/tokenizer/models/byte_pairs.h"

#include "tasks/tokenizer/characters.h"

/* ---- Words ---- */

typedef enum character_class {
    CLASS_LETTER,
    CLASS_NUMBER,
    CLASS_SPACE,
    CLASS_OTHER
} character_class;

static character_class next_class(span text, size_t *at)
{
    int32_t c = character_next(text, at);
    if (character_is_letter(c))
        return CLASS_LETTER;
    if (character_is_number(c))
        return CLASS_NUMBER;
    return character_is_space(c) ? CLASS_SPACE : CLASS_OTHER;
}

/* The size of the word that starts `text`: a contraction, or a run of one class, which one space
 * may lead. A run of white space leaves its last character to what follows. */
static size_t word_size(span text)
{
    static const char *const contractions[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
    for (size_t i = 0; *text.data == '\'' && i < COUNT_OF(contractions); i++) {
        size_t size = strlen(contractions[i]);
        if (size <= text.size && memcmp(text.data, contractions[i], size) == 0)
            return size;
    }
    size_t last = *text.data == ' ' && text.size > 1;
    size_t end = last;
    character_class kind = next_class(text, &end);
    for (size_t next = end; end < text.size && next_class(text, &next) == kind; end = next)
        last = end;
    return kind == CLASS_SPACE && end < text.size && last > 0 ? last : end;
}

/* ---- Merging ---- */

#define NO_SYMBOL UINT32_MAX

/* A token that starts at its index in the word. Those still in use form a list. */
typedef struct symbol {
    int32_t id; /* -1 once it has become part of the one before */
    uint32_t previous, next;
} symbol;

/* A merge that was possible when it was queued; the lowest goes first. */
typedef uint64_t candidate; /* the rank in the high 32 bits, the position in the low */

typedef struct merging {
    const byte_pairs *model;
    symbol *symbols;
    uint32_t size;
    candidate *heap;
    size_t queued;
} merging;

static const merge *merge_at(const merging *m, uint32_t at)
{
    if (at == NO_SYMBOL || m->symbols[at].next == m->size)
        return NULL;
    const int32_t pair[] = {m->symbols[at].id, m->symbols[m->symbols[at].next].id};
    return map_get(&m->model->merges, pair, sizeof pair);
}

static void enqueue(merging *m, uint32_t at)
{
    const merge *possible = merge_at(m, at);
    if (!possible)
        return;
    candidate c = (candidate)possible->rank << 32 | at;
    size_t slot = m->queued++;
    for (; slot > 0 && m->heap[(slot - 1) / 2] > c; slot = (slot - 1) / 2)
        m->heap[slot] = m->heap[(slot - 1) / 2];
    m->heap[slot] = c;
}

static candidate dequeue(merging *m)
{
    candidate first = m->heap[0];
    candidate moved = m->heap[--m->queued];
    size_t slot = 0;
    for (size_t child = 1; child < m->queued; child = 2 * slot + 1) {
        child += child + 1 < m->queued && m->heap[child + 1] < m->heap[child];
        if (moved <= m->heap[child])
            break;
        m->heap[slot] = m->heap[child];
        slot = child;
    }
    m->heap[slot] = moved;
    return first;
}

static void merge_all(merging *m)
{
    for (uint32_t at = 0; at < m->size; at++)
        enqueue(m, at);
    while (m->queued > 0) {
        candidate c = dequeue(m);
        uint32_t at = (uint32_t)c;
        const merge *possible = merge_at(m, at);
        if (!possible || possible->rank != c >> 32)
            continue;
        symbol *left = &m->symbols[at];
        symbol *right = &m->symbols[left->next];
        left->id = possible->merged;
        left->next = right->next;
        right->id = -1;
        if (left->next < m->size)
            m->symbols[left->next].previous = at;
        enqueue(m, left->previous);
        enqueue(m, at);
    }
}

/* Each merge takes one candidate from the heap and adds at most two. */
static void split_word(const byte_pairs *b, workspace *w, const prefixed_word *text, size_t start,
                       size_t size)
{
    merging m = {.model = b, .size = (uint32_t)size};
    m.heap = workspace_memory(w, size * (2 * sizeof *m.heap + sizeof *m.symbols));
    m.symbols = (symbol *)(m.heap + 2 * size);
    for (uint32_t i = 0; i < size; i++)
        m.symbols[i] = (symbol){b->byte_ids[(uint8_t)text->text.data[start + i]],
                                i > 0 ? i - 1 : NO_SYMBOL, i + 1};
    merge_all(&m);
    const size_t first = w->ids->count;
    for (uint32_t at = 0; at < size; at = m.symbols[at].next)
        workspace_add_part(w, m.symbols[at].id, text, start + at, start + m.symbols[at].next);
    workspace_end_word(w, first);
}

static void split(const subword_model *self, workspace *w, span normalized)
{
    const byte_pairs *b = (const byte_pairs *)self;
    bool prefixed = b->prefixes_space && *normalized.data != ' ';
    prefixed_word text = workspace_word(w, span_of(prefixed ? " " : ""), normalized, 0);
    for (size_t start = 0, size; start < text.text.size; start += size) {
        size = word_size(span_slice(text.text, start, text.text.size));
        split_word(b, w, &text, start, size);
    }
}

static void normalize(const subword_model *self, workspace *w, span text)
{
    (void)self;
    for (size_t start = 0, end = 0; start < text.size; start = end) {
        character_next(text, &end);
        workspace_write(w, span_slice(text, start, end), span_slice(text, start, end));
    }
}

/* The byte that the next character of a token stands for, or -1. */
static int next_byte(const byte_pairs *b, span token, size_t *at)
{
    const size_t start = *at;
    const int32_t c = character_next(token, at);
    if (c < FIRST_NON_ASCII)
        return c;
    const int32_t id = vocabulary_find(&b->model.vocabulary, span_slice(token, start, *at));
    for (int byte = 0; byte <= UINT8_MAX; byte++)
        if (b->byte_ids[byte] == id)
            return byte;
    return -1;
}

static span word_of(const subword_model *self, arena *a, span token)
{
    const byte_pairs *b = (const byte_pairs *)self;
    size_t at = 0;
    if (token.size == 0 || next_byte(b, token, &at) != ' ')
        return (span){0};
    char *word = ARENA_NEW(a, char, token.size);
    size_t size = 0;
    while (at < token.size)
        word[size++] = (char)next_byte(b, token, &at);
    return (span){word, size};
}

byte_pairs *byte_pairs_create(arena *a)
{
    byte_pairs *b = ARENA_NEW(a, byte_pairs, 1);
    b->model = (subword_model){.normalize = normalize, .split = split, .word_of = word_of};
    return b;
}
