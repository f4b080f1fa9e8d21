/* Charts as inline SVG, coloured through CSS classes. Callers check `out` for write errors. */
#ifndef QRT_JOBS_REPORT_CHARTS_H
#define QRT_JOBS_REPORT_CHARTS_H

#include "quant/compare.h"

#include <stdio.h>

/* Writes `text`, escaped for use between tags or inside a quoted attribute. */
void html_text(FILE *out, const char *text);

/* Two bars from zero, each with its label. */
void chart_pair(FILE *out, const double values[2], const char *const labels[2]);

/* The size of a layer's error as a percentage of its output's. */
double layer_error_percent(const layer_error *layer);

/* A bar for each layer in the graph's order, which links to "#layer-<its index>". */
void chart_layers(FILE *out, const layer_comparison *c);

/* The layer's histogram on a logarithmic scale, with its clipping range if it has one. */
void chart_histogram(FILE *out, const layer_error *layer);

#endif
