/* Cache entries are handed out in order, one for each row of each step, and never moved or reused
 * within a generation. Memory is bound for a few steps at first, and doubled whenever the rows'
 * length or the entries outgrow it. So it follows what was really generated, whatever the limit. */
#include "core/runtime/generate/stepper.h"

#include "core/base/order.h"
#include "core/passes/specialize/build_step.h"

enum { PREPARE, STEP };

enum { FIRST_ROOM = 32 }; /* in steps */

/* What one stream needs to make a step's inputs. Everything grows to the largest generation. */
typedef struct workspace {
    arena *arena; /* a root arena, since any thread may hold the stream */
    run_state *step;
    LIST(int64_t) tokens;
    LIST(int32_t) entries[2]; /* [rows, length], of the steps of even and of odd length */
    LIST(int32_t) source_tokens, key_offsets;
    LIST(float) bias, bias_table;
    size_t table_length;
} workspace;

struct stepper {
    step_graphs graphs;
    engine *engine;
    workspace *workspaces; /* by stream */
    size_t workspace_count, profile_rows;
};

typedef struct generation {
    const stepper *stepper;
    run_state *run;
    const decoding_driver *driver;
    decoding_limits limits;
    stream_lease *lease;
    workspace *space;
    size_t length; /* of each row, with the token that the latest step was given */
    size_t entries_used;
    size_t length_room, entry_room; /* what the step graph is bound for */
} generation;

/* ---- Creation ---- */

/* Numbers the residents: the outputs of `prepare` first, then the self-attention caches, and last
 * the logits. */
static qrt_status freeze_both(const step_graphs *d, bool verbatim, engine_graphs *frozen,
                              qrt_error *error)
{
    frozen_graph *prepare = graph_freeze(d->prepare, verbatim);
    frozen_graph *stepping = graph_freeze(d->step, verbatim);
    *frozen = (engine_graphs){{prepare, stepping}, 2, d->step->inputs.count - STEP_FIRST_RESIDENT};
    for (size_t i = 0; i < frozen->resident_count; i++) {
        size_t number = i + 1;
        if (i < d->prepare->outputs.count) {
            const value *left = storage_of(prepare, d->prepare->outputs.items[i].value);
            if (!left->producer)
                return FAIL(error, QRT_UNSUPPORTED, "%s: \"%s\" does not come from the encoder",
                            d->prepare->source, d->prepare->outputs.items[i].name);
            size_t *own = &prepare->values[left->id].resident;
            number = *own = *own ? *own : number;
        }
        stepping->values[d->step->inputs.items[STEP_FIRST_RESIDENT + i]->id].resident = number;
    }
    const value *logits = storage_of(stepping, d->step->outputs.items[STEP_LOGITS].value);
    if (!logits->producer)
        return FAIL(error, QRT_UNSUPPORTED, "%s: the logits do not come from the decoder",
                    d->step->source);
    stepping->values[logits->id].resident = ++frozen->resident_count;
    return QRT_OK;
}

static void release_workspaces(void *resource)
{
    const stepper *d = resource;
    for (size_t i = 0; i < d->workspace_count; i++)
        arena_destroy(d->workspaces[i].arena);
}

qrt_status stepper_create(arena *a, const graph *g, const session_options *options,
                          stepper **created, engine **running_on, qrt_error *error)
{
    stepper *d = *created = ARENA_NEW(a, stepper, 1);
    TRY(build_step_graphs(a, g, options->keep_padding, &d->graphs, error));
    engine_graphs frozen;
    TRY(freeze_both(&d->graphs, options->verbatim, &frozen, error));
    TRY(engine_create(a, &frozen, options, &d->engine, error));
    *running_on = d->engine;

    d->workspaces = ARENA_NEW(a, workspace, d->engine->streams->count);
    d->workspace_count = d->engine->streams->count;
    arena_defer(a, release_workspaces, d);
    d->profile_rows = options->profile ? d->graphs.step->node_ids : 0;
    return QRT_OK;
}

void stepper_after_fork(stepper *d)
{
    for (size_t i = 0; d && i < d->workspace_count; i++)
        if (stream_was_held(d->engine->streams, i))
            d->workspaces[i] = (workspace){0};
}

static workspace *workspace_of(const stepper *d, const stream *s)
{
    workspace *w = &d->workspaces[s->index];
    if (!w->arena)
        w->arena = arena_create(NULL);
    if (!w->step)
        w->step = run_state_create(w->arena, d->engine->graphs.items[STEP], d->profile_rows);
    return w;
}

/* ---- Binding ---- */

static tensor vector_of(qrt_type type, size_t count, const void *data)
{
    return (tensor){type, 1, {(int64_t)count}, (void *)data};
}

static tensor matrix_of(qrt_type type, size_t rows, size_t columns, const void *data)
{
    return (tensor){type, 2, {(int64_t)rows, (int64_t)columns}, (void *)data};
}

