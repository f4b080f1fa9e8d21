#include "tasks/batching/made_up.h"
#include "tests/tasks/fixture.h"

enum { TEXTS = 200 };

static task task_of_folder(size_t max_length)
{
    tokenizer *loaded = NULL;
    assert_ok(tokenizer_load(test_arena, model_folder_at(test_arena, test_path(".")), &loaded,
                             &test_error));
    return (task){.source = "model", .tokenizer = loaded, .max_length = max_length};
}

static void write_wordpiece(void)
{
    test_write_text("vocab.txt", "[PAD]\n[unused0]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n.\n,\nx\n##ing\n"
                                 "the\nof\ncat\n1999\nsat\nrare\n");
}

static const char *listed_words(void)
{
    size_t count;
    const span *words = tokenizer_words(task_of_folder(0).tokenizer, test_arena, &count);
    const char *list = "";
    for (size_t i = 0; i < count; i++)
        list = arena_printf(test_arena, "%s%.*s ", list, (int)words[i].size, words[i].data);
    return list;
}

static void wordpiece_gives_its_whole_words(void **state)
{
    (void)state;
    write_wordpiece();
    assert_string_equal(listed_words(), "the of cat 1999 sat rare ");
}

static void unigram_gives_the_pieces_that_start_words(void **state)
{
    (void)state;
    test_write_text(
        "tokenizer.json",
        "{\"pre_tokenizer\": {\"type\": \"Metaspace\", \"replacement\": \"\u2581\"}, \"model\": "
        "{\"type\": \"Unigram\", \"unk_id\": 2, \"vocab\": [[\"<pad>\", 0], [\"</s>\", 0], "
        "[\"<unk>\", 0], [\"\u2581\", -1], [\"\u2581the\", -2], [\"ing\", -3], [\"\u2581(\", -4], "
        "[\"\u2581și\", -5]]}}");
    assert_string_equal(listed_words(), "the și ");
}

static void byte_pairs_give_their_words_as_text(void **state)
{
    (void)state;
    const char *bytes = "";
    for (int byte = 0, stand_in = 256; byte < 256; byte++) {
        const bool visible = (byte >= '!' && byte <= '~') || (byte >= 0xA1 && byte != 0xAD);
        bytes = arena_printf(test_arena, "%s\"\\u%04x\": %d, ", bytes, visible ? byte : stand_in++,
                             byte);
    }
    test_write_text("vocab.json", arena_printf(test_arena,
                                               "{%s\"ĠcafÃ©\": 258, \"Ġthe\": 256, \"ing\": 257, "
                                               "\"ĠÃ\": 259}",
                                               bytes));
    test_write_text("merges.txt", "");
    assert_string_equal(listed_words(), "the café ");
}

static void texts_are_varied_known_and_within_the_length(void **state)
{
    (void)state;
    write_wordpiece();
    const task t = task_of_folder(40);
    for (int pairs = 0; pairs < 2; pairs++) {
        dataset *data = NULL;
        assert_ok(made_up_texts(test_arena, &t, pairs, TEXTS, &data, &test_error));
        assert_int_equal(data->has_pairs, pairs);
        enum { UNKNOWN = 2, STOP = 6, THE = 10, RARE = 15 };
        size_t uses[RARE + 1] = {0};
        size_t short_ones = 0;
        encoding e = {0};
        for (size_t i = 0; i < TEXTS; i++) {
            tokenizer_encode(t.tokenizer, test_arena, dataset_text(data, i), dataset_pair(data, i),
                             t.max_length, &e);
            assert_false(e.truncated);
            short_ones += e.ids.count < 25;
            for (size_t at = 0; at < e.ids.count; at++)
                uses[e.ids.items[at]]++;
        }
        assert_in_range(short_ones, TEXTS / 10, TEXTS * 9 / 10);
        assert_int_equal(uses[UNKNOWN], 0);
        assert_true(uses[STOP] > TEXTS / 2);
        assert_in_range(uses[RARE], 1, uses[THE] / 3);
    }
}

static void a_task_without_a_tokenizer_is_refused(void **state)
{
    (void)state;
    dataset *data;
    assert_fails(made_up_texts(test_arena, &(task){.source = "m"}, false, 1, &data, &test_error),
                 QRT_UNSUPPORTED, "no vocabulary");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(wordpiece_gives_its_whole_words),
        TEST(unigram_gives_the_pieces_that_start_words),
        TEST(byte_pairs_give_their_words_as_text),
        TEST(texts_are_varied_known_and_within_the_length),
        TEST(a_task_without_a_tokenizer_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
