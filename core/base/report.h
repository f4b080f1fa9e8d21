/* Helpers for building a report: the JSON that a command prints and qrt.h returns. */
#ifndef QRT_BASE_REPORT_H
#define QRT_BASE_REPORT_H

#include "core/base/json.h"

#include <float.h>

#define MS_PER_SECOND 1e3
#define BYTES_PER_MIB 1048576.0

/* jansson's flags: on one line, with enough digits to give back every float32. */
#define REPORT_FORMAT JSON_REAL_PRECISION(FLT_DECIMAL_DIG)

/* These make values for `put` and `append`. Whatever they are given, the result is valid JSON:
 * null for a NULL text or a number that is not finite, and U+FFFD for bytes that are not UTF-8. */
json_t *text_json(arena *a, const char *text);
json_t *number_json(double number);
json_t *count_json(size_t count);

/* Both take over the reference to `item` and return it. Like arena calls, they unwind if memory
 * has run out, which a NULL `item` also means. */
json_t *put(json_t *object, const char *key, json_t *item);
json_t *append(json_t *array, json_t *item);

#endif
