/* The tokenizers library takes its categories from Unicode 8 and its letter case from Unicode 17,
 * and utf8proc both from a version in between. The first three tables below undo the difference;
 * the conformance tests compare every code point. */
#include "tasks/tokenizer/characters.h"

#include <utf8proc.h>

typedef struct range {
    int32_t first, last;
} range;

/* In Unicode 8 these ranges hold no non-spacing mark, punctuation or format character. */
static const range filled_later[] = {
    {0x05C8, 0x05C9},   {0x061D, 0x061D},   {0x07FD, 0x07FD},   {0x0890, 0x08E2},
    {0x09FD, 0x09FE},   {0x0A76, 0x0A76},   {0x0AFA, 0x0AFF},   {0x0B53, 0x0B55},
    {0x0C04, 0x0C3C},   {0x0C77, 0x0C77},   {0x0C84, 0x0C84},   {0x0D00, 0x0D00},
    {0x0D3B, 0x0D3C},   {0x0D81, 0x0D81},   {0x0EBA, 0x0EBA},   {0x0ECE, 0x0ECE},
    {0x180F, 0x1886},   {0x1ABF, 0x1AF0},   {0x1B4E, 0x1B4F},   {0x1B7D, 0x1B7F},
    {0x1DF6, 0x1DFB},   {0x2E43, 0x2E63},   {0xA82C, 0xA82C},   {0xA8C5, 0xA8C5},
    {0xA8FF, 0xA8FF},   {0xA9BD, 0xA9BD},   {0x10D24, 0x10F89}, {0x11070, 0x11074},
    {0x110C2, 0x110CD}, {0x111CF, 0x111CF}, {0x1123E, 0x11241}, {0x1133B, 0x1133B},
    {0x113BB, 0x1145E}, {0x11660, 0x1166C}, {0x116B9, 0x116B9}, {0x1182F, 0x11FFF},
    {0x12FF1, 0x1612F}, {0x16D6D, 0x16F4F}, {0x16FE2, 0x16FE4}, {0x1CF00, 0x1D128},
    {0x1D25B, 0x1D25C}, {0x1E000, 0x1E6F5}, {0x1E944, 0x1E95F}};

/* Characters that have left the category that Unicode 8 gave them. */
static const struct {
    int32_t character;
    utf8proc_category_t category;
} moved[] = {{0x166D, UTF8PROC_CATEGORY_PO},
             {0x1734, UTF8PROC_CATEGORY_MN},
             {0x111C9, UTF8PROC_CATEGORY_PO},
             {0x1171E, UTF8PROC_CATEGORY_MN}};

/* Capitals newer than Unicode 15, with the small letter of the first of each range. */
static const struct {
    range capitals;
    int32_t small;
} new_capitals[] = {{{0x1C89, 0x1C89}, 0x1C8A},    {{0xA7CB, 0xA7CB}, 0x0264},
                    {{0xA7CC, 0xA7CC}, 0xA7CD},    {{0xA7CE, 0xA7CE}, 0xA7CF},
                    {{0xA7D2, 0xA7D2}, 0xA7D3},    {{0xA7D4, 0xA7D4}, 0xA7D5},
                    {{0xA7DA, 0xA7DA}, 0xA7DB},    {{0xA7DC, 0xA7DC}, 0x019B},
                    {{0x10D50, 0x10D65}, 0x10D70}, {{0x16EA0, 0x16EB8}, 0x16EBB}};

/* The library's own list, which starts CJK Extension E at 2B920 rather than 2B820. */
static const range chinese[] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},
                                {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF},
                                {0x2F800, 0x2FA1F}};

/* Joiners and enclosed letters: word characters whose category does not say so. */
static const range other_word_characters[] = {
    {0x200C, 0x200D}, {0x24B6, 0x24E9}, {0x1F130, 0x1F149}, {0x1F150, 0x1F169}, {0x1F170, 0x1F189}};

/* Thai and Lao, Myanmar, Khmer, CJK punctuation and kana, and half-width kana. */
static const range unspaced[] = {
    {0x0E00, 0x0EFF}, {0x1000, 0x109F}, {0x1780, 0x17FF}, {0x3001, 0x30FF}, {0xFF61, 0xFF9F}};

/* The letters and digits of Unicode 16, which the library's regular expressions know. */
static const range new_letters[] = {
    {0x1C89, 0x1C8A},   {0xA7CB, 0xA7CD},   {0xA7DA, 0xA7DC},   {0x105C0, 0x105F3},
    {0x10D4A, 0x10D65}, {0x10D6F, 0x10D85}, {0x10EC2, 0x10EC4}, {0x11380, 0x11389},
    {0x1138B, 0x1138B}, {0x1138E, 0x1138E}, {0x11390, 0x113B5}, {0x113B7, 0x113B7},
    {0x113D1, 0x113D1}, {0x113D3, 0x113D3}, {0x11BC0, 0x11BE0}, {0x13460, 0x143FA},
    {0x16100, 0x1611D}, {0x16D40, 0x16D6C}, {0x18CFF, 0x18CFF}, {0x1E5D0, 0x1E5ED},
    {0x1E5F0, 0x1E5F0}, {0x2EBF0, 0x2EE5D}};
