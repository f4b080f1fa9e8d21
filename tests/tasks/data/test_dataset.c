#include "core/formats/numpy/npz.h"
#include "tasks/data/taken_columns.h"
#include "tests/tasks/fixture.h"

static const data_options labelled = {.labelled = true};

/* "text+pair=label|" for each sample. */
static const char *rows_of(const char *name, const char *content, data_options options)
{
    const dataset *data = dataset_from(name, content, options);
    const char *all = "";
    for (size_t i = 0; i < data->count; i++) {
        all = arena_printf(test_arena, "%s%s", all, dataset_text(data, i));
        if (data->has_pairs)
            all = arena_printf(test_arena, "%s+%s", all, dataset_pair(data, i));
        if (options.labelled)
            all = arena_printf(test_arena, "%s=%s", all, dataset_label(test_arena, data, i));
        all = arena_printf(test_arena, "%s|", all);
    }
    return all;
}

static qrt_status try_read(const char *name, const char *content, data_options options)
{
    dataset *data;
    return dataset_read(test_arena, test_write_text(name, content), &options, &data, &test_error);
}

#define assert_rows(name, content, expected)                                                       \
    assert_string_equal(rows_of(name, content, labelled), expected)
#define assert_refused(name, content, words)                                                       \
    assert_fails(try_read(name, content, labelled), QRT_INVALID, words)

static void quotes_in_glue_files_are_text(void **state)
{
    (void)state;
    assert_rows("d.tsv",
                "\xEF\xBB\xBFQuality\t#1 ID\t#2 ID\t#1 String\t#2 String\n"
                "1\t7\t8\t\"Open\tsaid \"no\" \n0\t9\t10\tclosed\"\t\"Whole, quoted.\"\n",
                "\"Open+said \"no\" =1|closed\"+\"Whole, quoted.\"=0|");
    assert_rows("d.tsv", "sentence\tlabel\n\"a\t1\nb\"\t0\n", "\"a=1|b\"=0|");
    assert_rows("d.tsv", "sentence\tlabel\n\"a, b\"\t1\n", "\"a, b\"=1|");
}

static void a_tsv_that_a_spreadsheet_has_quoted_is_unquoted(void **state)
{
    (void)state;
    assert_rows("d.tsv", "text\tlabel\n\"say \"\"no\"\"\"\t1\n\"a, b\"\t0\n",
                "say \"no\"=1|a, b=0|");
    assert_rows("d.tsv", "\"text\"\t\"label\"\n\"a\"\t1\n", "a=1|");
    assert_rows("d.tsv", "text\tlabel\n\"two\nlines\"\t1\n", "two\nlines=1|");
}

static void a_table_reads_the_same_however_it_was_saved(void **state)
{
    (void)state;
    static const char *const forms[] = {
        "text,label\n\"a, b\",1\nc,0\n",
        "\xEF\xBB\xBFtext,label\r\n\"a, b\",1\r\nc,0",
        "text,label\r\"a, b\",1\rc,0\r",
        "TEXT;Label\na, b;1\nc;0\n",
        "sep=;\n\"text\";\"label\"\n\"a, b\";\"1\"\n\"c\";\"0\"\n",
        "text\tlabel\na, b\t1\nc\t0\n",
        "text|label\na, b|1\nc|0\n",
        "Reviews,\nExported,today\n,\n\ntext,label\n\"a, b\",1\n,\n \nc,0\n\n",
        "text,label,,\n\"a, b\",1,,\nc,0\n",
        ",label,id,text\n0,1,7,\"a, b\"\n1,0,8,c\n",
        "label, text\n1, \"a, b\"\n0, c\n"};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        assert_rows("d.csv", forms[i], "a, b=1|c=0|");
        assert_rows("d.txt", forms[i], "a, b=1|c=0|");
    }
}

static void random_cells_survive_csv_quoting(void **state)
{
    (void)state;
    static const char *const parts[] = {"x", " ", ",", ";", "\"", "\n", "\t", "é"};
    const char *content = "text,label\n";
    const char *expected = "";
    for (int row = 0; row < 100; row++) {
        content = arena_printf(test_arena, "%s\"", content);
        for (uint32_t count = test_random(5); count > 0; count--) {
            const char *part = parts[test_random(COUNT_OF(parts))];
            content = arena_printf(test_arena, "%s%s%s", content, part, *part == '"' ? part : "");
            expected = arena_printf(test_arena, "%s%s", expected, part);
        }
        content = arena_printf(test_arena, "%s\",%d\n", content, row);
        expected = arena_printf(test_arena, "%s=%d|", expected, row);
    }
    assert_rows("d.csv", content, expected);
}

static void a_stray_quote_never_swallows_rows(void **state)
{
    (void)state;
    assert_rows("d.csv", "text,label\na 5\" disk,1\nb \"c\" \"d\",0\n",
                "a 5\" disk=1|b \"c\" \"d\"=0|");
    assert_refused("d.csv", "text,label\n\"a\" b,1\nc\",0\n", "d.csv:2: text follows the closing");
    assert_refused("d.csv", "text,label\na,1\n\"b,0\nc,1\n", "d.csv:3: a quote opens a cell");
}

