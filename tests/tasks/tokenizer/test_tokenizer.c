#include "tests/tasks/fixture.h"

static const char *const words[] = {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "un", "##able",
                                    "##a",   "a",     "b",     "cafe",  "Café",   "!",  "中"};

static void write_vocabulary(const char *start, const char *line_end)
{
    const char *text = start;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        text = arena_printf(test_arena, "%s%s%s", text, words[i], line_end);
    test_write_text("vocab.txt", text);
}

static void ask_for_lower_case(void)
{
    test_write_text("tokenizer_config.json", "{\"do_lower_case\": true}");
}

/* `extra` holds further members of the top object, each followed by a comma. */
static void write_json(const char *normalizer, const char *extra)
{
    const char *vocabulary = "";
    for (size_t i = 0; i < COUNT_OF(words); i++)
        vocabulary =
            arena_printf(test_arena, "%s%s\"%s\": %zu", vocabulary, i ? "," : "", words[i], i);
    test_write_text("tokenizer.json",
                    arena_printf(test_arena,
                                 "{%s \"normalizer\": %s, \"pre_tokenizer\": {\"type\": "
                                 "\"BertPreTokenizer\"}, \"model\": {\"type\": \"WordPiece\", "
                                 "\"vocab\": {%s}}}",
                                 extra, normalizer, vocabulary));
}

static qrt_status try_load(tokenizer **t)
{
    return tokenizer_load(test_arena, model_folder_at(test_arena, test_path(".")), t, &test_error);
}

static encoding encode(const char *text, const char *pair, size_t max_length)
{
    tokenizer *t = NULL;
    encoding e = {0};
    assert_ok(try_load(&t));
    tokenizer_encode(t, test_arena, text, pair, max_length, &e);
    return e;
}

/* The tokens, with added ones as their ids. */
static const char *spell(const char *text, const char *pair, size_t max_length)
{
    encoding e = encode(text, pair, max_length);
    const char *spelled = "";
    for (size_t i = 0; i < e.ids.count; i++) {
        size_t id = (size_t)e.ids.items[i];
        const char *word = id < COUNT_OF(words) ? words[id] : arena_printf(test_arena, "%zu", id);
        spelled = arena_printf(test_arena, "%s%s%s", spelled, i ? " " : "", word);
    }
    return spelled;
}

#define assert_tokens(text, expected) assert_string_equal(spell(text, NULL, SIZE_MAX), expected)

static void a_vocabulary_alone_shows_its_case(void **state)
{
    (void)state;
    write_vocabulary("", "\n");
    assert_tokens("Café CAFE cafe", "[CLS] Café [UNK] cafe [SEP]");
    test_write_text("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nun\n##able\n<S>\n");
    assert_tokens("ÚNable", "[CLS] un ##able [SEP]");
}

static void text_is_cleaned_and_split_as_for_bert(void **state)
{
    (void)state;
    write_vocabulary("", "\n");
    ask_for_lower_case();
    assert_tokens("UNable CAFÉ!a中b", "[CLS] un ##able cafe ! a 中 b [SEP]");
    assert_tokens("", "[CLS] [SEP]");
    assert_tokens("u\x01n\u00A0a[MASK]b [mask]", "[CLS] un a [MASK] b [UNK] [UNK] [UNK] [SEP]");
}

static void a_word_with_an_unknown_part_is_unknown_as_a_whole(void **state)
{
    (void)state;
    write_vocabulary("", "\n");
    assert_tokens("unablex a😀 unaable", "[CLS] [UNK] [UNK] un ##a ##able [SEP]");
}

static void a_word_of_over_100_characters_is_unknown(void **state)
{
    (void)state;
    write_vocabulary("", "\n");
    const size_t huge = 4 << 20;
    char *word = memset(ARENA_NEW(test_arena, char, huge + 1), 'a', huge);
    assert_tokens(word, "[CLS] [UNK] [SEP]");
    assert_tokens(word + huge - 101, "[CLS] [UNK] [SEP]");
    assert_int_equal(encode(word + huge - 100, NULL, SIZE_MAX).ids.count, 102);
}

