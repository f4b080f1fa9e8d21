#include "core/graph/seq2seq.h"

const char *const seq2seq_input_names[SEQ2SEQ_INPUTS] = {"input_ids", "attention_mask",
                                                         "decoder_input_ids"};

bool graph_is_seq2seq(const graph *g)
{
    if (g->inputs.count != SEQ2SEQ_INPUTS || g->outputs.count != 1)
        return false;
    for (size_t i = 0; i < SEQ2SEQ_INPUTS; i++) {
        const value *input = g->inputs.items[i];
        if (strcmp(input->name, seq2seq_input_names[i]) != 0 || input->type != QRT_I64 ||
            input->rank != 2)
            return false;
    }
    const graph_output *output = g->outputs.items;
    return strcmp(output->name, SEQ2SEQ_LOGITS) == 0 && output->value->rank == 3;
}
