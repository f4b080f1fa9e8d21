/* What every test program includes. */
#ifndef QRT_TESTS_TEST_H
#define QRT_TESTS_TEST_H

#include "core/base/file.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* A list of texts that ends in NULL: a command's words, or the keys and values of options. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Fresh for each test that is listed with TEST. */
extern arena *test_arena;
extern qrt_error test_error;

#define TEST(function) cmocka_unit_test_setup_teardown(function, test_begin, test_end)
int test_begin(void **state);
int test_end(void **state);

/* For calls that were given &test_error. */
#define assert_ok(call) check_status(call, QRT_OK, NULL, __FILE__, __LINE__)
#define assert_fails(call, status, words) check_status(call, status, words, __FILE__, __LINE__)
void check_status(qrt_status got, qrt_status expected, const char *words, const char *file,
                  int line);

/* A path in a folder that is removed when the test ends; `test_write` also makes the file. */
const char *test_path(const char *name);
const char *test_write(const char *name, const void *content, size_t size);
const char *test_write_text(const char *name, const char *text);

/* The bytes of a file in that folder. */
bytes test_content(const char *name);

/* How many entries any folder has, hidden ones too. */
size_t count_entries(const char *folder);

/* For main: if `relative` is absent from the shared folder (QRT_SHARED_DIR, by default ../shared),
 * says so and exits as skipped. */
void require_shared(const char *relative);
const char *shared_path(const char *relative);

/* A generator that starts from the same seed in each test. */
uint32_t test_random(uint32_t bound);
float test_uniform(float low, float high);

#endif
