/* Arithmetic expands its operands into polynomials over atoms (symbols, quotients, minima and
 * maxima), combines those, and interns the result as one canonical tree:
 *
 *     ((term + term) + term), each term being (((coefficient * atom) * atom) ...)
 *
 * with atoms ordered by id and terms by their atoms. A polynomial too large for that, or whose
 * coefficients overflow, is interned as written and then counts as an atom itself. */
#include "core/graph/dim.h"

#include "core/base/order.h"
#include "core/graph/polynomial.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct dim_key {
    int64_t kind, left, right;
} dim_key;

/* A dim and its private fields. Operands precede their users in the table, so one pass in id order
 * refreshes every entry without recursion. */
typedef struct entry {
    dim dim;
    dim_key key;
    bool opaque;
    const dim *resolved;
} entry;

static entry *entry_of(const dim *d)
{
    return (entry *)d;
}

/* ---- Numbers ---- */

int64_t dim_apply(dim_kind kind, int64_t a, int64_t b)
{
    int64_t result = 0;
    switch (kind) {
    case DIM_SUM:
        if (__builtin_add_overflow(a, b, &result))
            return a < 0 ? INT64_MIN : INT64_MAX;
        return result;
    case DIM_PRODUCT:
        if (__builtin_mul_overflow(a, b, &result))
            return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
        return result;
    case DIM_QUOTIENT:
        if (b == 0 || b == -1)
            return dim_apply(DIM_PRODUCT, a, b);
        return a / b - (a % b != 0 && (a < 0) != (b < 0));
    case DIM_MIN:
        return least_int(a, b);
    case DIM_BROADCAST:
        return a == 1 ? b : a;
    default:
        return greatest_int(a, b);
    }
}

/* Sets the dim's range. Each operation is monotonic in each operand while a divisor keeps its
 * sign, so the extremes lie at the corners of the operands' ranges. */
static void measure(dim *d)
{
    if (!d->left) {
        d->low = d->value;
        d->high = d->kind == DIM_SYMBOL ? d->limit : d->value;
        return;
    }
    const dim *a = d->left, *b = d->right;
    d->computed = a->computed || b->computed;
    d->names = a->names | b->names;
    if (d->kind == DIM_BROADCAST) {
        d->low = least_int(a->low, b->low);
        d->high = greatest_int(a->high, b->high);
        return;
    }
    if (d->kind == DIM_QUOTIENT && b->low <= 0 && b->high >= 0) {
        bool natural = a->low >= 0 && b->low == 0;
        d->low = natural ? 0 : INT64_MIN;
        d->high = natural ? a->high : INT64_MAX;
        return;
    }
    int64_t corners[] = {dim_apply(d->kind, a->low, b->low), dim_apply(d->kind, a->low, b->high),
                         dim_apply(d->kind, a->high, b->low), dim_apply(d->kind, a->high, b->high)};
    d->low = least_int(least_int(corners[0], corners[1]), least_int(corners[2], corners[3]));
    d->high =
        greatest_int(greatest_int(corners[0], corners[1]), greatest_int(corners[2], corners[3]));
    if (d->kind == DIM_SUM && !entry_of(d)->opaque)
        tighten_range(d);
}

void dim_evaluate_one(const dim *d, int64_t *extents)
{
    if (d->left)
        extents[d->id] = dim_apply(d->kind, extents[d->left->id], extents[d->right->id]);
    else if (d->kind == DIM_CONSTANT)
        extents[d->id] = d->value;
}

void dim_evaluate(const dim_table *table, int64_t *extents)
{
    for (size_t i = 0; i < table->all.count; i++)
        dim_evaluate_one(table->all.items[i], extents);
}

/* ---- Interning ---- */

static entry *append(dim_table *table, entry content)
{
    entry *e = arena_copy(table->arena, &content, sizeof content);
    e->dim.table = table;
    e->dim.id = (qrt_dim)table->all.count;
    e->resolved = NULL;
    measure(&e->dim);
    table->has_computed |= e->dim.computed;
    LIST_PUSH(table->arena, table->all, &e->dim);
    if (e->dim.kind != DIM_SYMBOL)
        map_put(table->arena, &table->interned, &e->key, sizeof e->key, e);
    return e;
}

static const dim *intern(dim_table *table, entry content)
{
    const entry *known = map_get(&table->interned, &content.key, sizeof content.key);
    return known ? &known->dim : &append(table, content)->dim;
}

