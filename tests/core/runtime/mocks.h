/* Setting up mock_plugin.c's devices, and a small model for them. */
#ifndef QRT_TESTS_MOCKS_H
#define QRT_TESTS_MOCKS_H

#include "tests/support/running.h"

#define MOCK_FILE "file = " BUILD_DIR "/mocks/libmock.so\n"
#define REMOTE_FILE "file = " BUILD_DIR "/mocks/libremote.so\n"

/* Makes `ini` the plugins.ini of QRT_PLUGIN_PATH, with an empty cache and an empty log.
 * The folder of test_path becomes the current one. */
void use_plugins(const char *ini);

/* Whether qrt has logged a message with these words since use_plugins. */
bool has_logged(const char *words);

/* The file's text, or "" if it is absent. */
const char *text_of(const char *name);

void await_file(const char *name);

/* y = Relu(x [rows, 2] * [[1, 2], [3, -4]]) */
graph *mock_model(void);
void set_mock_input(qrt_request *request);
void assert_mock_output(const qrt_request *request);
void run_mock_model(qrt_request *request);

#endif
