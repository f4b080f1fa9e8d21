#include "tasks/data/taken_columns.h"

#include "core/base/report.h"
#include "tasks/metrics/labels.h"

#include <ctype.h>

static const char *const report_keys[ROW_CELLS] = {"text", "text_pair", "label", "id"};

/* An empty cell may be a missing text. */
static bool may_be_text(const char *cell)
{
    bool has_letter = false;
    for (const char *c = cell; *c && !has_letter; c++)
        has_letter = isalpha((unsigned char)*c) || (*c & 0x80);
    return !*cell || (has_letter && !label_number(span_of(cell), &(double){0}));
}

taken_columns *columns_note(arena *a, column_names names, const char *const *first,
                            const size_t chosen[ROW_CELLS], const data_options *options)
{
    taken_columns *t = ARENA_NEW(a, taken_columns, 1);
    t->texts_are_given = options->text_column || options->text_pair_column || options->labels_only;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = arena_printf(a, "%s", names.items[i]);
        const column_role role = column_role_of(chosen, i);
        if (role < ROW_CELLS) {
            t->names[role] = name;
            continue;
        }
        if (options->labelled && !options->label_column && column_is_label(name))
            t->other_label = name;
        if (t->texts_are_given || column_is_metadata(name) || !may_be_text(first[i]))
            continue;
        LIST_PUSH(a, t->other_texts, name);
        if (column_is_half_of_pair(name))
            t->other_half = name;
    }
    t->contents = contents_open(a, names, chosen, options);
    t->pair_is_unsure = t->names[COLUMN_PAIR] && !t->texts_are_given &&
                        !columns_are_surely_pair(t->names[COLUMN_TEXT], t->names[COLUMN_PAIR]);
    return t;
}

static quoted_text quoted(const char *name)
{
    return span_quoted(span_of(name));
}

static qrt_status fail_maybe_pair(const dataset *data, const char *one, const char *other,
                                  texts_taken model_takes, qrt_error *error)
{
    if (model_takes == TEXTS_ONE)
        return FAIL(error, QRT_INVALID,
                    "%s: the columns %s and %s both hold text, and the model embeds one text at a "
                    "time; choose with {text_column}",
                    data->path, quoted(one).text, quoted(other).text);
    return FAIL(error, QRT_INVALID,
                "%s: the columns %s and %s may be a pair; name both, with {text_column} and "
                "{text_pair_column}, or only one with {text_column}",
                data->path, quoted(one).text, quoted(other).text);
}

static void announce(arena *a, const dataset *data, bool was_paired)
{
    const taken_columns *t = data->columns;
    const bool chose_pair = was_paired && !t->texts_are_given && !t->is_fixed;
    if (!chose_pair && t->other_texts.count == 0 && !t->other_label)
        return;
    char_list line = {0};
    if (was_paired)
        chars_printf(a, &line, "the columns %s and %s as %s", quoted(t->names[COLUMN_TEXT]).text,
                     quoted(t->names[COLUMN_PAIR]).text,
                     data->has_pairs ? "a pair" : "separate texts");
    else if (t->names[COLUMN_TEXT])
        chars_printf(a, &line, "the column %s as the text", quoted(t->names[COLUMN_TEXT]).text);
    if (t->other_texts.count > 0)
        chars_printf(a, &line, ", not %s",
                     quoted_list(a, t->other_texts.items, t->other_texts.count));
    if (t->names[COLUMN_LABEL])
        chars_printf(a, &line, "%s%s as the label", line.count ? "; " : "the column ",
                     quoted(t->names[COLUMN_LABEL]).text);
    if (t->other_label)
        chars_printf(a, &line, ", not %s", quoted(t->other_label).text);
    log_choice("%s: taking %.*s", data->path, (int)line.count, line.items);
}

qrt_status columns_settle(arena *a, dataset *data, texts_taken model_takes, qrt_error *error)
{
    taken_columns *t = data->columns;
    if (!t || t->is_settled)
        return QRT_OK;
    if (!t->texts_are_given)
        TRY(contents_check_texts(&t->contents, data->path, error));
    const char *text = t->names[COLUMN_TEXT], *pair = t->names[COLUMN_PAIR];
    const bool joins_unasked = pair && !t->texts_are_given && model_takes == TEXTS_ONE;
    if (joins_unasked && data->is_pool) {
        data->has_pairs = false;
        data->splits_pairs = true;
        data->count *= 2;
    } else if (joins_unasked && t->is_fixed) {
        return FAIL(error, QRT_INVALID,
                    "%s has pairs of %s and %s, and the model embeds one text at a time",
                    data->path, quoted(text).text, quoted(pair).text);
    } else if (joins_unasked || (pair && t->pair_is_unsure && model_takes != TEXTS_OFTEN_TWO)) {
        return fail_maybe_pair(data, text, pair, model_takes, error);
    } else if (!pair && t->other_half) {
        return fail_maybe_pair(data, text, t->other_half, model_takes, error);
    } else if (!pair && t->other_texts.count > 0 && model_takes == TEXTS_OFTEN_TWO) {
        return fail_maybe_pair(data, text, t->other_texts.items[0], model_takes, error);
    }
    t->is_settled = true;
    if (!data->quiet)
        announce(a, data, pair != NULL);
    return QRT_OK;
}

void put_columns(arena *a, const dataset *data, json_t *report)
{
    const taken_columns *t = data ? data->columns : NULL;
    json_t *columns = put(report, "columns", t ? json_object() : json_null());
    for (column_role role = 0; t && role < ROW_CELLS; role++)
        put(columns, report_keys[role], text_json(a, t->names[role]));
}
