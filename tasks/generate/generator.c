#include "tasks/generate/generator.h"

struct generator {
    decoding_driver driver;
    search_settings settings;
    step_observer observer;
    void *user;
    arena *arena; /* of the latest search; a root, since a run may be on any thread */
    search_state *search;
};

static void drop_search(void *resource)
{
    generator *g = resource;
    arena_destroy(g->arena);
    g->arena = NULL;
}

static decoding_limits begin(void *user, const decoding_sources *sources)
{
    generator *g = user;
    drop_search(g);
    g->arena = arena_create(NULL);
    g->search = search_create(g->arena, &g->settings, sources);
    return search_limits(g->search);
}

static qrt_status next(void *user, const token_choices *choices, const decoding_step **step,
                       qrt_error *error)
{
    const generator *g = user;
    if (choices)
        TRY(search_advance(g->search, choices, error));
    if (choices && g->observer)
        TRY(g->observer(g->user, error));
    *step = search_next(g->search);
    return QRT_OK;
}

generator *generator_attach(arena *a, qrt_request *request, const search_settings *settings,
                            step_observer observer, void *user)
{
    generator *g = ARENA_NEW(a, generator, 1);
    *g = (generator){
        .driver = {begin, next, g}, .settings = *settings, .observer = observer, .user = user};
    arena_defer(a, drop_search, g);
    request_set_driver(request, &g->driver);
    return g;
}

search_output generator_result(const generator *g, size_t sample)
{
    return search_result(g->search, sample);
}
