/* A comparison as one HTML page, which has no script and loads nothing. */
#include "jobs/compare.h"

#include "jobs/report/charts.h"

enum { LAYERS_IN_VIEW = 12 }; /* later rows of the ranking are collapsed */

static const char head[] =
    "<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>\n"
    "<meta http-equiv='Content-Security-Policy' "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<meta name='viewport' content='width=device-width, initial-scale=1'>\n<style>\n"
    ":root{color-scheme:light dark;--page:#f5f6f8;--card:#fff;--ink:#1c2330;--dim:#5d6778;"
    "--line:#e1e4ea;--grey:#98a2b3;--blue:#2f6fdd;--green:#12977e;--amber:#d98a12;--red:#d23c3c}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#14171d;--card:#1d222b;--ink:#e6e9ef;"
    "--dim:#9aa4b5;--line:#303744;--grey:#6b7689;--blue:#5b93f0;--green:#2fbfa1;--red:#f07070}}\n"
    "body{margin:0 auto;max-width:1140px;padding:28px 20px 60px;background:var(--page);"
    "color:var(--ink);font:14px/1.45 system-ui,sans-serif;overflow-wrap:anywhere}\n"
    "h1{font-size:22px;margin:0 0 10px}h2{font-size:17px;margin:34px 0 4px}\n"
    "h3{font-size:13px;margin:0 0 8px}p{margin:0 0 12px;color:var(--dim);max-width:900px}\n"
    "a{color:inherit;text-decoration:none}a:hover,summary:hover{text-decoration:underline}\n"
    ".who{margin:0 0 4px;color:var(--ink)}.who b{display:inline-block;width:22px;margin-right:8px;"
    "border-radius:4px;text-align:center;color:#fff;background:var(--c)}\n"
    ".cards{display:grid;gap:12px;margin-top:12px;"
    "grid-template-columns:repeat(auto-fit,minmax(200px,1fr))}\n"
    ".cards.wide{grid-template-columns:repeat(auto-fill,minmax(300px,1fr))}\n"
    ".card{background:var(--card);border:1px solid var(--line);border-radius:8px;padding:14px}\n"
    ".card:target{outline:2px solid var(--blue)}.card p{margin:6px 0 0;font-size:12px}\n"
    ".cards .card>svg{max-width:360px}.wide .card{display:flex;flex-direction:column}\n"
    ".wide h3{flex:1;margin:0}.big{font-size:28px;font-weight:600;line-height:1.1}\n"
    ".modelA,.float{--c:var(--grey)}.modelB,.static{--c:var(--blue)}\n"
    ".dynamic{--c:var(--green)}.weights{--c:var(--amber)}\n"
    ".key{white-space:nowrap;margin-right:14px}.key:before{content:'';display:inline-block;"
    "width:10px;height:10px;margin-right:6px;border-radius:2px;background:var(--c)}\n"
    "svg{display:block;width:100%}text{font-size:11px;fill:var(--dim)}\n"
    ".value{font-size:12px;fill:var(--ink)}.end{text-anchor:end}.mid{text-anchor:middle}\n"
    "rect,.bins{fill:var(--c)}a rect:hover{fill:var(--ink)}\n"
    ".grid{stroke:var(--line)}.axis{stroke:var(--grey)}.bound{fill:var(--red)}\n"
    ".limit{stroke:var(--red);stroke-dasharray:4 3}.outside{fill:var(--red);opacity:.13}\n"
    ".ranking{margin-top:12px;overflow-x:auto}summary{padding:10px 8px 0;cursor:pointer}\n"
    "table{width:100%;min-width:760px;table-layout:fixed;border-collapse:collapse;font-size:13px}\n"
    "th,td{padding:5px 8px;text-align:left;border-bottom:1px solid var(--line)}\n"
    "th{color:var(--dim);font-weight:500}.n{text-align:right;white-space:nowrap;font-variant-"
    "numeric:tabular-nums}\n"
    ".bar{height:10px;border-radius:2px;background:var(--c)}\n"
    "</style>\n";

static const char table_start[] =
    "<table><colgroup><col style='width:46px'><col><col style='width:140px'>"
    "<col style='width:80px'><col style='width:80px'><col style='width:80px'>"
    "<col style='width:16%'></colgroup>\n";

static const char *const precisions[] = {[APPROACH_STATIC] = "fixed scale",
                                         [APPROACH_DYNAMIC] = "run-time scales",
                                         [APPROACH_WEIGHTS] = "weights only",
                                         [APPROACH_FLOAT] = "float"};

