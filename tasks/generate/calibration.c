#include "tasks/generate/generate.h"

#include "core/base/order.h"
#include "tasks/generate/generator.h"
#include "tasks/generate/settings.h"

enum { MOST_MADE_UP_TOKENS = 24, LONGEST_INSTRUCTION = 80 };

typedef LIST(batch) batch_list;

static tensor row_of_ids(arena *a, size_t length)
{
    return (tensor){QRT_I64, 2, {1, (int64_t)length}, ARENA_NEW(a, int64_t, length)};
}

static batch with_output(arena *a, const task *t, const batch *from, size_t row,
                         search_output output)
{
    size_t length = 0;
    while (length < from->length && from->real[row * from->length + length])
        length++;
    named_tensor *inputs = ARENA_NEW(a, named_tensor, SEQ2SEQ_INPUTS);
    for (size_t i = 0; i < SEQ2SEQ_DECODER_IDS; i++) {
        inputs[i] = (named_tensor){seq2seq_input_names[i], row_of_ids(a, length)};
        const int64_t *padded = from->inputs[i].tensor.data;
        memcpy(inputs[i].tensor.data, padded + row * from->length, length * sizeof *padded);
    }
    named_tensor *decoder = &inputs[SEQ2SEQ_DECODER_IDS];
    *decoder =
        (named_tensor){seq2seq_input_names[SEQ2SEQ_DECODER_IDS], row_of_ids(a, output.length)};
    int64_t *seen = decoder->tensor.data;
    for (size_t i = 0; i < output.length; i++)
        seen[i] = i ? output.tokens[i - 1] : ((const search_settings *)t->settings)->start_token;
    return (batch){.inputs = inputs,
                   .input_count = SEQ2SEQ_INPUTS,
                   .samples = 1,
                   .indices = arena_copy(a, &from->indices[row], sizeof *from->indices),
                   .rows = 1,
                   .length = length};
}

qrt_status calibration_complete(arena *a, const task *t, const graph *g,
                                const session_options *options, batch_source **source,
                                qrt_error *error)
{
    arena *scratch = arena_create(a);
    qrt_request *request;
    TRY(task_request(scratch, t, g, options, &request, error));
    search_settings greedy = *(const search_settings *)t->settings;
    greedy.beams = 1;
    search_settings_shorten(&greedy);
    const generator *results = generator_attach(scratch, request, &greedy, NULL, NULL);
    batch_list completed = {0};
    for (;;) {
        batch b;
        TRY(batches_run_next(*source, request, &b, error));
        if (b.samples == 0)
            break;
        for (size_t row = 0; row < b.samples; row++)
            LIST_PUSH(a, completed, with_output(a, t, &b, row, generator_result(results, row)));
    }
    arena_destroy(scratch);
    *source = batches_listed(a, t, completed.items, completed.count);
    return QRT_OK;
}

/* The instruction that starts `text`, such as "translate English to German: ", or "". */
static const char *instruction_in(arena *a, const char *text)
{
    const char *end = strstr(text, ": ");
    const size_t length = end ? (size_t)(end - text) + strlen(": ") : 0;
    return arena_text(a, text, length <= LONGEST_INSTRUCTION ? length : 0);
}

task *task_for_timing(arena *a, const task *t)
{
    task *copy = task_copy(a, t);
    search_settings_shorten(copy->settings);
    copy->refusal = NULL;
    return copy;
}

task *task_for_comparing(arena *a, const task *t)
{
    task *copy = task_copy(a, t);
    search_settings *search = copy->settings;
    search->cuts_loops = search->limit_origin == LIMIT_FROM_QRT;
    return copy;
}

task *task_for_made_up_prompts(arena *a, const task *t, const dataset *real)
{
    task *copy = task_for_timing(a, t);
    search_settings *search = copy->settings;
    search->max_new_tokens = least_size(search->max_new_tokens, MOST_MADE_UP_TOKENS);
    search->min_new_tokens = least_size(search->min_new_tokens, MOST_MADE_UP_TOKENS);
    if (real && !t->prefix)
        copy->prefix = instruction_in(a, dataset_text(real, 0));
    return copy;
}
