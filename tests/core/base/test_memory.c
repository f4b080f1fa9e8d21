#include "core/base/map.h"
#include "tests/support/test.h"

static char released[8];

static void note_release(void *letter)
{
    released[strlen(released)] = *(const char *)letter;
}

static void cleanups_and_children_go_latest_first(void **state)
{
    memset(released, 0, sizeof released);
    arena *a = arena_create(NULL);
    arena_defer(a, note_release, "a");
    arena_defer(arena_create(a), note_release, "b");
    arena *early = arena_create(a);
    arena_defer(early, note_release, "c");
    arena_defer(a, note_release, "d");
    arena_destroy(early);
    arena_destroy(a);
    assert_string_equal(released, "cdba");
}

static qrt_status allocate_too_much(void *context, qrt_error *error)
{
    arena_alloc(test_arena, SIZE_MAX / 2, 4);
    return QRT_OK;
}

static qrt_status survive_inner_failure(void *context, qrt_error *error)
{
    assert_int_equal(guarded(allocate_too_much, NULL, error), QRT_NO_MEMORY);
    *(bool *)context = true;
    return allocate_too_much(NULL, error);
}

static void running_out_unwinds_to_the_innermost_guard(void **state)
{
    bool survived = false;
    assert_fails(guarded(survive_inner_failure, &survived, &test_error), QRT_NO_MEMORY, "memory");
    assert_true(survived);
}

static void allocations_of_every_size_are_zeroed_and_aligned(void **state)
{
    for (size_t size = 1; size < 8 << 20; size = size * 3 + 1) {
        arena *a = arena_create(test_arena);
        char *memory = arena_alloc(a, size, 1);
        assert_int_equal((uintptr_t)memory % 16, 0);
        assert_true(memory[0] == 0 && memcmp(memory, memory + 1, size - 1) == 0);
        memset(memory, 1, size);
        arena_destroy(a);
    }
}

static void a_map_finds_what_was_put(void **state)
{
    enum { COUNT = 5000 };
    map m = {0};
    LIST(char *) keys = {0};
    for (int i = 0; i < COUNT; i++) {
        LIST_PUSH(test_arena, keys, arena_printf(test_arena, "key %d", i));
        map_put(test_arena, &m, keys.items[i], strlen(keys.items[i]), &m);
        map_put(test_arena, &m, keys.items[i], strlen(keys.items[i]), keys.items[i]);
    }
    assert_int_equal(m.count, COUNT);
    for (int i = 0; i < COUNT; i++)
        assert_ptr_equal(map_get(&m, keys.items[i], strlen(keys.items[i])), keys.items[i]);
    assert_null(map_get(&m, "key", 3));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(cleanups_and_children_go_latest_first),
        TEST(running_out_unwinds_to_the_innermost_guard),
        TEST(allocations_of_every_size_are_zeroed_and_aligned),
        TEST(a_map_finds_what_was_put),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
