/* transformers' tokenizer classes, as far as their defaults matter. */
#ifndef QRT_TASKS_TOKENIZER_FAMILY_H
#define QRT_TASKS_TOKENIZER_FAMILY_H

#include "core/formats/model_folder.h"

/* In the order in which transformers assigns ids to those that the vocabulary lacks. */
typedef enum special_token {
    SPECIAL_BOS,
    SPECIAL_EOS,
    SPECIAL_UNK,
    SPECIAL_SEP,
    SPECIAL_PAD,
    SPECIAL_CLS,
    SPECIAL_MASK,
    SPECIAL_COUNT
} special_token;

/* The classes of one style read the same files and have the same special tokens. */
typedef enum tokenizer_style {
    STYLE_BERT,
    STYLE_MPNET,
    STYLE_ROBERTA,
    STYLE_XLM_ROBERTA,
    STYLE_T5,
    STYLE_COUNT
} tokenizer_style;

typedef struct style_defaults {
    const char *file; /* what is read where there is no tokenizer.json */
    const char *special[SPECIAL_COUNT];
    bool mask_takes_space; /* the mask token absorbs the space on its left */
} style_defaults;

extern const style_defaults tokenizer_styles[STYLE_COUNT];

typedef struct tokenizer_family {
    const char *name; /* as model_type spells it, and tokenizer_class apart from letter case */
    tokenizer_style style;
    bool gives_types;
} tokenizer_family;

/* `name` is a model type, or a class such as "DistilBertTokenizerFast". NULL if it is unknown. */
const tokenizer_family *family_named(const char *name);

/* The family that a folder's files suggest, or NULL. */
const tokenizer_family *family_of_files(const model_folder *folder);

/* T5's "<extra_id_7>". */
const char *extra_id_token(arena *a, size_t number);

#endif
