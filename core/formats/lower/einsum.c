/* Lowers Einsum to transposes and one MatMul for each operand after the first. A dense layer or an
 * attention that is written as an Einsum then fuses like any other. */
#include "core/formats/lower/source_node.h"

#include <ctype.h>

/* An operand, with a label for each axis. The axes of an ellipsis are the digits, counting down to
 * 0, so that they line up from the right. */
typedef struct term {
    value *value;
    char labels[QRT_MAX_RANK + 1];
} term;

static bool has(const char *labels, char label)
{
    return strchr(labels, label) != NULL;
}

static int axis_of(const term *t, char label)
{
    return (int)(strchr(t->labels, label) - t->labels);
}

static bool append_label(char *labels, char label)
{
    size_t length = strlen(labels);
    if (length == QRT_MAX_RANK)
        return false;
    labels[length] = label;
    labels[length + 1] = '\0';
    return true;
}

/* ---- The equation ---- */

/* Reads labels up to a comma, an arrow or the end, with `hidden` axes for an ellipsis. */
static bool read_labels(const char **text, int hidden, char *labels)
{
    bool fits = true;
    for (; fits && **text && **text != ',' && **text != '-'; ++*text) {
        if (strncmp(*text, "...", 3) == 0) {
            *text += 2;
            while (fits && hidden > 0)
                fits = append_label(labels, (char)('0' + --hidden));
        } else if (**text != ' ') {
            fits = isalpha((unsigned char)**text) && append_label(labels, **text);
        }
    }
    return fits;
}

/* Without an arrow, the result has the ellipsis and then the letters that occur once, in order. */
static bool implicit_result(const int *counts, int hidden, char *result)
{
    const char *ellipsis = "...";
    bool fits = read_labels(&ellipsis, hidden, result);
    for (char label = 'A'; fits && label <= 'z'; label++)
        fits = counts[(int)label] != 1 || append_label(result, label);
    return fits;
}

static bool read_equation(const char *text, term *terms, size_t count, char *result)
{
    int counts[UCHAR_MAX + 1] = {0}, most_hidden = 0;
    for (term *t = terms; t < terms + count; t++) {
        char letters[QRT_MAX_RANK + 1] = "";
        if ((t > terms && *text++ != ',') || !t->value ||
            !read_labels(&(const char *){text}, 0, letters))
            return false;
        int hidden = t->value->rank - (int)strlen(letters);
        if (!read_labels(&text, hidden, t->labels) || (int)strlen(t->labels) != t->value->rank)
            return false;
        most_hidden = hidden > most_hidden ? hidden : most_hidden;
        for (const char *label = t->labels; *label; label++)
            counts[(unsigned char)*label]++;
    }
    if (!*text)
        return implicit_result(counts, most_hidden, result);
    if (strncmp(text, "->", 2) != 0)
        return false;
    text += 2;
    bool fits = read_labels(&text, most_hidden, result) && !*text;
    for (const char *label = result; *label; label++)
        fits = fits && counts[(unsigned char)*label] && !has(label + 1, *label);
    return fits;
}

/* ---- The products ---- */

static void sum_axis(builder *b, term *t, int axis)
{
    t->value = BUILD_WITH(b, OP_REDUCE_SUM, ATTRS(ATTR_INT("keepdims", 0)), t->value,
                          graph_int64s(b->graph, (int64_t[]){axis}, 1));
    memmove(t->labels + axis, t->labels + axis + 1, strlen(t->labels + axis));
}

/* Takes the diagonal of each repeated label, and sums over those that are not `needed`. */
static void narrow(builder *b, term *t, const char *needed)
{
    for (int axis = t->value->rank - 1; axis >= 0 && b->status == QRT_OK; axis--) {
        value *x = t->value;
        int first = axis_of(t, t->labels[axis]);
        if (first < axis) {
            value *rows = build_positions(b, x->shape[first], x->rank - 1 - first);
            value *columns = build_positions(b, x->shape[axis], x->rank - 1 - axis);
            t->value =
                BUILD(b, OP_WHERE, BUILD(b, OP_EQUAL, rows, columns), x, number_like(b, x, 0));
        }
        if (first < axis || !has(needed, t->labels[axis]))
            sum_axis(b, t, axis);
    }
}

static value *arrange(builder *b, const term *t, const char *order)
{
    int64_t permutation[QRT_MAX_RANK] = {0};
    bool moves = false;
    for (int i = 0; b->status == QRT_OK && order[i]; i++) {
        permutation[i] = axis_of(t, order[i]);
        moves |= permutation[i] != i;
    }
    return moves ? build_transpose(b, t->value, permutation) : t->value;
}