static void a_vocabulary_saved_on_windows_reads_the_same(void **state)
{
    (void)state;
    write_vocabulary("\xEF\xBB\xBF", "\r\n");
    assert_tokens("[PAD] unable", "[CLS] [PAD] un ##able [SEP]");
}

static void an_empty_line_among_the_tokens_gets_a_warning(void **state)
{
    (void)state;
    const char *warnings = watch_warnings();
    test_write_text("vocab.txt", "[UNK]\n\na\n");
    assert_int_equal(encode("a", NULL, SIZE_MAX).ids.items[1], 2);
    assert_non_null(strstr(warnings, "vocab.txt:2: this empty line"));
}

static void the_second_text_of_a_pair_has_type_one(void **state)
{
    (void)state;
    write_vocabulary("", "\n");
    encoding e = encode("a", "b b", SIZE_MAX);
    const int32_t types[] = {0, 0, 0, 1, 1, 1};
    assert_int_equal(e.types.count, COUNT_OF(types));
    assert_memory_equal(e.types.items, types, sizeof types);
}

static void the_halves_of_encoding_give_places_and_the_same_pair(void **state)
{
    (void)state;
    write_vocabulary("", "\n");
    ask_for_lower_case();
    tokenizer *t = NULL;
    assert_ok(try_load(&t));
    encoding e = {0};
    id_list ids = {0};
    place_list places = {0};
    tokenizer_split(t, test_arena, " CAFÉ unable[MASK]unx", &e, &ids, &places);
    const token_place expected[] = {
        {1, 6, false}, {7, 9, false}, {9, 13, true}, {13, 19, false}, {19, 22, false}};
    assert_int_equal(places.count, COUNT_OF(expected));
    for (size_t i = 0; i < places.count; i++) {
        assert_int_equal(places.items[i].start, expected[i].start);
        assert_int_equal(places.items[i].end, expected[i].end);
        assert_int_equal(places.items[i].inside_word, expected[i].inside_word);
    }

    assert_int_equal(tokenizer_join(t, test_arena, ids.items, 1, ids.items + 1, 2, &e), 3);
    encoding whole = encode("cafe", "unable", SIZE_MAX);
    assert_int_equal(e.ids.count, whole.ids.count);
    assert_memory_equal(e.ids.items, whole.ids.items, e.ids.count * sizeof(int32_t));
    assert_memory_equal(e.types.items, whole.types.items, e.ids.count * sizeof(int32_t));
}

static void truncation_takes_from_the_longer_text_first(void **state)
{
    (void)state;
    write_vocabulary("", "\n");
    assert_string_equal(spell("a b !", NULL, 4), "[CLS] a b [SEP]");
    assert_string_equal(spell("a a a a a", "b", 7), "[CLS] a a a [SEP] b [SEP]");
    assert_string_equal(spell("a a a a", "b b b", 6), "[CLS] a a [SEP] b [SEP]");
    assert_string_equal(spell("a a a", "b b b", 6), "[CLS] a [SEP] b b [SEP]");
    assert_true(encode("a b", NULL, 3).truncated);
    assert_false(encode("a b", NULL, 4).truncated);
    test_write_text("tokenizer_config.json", "{\"truncation_side\": \"left\"}");
    assert_string_equal(spell("a b !", NULL, 4), "[CLS] b ! [SEP]");
}

static void do_lower_case_overrides_the_case_in_tokenizer_json(void **state)
{
    (void)state;
    write_json("{\"type\": \"BertNormalizer\", \"lowercase\": false}", "");
    assert_tokens("Café", "Café");
    test_write_text("config.json", "{\"model_type\": \"bert\"}");
    assert_tokens("Café", "Café");
    ask_for_lower_case();
    assert_tokens("Café", "cafe");
}

static void stored_padding_and_truncation_are_not_applied(void **state)
{
    (void)state;
    write_json("{\"type\": \"BertNormalizer\"}", "\"truncation\": {\"max_length\": 2}, "
                                                 "\"padding\": {\"strategy\": {\"Fixed\": 8}},");
    assert_tokens("a b a", "a b a");
}

