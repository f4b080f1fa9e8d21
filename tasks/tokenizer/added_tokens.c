#include "tasks/tokenizer/added_tokens.h"

#include "core/formats/config.h"
#include "tasks/tokenizer/characters.h"
#include "tasks/tokenizer/vocabulary.h"

typedef struct trie_node {
    struct trie_node *child, *sibling;
    const added_token *token;
    char byte;
} trie_node;

qrt_status added_token_read(const char *path, const json_t *json, bool special, added_token *token,
                            qrt_error *error)
{
    *token = (added_token){.content = json_string_value(json)};
    TRY(member_text(path, json, "content", &token->content, error));
    if (!token->content)
        return FAIL(error, QRT_INVALID, "%s: a token must be text, or an object with \"content\"",
                    path);
    if (strlen(token->content) > MAX_TOKEN_BYTES)
        return FAIL(error, QRT_UNSUPPORTED, "%s: the token %s is longer than %d bytes", path,
                    span_quoted(span_of(token->content)).text, MAX_TOKEN_BYTES);
    TRY(member_switch(path, json, "special", &token->special, error));
    token->special = token->special || special;
    token->normalized = !token->special;
    TRY(member_switch(path, json, "normalized", &token->normalized, error));
    TRY(member_switch(path, json, "single_word", &token->single_word, error));
    TRY(member_switch(path, json, "lstrip", &token->lstrip, error));
    return member_switch(path, json, "rstrip", &token->rstrip, error);
}

bool names_special_token(const char *key, const json_t *json)
{
    const char *ending = strrchr(key, '_');
    return ending && strcmp(ending, "_token") == 0 &&
           (json_is_string(json) || config_member(json, "content"));
}

void matcher_add(token_matcher *m, arena *a, span pattern, const added_token *token)
{
    if (pattern.size == 0)
        return;
    trie_node **link = &m->first[(uint8_t)pattern.data[0]];
    trie_node *last = NULL;
    for (size_t i = 0; i < pattern.size; i++) {
        while (*link && (*link)->byte != pattern.data[i])
            link = &(*link)->sibling;
        if (!*link)
            *link = ARENA_NEW(a, trie_node, 1);
        last = *link;
        last->byte = pattern.data[i];
        link = &last->child;
    }
    if (!last->token)
        last->token = token;
}

static const added_token *longest_match(const token_matcher *m, span text, size_t start,
                                        size_t *end)
{
    const added_token *found = NULL;
    const trie_node *candidate = m->first[(uint8_t)text.data[start]];
    for (size_t at = start; candidate && at < text.size;) {
        if (candidate->byte != text.data[at]) {
            candidate = candidate->sibling;
            continue;
        }
        at++;
        if (candidate->token) {
            found = candidate->token;
            *end = at;
        }
        candidate = candidate->child;
    }
    return found;
}

static bool touches_word(span text, size_t start, size_t end)
{
    return (start > 0 && character_is_word(character_previous(text, &start))) ||
           (end < text.size && character_is_word(character_next(text, &end)));
}

/* Where the white space that ends at `at` starts, but not below `floor`. */
static size_t start_of_spaces(span text, size_t floor, size_t at)
{
    for (size_t previous = at; at > floor; at = previous)
        if (!character_is_space(character_previous(text, &previous)))
            break;
    return at;
}

static size_t end_of_spaces(span text, size_t at)
{
    for (size_t next = at; at < text.size; at = next)
        if (!character_is_space(character_next(text, &next)))
            break;
    return at;
}

const added_token *matcher_next(const token_matcher *m, token_scan *scan, span *plain)
{
    span text = scan->text;
    size_t given = scan->given;
    while (scan->searched < text.size) {
        size_t start = scan->searched;
        size_t end = start + 1;
        const added_token *token = longest_match(m, text, start, &end);
        scan->searched = end;
        if (!token || (token->single_word && touches_word(text, start, end)))
            continue;
        /* The token before may have taken spaces that this one starts with. */
        start = start > given ? start : given;
        end = end > given ? end : given;
        *plain =
            span_slice(text, given, token->lstrip ? start_of_spaces(text, given, start) : start);
        scan->given = token->rstrip ? end_of_spaces(text, end) : end;
        scan->match = span_slice(text, given + plain->size, scan->given);
        return token;
    }
    *plain = span_slice(text, given, text.size);
    return NULL;
}
