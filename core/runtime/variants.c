/* The session's lock guards the list of variants and their `users`. A variant's own lock is held
 * while it is read, checked and compiled, so requests for other variants do not wait for that. Once
 * `engine` is set, the variant no longer changes. */
#include "core/formats/model.h"
#include "core/graph/assumptions.h"
#include "core/runtime/execute/inputs.h"
#include "core/runtime/session_state.h"

/* Each compiled variant has its own copy of the weights. The others hold only a graph, and save
 * reading it again to learn that a request does not fit. */
enum { MOST_COMPILED = 4, MOST_UNCOMPILED = 8 };

typedef enum variant_kind { AS_GIVEN, ONES_FIXED, CAUTIOUS, ALL_FIXED, KIND_COUNT } variant_kind;

/* What has been made of a variant's reading so far. */
typedef struct progress {
    arena *arena;       /* a root arena, since any thread may build; NULL before the reading */
    qrt_status refusal; /* of the reader, with `why` */
    qrt_error why;
    bool assumed;
    graph *graph;
    size_t *sources;            /* by the graph's input: its index among the session's */
    const frozen_graph *frozen; /* of the graph as it was read, or specialized */
    bool specialized;
    auto_selection *auto_selection;
} progress;

typedef struct variant {
    arena *arena;
    model_reading reading; /* with a choice for each of the session's inputs, in order */
    size_t users;
    TAILQ_ENTRY(variant) in_set;
    pthread_mutex_t lock;
    progress made;
    _Atomic(engine *) engine;
} variant;

typedef TAILQ_HEAD(, variant) variant_list;

struct variant_set {
    qrt_session *session;
    session_options options;
    bool first_assumed;
    variant_list variants; /* the latest used comes first */
};

/* One request's try of one variant. */
typedef struct attempt {
    variant_set *set;
    const variant_request *request;
    variant_kind kind;
    variant *variant;
    bool misfit;     /* it failed because the variant does not take the request */
    bool conclusive; /* and the variant was read, with no assumptions */
} attempt;

/* ---- The set ---- */

variant_set *variants_create(qrt_session *session, const session_options *options,
                             const graph *first)
{
    arena *a = session->working;
    variant_set *set = ARENA_NEW(a, variant_set, 1);
    *set = (variant_set){session, *options, first->dims->assumptions.count > 0,
                         TAILQ_HEAD_INITIALIZER(set->variants)};
    set->options.device = options->device ? arena_printf(a, "%s", options->device) : NULL;
    set->options.origin = arena_copy(a, options->origin, sizeof *options->origin);
    return set;
}

static void destroy_all(variant_list *list)
{
    for (variant *v = TAILQ_FIRST(list), *next; v; v = next) {
        next = TAILQ_NEXT(v, in_set);
        arena_destroy(v->made.arena);
        arena_destroy(v->arena);
    }
}

void variants_release(variant_set *set)
{
    if (set)
        destroy_all(&set->variants);
}

static input_choice choice_for(const attempt *t, size_t input)
{
    const char *name = t->set->session->inputs.items[input].name;
    const tensor *given = &t->request->given[input];
    if (!given->type)
        return input_choice_of(name, DEFAULT_FOLDED, UNKNOWN_RANK);
    input_choice choice = input_choice_of(name, DEFAULT_OVERRIDDEN, given->rank);
    for (int axis = 0; axis < given->rank; axis++)
        if (t->kind == ALL_FIXED || (t->kind == ONES_FIXED && given->shape[axis] == 1))
            choice.extents[axis] = given->shape[axis];
    return choice;
}

static assumption_level allowed_at(variant_kind s)
{
    return s == CAUTIOUS ? ASSUME_NOTHING : ASSUME_ANYTHING;
}

static bool is_wanted(const attempt *t, const variant *v)
{
    bool same = v->reading.allowed == allowed_at(t->kind);
    for (size_t i = 0; same && i < v->reading.inputs.count; i++) {
        const input_choice wanted = choice_for(t, i), *own = &v->reading.inputs.items[i];
        same = wanted.rank == own->rank &&
               memcmp(wanted.extents, own->extents, sizeof own->extents) == 0;
    }
    return same;
}

typedef struct creation {
    attempt *attempt;
    arena *arena;
} creation;

static qrt_status create_variant(void *context, qrt_error *error)
{
    (void)error;
    creation *c = context;
    attempt *t = c->attempt;
    arena *a = c->arena = arena_create(NULL);
    variant *v = ARENA_NEW(a, variant, 1);
    v->arena = a;
    v->reading.allowed = allowed_at(t->kind);
    pthread_mutex_init(&v->lock, NULL);
    for (size_t i = 0; i < t->set->session->inputs.count; i++)
        LIST_PUSH(a, v->reading.inputs, choice_for(t, i));
    t->variant = v;
    return QRT_OK;
}

