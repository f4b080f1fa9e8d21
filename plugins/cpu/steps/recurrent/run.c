/* Runs a Recurrence.
 *
 * A chain is one direction of a group of samples, through all their time steps. Chains do not
 * depend on each other, so threads that have one each never wait. Where threads outnumber chains,
 * a chain's units are cut into parts, and each thread keeps one part's weights in its own cache.
 * The parts then meet after each round, which is one phase of one time step. A thread that waits
 * too long for a part computes that part too, so a late thread holds up no other. */
#include "steps/recurrent/recurrence.h"

enum {
    MOST_CHAIN_SAMPLES = 8 * TILE_ROWS,
    MOST_PARTS = 8,
    LEAST_PART_BYTES = 96 << 10, /* of weights; reading them takes about as long as two meetings */
    SPINS_BEFORE_HELPING = 64
};

/* ---- The states ---- */

/* The rounds of a part that some thread has begun, and those that are finished. Other threads poll
 * only the second. */
typedef struct part_rounds {
    _Alignas(CACHE_LINE) _Atomic size_t begun;
    _Alignas(CACHE_LINE) _Atomic size_t finished;
} part_rounds;

/* A sample's record has these arrays, and then the part_rounds of the chain that it begins. The
 * hidden state alternates between the first two. */
enum { EVEN_H, ODD_H, STATE_C, STATE_UPDATE, STATE_ARRAYS };

static size_t padded_units(const recurrence *p)
{
    return round_up(p->size, CELL_GROUP);
}

size_t state_bytes(const recurrence *p)
{
    return STATE_ARRAYS * padded_units(p) * sizeof(float) + MOST_PARTS * sizeof(part_rounds);
}

/* ---- Dividing the work ---- */

typedef struct work_split {
    size_t groups, parts; /* of each direction's samples, and of each chain's units */
    size_t chains;
} work_split;

static size_t block_count(const recurrence *p)
{
    return divide_up(p->size, BLOCK_UNITS);
}

/* Threads that each have a full tile of samples gain nothing from sharing the weights out. */
static work_split divide_work(const recurrence *p, const worker *w)
{
    const size_t batch = extent(w, p->batch), threads = larger(w->threads / p->directions, 1);
    const size_t round_bytes = p->gates * block_count(p) * p->strip_bytes / p->phase_count;
    size_t parts = smaller(smaller(threads, MOST_PARTS), block_count(p));
    parts = larger(smaller(parts, round_bytes / LEAST_PART_BYTES), 1);
    if (batch >= threads * TILE_ROWS)
        parts = 1;
    const size_t groups =
        smaller(round_up(divide_up(batch, MOST_CHAIN_SAMPLES), threads / parts), batch);
    return (work_split){groups, parts, groups * p->directions};
}

/* ---- A chain ---- */

typedef struct scratch {
    int32_t sums[TILE_ROWS * MOST_GATES * STRIP_COLUMNS];
    cell_row rows[MOST_CHAIN_SAMPLES];
    size_t samples[MOST_CHAIN_SAMPLES];  /* of those rows */
    _Alignas(CACHE_LINE) char vectors[]; /* the A operand */
} scratch;

typedef struct chain {
    const recurrence *recurrence;
    worker *worker;
    size_t way, first, end; /* the direction, and the range of samples */
    size_t time, batch;
    const int32_t *lengths;
    char *states; /* of the direction */
    size_t state_bytes, vector_stride;
    sink y;
    size_t running; /* the samples that have not ended, in the current round */
} chain;

/* The extra line keeps rows of 2^n bytes from mapping to one cache set. */
static size_t vector_stride(const recurrence *p)
{
    return round_up(padded_units(p) / p->step_depth * STEP_BYTES, CACHE_LINE) + CACHE_LINE;
}

static size_t rows_per_sample(const recurrence *p)
{
    return larger(p->phases[0][0].cell.byte_rows, 1);
}

