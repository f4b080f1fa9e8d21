#include "jobs/measure/lists.h"

#include <math.h>

/* A wider output, such as masks or descriptors, identifies rows only if nothing else does. */
enum { WIDEST_KEY = 64 };

/* The most pairs of numbers to compare for one sample. Beyond it, only some rows are looked up. */
#define MOST_WORK 2e8

/* Numbers that are not a box's corners count as another row from a relative error of 20%. */
#define ERROR_WEIGHT 5.0

/* Rows that differ by this much are not the same row. For boxes it is an overlap of a half. */
#define MOST_MOVE 0.5

/* With this many rows, the lowest score of a sample is near the cutoff. */
enum { ENOUGH_ROWS = 8 };

/* A row above this score is confident, even if no row has a lower one. */
#define HIGHEST_CUTOFF 0.5

/* Without scores, a row near the cutoff looks like any other, so every lost row counts in part. */
#define UNSCORED_CUTOFF 0.3

enum { CORNERS = 4 };

/* One column of the list, in both models. */
typedef struct column {
    const float *numbers[2];
    size_t stride;
} column;

typedef LIST(column) column_list;

typedef struct table {
    size_t rows[2];
    column score; /* without numbers if there is none */
    column_list labels, corners, others;
    double typical_power; /* the mean over the original's rows, of the squares of `others` */
} table;

static double cell(const column *c, int side, size_t row)
{
    return c->numbers[side][row * c->stride];
}

static double score_of(const table *t, int side, size_t row)
{
    return t->score.stride ? cell(&t->score, side, row) : 1;
}

/* ---- What the columns hold ---- */

typedef struct column_facts {
    bool is_whole, is_fraction, descends;
} column_facts;

static column column_of(const output_pair *p, size_t index)
{
    return (column){{p->original->numbers + index, p->changed->numbers + index},
                    p->original->channels};
}

static column_facts facts_of(const table *t, const column *c)
{
    column_facts f = {true, true, t->rows[0] > 2};
    for (int side = 0; side < 2; side++) {
        for (size_t row = 0; row < t->rows[side]; row++) {
            const double x = cell(c, side, row);
            f.is_whole &= x == floor(x);
            f.is_fraction &= x >= 0 && x <= 1;
            f.descends &= row == 0 || x <= cell(c, side, row - 1);
        }
    }
    return f;
}

/* The scores are a column of fractions. A name, an output of their own and sorted rows are further
 * signs, in that order. Failing those it is the last such column, since boxes come first. */
static void find_score(table *t, const output_pair *outputs, size_t count)
{
    int best = 0;
    for (const output_pair *p = outputs; p < outputs + count; p++) {
        const size_t width = p->original->channels;
        const char *name = p->original->name;
        const bool named = strcasestr(name, "score") || strcasestr(name, "conf");
        for (size_t i = 0; p->original->is_float && width <= WIDEST_KEY && i < width; i++) {
            const column c = column_of(p, i);
            const column_facts f = facts_of(t, &c);
            const int signs = width == 1 ? 3 + named : f.descends ? 2 : width > CORNERS;
            if (f.is_fraction && !f.is_whole && signs > 0 && signs >= best) {
                best = signs;
                t->score = c;
            }
        }
    }
}

static bool are_corners(const table *t, const column *c)
{
    for (size_t row = 0; row < t->rows[0]; row++)
        if (cell(c + 2, 0, row) < cell(c, 0, row) || cell(c + 3, 0, row) < cell(c + 1, 0, row))
            return false;
    return true;
}

/* Whole numbers are labels, unless they fill an output of several columns, as pixel positions do.
 */
