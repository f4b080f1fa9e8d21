#include "cli/commands/bench/report.h"

#include "cli/print.h"
#include "core/base/order.h"
#include "core/base/system.h"

#include <math.h>
#include <stdlib.h>

#define INFO "[ INFO ] "

enum { TAIL_PERCENTILE = 99, SETS_SHOWN = 8 };

static const double us_per_ms = 1e3;

/* In milliseconds, and sorted once they are all in. */
typedef LIST(double) latencies;

/* One list for each input set if `by_set`, else one in all. */
static latencies *sorted_latencies(arena *a, const report *r, bool by_set)
{
    const size_t lists = by_set ? r->sets.count : 1;
    latencies *sorted = ARENA_NEW(a, latencies, lists);
    for (size_t i = 0; i < r->measured.count; i++) {
        const iteration *it = &r->measured.iterations[i];
        LIST_PUSH(a, sorted[by_set ? it->set : 0], it->seconds * MS_PER_SECOND);
    }
    for (size_t i = 0; i < lists; i++)
        if (sorted[i].count)
            qsort(sorted[i].items, sorted[i].count, sizeof(double), doubles_ascending);
    return sorted;
}

/* By nearest rank: 0 gives the least, and 100 the greatest. */
static double percentile(const latencies *ms, int percent)
{
    const size_t rank = (ms->count * percent + 99) / 100;
    return ms->count ? ms->items[rank ? rank - 1 : 0] : NAN;
}

static double average(const latencies *ms)
{
    double sum = 0;
    for (size_t i = 0; i < ms->count; i++)
        sum += ms->items[i];
    return ms->count ? sum / (double)ms->count : NAN;
}

static double throughput(const measurement *m)
{
    return m->count ? (double)m->samples / m->seconds : 0;
}

static double median_ms_to_first_token(arena *a, const measurement *m)
{
    latencies ms = {0};
    for (size_t i = 0; i < m->count; i++)
        LIST_PUSH(a, ms, m->iterations[i].first_token_seconds * MS_PER_SECOND);
    if (ms.count)
        qsort(ms.items, ms.count, sizeof(double), doubles_ascending);
    return percentile(&ms, MEDIAN_PERCENTILE);
}

static size_t tokens_made(const measurement *m)
{
    size_t tokens = 0;
    for (size_t i = 0; i < m->count; i++)
        tokens += m->iterations[i].tokens;
    return tokens;
}

static double tokens_per_second(const measurement *m)
{
    return m->count ? (double)tokens_made(m) / m->seconds : 0;
}

static double peak_rss_mib(void)
{
    return (double)system_peak_rss_bytes() / BYTES_PER_MIB;
}

void report_print_setting(arena *a, const report *r)
{
    printf(INFO "Loading and compiling took %.2f ms\n", r->load_seconds * MS_PER_SECOND);
    if (r->sets.count == 0)
        return;
    if (!r->plan.inputs.files[0])
        puts(INFO "Inputs are generated: random token ids, masks all ones, token types zero");
    for (const char *const *file = r->plan.inputs.files; *file; file++)
        printf(INFO "Inputs are read from %s, masks included\n", *file);
    const char *previous = "";
    for (size_t i = 0; i < r->sets.count && i < SETS_SHOWN; i++) {
        const char *shapes = input_set_text(a, &r->sets.items[i]);
        if (strcmp(shapes, previous) != 0)
            printf(INFO "   %s\n", shapes);
        previous = shapes;
    }
    if (r->sets.count > 1)
        printf(INFO "   %zu sets of inputs, taken in turn\n", r->sets.count);
    if (r->plan.loop.search)
        printf(INFO "Generating %zu to %zu tokens with %zu beam(s)\n",
               least_size(r->plan.loop.search->min_new_tokens + 1,
                          r->plan.loop.search->max_new_tokens),
               r->plan.loop.search->max_new_tokens, r->plan.loop.search->beams);
    printf(INFO "API: %s, requests: %zu, streams: %zu, threads: %zu\n",
           r->plan.loop.async ? "async" : "sync", r->plan.loop.requests,
           qrt_session_streams(r->session), session_threads(r->session));
    if (r->plan.loop.seconds > 0)
        printf(INFO "Measuring for %g s\n", r->plan.loop.seconds);
    fflush(stdout);
}

static void print_latency(const char *label, double ms, bool microseconds)
{
    printf(INFO "   %-15s%.2f %s\n", label, microseconds ? ms * us_per_ms : ms,
           microseconds ? "us" : "ms");
}

static void print_latencies(arena *a, const latencies *ms, int percent)
{
    const bool microseconds = average(ms) < 1;
    const char *label =
        percent == MEDIAN_PERCENTILE ? "Median:" : arena_printf(a, "%d percentile:     ", percent);
    print_latency(label, percentile(ms, percent), microseconds);
    print_latency("Average:", average(ms), microseconds);
    print_latency("Min:", percentile(ms, 0), microseconds);
    print_latency("Max:", percentile(ms, 100), microseconds);
}