/* ---- The models ---- */

static void write_title(const comparison *c, FILE *out)
{
    fputs("<title>", out);
    html_text(out, c->models[0].path);
    fputs(" and ", out);
    html_text(out, c->models[1].path);
    fputs("</title></head>\n<body><h1>What changed from A to B</h1>\n", out);
    for (int i = 0; i < 2; i++) {
        fprintf(out, "<p class='who model%c'><b>%c</b>", 'A' + i, 'A' + i);
        html_text(out, c->models[i].path);
        fputs("</p>\n", out);
    }
    fprintf(out, "<p>%zu samples of ", c->samples);
    html_text(out, c->data);
    fputs(", run on ", out);
    html_text(out, c->device);
    fputs(".</p>\n", out);
}

static void write_figure(FILE *out, const char *title, const char *figure, const char *note)
{
    fprintf(out, "<div class='card'><h3>%s</h3><div class='big'>%s</div><p>%s</p></div>\n", title,
            figure, note);
}

static void write_figures(arena *a, const comparison *c, FILE *out)
{
    const output_difference *d = &c->outputs;
    fputs("<div class='cards'>\n", out);
    for (measure m = 0; m < MEASURES; m++)
        if (!isnan(d->measures[m]))
            write_figure(out, measure_rows[m].title, measure_text(a, m, d->measures[m]),
                         measure_rows[m].meaning);
    if (!d->mismatch)
        write_figure(out, "Output error, RMS", arena_printf(a, "%.3g", d->rms_error),
                     arena_printf(a, "the greatest is %.3g", d->max_error));
    fputs("</div>\n", out);
}

static void write_outputs(arena *a, const output_difference *d, FILE *out)
{
    fputs(
        "<h2>The error in each output</h2>\n<p>The balanced error leaves out each channel's mean, "
        "and lets no channel outweigh the median one.</p>\n<div class='card ranking'><table><tr>"
        "<th>Output</th><th class='n'>All samples</th><th class='n'>Worst sample</th>"
        "<th class='n'>Balanced</th></tr>\n",
        out);
    for (size_t i = 0; i < d->outputs.count; i++) {
        const output_error *e = &d->outputs.items[i];
        fputs("<tr><td>", out);
        html_text(out, output_title(a, e));
        fprintf(out,
                "</td><td class='n'>%.2f%%</td><td class='n'>%.2f%%</td>"
                "<td class='n'>%.2f%%</td></tr>\n",
                100 * e->relative, 100 * e->worst, 100 * e->balanced);
    }
    fputs("</table></div>\n", out);
}

static void write_pair(arena *a, FILE *out, const char *title, const double values[2], int decimals,
                       const char *note)
{
    const char *const labels[2] = {arena_printf(a, "%.*f", decimals, values[0]),
                                   arena_printf(a, "%.*f", decimals, values[1])};
    fprintf(out, "<div class='card'><h3>%s</h3>", title);
    chart_pair(out, values, labels);
    fprintf(out, "<p>%s</p></div>\n", note);
}

static void write_pairs(arena *a, const comparison *c, FILE *out)
{
    const compared_model *m = c->models;
    const evaluation *first = &m[0].scores.evaluation, *second = &m[1].scores.evaluation;
    fputs("<div class='cards'>\n", out);
    FOR_EACH_METRIC (own, first) {
        const double values[2] = {own->value, scores_metric(&m[1].scores, own->name)};
        write_pair(a, out, own->name, values, 4, arena_printf(a, "%+.4f", values[1] - values[0]));
    }
    const double sizes[2] = {(double)m[0].bytes / BYTES_PER_MIB,
                             (double)m[1].bytes / BYTES_PER_MIB};
    const double speeds[2] = {first->samples_per_second, second->samples_per_second};
    write_pair(a, out, "Size, MiB", sizes, 1,
               arena_printf(a, "%.1f%% of the size", 100 * sizes[1] / sizes[0]));
    write_pair(a, out, "Samples a second", speeds, 1,
               arena_printf(a, "%.2f&times; the speed", speeds[1] / speeds[0]));
    fputs("</div>\n", out);
}

/* ---- The layers ---- */

static size_t index_of(const comparison *c, const layer_error *layer)
{
    return (size_t)(layer - c->layers.layers.items);
}