static void a_row_of_another_width_is_an_error_with_its_line(void **state)
{
    (void)state;
    assert_refused("d.tsv", "id\tsentence\tlabel\r\n1\ta\t0\r\n\r\n2\tb\r\n",
                   "d.tsv:4: expected 3 columns like the header, found 2");
    assert_refused("d.csv", "text,label\n\"a\nb\",1\nc, d,0\n",
                   "d.csv:4: expected 2 columns like the header, found 3");
}

static void pairs_are_found_by_their_usual_names(void **state)
{
    (void)state;
    assert_rows("d.csv", "Sentence_2,Sentence 1,score\nb,a,0.5\n", "a+b=0.5|");
    assert_rows("d.tsv", "index\tquestion\tsentence\tlabel\n0\ta\tb\tyes\n", "a+b=yes|");
    assert_rows("d.csv", "premise,hypothesis,label1,gold_label\na,b,x,y\n", "a+b=y|");
}

static void options_name_or_number_the_columns(void **state)
{
    (void)state;
    data_options named = {
        .text_column = "Q", .text_pair_column = "r", .label_column = "y", .labelled = true};
    assert_string_equal(rows_of("d.csv", "Title\ny;q;r;text\n1;a;b;c\n", named), "a+b=1|");
    data_options numbered = {.text_column = "3", .label_column = "1", .labelled = true};
    assert_string_equal(rows_of("d.tsv", "1\t*\ta\n0\t\tb\n", numbered), "a=1|b=0|");
    assert_string_equal(rows_of("d.tsv", "label\tx\ttext\n0\t\tb\n", numbered), "b=0|");
    assert_fails(try_read("d.csv", "text,label\na,1\n", named), QRT_INVALID,
                 "{text_column}: there is no column \"Q\" among \"text\", \"label\"");
}

static void a_missing_or_doubtful_column_is_an_error_that_names_the_flag(void **state)
{
    (void)state;
    assert_refused("d.csv", "x,y\na,1\n", "d.csv:1: no text column among \"x\", \"y\"");
    assert_refused("d.csv", "text,y\na,1\n", "{label_column}");
    assert_refused("d.csv", "text,sentence,label\na,b,1\n", "choose with {text_column}");
    assert_refused("d.csv", "why,statement\nwho,question\nhow,statement\n", "d.csv:1: no text");
}

static void labels_are_not_looked_for_unless_needed(void **state)
{
    (void)state;
    assert_string_equal(rows_of("d.tsv", "index\tsentence\n0\ta\n1\t\n", (data_options){0}), "a||");
}

static const data_options unlabelled = {0};

static void a_row_of_empty_cells_is_a_sample_unless_labels_are_needed(void **state)
{
    (void)state;
    const char *warnings = watch_warnings();
    assert_string_equal(rows_of("d.csv", "text\na\n\"\"\n\n \nb\n\"\"\n", unlabelled), "a||b||");
    assert_non_null(strstr(warnings, "d.csv:3: the text is empty"));
    assert_string_equal(rows_of("d.tsv", "text\na\n\"\"\nb\n", unlabelled), "a||b|");
    assert_string_equal(rows_of("d.csv", "\"\"\na\n", (data_options){.no_header = true}), "|a|");
    const char *table = "text,label\na,1\n,\n\nb,0\n,\n";
    assert_string_equal(rows_of("d.csv", table, unlabelled), "a||b||");
    assert_string_equal(rows_of("d.csv", table, (data_options){.is_pool = true}), "a|b|");
    const dataset *scored = dataset_from("d.csv", table, labelled);
    assert_int_equal(scored->count, 2);
    assert_int_equal(dataset_line(scored, 1), 5);
    assert_int_equal(scored->skipped_empty_row, 3);
    assert_int_equal(scored->skipped_blank_line, 4);
    assert_int_equal(dataset_from("d.csv", "text,label\na,1\n,\n", labelled)->skipped_empty_row, 0);
    assert_string_equal(rows_of("d.jsonl",
                                "{\"text\":null}\n{\"text\":NaN,\"x\":-Infinity}\n{\"text\":1.50}\n"
                                "{\"text\":\"NaN\\u0000\"}",
                                unlabelled),
                        "||1.50|NaN" INNER_NUL "|");
}

static void a_total_is_never_scored(void **state)
{
    (void)state;
    assert_refused("d.csv", "text,label\na,1.5\nb,2\nTotal,3.5\n", "d.csv:4: this row is a total");
    assert_refused("d.csv", "text,label\na,1\nb,2\nAverage,1.5\n", "{limit} 2");
    assert_refused("d.csv", "id,text,label\n1,a,1\n2,b,2\nTotal,,3\n", "is a total");
    assert_rows("d.csv", "text,label\na,1\nb,0\n,1\n", "a=1|b=0|=1|");
    assert_rows("d.csv", "text,label\na,1\nb,1\ntotal,0\n", "a=1|b=1|total=0|");
    assert_rows("d.csv", "text,label\ngood,2\nbad,0\nfair,1\naverage,1\n",
                "good=2|bad=0|fair=1|average=1|");
}

