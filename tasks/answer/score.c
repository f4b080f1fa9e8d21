#include "tasks/answer/answer.h"

#include "core/base/file.h"
#include "core/base/json.h"
#include "core/base/order.h"
#include "tasks/data/formats.h"
#include "tasks/tokenizer/characters.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <utf8proc.h>

typedef LIST(const char *) word_list;

/* ---- One answer ---- */

/* Lower-cases `text`, drops ASCII punctuation, and turns all white space into plain spaces. */
static char *simplified(arena *a, span text)
{
    /* No character's lower case is twice as long as the character. */
    char *result = ARENA_NEW(a, char, 2 * text.size + MAX_UTF8_BYTES);
    size_t size = 0;
    for (size_t at = 0; at < text.size;) {
        int32_t c = character_next(text, &at);
        c = character_is_space(c) ? ' ' : character_lower(c);
        if (c >= FIRST_NON_ASCII || !ispunct(c))
            size += (size_t)utf8proc_encode_char(c, (uint8_t *)result + size);
    }
    return result;
}

static bool is_article(span word)
{
    static const char *const articles[] = {"a", "an", "the"};
    for (size_t i = 0; i < COUNT_OF(articles); i++)
        if (word.size == strlen(articles[i]) && memcmp(word.data, articles[i], word.size) == 0)
            return true;
    return false;
}

/* Replaces articles with spaces. Any non-word character, such as a dash, delimits an article. */
static void blank_articles(char *text)
{
    span all = span_of(text);
    for (size_t start = 0, at = 0; start < all.size;) {
        size_t end = at;
        if (at < all.size && character_is_word(character_next(all, &at)))
            continue;
        if (is_article(span_slice(all, start, end)))
            memset(text + start, ' ', end - start);
        start = at;
    }
}

static word_list words_of(arena *a, span text)
{
    char *rest = simplified(a, text);
    blank_articles(rest);
    word_list words = {0};
    for (const char *word; (word = strsep(&rest, " "));)
        if (*word)
            LIST_PUSH(a, words, word);
    return words;
}

static bool same_words(const word_list *left, const word_list *right)
{
    for (size_t i = 0; i < left->count && i < right->count; i++)
        if (strcmp(left->items[i], right->items[i]) != 0)
            return false;
    return left->count == right->count;
}

static const char **sorted(arena *a, const word_list *words)
{
    const char **copy = arena_copy(a, words->items, words->count * sizeof *copy);
    qsort(copy, words->count, sizeof *copy, texts_ascending);
    return copy;
}

static double f1_of(arena *a, const word_list *left, const word_list *right)
{
    if (left->count == 0 || right->count == 0)
        return 0;
    const char **l = sorted(a, left);
    const char **r = sorted(a, right);
    size_t shared = 0;
    for (size_t i = 0, j = 0; i < left->count && j < right->count;) {
        int order = strcmp(l[i], r[j]);
        shared += order == 0;
        i += order <= 0;
        j += order >= 0;
    }
    return 2.0 * (double)shared / (double)(left->count + right->count);
}

answer_score answer_compare(arena *a, span predicted, span label, bool version_2)
{
    arena *scratch = arena_create(a);
    word_list words = words_of(scratch, predicted);
    answer_score best = {0};
    bool answerable = !version_2;
    for (span gold; span_split(&label, ANSWER_SEPARATOR, &gold);) {
        word_list expected = words_of(scratch, gold);
        if (version_2 && expected.count == 0)
            continue;
        answerable = true;
        best.exact |= same_words(&words, &expected);
        best.f1 = fmax(best.f1, f1_of(scratch, &words, &expected));
    }
    arena_destroy(scratch);
    return answerable ? best : (answer_score){words.count == 0, words.count == 0};
}

/* ---- A dataset ---- */

typedef struct answer_tally {
    size_t samples, exact;
    double f1;
} answer_tally;

static bool is_printed_list(span label)
{
    return label.size > 2 && strchr("[{", label.data[0]) && strchr("'\"", label.data[1]) &&
           strchr("]}", label.data[label.size - 1]);
}

/* Refuses a cell that holds a list of answers as Python prints one, which no answer would match. */
static qrt_status check_labels(arena *a, const dataset *data, qrt_error *error)
{
    for (size_t i = 0; data->text && !data->ids && i < data->count; i++) {
        const span label = span_trim(span_of(dataset_label(a, data, i)));
        if (is_printed_list(label))
            return FAIL(error, QRT_INVALID,
                        "%s: the answer %s is a list; a cell holds one answer, so use JSON Lines "
                        "for several",
                        dataset_place(a, data, i), span_quoted(label).text);
    }
    return QRT_OK;
}

