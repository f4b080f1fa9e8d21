#include "tasks/data/columns.h"

#include "core/base/settings.h"

#include <ctype.h>
#include <strings.h>

/* Names in order of preference. Those in one string rank equally, so two of them are ambiguous. */
static const char *const text_names[] = {
    "text sentence",
    "review reviewtext tweet comment commenttext content document message phrase",
    "input inputs question query utterance",
    "tokens",
    "body reviewbody texts sentences reviews tweets comments documents messages questions queries",
    NULL};
static const char *const label_headers[] = {"label labels goldlabel quality isduplicate",
                                            "class target score",
                                            "sentiment category",
                                            "answer answers",
                                            "nertags",
                                            NULL};

/* Last resorts for a model that generates. To others, a "source" is where the text came from. */
static const char *const generation_names[COLUMN_ROLES] = {
    [COLUMN_TEXT] = "source", [COLUMN_LABEL] = "summary"};

static const char *const pair_names[][2] = {
    {"sentence1", "sentence2"},
    {"1string", "2string"},
    {"question1", "question2"},
    {"premise", "hypothesis"},
    {"text1", "text2"},
    {"texta", "textb"},
    {"sentencea", "sentenceb"},
    {"text", "textpair"},
    {"question", "sentence"},
    {"question", "context"},
    {"question", "passage"},
    {"query", "passage"},
    {"query", "document"},
    /* A pair to a reranker. But Sentiment140's "query" is only how its "text" was found. */
    {"query question",
     "text doc document passage context paragraph sentence content body candidate"}};
#define SURE_PAIRS (COUNT_OF(pair_names) - 1)

static const char other_halves[] = "doc claim evidence anchor";
static const char metadata_names[] = "idx index url date time timestamp lang language split genre";

static const struct {
    const char *option, *noun;
} roles[COLUMN_ROLES] = {[COLUMN_TEXT] = {OPTION("text_column"), "text"},
                         [COLUMN_PAIR] = {OPTION("text_pair_column"), "second text"},
                         [COLUMN_LABEL] = {OPTION("label_column"), "label"}};

static const char *option_for(const data_options *options, column_role role)
{
    const char *const given[] = {options->text_column, options->text_pair_column,
                                 options->label_column};
    return given[role];
}

/* The 1-based column number that an option gives, or 0 if the option is not a number. */
static size_t column_number(const char *option)
{
    int64_t number;
    bool valid = option && parse_integer("", option, 1, INT32_MAX, &number, NULL) == QRT_OK;
    return valid ? (size_t)number : 0;
}

/* ---- Names ---- */

/* Skips spaces and ASCII punctuation, which are ignored when names are compared. */
static span skip_filler(span s)
{
    for (s = span_trim(s); s.size > 0 && ispunct((unsigned char)*s.data); s = span_trim(s))
        s = span_slice(s, 1, s.size);
    return s;
}

static bool same_name(span left, span right)
{
    for (;;) {
        left = skip_filler(left);
        right = skip_filler(right);
        if (left.size == 0 || right.size == 0)
            return left.size == right.size;
        if (tolower((unsigned char)*left.data) != tolower((unsigned char)*right.data))
            return false;
        left = span_slice(left, 1, left.size);
        right = span_slice(right, 1, right.size);
    }
}

static bool is_in_set(const char *name, const char *set)
{
    span rest = span_of(set);
    span whole = skip_filler(span_of(name));
    span member;
    while (span_split(&rest, " ", &member))
        if (same_name(whole, member))
            return true;
    return false;
}

static bool is_in_sets(const char *name, const char *const *sets)
{
    for (; *sets; sets++)
        if (is_in_set(name, *sets))
            return true;
    return false;
}

static bool is_recognised(const char *name, const data_options *options)
{
    for (size_t i = 0; i < COUNT_OF(pair_names); i++)
        if (is_in_set(name, pair_names[i][0]) || is_in_set(name, pair_names[i][1]))
            return true;
    for (column_role role = 0; role < COLUMN_ROLES; role++) {
        const char *given = option_for(options, role);
        if (given && !column_number(given) && same_name(span_of(name), span_of(given)))
            return true;
        if (options->aligned && generation_names[role] && is_in_set(name, generation_names[role]))
            return true;
    }
    return is_in_sets(name, text_names) || is_in_sets(name, label_headers);
}

