#include "tests/tasks/fixture.h"

#define MARK "\u2581"

static const struct {
    const char *text;
    float score;
} pieces[] = {{"<pad>", 0}, {"</s>", 0},       {"<unk>", 0}, {MARK, -1}, {"a", -2}, {"b", -2},
              {"ab", -3},   {MARK "a", -2.5F}, {".", -2},    {"'", -2},  {"n", -2}, {"t", -2},
              {"s", -2},    {"v", -2},         {"e", -2},    {"ș", -2}};
enum { END = 1, UNKNOWN, SPACE, A, B, AB, SPACE_A, STOP, PIECE_COUNT = COUNT_OF(pieces) };

static void add_field(char_list *message, int number, span content)
{
    LIST_PUSH(test_arena, *message, (char)(number << 3 | 2));
    LIST_PUSH(test_arena, *message, (char)content.size);
    chars_append(test_arena, message, content);
}

static char_list proto(char algorithm, span character_map)
{
    char_list file = {0};
    for (size_t i = 0; i < PIECE_COUNT; i++) {
        char_list piece = {0};
        add_field(&piece, 1, span_of(pieces[i].text));
        LIST_PUSH(test_arena, piece, 2 << 3 | 5);
        chars_append(test_arena, &piece, (span){(const char *)&pieces[i].score, sizeof(float)});
        add_field(&file, 1, (span){piece.items, piece.count});
    }
    const char trainer[] = {3 << 3, algorithm, '\xC0', 2, UNKNOWN};
    add_field(&file, 2, (span){trainer, sizeof trainer});
    char_list normalizer = {0};
    add_field(&normalizer, 2, character_map);
    add_field(&file, 3, (span){normalizer.items, normalizer.count});
    return file;
}

static void write_proto(char_list file)
{
    test_write("spiece.model", file.items, file.count);
}

/* `model` holds further members of the model, each followed by a comma. */
static void write_json(const char *normalizer, const char *pre_tokenizer, const char *model)
{
    const char *list = "";
    for (size_t i = 0; i < PIECE_COUNT; i++)
        list = arena_printf(test_arena, "%s%s[\"%s\", %g]", list, i ? "," : "", pieces[i].text,
                            (double)pieces[i].score);
    test_write_text("tokenizer.json", arena_printf(test_arena,
                                                   "{\"normalizer\": %s, \"pre_tokenizer\": %s, "
                                                   "\"model\": {%s \"vocab\": [%s]}}",
                                                   normalizer, pre_tokenizer, model, list));
}

#define METASPACE "{\"type\": \"Metaspace\", \"replacement\": \"" MARK "\"}"
#define UNKNOWN_ID "\"unk_id\": 2,"

static qrt_status try_load(void)
{
    tokenizer *t;
    return tokenizer_load(test_arena, model_folder_at(test_arena, test_path(".")), &t, &test_error);
}

static tokenizer *load(void)
{
    tokenizer *t = NULL;
    assert_ok(
        tokenizer_load(test_arena, model_folder_at(test_arena, test_path(".")), &t, &test_error));
    return t;
}

#define assert_ids(text, ...)                                                                      \
    do {                                                                                           \
        const int32_t expected[] = {__VA_ARGS__};                                                  \
        encoding e = {0};                                                                          \
        tokenizer_encode(load(), test_arena, text, NULL, SIZE_MAX, &e);                            \
        assert_int_equal(e.ids.count, COUNT_OF(expected));                                         \
        assert_memory_equal(e.ids.items, expected, sizeof expected);                               \
    } while (0)

static void a_model_file_alone_is_t5s_tokenizer(void **state)
{
    (void)state;
    write_proto(proto(1, span_of("")));
    assert_ids("ab   a", SPACE, AB, SPACE_A, END);
    assert_ids("a中文b ", SPACE_A, UNKNOWN, B, END);
    assert_ids("  ", END);
    assert_ids("<extra_id_0>a</s><extra_id_99>", PIECE_COUNT + 99, SPACE_A, END, PIECE_COUNT, END);
}

static void json_alone_gives_the_best_cover(void **state)
{
    (void)state;
    write_json("null", METASPACE, UNKNOWN_ID);
    assert_ids("ab  aab", SPACE, AB, SPACE, SPACE_A, AB);
}

static void decoding_drops_special_and_unknown_ids_and_may_clean_up(void **state)
{
    (void)state;
    write_proto(proto(1, span_of("")));
    const int32_t ids[] = {0, SPACE_A, UNKNOWN, PIECE_COUNT, 9999, -1, SPACE_A, SPACE, STOP, END};
    char_list text = {0};
    tokenizer_decode(load(), test_arena, ids, COUNT_OF(ids), &text);
    assert_string_equal(text.items, "a a .");
    test_write_text("tokenizer_config.json", "{\"clean_up_tokenization_spaces\": true}");
    assert_int_equal(tokenizer_decode(load(), test_arena, ids, COUNT_OF(ids), &text), 4);
    assert_string_equal(text.items, "a a.");
    tokenizer_decode(load(), test_arena, ids, 0, &text);
    assert_string_equal(text.items, "");
}

