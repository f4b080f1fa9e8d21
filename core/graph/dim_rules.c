/* Identities of quotients, minima and maxima. With them, the many ways in which models compute a
 * padded, strided or sliced extent lead to one dim. */
#include "core/base/order.h"
#include "core/graph/polynomial.h"

enum { LARGEST_DIVISOR = 1 << 30, MOST_ATOMS_REPLACED = 3 };

static bool is_small_divisor(const dim *d)
{
    return dim_fixed(d) > 0 && d->value <= LARGEST_DIVISOR;
}

/* The atom of a term that is a multiple of one atom, else NULL. */
static const dim *sole_atom(const term *t)
{
    return t->degree == 1 && t->coefficient != 0 ? t->atoms[0] : NULL;
}

static bool scale(polynomial *p, int64_t factor)
{
    for (int i = 0; i < p->count; i++)
        if (__builtin_mul_overflow(p->terms[i].coefficient, factor, &p->terms[i].coefficient))
            return false;
    return true;
}

/* p += factor * d. False if that does not fit. */
static bool add_multiple(polynomial *p, int64_t factor, const dim *d)
{
    polynomial added = polynomial_of(d);
    bool fits = scale(&added, factor);
    for (int i = 0; fits && i < added.count; i++)
        fits = polynomial_add_term(p, &added.terms[i]);
    return fits;
}

/* ---- Quotients ---- */

static int64_t common_factor(int64_t positive, int64_t other)
{
    for (other %= positive; other != 0;) {
        const int64_t rest = positive % other;
        positive = other;
        other = rest;
    }
    return positive < 0 ? -positive : positive;
}

/* floor((varying + offset) / divisor), where 0 <= offset < divisor and the divisor divides no
 * coefficient. NULL if that is the simplest form. */
static const dim *reduced_quotient(dim_table *table, polynomial *varying, int64_t offset,
                                   int64_t divisor)
{
    int64_t factor = divisor;
    bool all_negative = true;
    for (int i = 0; i < varying->count; i++) {
        factor = common_factor(factor, varying->terms[i].coefficient);
        all_negative = all_negative && varying->terms[i].coefficient < 0;
    }
    for (int i = 0; i < varying->count; i++)
        varying->terms[i].coefficient /= factor;
    const dim *x = polynomial_dim(table, varying), *by = dim_constant(table, divisor / factor);
    offset /= factor;
    if (factor > 1)
        return dim_div(dim_add(x, dim_constant(table, offset)), by);
    /* floor(-n / k) = -floor((n + k - 1) / k) */
    if (all_negative && scale(varying, -1)) {
        const dim *n =
            dim_add(polynomial_dim(table, varying), dim_constant(table, divisor - 1 - offset));
        return dim_sub(dim_constant(table, 0), dim_div(n, by));
    }
    /* floor((floor(n / j) + c) / k) = floor((n + c * j) / (j * k)) */
    if (x->kind != DIM_QUOTIENT || !is_small_divisor(x->right) ||
        x->right->value * divisor > LARGEST_DIVISOR)
        return NULL;
    return dim_div(dim_add(x->left, dim_constant(table, offset * x->right->value)),
                   dim_mul(x->right, by));
}

const dim *simpler_quotient(const dim *a, const dim *b)
{
    if (a->kind == DIM_CONSTANT || !is_small_divisor(b))
        return NULL;
    const int64_t divisor = b->value;
    const polynomial dividend = polynomial_of(a);
    polynomial whole = {0}, varying = {0};
    int64_t offset = 0;
    for (int i = 0; i < dividend.count; i++) {
        term t = dividend.terms[i];
        const int64_t rest = t.coefficient % divisor;
        if (t.degree > 0 && rest != 0) {
            varying.terms[varying.count++] = t;
            continue;
        }
        if (t.degree == 0)
            offset = rest < 0 ? rest + divisor : rest;
        t.coefficient = dim_apply(DIM_QUOTIENT, t.coefficient, divisor);
        if (t.coefficient != 0)
            whole.terms[whole.count++] = t;
    }
    dim_table *table = a->table;
    if (varying.count == 0)
        return polynomial_dim(table, &whole);
    if (whole.count == 0)
        return reduced_quotient(table, &varying, offset, divisor);
    const dim *rest = dim_add(polynomial_dim(table, &varying), dim_constant(table, offset));
    return dim_add(polynomial_dim(table, &whole), dim_div(rest, b));
}

/* ---- Minima and maxima ---- */

/* Whether a - b is c - d. */
static bool differ_alike(const dim *a, const dim *b, const dim *c, const dim *d)
{
    polynomial p = polynomial_of(a);
    bool alike = add_multiple(&p, -1, b) && add_multiple(&p, -1, c) && add_multiple(&p, 1, d);
    for (int i = 0; alike && i < p.count; i++)
        alike = p.terms[i].coefficient == 0;
    return alike;
}

