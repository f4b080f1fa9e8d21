#include "core/graph/assumptions.h"

/* Nothing is assumed of a computed extent: which requests would break it cannot be foreseen. */
static bool may_assume(assumption_level level, const dim *a, const dim *b)
{
    return level <= a->table->allowed && !a->computed && !b->computed;
}

static void note(assumption_level level, const dim *a, const dim *b, bool equal, const char *where)
{
    dim_table *table = a->table;
    const int64_t key[] = {equal, a->id, b->id};
    if (map_get(&table->known_assumptions, key, sizeof key))
        return;
    void *kept = arena_copy(table->arena, key, sizeof key);
    map_put(table->arena, &table->known_assumptions, kept, sizeof key, kept);
    const assumption made = {{a, b, equal, arena_printf(table->arena, "%s", where)}, level};
    LIST_PUSH(table->arena, table->assumptions, made);
}

static assumption_level level_of_equality(const dim *a, const dim *b)
{
    if (a->kind == DIM_CONSTANT || b->kind == DIM_CONSTANT)
        return ASSUME_FORMULAS;
    if (a->names != b->names)
        return ASSUME_ANYTHING;
    return a->kind == DIM_SYMBOL && b->kind == DIM_SYMBOL ? ASSUME_USUAL : ASSUME_FORMULAS;
}

bool dim_assume_equal(const dim *a, const dim *b, const char *where)
{
    a = dim_resolve(a);
    b = dim_resolve(b);
    if (a == b)
        return true;
    const assumption_level level = level_of_equality(a, b);
    if (!may_assume(level, a, b) || !dim_require_equal(a, b, where))
        return false;
    note(level, a, b, true, where);
    return true;
}

bool dim_assume_at_most(assumption_level level, const dim *a, const dim *b, const char *where)
{
    a = dim_resolve(a);
    b = dim_resolve(b);
    if (a->high <= b->low)
        return true;
    if (!may_assume(level, a, b) || !dim_require_at_most(a, b, where))
        return false;
    note(level, a, b, false, where);
    return true;
}

bool assumption_matters(const assumption *made)
{
    const dim *left = made->check.left, *right = made->check.right;
    return (!left->left && !right->left) || !made->check.equal ||
           dim_resolve(left) != dim_resolve(right);
}

assumption_level dims_assumed(const dim_table *table)
{
    assumption_level highest = ASSUME_NOTHING;
    for (size_t i = 0; i < table->assumptions.count; i++) {
        const assumption *made = &table->assumptions.items[i];
        if (made->level > highest && assumption_matters(made))
            highest = made->level;
    }
    return highest;
}