static chain open_chain(const recurrence *p, worker *w, work_split d, size_t index)
{
    const size_t batch = extent(w, p->batch), way = index / d.groups, group = index % d.groups;
    return (chain){.recurrence = p,
                   .worker = w,
                   .way = way,
                   .first = part_start(batch, d.groups, group),
                   .end = part_start(batch, d.groups, group + 1),
                   .time = extent(w, p->time),
                   .batch = batch,
                   .lengths = w->addresses[p->lengths],
                   .states = (char *)w->addresses[p->states] + way * batch * state_bytes(p),
                   .state_bytes = state_bytes(p),
                   .vector_stride = vector_stride(p),
                   .y = open_output(w, &p->y)};
}

static float *state_of(const chain *c, size_t sample, size_t array)
{
    return (float *)(c->states + sample * c->state_bytes) + array * padded_units(c->recurrence);
}

static part_rounds *rounds_of(const chain *c)
{
    return (part_rounds *)state_of(c, c->first, STATE_ARRAYS);
}

static size_t length_of(const chain *c, size_t sample)
{
    return c->lengths ? (size_t)c->lengths[sample] : c->time;
}

static size_t row_at(const chain *c, size_t sample, size_t time)
{
    return c->recurrence->batch_first ? sample * c->time + time : time * c->batch + sample;
}

/* A sample's part of a tensor of [directions, batch, units]; NULL for slot 0. */
static float *state_in(const chain *c, slot_id id, size_t sample)
{
    float *all = c->worker->addresses[id];
    return all ? all + (c->way * c->batch + sample) * c->recurrence->size : NULL;
}

/* A range of whole blocks of units. */
typedef struct part {
    size_t first_block, end_block;
    size_t first, count; /* in units */
} part;

static part part_at(const recurrence *p, size_t parts, size_t index)
{
    const size_t first = part_start(block_count(p), parts, index);
    const size_t end = part_start(block_count(p), parts, index + 1);
    return (part){first, end, first * BLOCK_UNITS,
                  smaller(end * BLOCK_UNITS, p->size) - first * BLOCK_UNITS};
}

/* Either array may be NULL; `from` is then zeros. */
static void copy_units(float *to, const float *from, const part *units)
{
    if (to && from)
        memcpy(to + units->first, from + units->first, units->count * sizeof *to);
    else if (to)
        memset(to + units->first, 0, units->count * sizeof *to);
}

static void write_zeros(const chain *c, size_t row, const part *units)
{
    const size_t column = c->way * c->recurrence->size;
    const quantizer *q = &c->y.quantizer;
    copy_units(c->y.values ? c->y.values + row * c->y.width + column : NULL, NULL, units);
    const size_t bytes = c->worker->kernels->tiles->quantized_bytes;
    const uint8_t zero[sizeof(int16_t)] = {(uint8_t)q->zero_point};
    for (size_t i = 0; c->y.quantized && i < units->count * bytes; i++)
        c->y.quantized[row * q->stride + (column + units->first) * bytes + i] = zero[i % bytes];
}

/* Round 0 copies the initial states, and writes the results that no time step does. */
static void begin_part(const chain *c, const part *units)
{
    const recurrence *p = c->recurrence;
    const part padded = {.first = units->first, .count = round_up(units->count, CELL_GROUP)};
    for (size_t sample = c->first; sample < c->end; sample++) {
        copy_units(state_of(c, sample, EVEN_H), NULL, &padded);
        copy_units(state_of(c, sample, STATE_C), NULL, &padded);
        copy_units(state_of(c, sample, EVEN_H), state_in(c, p->first_h, sample), units);
        copy_units(state_of(c, sample, STATE_C), state_in(c, p->first_c, sample), units);
        for (size_t time = length_of(c, sample); time < c->time; time++)
            write_zeros(c, row_at(c, sample, time), units);
        if (length_of(c, sample) == 0) {
            copy_units(state_in(c, p->last_h, sample), NULL, units);
            copy_units(state_in(c, p->last_c, sample), NULL, units);
        }
    }
}

