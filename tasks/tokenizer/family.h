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
    STYLE_CAMEMBERT,
    STYLE_T5,
    STYLE_COUNT
} tokenizer_style;

typedef struct style_defaults {
    const char *kind; /* the type of tokenizer.json's model */
    const char *file; /* what is read where there is no tokenizer.json; NULL if nothing is */
    const char *special[SPECIAL_COUNT];
    bool mask_takes_space[2]; /* it absorbs the space on its left: in transformers 4, and in 5 */
} style_defaults;

extern const style_defaults tokenizer_styles[STYLE_COUNT];

typedef struct tokenizer_family {
    const char *name; /* as model_type spells it, and tokenizer_class apart from letter case */
    tokenizer_style style;
    bool gives_types;
} tokenizer_family;

/* `name` is a model type, or a class such as "DistilBertTokenizerFast". NULL if it is unknown. */
const tokenizer_family *family_named(const char *name);

/* Whether the folder has the family's own vocabulary, which is not tokenizer.json. */
bool family_has_files(const tokenizer_family *family, const model_folder *folder);

/* The family that a folder's files suggest, or NULL. */
const tokenizer_family *family_of_files(const model_folder *folder);

/* T5's "<extra_id_7>". */
const char *extra_id_token(arena *a, size_t number);

#endif
