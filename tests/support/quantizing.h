/* The quantizer's three steps as one call. */
#ifndef QRT_TESTS_QUANTIZING_H
#define QRT_TESTS_QUANTIZING_H

#include "quant/quantize.h"

/* Makes `g` its own quantized form, or leaves it as it is after a failure. */
qrt_status quantize_graph(graph *g, const quantize_options *options,
                          const quantize_callbacks *callbacks, quantize_report *report,
                          qrt_error *error);

#endif
