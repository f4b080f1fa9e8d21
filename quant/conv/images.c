#include "quant/conv/images.h"

#include "core/ops/builder.h"
#include "core/ops/window.h"
#include "quant/parallel.h"
#include "quant/tap.h"

/* ---- Choosing and tapping ---- */

typedef struct chooser {
    arena *arena;
    image_set *set;
} chooser;

static image *new_image(const chooser *c, const node *layer, const value *like)
{
    image *made = ARENA_NEW(c->arena, image, 1);
    const size_t channels = (size_t)dim_fixed(like->shape[like->rank - 1]);
    *made = (image){layer,
                    like,
                    .whole = distribution_create(c->arena, true),
                    .channels = channels,
                    .sums = ARENA_NEW(c->arena, double, channels),
                    .squares = ARENA_NEW(c->arena, double, channels)};
    LIST_PUSH(c->arena, c->set->all, made);
    return made;
}

static image *watch(const chooser *c, const node *layer, const value *v)
{
    image **known = &c->set->of_value[v->id];
    if (!*known)
        *known = new_image(c, layer, v);
    return *known;
}

static void watch_layer(const chooser *c, planned_layer *layer)
{
    const node *conv = layer->node;
    watch(c, conv, conv->inputs[CONV_X]);
    if (conv->inputs[CONV_RESIDUAL]) {
        watch(c, conv, conv->inputs[CONV_RESIDUAL]);
        c->set->sums_of[conv->id] = new_image(c, conv, conv->outputs[0]);
    }
    layer->output = &watch(c, conv, conv->outputs[0])->whole;
    c->set->coverage[conv->id] = ARENA_NEW(c->arena, double, filter_taps(conv));
}

image_set *images_create(arena *a, const graph *g, quantize_plan *plan)
{
    image_set *set = ARENA_NEW(a, image_set, 1);
    set->of_value = ARENA_NEW(a, image *, g->value_ids);
    set->sums_of = ARENA_NEW(a, image *, g->node_ids);
    set->coverage = ARENA_NEW(a, double *, g->node_ids);
    const chooser c = {a, set};
    for (size_t i = 0; i < plan->layers.count; i++)
        if (plan->layers.items[i].node->op == OP_CONV && !plan->layers.items[i].reason)
            watch_layer(&c, &plan->layers.items[i]);
    return set;
}

static void add_output(graph *copy, image *im, value *v)
{
    im->tap = copy->outputs.count;
    graph_add_output(copy, arena_printf(copy->arena, "calibration tap %zu", im->tap), v);
}

/* The sums come from a twin of the Conv that has no epilogue. */
static qrt_status tap_sums(graph *copy, node *conv, image *im, qrt_error *error)
{
    attribute *attributes = ARENA_NEW(copy->arena, attribute, conv->attributes.count + 1);
    for (size_t i = 0, kept = 0; i < conv->attributes.count; i++)
        if (!is_epilogue_attribute(conv->attributes.items[i].name))
            attributes[kept++] = conv->attributes.items[i];
    builder b = {.graph = copy, .before = conv, .name = conv->name, .error = error};
    add_output(copy, im,
               BUILD_WITH(&b, OP_CONV, attributes, conv->inputs[CONV_X], conv->inputs[CONV_WEIGHT],
                          conv->inputs[CONV_BIAS], NULL));
    return b.status;
}

qrt_status images_tap(const image_set *set, graph *copy, qrt_error *error)
{
    FOR_EACH_NODE (n, copy) {
        if (!set->coverage[n->id])
            continue;
        value *const tensors[] = {n->inputs[CONV_X], n->inputs[CONV_RESIDUAL], n->outputs[0]};
        for (size_t i = 0; i < COUNT_OF(tensors); i++)
            if (tensors[i] && !set->of_value[tensors[i]->id]->tap)
                add_output(copy, set->of_value[tensors[i]->id], tensors[i]);
        if (set->sums_of[n->id])
            TRY(tap_sums(copy, n, set->sums_of[n->id], error));
    }
    return QRT_OK;
}

/* ---- A batch ---- */

