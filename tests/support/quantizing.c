#include "tests/support/quantizing.h"

qrt_status quantize_graph(graph *g, const quantize_options *options,
                          const quantize_callbacks *callbacks, quantize_report *report,
                          qrt_error *error)
{
    quantizer *q = NULL;
    graph *result = NULL;
    TRY(quantizer_create(g->arena, g, options, &q, error));
    TRY(quantizer_calibrate(q, callbacks, error));
    TRY(quantizer_apply(q, g->arena, NULL, callbacks->watcher, &result, report, error));
    *g = *result;
    return QRT_OK;
}