const dim *dim_constant(dim_table *table, int64_t value)
{
    return intern(table, (entry){.dim = {.kind = DIM_CONSTANT, .value = value},
                                 .key = {DIM_CONSTANT, value, 0}});
}

static const dim *combine(dim_kind kind, const dim *a, const dim *b, bool opaque)
{
    if (a->kind == DIM_CONSTANT && b->kind == DIM_CONSTANT)
        return dim_constant(a->table, dim_apply(kind, a->value, b->value));
    return intern(a->table, (entry){.dim = {.kind = kind, .left = a, .right = b},
                                    .key = {opaque ? -(int64_t)kind : kind, a->id, b->id},
                                    .opaque = opaque});
}

static const dim *add_symbol(dim_table *table, const char *name, dim symbol)
{
    symbol.kind = DIM_SYMBOL;
    symbol.name = arena_printf(table->arena, "%s", name);
    symbol.names = hash_bytes(name, strlen(name));
    return &append(table, (entry){.dim = symbol})->dim;
}

const dim *dim_symbol(dim_table *table, const char *name)
{
    return add_symbol(table, name, (dim){.limit = MAX_ELEMENTS});
}

const dim *dim_computed_extent(dim_table *table, const char *name)
{
    return add_symbol(table, name, (dim){.limit = MAX_ELEMENTS, .computed = true});
}

const dim *dim_computed_integer(dim_table *table, const char *name)
{
    return add_symbol(table, name, (dim){.value = INT64_MIN, .limit = INT64_MAX, .computed = true});
}

dim_table *dim_table_create(arena *a)
{
    dim_table *table = ARENA_NEW(a, dim_table, 1);
    table->arena = a;
    table->allowed = ASSUME_ANYTHING;
    return table;
}

static const dim *counterpart(const dim_table *table, const dim *d)
{
    return d ? table->all.items[d->id] : NULL;
}

dim_table *dim_table_clone(arena *a, const dim_table *table)
{
    dim_table *copy = dim_table_create(a);
    for (size_t i = 0; i < table->all.count; i++) {
        entry e = *entry_of(table->all.items[i]);
        e.dim.left = counterpart(copy, e.dim.left);
        e.dim.right = counterpart(copy, e.dim.right);
        append(copy, e);
    }
    for (size_t i = 0; i < table->all.count; i++)
        copy->all.items[i]->substitute = counterpart(copy, table->all.items[i]->substitute);
    for (size_t i = 0; i < table->checks.count; i++) {
        dim_check check = table->checks.items[i];
        check.left = counterpart(copy, check.left);
        check.right = counterpart(copy, check.right);
        LIST_PUSH(a, copy->checks, check);
    }
    for (size_t i = 0; i < table->assumptions.count; i++) {
        assumption made = table->assumptions.items[i];
        made.check.left = counterpart(copy, made.check.left);
        made.check.right = counterpart(copy, made.check.right);
        LIST_PUSH(a, copy->assumptions, made);
    }
    copy->allowed = table->allowed;
    return copy;
}

/* ---- Polynomials ---- */

static int compare_atoms(const term *a, const term *b)
{
    if (a->degree != b->degree)
        return b->degree - a->degree;
    for (int i = 0; i < a->degree; i++)
        if (a->atoms[i] != b->atoms[i])
            return a->atoms[i]->id - b->atoms[i]->id;
    return 0;
}

bool polynomial_add_term(polynomial *p, const term *t)
{
    int at = 0;
    while (at < p->count && compare_atoms(&p->terms[at], t) < 0)
        at++;
    term *slot = &p->terms[at];
    if (at < p->count && compare_atoms(slot, t) == 0)
        return !__builtin_add_overflow(slot->coefficient, t->coefficient, &slot->coefficient);
    if (p->count == MAX_TERMS)
        return false;
    memmove(slot + 1, slot, (size_t)(p->count++ - at) * sizeof *slot);
    *slot = *t;
    return true;
}

static bool multiply_term(term *t, const term *by)
{
    if (t->degree + by->degree > MAX_DEGREE)
        return false;
    for (int i = 0; i < by->degree; i++) {
        int at = t->degree++;
        for (; at > 0 && t->atoms[at - 1]->id > by->atoms[i]->id; at--)
            t->atoms[at] = t->atoms[at - 1];
        t->atoms[at] = by->atoms[i];
    }
    return !__builtin_mul_overflow(t->coefficient, by->coefficient, &t->coefficient);
}