/* Pixels are short, so consecutive ones are added together. */
typedef struct pixel_run {
    image *image;
    const float *data;
    size_t first, end;
} pixel_run;

static void add_run(const pixel_run *run)
{
    image *im = run->image;
    const size_t channels = im->channels;
    distribution_add(&im->whole, run->data + run->first * channels,
                     (run->end - run->first) * channels);
    double *restrict sums = im->sums, *restrict squares = im->squares;
    for (size_t pixel = run->first; pixel < run->end; pixel++) {
        for (size_t c = 0; c < channels; c++) {
            const double x = run->data[pixel * channels + c];
            sums[c] += x;
            squares[c] += x * x;
        }
    }
    im->pixels += run->end - run->first;
}

static void visit_pixel(void *user, size_t pixel)
{
    pixel_run *run = user;
    if (pixel != run->end) {
        add_run(run);
        run->first = pixel;
    }
    run->end = pixel + 1;
}

typedef struct batch_job {
    const image_set *set;
    const qrt_request *request;
    const calibration_batch *batch;
} batch_job;

static void add_batch_to_image(void *context, size_t index)
{
    const batch_job *job = context;
    image *im = job->set->all.items[index];
    const qrt_tensor *tap = qrt_request_output(job->request, im->tap);
    for (size_t sample = 0; sample < job->batch->samples; sample++) {
        pixel_run run = {im, tap->data, 0, 0};
        tap_visit_rows(tap, false, job->batch, sample, visit_pixel, &run);
        if (run.end > run.first)
            add_run(&run);
        distribution_end_sample(&im->whole);
    }
}

static void find_coverage(const node *conv, const qrt_tensor *input, const qrt_tensor *output,
                          double *coverage)
{
    tensor x = {.rank = (int)input->rank}, y = x;
    memcpy(x.shape, input->shape, input->rank * sizeof *x.shape);
    memcpy(y.shape, output->shape, output->rank * sizeof *y.shape);
    const window w = window_between(conv, &x, &y);
    const int64_t pixels = shape_count(y.shape + 1, (size_t)w.rank);
    for (int64_t tap = 0; pixels && tap < window_taps(&w); tap++) {
        int64_t inside = 0;
        for (int64_t pixel = 0; pixel < pixels; pixel++)
            inside += window_pixel(&w, &x, &y, pixel, tap) >= 0;
        coverage[tap] = (double)inside / (double)pixels;
    }
}

/* The first batch stands for all: images seldom differ in size, and the share hardly with it. */
static void measure_padding(const image_set *set, const graph *g, const qrt_request *request)
{
    FOR_EACH_NODE (n, g) {
        const image *x = set->coverage[n->id] ? set->of_value[n->inputs[CONV_X]->id] : NULL;
        if (x && x->pixels == 0)
            find_coverage(n, qrt_request_output(request, x->tap),
                          qrt_request_output(request, set->of_value[n->outputs[0]->id]->tap),
                          set->coverage[n->id]);
    }
}

qrt_status images_add_batch(const image_set *set, const graph *g, const qrt_request *request,
                            const calibration_batch *batch, qrt_team *team, qrt_error *error)
{
    measure_padding(set, g, request);
    parallel_for(team, set->all.count, add_batch_to_image, &(batch_job){set, request, batch});
    for (size_t i = 0; i < set->all.count; i++) {
        const image *im = set->all.items[i];
        for (size_t c = 0; c < im->channels; c++)
            if (!isfinite(im->squares[c]))
                return FAIL(
                    error, QRT_INVALID,
                    "%s: layer \"%s\": its %s holds NaN or infinity on the calibration data",
                    g->source, im->layer->name,
                    im->like->producer == im->layer ? "output" : "input");
    }
    return QRT_OK;
}

qrt_status images_check(const image_set *set, const graph *g, qrt_error *error)
{
    for (size_t i = 0; i < set->all.count; i++)
        if (set->all.items[i]->pixels == 0)
            return FAIL(error, QRT_INVALID,
                        "%s: layer \"%s\": every calibration sample is empty or all padding",
                        g->source, set->all.items[i]->layer->name);
    return QRT_OK;
}
