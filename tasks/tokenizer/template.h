/* How special tokens surround a text or a pair, and the token types of all of them. */
#ifndef QRT_TASKS_TEMPLATE_H
#define QRT_TASKS_TEMPLATE_H

#include "core/formats/config.h"

typedef enum piece_kind { PIECE_FIRST, PIECE_SECOND, PIECE_TOKEN } piece_kind;

typedef struct template_piece {
    piece_kind kind;
    int32_t id; /* of a PIECE_TOKEN */
    int32_t type;
} template_piece;

/* A template. Each input text appears in it exactly once. */
typedef LIST(template_piece) piece_list;

typedef struct token_templates {
    piece_list single, pair;
} token_templates;

/* `cls A sep` and `cls A sep B sep`. RoBERTa doubles the middle `sep` and has only type 0. */
token_templates templates_standard(arena *a, int32_t cls, int32_t sep, bool roberta);

/* T5's `A end` and `A end B end`. */
token_templates templates_ending(arena *a, int32_t end);

/* From the post-processor of a tokenizer.json. */
qrt_status templates_read(arena *a, const config_file *file, token_templates *templates,
                          qrt_error *error);

#endif
