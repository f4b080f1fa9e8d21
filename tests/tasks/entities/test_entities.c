#include "tasks/entities/entities.h"
#include "tasks/evaluate.h"
#include "tests/tasks/fixture.h"

#include <math.h>

#define TOLERANCE 1e-6

/* So "a" begins an X, "b" is inside one, and "c" is outside. Unknown words begin one too. */
#define LABELS "{\"id2label\": {\"0\": \"B-X\", \"1\": \"I-X\", \"2\": \"O\"}}"

static model tagger(void)
{
    return lookup_model((lookup_spec){.per_token = true, .width = 3, .config = LABELS});
}

typedef struct findings {
    LIST(const char *) lines; /* by sample: "LABEL:TEXT:START-END " for each entity */
    float first_score;
} findings;

static qrt_status keep(void *user, const prediction *p, qrt_error *error)
{
    (void)error;
    findings *f = user;
    assert_int_equal(p->index, f->lines.count);
    const entity_list *found = p->details;
    const char *line = "";
    for (size_t i = 0; i < found->count; i++) {
        const entity *e = &found->items[i];
        line =
            arena_printf(test_arena, "%s%s:%s:%zu-%zu ", line, e->label, e->text, e->start, e->end);
    }
    LIST_PUSH(test_arena, f->lines, line);
    f->first_score = found->count ? found->items->score : NAN;
    return QRT_OK;
}

static findings find_all(const model *m, const dataset *data, task_options options)
{
    findings f = {0};
    assert_ok(task_predict(test_arena,
                           (task_run){task_for(m, options, data), data, reference_request(m),
                                      .sink = keep, .user = &f},
                           &test_error));
    assert_int_equal(f.lines.count, data->count);
    return f;
}

static findings find(const model *m, const char *text, const char *how)
{
    dataset *data;
    assert_ok(dataset_of_text(test_arena, text, NULL, &data, &test_error));
    return find_all(m, data, (task_options){.given = how ? GIVEN("aggregation", how) : NULL});
}

static const char *entities_of(const model *m, const char *text, const char *how)
{
    return find(m, text, how).lines.items[0];
}

static double probability(double own, double second, double third)
{
    return exp(own) / (exp(own) + exp(second) + exp(third));
}

static void tokens_are_grouped_and_placed_in_characters(void **state)
{
    (void)state;
    const model m = tagger();
    assert_string_equal(entities_of(&m, "\xC3\x87 \xC3\x81  b a c b", NULL),
                        "X:\xC3\x81  b:2-6 X:a:7-8 X:b:11-12 ");
    assert_string_equal(entities_of(&m, "a b c", "none"), "B-X:a:0-1 I-X:b:2-3 ");
    assert_string_equal(entities_of(&m, "c", NULL), "");
    assert_string_equal(entities_of(&m, "", NULL), "");
    assert_float_equal(find(&m, "a b", NULL).first_score,
                       (probability(2, 0, -1) + probability(1, 0, -1)) / 2, TOLERANCE);
}

static void the_pieces_of_a_word_are_settled_by_the_aggregation(void **state)
{
    (void)state;
    const model m = tagger();
    test_write_text("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\n##b\n##c\n");
    assert_string_equal(entities_of(&m, "abc acc", "simple"), "X:ab:0-2 X:a:4-5 ");
    assert_string_equal(entities_of(&m, "abc acc", "first"), "X:abc:0-3 X:acc:4-7 ");
    assert_string_equal(entities_of(&m, "abb abc", "max"), "X:abb:0-3 ");
    assert_string_equal(entities_of(&m, "acc abbc", "average"), "X:abbc:4-8 ");
    assert_float_equal(find(&m, "abc", "first").first_score, probability(2, 0, -1), TOLERANCE);
    assert_float_equal(find(&m, "ab", "average").first_score,
                       (probability(2, 0, -1) + probability(0, 1, -1)) / 2, TOLERANCE);
}

static void excerpts_give_the_entities_of_the_whole_text(void **state)
{
    (void)state;
    enum { ROWS = 1100, WORDS = 30 };
    char *lines = ARENA_NEW(test_arena, char, (ROWS * 2 * WORDS + 1));
    for (char *end = lines; end < lines + (ROWS - 1) * WORDS; end[-1] = '\n')
        for (uint32_t words = 1 + test_random(WORDS); words > 0; words--)
            end = stpcpy(end, (const char *[]){"a ", "b ", "b ", "c "}[test_random(4)]);
    const model m = tagger();
    const dataset *data = dataset_from("d.txt", lines, (data_options){0});
    const char *warnings = watch_warnings();
    const findings whole = find_all(&m, data, (task_options){0});
    for (size_t length = 3; length <= 11; length += 4) {
        const findings cut = find_all(&m, data, (task_options){.max_length = length, .batch = 7});
        for (size_t i = 0; i < data->count; i++)
            assert_string_equal(cut.lines.items[i], whole.lines.items[i]);
    }
    assert_string_equal(warnings, "");
}

