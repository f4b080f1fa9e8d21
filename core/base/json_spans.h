/* Finds values in JSON text as they are spelled, which jansson's tree does not keep. */
#ifndef QRT_BASE_JSON_SPANS_H
#define QRT_BASE_JSON_SPANS_H

#include "core/base/span.h"

/* The text of the first value in `text`, found from its brackets and quotes without parsing it. */
span json_first_value(span text);

/* The value of `key` as it is written in `object`, the whole text of an object that json_parse has
 * accepted. Its data is NULL if the key is absent or spelled with escapes, or the value holds NaN.
 */
span json_member_text(span object, const char *key);

#endif