static qrt_status start(scoring *s, qrt_error *error)
{
    const dataset *data = s->data;
    TRY(check_labels(s->arena, data, error));
    const answer_settings *settings = s->task->settings;
    if (!data->text || s->quiet || settings->allow_none || data->has_unanswerable)
        return QRT_OK;
    size_t i = 0;
    while (i < data->count && *dataset_label(s->arena, data, i))
        i++;
    if (i < data->count)
        log_warning("%s has no answer, but without {allow_no_answer} the model always gives one",
                    dataset_place(s->arena, data, i));
    return QRT_OK;
}

static void answer_tally_add(answer_tally *t, arena *a, const dataset *data, size_t index,
                             span predicted)
{
    span label = span_of(dataset_label(a, data, index));
    answer_score score = answer_compare(a, predicted, label, data->has_unanswerable || !label.size);
    t->samples++;
    t->exact += score.exact;
    t->f1 += score.f1;
}

static void set_metrics(const answer_tally *t, const dataset *data, evaluation *result)
{
    result->correct = t->exact;
    result->metrics[0] = (metric){"exact_match", (double)t->exact / (double)data->count};
    result->metrics[1] = (metric){"f1", t->f1 / (double)data->count};
}

static qrt_status add(scoring *s, const prediction *p, qrt_error *error)
{
    (void)error;
    answer_tally_add(s->totals, s->arena, s->data, p->index, span_of(p->text));
    scoring_write_line(s, p->text);
    return QRT_OK;
}

static qrt_status finish(scoring *s, evaluation *result, qrt_error *error)
{
    (void)error;
    set_metrics(s->totals, s->data, result);
    return QRT_OK;
}

/* ---- A file of answers ---- */

/* As in the official scripts, a question that is left out scores nothing. */
static qrt_status score_by_id(arena *a, const char *path, span text, const dataset *data,
                              answer_tally *t, qrt_error *error)
{
    json_t *answers;
    TRY(json_read_bytes(a, path, text.data, text.size, &answers, error));
    if (!data->ids)
        return FAIL(error, QRT_INVALID, "%s gives answers by id, but %s is not SQuAD's JSON", path,
                    data->path);
    const char *missing = NULL;
    for (size_t i = 0; i < data->count; i++) {
        const json_t *given = json_object_get(answers, data->ids[dataset_origin(data, i)]);
        if (given && !json_is_string(given))
            return FAIL(error, QRT_INVALID, "%s: the answer to \"%s\" must be text", path,
                        data->ids[dataset_origin(data, i)]);
        if (given)
            answer_tally_add(t, a, data, i, span_of(json_string_value(given)));
        else if (!missing)
            missing = data->ids[dataset_origin(data, i)];
    }
    if (t->samples == 0)
        return FAIL(error, QRT_INVALID, "%s has none of the ids of %s, such as \"%s\"", path,
                    data->path, missing);
    if (missing)
        log_warning("%s lacks %zu of the %zu questions, which score 0; the first is \"%s\"", path,
                    data->count - t->samples, data->count, missing);
    return QRT_OK;
}

/* An empty line says that there is no answer, except past the last sample. */
static qrt_status score_by_line(arena *a, const char *path, span text, const dataset *data,
                                answer_tally *t, qrt_error *error)
{
    size_t count = 0;
    span line;
    for (size_t index = 0; span_line(&text, &line); index++) {
        if (index < data->count)
            answer_tally_add(t, a, data, index, line);
        if (index < data->count || span_trim(line).size > 0)
            count = index + 1;
    }
    if (count != data->count)
        return FAIL(error, QRT_INVALID,
                    "%s has %zu answers, one to a line, but %zu questions were read from %s", path,
                    count, data->count, data->path);
    return QRT_OK;
}

static bool is_squad(const dataset *data)
{
    return data->ids != NULL;
}

/* The file has an answer on each line, or is one JSON object of answers by question id. */
static qrt_status score_file(arena *a, const char *path, const dataset *data,
                             const task_type *named, evaluation *result, qrt_error *error)
{
    (void)named;
    if (!data->text)
        return FAIL(error, QRT_INVALID, "%s is not text, so it has no answers", data->path);
    TRY(check_labels(a, data, error));
    char *content;
    size_t size;
    TRY(file_read_text(a, path, MAX_DATA_BYTES, &content, &size, error));
    span text = {content, size};
    answer_tally t = {0};
    TRY((looks_like_json_object(text) ? score_by_id : score_by_line)(a, path, text, data, &t,
                                                                     error));
    set_metrics(&t, data, result);
    return QRT_OK;
}

const task_scorer answer_scorer = {.metrics = {{.name = "f1"}, {.name = "exact_match"}},
                                   .totals_size = sizeof(answer_tally),
                                   .start = start,
                                   .add = add,
                                   .finish = finish,
                                   .claims_data = is_squad,
                                   .score_file = score_file};