/* Finds or adds the attempt's variant, and counts the attempt among its users. */
static qrt_status acquire(attempt *t, qrt_error *error)
{
    variant_set *set = t->set;
    pthread_mutex_lock(&set->session->lock);
    t->variant = TAILQ_FIRST(&set->variants);
    while (t->variant && !is_wanted(t, t->variant))
        t->variant = TAILQ_NEXT(t->variant, in_set);
    creation c = {.attempt = t};
    qrt_status status = QRT_OK;
    if (t->variant)
        TAILQ_REMOVE(&set->variants, t->variant, in_set);
    else
        status = guarded(create_variant, &c, error);
    if (status == QRT_OK) {
        t->variant->users++;
        TAILQ_INSERT_HEAD(&set->variants, t->variant, in_set);
    } else {
        arena_destroy(c.arena);
    }
    pthread_mutex_unlock(&set->session->lock);
    return status;
}

/* Also frees the idle variants beyond the limits. A profile names the nodes of the variant that it
 * ran on, so a session that profiles keeps all that it has compiled. */
static void release(const attempt *t)
{
    variant_set *set = t->set;
    variant_list surplus = TAILQ_HEAD_INITIALIZER(surplus);
    size_t compiled = 0, uncompiled = 0;
    pthread_mutex_lock(&set->session->lock);
    t->variant->users--;
    for (variant *v = TAILQ_FIRST(&set->variants), *next; v; v = next) {
        next = TAILQ_NEXT(v, in_set);
        const bool is_extra = v->engine ? ++compiled > MOST_COMPILED && !set->options.profile
                                        : ++uncompiled > MOST_UNCOMPILED;
        if (is_extra && v->users == 0) {
            TAILQ_REMOVE(&set->variants, v, in_set);
            TAILQ_INSERT_HEAD(&surplus, v, in_set);
        }
    }
    pthread_mutex_unlock(&set->session->lock);
    destroy_all(&surplus);
}

void variants_after_fork(variant_set *set)
{
    for (variant *v = set ? TAILQ_FIRST(&set->variants) : NULL; v; v = TAILQ_NEXT(v, in_set)) {
        pthread_mutex_init(&v->lock, NULL);
        if (v->engine) {
            auto_selection_after_fork(v->made.auto_selection);
            engine_after_fork(v->engine);
        } else if (v->users > 0) {
            v->made = (progress){0};
        }
        v->users = 0;
    }
}

/* ---- Building a variant ---- */

static void find_sources(const qrt_session *s, progress *made)
{
    const graph *g = made->graph;
    made->sources = ARENA_NEW(made->arena, size_t, g->inputs.count);
    for (size_t i = 0; i < g->inputs.count; i++)
        for (size_t source = 0; source < s->inputs.count; source++)
            if (strcmp(s->inputs.items[source].name, g->inputs.items[i]->name) == 0)
                made->sources[i] = source;
}

static bool is_refusal(qrt_status status)
{
    return status == QRT_INVALID || status == QRT_UNSUPPORTED;
}

static qrt_status read_variant(const variant_set *set, variant *v, qrt_error *error)
{
    progress *made = &v->made;
    made->arena = arena_create(NULL);
    model m;
    TRY(model_read_again(made->arena, set->options.origin, &v->reading, &m, error));
    made->graph = m.graph;
    made->assumed = m.origin.assumed;
    find_sources(set->session, made);
    made->frozen = graph_freeze(m.graph, true);
    return QRT_OK;
}

static void pick_inputs(const progress *made, const tensor *given, tensor *inputs)
{
    for (size_t i = 0; i < made->graph->inputs.count; i++)
        inputs[i] = given[made->sources[i]];
}

static qrt_status check_request(attempt *t, qrt_error *error)
{
    const progress *made = &t->variant->made;
    arena *scratch = arena_create(made->arena);
    tensor *inputs = ARENA_NEW(scratch, tensor, made->graph->inputs.count);
    pick_inputs(made, t->request->given, inputs);
    const qrt_status status = inputs_measure(
        made->frozen, inputs, ARENA_NEW(scratch, int64_t, made->frozen->dim_count), error);
    arena_destroy(scratch);
    t->misfit = status != QRT_OK;
    return status;
}

static qrt_status specialize(const session_options *options, progress *made, qrt_error *error)
{
    TRY(graph_optimize_with(made->graph, options->norm_folding, error));
    made->specialized = true;
    return session_specialize(made->graph, options, &made->frozen, error);
}