bool column_is_surely_text(const char *name, const data_options *options)
{
    return is_in_set(name, text_names[0]) ||
           (options->text_column && strcmp(name, options->text_column) == 0 &&
            !column_number(name));
}

bool column_is_text(const char *name)
{
    return is_in_sets(name, text_names);
}

bool column_may_hold_single_words(const char *name)
{
    return is_in_set(name, text_names[0]) || is_in_set(name, "query tokens");
}

bool column_is_surely_label(const char *name)
{
    return is_in_set(name, label_headers[0]);
}

bool column_is_id(const char *name)
{
    return is_in_set(name, "id");
}

bool column_is_half_of_pair(const char *name)
{
    for (size_t i = 0; i < SURE_PAIRS; i++)
        if (is_in_set(name, pair_names[i][0]) || is_in_set(name, pair_names[i][1]))
            return true;
    return is_in_set(name, other_halves);
}

bool column_is_label(const char *name)
{
    return is_in_sets(name, label_headers);
}

bool column_is_metadata(const char *name)
{
    const size_t length = strlen(name);
    if (length == 0 || (length >= 2 && strcasecmp(name + length - 2, "id") == 0))
        return true;
    /* A reranker may score answers to questions. */
    return is_in_set(name, metadata_names) || strcasestr(name, "label") ||
           (column_is_label(name) && !is_in_set(name, "answer"));
}

bool columns_are_surely_pair(const char *first, const char *second)
{
    for (size_t i = 0; i < SURE_PAIRS; i++)
        if (is_in_set(first, pair_names[i][0]) && is_in_set(second, pair_names[i][1]))
            return true;
    return false;
}

column_names column_names_copy(arena *a, column_names names)
{
    const char **copies = ARENA_NEW(a, const char *, names.count);
    for (size_t i = 0; i < names.count; i++)
        copies[i] = arena_printf(a, "%s", names.items[i]);
    return (column_names){copies, names.count};
}

size_t columns_recognised(column_names names, const data_options *options)
{
    size_t count = 0;
    for (size_t i = 0; i < names.count; i++)
        count += *names.items[i] && is_recognised(names.items[i], options);
    return count;
}

bool columns_numbered(const data_options *options)
{
    return (options->labels_only || column_number(options->text_column)) &&
           (!options->labelled || column_number(options->label_column));
}

/* ---- Choosing ---- */

typedef struct chooser {
    arena *arena;
    column_names names;
    size_t *chosen;
    qrt_error *error;
    bool are_keys;
} chooser;

static bool is_taken(const chooser *c, size_t column)
{
    return c->chosen[COLUMN_TEXT] == column || c->chosen[COLUMN_PAIR] == column ||
           c->chosen[COLUMN_LABEL] == column;
}

static const char *listing(const chooser *c)
{
    return quoted_list(c->arena, c->names.items, c->names.count);
}

static qrt_status fail_ambiguous(const chooser *c, column_role role, size_t first, size_t second)
{
    return FAIL(c->error, QRT_INVALID,
                "column %zu, %s, and column %zu, %s, may both hold the %s; choose with %s",
                first + 1, span_quoted(span_of(c->names.items[first])).text, second + 1,
                span_quoted(span_of(c->names.items[second])).text, roles[role].noun,
                roles[role].option);
}

/* The only column with this name, spelled exactly or loosely; or NO_COLUMN. */
static qrt_status find_named(const chooser *c, column_role role, const char *name, bool exactly,
                             size_t *found)
{
    for (size_t i = 0; i < c->names.count; i++) {
        const char *own = c->names.items[i];
        if (exactly ? strcmp(own, name) != 0 : !same_name(span_of(own), span_of(name)))
            continue;
        if (*found != NO_COLUMN)
            return fail_ambiguous(c, role, *found, i);
        *found = i;
    }
    return QRT_OK;
}

static qrt_status choose_given(const chooser *c, column_role role, const char *given)
{
    size_t number = column_number(given);
    const size_t numbered = number && number <= c->names.count ? number - 1 : NO_COLUMN;
    size_t found = c->are_keys ? NO_COLUMN : numbered;
    if (found == NO_COLUMN)
        TRY(find_named(c, role, given, true, &found));
    if (found == NO_COLUMN)
        found = numbered;
    if (found == NO_COLUMN)
        TRY(find_named(c, role, given, false, &found));
    if (found == NO_COLUMN)
        return FAIL(c->error, QRT_INVALID, "%s: there is no column %s among %s", roles[role].option,
                    span_quoted(span_of(given)).text, listing(c));
    if (is_taken(c, found))
        return FAIL(c->error, QRT_INVALID, "%s names a column that another option has named",
                    roles[role].option);
    c->chosen[role] = found;
    return QRT_OK;
}