static bool divide_term(term *t, const term *by)
{
    if (by->coefficient <= 0 || t->coefficient % by->coefficient != 0)
        return false;
    t->coefficient /= by->coefficient;
    int kept = 0;
    int cancelled = 0;
    for (int i = 0; i < t->degree; i++) {
        if (cancelled < by->degree && t->atoms[i] == by->atoms[cancelled])
            cancelled++;
        else
            t->atoms[kept++] = t->atoms[i];
    }
    t->degree = kept;
    return cancelled == by->degree;
}

static bool is_canonical(const dim *d, dim_kind kind)
{
    return d->kind == kind && !entry_of(d)->opaque;
}

static term term_of(const dim *d)
{
    if (d->kind == DIM_CONSTANT)
        return (term){.coefficient = d->value};
    if (!is_canonical(d, DIM_PRODUCT))
        return (term){.coefficient = 1, .degree = 1, .atoms = {d}};
    term t = term_of(d->left);
    t.atoms[t.degree++] = d->right;
    return t;
}

polynomial polynomial_of(const dim *d)
{
    polynomial p; /* the terms past its count are never read, and clearing them is slow */
    p.count = 0;
    for (; d; d = is_canonical(d, DIM_SUM) ? d->left : NULL) {
        term t = term_of(is_canonical(d, DIM_SUM) ? d->right : d);
        polynomial_add_term(&p, &t);
    }
    return p;
}

const dim *polynomial_dim(dim_table *table, const polynomial *p)
{
    const dim *sum = NULL;
    for (int i = 0; i < p->count; i++) {
        const term *t = &p->terms[i];
        if (t->coefficient == 0)
            continue;
        bool bare = t->coefficient == 1 && t->degree > 0;
        const dim *product = bare ? t->atoms[0] : dim_constant(table, t->coefficient);
        for (int j = bare; j < t->degree; j++)
            product = combine(DIM_PRODUCT, product, t->atoms[j], false);
        sum = sum ? combine(DIM_SUM, sum, product, false) : product;
    }
    return sum ? sum : dim_constant(table, 0);
}

const dim *dim_add(const dim *a, const dim *b)
{
    polynomial sum = polynomial_of(a);
    polynomial added = polynomial_of(b);
    for (int i = 0; i < added.count; i++)
        if (!polynomial_add_term(&sum, &added.terms[i]))
            return combine(DIM_SUM, a, b, true);
    join_complements(&sum);
    return polynomial_dim(a->table, &sum);
}

const dim *dim_sub(const dim *a, const dim *b)
{
    return dim_add(a, dim_mul(dim_constant(a->table, -1), b));
}

const dim *dim_mul(const dim *a, const dim *b)
{
    if (dim_is(a, 1) || dim_is(b, 1))
        return dim_is(a, 1) ? b : a;
    polynomial left = polynomial_of(a);
    polynomial right = polynomial_of(b);
    polynomial product = {0};
    for (int i = 0; i < left.count; i++) {
        for (int j = 0; j < right.count; j++) {
            term t = left.terms[i];
            if (!multiply_term(&t, &right.terms[j]) || !polynomial_add_term(&product, &t))
                return combine(DIM_PRODUCT, a, b, true);
        }
    }
    return polynomial_dim(a->table, &product);
}

const dim *dim_product(dim_table *table, const dim *const *dims, int count)
{
    const dim *product = dim_constant(table, 1);
    for (int i = 0; i < count; i++)
        product = dim_mul(product, dims[i]);
    return product;
}

/* Long division by the leading term. If that does not finish, `a` counts as not divisible. */
const dim *dim_div_exact(const dim *a, const dim *b)
{
    polynomial divisor = polynomial_of(b);
    const dim *quotient = dim_constant(a->table, 0);
    for (int step = 0; step < MAX_TERMS && !dim_is(a, 0); step++) {
        polynomial leading = polynomial_of(a);
        leading.count = 1;
        if (!divide_term(&leading.terms[0], &divisor.terms[0]))
            return NULL;
        const dim *part = polynomial_dim(a->table, &leading);
        quotient = dim_add(quotient, part);
        a = dim_sub(a, dim_mul(part, b));
    }
    return dim_is(a, 0) && !dim_is(b, 0) ? quotient : NULL;
}

