#include "jobs/report/charts.h"

void html_text(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("&<>\"'", *text))
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
    }
}

/* A step of 1, 2 or 5 times a power of ten, which divides `span` into at most `most` steps. */
static double tick_step(double span, int most)
{
    const double least = span / most;
    const double power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

/* ---- Two models ---- */

void chart_pair(FILE *out, const double values[2], const char *const labels[2])
{
    enum { WIDTH = 260, LEFT = 18, LONGEST = 168, ROW = 28, BAR = 20, BASELINE = 15, GAP = 6 };
    const double greatest = fmax(values[0], values[1]);
    fprintf(out, "<svg viewBox='0 0 %d %d' role='img'>", WIDTH, ROW + BAR);
    for (int i = 0; i < 2; i++) {
        const double length = values[i] > 0 ? LONGEST * values[i] / greatest : 0;
        fprintf(out, "<text x='0' y='%d'>%c</text>", i * ROW + BASELINE, 'A' + i);
        fprintf(out, "<rect class='model%c' x='%d' y='%d' width='%.1f' height='%d' rx='3'/>",
                'A' + i, LEFT, i * ROW, length, BAR);
        fprintf(out, "<text class='value' x='%.1f' y='%d'>", LEFT + length + GAP,
                i * ROW + BASELINE);
        html_text(out, labels[i]);
        fputs("</text>", out);
    }
    fputs("</svg>", out);
}

/* ---- Layers ---- */

double layer_error_percent(const layer_error *layer)
{
    return layer_sqnr_db(layer) < GREATEST_SQNR_DB ? 100 * sqrt(layer->noise) : 0;
}

void chart_layers(FILE *out, const layer_comparison *c)
{
    enum { WIDTH = 1100, LEFT = 52, TOP = 10, HEIGHT = 190, BOTTOM = 26, TICKS = 5, WIDEST = 48 };
    const double bar_share = 0.8;
    double greatest = 0;
    for (size_t i = 0; i < c->layers.count; i++)
        greatest = fmax(greatest, layer_error_percent(&c->layers.items[i]));
    const double step = tick_step(greatest > 0 ? greatest : 1, TICKS);
    const int ticks = (int)fmax(ceil(greatest / step), 1);
    const double slot = (double)(WIDTH - LEFT) / (double)c->layers.count;
    const double bar = fmin(slot * bar_share, WIDEST);

    fprintf(out, "<svg viewBox='0 0 %d %d' role='img'>", WIDTH, TOP + HEIGHT + BOTTOM);
    for (int tick = 0; tick <= ticks; tick++) {
        const double y = TOP + HEIGHT - (double)HEIGHT * tick / ticks;
        fprintf(out, "<path class='grid' d='M%d %.1fH%d'/>", LEFT, y, WIDTH);
        fprintf(out, "<text class='end' x='%d' y='%.1f' dx='-6' dy='4'>%g%%</text>", LEFT, y,
                tick * step);
    }
    for (size_t i = 0; i < c->layers.count; i++) {
        const layer_error *layer = &c->layers.items[i];
        const double height = fmax(HEIGHT * layer_error_percent(layer) / (ticks * step), 2);
        fprintf(out,
                "\n<a href='#layer-%zu'><rect class='%s' x='%.1f' y='%.1f' width='%.1f' "
                "height='%.1f'><title>",
                i, approach_names[layer->approach], LEFT + slot * (double)i + (slot - bar) / 2,
                TOP + HEIGHT - height, bar, height);
        html_text(out, layer->node);
        fprintf(out, ": %.3g%%, %.1f dB</title></rect></a>", layer_error_percent(layer),
                layer_sqnr_db(layer));
    }
    fprintf(out, "<text x='%d' y='%d' dy='-6'>first layer</text>", LEFT, TOP + HEIGHT + BOTTOM);
    fprintf(out, "<text class='end' x='%d' y='%d' dy='-6'>last layer</text></svg>", WIDTH,
            TOP + HEIGHT + BOTTOM);
}

/* ---- Histograms ---- */

enum { PLOT_WIDTH = 320, PLOT_HEIGHT = 96, PLOT_TOP = 16, PLOT_BOTTOM = 18, PLOT_BINS = 80 };

typedef struct axis {
    double low, high;
} axis;

static double position_on(axis x, double number)
{
    return PLOT_WIDTH * (number - x.low) / (x.high - x.low);
}

/* An axis that covers the histogram and the clipping range, with a margin. */
static axis axis_for(const layer_error *layer)
{
    const double margin_share = 0.05;
    interval all = {layer->histogram->least, layer->histogram->greatest};
    if (layer->has_range)
        all = interval_join(all, layer->range);
    const double margin = all.high > all.low ? margin_share * ((double)all.high - all.low)
                                             : 1 + fabs((double)all.low);
    return (axis){all.low - margin, all.high + margin};
}

static void draw_bins(FILE *out, const histogram *h, axis x)
{
    double bins[PLOT_BINS];
    histogram_regroup(h, false, x.low, x.high, PLOT_BINS, bins);
    double greatest = 1;
    for (size_t i = 0; i < PLOT_BINS; i++)
        greatest = fmax(greatest, bins[i]);
    fprintf(out, "<path class='bins' d='M0 %d", PLOT_TOP + PLOT_HEIGHT);
    for (size_t i = 0; i < PLOT_BINS; i++)
        fprintf(out, "V%.0fh%d", PLOT_TOP + PLOT_HEIGHT * (1 - log1p(bins[i]) / log1p(greatest)),
                PLOT_WIDTH / PLOT_BINS);
    fprintf(out, "V%dz'/>", PLOT_TOP + PLOT_HEIGHT);
}

/* Shades what the range clips, and labels its ends. The labels stay in the plot and apart. */
static void draw_range(FILE *out, interval range, axis x)
{
    const double label_width = 48;
    const double left = position_on(x, range.low), right = position_on(x, range.high);
    fprintf(out, "<path class='outside' d='M0 %dH%.1fv%dH0zM%d %dH%.1fv%dH%dz'/>", PLOT_TOP, left,
            PLOT_HEIGHT, PLOT_WIDTH, PLOT_TOP, right, PLOT_HEIGHT, PLOT_WIDTH);
    fprintf(out, "<path class='limit' d='M%.1f %dv%dM%.1f %dv%d'/>", left, PLOT_TOP, PLOT_HEIGHT,
            right, PLOT_TOP, PLOT_HEIGHT);
    const double low_at = fmin(fmax(left, label_width / 2), PLOT_WIDTH - 1.5 * label_width);
    const double high_at = fmin(fmax(right, low_at + label_width), PLOT_WIDTH - label_width / 2);
    fprintf(out, "<text class='mid bound' x='%.1f' y='%d' dy='-4'>%.3g</text>", low_at, PLOT_TOP,
            range.low);
    fprintf(out, "<text class='mid bound' x='%.1f' y='%d' dy='-4'>%.3g</text>", high_at, PLOT_TOP,
            range.high);
}

static void draw_ticks(FILE *out, axis x)
{
    enum { TICKS = 6, EDGE = 14, FLOOR = PLOT_TOP + PLOT_HEIGHT };
    const double step = tick_step(x.high - x.low, TICKS);
    fprintf(out, "<path class='axis' d='M0 %dH%d'/>", FLOOR, PLOT_WIDTH);
    for (int i = 0; i <= TICKS; i++) {
        const double tick = (ceil(x.low / step) + i) * step;
        const double at = position_on(x, tick);
        if (at >= EDGE && at <= PLOT_WIDTH - EDGE)
            fprintf(out,
                    "<path class='axis' d='M%.1f %dv3'/><text class='mid' x='%.1f' y='%d' "
                    "dy='15'>%.4g</text>",
                    at, FLOOR, at, FLOOR, tick);
    }
}

void chart_histogram(FILE *out, const layer_error *layer)
{
    const axis x = axis_for(layer);
    fprintf(out, "<svg viewBox='0 0 %d %d' role='img'>", PLOT_WIDTH,
            PLOT_TOP + PLOT_HEIGHT + PLOT_BOTTOM);
    draw_bins(out, layer->histogram, x);
    if (layer->has_range)
        draw_range(out, layer->range, x);
    draw_ticks(out, x);
    fputs("</svg>", out);
}
