#include "cli/common_options.h"
#include "cli/interrupt.h"
#include "cli/print.h"
#include "cli/profile.h"
#include "core/formats/numpy/npz.h"
#include "jobs/options/task.h"
#include "jobs/report/prediction.h"
#include "jobs/save/protect.h"

enum { VALUES_SHOWN = 8 };

static const option text_option = {.name = "text",
                                   .kind = OPTION_TEXT,
                                   .placeholder = "TEXT",
                                   .help = "One text to classify, score, embed or translate."};
static const option text_pair_option = {.name = "text_pair",
                                        .kind = OPTION_TEXT,
                                        .placeholder = "TEXT",
                                        .help = "The second text of a pair."};
static const option question_option = {.name = "question",
                                       .kind = OPTION_TEXT,
                                       .placeholder = "TEXT",
                                       .help = "A question to answer from --context."};
static const option context_option = {.name = "context",
                                      .kind = OPTION_TEXT,
                                      .placeholder = "TEXT",
                                      .help = "The text that holds the answer, of any length."};
static const option image_option = {
    .name = "image", .placeholder = "FILE", .is_path = true, .help = "One PNG or JPEG image."};
static const option input_option = {.name = "-i",
                                    .alias = "input",
                                    .placeholder = "IN.npz",
                                    .is_path = true,
                                    .help = "Arrays named as the model's inputs."};
static const option output_option = {.name = "-o",
                                     .alias = "output",
                                     .placeholder = "OUT.npz",
                                     .is_path = true,
                                     .help = "With -i: write the outputs there."};
static const option profile_option = {
    .name = "profile",
    .kind = OPTION_SWITCH,
    .help =
        "Show each node's device, precision, kernel and time; with --data, for the last batch."};

static const option *const *const sources =
    OPTIONS(&text_option, &question_option, &image_option, &data_option, &input_option);

typedef struct job {
    arena *arena;
    const arguments *args;
    job_options options;
    runner runner;
    task_run run;
} job;

static json_t *new_result(arena *a, const job *j)
{
    json_t *result = json_keep(a, json_object());
    put(result, "device", text_json(a, session_device(j->runner.session)));
    return result;
}

static void print_with_profile(const job *j, json_t *result)
{
    if (j->options.session.profile) {
        const profile p = profile_of(j->arena, j->run.request);
        profile_put(j->arena, &p, result);
    }
    print_json(result);
}

static void print_profile_table(const job *j)
{
    if (!j->options.session.profile)
        return;
    const profile p = profile_of(j->arena, j->run.request);
    putchar('\n');
    profile_print(j->arena, &p);
}

/* ---- Text and data files ---- */

static json_t *prediction_json(arena *a, const job *j, const prediction *p)
{
    return prediction_report(a, &j->run, session_device(j->runner.session), p, true);
}

static void print_prediction(const job *j, const prediction *p)
{
    const task *t = j->run.task;
    char_list lines = {0};
    if (t->type->describe)
        t->type->describe(j->arena, t, p, &lines);
    else if (p->text && !t->type->generates) /* generated text was printed as it came */
        puts(p->text);
    if (lines.count)
        fwrite(lines.items, 1, lines.count, stdout);
}

static qrt_status print_piece(void *user, size_t index, const char *piece, bool is_last,
                              qrt_error *error)
{
    (void)user;
    (void)index;
    printf("%s%s", piece, is_last ? "\n" : "");
    return flush_results(error);
}

static qrt_status print_only_answer(void *user, const prediction *p, qrt_error *error)
{
    const job *j = user;
    if (wants_json(j->args)) {
        print_with_profile(j, prediction_json(j->arena, j, p));
    } else {
        print_prediction(j, p);
        print_profile_table(j);
    }
    return flush_results(error);
}

static qrt_status print_row(void *user, const prediction *p, qrt_error *error)
{
    const job *j = user;
    arena *scratch = arena_create(j->arena);
    print_json(prediction_json(scratch, j, p));
    arena_destroy(scratch);
    return flush_results(error);
}

/* Leaves the data NULL if `source` names a file of samples. */
static qrt_status read_typed_sample(job *j, const option *source, qrt_error *error)
{
    const char *given = option_text(j->args, source);
    if (source == &image_option)
        j->runner.data = dataset_of_image(j->arena, given);
    else if (source != &data_option)
        return dataset_of_text(
            j->arena, given,
            option_text(j->args, source == &text_option ? &text_pair_option : &context_option),
            &j->runner.data, error);
    return QRT_OK;
}

static qrt_status run_task(job *j, const option *source, qrt_error *error)
{
    const bool many = source == &data_option;
    runner *r = &j->runner;
    TRY(read_typed_sample(j, source, error));
    TRY(runner_open(j->arena, option_text(j->args, &model_operand),
                    many ? option_text(j->args, source) : NULL, &j->options, r, error));
    if (source == &question_option && r->task->type->long_text != LONG_PAIR_IN_EXCERPTS)
        return FAIL(error, QRT_INVALID, "%s is for %s, so it takes {text}, not {question}",
                    r->task->source, r->task->type->name);
    j->run = (task_run){r->task, r->data, .sink = many ? print_row : print_only_answer,
                        .stream = many || wants_json(j->args) ? NULL : print_piece, .user = j};
    TRY(request_create(j->arena, r->session, &j->run.request, error));
    TRY(task_predict(j->arena, j->run, error));
    if (many && j->options.session.profile)
        print_with_profile(j, new_result(j->arena, j));
    return QRT_OK;
}

/* ---- Arrays ---- */

typedef LIST(named_tensor) tensor_list;

