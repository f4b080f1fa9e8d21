/* Changes a number, a quoted string or a line of XML, JSON or a table. */
#include "tests/fuzz/mutate.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

typedef struct span {
    size_t at, size; /* the size is 0 if there is none */
} span;

static bytes text_of(const mutation *m, span s)
{
    return (bytes){m->data + s.at, s.size};
}

static size_t random_place(mutation *m)
{
    return m->begin + random_below(m, m->end - m->begin);
}

static span pick_number(mutation *m)
{
    span s = {random_place(m), 0};
    while (s.at < m->end && !isdigit(m->data[s.at]))
        s.at++;
    while (s.at < m->end && s.at > m->begin &&
           (isdigit(m->data[s.at - 1]) || m->data[s.at - 1] == '-'))
        s.at--;
    while (s.at + s.size < m->end &&
           (isdigit(m->data[s.at + s.size]) || m->data[s.at + s.size] == '-'))
        s.size++;
    return s;
}

/* What lies between two marks. With `paired`, only after one that opens. */
static span pick_between(mutation *m, uint8_t mark, bool paired)
{
    const size_t place = random_place(m);
    span s = {m->begin, 0};
    bool inside = !paired;
    for (size_t at = m->begin; at < m->end; at++) {
        if (m->data[at] != mark)
            continue;
        if (inside && at >= place)
            return (span){s.at, at - s.at + !paired};
        inside = !paired || !inside;
        s.at = at + 1;
    }
    return (span){s.at, 0};
}

/* With `listed`, a list grows by the new number. */
static bool change_number(mutation *m, bool listed)
{
    const span s = pick_number(m);
    uint64_t old = 0;
    for (size_t i = 0; i < s.size; i++)
        old = old * 10 + m->data[s.at + i] % 16;
    char text[32];
    const int length = snprintf(text, sizeof text, "%" PRId64 "%s", random_integer(m, (int64_t)old),
                                listed ? "," : "");
    return s.size && replace_bytes(m, s.at, listed ? 0 : s.size, (bytes){(uint8_t *)text, length});
}

/* For any string, or for one that followed the same letters, as another layer's `type` does. */
static bool swap_string(mutation *m)
{
    enum { CONTEXT = 5 };
    const span s = pick_between(m, '"', true);
    uint32_t kind = 0;
    for (size_t back = 1; back <= CONTEXT && back <= s.at; back++)
        kind = kind * 31 + m->data[s.at - back];
    const bytes other = random_below(m, 4) ? trade_part(m, kind, text_of(m, s))
                                           : text_of(m, pick_between(m, '"', true));
    return s.size && replace_bytes(m, s.at, s.size, other);
}

/* JSON's values of another type. */
static bool change_type(mutation *m)
{
    static const char *const values[] = {"null", "true", "false", "[]",   "{}",         "\"\"",
                                         "[[]]", "-1",   "0.5",   "1e30", "\"\\u0000\""};
    const char *value = values[random_below(m, COUNT_OF(values))];
    const bool quoted = random_below(m, 2);
    const span s = quoted ? pick_between(m, '"', true) : pick_number(m);
    return s.size && replace_bytes(m, s.at - quoted, s.size + (quoted ? 2 : 0),
                                   (bytes){(const uint8_t *)value, strlen(value)});
}

/* Drops a line or a list's item, or repeats one elsewhere. */
static bool change_item(mutation *m, uint8_t separator)
{
    const span s = pick_between(m, separator, false);
    const span copy = random_below(m, 2) ? pick_between(m, separator, false) : (span){0, 0};
    const bytes item = text_of(m, copy);
    const bool traded = copy.size && random_below(m, 2);
    return s.size && replace_bytes(m, s.at, copy.size ? 0 : s.size,
                                   traded ? trade_part(m, separator, item) : item);
}

bool mutate_text(mutation *m)
{
    if (m->begin == m->end)
        return false;
    const size_t choice = random_below(m, 16);
    if (choice < 7)
        return change_number(m, choice == 0);
    if (choice < 10)
        return swap_string(m);
    if (choice < 11)
        return change_type(m);
    if (choice < 14)
        return change_item(m, choice == 11 ? '\n' : ',');
    const span s = pick_between(m, choice == 14 ? '"' : '\n', choice == 14);
    return scramble_bytes(m, s.at, s.size);
}
