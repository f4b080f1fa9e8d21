/* NonMaxSuppression, with ONNX Runtime's arithmetic and its order for equal scores.
 *
 * Candidates come off a heap, best first, and each is compared with the boxes kept so far. Those
 * are sorted into strips by their left edge. A strip is at least as wide as any box, so only the
 * strip of a candidate and its two neighbours can overlap it. Detectors that suppress all classes
 * at once move each class far from the others, and so get a strip or two for each class. */
#include "core/ops/dynamic/sizing.h"

#include <math.h>

enum { NMS_BOXES, NMS_SCORES, NMS_MOST, NMS_OVERLAP, NMS_LEAST_SCORE, NMS_INPUTS };
enum { CORNERS = 4, SELECTION_FIELDS = 3, MAX_STRIPS = 1024 };

static qrt_status infer_suppression(graph *g, node *n, qrt_error *error)
{
    const value *boxes = n->inputs[NMS_BOXES], *scores = n->inputs[NMS_SCORES];
    for (int slot = 0; slot < n->input_count; slot++) {
        const value *v = n->inputs[slot];
        TRY(require_type(v, slot == NMS_MOST ? INDEX_TYPES : TYPE_SET(QRT_F32), error));
        TRY(require_rank(v, slot < NMS_MOST ? 3 : 0, slot < NMS_MOST ? 3 : 1, error));
    }
    const dim_shape wanted = {3,
                              {scores->shape[0], scores->shape[2], dim_constant(g->dims, CORNERS)}};
    TRY(require_shape(n, boxes, &wanted, error));
    set_output(n, 0, QRT_I64,
               &(dim_shape){2, {computed_extent(g, n), dim_constant(g->dims, SELECTION_FIELDS)}});
    return QRT_OK;
}

typedef struct box {
    float left, right, top, bottom, area;
} box;

typedef struct candidate {
    float score;
    int64_t index;
} candidate;

typedef struct suppression {
    bool centred, has_least_score;
    float overlap, least_score;
    int64_t most, box_count;
    const float *corners; /* of the current sample */
    candidate *heap;
    int64_t candidates;
    /* Strip s has room in `kept` from starts[s], and is filled up to ends[s]. */
    box *kept;
    double origin, strips_per_unit;
    int strips;
    int64_t starts[MAX_STRIPS + 1], ends[MAX_STRIPS];
    int64_t *selections, selected; /* the output's rows */
} suppression;

static box box_at(const suppression *s, int64_t index)
{
    const float *c = s->corners + index * CORNERS;
    box b = s->centred ? (box){c[0] - c[2] / 2, c[0] + c[2] / 2, c[1] - c[3] / 2, c[1] + c[3] / 2}
                       : (box){c[1] < c[3] ? c[1] : c[3], c[1] < c[3] ? c[3] : c[1],
                               c[0] < c[2] ? c[0] : c[2], c[0] < c[2] ? c[2] : c[0]};
    b.area = (b.right - b.left) * (b.bottom - b.top);
    return b;
}

/* ---- Candidates ---- */

static bool outranks(candidate a, candidate b)
{
    return a.score > b.score || (a.score == b.score && a.index < b.index);
}

static void sift_down(const suppression *s, int64_t place, candidate moved)
{
    for (int64_t child = 2 * place + 1; child < s->candidates; child = 2 * place + 1) {
        child += child + 1 < s->candidates && outranks(s->heap[child + 1], s->heap[child]);
        if (!outranks(s->heap[child], moved))
            break;
        s->heap[place] = s->heap[child];
        place = child;
    }
    s->heap[place] = moved;
}

static void gather_candidates(suppression *s, const float *scores)
{
    s->candidates = 0;
    for (int64_t i = 0; i < s->box_count; i++)
        if (scores[i] > s->least_score || !s->has_least_score)
            s->heap[s->candidates++] = (candidate){scores[i], i};
    for (int64_t place = s->candidates / 2; place-- > 0;)
        sift_down(s, place, s->heap[place]);
}

static int64_t take_best(suppression *s)
{
    const int64_t best = s->heap[0].index;
    s->candidates--;
    sift_down(s, 0, s->heap[s->candidates]);
    return best;
}

/* ---- Strips ---- */

static int strip_of(const suppression *s, const box *b)
{
    return s->strips == 1 ? 0 : (int)((b->left - s->origin) * s->strips_per_unit);
}

