/* Compares outputs whose rows a TopK has sorted, such as a detector's boxes.
 *
 * The slightest error swaps rows whose scores nearly tie, and changes which rows make the cut. So
 * only the top half of the original's rows is compared, each with the other model's nearest row. */
#include "jobs/measure/sample.h"

/* The most pairs of numbers that the search may compare for one sample. */
#define MOST_WORK 2e8

double squared_distance(const float *first, const float *second, size_t width)
{
    double sum = 0;
    for (size_t i = 0; i < width; i++)
        sum += first[i] == second[i] ? 0 : ((double)first[i] - second[i]) * (first[i] - second[i]);
    return sum;
}

/* A row that holds NaN keeps its place, so that it is noticed. */
static const float *nearest_row(const float *row, size_t place, const sample_output *among,
                                size_t width)
{
    const float *best = among->numbers + place * width;
    double least = squared_distance(row, best, width);
    for (const float *other = among->numbers; other < among->numbers + among->count;
         other += width) {
        const double own = squared_distance(row, other, width);
        if (own < least) {
            least = own;
            best = other;
        }
    }
    return best;
}

void match_detections(arena *a, sample_output *original, sample_output *changed)
{
    const size_t width = original->channels, kept = (original->count / width + 1) / 2;
    if (!original->is_ranked || (double)kept * (double)original->count > MOST_WORK)
        return;
    float *matches = ARENA_NEW(a, float, (kept * width));
    for (size_t i = 0; i < kept; i++)
        memcpy(matches + i * width, nearest_row(original->numbers + i * width, i, changed, width),
               width * sizeof *matches);
    changed->numbers = matches;
    original->count = changed->count = kept * width;
}