const dim *dim_div(const dim *a, const dim *b)
{
    const dim *exact = dim_div_exact(a, b);
    const dim *simpler = exact ? exact : simpler_quotient(a, b);
    return simpler ? simpler : combine(DIM_QUOTIENT, a, b, false);
}

static bool surely_at_most(const dim *a, const dim *b)
{
    if (a == b || a->high <= b->low)
        return true;
    if (a->kind == DIM_CONSTANT || b->kind == DIM_CONSTANT)
        return false;
    return (a->kind == DIM_MIN && (a->left == b || a->right == b)) ||
           (b->kind == DIM_MAX && (b->left == a || b->right == a)) || dim_sub(b, a)->low >= 0;
}

static const dim *extreme(dim_kind kind, const dim *a, const dim *b)
{
    if (surely_at_most(a, b))
        return kind == DIM_MIN ? a : b;
    if (surely_at_most(b, a))
        return kind == DIM_MIN ? b : a;
    bool swap = a->kind == DIM_CONSTANT || (b->kind != DIM_CONSTANT && a->id > b->id);
    return swap ? combine(kind, b, a, false) : combine(kind, a, b, false);
}

const dim *dim_min(const dim *a, const dim *b)
{
    return extreme(DIM_MIN, a, b);
}

const dim *dim_max(const dim *a, const dim *b)
{
    return extreme(DIM_MAX, a, b);
}

const dim *dim_broadcast(const dim *a, const dim *b)
{
    if (dim_is(a, 1))
        return b;
    const bool has_b = a->kind == DIM_BROADCAST && (a->left == b || a->right == b);
    return a == b || has_b || dim_is(b, 1) || !dim_may_be_one(a)
               ? a
               : combine(DIM_BROADCAST, a, b, false);
}

const dim *dim_combine(dim_kind kind, const dim *a, const dim *b)
{
    static const dim *(*const operations[])(const dim *, const dim *) = {
        [DIM_SUM] = dim_add, [DIM_PRODUCT] = dim_mul, [DIM_QUOTIENT] = dim_div,
        [DIM_MIN] = dim_min, [DIM_MAX] = dim_max,     [DIM_BROADCAST] = dim_broadcast,
    };
    return operations[kind](a, b);
}

/* ---- Requirements ---- */

static const dim *rebuild(const dim *d)
{
    if (d->left)
        return dim_combine(d->kind, entry_of(d->left)->resolved, entry_of(d->right)->resolved);
    while (d->substitute)
        d = d->substitute;
    return d;
}

const dim *dim_resolve(const dim *d)
{
    dim_table *table = d->table;
    if (!d->left)
        return rebuild(d);
    for (; table->resolved_count <= (size_t)d->id; table->resolved_count++) {
        const dim *next = table->all.items[table->resolved_count];
        entry_of(next)->resolved = rebuild(next);
    }
    return entry_of(d)->resolved;
}

/* Only dims that were made after the symbol can depend on it. */
static void symbol_changed(const dim *symbol)
{
    dim_table *table = symbol->table;
    table->generation++;
    if (table->resolved_count > (size_t)symbol->id)
        table->resolved_count = (size_t)symbol->id;
}

static void bounds_changed(const dim *symbol)
{
    for (size_t i = (size_t)symbol->id; i < symbol->table->all.count; i++)
        measure(symbol->table->all.items[i]);
    symbol_changed(symbol);
}

static void limit_symbol(const dim *symbol, int64_t limit, const char *where)
{
    if (limit >= symbol->limit)
        return;
    entry_of(symbol)->dim.limit = limit;
    entry_of(symbol)->dim.limited_by = arena_printf(symbol->table->arena, "%s", where);
    bounds_changed(symbol);
}

/* The substitute is a constant or an earlier symbol, so substitution has no cycles. */
static void substitute(const dim *symbol, const dim *by)
{
    if (by->kind == DIM_SYMBOL)
        limit_symbol(by, symbol->limit, symbol->limited_by);
    entry_of(symbol)->dim.substitute = by;
    symbol_changed(symbol);
}

static void add_check(const dim *a, const dim *b, bool equal, const char *where)
{
    dim_table *table = a->table;
    dim_key key = {equal, a->id, b->id};
    if (map_get(&table->known_checks, &key, sizeof key))
        return;
    void *kept = arena_copy(table->arena, &key, sizeof key);
    map_put(table->arena, &table->known_checks, kept, sizeof key, kept);
    dim_check check = {a, b, equal, arena_printf(table->arena, "%s", where)};
    LIST_PUSH(table->arena, table->checks, check);
}