static void lay_out_strips(suppression *s)
{
    double least = INFINITY, greatest = -INFINITY, widest = 0;
    bool finite = true;
    for (int64_t i = 0; i < s->candidates; i++) {
        const box b = box_at(s, s->heap[i].index);
        const double width = (double)b.right - b.left;
        finite &= isfinite(width);
        least = b.left < least ? b.left : least;
        greatest = b.left > greatest ? b.left : greatest;
        widest = width > widest ? width : widest;
    }
    const double margin = 1.001; /* against rounding at a strip's edge */
    const double width = fmax(widest, (greatest - least) / (MAX_STRIPS - 1)) * margin;
    s->origin = least;
    s->strips_per_unit = finite && width > 0 ? 1 / width : 0;
    s->strips = s->strips_per_unit > 0 ? (int)((greatest - least) * s->strips_per_unit) + 1 : 1;
    memset(s->starts, 0, (size_t)(s->strips + 1) * sizeof *s->starts);
    for (int64_t i = 0; i < s->candidates; i++) {
        const box b = box_at(s, s->heap[i].index);
        s->starts[strip_of(s, &b) + 1]++;
    }
    for (int strip = 0; strip < s->strips; strip++) {
        s->starts[strip + 1] += s->starts[strip];
        s->ends[strip] = s->starts[strip];
    }
}

static bool overlaps(const box *a, const box *b, float threshold)
{
    const float width =
        (a->right < b->right ? a->right : b->right) - (a->left > b->left ? a->left : b->left);
    const float height =
        (a->bottom < b->bottom ? a->bottom : b->bottom) - (a->top > b->top ? a->top : b->top);
    if (!((width > 0) & (height > 0)))
        return false;
    const float shared = width * height, either = a->area + b->area - shared;
    return a->area > 0 && b->area > 0 && either > 0 && shared / either > threshold;
}

static bool keep_unless_covered(suppression *s, const box *b)
{
    const int home = strip_of(s, b);
    for (int strip = home > 0 ? home - 1 : 0; strip <= home + 1 && strip < s->strips; strip++)
        for (int64_t i = s->starts[strip]; i < s->ends[strip]; i++)
            if (overlaps(b, &s->kept[i], s->overlap))
                return false;
    s->kept[s->ends[home]++] = *b;
    return true;
}

/* ---- The kernel ---- */

static void select_in_class(suppression *s, const float *scores, int64_t sample, int64_t class)
{
    gather_candidates(s, scores);
    if (s->candidates > 0)
        lay_out_strips(s);
    for (int64_t room = s->most; room > 0 && s->candidates > 0;) {
        const int64_t index = take_best(s);
        const box b = box_at(s, index);
        if (!keep_unless_covered(s, &b))
            continue;
        memcpy(s->selections + s->selected++ * SELECTION_FIELDS, (int64_t[]){sample, class, index},
               SELECTION_FIELDS * sizeof(int64_t));
        room--;
    }
}

static const tensor *given_scalar(const sizing_call *call, int slot)
{
    const tensor *t = slot < call->node->input_count ? &call->inputs[slot] : NULL;
    return t && t->type && tensor_count(t) > 0 ? t : NULL;
}

/* The output first gets room for the most rows that it could have, and is then cut to those used.
 */
static qrt_status select_all(const sizing_call *call, suppression *s)
{
    const tensor *boxes = &call->inputs[NMS_BOXES], *scores = &call->inputs[NMS_SCORES];
    const int64_t classes = scores->shape[1];
    const int64_t lists = s->most > 0 ? scores->shape[0] * classes : 0;
    call->outputs->shape[0] = lists * s->most;
    TRY(call->allocate(call, 0));
    s->selections = call->outputs->data;
    for (int64_t list = 0; list < lists; list++) {
        s->corners = (const float *)boxes->data + list / classes * s->box_count * CORNERS;
        select_in_class(s, (const float *)scores->data + list * s->box_count, list / classes,
                        list % classes);
    }
    call->outputs->shape[0] = s->selected;
    return QRT_OK;
}

static qrt_status run_suppression(const sizing_call *call)
{
    const tensor *most = given_scalar(call, NMS_MOST), *overlap = given_scalar(call, NMS_OVERLAP);
    const tensor *least_score = given_scalar(call, NMS_LEAST_SCORE);
    const int64_t box_count = call->inputs[NMS_BOXES].shape[1];
    suppression s = {.centred = node_int(call->node, "center_point_box", 0) != 0,
                     .has_least_score = least_score != NULL,
                     .overlap = overlap ? (float)real_at(overlap, 0) : 0,
                     .least_score = least_score ? (float)real_at(least_score, 0) : 0,
                     .most = most ? least_int(greatest_int(integer_at(most, 0), 0), box_count) : 0,
                     .box_count = box_count};
    if (!(s.overlap >= 0 && s.overlap <= 1))
        return FAIL(call->error, QRT_INVALID, "the IoU threshold is %g, but must be from 0 to 1",
                    s.overlap);
    s.heap = memory_alloc((size_t)box_count * sizeof *s.heap);
    s.kept = memory_alloc((size_t)box_count * sizeof *s.kept);
    const qrt_status status =
        s.heap && s.kept ? select_all(call, &s) : FAIL(call->error, QRT_NO_MEMORY, "out of memory");
    memory_free(s.heap);
    memory_free(s.kept);
    return status;
}

const op_row op_non_max_suppression = {"NonMaxSuppression",
                                       0,
                                       2,
                                       NMS_INPUTS,
                                       1,
                                       "center_point_box extents",
                                       infer_suppression,
                                       run_only_in_requests,
                                       .size_and_run = run_suppression};
