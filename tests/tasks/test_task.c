#include "tests/support/tiny_model.h"
#include "tests/tasks/fixture.h"

#include <sys/stat.h>

static dataset *some_text(void)
{
    return dataset_from("d.txt", "a\n", (data_options){0});
}

static task *open_lookup(lookup_spec spec, task_options options)
{
    model m = lookup_model(spec);
    return task_for(&m, options, some_text());
}

static qrt_status try_open(lookup_spec spec, task_options options)
{
    model m = lookup_model(spec);
    task *t;
    return task_open(test_arena, &m, &options, some_text(), &t, &test_error);
}

static task *open_checkpoint(const char *name, tiny_head head)
{
    model m;
    assert_ok(model_read(test_arena, tiny_model(name, head), &m, &test_error));
    return task_for(&m, (task_options){0}, some_text());
}

static void a_checkpoint_gives_its_task_labels_and_length(void **state)
{
    (void)state;
    const task *t = open_checkpoint("classifier", TINY_CLASSIFIER);
    assert_int_equal(t->type, task_type_named("classification"));
    assert_string_equal(t->labels[1], "POSITIVE");
    assert_int_equal(t->max_length, TINY_POSITIONS);

    t = open_checkpoint("encoder", TINY_ENCODER);
    assert_int_equal(t->type, task_type_named("embedding"));
    assert_string_equal(t->output_name, "last_hidden_state");

    t = open_checkpoint("answerer", TINY_ANSWERER);
    assert_int_equal(t->type, task_type_named("question-answering"));
}

static void the_output_and_the_problem_type_decide_the_task(void **state)
{
    (void)state;
    const struct {
        lookup_spec spec;
        const task_type *type;
    } cases[] = {
        {{.output = "output_0"}, task_type_named("classification")},
        {{.width = 1}, task_type_named("regression")},
        {{.config = "{\"problem_type\": \"regression\"}"}, task_type_named("regression")},
        {{.config = "{\"problem_type\": \"multi_label_classification\"}"},
         task_type_named("multi-label")},
        {{.output = "sentence_embedding"}, task_type_named("embedding")},
        {{.per_token = true, .output = "output_0"}, task_type_named("embedding")},
        {{.per_token = true, .output = "output_0", .config = "{\"hidden_size\": 64}"},
         &unknown_task},
        {{.per_token = true, .config = "{\"architectures\": [\"XForTokenClassification\"]}"},
         task_type_named("token-classification")},
        {{.per_token = true}, &unknown_task}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(open_lookup(cases[i].spec, (task_options){0})->type, cases[i].type);
}

static void the_task_can_be_set_if_the_output_suits_it(void **state)
{
    (void)state;
    const task_options multi_label = {.task = "Multi-Label"};
    assert_int_equal(open_lookup((lookup_spec){0}, multi_label)->type,
                     task_type_named("multi-label"));
    assert_fails(try_open((lookup_spec){.per_token = true}, multi_label), QRT_INVALID,
                 "does not suit multi-label");
    assert_fails(try_open((lookup_spec){0}, (task_options){.task = "poetry"}), QRT_INVALID,
                 "{task}");
}

static void roles_are_read_from_tensorflows_names(void **state)
{
    (void)state;
    lookup_spec spec = {.inputs = {"input_ids:0", "segment_ids:0", "input_mask:0", "unique_ids:0"}};
    const task *t = open_lookup(spec, (task_options){0});
    const input_role roles[] = {ROLE_IDS, ROLE_TYPES, ROLE_MASK, ROLE_ZEROS};
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        assert_int_equal(t->inputs[i].role, roles[i]);
}

static void inputs_of_unknown_names_need_binds(void **state)
{
    (void)state;
    const lookup_spec spec = {.inputs = {"x", "y"}};
    const char *binds[] = {"input_ids=x", "attention_mask=y", NULL};
    const task_options bound = {.binds = binds};
    assert_int_equal(open_lookup(spec, bound)->inputs[1].role, ROLE_MASK);

    static const char *const faults[][2] = {
        {NULL, "{bind} ROLE=y"},
        {"attention_mask=z", "no input \"z\"; it has \"x\", \"y\""},
        {"output=z", "no output \"z\""},
        {"input_ids=y", "both have the role input_ids"},
        {"zeros=x", "two roles"},
        {"y", "ROLE=NAME"}};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        binds[1] = faults[i][0];
        assert_fails(try_open(spec, bound), QRT_INVALID, faults[i][1]);
    }
}

static void the_maximum_length_is_the_option_or_the_least_limit(void **state)
{
    (void)state;
    const task_options plain = {0};
    test_write_text("tokenizer_config.json", "{\"model_max_length\": 1e30}");
    assert_int_equal(open_lookup((lookup_spec){.limit = 40}, plain)->max_length, 40);
    test_write_text("tokenizer_config.json", "{\"model_max_length\": 20}");
    assert_int_equal(open_lookup((lookup_spec){.limit = 40}, plain)->max_length, 20);
    assert_int_equal(open_lookup((lookup_spec){.length = 12}, plain)->max_length, 12);
    assert_int_equal(open_lookup((lookup_spec){0}, (task_options){.max_length = 9})->max_length, 9);
    const task_options longer = {.max_length = 30};
    assert_int_equal(open_lookup((lookup_spec){.limit = 40}, longer)->max_length, 30);
    assert_fails(try_open((lookup_spec){.limit = 40}, (task_options){.max_length = 41}),
                 QRT_INVALID, "takes at most 40 tokens");

    const char *roberta = "{\"tokenizer_class\": \"BertTokenizer\", "
                          "\"model_type\": \"xlm-roberta\", \"max_position_embeddings\": 18}";
    assert_int_equal(open_lookup((lookup_spec){.config = roberta}, plain)->max_length, 16);
    assert_int_equal(open_lookup((lookup_spec){.limit = 18, .config = roberta}, plain)->max_length,
                     16);
}

static void a_bare_file_takes_its_tokenizer_and_labels_from_the_option(void **state)
{
    (void)state;
    model m =
        lookup_model((lookup_spec){.config = "{\"id2label\": {\"1\": \"yes\", \"0\": \"no\"}}"});
    const task_options options = {.tokenizer = m.folder};
    m.folder = NULL;
    assert_string_equal(task_for(&m, options, some_text())->labels[1], "yes");
    task *t;
    assert_fails(task_open(test_arena, &m, &(task_options){0}, some_text(), &t, &test_error),
                 QRT_INVALID, "{tokenizer}");
}

static void label_names_for_another_head_are_not_used(void **state)
{
    (void)state;
    const char *warnings = watch_warnings();
    const lookup_spec spec = {.config = "{\"id2label\": {\"0\": \"only\"}}"};
    assert_string_equal(open_lookup(spec, (task_options){0})->labels[0], "LABEL_0");
    assert_non_null(strstr(warnings, "id2label"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_checkpoint_gives_its_task_labels_and_length),
        TEST(the_output_and_the_problem_type_decide_the_task),
        TEST(the_task_can_be_set_if_the_output_suits_it),
        TEST(roles_are_read_from_tensorflows_names),
        TEST(inputs_of_unknown_names_need_binds),
        TEST(the_maximum_length_is_the_option_or_the_least_limit),
        TEST(a_bare_file_takes_its_tokenizer_and_labels_from_the_option),
        TEST(label_names_for_another_head_are_not_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