/* A letter for each token: the class B, I or O, in lower case if it is inside a word. */
static labelled_excerpt excerpt_of(const task *t, size_t first, const char *classes, float score)
{
    static const char letters[] = "BIObio";
    const labelled_text l = labels_create(test_arena, t, strlen(classes), false);
    for (uint32_t i = 0; i < l.count; i++) {
        const size_t letter = (size_t)(strchr(letters, classes[i]) - letters);
        const uint32_t start = (uint32_t)first + i;
        l.tokens[i] = (labelled_token){
            .place = {start, start + 1, letter >= 3}, .class = letter % 3, .score = score};
    }
    return (labelled_excerpt){first, l};
}

static void an_entity_comes_whole_from_the_excerpt_with_more_context(void **state)
{
    (void)state;
    /* The second excerpt starts at token 2. A score tells which one labelled a token. */
    static const struct {
        const char *left, *right, *text;
        float score;
    } cases[] = {
        {"OOOBIIOOOO", "OOOOOOOOOO", "def", 1}, {"OOOOBIIOOO", "OOBIBOOOOO", "efg", 1},
        {"OOOOOBBIOO", "OOOBIIOOOO", "fgh", 0}, {"OBII", "BIIO", "bcde", 0.75F},
        {"OBIo", "obIO", "bcde", 0.5F},
    };
    const model m = tagger();
    const task *t = task_for(&m, (task_options){0}, dataset_from("d.txt", "a", (data_options){0}));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        labelled_excerpt both[] = {excerpt_of(t, 2, cases[i].right, 0),
                                   excerpt_of(t, 0, cases[i].left, 1)};
        const entity_list found =
            entities_group(test_arena, t, AGGREGATE_SIMPLE, "abcdefghijkl",
                           excerpts_join(test_arena, t, AGGREGATE_SIMPLE, both, 2));
        assert_int_equal(found.count, 1);
        assert_string_equal(found.items->text, cases[i].text);
        assert_float_equal(found.items->score, cases[i].score, TOLERANCE);
    }
}

static qrt_status score(const char *rows, const char *label_map, evaluation *result)
{
    const model m = tagger();
    const dataset *data =
        dataset_from("d.jsonl", rows, (data_options){.labelled = true, .label_map = label_map});
    return evaluate(
        test_arena,
        (task_run){task_for(&m, (task_options){0}, data), data, .request = reference_request(&m)},
        test_path("tags.txt"), result, &test_error);
}

static void only_whole_entities_count_in_f1(void **state)
{
    (void)state;
    evaluation e;
    /* Of 3 expected and 4 predicted, "a b" and the "b" that starts a row agree. */
    assert_ok(
        score("{\"tokens\": [\"a\", \"b\", \"c\", \"a\", \"b\"],"
              " \"ner_tags\": [\"B-X\", \"I-X\", \"O\", \"B-X\", \"O\"]}\n"
              "{\"tokens\": [], \"ner_tags\": []}\n"
              "{\"tokens\": [\"b\", \"c,a\", \"a\"], \"ner_tags\": [\"B-X\", \"O\", \"O\"]}\n",
              NULL, &e));
    assert_float_equal(e.metrics[0].value, 4.0 / 7, TOLERANCE);
    assert_float_equal(e.metrics[1].value, 2.0 / 4, TOLERANCE);
    assert_float_equal(e.metrics[2].value, 2.0 / 3, TOLERANCE);
    char *text;
    assert_ok(file_read_text(test_arena, test_path("tags.txt"), BUFSIZ, &text, &(size_t){0},
                             &test_error));
    assert_string_equal(text, "B-X I-X O B-X I-X\n\nI-X O B-X\n");
}

static void tags_must_fit_the_words_and_the_model(void **state)
{
    (void)state;
    evaluation e;
    const char *numbered = "{\"tokens\": [\"c\", \"a\"], \"ner_tags\": [0, 1]}";
    const char *warnings = watch_warnings();
    assert_ok(score(numbered, "0=O,1=B-X", &e));
    assert_float_equal(e.metrics[0].value, 1, TOLERANCE);
    assert_string_equal(warnings, "");
    assert_fails(score(numbered, NULL, &e), QRT_INVALID, "1=I-X");
    assert_fails(score("{\"tokens\": [\"a\"], \"ner_tags\": [0, 1]}", NULL, &e), QRT_INVALID,
                 "d.jsonl:1: there are 1 words and 2 tags");
    assert_fails(score("{\"tokens\": [\"a\"], \"ner_tags\": [\"B-Y\"]}", NULL, &e), QRT_INVALID,
                 "B-Y");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(tokens_are_grouped_and_placed_in_characters),
        TEST(the_pieces_of_a_word_are_settled_by_the_aggregation),
        TEST(excerpts_give_the_entities_of_the_whole_text),
        TEST(an_entity_comes_whole_from_the_excerpt_with_more_context),
        TEST(only_whole_entities_count_in_f1),
        TEST(tags_must_fit_the_words_and_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