static void ids_keep_their_spelling(void **state)
{
    (void)state;
    const dataset *table = dataset_from("d.csv", "text,ID\na,007\n", unlabelled);
    assert_string_equal(dataset_id_json(test_arena, table, 0), "\"007\"");
    static const char *const ids[][2] = {
        {"\"id\" : 123456789012345678901234 ", "123456789012345678901234"},
        {"\"x\":{\"id\":1},\"y\":\"id\",\"id\":\"a\\\"}\"", "\"a\\\"}\""},
        {"\"id\":[1,\n2]", "[1, 2]"},
        {"\"id\":NaN", "null"},
        {"\"x\":1", "null"}};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        const char *rows =
            arena_printf(test_arena, "{\"id\":0,\"text\":\"a\"}\n{%s,\"text\":\"b\"}", ids[i][0]);
        const dataset *data = dataset_from("d.jsonl", rows, unlabelled);
        assert_string_equal(dataset_id_json(test_arena, data, 1), ids[i][1]);
        assert_string_equal(dataset_text(data, 1), "b");
    }
    assert_null(dataset_id_json(test_arena, dataset_from("d.txt", "a", unlabelled), 0));
}

static void a_first_row_of_unknown_names_is_judged_by_the_rows_below(void **state)
{
    (void)state;
    data_options second = {.text_column = "2"};
    assert_string_equal(rows_of("d.csv", "Nr,Remark\n7,a\n", second), "a|");
    assert_string_equal(rows_of("d.csv", "0,1\nx,a\n", second), "a|");
    assert_string_equal(rows_of("d.csv", "x,a\ny,b\nx,c\n", second), "a|b|c|");
    assert_string_equal(rows_of("d.csv", "x,It is so.\ny,b\n", second), "It is so.|b|");
    assert_fails(try_read("d.csv", "Name,Remark\nAda,a\n", second), QRT_INVALID,
                 "d.csv:1: \"Name\", \"Remark\" may be a header or a sample");
    assert_string_equal(rows_of("d.csv", "NA,It is so.\n1,b\n", second), "It is so.|b|");
    assert_fails(try_read("d.csv", "NA,good film\n1,b\n", second), QRT_INVALID, "or a sample");
    second.no_header = true;
    assert_string_equal(rows_of("d.csv", "id,text\nAda,a\n", second), "text|a|");
    /* One sample that is also a column's name does not turn those above it into a title. */
    assert_string_equal(rows_of("d.csv", "Fine.\ncomment\nb\n", (data_options){.text_column = "1"}),
                        "Fine.|comment|b|");
}

static void text_with_regular_columns_is_a_table_whatever_its_name(void **state)
{
    (void)state;
    static const char *const tables[] = {"Feedback\tRating\nA gem, truly.\t5\nDull.\t1\n",
                                         "Feedback\tMood\nA gem.\tglad\n",
                                         "Feedback,Rating\n\"A gem, truly.\",5\n",
                                         "Feedback, Rating\nA gem., 5\n",
                                         "A gem, truly.\t1\nDull.\t0\n",
                                         "i feel it.;joy\nso dull.;anger\nno.;fear\n"};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        assert_fails(try_read("d.txt", tables[i], unlabelled), QRT_INVALID, "no text column among");
        assert_non_null(strstr(test_error.message, OPTION("no_header")));
    }
    assert_string_equal(rows_of("d.txt", tables[0], (data_options){.text_column = "feedback"}),
                        "A gem, truly.|Dull.|");
    assert_string_equal(rows_of("d.txt", tables[4], (data_options){.no_header = true}),
                        "A gem, truly.\t1|Dull.\t0|");
    assert_string_equal(rows_of("d", "text\n\"a, b\"\n\"\"\n", unlabelled), "a, b||");
    assert_string_equal(rows_of("d", "text\na, b\n", unlabelled), "a, b|");

    static const char *const prose[] = {"Well, no.\nYes, sir.\nOh, dear.\n",
                                        "a\tb\nc\nd\n",
                                        "\tIndented.\n\tAgain.\n",
                                        "One.\nTwo\tparts.\nThree.\n",
                                        "review\nessay\nstory\n",
                                        "Sentence.\nFine.\n",
                                        "Fine.\nbody, content\nDull.\n",
                                        "Fine.\nQuestion, answer.\n"};
    for (size_t i = 0; i < COUNT_OF(prose); i++) {
        char *expected = arena_printf(test_arena, "%s", prose[i]);
        for (char *end; (end = strchr(expected, '\n'));)
            *end = '|';
        assert_string_equal(rows_of("d.txt", prose[i], unlabelled), expected);
    }
}

static qrt_status settle(const char *table, data_options options, texts_taken model_takes)
{
    return columns_settle(test_arena, dataset_from("d.csv", table, options), model_takes,
                          &test_error);
}

