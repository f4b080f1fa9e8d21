/* The objects in a Transformer's settings that sentence-transformers passes on to transformers as
 * keyword arguments. For settings.c. */
#ifndef QRT_FORMATS_SENTENCE_ARGUMENTS_H
#define QRT_FORMATS_SENTENCE_ARGUMENTS_H

#include "core/formats/sentence/settings.h"

/* Refuses the arguments for loading the model and its config that would change the graph. */
qrt_status check_model_arguments(arena *a, const model_folder *folder, const config_file *file,
                                 qrt_error *error);

/* These apply the arguments for loading the tokenizer, and then those for calling it. */
qrt_status read_tokenizer_arguments(arena *a, const sentence_settings *s, sentence_text *text,
                                    qrt_error *error);
qrt_status read_processing_arguments(arena *a, const model_folder *folder, const config_file *file,
                                     bool leaves_out_prefix, sentence_text *text, qrt_error *error);

#endif