static void settled_text_never_changes(void **state)
{
    (void)state;
    write_proto(proto(1, span_of("")));
    test_write_text("tokenizer_config.json", "{\"clean_up_tokenization_spaces\": true}");
    const tokenizer *t = load();
    char_list whole = {0};
    char_list start = {0};
    for (int trial = 0; trial < 3000; trial++) {
        int32_t ids[12];
        for (size_t i = 0; i < COUNT_OF(ids); i++)
            ids[i] = test_random(3) ? STOP + (int32_t)test_random(PIECE_COUNT - STOP) : SPACE;
        tokenizer_decode(t, test_arena, ids, COUNT_OF(ids), &whole);
        for (size_t count = 0, given = 0; count <= COUNT_OF(ids); count++) {
            size_t settled = tokenizer_decode(t, test_arena, ids, count, &start);
            assert_in_range(settled, given, whole.count);
            assert_memory_equal(start.items, whole.items, settled);
            given = settled;
        }
    }
}

static void a_model_file_that_is_cut_anywhere_is_refused(void **state)
{
    (void)state;
    char_list file = proto(1, span_of(""));
    while (file.count-- > 0) {
        write_proto(file);
        assert_fails(try_load(), QRT_INVALID, "spiece.model: ");
    }
    write_proto(proto(2, span_of("")));
    assert_fails(try_load(), QRT_UNSUPPORTED, "only Unigram");
    write_proto(proto(1, span_of("no map")));
    assert_fails(try_load(), QRT_INVALID, "character map is damaged");
}

static void a_character_map_never_leads_outside_itself(void **state)
{
    (void)state;
    for (int trial = 0; trial < 100; trial++) {
        uint32_t content[28] = {26 * sizeof(uint32_t)};
        for (size_t i = 1; i <= 26; i++)
            content[i] = test_random(40) << 10 | test_random(2) << 8 | (1 + test_random(2));
        write_proto(proto(1, (span){(const char *)content, sizeof content}));
        assert_ids("</s>", END, END);
        encoding e = {0};
        tokenizer_encode(load(), test_arena, "\x01\x02 ab\u0301", NULL, SIZE_MAX, &e);
        assert_in_range(e.ids.count, 1, 8);
    }
}

static void what_json_asks_beyond_qrt_is_refused_by_name(void **state)
{
    (void)state;
    write_json("{\"type\": \"NFKC\"}", METASPACE, UNKNOWN_ID);
    assert_fails(try_load(), QRT_UNSUPPORTED, "the step NFKC");
    write_json("{\"type\": \"Replace\", \"pattern\": {\"String\": \"a\"}}", METASPACE, UNKNOWN_ID);
    assert_fails(try_load(), QRT_UNSUPPORTED, "Replace only for");
    write_json("null", "{\"type\": \"Digits\"}", UNKNOWN_ID);
    assert_fails(try_load(), QRT_UNSUPPORTED, "the step Digits");
    write_json("null", METASPACE, UNKNOWN_ID "\"byte_fallback\": true,");
    assert_fails(try_load(), QRT_UNSUPPORTED, "byte_fallback");
    write_json("null", METASPACE, "\"unk_id\": 99,");
    assert_fails(try_load(), QRT_INVALID, "tokenizer.json: \"unk_id\" must be");
    write_json("{\"type\": \"Precompiled\", \"precompiled_charsmap\": \"?\"}", METASPACE, "");
    assert_fails(try_load(), QRT_INVALID, "not Base64");
}

/* Each byte has its own value as its id. */
static void write_byte_vocabulary(void)
{
    const char *list = "\"aa\": 256, \"ab\": 257, \"\\u0120aa\": 258, \"<s>\": 259, \"</s>\": 260";
    for (int byte = 0, stand_in = 256; byte < 256; byte++) {
        bool visible = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
        list = arena_printf(test_arena, "%s, \"\\u%04x\": %d", list, visible ? byte : stand_in++,
                            byte);
    }
    test_write_text("vocab.json", arena_printf(test_arena, "{%s}", list));
}

static void bytes_merge_by_rank_and_then_from_the_left(void **state)
{
    (void)state;
    write_byte_vocabulary();
    test_write_text("merges.txt", "\xEF\xBB\xBF#version: 0.2\r\na b\r\na a\r\n\u0120 aa\r\n\r\n");
    assert_ids("aab  aaa'sș", 259, 'a', 257, ' ', 258, 'a', '\'', 's', 0xC8, 0x99, 260);
    test_write_text("merges.txt", "a b\nb b\n");
    assert_fails(try_load(), QRT_INVALID, "merges.txt:2: the vocabulary lacks");
    test_write_text("merges.txt", "ab\n");
    assert_fails(try_load(), QRT_INVALID, "merges.txt:1: expected two tokens");
    test_write_text("vocab.json", "{}");
    assert_fails(try_load(), QRT_INVALID, "vocab.json: the vocabulary has no token for the byte 0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_model_file_alone_is_t5s_tokenizer),
        TEST(json_alone_gives_the_best_cover),
        TEST(decoding_drops_special_and_unknown_ids_and_may_clean_up),
        TEST(settled_text_never_changes),
        TEST(a_model_file_that_is_cut_anywhere_is_refused),
        TEST(a_character_map_never_leads_outside_itself),
        TEST(what_json_asks_beyond_qrt_is_refused_by_name),
        TEST(bytes_merge_by_rank_and_then_from_the_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