static void a_column_that_may_be_half_of_a_pair_is_never_dropped_or_joined_unasked(void **state)
{
    (void)state;
    assert_string_equal(rows_of("d.csv", "text,query\nb,a\n", unlabelled), "a+b|");
    assert_ok(settle("query,doc\na,b\n", unlabelled, TEXTS_OFTEN_TWO));
    assert_fails(settle("query,text\na,b\n", unlabelled, TEXTS_UNKNOWN), QRT_INVALID,
                 "\"query\" and \"text\" may be a pair");
    assert_fails(settle("claim,text\na,b\n", unlabelled, TEXTS_UNKNOWN), QRT_INVALID, "\"claim\"");
    const char *searched = "qid,search,text,label\nq1,a,b,yes\n";
    assert_fails(settle(searched, unlabelled, TEXTS_OFTEN_TWO), QRT_INVALID, "\"search\"");
    assert_ok(settle(searched, unlabelled, TEXTS_UNKNOWN));
    assert_ok(settle(searched, (data_options){.text_column = "text"}, TEXTS_OFTEN_TWO));
    assert_ok(settle("qid,text,stars,label\nq1,b,4,yes\n", unlabelled, TEXTS_OFTEN_TWO));
    const char *pairs = "sentence1,sentence2\na,b\n";
    assert_fails(settle(pairs, unlabelled, TEXTS_ONE), QRT_INVALID, "choose with {text_column}");
    assert_ok(settle(pairs, (data_options){.text_pair_column = "sentence2"}, TEXTS_ONE));
}

static void one_column_under_a_usual_name_has_a_header_whatever_the_file_is_called(void **state)
{
    (void)state;
    static const char *const names[] = {"review", "Comment", "body", "Reviews", "\"tweet\""};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *file = arena_printf(test_arena, "%s\n\"a, \"\"b\"\"\nc\"\n\"\"\nd\n", names[i]);
        assert_string_equal(rows_of("d.txt", file, unlabelled), "a, \"b\"\nc||d|");
    }
    assert_string_equal(rows_of("d", "review\nWell, no.\nYes.\n", unlabelled), "Well, no.|Yes.|");
    assert_string_equal(rows_of("d", "Question?\nAn answer.\n", unlabelled),
                        "Question?|An answer.|");
}

static void text_with_tabs_on_most_lines_is_not_prose(void **state)
{
    (void)state;
    const data_options feedback = {.text_column = "Feedback"};
    const char *titled = "Survey export\nName\tFeedback\nAnn\tLoved it.\nBob\tHated it\n";
    assert_fails(try_read("d.txt", titled, unlabelled), QRT_INVALID,
                 "d.txt:2: no text column among \"Name\", \"Feedback\"");
    assert_string_equal(rows_of("d.txt", titled, feedback), "Loved it.|Hated it|");
    const char *ragged = "Name\tFeedback\tNote\nAnn\tLoved it.\nBob\tHated it\tx\nCy\tok\n";
    assert_fails(try_read("d.txt", ragged, unlabelled), QRT_INVALID, "give {no_header}");
    assert_fails(try_read("d.txt", ragged, feedback), QRT_INVALID, "d.txt:2: expected 3 columns");
    assert_fails(try_read("d.txt", "Name,Feedback\nAnn,Fine.\nBob,Dull.\nCy\n", unlabelled),
                 QRT_INVALID, "no text column among");
}

static void a_title_that_is_a_usual_name_is_not_the_header(void **state)
{
    (void)state;
    assert_string_equal(rows_of("d.csv", "Reviews\nid,text\n1,a\n", unlabelled), "a|");
    assert_string_equal(rows_of("d.csv", "Reviews\nid;text\n1;a\n", unlabelled), "a|");
    assert_string_equal(rows_of("d.txt", "Reviews\nid\ttext\n1\ta\n", unlabelled), "a|");
}

static void a_lone_column_is_the_text_if_its_first_row_is_evidently_a_name(void **state)
{
    (void)state;
    assert_string_equal(rows_of("d.csv", "Feedback\nA gem.\nSo dull.\n", unlabelled),
                        "A gem.|So dull.|");
    assert_string_equal(rows_of("d.csv", "Guest feedback\nA gem.\nSo dull.\n", unlabelled),
                        "A gem.|So dull.|");
    static const char *const unsure[] = {"Great\nA gem.\nSo dull.\nBad\n",
                                         "great film\nA gem.\nSo dull.\n",
                                         "Great!\nA gem.\nSo dull.\n", "Stars\n1\n2\n"};
    for (size_t i = 0; i < COUNT_OF(unsure); i++)
        assert_fails(try_read("d.csv", unsure[i], unlabelled), QRT_INVALID, "no text column among");
}

static void a_usual_name_does_not_win_over_the_column_that_holds_the_text(void **state)
{
    (void)state;
    static const char *const misleading[][3] = {
        {"id,Review,Feedback\n1,5,Loved it\n2,1,Hated it\n", "\"Review\"", "\"Feedback\""},
        {"qid,query,document,text\n1,cats,D123,Cats purr.\n", "\"document\"", "\"text\""},
        {"body,document\nA gem.,a.pdf\nSo dull.,b.pdf\n", "\"document\"", "\"body\""},
        {"Review Body,Comment\nA gem.,ok\nSo dull.,\n", "\"Comment\"", "\"Review Body\""},
        {"question,response\nHow so?,A gem.\nHow so?,So dull.\n", "\"question\"", "\"response\""}};
    for (size_t i = 0; i < COUNT_OF(misleading); i++) {
        assert_fails(settle(misleading[i][0], unlabelled, TEXTS_UNKNOWN), QRT_INVALID,
                     misleading[i][1]);
        assert_non_null(strstr(test_error.message, misleading[i][2]));
        assert_ok(settle(misleading[i][0], (data_options){.text_column = "2"}, TEXTS_UNKNOWN));
    }
    dataset *json = dataset_from("d.jsonl", "{\"review\":5,\"note\":\"A gem.\"}", unlabelled);
    assert_fails(columns_settle(test_arena, json, TEXTS_UNKNOWN, &test_error), QRT_INVALID,
                 "\"note\"");
    static const char *const sound[] = {
        "text,author\ngood,Ann Lee\nbad,Bob Roe\n",
        "review,author\n很好看,Ann Lee\n不好看,Bob Roe\n",
        "review,label_text\ngood,very positive\nbad,very negative\n",
        "query,passage,title\ncats,Cats purr.,On cats\ncats,Dogs bark.,On dogs\n"};
    for (size_t i = 0; i < COUNT_OF(sound); i++)
        assert_ok(settle(sound[i], unlabelled, TEXTS_UNKNOWN));
}