static void add_columns(arena *a, table *t, const output_pair *p)
{
    const size_t width = p->original->channels;
    column_list whole = {0}, rest = {0};
    for (size_t i = 0; i < width; i++) {
        const column c = column_of(p, i);
        if (c.numbers[0] == t->score.numbers[0])
            continue;
        if (width != CORNERS && facts_of(t, &c).is_whole)
            LIST_PUSH(a, whole, c);
        else
            LIST_PUSH(a, rest, c);
    }
    if (width > 1 && whole.count == width) {
        rest = whole;
        whole.count = 0;
    }
    const bool has_box = t->corners.count == 0 && t->score.stride && rest.count >= CORNERS &&
                         are_corners(t, rest.items);
    for (size_t i = 0; i < whole.count; i++)
        LIST_PUSH(a, t->labels, whole.items[i]);
    for (size_t i = 0; i < rest.count; i++) {
        column_list *into = has_box && i < CORNERS ? &t->corners : &t->others;
        LIST_PUSH(a, *into, rest.items[i]);
    }
}

static table read_table(arena *a, const output_pair *outputs, size_t count)
{
    table t = {.rows = {outputs->original->length, outputs->changed->length}};
    find_score(&t, outputs, count);
    for (size_t i = 0; i < count; i++)
        if (outputs[i].original->channels <= WIDEST_KEY)
            add_columns(a, &t, &outputs[i]);
    for (size_t i = 0; i < count && t.corners.count + t.others.count == 0; i++)
        if (outputs[i].original->channels > WIDEST_KEY)
            add_columns(a, &t, &outputs[i]);
    for (const column *c = t.others.items; c < t.others.items + t.others.count; c++)
        for (size_t row = 0; row < t.rows[0]; row++)
            if (isfinite(cell(c, 0, row)))
                t.typical_power += cell(c, 0, row) * cell(c, 0, row) / (double)t.rows[0];
    return t;
}

/* ---- Matching ---- `rows` has a row of the original, and one of the other model. */

/* 1 - the intersection over the union. */
static double box_move(const column *corners, const size_t rows[2])
{
    double shared = 1, areas[2] = {1, 1};
    bool equal = true;
    for (const column *low = corners, *high = corners + 2; low < corners + 2; low++, high++) {
        const double starts[] = {cell(low, 0, rows[0]), cell(low, 1, rows[1])};
        const double ends[] = {cell(high, 0, rows[0]), cell(high, 1, rows[1])};
        shared *= fmax(fmin(ends[0], ends[1]) - fmax(starts[0], starts[1]), 0);
        areas[0] *= ends[0] - starts[0];
        areas[1] *= ends[1] - starts[1];
        equal &= starts[0] == starts[1] && ends[0] == ends[1];
    }
    if (shared > 0)
        return 1 - shared / (areas[0] + areas[1] - shared);
    return equal || (areas[0] == 0 && areas[1] == 0) ? 0 : 1; /* empty boxes show nothing */
}

/* 0 for equal rows, and 1 or more for unrelated ones. Scores play no part. */
static double move_between(const table *t, const size_t rows[2])
{
    for (const column *c = t->labels.items; c < t->labels.items + t->labels.count; c++)
        if (cell(c, 0, rows[0]) != cell(c, 1, rows[1]))
            return INFINITY;
    const double box = t->corners.count > 0 ? box_move(t->corners.items, rows) : 0;
    double error = 0;
    for (const column *c = t->others.items; c < t->others.items + t->others.count; c++) {
        const double expected = cell(c, 0, rows[0]), got = cell(c, 1, rows[1]);
        error += isfinite(expected) ? (got - expected) * (got - expected) : 0;
    }
    return sqrt(box * box +
                (error == 0 ? 0 : ERROR_WEIGHT * ERROR_WEIGHT * error / t->typical_power));
}

typedef struct match {
    size_t row; /* in the other model */
    double move, distance;
} match;

/* Several rows may match one, since suppression keeps or drops a near duplicate by chance. */
static match best_match(const table *t, int side, size_t row)
{
    match best = {0, INFINITY, INFINITY};
    const double score = score_of(t, side, row);
    size_t rows[2] = {row, row};
    for (size_t other = 0; other < t->rows[!side]; other++) {
        rows[!side] = other;
        const double move = move_between(t, rows), gap = score - score_of(t, !side, other);
        const double distance = sqrt(move * score * move * score + gap * gap);
        if (distance < best.distance)
            best = (match){other, move, distance};
    }
    return best;
}

