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

static void collect_tokens(arena *a, const task *t, const batch *b, map *tokens)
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

/* A long text has several rows, so a sample's hash is the sum of its rows' hashes. */
static qrt_status hash_samples(arena *a, const task *t, const dataset *data,
                               const job_options *options, uint64_t *hashes, map *tokens,
                               qrt_error *error)
{
    const pass_options singly = {STAGE, options->watcher, .batch = 1, .quiet = true};
    batch_source *source;
    TRY(calibration_open(a, t, data, data->count, singly, &source, error));
    for (;;) {
        batch b;
        TRY(batches_next(source, &b, error));
        if (b.samples == 0)
            return QRT_OK;
        hashes[b.indices[0]] += hash_inputs(&b);
        collect_tokens(a, t, &b, tokens);
    }
}

/* Hashes image files undecoded, since decoding takes as long as running a small model. */
static qrt_status hash_files(arena *a, const dataset *data, const job_options *options,
                             uint64_t *hashes, qrt_error *error)
{
    for (size_t i = 0; i < data->count; i++) {
        TRY(job_progress(options, STAGE, i, data->count, error));
        arena *scratch = arena_create(a);
        bytes content;
        TRY(file_load(scratch, dataset_file(data, i), &content, error));
        hashes[i] = hash_bytes(content.data, content.size);
        arena_destroy(scratch);
    }
    return QRT_OK;
}

static qrt_status hash_chosen(arena *a, const subject *s, const size_t *indices, size_t count,
                              const job_options *options, uint64_t **hashes, map *tokens,
                              qrt_error *error)
{
    const dataset *chosen = dataset_subset(a, s->data, indices, count);
    *hashes = ARENA_NEW(a, uint64_t, count);
    return chosen->images && dataset_file(chosen, 0)
               ? hash_files(a, chosen, options, *hashes, error)
               : hash_samples(a, s->task, chosen, options, *hashes, tokens, error);
}

/* Drops each index from `first` on that repeats an earlier hash. Returns the new total count. */
static size_t keep_distinct(arena *a, uint64_t *hashes, size_t *indices, size_t first, size_t count)
{
    map seen = {0};
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (i >= first && map_get(&seen, &hashes[i], sizeof *hashes))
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
    uint64_t *hashes;
    map tokens = {0};
    TRY(hash_chosen(scratch, s, indices, count, options, &hashes, &tokens, error));
    const size_t distinct = keep_distinct(scratch, hashes, indices, 0, count);
    arena_destroy(scratch);
    shuffle(indices, distinct);
    const size_t usable = least_size(distinct, wanted);
    const size_t share = (usable + ONE_HELD_BACK_IN - 1) / ONE_HELD_BACK_IN;
    const size_t held_back = greatest_size(distinct - usable, least_size(share, MOST_HELD_BACK));
    *split = (data_split){indices, held_back, distinct - held_back, tokens.count};
    return QRT_OK;
}

/* Appends `count` unused indices below `total` to the `taken` ascending ones in `indices`. */
static void draw_others(arena *a, size_t *indices, size_t taken, size_t count, size_t total)
{
    const size_t *ranks = draw_samples(a, count, total - taken);
    for (size_t i = 0, passed = 0; i < count; i++) {
        while (passed < taken && indices[passed] <= ranks[i] + passed)
            passed++;
        indices[taken + i] = ranks[i] + passed;
    }
}

qrt_status data_split_keep_all(arena *a, const subject *s, size_t wanted,
                               const job_options *options, data_split *split, qrt_error *error)
{
    arena *scratch = arena_create(a);
    const size_t total = s->data->count, calibration = least_size(wanted, total);
    const size_t count = least_size(calibration + MOST_HELD_BACK, total);
    size_t *drawn = ARENA_NEW(scratch, size_t, count);
    memcpy(drawn, draw_samples(scratch, calibration, total), calibration * sizeof *drawn);
    draw_others(scratch, drawn, calibration, count - calibration, total);
    uint64_t *hashes;
    map tokens = {0};
    TRY(hash_chosen(scratch, s, drawn, count, options, &hashes, &tokens, error));
    const size_t held_back =
        keep_distinct(scratch, hashes, drawn, calibration, count) - calibration;
    size_t *indices = ARENA_NEW(a, size_t, held_back + calibration);
    memcpy(indices, drawn + calibration, held_back * sizeof *indices);
    memcpy(indices + held_back, drawn, calibration * sizeof *indices);
    arena_destroy(scratch);
    shuffle(indices, held_back);
    shuffle(indices + held_back, calibration);
    *split = (data_split){indices, held_back, calibration, tokens.count};
    return QRT_OK;
}

void data_split_hold_all_back(data_split *split)
{
    split->held_back += split->calibration;
    split->calibration = 0;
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
