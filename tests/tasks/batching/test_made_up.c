#include "tasks/batching/batch.h"
#include "tasks/batching/made_up.h"
#include "tests/support/by_hand.h"
#include "tests/tasks/fixture.h"

enum { SAMPLES = 3 };

static builder start(void)
{
    return (builder){.graph = graph_create(test_arena, "g"), .name = "n", .error = &test_error};
}

static model finish(builder *b, value *output)
{
    assert_ok(b->status);
    graph_add_output(b->graph, "y", output);
    assert_ok(graph_infer(b->graph, &test_error));
    return (model){.graph = b->graph};
}

/* Runs the model on every made-up sample, and gives the shapes of one. */
static const char *made_up_for(model m)
{
    dataset *data = NULL;
    batch_source *source = NULL;
    assert_ok(made_up_dataset(test_arena, m.graph, NULL, SAMPLES, &data, &test_error));
    const task *t = task_for(&m, (task_options){.batch = 1}, data);
    assert_ok(batches_open(test_arena, t, data, (pass_options){0}, &source, &test_error));
    qrt_request *request = reference_request(&m);
    batch b;
    for (size_t i = 0; i < SAMPLES; i++) {
        assert_ok(batches_run_next(source, request, &b, &test_error));
        assert_int_equal(b.samples, 1);
    }
    const char *shapes = "";
    for (const named_tensor *in = b.inputs; in < b.inputs + b.input_count; in++)
        shapes = arena_printf(test_arena, "%s%s", shapes,
                              shape_text(in->tensor.shape, (size_t)in->tensor.rank).text);
    return shapes;
}

static model pooled(const char *shape, int64_t window, int64_t stride)
{
    builder b = start();
    value *x = hand_input(&b, QRT_F32, shape);
    const size_t axes = (size_t)x->rank - 2;
    const int64_t windows[] = {window, window}, strides[] = {stride, stride};
    return finish(&b, BUILD_WITH(&b, OP_AVERAGE_POOL,
                                 ATTRS(ATTR_INTS("kernel_shape", windows, axes),
                                       ATTR_INTS("strides", strides, axes)),
                                 x));
}

static void sound_and_images_are_large_enough_for_their_windows(void **state)
{
    (void)state;
    assert_string_equal(made_up_for(pooled("[n,samples,1]", 400, 320)), "[1,16384,1]");
    assert_string_equal(made_up_for(pooled("[n,height,width,1]", 32, 32)), "[1,256,256,1]");
}

static void a_short_input_is_told_the_least_length(void **state)
{
    (void)state;
    const model m = pooled("[n,samples,1]", 400, 320);
    float sound[400] = {0};
    named_tensor input = {m.graph->inputs.items[0]->name, {QRT_F32, 3, {1, 20, 1}, sound}};
    assert_fails(request_run_with(reference_request(&m), &input, 1, &test_error), QRT_INVALID,
                 "is too short: it has shape [1,20,1], and the model needs \"samples\" to be at "
                 "least 400");
}

static void extents_are_multiples_where_a_reshape_needs_that(void **state)
{
    (void)state;
    builder b = start();
    value *x = hand_input(&b, QRT_F32, "[n,height,width]");
    const dim *side = dim_constant(b.graph->dims, 14);
    const dim *patches[] = {x->shape[0], dim_div(x->shape[1], side), side,
                            dim_div(x->shape[2], side), side};
    assert_string_equal(made_up_for(finish(&b, build_reshape(&b, x, patches, 5))), "[1,70,70]");
}

static void scalars_state_and_tied_extents_are_made_up(void **state)
{
    (void)state;
    builder b = start();
    value *past = hand_input(&b, QRT_F32, "[batch,past]");
    value *all = BUILD_WITH(&b, OP_CONCAT, ATTRS(ATTR_INT("axis", 1)), past,
                            hand_input(&b, QRT_F32, "[batch,new]"));
    value *y = BUILD(&b, OP_MUL, all, hand_input(&b, QRT_F32, "[2,batch,total]"));
    y = BUILD(&b, OP_ADD, y, hand_input(&b, QRT_F32, "[]"));
    assert_string_equal(made_up_for(finish(&b, y)), "[1,64][1,64][2,1,128][]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(sound_and_images_are_large_enough_for_their_windows),
        TEST(a_short_input_is_told_the_least_length),
        TEST(extents_are_multiples_where_a_reshape_needs_that),
        TEST(scalars_state_and_tied_extents_are_made_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
