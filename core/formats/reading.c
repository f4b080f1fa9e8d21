#include "core/formats/reading.h"

#include "core/ops/builder.h"

/* For inputs whose rank the file does not give, in the order of likelihood. */
static const int likely_ranks[] = {2, 3, 4, 1, 5, 0};
enum { RANK_CHOICES = COUNT_OF(likely_ranks) };

input_choice input_choice_of(const char *name, default_use how, int rank)
{
    input_choice choice = {.name = name, .use = how, .rank = rank};
    for (int axis = 0; axis < QRT_MAX_RANK; axis++)
        choice.extents[axis] = -1;
    return choice;
}

const input_choice *reading_find(const model_reading *r, const char *name)
{
    for (size_t i = 0; i < r->inputs.count; i++)
        if (strcmp(r->inputs.items[i].name, name) == 0)
            return &r->inputs.items[i];
    return NULL;
}

model_reading reading_with(arena *a, const model_reading *r, input_choice choice)
{
    model_reading copy = {.allowed = r->allowed};
    for (size_t i = 0; i < r->inputs.count; i++)
        if (strcmp(r->inputs.items[i].name, choice.name) != 0)
            LIST_PUSH(a, copy.inputs, r->inputs.items[i]);
    LIST_PUSH(a, copy.inputs, choice);
    return copy;
}

size_t origin_rank_guesses(const model_origin *o)
{
    if (o->rankless.count < 2)
        return o->rankless.count ? RANK_CHOICES : 1;
    size_t mixtures = 1;
    for (size_t i = 0; i < o->rankless.count && i < MOST_MIXED_RANKS; i++)
        mixtures *= RANK_CHOICES;
    return RANK_CHOICES + mixtures;
}

model_reading reading_with_ranks(arena *a, const model_origin *o, const model_reading *r,
                                 size_t guess)
{
    const bool is_mixed = guess >= RANK_CHOICES;
    size_t digits = is_mixed ? guess - RANK_CHOICES : guess;
    model_reading guessed = *r;
    for (size_t i = 0; i < o->rankless.count; i++) {
        const char *name = o->rankless.items[i];
        guessed = reading_with(
            a, &guessed,
            input_choice_of(name, DEFAULT_OVERRIDDEN, likely_ranks[digits % RANK_CHOICES]));
        digits /= is_mixed ? RANK_CHOICES : 1;
    }
    return guessed;
}

bool origin_lacks_rank(const model_origin *o, const char *input)
{
    for (size_t i = 0; o->path && i < o->rankless.count; i++)
        if (strcmp(o->rankless.items[i], input) == 0)
            return true;
    return false;
}

const named_tensor *origin_default(const model_origin *o, const char *input)
{
    for (size_t i = 0; o->path && i < o->defaults.count; i++)
        if (strcmp(o->defaults.items[i].name, input) == 0)
            return &o->defaults.items[i];
    return NULL;
}

stored_file *origin_held_file(arena *a, const model_origin *o, const char *path)
{
    for (size_t i = 0; i < o->files.count; i++)
        if (strcmp(o->files.items[i].path, path) == 0)
            return stored_file_of(a, o->files.items[i].content);
    return NULL;
}

qrt_status origin_open_file(arena *a, model_origin *o, const char *path, stored_file **file,
                            qrt_error *error)
{
    *file = origin_held_file(a, o, path);
    if (*file)
        return QRT_OK;
    TRY(stored_file_open(a, path, file, error));
    LIST_PUSH(a, o->files, (held_file){arena_printf(a, "%s", path), stored_file_content(*file)});
    return QRT_OK;
}

value *origin_add_input(model_origin *o, graph *g, const char *name, qrt_type type, int rank,
                        const dim *const *shape)
{
    const input_choice *choice = reading_find(&o->reading, name);
    const bool is_rankless = rank == UNKNOWN_RANK;
    if (is_rankless) {
        rank = choice && choice->rank != UNKNOWN_RANK ? choice->rank : likely_ranks[0];
        LIST_PUSH(g->arena, o->rankless, arena_printf(g->arena, "%s", name));
    }
    const dim *chosen[QRT_MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++) {
        const dim *d = is_rankless
                           ? dim_symbol(g->dims, arena_printf(g->arena, "%s[%d]", name, axis))
                           : shape[axis];
        /* This also fixes any other axis with the same symbol. If one has been fixed otherwise, the
         * graph will simply not fit the request. */
        if (choice && choice->extents[axis] >= 0)
            dim_require_equal(d, dim_constant(g->dims, choice->extents[axis]), name);
        chosen[axis] = dim_resolve(d);
    }
    return graph_add_input(g, name, type, rank, chosen);
}

value *origin_add_default(model_origin *o, graph *g, value *constant)
{
    const named_tensor fallback = {constant->name, value_layout(constant)};
    LIST_PUSH(g->arena, o->defaults, fallback);
    const input_choice *choice = reading_find(&o->reading, constant->name);
    if (!choice || choice->use == DEFAULT_FOLDED)
        return constant;
    const int64_t index = (int64_t)g->defaults.count;
    LIST_PUSH(g->arena, g->defaults, fallback);
    if (choice->use == DEFAULT_OVERRIDDEN)
        return NULL;
    builder b = {.graph = g, .name = constant->name};
    return BUILD_WITH(&b, OP_DEFAULT, ATTRS(ATTR_INT("index", index)), constant);
}