/* Long lists of one length were cut to that length, so their cutoff may be any score. */
static double cutoff_of(const table *t)
{
    if (!t->score.stride)
        return UNSCORED_CUTOFF;
    if (t->rows[0] < ENOUGH_ROWS)
        return NAN;
    double lowest = t->rows[0] == t->rows[1] ? 1 : HIGHEST_CUTOFF;
    for (size_t row = 0; row < t->rows[0]; row++)
        lowest = fmin(lowest, score_of(t, 0, row));
    return lowest;
}

static void keep_rows(arena *a, sample_output *output, const size_t *rows, size_t count)
{
    const size_t width = output->channels;
    float *kept = ARENA_NEW(a, float, (count * width));
    for (size_t i = 0; i < count; i++)
        memcpy(kept + i * width, output->numbers + rows[i] * width, width * sizeof *kept);
    output->numbers = kept;
    output->length = count;
    output->count = count * width;
}

static bool is_padding(const output_pair *outputs, size_t count, int side, size_t row)
{
    for (const output_pair *p = outputs; p < outputs + count; p++) {
        const sample_output *o = side ? p->changed : p->original;
        for (size_t i = row * o->channels; i < (row + 1) * o->channels; i++)
            if (!may_be_padding(o->form, o->numbers[i]))
                return false;
    }
    return true;
}

static void drop_padding(arena *a, const output_pair *outputs, size_t count, int side)
{
    const size_t length = (side ? outputs->changed : outputs->original)->length;
    size_t *real = ARENA_NEW(a, size_t, length), kept = 0;
    for (size_t row = 0; row < length; row++)
        if (!is_padding(outputs, count, side, row))
            real[kept++] = row;
    for (size_t i = 0; i < count && kept < length; i++)
        keep_rows(a, side ? outputs[i].changed : outputs[i].original, real, kept);
}

void lists_add(arena *a, arena *scratch, list_meter *m, const output_pair *outputs, size_t count)
{
    drop_padding(scratch, outputs, count, 0);
    drop_padding(scratch, outputs, count, 1);
    const table t = read_table(scratch, outputs, count);
    const double cutoff = cutoff_of(&t);
    const double work = (double)t.rows[0] * (double)t.rows[1] * (double)(t.others.count + CORNERS);
    const size_t step = 1 + (size_t)(work / MOST_WORK);
    size_t *own = ARENA_NEW(scratch, size_t, t.rows[0]), matched = 0;
    size_t *others = ARENA_NEW(scratch, size_t, t.rows[0]);
    for (int side = 0; side < 2; side++) {
        for (size_t row = 0; row < t.rows[side]; row += step) {
            const match best = best_match(&t, side, row);
            LIST_PUSH(a, m->rows, (row_change){score_of(&t, side, row), best.distance, cutoff});
            if (side == 0 && best.move < MOST_MOVE) {
                own[matched] = row;
                others[matched++] = best.row;
            }
        }
    }
    m->original_rows += t.rows[0];
    for (size_t i = 0; i < count; i++) {
        keep_rows(scratch, outputs[i].original, own, matched);
        keep_rows(scratch, outputs[i].changed, others, matched);
    }
}

/* ---- The result ---- */

/* The lowest of a few scores overestimates the cutoff, so it is scaled down. */
static double common_cutoff(const list_meter *m)
{
    double lowest = 1;
    for (size_t i = 0; i < m->rows.count; i++)
        lowest = fmin(lowest, m->rows.items[i].score);
    return fmin(lowest * (double)m->rows.count / ((double)m->rows.count + 1), HIGHEST_CUTOFF);
}

/* A row without a match may have fallen just below the cutoff, so only its margin is lost. A lost
 * row is in one model's list alone, where the weights are those of both: it counts twice. */
double lists_changed_share(const list_meter *m, size_t first)
{
    const double common = common_cutoff(m);
    double changed = 0, all = 0;
    for (size_t i = first; i < m->rows.count; i++) {
        const row_change *r = &m->rows.items[i];
        const double margin = fmax(r->score - (isnan(r->cutoff) ? common : r->cutoff), 0);
        changed += fmin(r->distance * r->distance, 2 * margin * margin);
        all += r->score * r->score;
    }
    return all > 0 ? fmin(changed / all, 1) : 0;
}
