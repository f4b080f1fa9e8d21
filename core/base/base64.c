#include "core/base/base64.h"

#include <nettle/base64.h>
#include <string.h>

char *base64_of(arena *a, bytes content)
{
    char *text = ARENA_NEW(a, char, BASE64_ENCODE_RAW_LENGTH(content.size) + 1);
    base64_encode_raw(text, content.size, content.data);
    return text;
}

bool base64_parse(arena *a, const char *text, bytes *content)
{
    const size_t length = strlen(text);
    size_t size = BASE64_DECODE_LENGTH(length);
    uint8_t *data = ARENA_NEW(a, uint8_t, size + 1);
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    const bool valid =
        base64_decode_update(&decoder, &size, data, length, text) && base64_decode_final(&decoder);
    *content = (bytes){data, size};
    return valid;
}
