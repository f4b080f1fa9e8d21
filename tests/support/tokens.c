#include "tests/support/tokens.h"

#include "tests/support/tiny_model.h"

token_batch random_tokens(int64_t samples, int64_t length)
{
    size_t count = (size_t)(samples * length);
    token_batch batch = {samples, length, ARENA_NEW(test_arena, int64_t, count),
                         ARENA_NEW(test_arena, int64_t, count),
                         ARENA_NEW(test_arena, int64_t, count)};
    for (size_t i = 0; i < count; i++) {
        batch.ids[i] = test_random(TINY_VOCABULARY);
        batch.mask[i] = 1;
        batch.types[i] = test_random(2);
    }
    return batch;
}

qrt_status set_tokens(qrt_request *request, const token_batch *batch, qrt_error *error)
{
    const int64_t shape[] = {batch->samples, batch->length};
    qrt_request_set_input(request, "token_type_ids", QRT_I64, 2, shape, batch->types, NULL);
    TRY(qrt_request_set_input(request, "input_ids", QRT_I64, 2, shape, batch->ids, error));
    return qrt_request_set_input(request, "attention_mask", QRT_I64, 2, shape, batch->mask, error);
}

tensor run_tokens(qrt_request *request, const token_batch *batch)
{
    assert_ok(set_tokens(request, batch, &test_error));
    assert_ok(qrt_request_run(request, &test_error));
    return output_at(request, 0);
}
