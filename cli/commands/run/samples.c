/* `qrt run` on a text, an image or a data file: prints the task's answer for each sample. */
#include "cli/commands/run/run.h"

#include "jobs/report/parts.h"

static json_t *prediction_json(arena *a, const run_context *c, const prediction *p)
{
    return prediction_report(a, &c->run, session_device(c->runner.session), p, true);
}

static void print_prediction(const run_context *c, const prediction *p)
{
    const task *t = c->run.task;
    char_list lines = {0};
    if (t->type->describe)
        t->type->describe(c->arena, t, p, &lines);
    else if (p->text && !t->type->generates) /* generated text was printed as it came */
        puts(p->text);
    if (lines.count)
        fwrite(lines.items, 1, lines.count, stdout);
}

static qrt_status print_piece(void *user, size_t index, const char *piece, bool is_last,
                              qrt_error *error)
{
    (void)user, (void)index;
    printf("%s%s", piece, is_last ? "\n" : "");
    return flush_results(error);
}

static qrt_status print_only_answer(void *user, const prediction *p, qrt_error *error)
{
    const run_context *c = user;
    if (wants_json(c->args)) {
        print_with_profile(c, prediction_json(c->arena, c, p));
    } else {
        print_prediction(c, p);
        print_profile_table(c);
    }
    return flush_results(error);
}

static qrt_status print_row(void *user, const prediction *p, qrt_error *error)
{
    const run_context *c = user;
    arena *scratch = arena_create(c->arena);
    const dataset *data = c->run.data;
    json_t *row = prediction_json(scratch, c, p);
    if (dataset_line(data, p->index))
        put(row, data->is_list ? "item" : "line", count_json(dataset_line(data, p->index)));
    print_json_with(row, "id", dataset_id_json(scratch, data, p->index));
    arena_destroy(scratch);
    return flush_results(error);
}

/* Leaves the data NULL if `source` names a file of samples. */
static qrt_status read_single_sample(run_context *c, const option *source, qrt_error *error)
{
    const char *given = option_text(c->args, source);
    if (source == &image_option)
        c->runner.data = dataset_of_image(c->arena, given);
    else if (source != &data_option)
        return dataset_of_text(
            c->arena, given,
            option_text(c->args, source == &text_option ? &text_pair_option : &context_option),
            &c->runner.data, error);
    return QRT_OK;
}

qrt_status run_samples(run_context *c, const option *source, qrt_error *error)
{
    const bool many = source == &data_option;
    runner *r = &c->runner;
    TRY(read_single_sample(c, source, error));
    TRY(runner_open(c->arena, option_text(c->args, &model_operand),
                    many ? option_text(c->args, source) : NULL, &c->options, r, error));
    if (source == &question_option && r->task->type->long_text != LONG_PAIR_IN_EXCERPTS)
        return FAIL(error, QRT_INVALID, "%s is for %s, so it takes {text}, not {question}",
                    r->task->source, r->task->type->name);
    c->run = (task_run){r->task, r->data, .sink = many ? print_row : print_only_answer,
                        .stream = many || wants_json(c->args) ? NULL : print_piece, .user = c};
    TRY(request_create(c->arena, r->session, &c->run.request, error));
    TRY(task_predict(c->arena, c->run, error));
    if (many && c->options.session.profile)
        print_with_profile(c, new_result(c));
    return QRT_OK;
}