static void a_generator_knows_sources_and_summaries(void **state)
{
    (void)state;
    const data_options generating = {.labelled = true, .aligned = true};
    assert_string_equal(rows_of("d.csv", "source,target\na,b\n", generating), "a=b|");
    assert_string_equal(rows_of("d.csv", "id,document,summary\n1,a,b\n", generating), "a=b|");
    assert_refused("d.csv", "source,target\na,b\n", "no text column");
}

static void a_json_row_that_lacks_its_text_has_an_empty_one(void **state)
{
    (void)state;
    assert_string_equal(
        rows_of("d.jsonl", "{\"text\":\"a\"}\n{\"x\":1}\n{}\n{\"text\":\"b\"}", unlabelled),
        "a|||b|");
    assert_string_equal(rows_of("d.jsonl", "{\"x\":1}\n{\"text\":\"a\"}", unlabelled), "|a|");
    assert_string_equal(rows_of("d.json", "[{\"x\":1},{\"text\":\"a\"}]", unlabelled), "|a|");
}

static void an_embedder_calibrates_on_both_texts_of_a_pair(void **state)
{
    (void)state;
    dataset *data =
        dataset_from("d.csv", "sentence1,sentence2\na,b\nc,d\n", (data_options){.is_pool = true});
    assert_ok(columns_settle(test_arena, data, TEXTS_ONE, &test_error));
    assert_int_equal(data->count, 4);
    const dataset *some = dataset_subset(test_arena, data, (size_t[]){3, 2, 1}, 3);
    some = dataset_subset(test_arena, some, (size_t[]){2, 1}, 2);
    assert_string_equal(dataset_text(some, 0), "b");
    assert_string_equal(dataset_text(some, 1), "c");
    assert_null(dataset_pair(some, 0));
    assert_int_equal(dataset_line(some, 1), 3);
}

static void json_tables_are_read_in_every_layout(void **state)
{
    (void)state;
    static const char *const layouts[] = {
        "{\"text\":{\"7\":\"a\",\"3\":null},\"label\":{\"7\":1,\"3\":0}}",
        "{ \"text\" : { \"x\" : \"a\", \"y\" : NaN },\n \"label\" : { \"x\" : 1, \"y\" : 0 } }\n",
        "{\"text\":[\"a\",\"\"],\"label\":[1,0]}",
        "{\"x\":{\"text\":\"a\",\"label\":1},\"y\":{\"text\":null,\"label\":0}}",
        "{\"columns\":[\"text\",\"label\",0],\"index\":[0,1],\"data\":[[\"a\",1,2],[null,0,2]]}",
        "{\"schema\":{},\"data\":[{\"text\":\"a\",\"label\":1},{\"text\":null,\"label\":0}]}"};
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        assert_rows("d.json", layouts[i], "a=1|=0|");
    assert_string_equal(rows_of("d.json", "[\"a\",null]", unlabelled), "a||");
    assert_string_equal(rows_of("d.json", "{\"0\":\"a\",\"1\":\"b\"}", unlabelled), "a|b|");
    assert_string_equal(rows_of("d.jsonl", "{\"2020\":\"x\",\"text\":\"a\"}", unlabelled), "a|");
    static const char *const like_one_row[] = {
        "{\"text\":{\"0\":\"a\",\"1\":\"b\"},\"translation\":{\"0\":\"c\",\"1\":\"d\"}}",
        "{\"text\":{\"0\":\"a\",\"1\":\"b\"},\"words\":{\"0\":\"c\",\"1\":\"d\"}}",
        "{\"text\":[\"a\",\"b\"],\"translation\":[\"c\",\"d\"]}"};
    for (size_t i = 0; i < COUNT_OF(like_one_row); i++)
        assert_string_equal(rows_of("d.json", like_one_row[i], unlabelled), "a|b|");
    const data_options one = {.text_column = "1"};
    assert_string_equal(rows_of("d.json", "[[\"a\",1],[\"b\",0]]", one), "a|b|");
    assert_string_equal(rows_of("d.json", "{\"0\":{\"0\":5},\"1\":{\"0\":\"a\"}}", one), "a|");
    assert_rows("d.json", "{\"tokens\":[\"a\",\"b\"],\"ner_tags\":[1,0]}", "a b=[1,0]|");
    assert_refused("d.json", "{\"text\":{\"0\":\"a\",\"1\":\"b\"},\"label\":{\"1\":1,\"0\":0}}",
                   "item 1: the column \"label\" does not have the same rows");
    assert_refused("d.json", "{\"text\":[\"a\"],\"label\":[1,0]}", "item 2: the column \"label\"");
    assert_refused("d.json", "[[\"a\",1],[\"b\"]]", "item 2: expected a list of 2 values, found 1");
    assert_refused("d.json", "{\"text\":[\"a\"\n\"b\"]}", "d.json:2:1: not valid JSON");
}