/* Lists the samples that have a time step `done`, and makes their vectors the A operand. */
static void gather_rows(chain *c, const cell_phase *cell, size_t done)
{
    const recurrence *p = c->recurrence;
    scratch *space = c->worker->scratch;
    const float *x = (const float *)c->worker->addresses[p->x] + c->way * p->gates * p->size;
    c->running = 0;
    for (size_t sample = c->first; sample < c->end; sample++) {
        const size_t length = length_of(c, sample);
        if (done >= length)
            continue;
        const size_t row = row_at(c, sample, c->way || p->reversed ? length - 1 - done : done);
        cell_row *r = &space->rows[c->running];
        *r = (cell_row){.x = x + row * p->directions * p->gates * p->size,
                        .h = state_of(c, sample, done % 2),
                        .next_h = state_of(c, sample, 1 - done % 2),
                        .c = state_of(c, sample, STATE_C),
                        .update = state_of(c, sample, STATE_UPDATE),
                        .row = row,
                        .column = c->way * p->size};
        const float *vector = cell->kind == PHASE_GRU_HIDDEN ? r->c : r->h;
        char *to = space->vectors + c->running * rows_per_sample(p) * c->vector_stride;
        if (cell->byte_rows)
            c->worker->kernels->cells->quantize(cell, vector, (uint8_t *)to, c->vector_stride, r);
        else
            memcpy(to, vector, p->size * sizeof *vector);
        space->samples[c->running++] = sample;
    }
}

static void prefetch_inputs(const recurrence *p, const cell_row *rows, size_t count, size_t gate,
                            size_t first)
{
    for (size_t r = 0; r < count; r++)
        for (size_t unit = 0; unit < BLOCK_UNITS; unit += CACHE_LINE / sizeof(float))
            __builtin_prefetch(rows[r].x + gate * p->size + smaller(first + unit, p->size - 1));
}

/* Multiplies the rows by a block's strips. The gates' inputs are fetched meanwhile. */
static void multiply_block(const chain *c, const phase *f, size_t block, size_t row, size_t count)
{
    const recurrence *p = c->recurrence;
    const kernel_set *k = c->worker->kernels;
    scratch *space = c->worker->scratch;
    const size_t gates = phase_gates(f->cell.kind), first = block * BLOCK_UNITS;
    const size_t strips = smaller(f->strips - block * gates, gates);
    tile t = {.rows = count * rows_per_sample(p),
              .columns = STRIP_COLUMNS,
              .steps = p->steps,
              .a = space->vectors + row * rows_per_sample(p) * c->vector_stride,
              .a_stride = c->vector_stride,
              .b = f->weights + block * gates * p->strip_bytes,
              .sums = space->sums,
              .sums_stride = MOST_GATES * STRIP_COLUMNS,
              .prefetch = (uintptr_t)space->sums};
    for (size_t i = 0; i < gates; i++) {
        prefetch_inputs(p, space->rows + row, count,
                        f->cell.kind == PHASE_GRU_HIDDEN ? HIDDEN_GATE : i, first);
        if (t.rows <= FEW_ROWS || i >= strips)
            continue;
        k->tiles->multiply[p->kind](&t);
        t.b = (const char *)t.b + p->strip_bytes;
        t.sums = (int32_t *)t.sums + STRIP_COLUMNS;
    }
    t.columns *= strips;
    if (t.rows <= FEW_ROWS)
        k->cells->multiply_few(p->kind, &t);
}

/* Odd time steps take the blocks in reverse, to begin with the weights that are still cached. */
static void update_part(const chain *c, const phase *f, size_t done, const part *units)
{
    scratch *space = c->worker->scratch;
    const size_t tiles = divide_up(c->running * rows_per_sample(c->recurrence), TILE_ROWS);
    for (size_t i = 0; i < units->end_block - units->first_block; i++) {
        const size_t block = done % 2 ? units->end_block - 1 - i : units->first_block + i;
        for (size_t t = 1, row = 0, end; t <= tiles; t++, row = end) {
            end = t == tiles ? c->running : part_start(c->running, tiles, t);
            multiply_block(c, f, block, row, end - row);
            c->worker->kernels->cells->update(&f->cell, space->rows + row, end - row, space->sums,
                                              block * BLOCK_UNITS, &c->y);
        }
    }
}

