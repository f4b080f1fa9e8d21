/* Base64, through Nettle. */
#ifndef QRT_BASE_BASE64_H
#define QRT_BASE_BASE64_H

#include "core/base/file.h"

char *base64_of(arena *a, bytes content);

/* Returns false if `text` is not Base64. */
bool base64_parse(arena *a, const char *text, bytes *content);

#endif