static const range new_numbers[] = {{0x10D40, 0x10D49}, {0x116D0, 0x116E3}, {0x11BF0, 0x11BF9},
                                    {0x16130, 0x16139}, {0x16D70, 0x16D79}, {0x1CCF0, 0x1CCF9},
                                    {0x1E5F1, 0x1E5FA}};

#define NEXT_LINE 0x85

/* `ranges` ascend. */
static bool is_within(int32_t c, const range *ranges, size_t count)
{
    for (size_t i = 0; i < count && ranges[i].first <= c; i++)
        if (c <= ranges[i].last)
            return true;
    return false;
}

static utf8proc_category_t old_category(int32_t c)
{
    for (size_t i = 0; i < COUNT_OF(moved); i++)
        if (moved[i].character == c)
            return moved[i].category;
    if (is_within(c, filled_later, COUNT_OF(filled_later)))
        return UTF8PROC_CATEGORY_CN;
    return utf8proc_category(c);
}

int32_t character_next(span text, size_t *at)
{
    const uint8_t *start = (const uint8_t *)text.data + *at;
    int32_t c = *start;
    utf8proc_ssize_t size = c < FIRST_NON_ASCII ? 1 : utf8proc_iterate(start, text.size - *at, &c);
    *at += size > 0 ? size : 1;
    return size > 0 ? c : REPLACEMENT_CHARACTER;
}

int32_t character_previous(span text, size_t *at)
{
    do
        --*at;
    while (*at > 0 && (text.data[*at] & 0xC0) == 0x80);
    size_t start = *at;
    return character_next(text, &start);
}

size_t character_cluster_end(span text, size_t start)
{
    int32_t state = 0;
    size_t end = start;
    int32_t last = character_next(text, &end);
    for (size_t next = end; end < text.size; end = next) {
        int32_t c = character_next(text, &next);
        if (utf8proc_grapheme_break_stateful(last, c, &state))
            break;
        last = c;
    }
    return end;
}

int32_t character_lower(int32_t c)
{
    for (size_t i = 0; i < COUNT_OF(new_capitals); i++)
        if (is_within(c, &new_capitals[i].capitals, 1))
            return new_capitals[i].small + (c - new_capitals[i].capitals.first);
    return utf8proc_tolower(c);
}

size_t character_decompose(int32_t c, int32_t parts[MAX_DECOMPOSITION])
{
    utf8proc_ssize_t count = 0;
    if (old_category(c) != UTF8PROC_CATEGORY_CN)
        count = utf8proc_decompose_char(c, parts, MAX_DECOMPOSITION, UTF8PROC_DECOMPOSE, NULL);
    if (count >= 1 && count <= MAX_DECOMPOSITION)
        return (size_t)count;
    parts[0] = c;
    return 1;
}

int character_combining_class(int32_t c)
{
    return old_category(c) == UTF8PROC_CATEGORY_CN ? 0 : utf8proc_get_property(c)->combining_class;
}

bool character_is_space(int32_t c)
{
    if (c < FIRST_NON_ASCII)
        return c == ' ' || (c >= '\t' && c <= '\r');
    utf8proc_category_t category = utf8proc_category(c);
    return c == NEXT_LINE || (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool character_is_letter(int32_t c)
{
    utf8proc_category_t category = utf8proc_category(c);
    if (category == UTF8PROC_CATEGORY_CN)
        return is_within(c, new_letters, COUNT_OF(new_letters));
    return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO;
}

bool character_is_number(int32_t c)
{
    utf8proc_category_t category = utf8proc_category(c);
    if (category == UTF8PROC_CATEGORY_CN)
        return is_within(c, new_numbers, COUNT_OF(new_numbers));
    return category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO;
}

bool character_is_control(int32_t c)
{
    if (c < FIRST_NON_ASCII)
        return (c < ' ' && c != '\t' && c != '\n' && c != '\r') || c > '~';
    utf8proc_category_t category = old_category(c);
    return category >= UTF8PROC_CATEGORY_CC && category <= UTF8PROC_CATEGORY_CO;
}

bool character_is_punctuation(int32_t c)
{
    if (c < FIRST_NON_ASCII)
        return (c >= '!' && c <= '/') || (c >= ':' && c <= '@') || (c >= '[' && c <= '`') ||
               (c >= '{' && c <= '~');
    utf8proc_category_t category = old_category(c);
    return category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO;
}

bool character_is_accent(int32_t c)
{
    return old_category(c) == UTF8PROC_CATEGORY_MN;
}

bool character_is_chinese(int32_t c)
{
    return is_within(c, chinese, COUNT_OF(chinese));
}

bool character_is_unspaced(int32_t c)
{
    return is_within(c, unspaced, COUNT_OF(unspaced)) || character_is_chinese(c);
}

bool character_is_word(int32_t c)
{
    /* utf8proc numbers the letters, marks, digits and letter numbers consecutively. */
    utf8proc_category_t category = utf8proc_category(c);
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
           category == UTF8PROC_CATEGORY_PC ||
           is_within(c, other_word_characters, COUNT_OF(other_word_characters));
}