static void run_round(chain *c, size_t round, const part *units)
{
    const recurrence *p = c->recurrence;
    if (round == 0) {
        begin_part(c, units);
        return;
    }
    const bool has_two = p->phase_count == 2;
    const size_t done = (round - 1) >> has_two;
    const phase *f = &p->phases[c->way][(round - 1) & has_two];
    gather_rows(c, &f->cell, done);
    update_part(c, f, done, units);
    const scratch *space = c->worker->scratch;
    for (size_t r = 0; f->cell.kind != PHASE_GRU_GATES && r < c->running; r++) {
        if (done + 1 < length_of(c, space->samples[r]))
            continue;
        copy_units(state_in(c, p->last_h, space->samples[r]), space->rows[r].next_h, units);
        copy_units(state_in(c, p->last_c, space->samples[r]), space->rows[r].c, units);
    }
}

/* ---- Sharing a chain ---- */

/* Computes a round of a part, unless another thread has begun to. */
static bool try_round(chain *c, size_t round, const part *parts, size_t index)
{
    part_rounds *rounds = &rounds_of(c)[index];
    size_t expected = round;
    if (atomic_load_explicit(&rounds->begun, memory_order_relaxed) != round ||
        !atomic_compare_exchange_strong(&rounds->begun, &expected, round + 1))
        return false;
    run_round(c, round, &parts[index]);
    atomic_store_explicit(&rounds->finished, round + 1, memory_order_release);
    return true;
}

/* A thread that had to help with a part in one round does not wait for it in the next. */
static void share_chain(chain *c, size_t rounds, size_t count, size_t own)
{
    part parts[MOST_PARTS] = {0};
    for (size_t i = 0; i < count; i++)
        parts[i] = part_at(c->recurrence, count, i);
    bool helped[MOST_PARTS] = {0};
    for (size_t round = 0; round < rounds; round++) {
        try_round(c, round, parts, own);
        for (size_t i = 0; i < count; i++) {
            const _Atomic size_t *finished = &rounds_of(c)[i].finished;
            const size_t helps_at = helped[i] ? 0 : SPINS_BEFORE_HELPING;
            backoff wait = {0};
            helped[i] = false;
            while (atomic_load_explicit(finished, memory_order_acquire) <= round) {
                if (wait.spins == helps_at)
                    helped[i] = try_round(c, round, parts, i);
                if (!helped[i])
                    wait_briefly(&wait);
            }
        }
    }
}

/* ---- The steps ---- */

void start_recurrence(const step *s, worker *w)
{
    const work_split d = divide_work(s->data, w);
    for (size_t index; d.parts > 1 && take_item(w, d.chains, &index);) {
        const chain c = open_chain(s->data, w, d, index);
        for (size_t i = 0; i < d.parts; i++) {
            atomic_init(&rounds_of(&c)[i].begun, 0);
            atomic_init(&rounds_of(&c)[i].finished, 0);
        }
    }
}

/* Returns 0 if a length is out of range. */
static size_t count_rounds(const chain *c)
{
    size_t longest = 0;
    for (size_t sample = c->first; sample < c->end; sample++)
        longest = larger(longest, length_of(c, sample));
    return longest > c->time ? 0 : 1 + longest * c->recurrence->phase_count;
}

void run_recurrence(const step *s, worker *w)
{
    const recurrence *p = s->data;
    const work_split d = divide_work(p, w);
    const part all = part_at(p, 1, 0);
    for (size_t index; take_item(w, d.chains * d.parts, &index);) {
        chain c = open_chain(p, w, d, index / d.parts);
        const size_t rounds = count_rounds(&c);
        if (!rounds)
            w->problem = "a sequence length is negative or above the number of time steps";
        if (d.parts > 1)
            share_chain(&c, rounds, d.parts, index % d.parts);
        for (size_t round = 0; d.parts == 1 && round < rounds; round++)
            run_round(&c, round, &all);
    }
}

size_t recurrence_scratch(const step *s, const kernel_set *kernels, const int64_t *capacity)
{
    (void)kernels;
    const recurrence *p = s->data;
    const size_t samples = smaller((size_t)capacity[p->batch], MOST_CHAIN_SAMPLES);
    return sizeof(scratch) + samples * rows_per_sample(p) * vector_stride(p);
}