static void print_latencies_by_shape(arena *a, const report *r)
{
    const latencies *by_set = sorted_latencies(a, r, true);
    puts(INFO "Latency for each data shape group:");
    for (size_t i = 0; i < r->sets.count && by_set[i].count; i++) {
        printf(INFO "%zu. %s\n", i + 1, input_set_text(a, &r->sets.items[i]));
        print_latencies(a, &by_set[i], r->plan.percentile);
    }
}

void report_print(arena *a, const report *r)
{
    const measurement *m = &r->measured;
    if (r->profile.count)
        profile_print(a, &r->profile);
    if (m->count)
        printf(INFO "First inference took %.2f ms\n", m->first_seconds * MS_PER_SECOND);
    if (m->count && r->plan.loop.search) {
        printf(INFO "Time to first token: %.2f ms\n", median_ms_to_first_token(a, m));
        printf(INFO "Tokens a second: %.1f\n", tokens_per_second(m));
    }
    printf(INFO "Peak memory: %.1f MiB\n", peak_rss_mib());
    printf(INFO "Execution Devices:['%s']\n", session_device(r->session));
    if (m->count == 0)
        return;
    printf(INFO "Count:            %zu iterations\n", m->count);
    printf(INFO "Duration:         %.2f ms\n", m->seconds * MS_PER_SECOND);
    puts(INFO "Latency:");
    print_latencies(a, sorted_latencies(a, r, false), r->plan.percentile);
    if (r->plan.by_shape)
        print_latencies_by_shape(a, r);
    printf(INFO "Throughput:   %.2f FPS\n", throughput(m));
}

static void put_latencies(arena *a, const latencies *ms, int percent, json_t *object)
{
    json_t *summary = put(object, "latency_ms", json_object());
    put(summary, "median", number_json(percentile(ms, MEDIAN_PERCENTILE)));
    put(summary, "average", number_json(average(ms)));
    put(summary, "min", number_json(percentile(ms, 0)));
    put(summary, "max", number_json(percentile(ms, 100)));
    put(summary, "p99", number_json(percentile(ms, TAIL_PERCENTILE)));
    if (percent != MEDIAN_PERCENTILE)
        put(summary, arena_printf(a, "p%d", percent), number_json(percentile(ms, percent)));
}

static void put_latencies_by_shape(arena *a, const report *r, json_t *object)
{
    const latencies *by_set = sorted_latencies(a, r, true);
    json_t *groups = put(object, "by_shape", json_array());
    for (size_t i = 0; i < r->sets.count; i++) {
        json_t *group = append(groups, json_object());
        put(group, "shape", text_json(a, input_set_text(a, &r->sets.items[i])));
        put(group, "iterations", count_json(by_set[i].count));
        put_latencies(a, &by_set[i], r->plan.percentile, group);
    }
}

static void put_generation(arena *a, const report *r, json_t *object)
{
    put(object, "time_to_first_token_ms", number_json(median_ms_to_first_token(a, &r->measured)));
    put(object, "tokens_per_second", number_json(tokens_per_second(&r->measured)));
    put(object, "tokens", count_json(tokens_made(&r->measured)));
    put(object, "num_beams", count_json(r->plan.loop.search->beams));
}

void report_print_json(arena *a, const report *r)
{
    const measurement *m = &r->measured;
    json_t *result = json_keep(a, json_object());
    put(result, "device", text_json(a, session_device(r->session)));
    put(result, "iterations", count_json(m->count));
    put(result, "duration_ms", number_json(m->seconds * MS_PER_SECOND));
    put(result, "throughput", number_json(throughput(m)));
    put_latencies(a, sorted_latencies(a, r, false), r->plan.percentile, result);
    put(result, "load_ms", number_json(r->load_seconds * MS_PER_SECOND));
    put(result, "first_inference_ms",
        number_json(m->count ? m->first_seconds * MS_PER_SECOND : NAN));
    put(result, "peak_rss_mib", number_json(peak_rss_mib()));
    put(result, "api", json_string(r->plan.loop.async ? "async" : "sync"));
    put(result, "requests", count_json(r->plan.loop.requests));
    put(result, "streams", count_json(qrt_session_streams(r->session)));
    put(result, "threads", count_json(session_threads(r->session)));
    put(result, "inputs", json_string(r->plan.inputs.files[0] ? "file" : "generated"));
    put(result, "shape", text_json(a, m->count ? input_set_text(a, &r->sets.items[0]) : NULL));
    if (r->plan.loop.search)
        put_generation(a, r, result);
    if (r->plan.by_shape)
        put_latencies_by_shape(a, r, result);
    if (r->profile.count)
        profile_put(a, &r->profile, result);
    print_json(result);
}
