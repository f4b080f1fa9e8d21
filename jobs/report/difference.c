/* The difference between two models, as `quantize` and `compare` report it. */
#include "jobs/report/parts.h"

void put_difference(arena *a, const output_difference *d, json_t *object)
{
    for (measure m = 0; m < MEASURES; m++)
        put(object, measure_names[m], number_json(d->measures[m]));
    put(object, "rms_error", number_json(d->rms_error));
    put(object, "max_error", number_json(d->max_error));
    json_t *outputs = put(object, "outputs", json_array());
    for (size_t i = 0; i < d->outputs.count; i++) {
        const output_error *e = &d->outputs.items[i];
        json_t *row = append(outputs, json_object());
        put(row, "name", text_json(a, e->name));
        put(row, "compared_as", text_json(a, compared_as_names[e->basis]));
        put(row, "relative_error", number_json(e->relative));
        put(row, "worst_error", number_json(e->worst));
        put(row, "balanced_error", number_json(e->balanced));
    }
}
