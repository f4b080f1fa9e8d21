#include "quant/body_feeds.h"

#include "core/passes/layers.h"
#include "quant/calibrate/calibrate.h"
#include "quant/calibrate/tap.h"

/* For each body. It keeps at least one feed, whatever its size. */
enum { MOST_FEEDS = 1024, MOST_BYTES = 128 << 20 };

typedef struct feed {
    arena *arena;
    named_tensor *inputs;
    size_t size;
} feed;

typedef struct recording {
    const graph *body;
    LIST(feed) feeds;
    size_t size;
    size_t runs, spacing; /* one run in `spacing` is kept */
    size_t replayed;
} recording;

struct body_feeds {
    arena *arena, *running; /* `running` holds the session */
    const graph *graph;
    session_options options;
    const quantize_callbacks *source;
    map recordings; /* by body_id */
    qrt_request *request;
    size_t samples;
    bool has_ended;
};

bool has_own_layers(const graph *g)
{
    FOR_EACH_NODE (n, g)
        if (is_layer(n))
            return true;
    return false;
}

static recording *recording_of(const body_feeds *f, const graph *body)
{
    return map_get(&f->recordings, &body->body_id, sizeof body->body_id);
}

body_feeds *body_feeds_open(arena *a, const graph *g, const session_options *options,
                            const quantize_callbacks *source)
{
    body_feeds *f = ARENA_NEW(a, body_feeds, 1);
    *f = (body_feeds){a, arena_create(a), g, *options, .source = source};
    const graph_list graphs = graph_with_bodies(a, g);
    for (size_t i = 1; i < graphs.count; i++) {
        const graph *body = graphs.items[i];
        if (has_own_layers(body))
            map_put(a, &f->recordings, &body->body_id, sizeof body->body_id,
                    arena_copy(a, &(recording){body, .spacing = 1}, sizeof(recording)));
    }
    return f->recordings.count ? f : NULL;
}

/* ---- Recording ---- */

static void thin_out(recording *r)
{
    size_t kept = 0;
    for (size_t i = 0; i < r->feeds.count; i++) {
        if (i % 2 == 0) {
            r->feeds.items[kept++] = r->feeds.items[i];
            continue;
        }
        r->size -= r->feeds.items[i].size;
        arena_destroy(r->feeds.items[i].arena);
    }
    r->feeds.count = kept;
    r->spacing *= 2;
}

static void record(void *user, const graph *body, const tensor *inputs)
{
    const body_feeds *f = user;
    recording *r = recording_of(f, body);
    if (!r || r->runs++ % r->spacing != 0)
        return;
    feed made = {.arena = arena_create(f->arena)};
    made.inputs = ARENA_NEW(made.arena, named_tensor, r->body->inputs.count);
    for (size_t i = 0; i < r->body->inputs.count; i++) {
        made.inputs[i] = (named_tensor){r->body->inputs.items[i]->name, inputs[i]};
        made.inputs[i].tensor.data =
            arena_copy(made.arena, inputs[i].data, tensor_bytes(&inputs[i]));
        made.size += tensor_bytes(&inputs[i]);
    }
    LIST_PUSH(f->arena, r->feeds, made);
    r->size += made.size;
    while (r->feeds.count > MOST_FEEDS || (r->size > MOST_BYTES && r->feeds.count > 1))
        thin_out(r);
}

static qrt_status pass_batch(void *user, calibration_batch *batch, qrt_error *error)
{
    body_feeds *f = user;
    TRY(f->source->next_batch(f->source->user, batch, error));
    f->samples += batch->samples;
    f->has_ended = batch->samples == 0;
    if (f->has_ended)
        return QRT_OK;
    if (!f->request) {
        TRY(tap_request(f->running, f->graph, f->options, false, &f->request, error));
        request_watch_bodies(f->request, (body_watcher){f, record});
    }
    return request_run_with(f->request, batch->inputs, batch->input_count, error);
}

quantize_callbacks body_feeds_pass(body_feeds *f)
{
    quantize_callbacks passing = *f->source;
    passing.user = f;
    passing.next_batch = pass_batch;
    return passing;
}

qrt_status body_feeds_finish(body_feeds *f, size_t *samples, qrt_error *error)
{
    while (!f->has_ended) {
        TRY(pass_batch(f, &(calibration_batch){0}, error));
        TRY(report_samples(f->source, f->samples, error));
    }
    arena_destroy(f->running);
    f->running = NULL;
    *samples = f->samples;
    return f->samples ? QRT_OK : FAIL(error, QRT_INVALID, "there are no samples");
}

/* ---- Replaying ---- */

static qrt_status replay_batch(void *user, calibration_batch *batch, qrt_error *error)
{
    (void)error;
    recording *r = user;
    if (r->replayed < r->feeds.count)
        *batch = (calibration_batch){r->feeds.items[r->replayed++].inputs, r->body->inputs.count,
                                     .samples = 1};
    return QRT_OK;
}

quantize_callbacks body_feeds_replay(body_feeds *f, const graph *body)
{
    recording *r = recording_of(f, body);
    r->replayed = 0;
    return (quantize_callbacks){r, replay_batch, f->source->watcher, f->source->stage,
                                r->feeds.count};
}