/* Remembers that the variant cannot be made, unless the cause may pass. */
static qrt_status note_refusal(attempt *t, qrt_status status, const qrt_error *error)
{
    progress *made = &t->variant->made;
    t->misfit = is_refusal(status);
    if (t->misfit) {
        arena_destroy(made->arena);
        *made = (progress){.refusal = status, .why = *error};
    }
    return status;
}

/* Takes the variant as far as the request fits it. The passes add checks, so there are two tests.
 */
static qrt_status build(void *context, qrt_error *error)
{
    attempt *t = context;
    variant *v = t->variant;
    progress *made = &v->made;
    const session_options *options = &t->set->options;
    if (made->refusal != QRT_OK) {
        t->misfit = true;
        return FAIL(error, made->refusal, "%s", made->why.message);
    }
    if (!made->arena)
        TRY(note_refusal(t, read_variant(t->set, v, error), error));
    if (!made->specialized) {
        TRY(check_request(t, error));
        TRY(note_refusal(t, specialize(options, made, error), error));
    }
    TRY(check_request(t, error));
    log_info("%s: compiling again, for a request that the first plan does not take",
             made->graph->source);
    engine *e = NULL;
    TRY(engine_create_on(made->arena, t->set->session->engine->streams,
                         &(engine_graphs){.items = {made->frozen}, .count = 1}, options, &e,
                         error));
    made->auto_selection = options->one_device ? NULL : auto_selection_create(made->arena, e);
    v->engine = e;
    return QRT_OK;
}

static qrt_status compile_if_fits(attempt *t, qrt_error *error)
{
    variant *v = t->variant;
    pthread_mutex_lock(&v->lock);
    const qrt_status status = v->engine ? QRT_OK : guarded(build, t, error);
    if (status != QRT_OK && !t->misfit) {
        arena_destroy(v->made.arena);
        v->made = (progress){0};
    }
    t->conclusive = v->made.graph && !v->made.assumed;
    pthread_mutex_unlock(&v->lock);
    return status;
}

/* ---- Running ---- */

static qrt_status make_room(void *context, qrt_error *error)
{
    (void)error;
    const attempt *t = context;
    const frozen_graph *f = t->variant->made.frozen;
    run_state_make_room(t->request->arena, t->request->run, f,
                        t->set->options.profile ? f->node_count : 0);
    return QRT_OK;
}

static qrt_status run_on_variant(attempt *t, qrt_error *error)
{
    TRY(compile_if_fits(t, error));
    pthread_mutex_t *lock = &t->set->session->lock;
    pthread_mutex_lock(lock); /* so that no fork sees the run state half grown */
    qrt_status status = guarded(make_room, t, error);
    pthread_mutex_unlock(lock);
    TRY(status);
    const variant *v = t->variant;
    run_state *run = t->request->run;
    pick_inputs(&v->made, t->request->given, run->inputs);
    run->shapes_misfit = false;
    status = engine_run(v->engine, run, error);
    if (status == QRT_OK)
        auto_selection_observe(v->made.auto_selection, run);
    t->misfit = status != QRT_OK && run->shapes_misfit;
    return status;
}

static bool has_extent_of_one(const variant_set *set, const variant_request *request)
{
    for (size_t i = 0; i < set->session->inputs.count; i++)
        for (int axis = 0; request->given[i].type && axis < request->given[i].rank; axis++)
            if (request->given[i].shape[axis] == 1)
                return true;
    return false;
}

qrt_status variants_run(variant_set *set, const variant_request *request, bool misfits_first_plan,
                        qrt_error *error)
{
    qrt_status first_failure = misfits_first_plan ? QRT_INVALID : QRT_OK;
    bool conclusive = misfits_first_plan && !set->first_assumed;
    for (variant_kind s = misfits_first_plan ? ONES_FIXED : AS_GIVEN; s < KIND_COUNT && !conclusive;
         s++) {
        attempt t = {.set = set, .request = request, .kind = s};
        if (s == ONES_FIXED && !has_extent_of_one(set, request))
            continue;
        if (request->run->cancelled)
            return FAIL(error, QRT_CANCELLED, "cancelled");
        qrt_error why;
        TRY(acquire(&t, error));
        const qrt_status status = run_on_variant(&t, &why);
        release(&t);
        if (status == QRT_OK)
            return QRT_OK;
        if (!t.misfit || first_failure == QRT_OK)
            first_failure = FAIL(error, status, "%s", why.message);
        if (!t.misfit)
            break;
        conclusive = t.conclusive;
    }
    return first_failure;
}
