/* Arrays whose shapes differ between samples: each sample has an array feeder of its own. */
#include "tasks/batching/feeder.h"

typedef struct singles_feeder {
    feeder feeder;
    feeder **each; /* by sample */
} singles_feeder;

static qrt_status prepare(feeder *self, sample_list *samples, qrt_error *error)
{
    const singles_feeder *f = (singles_feeder *)self;
    for (size_t i = 0; i < samples->count; i++) {
        feeder *own = f->each[samples->items[i].index];
        sample only = {0};
        own->may_trim = self->may_trim;
        TRY(own->prepare(own, &(sample_list){&only, 1, 1}, error));
        samples->items[i].length = only.length;
    }
    return QRT_OK;
}

static qrt_status fill(feeder *self, const sample *samples, batch_buffers *buffers, batch *b,
                       qrt_error *error)
{
    feeder *own = ((singles_feeder *)self)->each[samples->index];
    return own->fill(own, &(sample){.length = samples->length}, buffers, b, error);
}

qrt_status singles_feeder_open(arena *a, const task *t, const dataset *data, feeder **result,
                               qrt_error *error)
{
    singles_feeder *f = ARENA_NEW(a, singles_feeder, 1);
    *f = (singles_feeder){.feeder = {.prepare = prepare, .fill = fill},
                          .each = ARENA_NEW(a, feeder *, data->count)};
    for (size_t i = 0; i < data->count; i++)
        TRY(array_feeder_open(a, t, &data->singles[dataset_origin(data, i)], &f->each[i], error));
    *result = &f->feeder;
    return QRT_OK;
}
