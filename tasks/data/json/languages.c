/* Which languages of a row's "translation" object are the source and the reference. */
#include "tasks/data/columns.h"

#include <strings.h>

/* Sets `*found` to NO_COLUMN if `given` is NULL. */
static qrt_status find_given(arena *a, column_names names, const char *option, const char *given,
                             size_t *found, qrt_error *error)
{
    *found = NO_COLUMN;
    if (!given)
        return QRT_OK;
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.items[i], given) == 0 ||
            (*found == NO_COLUMN && strcasecmp(names.items[i], given) == 0))
            *found = i;
    if (*found == NO_COLUMN)
        return FAIL(error, QRT_INVALID, "%s: there is no language %s among %s", option,
                    span_quoted(span_of(given)).text, quoted_list(a, names.items, names.count));
    return QRT_OK;
}

/* The only language that `taken` leaves, or NO_COLUMN. */
static size_t only_other(column_names names, size_t taken)
{
    if (taken == NO_COLUMN)
        return names.count == 1 ? 0 : NO_COLUMN;
    return names.count == 2 ? 1 - taken : NO_COLUMN;
}

qrt_status languages_choose(arena *a, column_names names, const data_options *options,
                            size_t chosen[COLUMN_ROLES], qrt_error *error)
{
    size_t source, target;
    TRY(find_given(a, names, OPTION("source_lang"), options->source_lang, &source, error));
    TRY(find_given(a, names, OPTION("target_lang"), options->target_lang, &target, error));
    if (source != NO_COLUMN && source == target)
        return FAIL(error, QRT_INVALID, "{source_lang} and {target_lang} name the same language");
    if (source == NO_COLUMN && !options->labels_only)
        source = only_other(names, target);
    if (target == NO_COLUMN)
        target = only_other(names, source);

    bool lacks_source = source == NO_COLUMN && !options->labels_only;
    bool lacks_target = target == NO_COLUMN && options->labelled;
    if (names.count < (size_t)!options->labels_only + options->labelled)
        return FAIL(error, QRT_INVALID, "\"translation\" needs a source and a target language");
    if (lacks_source || lacks_target)
        return FAIL(
            error, QRT_INVALID, "\"translation\" has the languages %s; choose with %s%s%s",
            quoted_list(a, names.items, names.count), lacks_source ? OPTION("source_lang") : "",
            lacks_source && lacks_target ? " and " : "", lacks_target ? OPTION("target_lang") : "");
    chosen[COLUMN_TEXT] = options->labels_only ? NO_COLUMN : source;
    chosen[COLUMN_PAIR] = NO_COLUMN;
    chosen[COLUMN_LABEL] = options->labelled ? target : NO_COLUMN;
    return QRT_OK;
}