static void added_tokens_follow_the_vocabulary_and_obey_their_flags(void **state)
{
    (void)state;
    write_vocabulary("", "\n");
    test_write_text("tokenizer_config.json",
                    "{\"do_lower_case\": true, \"added_tokens_decoder\": {"
                    "\"15\": {\"content\": \"Raw\", \"normalized\": false},"
                    "\"14\": {\"content\": \"New York\"},"
                    "\"16\": {\"content\": \"able\", \"single_word\": true}}}");
    assert_tokens("aNEW\tyorkb Raw raw", "[CLS] a 14 b 15 [UNK] [SEP]");
    assert_tokens("unable able!", "[CLS] un ##able 16 ! [SEP]");
}

static void a_generic_class_takes_tokenizer_json_as_it_is(void **state)
{
    (void)state;
    static const char *const classes[] = {"PreTrainedTokenizerFast", "TokenizersBackend"};
    write_json("{\"type\": \"BertNormalizer\", \"lowercase\": false}", "");
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        test_write_text("tokenizer_config.json",
                        arena_printf(test_arena, "{\"tokenizer_class\": \"%s\"}", classes[i]));
        assert_string_equal(spell("Café", NULL, SIZE_MAX), "Café");
    }
}

static void other_kinds_are_refused_by_name(void **state)
{
    (void)state;
    tokenizer *t;
    assert_fails(try_load(&t), QRT_NOT_FOUND, "no tokenizer.json or vocab.txt");
    write_vocabulary("", "\n");
    test_write_text("tokenizer_config.json", "{\"tokenizer_class\": \"BertJapaneseTokenizer\"}");
    assert_fails(try_load(&t), QRT_UNSUPPORTED, "BertJapaneseTokenizer");
    test_write_text("tokenizer_config.json", "{}");
    test_write_text("tokenizer.json", "{\"model\": {\"vocab\": {}}}");
    assert_fails(try_load(&t), QRT_UNSUPPORTED, "WordLevel");
    test_write_text("tokenizer.json", "{\"model\": {\"vocab\": {}, \"merges\": []}}");
    assert_fails(try_load(&t), QRT_UNSUPPORTED, "with BPE, qrt supports only ByteLevel");
    write_json("{\"type\": \"NFKC\"}", "");
    assert_fails(try_load(&t), QRT_UNSUPPORTED, "normalizer has the step NFKC");
}

static void damaged_files_are_errors_that_name_them(void **state)
{
    (void)state;
    tokenizer *t;
    test_write_text("vocab.txt", "a\nb\n");
    assert_fails(try_load(&t), QRT_INVALID, "vocab.txt: the vocabulary lacks its unknown token");
    test_write_text("tokenizer_config.json", "{\"do_lower_case\": \"no\"}");
    assert_fails(try_load(&t), QRT_INVALID, "\"do_lower_case\" must be true or false");
    test_write_text("tokenizer_config.json", "{}");
    write_json("{\"type\": \"BertNormalizer\"}",
               "\"post_processor\": {\"type\": \"TemplateProcessing\", \"single\": []},");
    assert_fails(try_load(&t), QRT_INVALID, "tokenizer.json: the post_processor must");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_vocabulary_alone_shows_its_case),
        TEST(text_is_cleaned_and_split_as_for_bert),
        TEST(a_word_with_an_unknown_part_is_unknown_as_a_whole),
        TEST(a_word_of_over_100_characters_is_unknown),
        TEST(a_vocabulary_saved_on_windows_reads_the_same),
        TEST(an_empty_line_among_the_tokens_gets_a_warning),
        TEST(the_second_text_of_a_pair_has_type_one),
        TEST(the_halves_of_encoding_give_places_and_the_same_pair),
        TEST(truncation_takes_from_the_longer_text_first),
        TEST(do_lower_case_overrides_the_case_in_tokenizer_json),
        TEST(stored_padding_and_truncation_are_not_applied),
        TEST(added_tokens_follow_the_vocabulary_and_obey_their_flags),
        TEST(a_generic_class_takes_tokenizer_json_as_it_is),
        TEST(other_kinds_are_refused_by_name),
        TEST(damaged_files_are_errors_that_name_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
