#include "jobs/recipe.h"

#include "tasks/span.h"

#include <ctype.h>

static span last_part(const char *path)
{
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/')
        end--;
    size_t start = end;
    while (start > 0 && path[start - 1] != '/')
        start--;
    return span_slice(span_of(path), start, end);
}

/* What an INI line cannot hold becomes "?", which as a pattern still matches it. */
static char *one_line(arena *a, span content, const char *comment_marks)
{
    char *safe = arena_text(a, content.data, content.size);
    for (char *c = safe; *c; c++)
        if (iscntrl((unsigned char)*c) || (strchr(comment_marks, *c) && c > safe && c[-1] == ' '))
            *c = '?';
    return safe;
}

static void add_line(arena *a, char_list *text, const char *key, span content)
{
    const char *safe = one_line(a, content, "");
    const char *quote = strchr(safe, '"') ? "'" : strpbrk(safe, " #;'") || !*safe ? "\"" : "";
    chars_append(a, text, span_of(arena_printf(a, "%s = %s%s%s\n", key, quote, safe, quote)));
}

static void add_layer_sections(arena *a, char_list *text, const char *word, const rule_list *rules)
{
    const char *open = NULL;
    for (size_t i = 0; i < rules->count; i++) {
        const layer_rule *rule = &rules->items[i];
        if (!rule->pattern)
            continue;
        if (!open || strcmp(open, rule->pattern) != 0) {
            const char *pattern = one_line(a, span_of(rule->pattern), ";#");
            chars_append(a, text, span_of(arena_printf(a, "\n[%s %s]\n", word, pattern)));
        }
        open = rule->pattern;
        add_line(a, text, rule->key, span_of(rule->value));
    }
}

const char *recipe_text(arena *a, const recipe_entries *entries, const rule_list *rules,
                        const rule_list *tuned)
{
    char_list text = {0};
    chars_append(a, &text,
                 span_of(arena_printf(a, "; Made by qrt %s.\n[quantize]\n", qrt_version())));
    for (size_t i = 0; i < entries->count; i++) {
        const recipe_entry *e = &entries->items[i];
        if (!e->key)
            chars_append(a, &text, span_of(arena_printf(a, "; %s\n", e->value)));
        else
            add_line(a, &text, e->key, e->is_path ? last_part(e->value) : span_of(e->value));
    }
    for (size_t i = 0; i < rules->count; i++)
        if (!rules->items[i].pattern)
            add_line(a, &text, rules->items[i].key, span_of(rules->items[i].value));
    add_layer_sections(a, &text, "layer", rules);
    add_layer_sections(a, &text, "tuned", tuned);
    return arena_text(a, text.items, text.count);
}
