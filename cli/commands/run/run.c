#include "cli/commands/run/run.h"

#include "cli/profile.h"

const option text_option = {.name = "text",
                            .kind = OPTION_TEXT,
                            .placeholder = "TEXT",
                            .help = "One text to classify, score, embed or translate."};
const option text_pair_option = {.name = "text_pair",
                                 .kind = OPTION_TEXT,
                                 .placeholder = "TEXT",
                                 .help = "The second text of a pair."};
const option question_option = {.name = "question",
                                .kind = OPTION_TEXT,
                                .placeholder = "TEXT",
                                .help = "A question to answer from --context."};
const option context_option = {.name = "context",
                               .kind = OPTION_TEXT,
                               .placeholder = "TEXT",
                               .help = "The text that holds the answer, of any length."};
const option image_option = {.name = "image",
                             .placeholder = "FILE",
                             .is_path = true,
                             .help = "One JPEG, PNG or WebP image."};
const option npz_input_option = {.name = "-i",
                                 .alias = "input",
                                 .placeholder = "IN.npz",
                                 .is_path = true,
                                 .help = "An array for each model input, by name."};
const option npz_output_option = {.name = "-o",
                                  .alias = "output",
                                  .placeholder = "OUT.npz",
                                  .is_path = true,
                                  .help = "With -i: write the outputs to this file."};
static const option profile_option = {
    .name = "profile",
    .kind = OPTION_SWITCH,
    .help =
        "Show each node's device, precision, kernel and time; with --data, for the last batch."};

static const option *const *const sources =
    OPTIONS(&text_option, &question_option, &image_option, &data_option, &npz_input_option);

json_t *new_result(const run_context *c)
{
    json_t *result = json_keep(c->arena, json_object());
    put(result, "device", text_json(c->arena, session_device(c->runner.session)));
    return result;
}

void print_with_profile(const run_context *c, json_t *result)
{
    if (c->options.session.profile) {
        const profile p = profile_of(c->arena, c->run.request);
        profile_put(c->arena, &p, result);
    }
    print_json(result);
}

void print_profile_table(const run_context *c)
{
    if (!c->options.session.profile)
        return;
    const profile p = profile_of(c->arena, c->run.request);
    putchar('\n');
    profile_print(c->arena, &p);
}

static qrt_status check(const arguments *args, qrt_error *error)
{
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
    if (source != &npz_input_option)
        return refuse_options(args, OPTIONS(&npz_output_option), "needs -i", error);
    return refuse_options(args, options_of(args->arena, GROUPS(&task_group)),
                          "needs --text or --data", error);
}

static qrt_status run(arena *a, const arguments *args, qrt_error *error)
{
    run_context c = {.arena = a, .args = args, .options = job_options_from(args)};
    c.options.session.profile = option_on(args, &profile_option);
    const option *source = option_among(args, sources);
    return source == &npz_input_option ? run_arrays(&c, error) : run_samples(&c, source, error);
}

static const option_group own_group = {
    "Input and output",
    .options = OPTIONS(&text_option, &text_pair_option, &question_option, &context_option,
                       &image_option, &data_option, &limit_option, &batch_option, &npz_input_option,
                       &npz_output_option, &profile_option)};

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
    .required = OPTIONS(&model_operand),
    .check = check,
    .run = run,
};