/* The only free column whose name is in the set; or NO_COLUMN. */
static qrt_status find_in_set(const chooser *c, column_role role, const char *set, size_t *found)
{
    *found = NO_COLUMN;
    for (size_t i = 0; i < c->names.count; i++) {
        if (is_taken(c, i) || !is_in_set(c->names.items[i], set))
            continue;
        if (*found != NO_COLUMN)
            return fail_ambiguous(c, role, *found, i);
        *found = i;
    }
    return QRT_OK;
}

static bool has_in_set(const chooser *c, const char *set)
{
    for (size_t i = 0; i < c->names.count; i++)
        if (is_in_set(c->names.items[i], set))
            return true;
    return false;
}

static qrt_status choose_usual_pair(const chooser *c)
{
    for (size_t i = 0; i < COUNT_OF(pair_names) && c->chosen[COLUMN_TEXT] == NO_COLUMN; i++) {
        size_t first;
        size_t second = c->chosen[COLUMN_PAIR];
        if (!has_in_set(c, pair_names[i][0]))
            continue;
        if (second == NO_COLUMN)
            TRY(find_in_set(c, COLUMN_PAIR, pair_names[i][1], &second));
        if (second == NO_COLUMN)
            continue;
        TRY(find_in_set(c, COLUMN_TEXT, pair_names[i][0], &first));
        if (first != NO_COLUMN) {
            c->chosen[COLUMN_TEXT] = first;
            c->chosen[COLUMN_PAIR] = second;
        }
    }
    return QRT_OK;
}

static qrt_status choose_usual(const chooser *c, column_role role, const char *const *sets,
                               bool generates)
{
    for (; *sets && c->chosen[role] == NO_COLUMN; sets++) {
        size_t found;
        TRY(find_in_set(c, role, *sets, &found));
        c->chosen[role] = found;
    }
    if (generates && c->chosen[role] == NO_COLUMN) {
        size_t found;
        TRY(find_in_set(c, role, generation_names[role], &found));
        c->chosen[role] = found;
    }
    if (c->chosen[role] == NO_COLUMN)
        return FAIL(c->error, QRT_INVALID,
                    "no %s column among %s; give its name with %s, or its number if there is no "
                    "header",
                    roles[role].noun, listing(c), roles[role].option);
    return QRT_OK;
}

static qrt_status choose_all(const chooser *c, const data_options *options)
{
    for (column_role role = 0; role < COLUMN_ROLES; role++)
        c->chosen[role] = NO_COLUMN;
    for (column_role role = 0; role < COLUMN_ROLES; role++)
        if (option_for(options, role))
            TRY(choose_given(c, role, option_for(options, role)));
    if (!options->labels_only) {
        TRY(choose_usual_pair(c));
        TRY(choose_usual(c, COLUMN_TEXT, text_names, options->aligned));
    }
    return options->labelled ? choose_usual(c, COLUMN_LABEL, label_headers, options->aligned)
                             : QRT_OK;
}

qrt_status columns_choose(arena *a, column_names names, const data_options *options,
                          size_t chosen[COLUMN_ROLES], qrt_error *error)
{
    return choose_all(&(chooser){a, names, chosen, error, .are_keys = false}, options);
}

qrt_status keys_choose(arena *a, column_names names, const data_options *options,
                       size_t chosen[COLUMN_ROLES], qrt_error *error)
{
    return choose_all(&(chooser){a, names, chosen, error, .are_keys = true}, options);
}

column_role column_role_of(const size_t chosen[ROW_CELLS], size_t column)
{
    column_role role = 0;
    while (role < ROW_CELLS && chosen[role] != column)
        role++;
    return role;
}

void columns_choose_id(column_names names, size_t chosen[ROW_CELLS])
{
    chosen[CELL_ID] = NO_COLUMN;
    for (size_t i = 0; i < names.count; i++)
        if (column_role_of(chosen, i) == ROW_CELLS && column_is_id(names.items[i]) &&
            (chosen[CELL_ID] == NO_COLUMN || strcmp(names.items[i], "id") == 0))
            chosen[CELL_ID] = i;
}