/* A slice of a position table has an extent such as min(sequence, 512). If that must equal
 * `sequence`, requires sequence <= 512 and returns `sequence`. */
static const dim *uncapped(const dim *d, const dim *other, const char *where)
{
    if (!dim_is_capped(d, other))
        return d;
    const char *cause = arena_printf(d->table->arena,
                                     "what \"%s\" has a slice of, such as a position table", where);
    return dim_require_at_most(d->left, d->right, cause) ? d->left : d;
}

bool dim_require_equal(const dim *a, const dim *b, const char *where)
{
    a = dim_resolve(a);
    b = dim_resolve(b);
    if (a == b)
        return true;
    const dim *left = dim_resolve(uncapped(a, b, where));
    const dim *right = dim_resolve(uncapped(b, a, where));
    if (left == right)
        return true;
    const dim *difference = dim_sub(left, right);
    if (difference->low > 0 || difference->high < 0)
        return false;
    bool swap = left->kind != DIM_SYMBOL || (right->kind == DIM_SYMBOL && right->id > left->id);
    const dim *symbol = swap ? right : left;
    const dim *by = swap ? left : right;
    if (symbol->kind == DIM_SYMBOL && !by->left)
        substitute(symbol, by);
    else
        add_check(left, right, true, where);
    return true;
}

bool dim_require_at_most(const dim *a, const dim *b, const char *where)
{
    a = dim_resolve(a);
    b = dim_resolve(b);
    if (surely_at_most(a, b))
        return true;
    if (a->low > b->high)
        return false;
    if (dim_is(a, 0) && b->kind == DIM_SYMBOL) {
        entry_of(b)->dim.value = 0;
        bounds_changed(b);
        return true;
    }
    polynomial excess = polynomial_of(dim_sub(a, b));
    const term *first = &excess.terms[0];
    int64_t rest = excess.count == 2 ? excess.terms[1].coefficient : 0;
    bool linear = first->degree == 1 && first->atoms[0]->kind == DIM_SYMBOL &&
                  first->coefficient > 0 && rest <= 0 &&
                  (excess.count == 1 || (excess.count == 2 && excess.terms[1].degree == 0));
    if (linear)
        limit_symbol(first->atoms[0], dim_apply(DIM_QUOTIENT, rest, -1) / first->coefficient,
                     where);
    else
        add_check(a, b, false, where);
    return true;
}

/* ---- Text ---- */

static void append_text(short_text *out, const char *text)
{
    size_t length = strlen(out->text);
    snprintf(out->text + length, sizeof out->text - length, "%s", text);
}

static void append_dim(short_text *out, const dim *d, int depth)
{
    static const char *const spelling[][3] = {
        [DIM_SUM] = {"", "+", ""},           [DIM_PRODUCT] = {"", "*", ""},
        [DIM_QUOTIENT] = {"div(", ",", ")"}, [DIM_MIN] = {"min(", ",", ")"},
        [DIM_MAX] = {"max(", ",", ")"},      [DIM_BROADCAST] = {"broadcast(", ",", ")"},
    };
    static const char *const bracketed[][3] = {
        [DIM_SUM] = {"(", "+", ")"}, [DIM_PRODUCT] = {"(", ")*(", ")"}};
    char number[24];
    if (d->kind == DIM_CONSTANT) {
        snprintf(number, sizeof number, "%" PRId64, d->value);
        append_text(out, number);
    } else if (d->kind == DIM_SYMBOL || depth > MAX_TERMS) {
        append_text(out, d->name ? d->name : "...");
    } else {
        const char *const *words = entry_of(d)->opaque ? bracketed[d->kind] : spelling[d->kind];
        append_text(out, words[0]);
        append_dim(out, d->left, depth + 1);
        append_text(out, words[1]);
        append_dim(out, d->right, depth + 1);
        append_text(out, words[2]);
    }
}

short_text dim_text(const dim *d)
{
    short_text result = {""};
    append_dim(&result, d, 0);
    return result;
}

short_text dims_text(const dim *const *dims, int count)
{
    short_text result = {"["};
    for (int i = 0; i < count; i++) {
        append_text(&result, i ? "," : "");
        append_dim(&result, dims[i], 0);
    }
    append_text(&result, "]");
    return result;
}
