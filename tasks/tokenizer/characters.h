/* Unicode characters, classed as Hugging Face's tokenizers class them. */
#ifndef QRT_TASKS_CHARACTERS_H
#define QRT_TASKS_CHARACTERS_H

#include "core/base/span.h"

#define FIRST_NON_ASCII 0x80
#define REPLACEMENT_CHARACTER 0xFFFD
#define MAX_UTF8_BYTES 4

/* Decodes the character at `*at`, and moves past it. A stray byte gives REPLACEMENT_CHARACTER. */
int32_t character_next(span text, size_t *at);

/* Decodes the character that ends at `*at`, which is above 0, and moves to its start. */
int32_t character_previous(span text, size_t *at);

/* Where the grapheme cluster that starts at `start` ends. */
size_t character_cluster_end(span text, size_t start);

int32_t character_lower(int32_t c);

/* No canonical decomposition has more characters. */
#define MAX_DECOMPOSITION 4

/* Returns how many parts there are: 1, the character itself, if it has no decomposition. */
size_t character_decompose(int32_t c, int32_t parts[MAX_DECOMPOSITION]);

/* The canonical combining class, by which adjacent marks are sorted; 0 for all but marks. */
int character_combining_class(int32_t c);

bool character_is_space(int32_t c);
bool character_is_letter(int32_t c);
bool character_is_number(int32_t c);
bool character_is_control(int32_t c); /* tabs and line ends are not */
bool character_is_punctuation(int32_t c);
bool character_is_accent(int32_t c);
bool character_is_chinese(int32_t c);
bool character_is_unspaced(int32_t c); /* its script puts no spaces between words */
bool character_is_word(int32_t c);     /* what \w matches in a regular expression */

#endif
