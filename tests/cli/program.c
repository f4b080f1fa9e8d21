#include "tests/cli/program.h"

#include "core/formats/numpy/npz.h"

#include <ctype.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_CAPTURED_BYTES = 1 << 24, EXEC_FAILED = 127, FIRST_WORD_ID = 5 };

static const char out_name[] = ".stdout", err_name[] = ".stderr";

_Noreturn static void become_program(surroundings around, const char *folder, char **argv)
{
    const struct rlimit limit = {around.max_file_bytes, around.max_file_bytes};
    signal(SIGINT, SIG_DFL);
    if (chdir(folder) == 0 && freopen(around.output ? around.output : out_name, "w", stdout) &&
        freopen(around.errors ? around.errors : err_name, "w", stderr) &&
        (!around.errors_closed || close(STDERR_FILENO) == 0) &&
        (!around.variable || putenv((char *)around.variable) == 0) &&
        (!around.max_file_bytes || setrlimit(RLIMIT_FSIZE, &limit) == 0))
        execv(argv[0], argv);
    _exit(EXEC_FAILED);
}

pid_t program_start(surroundings around, const char *const *words)
{
    LIST(char *) argv = {0};
    LIST_PUSH(test_arena, argv, BUILD_DIR "/bin/qrt");
    for (; *words; words++)
        LIST_PUSH(test_arena, argv, (char *)*words);
    LIST_PUSH(test_arena, argv, NULL);
    test_write_text(out_name, "");
    test_write_text(err_name, "");
    const char *folder = test_path(".");
    fflush(NULL);
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0)
        become_program(around, folder, argv.items);
    return child;
}

const char *kept_in_float(const json_t *report, size_t index)
{
    index += (size_t)number_at(report, "quantized");
    const json_t *layer = item_at(report, arena_printf(test_arena, "layers.%zu", index));
    assert_string_equal(text_at(layer, "approach"), "float");
    return text_at(layer, "node");
}

const char *read_text(const char *name)
{
    char *text;
    size_t size;
    assert_ok(
        file_read_text(test_arena, test_path(name), MAX_CAPTURED_BYTES, &text, &size, &test_error));
    return text;
}

bool same_content(const char *left, const char *right)
{
    const bytes l = test_content(left), r = test_content(right);
    return l.size == r.size && memcmp(l.data, r.data, l.size) == 0;
}

void plant_outlier(const char *folder)
{
    const char *name = path_join(test_arena, folder, "model.safetensors");
    const bytes original = test_content(name);
    char *copy = arena_copy(test_arena, original.data, original.size);
    const size_t start = sizeof(uint64_t), header_bytes = *(uint64_t *)copy;
    const json_t *header = parse_json(arena_text(test_arena, copy + start, header_bytes));
    const char *const tensors[] = {"bert.encoder.layer.1.intermediate.dense.bias",
                                   PLANTED_LAYER ".weight"};
    float *numbers[2];
    for (size_t i = 0; i < 2; i++)
        numbers[i] =
            (float *)(copy + start + header_bytes +
                      (size_t)number_at(json_object_get(header, tensors[i]), "data_offsets.0"));
    numbers[0][0] = 3000;
    for (size_t row = 0; row < TINY_HIDDEN; row++)
        numbers[1][row * TINY_INTERMEDIATE] = 0;
    test_write(name, copy, original.size);
}

outcome program_finish(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    const outcome o = {WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status),
                       read_text(out_name), read_text(err_name)};
    /* No option's name may reach the user unspelled, as text or in JSON. */
    assert_false(strstr(o.out, OPTION_START) || strstr(o.err, OPTION_START) ||
                 strstr(o.out, "\\u001E"));
    return o;
}

static void report(outcome o, const char *file, int line)
{
    print_error("status %d\nstandard output: %s\nstandard error: %s\n", o.status, o.out, o.err);
    _fail(file, line);
}

const char *succeeded(outcome o, const char *file, int line)
{
    if (o.status != 0 || o.err[0])
        report(o, file, line);
    return o.out;
}

void check_refused(outcome o, int status, const char *cause, const char *file, int line)
{
    const bool one_line = strcspn(o.err, "\n") + 1 == strlen(o.err);
    if (o.status != status || o.out[0] || !one_line || strstr(o.err, "qrt: ") != o.err ||
        !strstr(o.err, cause))
        report(o, file, line);
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (strstr(text, part))
        return;
    print_error("\"%s\" is not in: %s\n", part, text);
    _fail(file, line);
}

json_t *parse_json(const char *text)
{
    json_t *json;
    assert_ok(json_read_bytes(test_arena, "output", text, strlen(text), &json, &test_error));
    return json;
}

json_t *parse_json_lines(const char *text)
{
    json_t *lines = json_keep(test_arena, json_array());
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        json_array_append(lines, parse_json(arena_text(test_arena, text, (size_t)(end - text))));
    assert_string_equal(text, "");
    return lines;
}

json_t *item_at(const json_t *json, const char *path)
{
    const size_t length = strcspn(path, ".");
    json_t *item = isdigit((unsigned char)path[0]) ? json_array_get(json, strtoul(path, NULL, 10))
                                                   : json_object_getn(json, path, length);
    if (!item)
        fail_msg("no \"%s\" in the JSON", path);
    return path[length] ? item_at(item, path + length + 1) : item;
}

double number_at(const json_t *json, const char *path)
{
    assert_true(json_is_number(item_at(json, path)));
    return json_number_value(item_at(json, path));
}

const char *text_at(const json_t *json, const char *path)
{
    assert_true(json_is_string(item_at(json, path)));
    return json_string_value(item_at(json, path));
}

void write_sentences(const char *name, size_t count)
{
    FILE *stream = fopen(test_path(name), "w");
    assert_non_null(stream);
    fputs("sentence\tlabel\n", stream);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "%s\t%zu\n", tiny_sentence(), i % 2);
    assert_int_equal(fclose(stream), 0);
}

void make_inputs(named_tensor inputs[TINY_INPUTS], int64_t samples, int64_t tokens)
{
    static const char *const names[] = {"input_ids", "attention_mask", "token_type_ids"};
    for (size_t i = 0; i < TINY_INPUTS; i++)
        inputs[i] = (named_tensor){
            names[i],
            {QRT_I64, 2, {samples, tokens}, ARENA_NEW(test_arena, int64_t, samples * tokens)}};
    int64_t *ids = inputs[0].tensor.data, *mask = inputs[1].tensor.data;
    for (int64_t i = 0; i < samples * tokens; i++) {
        ids[i] = FIRST_WORD_ID + i % (TINY_VOCABULARY - FIRST_WORD_ID);
        mask[i] = 1;
    }
}

void write_arrays(const char *name, const named_tensor *arrays, size_t count)
{
    assert_ok(npz_write(test_path(name), arrays, count, &test_error));
}
