/* Encoder-decoder models as the folder of ONNX files that Optimum exports. */
#ifndef QRT_FORMATS_OPTIMUM_OPTIMUM_H
#define QRT_FORMATS_OPTIMUM_OPTIMUM_H

#include "core/formats/model.h"

/* Optimum's names for what passes from the encoder to the decoder. */
#define ENCODED_OUTPUT "last_hidden_state"
#define ENCODED_INPUT "encoder_hidden_states"
#define ENCODED_MASK_INPUT "encoder_attention_mask"

/* Joins an encoder and a decoder (merged, or without a past) into the graph of graph/seq2seq.h. The
 * decoder with a past is redundant and is not read. Otherwise like model_read. */
qrt_status optimum_read(arena *a, const char *encoder_path, const char *decoder_path, model *m,
                        qrt_error *error);

#endif