static void other_encodings_are_read_when_named(void **state)
{
    (void)state;
    const char *table = "text\ncaf\xE9 \x80\n";
    assert_fails(try_read("d.csv", table, unlabelled), QRT_INVALID, "{encoding} windows-1252");
    data_options options = {.encoding = "windows-1252"};
    assert_string_equal(rows_of("d.csv", table, options), "café €|");
    assert_string_equal(rows_of("d.csv", "\xEF\xBB\xBFtext\né\n", options), "é|");
    assert_fails(try_read("d.csv", "text\n\x81\n", options), QRT_INVALID, "2: not windows-1252");
    options.labelled = true;
    options.labels = test_write_text("labels", "\xE8\n");
    assert_string_equal(rows_of("d.csv", table, options), "café €=è|");
    assert_fails(try_read("d.csv", table, (data_options){.encoding = "excel"}), QRT_UNSUPPORTED,
                 "there is no encoding \"excel\"");
}

static void foreign_formats_are_known_by_their_content(void **state)
{
    (void)state;
    static const char *const starts[][2] = {{"PAR1\x15\xFF", "pandas.read_parquet("},
                                            {"ARROW1", "pandas.read_feather("},
                                            {"\xFF\xFF\xFF\xFF", "open_stream("},
                                            {"PK\3\4 xl/workbook.xml", "pandas.read_excel("},
                                            {"PK\3\4", "ZIP archive"}};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        assert_fails(try_read("d.csv", starts[i][0], unlabelled), QRT_UNSUPPORTED, starts[i][1]);
    assert_fails(try_read("d.csv.tar.gz", "", unlabelled), QRT_UNSUPPORTED, "a tar archive");
    assert_fails(try_read("d.csv.zip", "", unlabelled), QRT_UNSUPPORTED, "a ZIP archive");
    assert_fails(try_read("Al's $1.parquet", "", unlabelled), QRT_UNSUPPORTED,
                 "Al\\x27s \\x241.parquet')");
    assert_string_equal(rows_of("d.txt", "PAR1 is a receptor.\nBZh9\n", unlabelled),
                        "PAR1 is a receptor.|BZh9|");
}

static void the_limit_stops_before_later_faults(void **state)
{
    (void)state;
    const data_options two = {.limit = 2};
    assert_string_equal(rows_of("d.csv", "text\na\nb\n\"", two), "a|b|");
    assert_string_equal(rows_of("d.jsonl", "{\"text\":\"a\"}\n{\"text\":\"b\"}\n{", two), "a|b|");
    assert_string_equal(rows_of("d.txt", "a\nb\nc", two), "a|b|");
}

static void json_lines_give_labels_of_any_type(void **state)
{
    (void)state;
    assert_rows(
        "d.jsonl",
        "{\"Text\": \"\\u00e9\\n\", \"label\": 1}\r\n\r\n{\"label\": \"yes\", \"Text\": \"b\"}\n"
        "{\"Text\":\"\",\"label\":true}\n{\"Text\":\"d\",\"label\":[0,\"x\"]}",
        "é\n=1|b=yes|=true|d=[0,x]|");
}

static void faults_in_json_lines_give_their_line(void **state)
{
    (void)state;
    const char *first = "{\"text\": \"a\", \"label\": 1}\n";
    static const char *const faults[][2] = {
        {"{\"text\": \"b\"}", "d.jsonl:2: the key \"label\" is missing"},
        {"{\"text\": Infinity, \"label\": 1}", "d.jsonl:2: \"text\" must be text"},
        {"{\"x\": NaN, \"y\": nan}", "d.jsonl:2:19: not valid JSON"},
        {"{\"text\": \"b\", \"label\": {}}", "d.jsonl:2: \"label\" must be a number"},
        {"{\"text\":\"b\",\"label\":[1e14,1e14,1e14]}", "d.jsonl:2: write the label without"},
        {"{\"text\": \"b\",", "d.jsonl:2:13: not valid JSON"},
        {"{\"text\": \"b\"\r{}",
         "d.jsonl:3:1: not valid JSON: '}' expected near '{', in the value that starts on line 2"},
        {"[1]", "d.jsonl:2: expected an object"}};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        assert_refused("d.jsonl", arena_printf(test_arena, "%s%s", first, faults[i][0]),
                       faults[i][1]);
}

