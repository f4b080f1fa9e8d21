#include "tasks/tokenizer/family.h"

#include <string.h>
#include <strings.h>

#define ROBERTA_TOKENS                                                                             \
    {                                                                                              \
        "<s>", "</s>", "<unk>", "</s>", "<pad>", "<s>", "<mask>"                                   \
    }

/* CamemBERT renumbers a SentencePiece file's pieces, so only its tokenizer.json is read. */
const style_defaults tokenizer_styles[STYLE_COUNT] = {
    [STYLE_BERT] = {"WordPiece",
                    "vocab.txt",
                    {NULL, NULL, "[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"},
                    {false, false}},
    [STYLE_MPNET] = {"WordPiece",
                     "vocab.txt",
                     {"<s>", "</s>", "[UNK]", "</s>", "<pad>", "<s>", "<mask>"},
                     {true, true}},
    [STYLE_ROBERTA] = {"BPE", "merges.txt", ROBERTA_TOKENS, {true, false}},
    [STYLE_XLM_ROBERTA] = {"Unigram", "sentencepiece.bpe.model", ROBERTA_TOKENS, {true, false}},
    [STYLE_CAMEMBERT] = {"Unigram", NULL, ROBERTA_TOKENS, {true, true}},
    [STYLE_T5] = {"Unigram",
                  "spiece.model",
                  {NULL, "</s>", "<unk>", NULL, "<pad>", NULL, NULL},
                  {false, false}},
};

/* If no family is named, the first one here whose file exists is assumed. */
static const tokenizer_family families[] = {
    {"t5", STYLE_T5, false},
    {"mt5", STYLE_T5, false},
    {"xlm-roberta", STYLE_XLM_ROBERTA, false},
    {"XLMRoberta", STYLE_XLM_ROBERTA, false},
    {"roberta", STYLE_ROBERTA, false},
    {"bert", STYLE_BERT, true},
    {"camembert", STYLE_CAMEMBERT, false},
    {"convbert", STYLE_BERT, true},
    {"distilbert", STYLE_BERT, false},
    {"dpr", STYLE_BERT, true},
    {"DPRContextEncoder", STYLE_BERT, true},
    {"DPRQuestionEncoder", STYLE_BERT, true},
    {"electra", STYLE_BERT, true},
    {"ernie", STYLE_BERT, true},
    {"layoutlm", STYLE_BERT, true},
    {"megatron-bert", STYLE_BERT, true},
    {"mobilebert", STYLE_BERT, true},
    {"mpnet", STYLE_MPNET, false},
    {"nezha", STYLE_BERT, true},
    {"qdqbert", STYLE_BERT, true},
    {"retribert", STYLE_BERT, false},
    {"squeezebert", STYLE_BERT, true},
};

const tokenizer_family *family_named(const char *name)
{
    const char *ending = strstr(name, "Tokenizer");
    if (ending && strcmp(ending, "Tokenizer") != 0 && strcmp(ending, "TokenizerFast") != 0)
        return NULL;
    size_t length = ending ? (size_t)(ending - name) : strlen(name);
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (strlen(families[i].name) == length && strncasecmp(families[i].name, name, length) == 0)
            return &families[i];
    return NULL;
}

bool family_has_files(const tokenizer_family *family, const model_folder *folder)
{
    const char *file = tokenizer_styles[family->style].file;
    return file && model_folder_has(folder, file);
}

const tokenizer_family *family_of_files(const model_folder *folder)
{
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (family_has_files(&families[i], folder))
            return &families[i];
    return NULL;
}

const char *extra_id_token(arena *a, size_t number)
{
    return arena_printf(a, "<extra_id_%zu>", number);
}
