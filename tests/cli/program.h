/* Runs the qrt program in the test's scratch folder, so that names are relative to it. */
#ifndef QRT_TESTS_CLI_PROGRAM_H
#define QRT_TESTS_CLI_PROGRAM_H

#include "core/base/json.h"
#include "core/base/tensor.h"
#include "tests/support/test.h"
#include "tests/support/tiny_model.h"

#include <sys/types.h>

enum { FAILED = 1, BAD_USAGE = 2, SIGNALLED = 128 };

/* Zero is the default throughout. */
typedef struct surroundings {
    const char *variable;  /* "NAME=value" */
    const char *output;    /* takes standard output, which is then not captured */
    const char *errors;    /* likewise, standard error */
    bool errors_closed;    /* there is no standard error */
    size_t max_file_bytes; /* stands in for a full disk */
} surroundings;

typedef struct outcome {
    int status; /* the exit status, or SIGNALLED plus the signal */
    const char *out, *err;
} outcome;

pid_t program_start(surroundings around, const char *const *words);
outcome program_finish(pid_t child);

#define QRT(...) program_finish(program_start((surroundings){0}, WORDS(__VA_ARGS__)))
#define QRT_WITH(around, ...) program_finish(program_start(around, WORDS(__VA_ARGS__)))

/* These assert success with nothing on standard error, and give standard output. */
#define QRT_TEXT(...) succeeded(QRT(__VA_ARGS__), __FILE__, __LINE__)
#define QRT_JSON(...) parse_json(QRT_TEXT(__VA_ARGS__, "--json"))
const char *succeeded(outcome o, const char *file, int line);

/* The exit status, no results, and a single line "qrt: ..." that has `cause` in it. */
#define assert_refused(o, status, cause) check_refused(o, status, cause, __FILE__, __LINE__)
void check_refused(outcome o, int status, const char *cause, const char *file, int line);

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);

json_t *parse_json(const char *text);
json_t *parse_json_lines(const char *text); /* an array */

/* `path` is keys and indices, as in "devices.0.name". It must exist, and have the type asked. */
json_t *item_at(const json_t *json, const char *path);
double number_at(const json_t *json, const char *path);
const char *text_at(const json_t *json, const char *path);

/* The name of one of the layers that a report of `quantize` has in float. */
const char *kept_in_float(const json_t *report, size_t index);

const char *read_text(const char *name);

/* Whether two files have the same bytes. */
bool same_content(const char *left, const char *right);

/* In the tiny model in `folder`, pins one input of PLANTED_LAYER at 3,000, and zeroes the weights
 * that read it. */
#define PLANTED_LAYER "bert.encoder.layer.1.output.dense"
void plant_outlier(const char *folder);

/* Writes a TSV of random sentences, labelled 0 and 1 in turn. */
void write_sentences(const char *name, size_t count);

/* The tiny model's inputs, each of [samples, tokens]: ids that
 * count up from 5, a mask of ones and types of zero. */
enum { TINY_INPUTS = 3 };
void make_inputs(named_tensor inputs[TINY_INPUTS], int64_t samples, int64_t tokens);
void write_arrays(const char *name, const named_tensor *arrays, size_t count);

#endif