/* max(a, b) + min(c, d) is b + c if a - b is c - d. */
static void join_pair(polynomial *p, int at_most, int at_least)
{
    const dim *most = p->terms[at_most].atoms[0], *least = sole_atom(&p->terms[at_least]);
    const int64_t factor = p->terms[at_most].coefficient;
    if (!least || least->kind != DIM_MIN || p->terms[at_least].coefficient != factor)
        return;
    const bool in_order = differ_alike(most->left, most->right, least->left, least->right);
    if (!in_order && !differ_alike(most->left, most->right, least->right, least->left))
        return;
    polynomial joined = *p;
    joined.terms[at_most].coefficient = joined.terms[at_least].coefficient = 0;
    if (add_multiple(&joined, factor, most->right) &&
        add_multiple(&joined, factor, in_order ? least->left : least->right))
        *p = joined;
}

void join_complements(polynomial *p)
{
    for (int i = 0; i < p->count; i++)
        for (int j = 0;
             j < p->count && sole_atom(&p->terms[i]) && p->terms[i].atoms[0]->kind == DIM_MAX; j++)
            join_pair(p, i, j);
}

/* ---- Ranges ---- */

/* A lower bound that takes the atoms to be independent. */
static int64_t least_by_terms(const polynomial *p)
{
    int64_t sum = 0;
    for (int i = 0; i < p->count; i++) {
        const term *t = &p->terms[i];
        int64_t low = t->coefficient, high = low;
        for (int j = 0; j < t->degree; j++) {
            const dim *atom = t->atoms[j];
            const int64_t a = dim_apply(DIM_PRODUCT, low, atom->low),
                          b = dim_apply(DIM_PRODUCT, low, atom->high);
            const int64_t c = dim_apply(DIM_PRODUCT, high, atom->low),
                          d = dim_apply(DIM_PRODUCT, high, atom->high);
            low = least_int(least_int(a, b), least_int(c, d));
            high = greatest_int(greatest_int(a, b), greatest_int(c, d));
        }
        if (low == INT64_MIN || __builtin_add_overflow(sum, low, &sum))
            return INT64_MIN;
    }
    return sum;
}

/* The term with the latest atom that its operands bound; -1 if there is none, or if no other term
 * could cancel with those. */
static int term_to_replace(const polynomial *p)
{
    int found = -1, varying = 0;
    for (int i = 0; i < p->count; i++) {
        const dim *atom = sole_atom(&p->terms[i]);
        varying += p->terms[i].degree > 0 && p->terms[i].coefficient != 0;
        if (atom && (atom->kind == DIM_MIN || atom->kind == DIM_MAX ||
                     (atom->kind == DIM_QUOTIENT && is_small_divisor(atom->right))))
            found = i;
    }
    return varying > 1 ? found : -1;
}

static int64_t least_of(const polynomial *p, int replacements);

/* A lower bound of rest + factor * d. */
static int64_t least_with(polynomial rest, int64_t factor, const dim *d, int replacements)
{
    return add_multiple(&rest, factor, d) ? least_of(&rest, replacements) : INT64_MIN;
}

/* The same for a quotient: k * floor(n / k) lies between n - (k - 1) and n. */
static int64_t least_with_quotient(polynomial rest, int64_t factor, const dim *d, int replacements)
{
    const int64_t k = d->right->value;
    int64_t scaled = scale(&rest, k) ? least_with(rest, factor, d->left, replacements) : INT64_MIN;
    int64_t lost = 0;
    if (scaled == INT64_MIN || (factor > 0 && __builtin_mul_overflow(factor, k - 1, &lost)) ||
        __builtin_sub_overflow(scaled, lost, &scaled))
        return INT64_MIN;
    return scaled / k + (scaled % k > 0);
}

/* A lower bound; INT64_MIN if none is known. */
static int64_t least_of(const polynomial *p, int replacements)
{
    const int64_t plain = least_by_terms(p);
    const int at = replacements > 0 ? term_to_replace(p) : -1;
    if (at < 0)
        return plain;
    const dim *atom = p->terms[at].atoms[0];
    const int64_t factor = p->terms[at].coefficient;
    polynomial rest = *p;
    rest.terms[at].coefficient = 0;
    if (atom->kind == DIM_QUOTIENT)
        return greatest_int(plain, least_with_quotient(rest, factor, atom, replacements - 1));
    const int64_t left = least_with(rest, factor, atom->left, replacements - 1);
    const int64_t right = least_with(rest, factor, atom->right, replacements - 1);
    const bool takes_greater = (atom->kind == DIM_MAX) == (factor > 0);
    return greatest_int(plain, takes_greater ? greatest_int(left, right) : least_int(left, right));
}

void tighten_range(dim *sum)
{
    polynomial p = polynomial_of(sum);
    if (term_to_replace(&p) < 0)
        return;
    sum->low = greatest_int(sum->low, least_of(&p, MOST_ATOMS_REPLACED));
    const int64_t negated = scale(&p, -1) ? least_of(&p, MOST_ATOMS_REPLACED) : INT64_MIN;
    if (negated != INT64_MIN)
        sum->high = least_int(sum->high, -negated);
}