static qrt_status grow_workspace(const generation *g, qrt_error *error)
{
    const size_t rows = g->limits.rows, length = g->length_room;
    const step_graphs *graphs = &g->stepper->graphs;
    workspace *w = g->space;
    if (rows > INT32_MAX / length)
        return FAIL(error, QRT_INVALID, "%zu sequences of %zu tokens are too many for one batch",
                    rows, length);
    LIST_RESERVE(w->arena, w->tokens, rows);
    memset(w->tokens.items, 0, rows * sizeof *w->tokens.items);
    for (size_t i = 0; i < COUNT_OF(w->entries); i++)
        LIST_RESERVE(w->arena, w->entries[i], rows * length);
    if (length <= w->table_length)
        return QRT_OK;
    w->table_length = 0;
    LIST_RESERVE(w->arena, w->bias, graphs->heads * length);
    LIST_RESERVE(w->arena, w->bias_table, graphs->heads * length);
    TRY(step_bias_table(w->arena, graphs, length, w->bias_table.items, error));
    w->table_length = length;
    return QRT_OK;
}

/* Lists the tokens that `prepare` keeps, and finds where each sample's will lie among them. */
static qrt_status measure_source(const generation *g, qrt_error *error)
{
    const tensor *ids = &g->run->inputs[SEQ2SEQ_IDS], *mask = &g->run->inputs[SEQ2SEQ_MASK];
    const int64_t samples = mask->shape[0], width = mask->shape[1];
    if (samples == 0 || samples * width > INT32_MAX)
        return FAIL(error, QRT_INVALID, "a batch must have from 1 to 2^31 - 1 tokens");
    int32_t *offsets = LIST_RESERVE(g->space->arena, g->space->key_offsets, (size_t)samples + 1);
    int32_t *tokens =
        LIST_RESERVE(g->space->arena, g->space->source_tokens, (size_t)(samples * width));
    for (int64_t i = 0; i < samples; i++) {
        int32_t length = 0;
        bool valid = true;
        for (int64_t at = 0; at < width; at++) {
            int64_t flag = element_integer(mask->data, mask->type, i * width + at);
            valid = valid && (flag == 0 || (flag == 1 && length++ == at));
        }
        if (!valid || length == 0)
            return FAIL(error, QRT_INVALID,
                        "row %lld of the attention mask must be ones, at least one, and then zeros",
                        (long long)i);
        offsets[i + 1] = offsets[i] + length;
        for (int32_t at = 0; at < length; at++)
            *tokens++ = (int32_t)element_integer(ids->data, ids->type, i * width + at);
    }
    return QRT_OK;
}

/* Sets the step's inputs that follow from the source, and so stay the same for a generation. */
static void describe_source(const generation *g)
{
    const step_graphs *graphs = &g->stepper->graphs;
    const decoding_limits *limits = &g->limits;
    const tensor *mask = &g->run->inputs[SEQ2SEQ_MASK];
    size_t samples = (size_t)mask->shape[0], width = (size_t)mask->shape[1];
    const workspace *w = g->space;
    tensor *inputs = w->step->inputs;
    size_t beams = limits->rows / samples;
    inputs[STEP_KEY_OFFSETS] = vector_of(QRT_I32, samples + 1, w->key_offsets.items);
    inputs[STEP_TOP] = vector_of(QRT_U8, limits->choices, NULL);
    inputs[STEP_SPAN] = vector_of(QRT_U8, width > beams ? width : beams, NULL);

    for (size_t i = 0; i < graphs->prepare->outputs.count; i++)
        inputs[STEP_FIRST_RESIDENT + i] =
            tensor_at(graphs->prepare->outputs.items[i].value, g->run->extents, NULL);
}

static void describe_caches(const generation *g)
{
    const step_graphs *graphs = &g->stepper->graphs;
    tensor *inputs = g->space->step->inputs;
    for (size_t i = STEP_FIRST_RESIDENT + graphs->prepare->outputs.count;
         i < graphs->step->inputs.count; i++) {
        inputs[i] = value_layout(graphs->step->inputs.items[i]);
        inputs[i].shape[0] = (int64_t)g->entry_room;
    }
}

static void describe_step(const generation *g, const decoding_step *asked, size_t length)
{
    const workspace *w = g->space;
    tensor *inputs = w->step->inputs;
    const int64_t heads = (int64_t)g->stepper->graphs.heads;
    inputs[STEP_TOKENS] = matrix_of(QRT_I64, asked->rows, 1, w->tokens.items);
    inputs[STEP_ENTRIES] = matrix_of(QRT_I32, asked->rows, length, w->entries[length % 2].items);
    inputs[STEP_BIAS] = (tensor){QRT_F32, 4, {1, heads, 1, (int64_t)length}, w->bias.items};
    inputs[STEP_BANNED] = matrix_of(QRT_I32, asked->rows, asked->bans, asked->banned);
    inputs[STEP_ROW_OFFSETS] = inputs[STEP_KEY_OFFSETS];
    inputs[STEP_ROW_OFFSETS].data = (void *)asked->offsets;
}

/* Binds the step graph for the largest step that fits the generation's room. */
static qrt_status bind_step(const generation *g, qrt_error *error)
{
    TRY(grow_workspace(g, error));
    describe_caches(g);
    describe_step(g, &(decoding_step){.rows = g->limits.rows, .bans = g->limits.bans},
                  g->length_room);
    return lease_run(g->lease, STEP, g->space->step, RESERVE_ONLY, error);
}