static void json_rows_may_be_indented_or_in_one_list(void **state)
{
    (void)state;
    static const char *const forms[] = {
        "[{\"text\":\"a\",\"label\":1},{\"text\":\"b\",\"label\":0}]",
        "\xEF\xBB\xBF[\r\n {\r\n  \"text\": \"a\",\r\n  \"label\": 1\r\n } ,\r\n {\"label\": 0, "
        "\"text\": \"b\"}\r\n]\r\n",
        "{\n  \"text\": \"a\",\n  \"label\": 1\n}\n{\n  \"text\": \"b\",\n  \"label\": 0\n}\n"};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        assert_rows("d.json", forms[i], "a=1|b=0|");
        assert_rows("d", forms[i], "a=1|b=0|");
    }
    assert_string_equal(dataset_place(test_arena, dataset_from("d.json", forms[0], labelled), 1),
                        test_path("d.json: item 2"));
    assert_refused("d.json", "[{\"text\":\"a\",\"label\":1},{\"text\":\"b\"}]",
                   "d.json: item 2: the key \"label\" is missing");
    assert_refused("d.json", "[{\"text\":\"a\",\"label\":1}",
                   "d.json:1:24: not valid JSON: ',' or ']'");
    assert_refused("d.json", "[{\"text\":\"a\",\"label\":1}] x",
                   "d.json:1:26: not valid JSON: end of file");
    assert_refused("d.json", "[]", "there are no samples");
}

static void every_row_of_a_long_file_keeps_its_cells_and_its_line(void **state)
{
    (void)state;
    enum { ROWS = 3000 };
    char_list file = {0};
    const char *texts[ROWS];
    size_t lines[ROWS];
    chars_append(test_arena, &file, span_of("label\tsentence1\tsentence2\n"));
    for (size_t i = 0, line = 2; i < ROWS; i++, line++) {
        bool gap = test_random(50) == 0;
        int length = (int)test_random(test_random(100) ? 20 : 3000);
        texts[i] = arena_printf(test_arena, "%0*zu", length, i);
        lines[i] = line += gap;
        chars_append(test_arena, &file,
                     span_of(arena_printf(test_arena, "%s%zu\t%s\tp%zu\n", gap ? "\n" : "", i % 7,
                                          texts[i], i)));
    }
    const dataset *data =
        dataset_from("d.tsv", arena_text(test_arena, file.items, file.count), labelled);
    assert_int_equal(data->count, ROWS);
    for (size_t i = 0; i < ROWS; i++) {
        assert_string_equal(dataset_text(data, i), texts[i]);
        assert_string_equal(dataset_pair(data, i), arena_printf(test_arena, "p%zu", i));
        assert_int_equal(*dataset_label(test_arena, data, i), '0' + i % 7);
        assert_string_equal(dataset_place(test_arena, data, i),
                            arena_printf(test_arena, "%s:%zu", data->path, lines[i]));
    }
}

static void plain_lines_are_samples_whatever_they_hold(void **state)
{
    (void)state;
    const char *lines = "Review, please\r\n\r\n\"a\tb\nc";
    assert_string_equal(rows_of("d.txt", lines, (data_options){0}), "Review, please|\"a\tb|c|");
    assert_refused("d.txt", lines, "plain lines have no labels");
}

static void a_file_without_samples_is_an_error(void **state)
{
    (void)state;
    assert_refused("d.tsv", "", "d.tsv: there are no samples");
    assert_refused("d.csv", "text,label\n\n", "d.csv: there are no samples");
    assert_refused("d.jsonl", "\n", "d.jsonl: there are no samples");
    assert_fails(try_read("d.xlsx", "PK", labelled), QRT_UNSUPPORTED, ".xlsx");
}

static void typed_text_must_be_utf8(void **state)
{
    (void)state;
    dataset *data;
    assert_fails(dataset_of_text(test_arena, "a", "caf\xE9", &data, &test_error), QRT_INVALID,
                 "UTF-8");
    assert_ok(dataset_of_text(test_arena, "a", "é", &data, &test_error));
    assert_string_equal(dataset_pair(data, 0), "é");
}

static void the_first_axis_of_arrays_counts_samples(void **state)
{
    (void)state;
    int64_t numbers[] = {4, 5, 6, 7};
    named_tensor arrays[] = {{"labels", {QRT_I64, 1, {2}, numbers}},
                             {"x", {QRT_I64, 2, {2, 2}, numbers}}};
    const char *path = test_path("d.npz");
    dataset *data;
    assert_ok(npz_write(path, arrays, 2, &test_error));
    assert_ok(dataset_read(test_arena, path, &labelled, &data, &test_error));
    assert_int_equal(data->count, 2);
    assert_string_equal(dataset_label(test_arena, data, 1), "5");
}

static void random_bytes_are_read_or_refused_but_never_overrun(void **state)
{
    (void)state;
    static const char *const parts[] = {"text", "label", "a",  ",",  "\t",
                                        ";",    "\"",    "\n", "\r", " "};
    static const char *const names[] = {"d.csv", "d.tsv", "d.txt"};
    for (int trial = 0; trial < 600; trial++) {
        const char *content = trial % 2 ? "label,text\n" : "text\n";
        for (uint32_t count = test_random(12); count > 0; count--)
            content =
                arena_printf(test_arena, "%s%s", content, parts[test_random(COUNT_OF(parts))]);
        dataset *data;
        const char *path = test_write_text(names[test_random(COUNT_OF(names))], content);
        if (dataset_read(test_arena, path, &(data_options){0}, &data, &test_error) == QRT_OK)
            assert_true(strlen(dataset_text(data, data->count - 1)) <= strlen(content));
        else
            assert_non_null(strstr(test_error.message, path));
    }
}

static data_options labels_in(const char *content)
{
    return (data_options){.labelled = true, .labels = test_write_text("d.ro", content)};
}

