#include "jobs/save/recipe.h"

#include "core/base/report.h"
#include "core/base/span.h"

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

/* Replaces characters that a section name cannot hold by the wildcard "?", which matches them. */
static char *section_pattern(arena *a, const char *pattern)
{
    char *safe = arena_text(a, pattern, strlen(pattern));
    for (char *c = safe; *c; c++)
        if (iscntrl((unsigned char)*c) || (strchr(";#", *c) && c > safe && c[-1] == ' '))
            *c = '?';
    return safe;
}

/* Whether `text` reads back unchanged without quotes. */
static bool is_plain(const char *text)
{
    const char *c = text;
    while (isgraph((unsigned char)*c) && !strchr("#;'\"", *c))
        c++;
    return c > text && !*c;
}

static void add_line(arena *a, char_list *text, const char *key, span content)
{
    const char *spelled = arena_text(a, content.data, content.size);
    if (!is_plain(spelled))
        spelled = json_text(a, json_keep(a, text_json(a, spelled)), JSON_ENCODE_ANY);
    chars_printf(a, text, "%s = %s\n", key, spelled);
}

static void add_layer_sections(arena *a, char_list *text, const char *word, const rule_list *rules)
{
    const char *open = NULL;
    for (size_t i = 0; i < rules->count; i++) {
        const layer_rule *rule = &rules->items[i];
        if (!rule->pattern)
            continue;
        if (!open || strcmp(open, rule->pattern) != 0)
            chars_printf(a, text, "\n[%s %s]\n", word, section_pattern(a, rule->pattern));
        open = rule->pattern;
        add_line(a, text, rule->key, span_of(rule->value));
    }
}

const char *recipe_text(arena *a, const recipe_entries *entries, const rule_list *rules,
                        const rule_list *tuned)
{
    char_list text = {0};
    chars_printf(a, &text, "; Made by qrt %s.\n[quantize]\n", qrt_version());
    for (size_t i = 0; i < entries->count; i++) {
        const recipe_entry *e = &entries->items[i];
        if (!e->key)
            chars_printf(a, &text, "; %s\n", e->value);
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
