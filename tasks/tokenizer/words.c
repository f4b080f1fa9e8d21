#include "tasks/tokenizer/characters.h"
#include "tasks/tokenizer/pipeline.h"

static bool all_are(span text, bool (*in_class)(int32_t))
{
    for (size_t at = 0; at < text.size;)
        if (!in_class(character_next(text, &at)))
            return false;
    return true;
}

/* Vocabularies list every character of every script, often before the commonest words. */
static bool is_stray_character(span word)
{
    return span_characters(word) == 1 && !strchr("aI", word.data[0]);
}

span *tokenizer_words(const tokenizer *t, arena *a, size_t *count)
{
    const subword_model *model = t->model;
    const vocabulary_entry *entries = vocabulary_entries(&model->vocabulary, a);
    span *words = ARENA_NEW(a, span, model->vocabulary.ids.count);
    size_t found = 0;
    size_t strays = 0;
    for (size_t i = 0; i < model->vocabulary.ids.count; i++) {
        const span word = model->word_of(model, a, entries[i].token);
        if (word.size == 0 || map_get(&t->added_by_id, &entries[i].id, sizeof entries[i].id) ||
            !(all_are(word, character_is_letter) || all_are(word, character_is_number)))
            continue;
        words[found++] = word;
        strays += is_stray_character(word);
    }
    /* In a Chinese vocabulary, single characters are the words. */
    const bool keeps_characters = strays > found / 2;
    *count = 0;
    for (size_t i = 0; i < found; i++)
        if (keeps_characters || !is_stray_character(words[i]))
            words[(*count)++] = words[i];
    return words;
}