/* Runs the encoder, and binds the step graph for the first steps. */
static qrt_status begin(generation *g, qrt_error *error)
{
    g->length = 0;
    g->entries_used = 0;
    TRY(run_state_prepare(g->run, g->stepper->engine->graphs.items[PREPARE], error));
    TRY(measure_source(g, error));
    const decoding_sources sources = {(size_t)g->run->inputs[SEQ2SEQ_MASK].shape[0],
                                      g->space->source_tokens.items, g->space->key_offsets.items};
    g->limits = g->driver->begin(g->driver->user, &sources);
    g->length_room = least_size(FIRST_ROOM, g->limits.steps);
    g->entry_room = g->limits.rows * g->length_room;
    TRY(lease_run(g->lease, PREPARE, g->run, COMPUTE, error));
    describe_source(g);
    return bind_step(g, error);
}

/* The entries' room is doubled apart from the length's, since rows that have ended use none. */
static qrt_status make_room_for(generation *g, const decoding_step *asked, qrt_error *error)
{
    const bool too_long = g->length == g->length_room;
    const bool too_many = g->entries_used + asked->rows > g->entry_room;
    if (too_long)
        g->length_room = least_size(2 * g->length_room, g->limits.steps);
    if (too_many)
        g->entry_room = least_size(2 * g->entry_room, g->limits.rows * g->length_room);
    return too_long || too_many ? bind_step(g, error) : QRT_OK;
}

/* ---- Steps ---- */

static void fill_step(generation *g, const decoding_step *asked)
{
    const workspace *w = g->space;
    size_t past = g->length++;
    const int32_t *before = w->entries[past % 2].items;
    int32_t *entries = w->entries[g->length % 2].items;
    for (size_t row = 0; row < asked->rows; row++, entries += g->length) {
        if (past)
            memcpy(entries, before + (size_t)asked->origins[row] * past, past * sizeof *entries);
        entries[past] = (int32_t)g->entries_used++;
        w->tokens.items[row] = asked->tokens[row];
    }
    for (size_t head = 0; head < g->stepper->graphs.heads; head++)
        memcpy(w->bias.items + head * g->length,
               w->bias_table.items + (head + 1) * w->table_length - g->length,
               g->length * sizeof(float));
    describe_step(g, asked, g->length);
}

static qrt_status fetch_logits(const generation *g, token_choices *choices, qrt_error *error)
{
    const frozen_graph *f = g->stepper->engine->graphs.items[STEP];
    const value *logits = f->graph->outputs.items[STEP_LOGITS].value;
    const int64_t *extents = g->space->step->extents;
    const lane *l = &g->lease->candidate->lanes[g->lease->stream->index];
    void *data = NULL;
    const qrt_status status = resident_reach(&l->residents[resident_number(f, logits) - 1], NULL,
                                             NULL, value_bytes(f, logits, extents), &data, error);
    g->lease->device_failed = status != QRT_OK;
    choices->logits = data;
    choices->vocabulary = (size_t)extents[logits->shape[logits->rank - 1]->id];
    return status;
}

/* The step's nodes follow those of `prepare`, each with its time over all steps. */
static void add_to_profile(const generation *g)
{
    run_state *whole = g->run;
    const run_state *latest = g->space->step;
    if (g->length == 1)
        whole->profile_count += latest->profile_count;
    profile_row *rows = whole->profile + whole->profile_count - latest->profile_count;
    for (size_t i = 0; i < latest->profile_count; i++) {
        double before = g->length == 1 ? 0 : rows[i].seconds;
        rows[i] = latest->profile[i];
        rows[i].seconds += before;
    }
}

static qrt_status generate(void *context, stream_lease *lease, qrt_error *error)
{
    generation *g = context;
    const decoding_driver *driver = g->driver;
    g->lease = lease;
    g->space = workspace_of(g->stepper, lease->stream);
    TRY(begin(g, error));
    run_state *run = g->space->step;
    const decoding_step *asked = NULL;
    TRY(driver->next(driver->user, NULL, &asked, error));
    while (asked) {
        if (g->run->cancelled)
            return FAIL(error, QRT_CANCELLED, "cancelled");
        TRY(make_room_for(g, asked, error));
        fill_step(g, asked);
        TRY(lease_run(lease, STEP, run, COMPUTE, error));
        if (g->run->profile)
            add_to_profile(g);
        token_choices choices = {.log_probabilities = run->outputs[STEP_SCORES].tensor.data,
                                 .ids = run->outputs[STEP_IDS].tensor.data};
        if (asked->wants_logits)
            TRY(fetch_logits(g, &choices, error));
        TRY(driver->next(driver->user, &choices, &asked, error));
    }
    return QRT_OK;
}

qrt_status stepper_run(stepper *d, run_state *run, const decoding_driver *driver, qrt_error *error)
{
    return engine_perform(d->engine, generate,
                          &(generation){.stepper = d, .run = run, .driver = driver}, error);
}