static tensor_list outputs_of(const job *j)
{
    tensor_list outputs = {0};
    for (const qrt_tensor *out; (out = qrt_request_output(j->run.request, outputs.count));) {
        tensor t = {.type = out->type, .rank = (int)out->rank, .data = (void *)out->data};
        for (size_t axis = 0; axis < out->rank; axis++)
            t.shape[axis] = out->shape[axis];
        LIST_PUSH(j->arena, outputs, (named_tensor){out->name, t});
    }
    return outputs;
}

static void describe_array(arena *a, const named_tensor *array, bool with_values, json_t *entry)
{
    const tensor *t = &array->tensor;
    put(entry, "name", text_json(a, array->name));
    put(entry, "type", json_string(type_name(t->type)));
    json_t *shape = put(entry, "shape", json_array());
    for (int axis = 0; axis < t->rank; axis++)
        append(shape, json_integer(t->shape[axis]));
    if (!with_values)
        return;
    json_t *values = put(entry, "values", json_array());
    for (int64_t i = 0, count = tensor_count(t); i < count; i++)
        append(values, type_is_float(t->type) ? number_json(element_real(t->data, t->type, i))
                                              : json_integer(element_integer(t->data, t->type, i)));
}

static void print_array(const named_tensor *array)
{
    const tensor *t = &array->tensor;
    const int64_t count = tensor_count(t);
    printf("%s %s %s:", array->name, type_name(t->type), shape_text(t->shape, t->rank).text);
    for (int64_t i = 0; i < count && i < VALUES_SHOWN; i++) {
        if (type_is_float(t->type))
            printf(" %g", element_real(t->data, t->type, i));
        else
            printf(" %lld", (long long)element_integer(t->data, t->type, i));
    }
    puts(count > VALUES_SHOWN ? " ..." : "");
}

static void print_arrays(const job *j, const tensor_list *arrays, bool saved)
{
    if (!wants_json(j->args)) {
        for (size_t i = 0; i < arrays->count; i++)
            print_array(&arrays->items[i]);
        print_profile_table(j);
        return;
    }
    json_t *result = new_result(j->arena, j);
    json_t *outputs = put(result, "outputs", json_array());
    for (size_t i = 0; i < arrays->count; i++)
        describe_array(j->arena, &arrays->items[i], !saved, append(outputs, json_object()));
    print_with_profile(j, result);
}

static qrt_status run_arrays(job *j, qrt_error *error)
{
    const char *input_path = option_text(j->args, &input_option);
    const char *output_path = option_text(j->args, &output_option);
    named_tensor *inputs;
    size_t input_count;
    TRY(load_model(j->arena, option_text(j->args, &model_operand), j->options.session.norm_folding,
                   &j->runner.model, error));
    TRY(npz_read(j->arena, input_path, &inputs, &input_count, error));
    TRY(protect_inputs(j->args, &output_option, &j->runner.model, error));
    TRY(session_create(j->arena, j->runner.model.graph, &j->options.session, &j->runner.session,
                       error));
    TRY(request_create(j->arena, j->runner.session, &j->run.request, error));
    const qrt_status status = request_run_with(j->run.request, inputs, input_count, error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "%s", input_path);

    const tensor_list outputs = outputs_of(j);
    if (output_path) {
        interrupt_defer();
        TRY(npz_write(output_path, outputs.items, outputs.count, error));
    }
    print_arrays(j, &outputs, output_path != NULL);
    return QRT_OK;
}

/* ---- The command ---- */

static qrt_status check(const arguments *args, qrt_error *error)
{
    TRY(require_option(args, &model_operand, error));
    TRY(require_at_most_one(args, sources, error));
    const option *source = option_among(args, sources);
    if (!source)
        return FAIL(
            error, QRT_INVALID,
            "run needs --text TEXT, --question TEXT, --image FILE, --data FILE or -i IN.npz");
    TRY(source == &question_option
            ? require_option(args, &context_option, error)
            : refuse_options(args, OPTIONS(&context_option), "needs --question", error));
    if (source != &text_option)
        TRY(refuse_options(args, OPTIONS(&text_pair_option), "needs --text", error));
    if (source != &data_option) {
        TRY(refuse_options(args, column_group.options, "needs --data", error));
        TRY(refuse_options(args, OPTIONS(&limit_option, &batch_option), "needs --data", error));
    }
    if (source != &input_option)
        return refuse_options(args, OPTIONS(&output_option), "needs -i", error);
    return refuse_options(args, options_of(args->arena, GROUPS(&task_group)),
                          "needs --text or --data", error);
}

static qrt_status run(arena *a, const arguments *args, qrt_error *error)
{
    job j = {.arena = a, .args = args, .options = job_options_from(args)};
    j.options.session.profile = option_on(args, &profile_option);
    const option *source = option_among(args, sources);
    return source == &input_option ? run_arrays(&j, error) : run_task(&j, source, error);
}

static const option_group own_group = {
    "Input and output",
    .options = OPTIONS(&text_option, &text_pair_option, &question_option, &context_option,
                       &image_option, &data_option, &limit_option, &batch_option, &input_option,
                       &output_option, &profile_option)};

const command run_command = {
    .name = "run",
    .summary = "Run a model on a text, an image, a data file or arrays",
    .usage = "run MODEL --text TEXT [--text-pair TEXT]\n"
             "run MODEL --question TEXT --context TEXT\n"
             "run MODEL --image FILE\n"
             "run MODEL --data FILE    (prints a line of JSON for each sample)\n"
             "run MODEL -i IN.npz [-o OUT.npz]",
    .operand = &model_operand,
    .groups = GROUPS(&own_group, &task_group, &column_group, &device_group, &general_group),
    .check = check,
    .run = run,
};
