#include "jobs/check/split.h"

#include "core/base/file.h"
#include "core/base/map.h"
#include "core/base/order.h"
#include "tasks/batching/random.h"
#include "tasks/roles.h"

#include <stdlib.h>

#define SEED 0xC4EC
#define STAGE "Choosing samples"

enum { ONE_HELD_BACK_IN = 5 };

static uint64_t hash_inputs(const batch *b)
{
    uint64_t chain[2] = {0};
    for (size_t i = 0; i < b->input_count; i++) {
        const tensor *t = &b->inputs[i].tensor;
        chain[1] = hash_bytes(t->data, tensor_bytes(t));
        chain[0] = hash_bytes(chain, sizeof chain);
    }
    return chain[0];
}

static void note_tokens(arena *a, const task *t, const batch *b, map *tokens)
{
    const task_input *input = role_input(t, ROLE_IDS);
    const tensor *ids = input ? &b->inputs[input - t->inputs].tensor : NULL;
    for (int64_t i = 0; ids && i < tensor_count(ids); i++) {
        const int64_t id = element_integer(ids->data, ids->type, i);
        if (map_get(tokens, &id, sizeof id))
            continue;
        int64_t *kept = arena_copy(a, &id, sizeof id);
        map_put(a, tokens, kept, sizeof id, kept);
    }
}

/* Adds up the hashes of each sample's rows, of which a long text has several. */
static qrt_status hash_samples(arena *a, const task *t, const dataset *data,
                               const job_options *options, uint64_t *hashes, map *tokens,
                               qrt_error *error)
{
    task *singly = task_watched(a, t, options, STAGE);
    singly->batch = 1;
    singly->quiet = true;
    batch_source *source;
    TRY(calibration_open(a, singly, data, data->count, &source, error));
    for (;;) {
        batch b;
        TRY(batches_next(source, &b, error));
        if (b.samples == 0)
            return QRT_OK;
        hashes[b.indices[0]] += hash_inputs(&b);
        note_tokens(a, t, &b, tokens);
    }
}

/* Decoding the images would take as long as running a small model on them. */
static qrt_status hash_files(arena *a, const dataset *data, const job_options *options,
                             uint64_t *hashes, qrt_error *error)
{
    for (size_t i = 0; i < data->count; i++) {
        TRY(job_progress(options, STAGE, i, data->count, error));
        arena *scratch = arena_create(a);
        bytes content;
        TRY(file_map(scratch, dataset_file(data, i), &content, error));
        hashes[i] = hash_bytes(content.data, content.size);
        arena_destroy(scratch);
    }
    return QRT_OK;
}

/* Keeps the first of each set of indices with equal hashes, and returns how many are left. */
static size_t keep_distinct(arena *a, uint64_t *hashes, size_t *indices, size_t count)
{
    map seen = {0};
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (map_get(&seen, &hashes[i], sizeof *hashes))
            continue;
        map_put(a, &seen, &hashes[i], sizeof *hashes, &hashes[i]);
        indices[kept++] = indices[i];
    }
    return kept;
}

static void shuffle(size_t *indices, size_t count)
{
    uint64_t random = SEED;
    for (size_t left = count; left > 1; left--) {
        size_t *drawn = &indices[(size_t)(random_uniform(&random) * (double)left)];
        const size_t last = indices[left - 1];
        indices[left - 1] = *drawn;
        *drawn = last;
    }
}

qrt_status data_split_make(arena *a, const subject *s, size_t wanted, const job_options *options,
                           data_split *split, qrt_error *error)
{
    arena *scratch = arena_create(a);
    const size_t count = least_size(wanted + MOST_HELD_BACK, s->data->count);
    size_t *indices = draw_samples(a, count, s->data->count);
    const dataset *drawn = dataset_subset(scratch, s->data, indices, count);
    uint64_t *hashes = ARENA_NEW(scratch, uint64_t, count);
    map tokens = {0};
    TRY(drawn->images && dataset_file(drawn, 0)
            ? hash_files(scratch, drawn, options, hashes, error)
            : hash_samples(scratch, s->task, drawn, options, hashes, &tokens, error));
    const size_t distinct = keep_distinct(scratch, hashes, indices, count);
    arena_destroy(scratch);
    shuffle(indices, distinct);
    const size_t usable = least_size(distinct, wanted);
    const size_t share = (usable + ONE_HELD_BACK_IN - 1) / ONE_HELD_BACK_IN;
    const size_t held_back = greatest_size(distinct - usable, least_size(share, MOST_HELD_BACK));
    *split = (data_split){indices, held_back, distinct - held_back, tokens.count};
    return QRT_OK;
}

static int ascending(const void *left, const void *right)
{
    const size_t l = *(const size_t *)left, r = *(const size_t *)right;
    return (l > r) - (l < r);
}

dataset *data_split_calibration(arena *a, const data_split *split, const dataset *data)
{
    size_t *indices =
        arena_copy(a, split->indices + split->held_back, split->calibration * sizeof *indices);
    qsort(indices, split->calibration, sizeof *indices, ascending);
    return dataset_subset(a, data, indices, split->calibration);
}
