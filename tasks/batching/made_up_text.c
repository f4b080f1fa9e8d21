/* Text drawn from a tokenizer's vocabulary. It means nothing, but has the word frequencies, the
 * punctuation and the range of lengths of ordinary text. */
#include "tasks/batching/made_up.h"

#include "tasks/batching/random.h"
#include "tasks/roles.h"
#include "tasks/text.h"

#include <ctype.h>
#include <math.h>

#define SEED 0x7E87

/* In words. The first text of a pair is often a question, and so is shorter. */
enum { FEWEST_WORDS = 4, MOST_WORDS = 100, MOST_WORDS_BEFORE_A_PAIR = 30 };

/* The chances of what follows a word. */
#define SENTENCE_END_CHANCE 0.06
#define COMMA_CHANCE 0.06

typedef struct writer {
    arena *arena;
    const task *task;
    const span *words;
    size_t word_count;
    uint64_t random;
    id_list ids;
    text_encoder encoder;
} writer;

/* From `least` to `most`, with a chance that is inversely proportional to the number. */
static size_t draw_zipf(writer *w, size_t least, size_t most)
{
    const double ratio = (double)(most + 1) / (double)least;
    const size_t drawn = (size_t)((double)least * pow(ratio, random_uniform(&w->random)));
    return drawn < most ? drawn : most;
}

/* A tokenizer may have more entries than the model's table. Leaves the text's ids in `w`. */
static bool model_takes(writer *w, const char *text)
{
    const task_input *input = role_input(w->task, ROLE_IDS);
    tokenizer_split(w->task->tokenizer, w->arena, text, &w->encoder.encoding, &w->ids, NULL);
    for (size_t i = 0; input && input->id_limit > 0 && i < w->ids.count; i++)
        if (w->ids.items[i] >= input->id_limit)
            return false;
    return true;
}

static bool is_known(writer *w, const char *text)
{
    if (!model_takes(w, text))
        return false;
    for (size_t i = 0; i < w->ids.count; i++)
        if (w->ids.items[i] == tokenizer_unknown_id(w->task->tokenizer))
            return false;
    return true;
}

/* The words are in the order of their ids, so those beyond the table come last. */
static void drop_words_beyond_table(writer *w)
{
    for (; w->word_count > 0; w->word_count--) {
        const span last = w->words[w->word_count - 1];
        if (model_takes(w, arena_text(w->arena, last.data, last.size)))
            return;
    }
}

static void add_word(writer *w, char_list *text, bool starts_sentence)
{
    span word = w->words[draw_zipf(w, 1, w->word_count) - 1];
    if (starts_sentence) {
        char *capitalized = arena_text(w->arena, word.data, word.size);
        *capitalized = (char)toupper((unsigned char)*capitalized);
        if (is_known(w, capitalized))
            word.data = capitalized;
    }
    if (text->count > 0)
        LIST_PUSH(w->arena, *text, ' ');
    chars_append(w->arena, text, word);
}

static const char *write_text(writer *w, size_t words)
{
    static const char *const endings[] = {".", ".", ".", ".", ".", ".", "?", "!"};
    char_list text = {0};
    bool starts_sentence = true;
    for (size_t i = 1; i <= words; i++) {
        add_word(w, &text, starts_sentence);
        const double chance = random_uniform(&w->random);
        starts_sentence = i == words || chance < SENTENCE_END_CHANCE;
        const char *mark = starts_sentence ? endings[random_bits(&w->random, 3)]
                           : chance < SENTENCE_END_CHANCE + COMMA_CHANCE ? ","
                                                                         : NULL;
        if (mark && is_known(w, mark))
            chars_append(w->arena, &text, span_of(mark));
    }
    LIST_PUSH(w->arena, text, '\0');
    return text.items;
}

static bool fits(writer *w, const char *text, const char *pair)
{
    const task *t = w->task;
    task_encode(w->arena, t, text, pair, SIZE_MAX, &w->encoder);
    return w->encoder.encoding.ids.count <= t->max_length;
}

/* A sample that is too long is written again with fewer words. `pair` is NULL for single texts. */
static void write_sample(writer *w, const char **text, const char **pair)
{
    size_t first = draw_zipf(w, FEWEST_WORDS, pair ? MOST_WORDS_BEFORE_A_PAIR : MOST_WORDS);
    size_t second = pair ? draw_zipf(w, FEWEST_WORDS, MOST_WORDS) : 0;
    for (;;) {
        *text = write_text(w, first);
        if (pair)
            *pair = write_text(w, second);
        size_t *longer = first > second ? &first : &second;
        if (*longer == 1 || fits(w, *text, pair ? *pair : NULL))
            return;
        *longer = *longer * 3 / 4;
    }
}

qrt_status made_up_texts(arena *a, const task *t, bool pairs, size_t count, dataset **data,
                         qrt_error *error)
{
    writer w = {.arena = arena_create(a), .task = t, .random = SEED};
    if (t->tokenizer)
        w.words = tokenizer_words(t->tokenizer, w.arena, &w.word_count);
    drop_words_beyond_table(&w);
    if (w.word_count == 0) {
        arena_destroy(w.arena);
        return FAIL(error, QRT_UNSUPPORTED, "%s has no vocabulary of words to make up text from",
                    t->source);
    }
    const char **texts = ARENA_NEW(w.arena, const char *, count);
    const char **seconds = pairs ? ARENA_NEW(w.arena, const char *, count) : NULL;
    for (size_t i = 0; i < count; i++)
        write_sample(&w, &texts[i], pairs ? &seconds[i] : NULL);
    TRY(dataset_of_texts(a, texts, seconds, count, data, error));
    (*data)->path = "the made-up text";
    arena_destroy(w.arena);
    return QRT_OK;
}