static void write_clipped(const layer_error *layer, FILE *out)
{
    const double least_shown = 0.001, percent = 100 * layer->clipped;
    if (percent > 0 && percent < least_shown)
        fprintf(out, "&lt;%g%%", least_shown);
    else
        fprintf(out, "%.*f%%", percent > 0 ? 3 : 0, percent);
}

static void write_legend(const layer_comparison *c, FILE *out)
{
    size_t counts[COUNT_OF(precisions)] = {0};
    for (size_t i = 0; i < c->layers.count; i++)
        counts[c->layers.items[i].approach]++;
    fputs("<p>", out);
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (counts[i] > 0 && precisions[i])
            fprintf(out, "<span class='key %s'>%s (%zu)</span> ", approach_names[i], precisions[i],
                    counts[i]);
    fputs("</p>", out);
}

static void write_row(const comparison *c, size_t rank, FILE *out)
{
    const layer_error *layer = c->worst_first[rank];
    const double percent = layer_error_percent(layer);
    fprintf(out, "<tr class='%s'><td class='n'>%zu</td><td><a href='#layer-%zu'>",
            approach_names[layer->approach], rank + 1, index_of(c, layer));
    html_text(out, layer->node);
    fprintf(out, "</a></td><td><span class='key'>%s</span></td><td class='n'>",
            precisions[layer->approach]);
    if (layer->has_range)
        write_clipped(layer, out);
    fprintf(out,
            "</td><td class='n'>%.1f dB</td><td class='n'>%.2f%%</td>"
            "<td><div class='bar' style='width:%.1f%%'></div></td></tr>\n",
            layer_sqnr_db(layer), percent,
            percent > 0 ? 100 * percent / layer_error_percent(c->worst_first[0]) : 0);
}

static void write_ranking(const comparison *c, FILE *out)
{
    const size_t count = c->layers.layers.count;
    fprintf(out,
            "<h2>The error that each layer adds</h2>\n<p>Each layer of B is given the inputs that "
            "it has in A, so it inherits no error from those before it. The error is a share of "
            "the layer's output, on %zu samples and without their padding.</p>\n<div class='card'>",
            c->layer_samples);
    chart_layers(out, &c->layers);
    write_legend(&c->layers, out);
    fprintf(out,
            "</div>\n<div class='card ranking'>%s<tr><th class='n'>#</th><th>Layer, worst first"
            "</th><th>In B</th><th class='n'>Clipped</th><th class='n'>SQNR</th>"
            "<th class='n'>Error</th><th></th></tr>\n",
            table_start);
    for (size_t rank = 0; rank < count; rank++) {
        if (rank == LAYERS_IN_VIEW)
            fprintf(out, "</table><details><summary>The other %zu layers</summary>%s", count - rank,
                    table_start);
        write_row(c, rank, out);
    }
    fprintf(out, "</table>%s</div>\n", count > LAYERS_IN_VIEW ? "</details>" : "");
}

static void write_histogram(const comparison *c, size_t rank, FILE *out)
{
    const layer_error *layer = c->worst_first[rank];
    fprintf(out, "<div class='card %s' id='layer-%zu'><h3>%zu. ", approach_names[layer->approach],
            index_of(c, layer), rank + 1);
    html_text(out, layer->node);
    fputs("</h3>", out);
    chart_histogram(out, layer);
    fprintf(out, "<p>%.1f dB &middot; %s &middot; ", layer_sqnr_db(layer),
            precisions[layer->approach]);
    write_clipped(layer, out);
    fputs(" clipped</p></div>\n", out);
}

static void write_histograms(const comparison *c, FILE *out)
{
    fputs("<h2>What each layer rounds</h2>\n<p>Its input after smoothing, or for an embedding its "
          "output, with counts on a logarithmic scale. A fixed scale clips what lies in the red. A "
          "long thin tail inside the range wastes most of the 256 steps.</p>\n"
          "<div class='cards wide'>\n",
          out);
    for (size_t rank = 0; rank < c->layers.layers.count; rank++)
        write_histogram(c, rank, out);
    fputs("</div>\n", out);
}

void compare_page_write(arena *a, const comparison *c, FILE *out)
{
    fputs(head, out);
    write_title(c, out);
    write_figures(a, c, out);
    write_pairs(a, c, out);
    if (c->outputs.outputs.count > 0)
        write_outputs(a, &c->outputs, out);
    if (c->layers.layers.count > 0) {
        write_ranking(c, out);
        write_histograms(c, out);
    }
    fputs("</body></html>\n", out);
}
