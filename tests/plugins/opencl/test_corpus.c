/* Real exporters' graphs against ONNX Runtime's outputs, with every product on the device. */
#include "core/base/json.h"
#include "core/formats/numpy/npz.h"
#include "tests/plugins/opencl/trial.h"
#include "tests/support/running.h"

#include <glob.h>

static const device *opencl;

static named_tensor *read_set(const char *folder, const char *side, int set, size_t *count)
{
    named_tensor *tensors = NULL;
    assert_ok(npz_read(test_arena, arena_printf(test_arena, "%s/%s_%d.npz", folder, side, set),
                       &tensors, count, &test_error));
    return tensors;
}

static void check_case(const char *folder)
{
    print_message("%s\n", folder);
    json_t *facts = NULL;
    assert_ok(json_read_file(test_arena, path_join(test_arena, folder, "case.json"), &facts,
                             &test_error));
    qrt_request *request = open_request(
        optimized_model(folder),
        (session_options){.sole_device = opencl, .verbatim = true, .threads = 1, .profile = true});
    for (int set = 0; set < 2; set++) {
        size_t count = 0;
        const named_tensor *inputs = read_set(folder, "in", set, &count);
        assert_ok(request_run_with(request, inputs, count, &test_error));
        assert_true(products_on_opencl(request) > 0);
        const named_tensor *expected = read_set(folder, "out", set, &count);
        for (size_t i = 0; i < count; i++) {
            const tensor got = output_named(request, expected[i].name);
            assert_close(&got, &expected[i].tensor, json_real_value(json_object_get(facts, "atol")),
                         json_real_value(json_object_get(facts, "rtol")));
        }
    }
}

static void every_case_matches(void **state)
{
    (void)state;
    glob_t folders;
    assert_int_equal(glob(shared_path("corpus/*/"), 0, NULL, &folders), 0);
    for (size_t i = 0; i < folders.gl_pathc; i++)
        check_case(folders.gl_pathv[i]);
    globfree(&folders);
}

int main(void)
{
    require_shared("corpus");
    opencl = require_opencl();
    const struct CMUnitTest tests[] = {TEST(every_case_matches)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