static const dim *extent_of(builder *b, const term *t, const char *labels)
{
    const dim *extent = dim_constant(b->graph->dims, 1);
    for (; *labels; labels++)
        extent = dim_mul(extent, t->value->shape[axis_of(t, *labels)]);
    return extent;
}

/* Rearranges `t` to [apart..., rows, columns]. Each label of `apart` keeps its axis; the labels of
 * `rows` (omitted if NULL) and of `columns` are each flattened into one axis. */
static value *as_matrices(builder *b, const term *t, const char *apart, const char *rows,
                          const char *columns)
{
    const dim *shape[QRT_MAX_RANK + 2];
    int rank = 0;
    for (; apart[rank]; rank++)
        shape[rank] = t->value->shape[axis_of(t, apart[rank])];
    if (rows)
        shape[rank++] = extent_of(b, t, rows);
    shape[rank++] = extent_of(b, t, columns);
    const char *order = arena_printf(b->graph->arena, "%s%s%s", apart, rows ? rows : "", columns);
    return BUILD_WITH(b, OP_RESHAPE, ATTRS(ATTR_INT("allowzero", 1)), arrange(b, t, order),
                      build_dims(b, shape, rank));
}

static term multiply(source_node *src, const term *left, const term *right, const char *needed)
{
    builder *b = &src->builder;
    char batch[QRT_MAX_RANK + 1] = "", inner[QRT_MAX_RANK + 1] = "";
    char rows[QRT_MAX_RANK + 1] = "", columns[QRT_MAX_RANK + 1] = "";
    for (const char *label = left->labels; *label; label++)
        append_label(!has(right->labels, *label) ? rows
                     : has(needed, *label)       ? batch
                                                 : inner,
                     *label);
    for (const char *label = right->labels; *label; label++)
        if (!has(left->labels, *label))
            append_label(columns, *label);
    /* If the right operand is one matrix, the rows keep their axes: later passes see tokens. */
    value *x = *batch || !*rows ? as_matrices(b, left, batch, rows, inner)
                                : as_matrices(b, left, rows, NULL, inner);
    value *y = BUILD(b, OP_MATMUL, x, as_matrices(b, right, batch, inner, columns));
    term product = {.value = y};
    const char *labels = arena_printf(src->scratch, "%s%s%s", batch, rows, columns);
    if (strlen(labels) > QRT_MAX_RANK)
        source_fail(src, QRT_UNSUPPORTED, "a product has more than %d axes", QRT_MAX_RANK);
    const dim *shape[QRT_MAX_RANK];
    int rank = 0;
    for (; source_ok(src) && labels[rank]; rank++) {
        const term *from = has(rows, labels[rank]) ? left : right;
        shape[rank] = has(batch, labels[rank]) ? y->shape[rank]
                                               : from->value->shape[axis_of(from, labels[rank])];
        append_label(product.labels, labels[rank]);
    }
    product.value = build_reshape(b, y, shape, rank);
    return product;
}

static value *lower_einsum(source_node *src)
{
    enum { MAX_TERMS = 16 };
    builder *b = &src->builder;
    term terms[MAX_TERMS] = {{.value = source_required(src, 0)}};
    size_t count = src->inputs.count;
    char result[QRT_MAX_RANK + 1] = "";
    const char *equation = source_text(src, "equation", "");
    for (size_t i = 1; i < count && i < MAX_TERMS; i++)
        terms[i].value = source_input(src, i);
    if (count > MAX_TERMS || !read_equation(equation, terms, count, result))
        return source_fail(src, QRT_INVALID, "the equation \"%s\" does not fit the inputs",
                           equation);
    for (size_t i = 1; i < count && source_ok(src); i++) {
        const char *needed = result;
        for (size_t later = i + 1; later < count; later++)
            needed = arena_printf(src->scratch, "%s%s", needed, terms[later].labels);
        narrow(b, &terms[0], arena_printf(src->scratch, "%s%s", needed, terms[i].labels));
        narrow(b, &terms[i], arena_printf(src->scratch, "%s%s", needed, terms[0].labels));
        if (source_ok(src))
            terms[0] = multiply(src, &terms[0], &terms[i], needed);
    }
    narrow(b, &terms[0], result);
    return arrange(b, &terms[0], result);
}

const lowered_op einsum_ops[] = {
    {"Einsum", 1, INT_MAX, 1, lower_einsum, "up to 16 operands"},
    {0},
};