static void parallel_files_pair_line_by_line(void **state)
{
    (void)state;
    assert_string_equal(rows_of("d.en", "a\n\nc\n", labels_in("\xEF\xBB\xBFx\r\ny\r\n\r\n")),
                        "a=x|=y|c=|");
    assert_string_equal(rows_of("d.en", "a\nb\n\n \n", labels_in("x\ny")), "a=x|b=y|");
    assert_string_equal(rows_of("d.en", "a\nb", labels_in("x\ny\n\n")), "a=x|b=y|");
    assert_string_equal(rows_of("d.en", "text\tlabel\n", labels_in("x\n")), "text\tlabel=x|");
    assert_string_equal(rows_of("d.csv", "id,text\n1,a\n", labels_in("x\n")), "a=x|");
}

static void unequal_line_counts_are_refused_whatever_the_limit(void **state)
{
    (void)state;
    data_options options = labels_in("x\ny\n");
    options.limit = 1;
    assert_string_equal(rows_of("d.en", "a\nb\n", options), "a=x|");
    assert_fails(try_read("d.en", "a\n\nb\n", options), QRT_INVALID, "d.ro has 2 lines, but");
    assert_non_null(strstr(test_error.message, "d.en gives 3 samples"));
    assert_fails(try_read("d.en", "a\n", options), QRT_INVALID, "d.en gives 1 sample;");
}

static void the_options_choose_among_the_languages_of_a_translation(void **state)
{
    (void)state;
    const char *two = "{\"id\": 1, \"translation\": {\"en\": \"a\", \"ro\": \"x\"}}\n"
                      "{\"translation\": {\"ro\": \"\", \"en\": \"b\"}}";
    data_options options = {.labelled = true, .source_lang = "EN"};
    assert_string_equal(rows_of("d.jsonl", two, options), "a=x|b=|");
    assert_string_equal(rows_of("d.json", two, (data_options){.target_lang = "en"}), "x||");
    assert_refused("d.jsonl", two, "\"en\", \"ro\"; choose with {source_lang} and {target_lang}");

    const char *three = "{\"translation\": {\"de\": \"\", \"en\": \"a\", \"ro\": null}}";
    assert_fails(try_read("d.jsonl", three, options), QRT_INVALID, "choose with {target_lang}");
    options.target_lang = "ro";
    assert_fails(try_read("d.jsonl", three, options), QRT_INVALID, "1: \"ro\" must be text");
    options.target_lang = "fr";
    assert_fails(try_read("d.jsonl", two, options), QRT_INVALID, "no language \"fr\" among");
    options.target_lang = "en";
    assert_fails(try_read("d.jsonl", two, options), QRT_INVALID, "the same language");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(parallel_files_pair_line_by_line),
        TEST(unequal_line_counts_are_refused_whatever_the_limit),
        TEST(the_options_choose_among_the_languages_of_a_translation),
        TEST(quotes_in_glue_files_are_text),
        TEST(a_tsv_that_a_spreadsheet_has_quoted_is_unquoted),
        TEST(a_table_reads_the_same_however_it_was_saved),
        TEST(random_cells_survive_csv_quoting),
        TEST(a_stray_quote_never_swallows_rows),
        TEST(a_row_of_another_width_is_an_error_with_its_line),
        TEST(pairs_are_found_by_their_usual_names),
        TEST(options_name_or_number_the_columns),
        TEST(a_missing_or_doubtful_column_is_an_error_that_names_the_flag),
        TEST(labels_are_not_looked_for_unless_needed),
        TEST(a_row_of_empty_cells_is_a_sample_unless_labels_are_needed),
        TEST(a_total_is_never_scored),
        TEST(ids_keep_their_spelling),
        TEST(one_column_under_a_usual_name_has_a_header_whatever_the_file_is_called),
        TEST(text_with_tabs_on_most_lines_is_not_prose),
        TEST(a_title_that_is_a_usual_name_is_not_the_header),
        TEST(a_lone_column_is_the_text_if_its_first_row_is_evidently_a_name),
        TEST(a_usual_name_does_not_win_over_the_column_that_holds_the_text),
        TEST(a_generator_knows_sources_and_summaries),
        TEST(a_json_row_that_lacks_its_text_has_an_empty_one),
        TEST(a_first_row_of_unknown_names_is_judged_by_the_rows_below),
        TEST(text_with_regular_columns_is_a_table_whatever_its_name),
        TEST(a_column_that_may_be_half_of_a_pair_is_never_dropped_or_joined_unasked),
        TEST(an_embedder_calibrates_on_both_texts_of_a_pair),
        TEST(json_tables_are_read_in_every_layout),
        TEST(other_encodings_are_read_when_named),
        TEST(foreign_formats_are_known_by_their_content),
        TEST(the_limit_stops_before_later_faults),
        TEST(json_lines_give_labels_of_any_type),
        TEST(json_rows_may_be_indented_or_in_one_list),
        TEST(every_row_of_a_long_file_keeps_its_cells_and_its_line),
        TEST(faults_in_json_lines_give_their_line),
        TEST(plain_lines_are_samples_whatever_they_hold),
        TEST(a_file_without_samples_is_an_error),
        TEST(typed_text_must_be_utf8),
        TEST(the_first_axis_of_arrays_counts_samples),
        TEST(random_bytes_are_read_or_refused_but_never_overrun),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
