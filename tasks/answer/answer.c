/* Extractive question answering: the answer is a span of the context. */
#include "tasks/answer/answer.h"
#include "tasks/roles.h"
#include "tasks/text.h"

/* What SQuAD models are usually trained and scored with, in tokens. */
enum { DEFAULT_EXCERPT_LENGTH = 384, DEFAULT_ANSWER_LENGTH = 30 };

static const option max_answer_length_option = {.name = "max_answer_length",
                                                WHOLE_NUMBER(1, MAX_TEXT_TOKENS),
                                                .help =
                                                    "An answer has at most N tokens. Default: 30."};
static const option allow_no_answer_option = {
    .name = "allow_no_answer",
    .kind = OPTION_SWITCH,
    .help = "The answer may be empty, as it always may on SQuAD 2.0 data."};
static const option align_to_words_option = {
    .name = "align_to_words",
    .kind = OPTION_BOOLEAN,
    .help =
        "An answer that starts or ends inside a word is widened to whole words. Default: true."};

/* Whether exactly two outputs have a score for each token. `found` gets their indices in the order
 * of their names, such as "unstack:0" and "unstack:1", which may not be the graph's order. */
static bool find_span_outputs(const graph *g, const task *t, size_t found[2])
{
    const task_input *ids = role_input(t, ROLE_IDS);
    if (!ids || ids->rank != 2)
        return false;
    const dim *sequence = dim_resolve(g->inputs.items[ids - t->inputs]->shape[1]);
    size_t count = 0;
    for (size_t i = 0; i < g->outputs.count; i++) {
        const value *v = g->outputs.items[i].value;
        if (v->rank == 2 && type_is_float(v->type) && dim_resolve(v->shape[1]) == sequence)
            found[count++ > 0] = i;
    }
    if (count == 2 &&
        strverscmp(g->outputs.items[found[0]].name, g->outputs.items[found[1]].name) > 0)
        memcpy(found, (size_t[]){found[1], found[0]}, 2 * sizeof *found);
    return count == 2;
}

static bool detect(const task_setup *s)
{
    return head_name_has(s, "start_logits") || head_name_has(s, "end_logits") ||
           (!s->output_is_bound && find_span_outputs(s->graph, s->task, (size_t[2]){0}));
}

static bool scores_tokens(const graph *g, size_t output)
{
    if (output == NO_OUTPUT)
        return false;
    const value *v = g->outputs.items[output].value;
    return type_is_float(v->type) &&
           (v->rank == 2 || (v->rank == 3 && dim_fixed(dim_resolve(v->shape[2])) == 1));
}

/* If the user has bound one of the two outputs, it holds the start scores. */
static qrt_status open_answerer(const task_setup *s, qrt_error *error)
{
    const graph *g = s->graph;
    task *t = s->task;
    size_t found[] = {head_find_output(g, "start"), head_find_output(g, "end")};
    bool named = found[0] != found[1] && scores_tokens(g, found[0]) && scores_tokens(g, found[1]);
    if (!named && !find_span_outputs(g, t, found))
        return FAIL(error, QRT_INVALID,
                    "%s: question answering needs two outputs that score each token, as the start "
                    "and as the end; see {task}",
                    t->source);
    bool swapped = s->output_is_bound && t->output == found[1];
    t->output = found[swapped];
    t->second_output = found[!swapped];
    *(answer_settings *)t->settings =
        (answer_settings){.max_tokens = DEFAULT_ANSWER_LENGTH, .aligns_to_words = true};
    return QRT_OK;
}

static qrt_status configure(task *t, const arguments *given, qrt_error *error)
{
    answer_settings *s = t->settings;
    s->max_tokens =
        (size_t)option_integer(given, &max_answer_length_option, (int64_t)s->max_tokens);
    s->allow_none = option_integer(given, &allow_no_answer_option, s->allow_none);
    s->aligns_to_words = option_integer(given, &align_to_words_option, s->aligns_to_words);
    if (!t->tokenizer)
        return QRT_OK;
    return tokenizer_require_right_padding(
        t->tokenizer, "so transformers puts the context before the question", error);
}

static qrt_status check_data(const task *t, const dataset *data, qrt_error *error)
{
    if (!data->text)
        return FAIL(error, QRT_INVALID, "%s is not text, which answers are cut from", data->path);
    if (!data->has_pairs)
        return FAIL(error, QRT_INVALID, "%s: %s needs a question and a context, and got one text",
                    data->path, t->source);
    return QRT_OK;
}

static void report(arena *a, const task *t, const dataset *data, const prediction *p, json_t *into)
{
    (void)t;
    const answer_span *found = p->details;
    if (data->ids)
        put(into, "id", text_json(a, data->ids[dataset_origin(data, p->index)]));
    put(into, "answer", text_json(a, p->text));
    put(into, "score", number_json(found->probability));
    const size_t start = span_characters((span){dataset_pair(data, p->index), found->offset});
    put(into, "start", count_json(start));
    put(into, "end", count_json(start + span_characters(span_of(p->text))));
}

const task_type question_answering_task = {
    .name = "question-answering",
    .call = "answer",
    .meaning = OUTPUT_POSITION_SCORES,
    .sets_hash = true,
    .long_text = LONG_PAIR_IN_EXCERPTS,
    .default_length = DEFAULT_EXCERPT_LENGTH,
    .options = OPTIONS(&doc_stride_option, &max_answer_length_option, &allow_no_answer_option,
                       &align_to_words_option),
    .settings_size = sizeof(answer_settings),
    .detect = detect,
    .open = open_answerer,
    .configure = configure,
    .check_data = check_data,
    .predict = answers_predict,
    .report = report,
    .scorer = &answer_scorer};
